//! `import --follow`: polls the files that a tuner is writing, and sends what is new.
//!
//! Nothing is kept on disk but the files themselves. Whatever was not acknowledged is sent again,
//! and the server drops the records that it already has.

use std::{
    collections::BTreeMap,
    io,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use super::{
    find::{self, InputFile, Listing},
    report::ImportTotals,
    tail::{Pass, Tail},
    upload::{UploadError, Uploader},
};
use crate::{cli::output, client::CallFailure, wire::pb};

/// A pause is this many times as long as the pass before it, to leave the tuner's timings alone.
const PAUSE_FACTOR: u32 = 4;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub async fn run(paths: &[PathBuf], uploader: &Uploader<'_>) -> Result<ImportTotals> {
    let mut signals = StopSignals::listen()?;
    for path in paths {
        let doing = if path.exists() {
            "following"
        } else {
            "waiting for"
        };
        output::note(format_args!("{doing} {}; Ctrl-C stops", path.display()));
    }
    let follower = Follower {
        paths,
        uploader,
        tails: BTreeMap::new(),
        report: ImportTotals::default(),
        has_warned_of_outage: false,
    };
    // After the first signal, what is under way is still stored and counted. A second signal gives
    // up on that, for when the server does not answer.
    let stop = CancellationToken::new();
    let second_signal = async {
        signals.next().await;
        stop.cancel();
        signals.next().await;
    };
    tokio::select! {
        report = follower.follow_until(&stop) => report,
        () = second_signal => {
            bail!("stopped before the last records were acknowledged; import the files again")
        }
    }
}

/// Ctrl-C and SIGTERM.
struct StopSignals {
    interrupt: Signal,
    terminate: Signal,
}

impl StopSignals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }
}

struct Follower<'a> {
    paths: &'a [PathBuf],
    uploader: &'a Uploader<'a>,
    tails: BTreeMap<PathBuf, Tail>,
    report: ImportTotals,
    /// Whether the user has been warned about the server, and no upload has worked since.
    has_warned_of_outage: bool,
}

impl Follower<'_> {
    async fn follow_until(mut self, stop: &CancellationToken) -> Result<ImportTotals> {
        while !stop.is_cancelled() {
            let started = Instant::now();
            self.check_files(Pass::Regular).await?;
            let pause = (started.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            stop.run_until_cancelled(sleep(pause)).await;
        }
        self.check_files(Pass::Last).await?;
        for (name, kind) in Listing::of(self.paths).skipped {
            self.report.skipped.add(name, kind);
        }
        for held in self.tails.into_values().filter_map(Tail::into_held) {
            self.report.add(&held.file, held.response);
        }
        Ok(self.report)
    }

    /// Makes one pass over the files. If the server fails, the rest waits for the next pass.
    async fn check_files(&mut self, pass: Pass) -> Result<()> {
        let files = Listing::of(self.paths).files;
        // A companion is followed as a file of its own only until its file of records appears.
        for companion in files.iter().filter_map(|file| file.companion.as_ref()) {
            self.tails.remove(companion);
        }
        for file in &files {
            if find::is_open_database(&file.path) {
                continue;
            }
            let tail = self.tails.entry(file.path.clone()).or_default();
            match tail.send_new_bytes(file, self.uploader, pass).await {
                Ok(None) => {}
                Ok(Some(response)) => self.count_upload(file, response),
                Err(UploadError::File(error)) => self.handle_unreadable(file, error, pass)?,
                Err(UploadError::Server(status)) if may_retry(&status, pass) => {
                    self.warn_once(&status);
                    break;
                }
                Err(error) => return Err(error.about(file)),
            }
        }
        Ok(())
    }

    fn count_upload(&mut self, file: &InputFile, response: pb::ImportLogResponse) {
        self.has_warned_of_outage = false;
        if response.added > 0 {
            output::note(format_args!("{}: added {}", file.name(), response.added));
        }
        self.report.add(file, response);
        self.report.show_new_problems();
    }

    /// Only a file that the user named ends the command by being unreadable.
    fn handle_unreadable(&mut self, file: &InputFile, error: io::Error, pass: Pass) -> Result<()> {
        let was_rotated_away = error.kind() == io::ErrorKind::NotFound;
        if was_rotated_away {
            return Ok(());
        }
        if !file.in_folder {
            return Err(UploadError::File(error).about(file));
        }
        // Until the last pass, its permissions may yet change.
        if pass == Pass::Last {
            self.report.add_unreadable(file.name(), &error);
        }
        Ok(())
    }

    fn warn_once(&mut self, status: &tonic::Status) {
        if !self.has_warned_of_outage {
            self.has_warned_of_outage = true;
            let cause = status.message();
            output::warning(format_args!("{cause}; trying again until it works"));
        }
    }
}

fn may_retry(status: &tonic::Status, pass: Pass) -> bool {
    pass == Pass::Regular && CallFailure::of(status) != CallFailure::Refused
}
