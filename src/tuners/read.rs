//! Reads a whole file of any format. It streams, and a bad line or entry costs only itself.

use std::{
    collections::VecDeque,
    io::{self, Read},
    ops::ControlFlow,
};

use super::{
    detect::{self, LineError},
    document,
    format::{FormatRef, Hints},
    header_file,
    reader::{Entry, Parsed, ReadDefaults, Reader},
    report::{Event, Report},
    unread,
};
use crate::{
    model::Measurement,
    text::{
        FormatError,
        input::{Input, InputLine},
    },
};

/// Tells `sink` what `data` holds, in order. `companion` is read first, and may be empty.
///
/// It fails only if one of the two streams or a temporary file does, or if it is refused memory.
/// Whatever is wrong with the content is an event. It blocks while it waits for a workspace.
pub fn read(
    companion: &mut dyn Read,
    data: &mut dyn Read,
    hints: &Hints,
    sink: &mut dyn FnMut(Event) -> ControlFlow<()>,
) -> io::Result<()> {
    let mut hints = hints.clone();
    if header_file::name_for(&hints).is_some() {
        hints.shared_header = header_file::read(companion)?;
        io::copy(companion, &mut io::sink())?;
    }
    let hints = &hints;
    let defaults = ReadDefaults {
        target: hints.target.clone().unwrap_or_default(),
        variant: hints.variant.clone(),
    };
    let chosen = detect::chosen_format(hints);
    let mut report = Report::new(hints, sink);
    let mut readers = LineReaders::new(chosen, hints, &defaults);

    let mut companion_input = Input::open(companion, 0)?;
    readers.read_companion(&mut companion_input, &mut report)?;
    let longest_context = companion_input.longest_line();
    drop(companion_input);
    io::copy(companion, &mut io::sink())?;

    let mut input = Input::open(data, hints.line_offset)?;
    if let Some(kind) = unread::identify(hints, &mut input)? {
        report.unrecognized(kind.reason());
        return Ok(());
    }
    if hints.format.is_none() && detect::is_program(hints.base_name()) {
        report.unrecognized("not a supported format: it is a Python program".into());
        return Ok(());
    }
    if let Some(what) = input.foreign() {
        report.unrecognized(format!("not a supported format: it is {what}"));
        return Ok(());
    }

    input.note_context(longest_context)?;
    while !report.is_over() {
        if !readers.has_read_a_line && detect::starts_document(&mut input, hints)? {
            document::read(&mut input, chosen, &defaults, &mut report)?;
            continue;
        }
        let mut bytes = Vec::new();
        let Some(line) = input.read_line(&mut bytes)? else {
            break;
        };
        match line.text(&bytes) {
            Ok(Some(text)) => {
                if let LineUse::Context = readers.read(text, &line, &mut report) {
                    input.note_context(text.len())?;
                }
                readers.release(false, &mut report);
            }
            Ok(None) => {}
            Err(error) => report.refuse_unknown(line.number, error),
        }
    }

    readers.release(true, &mut report);
    if let Some(damage) = input.damage {
        let cause = format!("{damage}, so the rest of the file is lost");
        report.refuse(input.line, cause.into());
    }
    for reader in readers.open() {
        report.end_of_reader(reader);
    }
    report.finish();
    Ok(())
}

/// A reader for each format that has lines, since one file may mix them.
struct LineReaders {
    readers: Vec<FormatReader>,
    /// The format of the last good line. Before that, it is the chosen format.
    likeliest: Option<FormatRef>,
    /// Once a line was good the file is a log, and no document is looked for in it.
    has_read_a_line: bool,
    /// The format and the number of each line whose record is held back, the oldest first.
    held: VecDeque<(FormatRef, u64)>,
}

/// Whether later lines may be read with a line.
enum LineUse {
    Context,
    Finished,
}

struct FormatReader {
    format: FormatRef,
    /// An error matters only if the file has a line of this format.
    reader: Result<Box<dyn Reader>, FormatError>,
}

