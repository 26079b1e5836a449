//! Follows one file: works out which of its bytes are new, and counts each of its records once.
//!
//! A log of independent lines is sent from where it was left. Any other file is sent again from
//! its start whenever it changes. A line that the tuner is still writing is left for later.

use std::{
    collections::HashSet, fs::File, io, mem, os::unix::fs::FileExt, path::Path, time::SystemTime,
};

use super::{
    find::InputFile,
    upload::{FilePart, UploadError, Uploaded, Uploader},
};
use crate::{
    tuners::{self, Growth},
    wire::pb,
};

/// How much is read at a time, to tell a file's format or to find a line's end.
const BLOCK_BYTES: u64 = 64 << 10;
/// How many of the last bytes sent are compared with the file, to notice that it was replaced.
const FINGERPRINT_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    Regular,
    /// The user has stopped the command, so nothing can be left for later.
    Last,
}

/// How far one file has been sent.
#[derive(Default)]
pub struct Tail {
    /// The file as it was when it was last dealt with.
    seen: Option<FileStamp>,
    /// For a log of independent lines.
    sent: SentLines,
    /// For any other file: how many records it had when it was last sent.
    records_before: u64,
    /// The same for its untuned shapes: those that were misses, and the others.
    listed_before: [u64; 2],
    /// For any other file: its problems when it was last sent.
    held: Option<HeldProblems>,
    warnings_given: HashSet<String>,
}

#[derive(Clone, Copy, PartialEq)]
struct FileStamp {
    size: u64,
    modified: SystemTime,
}

#[derive(Default)]
struct SentLines {
    bytes: u64,
    lines: u64,
    /// The last of those bytes.
    fingerprint: Vec<u8>,
}

/// Problems that are reported only at the end, since a half-written file may yet lose them.
pub struct HeldProblems {
    pub file: InputFile,
    pub response: pb::ImportLogResponse,
}

/// What to send next.
struct NextUpload {
    growth: Growth,
    part: FilePart,
    /// The last bytes of the part.
    fingerprint: Vec<u8>,
}

impl Tail {
    /// Sends what is new, if anything is, and gives what that adds to the report.
    pub async fn send_new_bytes(
        &mut self,
        file: &InputFile,
        uploader: &Uploader<'_>,
        pass: Pass,
    ) -> Result<Option<pb::ImportLogResponse>, UploadError> {
        let stamp = FileStamp::of(&file.path)?;
        // A log may end in a record with no line ending, which only the last pass sends.
        let may_have_unsent_line = pass == Pass::Last && self.held.is_none();
        if self.seen == Some(stamp) && !may_have_unsent_line {
            return Ok(None);
        }
        let NextUpload {
            growth,
            part,
            fingerprint,
        } = self.next_upload(file, stamp.size, pass)?;
        if part.start == part.end {
            self.seen = Some(stamp);
            return Ok(None);
        }

        let Uploaded {
            mut response,
            lines,
        } = uploader.send(file, part).await?;
        self.seen = Some(stamp);
        response
            .warnings
            .retain(|warning| self.is_new_warning(warning));
        if growth == Growth::Lines {
            self.sent = SentLines {
                bytes: part.end,
                lines: part.lines_before + lines,
                fingerprint,
            };
            self.held = None;
        } else {
            self.discount_resent_records(&mut response);
            if pass == Pass::Regular {
                self.warn_of_lasting_problems(&mut response);
            }
            self.hold_problems(file, &mut response);
        }
        Ok(Some(response))
    }

    pub fn into_held(self) -> Option<HeldProblems> {
        self.held
    }

