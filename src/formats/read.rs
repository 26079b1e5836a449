//! Reads a whole file of any format.

use std::{
    io::{self, Read},
    ops::ControlFlow,
    sync::Arc,
};

use super::{
    Format, LineReader,
    input::{BOM, Input},
};
use crate::model::{Device, Key, Measurement, Source, Target};

/// What the caller knows about a file that the file may not say.
#[derive(Debug, Default, Clone)]
pub struct Hints {
    /// The file's path. Some formats keep the workload or the device in it.
    pub file_name: String,
    /// Detected if absent.
    pub format: Option<Format>,
    /// Whether the caller labels the records with a device.
    pub has_label: bool,
    /// For records that state none.
    pub target: Option<Arc<Target>>,
    /// For files that name no workload.
    pub key: Option<Key>,
    /// MetaSchedule's equality mode, or Triton's cache hash.
    pub variant: String,
    /// How many lines of the file come before the data.
    pub line_offset: u64,
}

#[derive(Debug, Clone)]
pub struct Entry {
    /// From 1. With a `source`, the line in that source.
    pub line: u64,
    pub measurement: Measurement,
    /// Only `tunedb` lines carry a label and a source of their own.
    pub label: Option<Device>,
    pub source: Option<Arc<Source>>,
}

impl Entry {
    pub(super) fn new(line: u64, measurement: Measurement) -> Self {
        Self { line, measurement, label: None, source: None }
    }
}

#[derive(Debug, Clone)]
pub enum Event {
    Record(Entry),
    /// Line 0 stands for the whole file.
    Refused {
        line: u64,
        reason: String,
    },
    Warning(String),
    /// The file is empty, or nothing in it is in a supported format.
    Unrecognized(String),
}

/// Tells `sink` what `data` holds, in order. `companion` is MetaSchedule's workload file, and is read first.
///
/// Fails only if one of the two readers does: whatever is wrong with their content is an event.
pub fn read(
    companion: &mut dyn Read,
    data: &mut dyn Read,
    hints: &Hints,
    sink: &mut dyn FnMut(Event) -> ControlFlow<()>,
) -> io::Result<()> {
    io::copy(companion, &mut io::sink())?;
    let mut input = Input::open(data, hints.line_offset)?;
    let (mut reader, mut text) = (LineReader::new(hints.format, &hints.variant), Vec::new());
    while let Some(line) = input.read_line(&mut text)? {
        let text = String::from_utf8_lossy(text.strip_prefix(BOM).unwrap_or(&text).trim_ascii());
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        let event = match reader.read(&text, None) {
            Ok(entry) => Event::Record(Entry { line: line.number, ..entry }),
            Err(reason) => Event::Refused { line: line.number, reason },
        };
        if sink(event).is_break() {
            return Ok(());
        }
    }
    if let Some(reason) = input.damage {
        let _ = sink(Event::Refused { line: input.line, reason });
    }
    Ok(())
}
