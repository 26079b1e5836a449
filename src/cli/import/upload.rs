//! Sends a file, or a part of one, through `ImportLog`.

use std::{io, pin::Pin};

use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncSeekExt},
    sync::mpsc,
};
use tokio_stream::wrappers::ReceiverStream;

use super::find::{self, Found};
use crate::{
    cli::{args::source_name, output},
    client::Client,
    model::limits::CHUNK_BYTES,
    wire::pb,
};

/// A range of a file's bytes.
#[derive(Clone, Copy)]
pub struct Part {
    pub start: u64,
    pub end: u64,
    pub lines_before: u64,
}

impl Part {
    pub const WHOLE: Self = Self {
        start: 0,
        end: u64::MAX,
        lines_before: 0,
    };
}

pub enum Failure {
    File(io::Error),
    Server(tonic::Status),
}

impl Failure {
    pub fn about(self, file: &Found) -> anyhow::Error {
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
    /// Its source is the name of standard input.
    settings: pb::ImportLogRequest,
    bar: ProgressBar,
}

type Bytes = Pin<Box<dyn AsyncRead + Send>>;

impl<'a> Uploader<'a> {
    pub fn new(client: &'a Client, settings: pb::ImportLogRequest) -> Self {
        Self {
            client,
            settings,
            bar: ProgressBar::hidden(),
        }
    }

    pub fn with_progress(self, bar: ProgressBar) -> Self {
        Self { bar, ..self }
    }

    /// Gives the server's answer, and how many line endings were sent.
    pub async fn send(
        &self,
        file: &Found,
        part: Part,
    ) -> Result<(pb::ImportLogResponse, u64), Failure> {
        let mut settings = pb::ImportLogRequest {
            line_offset: part.lines_before,
            ..self.settings.clone()
        };
        if !find::is_stdin(&file.path) {
            if find::is_open_database(&file.path) {
                let problems = vec![pb::Problem {
                    line: 0,
                    reason: "not a supported format: it is a SQLite database".into(),
                }];
                return Ok((
                    pb::ImportLogResponse {
                        unrecognized: true,
                        refused: 1,
                        problems,
                        ..Default::default()
                    },
                    0,
                ));
            }
            settings.source = source_name(&file.path);
        }
        self.bar.set_message(output::printable(file.name()));
        let (companion, data) = open(file, part).await.map_err(Failure::File)?;

        let (chunks, queued) = mpsc::channel(1);
        let (mut records, mut lines) = (self.client.records(), 0);
        let call = records.import_log(stream::iter([settings]).chain(ReceiverStream::new(queued)));
        let feed = async {
            self.feed(companion, &chunks, |companion| pb::ImportLogRequest {
                companion,
                ..Default::default()
            })
            .await?;
            let counted = |data: Vec<u8>| {
                lines += memchr::memchr_iter(b'\n', &data).count() as u64;
                pb::ImportLogRequest {
                    data,
                    ..Default::default()
                }
            };
            self.feed(data, &chunks, counted).await?;
            drop(chunks);
            // The answer ends the wait. It can also come early, and then nothing more is read.
            std::future::pending().await
        };
        let response = tokio::select! {
            response = call => response.map_err(Failure::Server)?,
            Err::<(), _>(error) = feed => return Err(Failure::File(error)),
        };
        Ok((response.into_inner(), lines))
    }

    async fn feed(
        &self,
        mut bytes: Bytes,
        chunks: &mpsc::Sender<pb::ImportLogRequest>,
        mut message: impl FnMut(Vec<u8>) -> pb::ImportLogRequest,
    ) -> io::Result<()> {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let count = (&mut bytes)
                .take(CHUNK_BYTES as u64)
                .read_to_end(&mut chunk)
                .await?;
            if count == 0 || chunks.send(message(chunk)).await.is_err() {
                return Ok(());
            }
            self.bar.inc(count as u64);
        }
    }
}

/// The companion and the data.
async fn open(file: &Found, part: Part) -> io::Result<(Bytes, Bytes)> {
    let companion: Bytes = match &file.companion {
        Some(path) => Box::pin(File::open(path).await?),
        None => Box::pin(tokio::io::empty()),
    };
    if find::is_stdin(&file.path) {
        return Ok((companion, Box::pin(tokio::io::stdin())));
    }
    let mut data = File::open(&file.path).await?;
    if part.start > 0 {
        data.seek(io::SeekFrom::Start(part.start)).await?;
    }
    Ok((companion, Box::pin(data.take(part.end - part.start))))
}