    fn next_upload(&self, input: &InputFile, size: u64, pass: Pass) -> io::Result<NextUpload> {
        if !input.path.is_file() {
            return Err(io::Error::other(
                "--follow needs a file or a folder, not a pipe",
            ));
        }
        let file = File::open(&input.path)?;
        let mut part = FilePart::WHOLE;
        let growth = if self.sent.is_start_of(&file)? {
            part.start = self.sent.bytes;
            part.lines_before = self.sent.lines;
            Growth::Lines
        } else {
            let first_block = bytes_before(&file, size.min(BLOCK_BYTES), BLOCK_BYTES)?;
            tuners::growth(&input.name(), &first_block)
        };

        let takes_last_line = pass == Pass::Last && ends_like_json(&file, size)?;
        part.end = if growth == Growth::Whole || takes_last_line {
            size.max(part.start)
        } else {
            end_of_last_line(&file, part.start, size)?
        };
        let fingerprint = bytes_before(&file, part.end, FINGERPRINT_BYTES)?;
        Ok(NextUpload {
            growth,
            part,
            fingerprint,
        })
    }

    /// Records that an earlier pass sent are not duplicates to the user.
    fn discount_resent_records(&mut self, response: &mut pb::ImportLogResponse) {
        let records = response.added + response.duplicates + response.relabelled;
        response.duplicates = response.duplicates.saturating_sub(self.records_before);
        self.records_before = records;
        let listed = [&mut response.misses, &mut response.already_tuned];
        for (count, before) in listed.into_iter().zip(&mut self.listed_before) {
            *count = count.saturating_sub(mem::replace(before, *count));
        }
    }

    /// A problem with the whole file, such as a missing device, will not go away as the file
    /// grows. The user must hear of it now, and not hours later.
    fn warn_of_lasting_problems(&mut self, response: &mut pb::ImportLogResponse) {
        if response.unrecognized {
            return;
        }
        for problem in &response.problems {
            let is_about_whole_file = problem.line == 0;
            if is_about_whole_file && self.is_new_warning(&problem.reason) {
                response.warnings.push(problem.reason.clone());
            }
        }
    }

    /// Takes the problems out of the response, in place of those that were held before.
    fn hold_problems(&mut self, file: &InputFile, response: &mut pb::ImportLogResponse) {
        let problems = pb::ImportLogResponse {
            unrecognized: mem::take(&mut response.unrecognized),
            refused: mem::take(&mut response.refused),
            problems: mem::take(&mut response.problems),
            ..Default::default()
        };
        self.held = Some(HeldProblems {
            file: file.clone(),
            response: problems,
        });
    }

    /// It is true only the first time that it is asked about a warning.
    fn is_new_warning(&mut self, warning: &str) -> bool {
        self.warnings_given.insert(warning.to_owned())
    }
}

impl FileStamp {
    fn of(path: &Path) -> io::Result<Self> {
        let metadata = path.metadata()?;
        Ok(Self {
            size: metadata.len(),
            modified: metadata.modified()?,
        })
    }
}

impl SentLines {
    /// Whether something was sent and the file still starts with it, going by the fingerprint.
    fn is_start_of(&self, file: &File) -> io::Result<bool> {
        if self.bytes == 0 {
            return Ok(false);
        }
        Ok(bytes_before(file, self.bytes, FINGERPRINT_BYTES)? == self.fingerprint)
    }
}

/// Whether the last line is probably a whole record, although it has no line ending.
fn ends_like_json(file: &File, size: u64) -> io::Result<bool> {
    let last_byte = bytes_before(file, size, 1)?;
    Ok(matches!(last_byte[..], [b'}' | b']']))
}

/// Up to `count` bytes that end at `end`. There are none if the file has become shorter than that.
fn bytes_before(file: &File, end: u64, count: u64) -> io::Result<Vec<u8>> {
    let count = count.min(end);
    let mut bytes = vec![0; count as usize];
    match file.read_exact_at(&mut bytes, end - count) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// The offset after the last line ending between `start` and `end`, or `start` if there is none.
fn end_of_last_line(file: &File, start: u64, mut end: u64) -> io::Result<u64> {
    while end > start {
        let count = BLOCK_BYTES.min(end - start);
        let block_start = end - count;
        let block = bytes_before(file, end, count)?;
        if let Some(position) = memchr::memrchr(b'\n', &block) {
            return Ok(block_start + position as u64 + 1);
        }
        end = block_start;
    }
    Ok(start)
}
