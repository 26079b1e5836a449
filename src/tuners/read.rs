//! Reads a whole file of any format.

use std::{
    io::{self, Read},
    ops::ControlFlow,
    sync::Arc,
};

use super::{
    Format, document,
    line::{self, Records, Shape},
    meta_schedule::read::Modules,
    native as tunedb,
    report::Report,
    setups::ReadDefaults,
    tunableop,
};
use crate::{
    model::{Device, Key, Measurement, Source, Target},
    text::{FormatError, input::Input},
};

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
    /// MetaSchedule's equality mode.
    pub variant: String,
    /// How many lines of the file come before the data.
    pub line_offset: u64,
}

impl Hints {
    /// The file's name without any `.gz`, then its folders from the inside out.
    pub fn path_parts(&self) -> impl Iterator<Item = &str> {
        self.file_name
            .strip_suffix(".gz")
            .unwrap_or(&self.file_name)
            .rsplit(['/', '\\'])
    }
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
    pub fn new(line: u64, measurement: Measurement) -> Self {
        Self {
            line,
            measurement,
            label: None,
            source: None,
        }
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
    let given = ReadDefaults {
        target: hints.target.clone().unwrap_or_default(),
        variant: hints.variant.clone(),
    };
    let mut report = Report::new(hints, sink);
    let mut lines = Lines {
        modules: Modules::read(&mut Input::open(companion, 0)?, &given, &mut report)?,
        rows: tunableop::Rows::new(&given),
        contexts: tunedb::Contexts::default(),
    };
    io::copy(companion, &mut io::sink())?;

    let mut input = Input::open(data, hints.line_offset)?;
    if let Some(what) = input.foreign() {
        report.unrecognized(format!("not a supported format: it is {what}"));
        return Ok(());
    }
    let (mut bytes, mut is_log) = (Vec::new(), false);
    while !report.is_over() {
        if !is_log && document::starts(&mut input)? {
            document::read(&mut input, &given, &mut report)?;
            continue;
        }
        let Some(line) = input.read_line(&mut bytes)? else {
            break;
        };
        match line.text(&bytes) {
            Ok(None) => {}
            Ok(Some(text)) => is_log |= lines.read(text, line.number, line.ended, &mut report),
            Err(fault) => report.stray(line.number, fault),
        }
    }
    if let Some(damage) = input.damage {
        report.refuse(
            input.line,
            format!("{damage}, so the rest of the file is lost").into(),
        );
    }
    report.finish(lines.modules.lack_records());
    Ok(())
}

/// What earlier lines of a file have set up for later ones.
struct Lines {
    modules: Modules,
    rows: tunableop::Rows,
    contexts: tunedb::Contexts,
}

impl Lines {
    /// Says whether the line was good.
    fn read(&mut self, text: &str, line: u64, ended: bool, report: &mut Report) -> bool {
        let shape = Shape::of(text);
        let entry = |measurement| Some(Entry::new(line, measurement));
        let read = match shape {
            Shape::Object => line::read_object(text, line, &mut self.contexts),
            Shape::Pickle => super::autotvm::pickle_log::read(text).map(entry),
            Shape::Module => {
                self.modules.push_inline(text);
                Ok(None)
            }
            Shape::Schedule => self.modules.record(text).map(entry),
            Shape::Validator => self.rows.validator(text).map(|()| None),
            Shape::Row => self.rows.read(text).map(entry),
            Shape::EmptyRow => return false,
            Shape::Other => Err(FormatError::from(line::NOT_A_RECORD)),
        };
        let is_good = read.is_ok();
        match read {
            Ok(Some(entry)) => report.record(line, entry),
            Ok(None) => report.recognize(),
            Err(fault) if shape.is_tuners(text) => report.refuse(line, fault),
            Err(fault) => report.stray(line, fault),
        }
        if is_good && !ended && matches!(shape, Shape::Row | Shape::Pickle) {
            report.warn(format!(
                "line {line} has no line ending, so it may have been cut short; it was read as it stands"
            ));
        }
        is_good
    }
}
