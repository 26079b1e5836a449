//! Imports from a pipe, whose writer may be silent for hours.
//!
//! A server ends a stream that is idle, and what was read from a pipe cannot be read again. So no
//! stream is open while waiting: input is gathered, and each call sends what is already here.

use std::{
    io::{self, Cursor, Write},
    path::PathBuf,
    time::Duration,
};

use bytes::Bytes;
use tokio::{
    io::AsyncReadExt,
    time::{Instant, timeout_at},
};
use tonic::Status;

use super::upload::{ByteSource, UploadError, Uploaded, Uploader};
use crate::{cli::output, client::CallFailure, tuners, wire::pb};

/// How long lines wait for more, before they are sent by themselves.
const PATIENCE: Duration = Duration::from_secs(3);
/// No tuner writes this much between two calls. It is a file, so the rest is sent as it comes.
const GATHERED_BYTES: usize = 32 << 20;
/// Slow input that cannot be sent in parts is held up to this size, and then sent as it comes.
const HELD_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;

pub struct Pipe<'a> {
    uploader: &'a Uploader<'a>,
    settings: pb::ImportLogRequest,
    /// What has been read and not yet acknowledged.
    unsent: Vec<u8>,
    /// What the calls so far have done, if there were any.
    sent: Option<Uploaded>,
    /// Whether the input has kept this waiting, so that it may be hard to make again.
    is_slow: bool,
    is_in_outage: bool,
}

impl<'a> Pipe<'a> {
    pub fn new(uploader: &'a Uploader<'a>, settings: pb::ImportLogRequest) -> Self {
        Self {
            uploader,
            settings,
            unsent: Vec::new(),
            sent: None,
            is_slow: false,
            is_in_outage: false,
        }
    }

    pub async fn send(mut self, mut input: ByteSource) -> Result<Uploaded, UploadError> {
        let mut deadline = Instant::now() + PATIENCE;
        while self.unsent.len() < GATHERED_BYTES {
            self.unsent.reserve(READ_BYTES);
            match timeout_at(deadline, input.read_buf(&mut self.unsent)).await {
                Ok(Ok(0)) => return self.send_last_part().await,
                Ok(read) => _ = read?,
                Err(_elapsed) => {
                    self.is_slow = true;
                    self.send_whole_lines().await?;
                    if self.unsent.len() > HELD_BYTES && !self.is_in_outage {
                        break;
                    }
                    deadline = Instant::now() + PATIENCE;
                }
            }
        }
        self.stream_rest(input).await
    }

    /// Sends the lines that need no others. If the server is away, they wait for the next time.
    async fn send_whole_lines(&mut self) -> Result<(), UploadError> {
        let length = independent_lines(&self.settings.source, &self.unsent);
        // A dry run stores nothing, so only one call can see that a line repeats another.
        if length == 0 || self.settings.dry_run {
            return Ok(());
        }
        let settings = pb::ImportLogRequest {
            more_files_follow: false,
            held_renewals: Vec::new(),
            ..self.next_settings()
        };
        match self.send_part(settings, length).await {
            Err(UploadError::Server(status))
                if CallFailure::of(&status) != CallFailure::Refused =>
            {
                if !self.is_in_outage {
                    let cause = status.message();
                    output::warning(format_args!("{cause}; trying again until the input ends"));
                }
                self.is_in_outage = true;
            }
            Err(error) => return Err(self.with_what_is_left(error)),
            Ok(part) => {
                self.is_in_outage = false;
                self.sent = Some(joined(self.sent.take(), part));
                self.unsent.drain(..length);
            }
        }
        Ok(())
    }

    async fn send_last_part(mut self) -> Result<Uploaded, UploadError> {
        if self.unsent.is_empty()
            && let Some(mut sent) = self.sent.take()
        {
            sent.response.held_renewals = self.settings.held_renewals;
            return Ok(sent);
        }
        match self
            .send_part(self.next_settings(), self.unsent.len())
            .await
        {
            Ok(part) => Ok(joined(self.sent, part)),
            Err(error) => Err(self.with_what_is_left(error)),
        }
    }

    async fn stream_rest(self, input: ByteSource) -> Result<Uploaded, UploadError> {
        let settings = self.next_settings();
        let rest = Box::pin(Cursor::new(self.unsent).chain(input));
        match self.uploader.send_data(settings, rest).await {
            Ok(part) => Ok(joined(self.sent, part)),
            Err(error) => Err(with_note(
                error,
                "only a part of the input may be stored; importing it all again adds the rest",
            )),
        }
    }

    async fn send_part(
        &self,
        settings: pb::ImportLogRequest,
        length: usize,
    ) -> Result<Uploaded, UploadError> {
        let part = Cursor::new(Bytes::copy_from_slice(&self.unsent[..length]));
        self.uploader.send_data(settings, Box::pin(part)).await
    }

    fn next_settings(&self) -> pb::ImportLogRequest {
        pb::ImportLogRequest {
            line_offset: self.sent_lines(),
            ..self.settings.clone()
        }
    }

    fn sent_lines(&self) -> u64 {
        self.sent.as_ref().map_or(0, |sent| sent.lines)
    }

    /// Saves input that took time to make, and says in the error where it is.
    fn with_what_is_left(&self, error: UploadError) -> UploadError {
        if !self.is_slow || self.settings.dry_run {
            return error;
        }
        let imported = output::count(self.sent_lines(), "line");
        let note = match save(&self.unsent) {
            Ok(path) => format!(
                "{imported} had been imported, and the rest so far is saved in {}",
                path.display()
            ),
            Err(error) => format!("{imported} had been imported, and the rest is lost: {error}"),
        };
        with_note(error, &note)
    }
}

/// The length of the whole lines in `bytes`. It is 0 unless each record stands alone.
fn independent_lines(file_name: &str, bytes: &[u8]) -> usize {
    let length = memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
    if tuners::has_independent_lines(file_name, &bytes[..length]) {
        length
    } else {
        0
    }
}

/// What two calls did together.
fn joined(earlier: Option<Uploaded>, later: Uploaded) -> Uploaded {
    let Some(Uploaded { response, lines }) = earlier else {
        return later;
    };
    let (mut total, next) = (response, later.response);
    total.added += next.added;
    total.duplicates += next.duplicates;
    total.relabelled += next.relabelled;
    total.misses += next.misses;
    total.already_tuned += next.already_tuned;
    total.refused += next.refused;
    total.problems.extend(next.problems);
    for warning in next.warnings {
        if !total.warnings.contains(&warning) {
            total.warnings.push(warning);
        }
    }
    total.revision = next.revision;
    total.held_renewals = next.held_renewals;
    Uploaded {
        response: total,
        lines: lines + later.lines,
    }
}

fn save(bytes: &[u8]) -> io::Result<PathBuf> {
    let mut file = tempfile::NamedTempFile::with_prefix("tunedb-unsent-")?;
    file.write_all(bytes)?;
    let (_, path) = file.keep()?;
    Ok(path)
}

fn with_note(error: UploadError, note: &str) -> UploadError {
    let UploadError::Server(status) = error else {
        return error;
    };
    let message = format!("{}; {note}", status.message());
    let metadata = status.metadata().clone();
    UploadError::Server(Status::with_metadata(status.code(), message, metadata))
}
