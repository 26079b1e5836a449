//! The contexts that a file's later lines may refer to. Only those in use are in memory.

use std::{
    collections::{HashMap, hash_map::Entry},
    io,
};

use super::held::HeldTexts;
use crate::{
    model::memory::{BUFFERS, Share},
    text::FormatError,
};

/// The most that one file keeps open, so that other imports have room too.
const OPEN_BYTES: usize = 16 << 20;
/// About what an open context holds, beside its text.
const OPEN_OVERHEAD_BYTES: usize = 4 << 10;

/// `Open` is what a reader makes of a context's text.
pub struct HeldContexts<Open> {
    texts: HeldTexts,
    open: HashMap<usize, Open>,
    open_bytes: usize,
    memory: Share,
}

impl<Open> Default for HeldContexts<Open> {
    fn default() -> Self {
        Self {
            texts: HeldTexts::default(),
            open: HashMap::new(),
            open_bytes: 0,
            memory: BUFFERS.share(),
        }
    }
}

impl<Open> HeldContexts<Open> {
    pub fn len(&self) -> usize {
        self.texts.len()
    }

    pub fn push(&mut self, text: Result<&str, &FormatError>) -> io::Result<()> {
        self.texts.push(0, text)
    }

    /// The context at a position, which `open` makes from its text unless it was used lately.
    pub fn get(
        &mut self,
        position: usize,
        open: impl FnOnce(Result<String, FormatError>) -> Open,
    ) -> io::Result<&mut Open> {
        if !self.open.contains_key(&position) {
            self.make_room(OPEN_OVERHEAD_BYTES + self.texts.length_of(position)?);
        }
        Ok(match self.open.entry(position) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(open(self.texts.get(position)?.text)),
        })
    }

    /// There is always room for one, since the input keeps memory for its largest context.
    fn make_room(&mut self, bytes: usize) {
        self.open_bytes += bytes;
        if self.open_bytes > OPEN_BYTES || !self.memory.try_resize(self.open_bytes) {
            self.open.clear();
            self.open_bytes = bytes;
            self.memory = BUFFERS.share();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_context_that_was_closed_to_make_room_is_opened_again() {
        let texts = ["a", "b", "c"].map(|letter| letter.repeat(OPEN_BYTES / 3));
        let mut contexts = HeldContexts::default();
        for text in &texts {
            contexts.push(Ok(text)).unwrap();
        }

        for position in [0, 1, 2, 0, 2] {
            assert!(*contexts.get(position, Result::unwrap).unwrap() == texts[position]);
            assert!(contexts.open.len() <= 2);
        }
    }
}