impl LineReaders {
    fn new(chosen: Option<FormatRef>, hints: &Hints, defaults: &ReadDefaults) -> Self {
        let readers = detect::line_formats().map(|format| FormatReader {
            format,
            reader: format.file_reader(hints, defaults),
        });
        Self {
            readers: readers.collect(),
            likeliest: chosen.filter(|format| format.syntax().lines().is_some()),
            has_read_a_line: false,
            held: VecDeque::new(),
        }
    }

    fn open(&self) -> impl Iterator<Item = &dyn Reader> {
        self.readers
            .iter()
            .filter_map(|own| own.reader.as_deref().ok())
    }

    fn reader(&mut self, format: FormatRef) -> Result<&mut Box<dyn Reader>, FormatError> {
        let found = self.readers.iter_mut().find(|own| own.format == format);
        let reader = &mut found.ok_or(detect::NOT_A_RECORD)?.reader;
        reader.as_mut().map_err(|error| error.clone())
    }

    /// Gives the companion to the format that is likeliest to own it, of those that have one.
    fn read_companion(&mut self, input: &mut Input, report: &mut Report) -> io::Result<()> {
        let name = report.hints().base_name();
        let all = || self.readers.iter().map(|own| own.format);
        let by_name = all().filter(|format| {
            let pair = format.layout().pair();
            pair.is_some_and(|pair| pair.start_of(name).is_some())
        });
        // The chosen format comes first, then one that knows the file's name, and then any.
        let mut candidates = self.likeliest.into_iter().chain(by_name).chain(all());
        let owner = candidates.find(|format| format.layout().pair().is_some());

        if let Some(owner) = owner
            && let Ok(reader) = self.reader(owner)
        {
            for warning in reader.read_companion(input)? {
                report.warn(&warning);
            }
        }
        Ok(())
    }

    fn read(&mut self, text: &str, line: &InputLine, report: &mut Report) -> LineUse {
        let candidates = || detect::line_formats().map(|format| format as FormatRef);
        let read = detect::read_line(text, self.likeliest, candidates, |format| {
            self.reader(format)?.read(text)
        });
        match read {
            Ok((_, Parsed::Blank)) => {}
            Ok((format, parsed)) => return self.accept(format, parsed, line, report),
            Err(LineError::Damaged(error)) => report.refuse(line.number, error),
            Err(LineError::Unknown(error)) => report.refuse_unknown(line.number, error),
        }
        LineUse::Finished
    }

    /// Passes on the records that were held back and are now decided.
    fn release(&mut self, is_at_end: bool, report: &mut Report) {
        while let Some(&(format, line)) = self.held.front()
            && let Ok(reader) = self.reader(format)
            && let Some(record) = reader.release(is_at_end)
        {
            self.held.pop_front();
            report_each(format, line, vec![record], report);
        }
    }

    fn accept(
        &mut self,
        format: FormatRef,
        parsed: Parsed,
        line: &InputLine,
        report: &mut Report,
    ) -> LineUse {
        if let Parsed::Header = parsed {
            report.skip_title();
        }
        report.recognize();
        self.likeliest = Some(format);
        self.has_read_a_line = true;
        if let Parsed::Several(records) = parsed {
            report_each(format, line.number, records, report);
        } else if let Parsed::Held = parsed {
            self.held.push_back((format, line.number));
        } else if let Parsed::Untuned(setup) = parsed {
            report.untuned(format, line.number, setup);
        } else if let Some(entry) = parsed.into_entry(line.number) {
            report.record(format, line.number, entry);
        } else {
            return LineUse::Context;
        }
        if !line.ended {
            warn_of_possible_cut(format, line.number, report);
        }
        LineUse::Finished
    }
}

fn report_each(
    format: FormatRef,
    line: u64,
    records: Vec<Result<Measurement, FormatError>>,
    report: &mut Report,
) {
    for record in records {
        match record {
            Ok(measurement) => report.record(format, line, Entry::new(line, measurement)),
            Err(error) => report.refuse(line, error),
        }
    }
}

fn warn_of_possible_cut(format: FormatRef, line: u64, report: &mut Report) {
    let line_format = format.syntax().lines();
    if line_format.is_some_and(|format| format.hides_cuts()) {
        report.warn(&format!(
            "line {line} has no line ending, so it may have been cut short; \
             it was read as it stands"
        ));
    }
}
