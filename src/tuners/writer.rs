//! One format's side of an export: turning stored records into the bytes of a file.

use std::{io, mem};

use crate::{
    model::{ContextId, Record, Rules},
    text::{FormatError, spill::SpillQueue},
};

/// Writes one file. An error means that one file cannot hold these records, and ends the export.
pub trait Writer: Send + Sync {
    /// Whether the next record that has this context must come with the context's text.
    fn needs_context(&self, _id: ContextId) -> bool {
        false
    }

    /// Says that the records come in their file's own order, which the writer must not change.
    fn keep_order(&mut self) {}

    /// The memory in which it holds records until the end.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Takes the next record, in stored order. It may be written now or held until the end.
    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError>;

    /// Writes whatever was held, and says what the user should know about the file.
    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError>;
}

/// What a writer is told before its first record.
#[derive(Clone)]
pub struct WriteOptions {
    /// Whether to leave out the target options that newer compilers refuse.
    pub drop_old_options: bool,
    /// One of `Format::dialects`, or `None` to write each record as it came.
    pub dialect: Option<&'static str>,
    /// Whether the file is one of a folder's, so that the writer may add files beside it.
    pub is_in_folder: bool,
    /// Whether the export gives a source's files back as they were.
    pub is_by_source: bool,
    /// Whether the records are the answers about one machine, with one for each workload.
    pub is_for_one_machine: bool,
    /// What holds at the export's revision, for a writer that must choose among records.
    pub rules: Rules,
    /// Whether some format takes a document's member of this name for entries. In a header, such
    /// a member would make the file read back as that format.
    pub is_reserved_member: fn(&str) -> bool,
}

/// Bytes that are ready. The caller may take them between records.
#[derive(Debug, Default)]
pub struct Output {
    pub data: Vec<u8>,
    pub companion: Vec<u8>,
    /// If the caller has set it, it holds bytes that come before `data`.
    pub earlier_data: Option<SpillQueue>,
}

impl Output {
    /// Moves the data out of memory, if the caller allows that.
    ///
    /// A writer that writes a whole file at once must call it as it goes.
    pub fn spill(&mut self) -> io::Result<()> {
        if let Some(earlier) = &mut self.earlier_data {
            earlier.push(&mem::take(&mut self.data))?;
        }
        Ok(())
    }

    pub fn text(&mut self, text: &str) {
        self.data.extend_from_slice(text.as_bytes());
    }

    pub fn line(&mut self, line: &str) {
        self.text(line);
        self.data.push(b'\n');
    }

    pub fn companion_line(&mut self, line: &str) {
        self.companion.extend_from_slice(line.as_bytes());
        self.companion.push(b'\n');
    }
}

/// What is known about a file once it is written.
#[derive(Debug, Default)]
pub struct Summary {
    /// The name that the tuner expects the file to have; empty where any will do.
    ///
    /// A writer in a folder that leaves it empty, and every record out, has no file written.
    pub file_name: String,
    /// How many of the records that were pushed are not in the file.
    pub left_out: u64,
    pub warnings: Vec<String>,
    /// Small files that the tuner needs beside it. Several writers may give the same one.
    pub side_files: Vec<SideFile>,
    /// How the tuner is made to read the file.
    pub usage: Option<Usage>,
    /// Variables that the tuner needs as well, with their fixed values.
    pub settings: Vec<(&'static str, &'static str)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SideFile {
    /// From the export's folder, with `/` between its parts.
    pub path: String,
    pub text: String,
}

/// How a tuner is made to read a file of an exported folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Usage {
    /// Set a variable to a path, which starts at the export's folder and is empty for the folder.
    Variable { name: String, path: String },
    /// Add a path to a variable that holds several, separated by colons.
    ListVariable { name: String, path: String },
    /// No variable will do. The sentence says where the files must go.
    Advice(String),
}

impl Summary {
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }
}

/// The text that the record came as, if that is in the format with this name.
pub fn original_in<'a>(format: &str, record: &'a Record) -> Option<&'a str> {
    let original = record.trial.original.as_str();
    (record.setup.format == format && !original.is_empty()).then_some(original)
}

/// Refuses an untimed record, in a format that cannot express one.
pub fn no_time() -> FormatError {
    "it has no time, which this format needs".into()
}
