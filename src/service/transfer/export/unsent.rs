//! The bytes of an export that are written and not yet sent. Only about a chunk is in memory.

use std::{io, mem};

use crate::{model::limits::CHUNK_BYTES, text::spill::SpillQueue, tuners::Output};

/// Bytes are sent once there are this many. So the next record seldom needs a temporary file.
const ENOUGH_BYTES: u64 = CHUNK_BYTES as u64 / 4;

#[derive(Default)]
pub struct Unsent {
    data: SpillQueue,
    companion: SpillQueue,
}

impl Unsent {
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
