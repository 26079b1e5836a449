//! What a reader tells its caller about one file, and the rules that hold for every format.

use std::ops::ControlFlow;

use super::{Entry, Event, Format, Hints};
use crate::{model::shorten, text::FormatError};

/// A file that starts with this many lines of something else is taken not to be a tuning file.
const LEADING_STRAYS: usize = 10_000;
const REASON_BYTES: usize = 1000;

pub const ASK_FOR_DEVICE: &str =
    "the file names no device; say which one it was measured on with --device";
const NO_HARDWARE: &str = "some records name no hardware, so they may be mixed with other machines' records; \
                           import the file again with --device to label them";

pub struct Report<'a> {
    pub hints: &'a Hints,
    sink: &'a mut dyn FnMut(Event) -> ControlFlow<()>,
    is_over: bool,
    /// Bad lines are held back until something shows that this is a tuning file at all. Then this is `None`.
    strays: Option<Vec<(u64, FormatError)>>,
    warned_of_hardware: bool,
    asked_for_device: bool,
}

impl<'a> Report<'a> {
    pub fn new(hints: &'a Hints, sink: &'a mut dyn FnMut(Event) -> ControlFlow<()>) -> Self {
        let strays = (hints.line_offset == 0).then(Vec::new);
        Self {
            hints,
            sink,
            is_over: false,
            strays,
            warned_of_hardware: false,
            asked_for_device: false,
        }
    }

    /// Whether there is no point in reading on.
    pub fn is_over(&self) -> bool {
        self.is_over
    }

    fn send(&mut self, event: Event) {
        self.is_over = self.is_over || (self.sink)(event).is_break();
    }

    /// Notes that this is a tuning file.
    pub fn recognize(&mut self) {
        for (line, fault) in self.strays.take().into_iter().flatten() {
            self.refuse(line, fault);
        }
    }

    /// `line` is in the file at hand, which `entry.line` is not if the entry has a source of its own.
    pub fn record(&mut self, line: u64, entry: Entry) {
        self.recognize();
        let setup = &entry.measurement.setup;
        let own_tuner = setup.workload.tuner.as_str();
        let is_whole = entry.source.is_some();
        if let Err(fault) = check_wanted(self.hints.format, (!is_whole).then_some(own_tuner)) {
            return self.refuse(line, fault);
        }
        if !is_whole && !self.hints.has_label && setup.own_device().is_none() {
            if super::named(own_tuner).needs().device_label && setup.target.is_empty() {
                if !std::mem::replace(&mut self.asked_for_device, true) {
                    self.refuse(0, ASK_FOR_DEVICE.into());
                }
                return;
            }
            if !std::mem::replace(&mut self.warned_of_hardware, true) {
                self.warn(NO_HARDWARE.into());
            }
        }
        self.send(Event::Record(entry));
    }

    /// A tuner's line that is wrong. Line 0 is the whole file.
    pub fn refuse(&mut self, line: u64, FormatError(reason): FormatError) {
        self.recognize();
        self.send(Event::Refused {
            line,
            reason: shorten(&reason, REASON_BYTES).into(),
        });
    }

    /// Refuses the file as a whole, and reads no more of it.
    pub fn give_up(&mut self, fault: FormatError) {
        self.refuse(0, fault);
        self.is_over = true;
    }

    /// A line that does not look like any tuner's.
    pub fn stray(&mut self, line: u64, fault: FormatError) {
        let Some(strays) = &mut self.strays else {
            return self.refuse(line, fault);
        };
        strays.push((line, fault));
        if strays.len() >= LEADING_STRAYS {
            self.finish(None);
        }
    }

    pub fn warn(&mut self, warning: String) {
        self.send(Event::Warning(shorten(&warning, REASON_BYTES).into()));
    }

    pub fn unrecognized(&mut self, reason: String) {
        self.send(Event::Unrecognized(shorten(&reason, REASON_BYTES).into()));
        self.is_over = true;
    }

    /// `lack` is what a file that was recognized turned out to be without.
    pub fn finish(&mut self, lack: Option<FormatError>) {
        match (self.strays.take().as_deref(), lack) {
            (Some([]), _) => self.unrecognized("the file is empty: it holds no records".into()),
            (Some([(line, FormatError(cause)), ..]), _) => {
                self.unrecognized(format!(
                    "not a supported format (line {line}: {cause}); the formats are {}",
                    Format::names()
                ));
            }
            (None, Some(fault)) => self.refuse(0, fault),
            (None, None) => {}
        }
    }
}

/// Refuses a record of `tuner` if another tuner's format was asked for. No tuner stands for a `tunedb` line.
pub fn check_wanted(wanted: Option<Format>, tuner: Option<&str>) -> Result<(), FormatError> {
    match wanted {
        Some(wanted) if wanted.tuner() != tuner => {
            let found = tuner.unwrap_or(Format::Tunedb.name());
            Err(format!("this is a record of {found}, but the format was given as {wanted}").into())
        }
        _ => Ok(()),
    }
}
