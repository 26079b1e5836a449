//! Sends a file, or a part of one, through `ImportLog`. Only a few chunks are in memory at a time.

use std::{
    convert::Infallible,
    future,
    io::{self, Cursor},
    path::Path,
    pin::Pin,
};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncSeekExt},
    sync::mpsc,
};
use tokio_stream::wrappers::ReceiverStream;

use super::{
    find::{self, InputFile},
    pipe::Pipe,
};
use crate::{
    cli::{
        args::{is_standard_stream, source_name},
        output,
    },
    client::Client,
    model::limits::CHUNK_BYTES,
    wire::pb,
};

/// A range of a file's bytes.
#[derive(Clone, Copy)]
pub struct FilePart {
    pub start: u64,
    pub end: u64,
    /// How many lines come before `start`, so that the server numbers lines as the file does.
    pub lines_before: u64,
}

impl FilePart {
    pub const WHOLE: Self = Self {
        start: 0,
        end: u64::MAX,
        lines_before: 0,
    };
}

pub struct Uploaded {
    pub response: pb::ImportLogResponse,
    /// How many line endings were sent, without those of the companion.
    pub lines: u64,
}

pub enum UploadError {
    File(io::Error),
    Server(tonic::Status),
}

impl From<io::Error> for UploadError {
    fn from(error: io::Error) -> Self {
        Self::File(error)
    }
}

impl UploadError {
    /// The error with the name of its file.
    pub fn about(self, file: &InputFile) -> anyhow::Error {
        match self {
            Self::File(error) => {
                anyhow::Error::new(error).context(format!("cannot read {}", file.name()))
            }
            Self::Server(status) => anyhow::Error::new(status).context(file.name()),
        }
    }
}

pub struct Uploader<'a> {
    client: &'a Client,
    /// The first message of each call. Its `source` is used only for standard input.
    settings: pb::ImportLogRequest,
    bar: ProgressBar,
    /// It is added to the commands that warnings end in.
    backend_flag: Option<String>,
}

pub type ByteSource = Pin<Box<dyn AsyncRead + Send>>;

impl<'a> Uploader<'a> {
    pub fn new(client: &'a Client, settings: pb::ImportLogRequest) -> Self {
        Self {
            client,
            settings,
            bar: ProgressBar::hidden(),
            backend_flag: None,
        }
    }

    pub fn with_backend_flag(self, backend_flag: Option<String>) -> Self {
        Self {
            backend_flag,
            ..self
        }
    }

    pub fn with_progress(self, bar: ProgressBar) -> Self {
        Self { bar, ..self }
    }

    /// Counts an archive's files towards the progress, in place of the archive itself.
    pub fn note_unpacked(&self, packed_bytes: u64, unpacked_bytes: u64) {
        self.bar.inc_length(unpacked_bytes);
        self.bar.inc(packed_bytes);
    }

    /// Sends a whole file, as one of several. [`Self::finish`] must follow the last.
    pub async fn send_one_of_several(&mut self, file: &InputFile) -> Result<Uploaded, UploadError> {
        self.settings.more_files_follow = true;
        let uploaded = self.send(file, FilePart::WHOLE).await?;
        // A reply with no revision is not the server's.
        if uploaded.response.revision.is_some() {
            self.settings.held_renewals = uploaded.response.held_renewals.clone();
        }
        Ok(uploaded)
    }

    /// Has the server apply the renewals that it held, and gives the revision if there were any.
    pub async fn finish(self) -> Result<Option<u64>, tonic::Status> {
        if self.settings.held_renewals.is_empty() {
            return Ok(None);
        }
        let request = pb::ImportLogRequest {
            held_renewals: self.settings.held_renewals,
            ..Default::default()
        };
        let reply = self
            .client
            .records()
            .import_log(stream::iter([request]))
            .await?;
        Ok(reply.into_inner().revision)
    }

    /// Sends the whole companion, if there is one, and then the part of the file.
    pub async fn send(&self, file: &InputFile, part: FilePart) -> Result<Uploaded, UploadError> {
        let mut settings = self.settings.clone();
        settings.line_offset = part.lines_before;
        self.bar.set_message(output::printable(file.name()));
        if let Some(member) = &file.member {
            settings.source = member.source.clone();
            let reader = |bytes: &Bytes| Box::pin(Cursor::new(bytes.clone()));
            return self
                .call(settings, reader(&member.companion), reader(&member.data))
                .await;
        }
        if !is_standard_stream(&file.path) {
            if find::is_open_database(&file.path) {
                return Ok(refusal_of_database());
            }
            settings.source = source_name(&file.path);
        }
        let data = open_data(file, part).await?;
        if file.companion.is_none() && is_pipe(file) {
            return Pipe::new(self, settings).send(data).await;
        }
        self.call(settings, open_companion(file).await?, data).await
    }

