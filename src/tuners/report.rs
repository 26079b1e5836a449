//! What an import is told about one file, and the rules that hold for every format.
//!
//! A file that is no tuning file at all gets one event that says so, and not one for each line.

use std::{ops::ControlFlow, sync::Arc};

use serde_json::Value;

use super::{
    detect,
    format::{FormatRef, Hints},
    format_names, named,
    reader::{Entry, Reader},
    versions::VersionFiller,
};
use crate::{
    model::{Key, Setup, excerpt, shorten},
    text::FormatError,
};

/// A file that starts with this many lines of something else is taken not to be a tuning file.
const MAX_UNKNOWN_LINES: usize = 10_000;
/// Of those, only so many keep their own reasons. An import lists no more.
const EXPLAINED_UNKNOWN_LINES: usize = 1000;
/// The most lines above a table's header that are taken for its title.
const TITLE_LINES: usize = 5;
const REASON_BYTES: usize = 1000;
/// The line number of a problem with the file as a whole.
const WHOLE_FILE: u64 = 0;

const ASK_FOR_DEVICE: &str =
    "the file names no device; say which one it was measured on with --device";
const NO_HARDWARE: &str = "some records name no hardware, so they may be mixed with other \
                           machines' records; import the file again with --device to label them";

#[derive(Debug, Clone)]
pub enum Event {
    Record(Entry),
    /// A shape that awaits tuning.
    Untuned {
        line: u64,
        setup: Arc<Setup>,
    },
    /// Line 0 stands for the whole file.
    Refused {
        line: u64,
        reason: String,
    },
    Warning(String),
    /// The file is empty, or nothing in it is in a supported format.
    Unrecognized(String),
}

pub struct Report<'a> {
    hints: &'a Hints,
    sink: &'a mut dyn FnMut(Event) -> ControlFlow<()>,
    is_over: bool,
    /// Whether something has shown that this is a tuning file.
    is_recognized: bool,
    /// The bad lines that are held back until then.
    unknown_lines: Vec<(u64, FormatError)>,
    has_warned_of_hardware: bool,
    has_asked_for_device: bool,
    versions: VersionFiller,
    has_warned_of_toolchain: bool,
    has_warned_of_code: bool,
    /// The caller's workload, until it is known to be used or the caller is told that it is not.
    unused_key: Option<&'a Key>,
}

impl<'a> Report<'a> {
    pub fn new(hints: &'a Hints, sink: &'a mut dyn FnMut(Event) -> ControlFlow<()>) -> Self {
        Self {
            hints,
            sink,
            is_over: false,
            // Data that starts in the middle of a file continues a log that was recognized.
            is_recognized: hints.line_offset > 0,
            unknown_lines: Vec::new(),
            has_warned_of_hardware: false,
            has_asked_for_device: false,
            versions: VersionFiller::new(&hints.versions),
            has_warned_of_toolchain: false,
            has_warned_of_code: false,
            unused_key: hints.key.as_ref(),
        }
    }

