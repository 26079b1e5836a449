//! One format's side of an import: turning one line or entry into a record.

use std::{io, sync::Arc};

use crate::{
    model::{Device, Measurement, Setup, Source, Target},
    text::{FormatError, input::Input},
};

/// Reads one format's lines or entries, in the order of their file.
pub trait Reader: Send + Sync {
    /// Reads one line or entry. An error costs only that text, and the reader stays usable.
    ///
    /// A line comes here only if the format did not rule it out in `Format::recognizes`.
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError>;

    /// The record of the oldest line that was [`Parsed::Held`], once it is decided.
    ///
    /// It is asked after each line. At the end of the file it must give all that it holds.
    fn release(&mut self, _is_at_end: bool) -> Option<Result<Measurement, FormatError>> {
        None
    }

    /// Reads the companion file, before any line of the other, and gives warnings about it.
    ///
    /// It fails only if the bytes cannot be fetched.
    fn read_companion(&mut self, _input: &mut Input) -> io::Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Asked at the end of a file. An error says what the file as a whole lacks.
    fn check_complete(&self) -> Result<(), FormatError> {
        Ok(())
    }

    /// Asked at the end of a file: what to tell the user about its records.
    fn warning(&self) -> Option<String> {
        None
    }
}

/// What a line or entry turned out to be.
pub enum Parsed {
    Record(Measurement),
    /// The records of a line that holds several. Each is refused alone, and has a text of its own.
    Several(Vec<Result<Measurement, FormatError>>),
    /// A record that was stored before, and states where it first came from.
    StoredRecord(Entry),
    /// A record that may state its label and worker, and comes from the line where it was read.
    LabelledRecord(Entry),
    /// A record whose meaning depends on later lines. [`Reader::release`] will give it.
    Held,
    /// A shape that awaits tuning.
    Untuned(Arc<Setup>),
    /// Something that later records need, which the reader has remembered.
    Context,
    /// The same, for a table's header. A few lines above it are taken for the table's title.
    Header,
    /// Nothing, like a blank line.
    Blank,
    /// Not in this format, so another is asked.
    OtherFormat,
}

impl Parsed {
    /// The record, if it is one. `line` is where it was read.
    pub fn into_entry(self, line: u64) -> Option<Entry> {
        match self {
            Self::Record(measurement) => Some(Entry::new(line, measurement)),
            Self::StoredRecord(entry) => Some(entry),
            Self::LabelledRecord(entry) => Some(Entry { line, ..entry }),
            Self::Several(_) | Self::Held | Self::Untuned(_) => None,
            Self::Context | Self::Header | Self::Blank | Self::OtherFormat => None,
        }
    }
}

impl From<Measurement> for Parsed {
    fn from(measurement: Measurement) -> Self {
        Self::Record(measurement)
    }
}

/// A record that was read.
#[derive(Debug, Clone)]
pub struct Entry {
    /// Counted from 1. If there is a `source`, it is the line in that source.
    pub line: u64,
    pub measurement: Measurement,
    /// Only tunedb's own format gives a record a label and a source of its own.
    pub label: Option<Device>,
    pub source: Option<Arc<Source>>,
}

impl Entry {
    pub fn new(line: u64, measurement: Measurement) -> Self {
        Self {
            line,
            measurement,
            label: None,
            source: None,
        }
    }
}

/// What the caller says of records that do not say it themselves. Either may be empty.
#[derive(Clone, Default)]
pub struct ReadDefaults {
    pub target: Arc<Target>,
    pub variant: String,
}
