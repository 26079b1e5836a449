//! What importing and exporting may ask about one kind of file.
//!
//! Every format implements [`Format`], and also [`LineFormat`] or [`DocumentFormat`]. No method
//! does I/O, and each gives the same result for the same arguments.

use std::{fmt, sync::Arc};

use super::{
    header::Header,
    reader::{ReadDefaults, Reader},
    versions::Versions,
    writer::{WriteOptions, Writer},
};
use crate::{
    model::{Context, Key, Record, Target},
    text::FormatError,
};

pub type FormatRef = &'static dyn Format;

/// One kind of file that a tuner writes.
pub trait Format: Sync {
    /// The name that `--format` takes, in lower case. Records store it, so it never changes.
    fn name(&self) -> &'static str;

    /// Other names that `--format` takes for it.
    fn other_names(&self) -> &'static [&'static str] {
        &[]
    }

    /// The name of the tuner whose records it holds, or `None` if it holds any tuner's.
    fn tuner(&self) -> Option<&'static str>;

    /// Which files make up one export, and are imported together.
    fn layout(&self) -> Layout {
        Layout::OneFile
    }

    /// How a file is cut into records.
    fn syntax(&'static self) -> Syntax;

    /// Whether a file of this name is meant to be in this format, which is then asked first.
    ///
    /// The name has no folders and no `.gz`. The file may still turn out to be something else.
    fn claims_file_name(&self, _name: &str) -> bool {
        false
    }

    /// The name of the file that holds this file's header. It lies beside this file's folder.
    ///
    /// An import sends it as the companion, and its text is then [`Hints::shared_header`].
    fn header_file(&self, _hints: &Hints) -> Option<&'static str> {
        None
    }

    /// Whether the path is that of a copy of one of its files, which the tuner would not read.
    ///
    /// The usual endings of backups are known for every format, and need no answer here.
    fn is_leftover(&self, _hints: &Hints) -> bool {
        false
    }

    /// Whether an import must store the files of this name in the order in which they were written.
    fn is_ordered_by_time(&self, _name: &str) -> bool {
        false
    }

    /// The code that a context implies for its records, or nothing. Ids do not count it.
    fn implied_code(&self, _context: &Context) -> String {
        String::new()
    }

    /// Whether a file with this context says that its device has no name. It then needs no label.
    fn states_no_device(&self, _context: &Context) -> bool {
        false
    }

    /// Whether `text` is in this format. It is a trimmed line of a file, or a record sent alone.
    ///
    /// This is asked of every line, so it must not parse or allocate. The text may be cut short.
    /// No two formats may answer [`Recognition::Yes`] to the same text.
    fn recognizes(&self, _text: &str) -> Recognition {
        Recognition::No
    }

    /// A reader of the records that have this context.
    ///
    /// It must read a record's `original` text back as the same record. It fails if the context
    /// is bad, or is needed and absent.
    fn reader(
        &self,
        context: Option<&Context>,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError>;

    /// A writer of one file. It is given only records of [`Format::tuner`].
    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer>;

    /// Whether its writer itself leaves out a banned config, or warns of it.
    fn heeds_bans(&self) -> bool {
        false
    }

    /// The other ways in which it can be written, by the names that `--dialect` takes.
    fn dialects(&self) -> &'static [&'static str] {
        &[]
    }

    /// Which file of a folder holds the record. Only a [`Layout::NamedFile`] is asked.
    ///
    /// Records with equal keys go to one writer, which names the file. The key is never shown.
    fn file_key(&self, _record: &Record, _options: &WriteOptions) -> Result<String, FormatError> {
        Ok(String::new())
    }

    /// Whether [`Format::file_key`] must be given the text of the record's context.
    fn file_key_reads_context(&self) -> bool {
        false
    }

    /// Whether a folder has the files of every code, since each is for another reader.
    ///
    /// By default it has only those of the code that was stored last.
    fn ships_every_code(&self) -> bool {
        false
    }

    /// Whether, of one device's files that turn out to have one path, the latest is kept.
    ///
    /// It suits a cache, where the tuner itself would write over the file. By default such files
    /// end the export.
    fn keeps_latest_of_one_path(&self) -> bool {
        false
    }

    /// Whether its writer puts a borrowed record's new device into the record's original text.
    ///
    /// By default that text is dropped, and the record is written from its values.
    fn rewrites_device(&self) -> bool {
        false
    }
}

/// A format that has a record on each line, such as a log or a CSV table.
///
/// One file may mix the lines of several such formats.
pub trait LineFormat: Format {
    /// A reader of one file's lines. It remembers what earlier lines have set up for later ones.
    fn file_reader(
        &self,
        _hints: &Hints,
        defaults: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        self.reader(None, defaults)
    }

    /// How to follow a file that has this line, or `None` if nothing in it points to this format.
    fn growth(&self, line: &str) -> Option<Growth>;

    /// Whether a line that was cut short may still read as a record, with other values.
    fn hides_cuts(&self) -> bool {
        false
    }

    /// Whether a JSON object with this member is probably one of its records.
    ///
    /// It serves only to explain why such an object cannot be read as a document.
    fn is_record_member(&self, _name: &str) -> bool {
        false
    }
}

/// A format whose file is one JSON object: entries, each of which is a record, and a header.
pub trait DocumentFormat: Format {
    /// Whether its files are known to start with this member.
    ///
    /// An object on one line is otherwise taken for a line of a log, unless the user or the file's
    /// name chose this format.
    fn is_first_member(&self, _name: &str) -> bool {
        false
    }

    /// What a member of the object is. `value_start` is the first byte of its value.
    ///
    /// The first member that some format does not take for header decides the file's format.
    fn member_role(&self, name: &str, value_start: u8) -> MemberRole;