    pub fn hints(&self) -> &'a Hints {
        self.hints
    }

    /// Whether there is no point in reading on.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    fn send(&mut self, event: Event) {
        if !self.is_over {
            self.is_over = (self.sink)(event).is_break();
        }
    }

    /// Notes that this is a tuning file, and refuses the lines that were held back.
    pub fn recognize(&mut self) {
        self.is_recognized = true;
        for (line, error) in std::mem::take(&mut self.unknown_lines) {
            self.refuse(line, error);
        }
    }

    /// Drops the lines that were held back, if they are few enough to be a table's title.
    pub fn skip_title(&mut self) {
        if let Some(&(last, _)) = self.unknown_lines.last()
            && self.unknown_lines.len() <= TITLE_LINES
        {
            self.unknown_lines.clear();
            self.warn(&format!(
                "the text up to line {last} is above the header, and is not read"
            ));
        }
    }

    /// Passes on the shape that `format` read on `line`, unless another format was asked for.
    pub fn untuned(&mut self, format: FormatRef, line: u64, setup: Arc<Setup>) {
        match detect::check_wanted(self.hints.format, format) {
            Ok(()) => self.send(Event::Untuned { line, setup }),
            Err(error) => self.refuse(line, error),
        }
    }

    /// Passes on the record that `format` read on `line`, unless a rule refuses it.
    pub fn record(&mut self, format: FormatRef, line: u64, entry: Entry) {
        self.recognize();
        if let Err(error) = detect::check_wanted(self.hints.format, format) {
            return self.refuse(line, error);
        }
        self.warn_of_unused_key(&entry.measurement.setup.workload.key);
        // A record that has a source of its own is in tunedb's format, and keeps its device.
        if entry.source.is_none() && !self.accepts_device(format, &entry.measurement.setup) {
            return;
        }
        self.warn_of_other_versions(&entry.measurement.setup);
        match self.versions.fill(entry.measurement) {
            Ok(measurement) => self.send(Event::Record(Entry {
                measurement,
                ..entry
            })),
            Err(invalid) => self.refuse(line, invalid.into()),
        }
    }

    /// Says once for a file that its own toolchain or code stands against the caller's.
    fn warn_of_other_versions(&mut self, setup: &Setup) {
        let given = &self.hints.versions;
        if !self.has_warned_of_toolchain
            && let Some(own) = given.other_toolchain(setup)
        {
            self.has_warned_of_toolchain = true;
            self.warn(&own_version_stands("toolchain", own));
        }
        if !self.has_warned_of_code
            && let Some(own) = given.other_code(setup)
        {
            self.has_warned_of_code = true;
            self.warn(&own_version_stands("code", own));
        }
    }

    /// Notes that the file's records take their workload from the caller.
    pub fn use_key(&mut self) {
        self.unused_key = None;
    }

    /// Warns once if the caller gave a workload, and a record names another itself.
    fn warn_of_unused_key(&mut self, own: &Key) {
        if let Some(given) = self.unused_key.take_if(|given| !agrees(given, own)) {
            self.warn(&format!(
                "--workload {} is not used, since the file names its own workload, {}",
                given.json(),
                own.json()
            ));
        }
    }

    /// Whether enough is known of a record's hardware. The user hears of a lack once for a file.
    fn accepts_device(&mut self, format: FormatRef, setup: &Setup) -> bool {
        if self.hints.has_label || setup.own_device().is_some() {
            return true;
        }
        let is_nameless = |context| format.states_no_device(context);
        let needs_label = named(&setup.workload.tuner).needs().device_label
            && !setup.context.as_ref().is_some_and(is_nameless);
        if setup.target.is_empty() && needs_label {
            if !self.has_asked_for_device {
                self.has_asked_for_device = true;
                self.refuse(WHOLE_FILE, ASK_FOR_DEVICE.into());
            }
            return false;
        }
        if !self.has_warned_of_hardware {
            self.has_warned_of_hardware = true;
            self.warn(NO_HARDWARE);
        }
        true
    }

    /// Refuses a line that is surely a tuner's.
    pub fn refuse(&mut self, line: u64, FormatError(reason): FormatError) {
        self.recognize();
        let reason = shorten(&reason, REASON_BYTES).into();
        self.send(Event::Refused { line, reason });
    }

    /// Refuses a line that does not look like any tuner's, once the file is recognized.
    pub fn refuse_unknown(&mut self, line: u64, error: FormatError) {
        if self.is_recognized {
            return self.refuse(line, error);
        }
        let FormatError(cause) = error;
        let cause = if self.unknown_lines.len() < EXPLAINED_UNKNOWN_LINES {
            shorten(&cause, REASON_BYTES)
        } else {
            detect::NOT_A_RECORD.into()
        };
        self.unknown_lines.push((line, cause.into()));
        if self.unknown_lines.len() >= MAX_UNKNOWN_LINES {
            self.finish();
        }
    }

    /// Refuses the file as a whole, and reads no more of it.
    pub fn give_up(&mut self, error: FormatError) {
        self.refuse(WHOLE_FILE, error);
        self.is_over = true;
    }

    pub fn warn(&mut self, warning: &str) {
        self.send(Event::Warning(shorten(warning, REASON_BYTES).into()));
    }

    /// Says that this is no tuning file, and reads no more of it.
    pub fn unrecognized(&mut self, reason: String) {
        self.send(Event::Unrecognized(shorten(&reason, REASON_BYTES).into()));
        self.is_over = true;
    }

    /// Passes on what a reader has to say after its last record.
    pub fn end_of_reader(&mut self, reader: &dyn Reader) {
        if let Err(error) = reader.check_complete() {
            self.refuse(WHOLE_FILE, error);
        }
        if let Some(warning) = reader.warning() {
            self.warn(&warning);
        }
    }

    /// Says why, if nothing in the file was recognized.
    pub fn finish(&mut self) {
        if self.is_recognized {
            return;
        }
        let reason = match self.unknown_lines.first() {
            Some((line, FormatError(cause))) => format!(
                "not a supported format (line {line}: {cause}); the formats are {}",
                format_names()
            ),
            None => "the file is empty: it holds no records".into(),
        };
        self.unrecognized(reason);
    }
}

/// `what` is also the name of the flag.
fn own_version_stands(what: &str, own: &str) -> String {
    let own = excerpt(own);
    format!("records that state the {what} {own} keep it; --{what} is for those that state none")
}

/// Whether `given` is the key `own`, or is the name that `own` starts with.
fn agrees(given: &Key, own: &Key) -> bool {
    let value = |key: &Key| serde_json::from_str::<Value>(key.json()).unwrap_or_default();
    given == own || value(own).get(0) == Some(&value(given))
}
