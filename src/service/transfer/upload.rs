//! Passes an upload to the thread that parses it, which sees two ordinary readers.
//!
//! - An upload that breaks or is cancelled gives the readers an error, never an end of file.
//!   Otherwise half of its last line could be stored as a record.
//! - The upload is read no faster than it is parsed, and only one of its messages is held.

use std::{
    io::{self, Read},
    pin::pin,
};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::{model::Invalid, service::Result};

const PIECE_BYTES: usize = 128 << 10;

/// The next bytes of a file and of its companion.
pub struct ImportChunk {
    pub companion: Vec<u8>,
    pub data: Vec<u8>,
}

enum PipeMessage {
    Bytes(Bytes),
    EndOfFile,
}

/// The sending end of a pipe. If it is dropped without [`Self::finish`], the reader fails.
pub struct PipeSender(mpsc::Sender<PipeMessage>);

/// The parser has stopped reading. It reports why itself.
struct ReaderGone;

impl PipeSender {
    async fn send(&self, bytes: Vec<u8>) -> Result<(), ReaderGone> {
        // Each piece is a copy, so that none keeps a large message alive.
        for piece in bytes.chunks(PIECE_BYTES) {
            let piece = PipeMessage::Bytes(Bytes::copy_from_slice(piece));
            self.0.send(piece).await.map_err(|_| ReaderGone)?;
        }
        Ok(())
    }

    async fn finish(self) {
        self.0.send(PipeMessage::EndOfFile).await.ok();
    }
}

/// A pipe that holds one piece. Reading blocks, so it must be done off the runtime's threads.
pub fn pipe() -> (PipeSender, impl Read + Send) {
    let (sender, mut receiver) = mpsc::channel(1);
    let chunks = stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|message| match message {
            Some(PipeMessage::Bytes(bytes)) => Some(Ok(bytes)),
            Some(PipeMessage::EndOfFile) => None,
            None => Some(Err(io::Error::from(io::ErrorKind::ConnectionAborted))),
        })
    });
    // Once the file has ended, the channel's closing must not be taken for a break.
    let reader = SyncIoBridge::new(StreamReader::new(chunks.fuse()));
    (PipeSender(sender), reader)
}

/// Sends each part of the upload down its pipe, until the upload ends or the parser stops.
pub async fn forward(
    chunks: impl Stream<Item = Result<ImportChunk>>,
    companion: PipeSender,
    data: PipeSender,
) -> Result<()> {
    let mut chunks = pin!(chunks);
    // The companion ends where the data begins.
    let mut open_companion = Some(companion);
    while let Some(chunk) = chunks.try_next().await? {
        if !chunk.companion.is_empty() {
            let Some(companion) = &open_companion else {
                return Err(Invalid::new("companion", "must all come before any data").into());
            };
            companion.send(chunk.companion).await.ok();
        }
        if chunk.data.is_empty() {
            continue;
        }
        if let Some(companion) = open_companion.take() {
            companion.finish().await;
        }
        if let Err(ReaderGone) = data.send(chunk.data).await {
            return Ok(());
        }
    }
    if let Some(companion) = open_companion {
        companion.finish().await;
    }
    data.finish().await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;
    use tokio::task::{JoinHandle, spawn_blocking};

    use super::*;
    use crate::service::Error;

    /// A chunk is spelt `COMPANION/DATA`. Anything else is a break in the upload.
    fn chunk(spelling: &str) -> Result<ImportChunk> {
        let (companion, data) = spelling.split_once('/').ok_or(Error::Stopping)?;
        Ok(ImportChunk {
            companion: companion.into(),
            data: data.into(),
        })
    }

    /// Gives all that can be read, with a `!` if it ended in an error.
    fn read_all(mut reader: impl Read + Send + 'static) -> JoinHandle<String> {
        spawn_blocking(move || {
            // The bridge's `read_to_string` would drop the text that came before an error.
            let mut bytes = Vec::new();
            let ended_well = io::copy(&mut reader, &mut bytes).is_ok();
            let mut text = String::from_utf8(bytes).unwrap();
            // A parser may read again after the end, and must then be told the same.
            assert_eq!(reader.read(&mut [0]).is_ok(), ended_well);
            if !ended_well {
                text.push('!');
            }
            text
        })
    }

    #[tokio::test]
    async fn a_reader_sees_an_end_of_file_only_if_its_part_arrived_whole() {
        // The upload, and what is read of its companion and of its data.
        let cases = [
            ("/", "", ""),
            ("/a / /b", "", "ab"),
            ("x/ y/", "xy", ""),
            ("x/ y/a /b", "xy", "ab"),
            ("break", "!", "!"),
            ("x/ break", "x!", "!"),
            ("x/a /b break /c", "x", "ab!"),
            ("/a late/b", "", "a!"),
        ];
        for (upload, wanted_companion, wanted_data) in cases {
            let (companion_sender, companion) = pipe();
            let (data_sender, data) = pipe();
            let companion = read_all(companion);
            let data = read_all(data);

            let chunks = stream::iter(upload.split(' ').map(chunk));
            let forwarded = forward(chunks, companion_sender, data_sender).await;

            assert_eq!(companion.await.unwrap(), wanted_companion, "{upload}");
            assert_eq!(data.await.unwrap(), wanted_data, "{upload}");
            assert_eq!(forwarded.is_err(), wanted_data.ends_with('!'), "{upload}");
        }
    }

    #[tokio::test]
    async fn an_upload_waits_for_its_reader_and_cancelling_it_is_a_break() {
        let (companion_sender, _companion) = pipe();
        let (data_sender, data) = pipe();
        let taken = Cell::new(0);
        let chunks = stream::iter(["/a", "/b", "/c", "/d"].map(chunk));
        let chunks = chunks.inspect(|_| taken.set(taken.get() + 1));

        // This runs it until it has to wait, and then drops it.
        let forwarded = forward(chunks, companion_sender, data_sender).now_or_never();

        assert!(forwarded.is_none());
        assert_eq!(taken.get(), 2, "one is in the pipe, and one is waiting");
        assert_eq!(read_all(data).await.unwrap(), "a!");
    }

    #[tokio::test]
    async fn an_upload_stops_when_its_reader_does() {
        let (companion_sender, _) = pipe();
        let (data_sender, _) = pipe();
        let chunks = stream::iter(["/a", "break"].map(chunk));

        assert!(forward(chunks, companion_sender, data_sender).await.is_ok());
    }
}