    /// Whether the object really is in this format, since other programs use the same names.
    ///
    /// It is not asked if the user or the file's name chose this format.
    fn confirms(&self, header: &Header, first_entry: Option<&str>) -> bool;

    /// Whether no later member can change the context. Until then, entries are held back.
    fn is_header_complete(&self, _header: &Header) -> bool {
        false
    }

    /// The text of the context of the file's records, which [`Format::reader`] is then given.
    fn context(&self, header: &Header, hints: &Hints) -> Result<String, FormatError>;

    /// Whether the tuner adds to the file while it runs, and closes it only at the end.
    fn may_be_unclosed(&self) -> bool {
        false
    }

    /// Whether the object has no entries, and is itself the file's one record.
    fn is_one_record(&self) -> bool {
        false
    }
}

/// Formats are equal if their names are.
impl PartialEq for dyn Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Display for dyn Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

impl fmt::Debug for dyn Format {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// How a format's files are cut into records.
#[derive(Clone, Copy)]
pub enum Syntax {
    Lines(&'static dyn LineFormat),
    Document(&'static dyn DocumentFormat),
}

impl Syntax {
    pub fn lines(self) -> Option<&'static dyn LineFormat> {
        match self {
            Self::Lines(format) => Some(format),
            Self::Document(_) => None,
        }
    }

    pub fn document(self) -> Option<&'static dyn DocumentFormat> {
        match self {
            Self::Lines(_) => None,
            Self::Document(format) => Some(format),
        }
    }
}

/// Which files a format is kept in.
#[derive(Debug, Clone, Copy)]
pub enum Layout {
    /// One file with any name.
    OneFile,
    /// Files that the tuner finds by their names, which each writer gives in its summary.
    NamedFile,
    /// A file of records and its companion, in one folder.
    Pair(FilePair),
}

impl Layout {
    pub fn pair(self) -> Option<FilePair> {
        match self {
            Self::Pair(pair) => Some(pair),
            Self::OneFile | Self::NamedFile => None,
        }
    }
}

/// How the two files of a pair are named: any common start, and then an ending for each.
#[derive(Debug, Clone, Copy)]
pub struct FilePair {
    /// The start that the tuner itself uses.
    pub usual_start: &'static str,
    pub data_ending: &'static str,
    pub companion_ending: &'static str,
    /// Words in lower case by which people tell the two files apart under other names.
    pub role_words: &'static [&'static str],
    /// Whether a line that the format recognizes belongs in the companion.
    pub is_companion_line: fn(&str) -> bool,
}

impl FilePair {
    /// The common start of both names, if `name` is either file's.
    pub fn start_of(self, name: &str) -> Option<&str> {
        name.strip_suffix(self.data_ending)
            .or_else(|| name.strip_suffix(self.companion_ending))
    }

    pub fn data_name(self, start: &str) -> String {
        format!("{start}{}", self.data_ending)
    }

    pub fn companion_name(self, start: &str) -> String {
        format!("{start}{}", self.companion_ending)
    }
}

/// Whether a text is in some format, as far as a glance can tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recognition {
    No,
    /// Only reading it will tell.
    Maybe,
    /// If it cannot be read, then it is a damaged line of this format.
    Yes,
}

impl Recognition {
    /// For lines that are JSON objects. `usual_starts` are written without white space.
    pub fn of_object(text: &str, usual_starts: &[&str]) -> Self {
        if !text.starts_with('{') {
            return Self::No;
        }
        let starts_with = |start: &&str| {
            let visible = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
            visible.take(start.len()).eq(start.bytes())
        };
        if usual_starts.iter().any(starts_with) {
            Self::Yes
        } else {
            Self::Maybe
        }
    }
}

/// How a file that is still being written can be read. Each way is safer than the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    /// Each line stands alone, so only the new ones need be read.
    Lines,
    /// From its start each time, but only to its last line ending, since a part of a row looks
    /// like a row.
    Rows,
    /// From its start each time.
    Whole,
}

/// What one member of a document is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemberRole {
    Header,
    /// An array or object that holds all the entries.
    Entries,
    /// One entry, whose text is `"name": value`.
    Entry,
}

/// What the caller knows about a file that the file may not say.
#[derive(Debug, Default, Clone)]
pub struct Hints {
    /// The file's path. Some formats keep the workload or the device in it.
    pub file_name: String,
    /// The format that the user chose. It is asked first, and other tuners' records are refused.
    pub format: Option<FormatRef>,
    /// Whether the caller labels the records with a device.
    pub has_label: bool,
    /// For records that state no target.
    pub target: Option<Arc<Target>>,
    /// For files that name no workload.
    pub key: Option<Key>,
    /// For files that do not state their workloads' variant.
    pub variant: String,
    /// For records that state no toolchain, or no code.
    pub versions: Versions,
    /// How many lines of the file come before the data.
    pub line_offset: u64,
    /// The text of the file's [`Format::header_file`], if that was sent. Reading fills it in.
    pub shared_header: Option<Result<String, FormatError>>,
}

impl Hints {
    /// The file's own name, without any `.gz`.
    pub fn base_name(&self) -> &str {
        self.path_parts().next().unwrap_or_default()
    }

    /// The name of the folder that the file is in.
    pub fn folder_name(&self) -> Option<&str> {
        self.path_parts().nth(1)
    }

    /// The file's own name, and then those of the folders above it.
    pub(super) fn path_parts(&self) -> impl Iterator<Item = &str> {
        without_gzip_ending(&self.file_name).rsplit(['/', '\\'])
    }
}

pub fn without_gzip_ending(name: &str) -> &str {
    name.strip_suffix(".gz").unwrap_or(name)
}
