//! `import --follow`: polls files that a tuner is writing, and sends what is new.
//!
//! The files are the only state. Whatever was not acknowledged is sent again, and the server drops what it has.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::{
    find::{self, Found},
    report::ImportReport,
    upload::{Failure, Part, Uploader},
};
use crate::{
    cli::output,
    client::CallFailure,
    tuners::{self, Growth},
    wire::pb,
};

const POLL: Duration = Duration::from_millis(250);
/// The next pass waits this many times as long as the last took, so that the tuner's timings are not disturbed.
const REST: u32 = 4;
const LONGEST_REST: Duration = Duration::from_secs(10);
const BLOCK_BYTES: u64 = 64 << 10;
/// How many of the last bytes sent are compared with the file, to notice that it was replaced.
const MARK_BYTES: u64 = 256;

pub async fn run(paths: &[PathBuf], uploader: &Uploader<'_>) -> anyhow::Result<ImportReport> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let mut stop =
        async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
    for path in paths {
        let state = if path.exists() {
            "following"
        } else {
            "waiting for"
        };
        output::note(format_args!("{state} {}; Ctrl-C stops", path.display()));
    }
    let follower = Follower {
        paths,
        uploader,
        tails: BTreeMap::new(),
        report: ImportReport::default(),
        is_cut_off: false,
    };
    let stopping = CancellationToken::new();
    // The first signal lets what is under way be stored and counted. A second is for a server that does not answer.
    let signals = async {
        stop().await;
        stopping.cancel();
        stop().await;
    };
    tokio::select! {
        report = follower.until(&stopping) => report,
        () = signals => anyhow::bail!("stopped before the last records were acknowledged; import the files again"),
    }
}

struct Follower<'a> {
    paths: &'a [PathBuf],
    uploader: &'a Uploader<'a>,
    tails: BTreeMap<PathBuf, Tail>,
    report: ImportReport,
    is_cut_off: bool,
}

/// How far one file has been sent.
#[derive(Default)]
struct Tail {
    /// Its size and time of change at the last pass.
    seen: Option<(u64, SystemTime)>,
    /// For a log: the bytes and lines that were sent, and the last of those bytes.
    bytes: u64,
    lines: u64,
    mark: Vec<u8>,
    /// For any other file: how many records it had, and its problems, which its next state may no longer have.
    records: u64,
    held: Option<(Found, pb::ImportLogResponse)>,
    warned: HashSet<String>,
}

impl Follower<'_> {
    async fn until(mut self, stopping: &CancellationToken) -> anyhow::Result<ImportReport> {
        while !stopping.is_cancelled() {
            let started = Instant::now();
            self.pass(false).await?;
            let rest = (started.elapsed() * REST).clamp(POLL, LONGEST_REST);
            stopping.run_until_cancelled(tokio::time::sleep(rest)).await;
        }
        self.pass(true).await?;
        for (file, response) in self.tails.into_values().filter_map(|tail| tail.held) {
            self.report.add(&file, response);
        }
        Ok(self.report)
    }

    async fn pass(&mut self, is_last: bool) -> anyhow::Result<()> {
        let (files, _) = find::files(self.paths);
        // A workload file stands alone only until its record file appears.
        for companion in files.iter().filter_map(|file| file.companion.as_ref()) {
            self.tails.remove(companion);
        }
        for file in files
            .into_iter()
            .filter(|file| !find::is_open_database(&file.path))
        {
            let tail = self.tails.entry(file.path.clone()).or_default();
            match tail.advance(&file, self.uploader, is_last).await {
                Ok(None) => {}
                Ok(Some(response)) => {
                    self.is_cut_off = false;
                    if response.added > 0 {
                        output::note(format_args!("{}: added {}", file.name(), response.added));
                    }
                    self.report.add(&file, response);
                    self.report.show_news();
                }
                // It was rotated away, or is not ours to read, which a later pass may find changed.
                Err(Failure::File(error))
                    if error.kind() == io::ErrorKind::NotFound || (file.in_folder && !is_last) => {}
                Err(Failure::File(error)) if file.in_folder => {
                    self.report.add_unreadable(file.name(), &error)
                }
                Err(Failure::Server(status))
                    if !is_last && CallFailure::of(&status) != CallFailure::Refused =>
                {
                    if !std::mem::replace(&mut self.is_cut_off, true) {
                        output::note(format_args!(
                            "warning: {}; trying again until it works",
                            status.message()
                        ));
                    }
                    break;
                }
                Err(failure) => return Err(failure.about(&file)),
            }
        }
        Ok(())
    }
}

