//! Bytes that go to a temporary file once there are too many for memory.
//!
//! The file has no name, so it goes away with its owner, and also if the process is killed.

use std::{env, fs::File, io, ops::Range, os::unix::fs::FileExt};

use crate::model::limits::RECORD_BYTES;

/// The text of one record never needs the file.
const MEMORY_BYTES: usize = RECORD_BYTES;
/// Once there is a file, memory only serves to make writes to it large.
const WRITE_BYTES: usize = 64 << 10;
const OFFSET_BYTES: u64 = size_of::<u64>() as u64;

#[derive(Debug, Default)]
pub struct Spill {
    file: Option<File>,
    /// How many of the bytes are in the file.
    in_file: u64,
    /// The bytes after those.
    in_memory: Vec<u8>,
}

impl Spill {
    pub fn len(&self) -> u64 {
        self.in_file + self.in_memory.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        let room = match self.file {
            Some(_) => WRITE_BYTES,
            None => MEMORY_BYTES,
        };
        if self.in_memory.len() + bytes.len() <= room {
            self.in_memory.extend_from_slice(bytes);
            return Ok(());
        }
        self.write_through(bytes).map_err(explain)
    }

    /// The range must be within what was pushed.
    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let from_file = range.end.min(self.in_file).saturating_sub(range.start);
        let mut bytes = vec![0; from_file as usize];
        if let Some(file) = &self.file {
            file.read_exact_at(&mut bytes, range.start)
                .map_err(explain)?;
        }
        let in_memory = |offset: u64| offset.saturating_sub(self.in_file) as usize;
        let rest = &self.in_memory[in_memory(range.start)..in_memory(range.end)];
        bytes.reserve_exact(rest.len());
        bytes.extend_from_slice(rest);
        Ok(bytes)
    }

    pub fn into_bytes(self) -> io::Result<Vec<u8>> {
        match self.file {
            Some(_) => self.read(0..self.len()),
            None => Ok(self.in_memory),
        }
    }

    /// Writes what is in memory to the file, and then `bytes`. If it fails, nothing has changed.
    fn write_through(&mut self, bytes: &[u8]) -> io::Result<()> {
        let length = self.len();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all_at(&self.in_memory, self.in_file)?;
        file.write_all_at(bytes, length)?;
        self.in_file = length + bytes.len() as u64;
        self.in_memory.clear();
        self.in_memory.shrink_to(WRITE_BYTES);
        Ok(())
    }
}

/// Items that are found by their positions. However many there are, they take little memory.
#[derive(Debug, Default)]
pub struct SpillList {
    items: Spill,
    /// The offset at which each item starts, and that at which it ends.
    bounds: Spill,
}

impl SpillList {
    pub fn len(&self) -> usize {
        (self.bounds.len() / (2 * OFFSET_BYTES)) as usize
    }

    /// Adds one item, which is these parts end to end.
    pub fn push(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let start = self.items.len();
        for part in parts {
            self.items.push(part)?;
        }
        let bounds = [start, self.items.len()].map(u64::to_le_bytes);
        self.bounds.push(bounds.as_flattened())
    }

    /// There must be such an item.
    pub fn get(&self, position: usize) -> io::Result<Vec<u8>> {
        self.items.read(self.range_of(position)?)
    }

    /// The length of an item, without reading it.
    pub fn length_of(&self, position: usize) -> io::Result<usize> {
        let range = self.range_of(position)?;
        Ok((range.end - range.start) as usize)
    }

    fn range_of(&self, position: usize) -> io::Result<Range<u64>> {
        let first = position as u64 * 2 * OFFSET_BYTES;
        let bytes = self.bounds.read(first..first + 2 * OFFSET_BYTES)?;
        let (bounds, _) = bytes.as_chunks();
        Ok(u64::from_le_bytes(bounds[0])..u64::from_le_bytes(bounds[1]))
    }
}

/// Bytes that are taken from the front as they are sent.
#[derive(Debug, Default)]
pub struct SpillQueue {
    bytes: Spill,
    taken: u64,
}

impl SpillQueue {
    pub fn len(&self) -> u64 {
        self.bytes.len() - self.taken
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.bytes.push(bytes)
    }

    /// Removes up to `count` bytes.
    pub fn take(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let end = self.bytes.len().min(self.taken + count as u64);
        let bytes = self.bytes.read(self.taken..end)?;
        self.taken = end;
        if self.is_empty() {
            *self = Self::default();
        }
        Ok(bytes)
    }
}

/// Names the folder, which is all that the operator can change.
pub fn explain(error: io::Error) -> io::Error {
    let folder = env::temp_dir();
    let folder = folder.display();
    io::Error::other(format!(
        "cannot use a temporary file in {folder}: {error}; TMPDIR chooses the folder"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_of_any_size_come_back_whole_and_little_stays_in_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        let sizes = [
            0,
            3,
            MEMORY_BYTES - 9,
            5,
            70,
            3 * MEMORY_BYTES,
            0,
            WRITE_BYTES,
            9,
        ];
        let items = sizes.map(|size| {
            let mut item = vec![0; size];
            random.fill(&mut item);
            item
        });

        let mut list = SpillList::default();
        for item in &items {
            let (start, end) = item.split_at(item.len() / 2);
            list.push(&[start, end]).unwrap();
        }

        assert_eq!(list.len(), items.len());
        assert!(list.items.in_memory.capacity() <= 2 * WRITE_BYTES);
        for (position, item) in items.iter().enumerate().rev() {
            assert!(list.get(position).unwrap() == *item, "{position}");
        }
        assert!(list.items.into_bytes().unwrap() == items.concat());
    }
}
