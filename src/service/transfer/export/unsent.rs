//! The bytes of an export that are written and not yet sent. Only about a chunk is in memory.

use std::{io, mem};

use crate::{
    model::{
        ContextId, Record,
        limits::CHUNK_BYTES,
        memory::{READING, Workspace},
    },
    service::{Error, Result},
    store::Store,
    text::spill::SpillQueue,
    tuners::{Exporter, Output, Summary},
};

/// Bytes are sent once there are this many. So the next record seldom needs a temporary file.
const ENOUGH_BYTES: u64 = CHUNK_BYTES as u64 / 4;
/// A context is read, checked, written as a line and queued.
const COPIES_OF_CONTEXT: usize = 4;

#[derive(Default)]
pub struct Unsent {
    data: SpillQueue,
    companion: SpillQueue,
}

impl Unsent {
    /// Gives the exporter a record, and adds what it writes.
    pub async fn push(
        &mut self,
        store: &Store,
        exporter: &mut Exporter,
        record: &Record,
    ) -> Result<()> {
        let context = match exporter.needs_context(record) {
            Some(id) => read_context(store, id).await?,
            None => None,
        };
        let context_text = context.as_ref().map(|(text, _)| text.as_str());
        let pushed = self.add(|out| exporter.push(record, context_text, out))?;
        pushed.map_err(Error::Precondition)
    }

    /// Adds whatever the exporter has held back.
    pub fn finish(&mut self, exporter: Exporter) -> Result<Summary> {
        let summary = self.add(|out| exporter.finish(out))?;
        summary.map_err(Error::Precondition)
    }

    /// Adds what `write` writes.
    pub fn add<T>(&mut self, write: impl FnOnce(&mut Output) -> T) -> io::Result<T> {
        let mut output = Output {
            earlier_data: Some(mem::take(&mut self.data)),
            ..Output::default()
        };
        let written = write(&mut output);
        output.spill()?;
        self.data = output.earlier_data.unwrap_or_default();
        self.companion.push(&output.companion)?;
        Ok(written)
    }

    pub fn is_empty(&self) -> bool {
        self.data.is_empty() && self.companion.is_empty()
    }

    pub fn has_enough_to_send(&self) -> bool {
        self.data.len() + self.companion.len() >= ENOUGH_BYTES
    }

    /// Removes up to a chunk of the data, and of the companion.
    pub fn take_chunk(&mut self) -> io::Result<(Vec<u8>, Vec<u8>)> {
        Ok((
            self.data.take(CHUNK_BYTES)?,
            self.companion.take(CHUNK_BYTES)?,
        ))
    }
}

/// A context's text, with a workspace in which to write it.
async fn read_context(store: &Store, id: ContextId) -> Result<Option<(String, Workspace)>> {
    let bytes = store.context_bytes(id).await?.unwrap_or(0);
    let workspace = READING.take(COPIES_OF_CONTEXT * bytes).await;
    Ok(store.context(id).await?.map(|text| (text, workspace)))
}