impl Tail {
    /// Sends what is new, and gives what that did.
    async fn advance(
        &mut self,
        file: &Found,
        uploader: &Uploader<'_>,
        is_last: bool,
    ) -> Result<Option<pb::ImportLogResponse>, Failure> {
        let stamp = file
            .path
            .metadata()
            .and_then(|metadata| Ok((metadata.len(), metadata.modified()?)));
        let stamp = stamp.map_err(Failure::File)?;
        if self.seen == Some(stamp) && !(is_last && self.held.is_none()) {
            return Ok(None);
        }
        let (growth, part, mark) = self.plan(file, stamp.0, is_last).map_err(Failure::File)?;
        if part.start == part.end {
            self.seen = Some(stamp);
            return Ok(None);
        }
        let (mut response, lines) = uploader.send(file, part).await?;
        self.seen = Some(stamp);
        response
            .warnings
            .retain(|warning| self.warned.insert(warning.clone()));
        if growth == Growth::Lines {
            (self.bytes, self.lines, self.mark, self.held) =
                (part.end, part.lines_before + lines, mark, None);
            return Ok(Some(response));
        }
        let records = response.added + response.duplicates + response.relabelled;
        response.duplicates = response
            .duplicates
            .saturating_sub(std::mem::replace(&mut self.records, records));
        let mut held = pb::ImportLogResponse {
            unrecognized: std::mem::take(&mut response.unrecognized),
            ..Default::default()
        };
        // A problem with the whole file, such as a missing device, will not pass, so the user must hear of it now.
        let lasting = response
            .problems
            .iter()
            .filter(|problem| problem.line == 0 && !held.unrecognized && !is_last);
        response.warnings.extend(
            lasting
                .map(|problem| problem.reason.clone())
                .filter(|reason| self.warned.insert(reason.clone())),
        );
        (held.refused, held.problems) = (
            std::mem::take(&mut response.refused),
            std::mem::take(&mut response.problems),
        );
        self.held = Some((file.clone(), held));
        Ok(Some(response))
    }

    /// How the file grows, the part of its `size` bytes to send, and the last bytes of that part.
    fn plan(&self, found: &Found, size: u64, is_last: bool) -> io::Result<(Growth, Part, Vec<u8>)> {
        if !found.path.is_file() {
            return Err(io::Error::other(
                "--follow needs a file or a folder, not a pipe",
            ));
        }
        let file = File::open(&found.path)?;
        let goes_on = self.bytes > 0 && before(&file, self.bytes, MARK_BYTES)? == self.mark;
        let growth = if goes_on {
            Growth::Lines
        } else {
            tuners::growth(
                &found.name(),
                &before(&file, size.min(BLOCK_BYTES), BLOCK_BYTES)?,
            )
        };
        let (start, lines_before) = if goes_on {
            (self.bytes, self.lines)
        } else {
            (0, 0)
        };
        let ends_whole = is_last && matches!(before(&file, size, 1)?[..], [b'}' | b']']);
        let end = if growth == Growth::Whole || ends_whole {
            size.max(start)
        } else {
            last_line_end(&file, start, size)?
        };
        Ok((
            growth,
            Part {
                start,
                end,
                lines_before,
            },
            before(&file, end, MARK_BYTES)?,
        ))
    }
}

/// Up to `count` bytes that end at `end`. None, if the file has become shorter than that.
fn before(file: &File, end: u64, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count.min(end) as usize];
    match file.read_exact_at(&mut bytes, end.saturating_sub(count)) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Vec::new()),
        result => result.map(|()| bytes),
    }
}

/// The place after the last line ending between `start` and `end`, or `start` if there is none.
fn last_line_end(file: &File, start: u64, mut end: u64) -> io::Result<u64> {
    while end > start {
        let count = BLOCK_BYTES.min(end - start);
        if let Some(at) = memchr::memrchr(b'\n', &before(file, end, count)?) {
            return Ok(end - count + at as u64 + 1);
        }
        end -= count;
    }
    Ok(start)
}