    /// Makes one call, for data that has no companion.
    pub async fn send_data(
        &self,
        settings: pb::ImportLogRequest,
        data: ByteSource,
    ) -> Result<Uploaded, UploadError> {
        self.call(settings, Box::pin(tokio::io::empty()), data)
            .await
    }

    async fn call(
        &self,
        settings: pb::ImportLogRequest,
        companion: ByteSource,
        data: ByteSource,
    ) -> Result<Uploaded, UploadError> {
        let (sender, receiver) = mpsc::channel(1);
        let requests = stream::iter([settings]).chain(ReceiverStream::new(receiver));
        let mut records = self.client.records();
        let mut lines = 0;
        // The server may answer before it has everything, and then nothing more is read.
        let response = tokio::select! {
            response = records.import_log(requests) => response.map_err(UploadError::Server)?,
            Err(error) = self.send_chunks(companion, data, sender, &mut lines) => {
                return Err(error.into());
            }
        };
        let mut response = response.into_inner();
        self.complete_commands(&mut response.warnings);
        Ok(Uploaded { response, lines })
    }

    /// The server cannot know how the user reaches it.
    fn complete_commands(&self, warnings: &mut [String]) {
        let Some(flag) = &self.backend_flag else {
            return;
        };
        for warning in warnings {
            if warning.contains(": tunedb restore --") {
                *warning = format!("{warning} {flag}");
            }
        }
    }

    /// Sends all chunks and counts the data's lines. It returns only if a file cannot be read.
    async fn send_chunks(
        &self,
        companion: ByteSource,
        data: ByteSource,
        sender: mpsc::Sender<pb::ImportLogRequest>,
        lines: &mut u64,
    ) -> io::Result<Infallible> {
        let companion_request = |companion| pb::ImportLogRequest {
            companion,
            ..Default::default()
        };
        self.send_all(companion, &sender, companion_request).await?;

        let data_request = |data: Vec<u8>| {
            *lines += memchr::memchr_iter(b'\n', &data).count() as u64;
            pb::ImportLogRequest {
                data,
                ..Default::default()
            }
        };
        self.send_all(data, &sender, data_request).await?;

        // Closing the channel ends the stream of requests, and the server then answers.
        drop(sender);
        future::pending().await
    }

    /// Sends chunks until the source ends or the call takes no more.
    async fn send_all(
        &self,
        mut source: ByteSource,
        sender: &mpsc::Sender<pb::ImportLogRequest>,
        mut to_request: impl FnMut(Vec<u8>) -> pb::ImportLogRequest,
    ) -> io::Result<()> {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let mut one_chunk = (&mut source).take(CHUNK_BYTES as u64);
            let length = one_chunk.read_to_end(&mut chunk).await?;
            if length == 0 || sender.send(to_request(chunk)).await.is_err() {
                return Ok(());
            }
            self.bar.inc(length as u64);
        }
    }
}

/// What the server would answer about a SQLite database, which must not be opened to ask it.
fn refusal_of_database() -> Uploaded {
    let problem = pb::Problem {
        line: 0,
        reason: "not a supported format: it is a SQLite database".into(),
    };
    let response = pb::ImportLogResponse {
        unrecognized: true,
        refused: 1,
        problems: vec![problem],
        ..Default::default()
    };
    Uploaded { response, lines: 0 }
}

/// Whether reading may have to wait for another program.
fn is_pipe(file: &InputFile) -> bool {
    if is_standard_stream(&file.path) {
        return !Path::new("/dev/stdin").is_file();
    }
    !file.path.is_file()
}

async fn open_companion(file: &InputFile) -> io::Result<ByteSource> {
    Ok(match &file.companion {
        Some(path) => Box::pin(File::open(path).await?),
        None => Box::pin(tokio::io::empty()),
    })
}

async fn open_data(file: &InputFile, part: FilePart) -> io::Result<ByteSource> {
    if is_standard_stream(&file.path) {
        return Ok(Box::pin(tokio::io::stdin()));
    }
    let mut data = File::open(&file.path).await?;
    // A pipe cannot seek, not even to its start.
    if part.start > 0 {
        data.seek(io::SeekFrom::Start(part.start)).await?;
    }
    Ok(Box::pin(data.take(part.end - part.start)))
}
