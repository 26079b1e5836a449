//! Reads a file that is one JSON object: a header, and entries that are records.
//!
//! Entries stream. They are held only while a part of the header that they need may yet follow.
//! Each text is parsed in a workspace, which is given back before the next is taken.

use std::io;

use super::{
    detect,
    format::{DocumentFormat, FormatRef, MemberRole},
    header::Header,
    held::{FileText, HeldTexts},
    reader::{Parsed, ReadDefaults, Reader},
    report::Report,
};
use crate::{
    model::{
        Context,
        limits::{HELD_BYTES, RECORD_BYTES},
    },
    text::{
        FormatError,
        input::Input,
        json_items::{self, JsonPiece},
        lenient_json::{self, parse, quoted},
        unparsed::workspace_for,
    },
};

/// About what it takes to hold an entry, beside its text.
const ENTRY_OVERHEAD_BYTES: usize = 64;
/// A header is kept as its members, and as the context that is made of them.
const COPIES_OF_HEADER: usize = 2;

type DocumentRef = &'static dyn DocumentFormat;

/// Reads the document at whose opening brace the input is. `chosen` is asked before other formats.
pub fn read(
    input: &mut Input,
    chosen: Option<FormatRef>,
    defaults: &ReadDefaults,
    report: &mut Report,
) -> io::Result<()> {
    let first_line = input.line;
    let mut document = Document {
        defaults,
        report,
        chosen: chosen.and_then(|format| format.syntax().document()),
        format: None,
        header: Header::default(),
        reader: None,
        held: HeldTexts::default(),
        held_bytes: 0,
    };

    input.take(1);
    let ending = document.read_members(input);
    let last_line = input.line;
    let error = match ending {
        Ok(()) => None,
        Err(Stop::Unreadable(error)) => return Err(error),
        Err(Stop::Malformed(error)) => {
            // The rest of the line would only be refused a second time.
            input.skip_line()?;
            Some(error)
        }
    };
    document.finish(first_line, last_line, error)
}

/// Why a document was not read to its end.
enum Stop {
    Unreadable(io::Error),
    Malformed(FormatError),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

impl From<FormatError> for Stop {
    fn from(error: FormatError) -> Self {
        Self::Malformed(error)
    }
}

struct Document<'a, 'b> {
    defaults: &'a ReadDefaults,
    report: &'a mut Report<'b>,
    /// The format that the user or the file's name chose.
    chosen: Option<DocumentRef>,
    /// The format whose entries were found.
    format: Option<DocumentRef>,
    header: Header,
    /// Made once the header is complete. Until then, entries wait in `held`.
    reader: Option<Box<dyn Reader>>,
    held: HeldTexts,
    held_bytes: usize,
}

impl Document<'_, '_> {
    fn read_members(&mut self, input: &mut Input) -> Result<(), Stop> {
        while !self.report.is_over() {
            match json_items::next_byte(input)? {
                Some(b'}') => {
                    input.take(1);
                    break;
                }
                Some(_) => self.read_member(input)?,
                None if self.format.is_some_and(|format| format.may_be_unclosed()) => break,
                None => {
                    let cause = "incomplete: the file ends before its closing brace";
                    return Err(Stop::Malformed(cause.into()));
                }
            }
        }
        Ok(())
    }

    fn read_member(&mut self, input: &mut Input) -> Result<(), Stop> {
        let line = input.line;
        let name = read_name(input)?;
        let value_start = json_items::next_byte(input)?.unwrap_or_default();
        match self.take_role(&name, value_start) {
            MemberRole::Entries => self.read_entries(input)?,
            MemberRole::Entry => {
                let (value, _workspace) = json_items::take(input, JsonPiece::Value)?;
                let text = value.map(|value| format!("{}: {value}", quoted(&name)));
                self.add_entry(FileText { line, text })?;
            }
            MemberRole::Header => {
                let (value, _workspace) = json_items::take(input, JsonPiece::Value)?;
                self.header.add(name, value?)?;
                input.note_context(COPIES_OF_HEADER * self.header.bytes())?;
            }
        }
        Ok(())
    }

    /// Decides what a member is. The first that holds entries also decides the format.
    fn take_role(&mut self, name: &str, value_start: u8) -> MemberRole {
        let role_in = |format: DocumentRef| format.member_role(name, value_start);
        let holds_entries = |format: &DocumentRef| role_in(*format) != MemberRole::Header;

        // Until a reader is open, an earlier member may merely have had another format's name.
        let may_overrule = self.reader.is_none() && !self.has_chosen_format();
        if may_overrule && let Some(chosen) = self.chosen.filter(holds_entries) {
            self.format = Some(chosen);
            self.held = HeldTexts::default();
            self.held_bytes = 0;
            return role_in(chosen);
        }

        match self.format {
            Some(format) if role_in(format) == MemberRole::Entry => MemberRole::Entry,
            Some(_) => MemberRole::Header,
            None => {
                self.format = detect::document_formats().find(holds_entries);
                self.format.map_or(MemberRole::Header, role_in)
            }
        }
    }

    /// Reads the array or object at whose opening bracket the input is.
    fn read_entries(&mut self, input: &mut Input) -> io::Result<()> {
        let streamable = self.format.filter(|format| {
            let _workspace = workspace_for(self.header.bytes(), 0);
            self.header.check_values().is_ok() && format.is_header_complete(&self.header)
        });
        input.take(1);
        while let Some(byte) = json_items::next_byte(input)?
            && !self.report.is_over()
        {
            if matches!(byte, b'}' | b']') {
                input.take(1);
                break;
            }
            let line = input.line;
            let (text, workspace) = json_items::take(input, JsonPiece::Item)?;
            self.add_entry(FileText { line, text })?;
            drop(workspace);

            // The first entry is the last thing that can confirm the format.
            if let Some(format) = streamable
                && self.held.len() == 1
                && self.is_confirmed(format)?
            {
                self.open_reader(format)?;
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: FileText) -> io::Result<()> {
        let (Some(format), Some(reader)) = (self.format, &mut self.reader) else {
            return self.hold(entry);
        };
        match entry.text.and_then(|text| reader.read(&text)) {
            Ok(Parsed::OtherFormat) => self.report.refuse(entry.line, detect::NOT_A_RECORD.into()),
            Ok(parsed) => {
                if let Some(record) = parsed.into_entry(entry.line) {
                    self.report.record(format, entry.line, record);
                }
            }
            Err(error) => self.report.refuse(entry.line, error),
        }
        Ok(())
    }

    fn hold(&mut self, entry: FileText) -> io::Result<()> {
        let text_bytes = entry
            .text
            .as_ref()
            .map_or(ENTRY_OVERHEAD_BYTES, String::len);
        self.held_bytes += ENTRY_OVERHEAD_BYTES + text_bytes;
        self.held.push(entry.line, entry.text.as_deref())?;
        if self.held_bytes > HELD_BYTES {
            self.report.give_up(FormatError(format!(
                "over {HELD_BYTES} bytes of entries come before the header; put it first"
            )));
        }
        Ok(())
    }

    fn has_chosen_format(&self) -> bool {
        self.format.is_some_and(|format| self.is_chosen(format))
    }

    fn is_chosen(&self, format: DocumentRef) -> bool {
        self.chosen
            .is_some_and(|chosen| chosen.name() == format.name())
    }

    fn is_confirmed(&self, format: DocumentRef) -> io::Result<bool> {
        let has_its_name = format.claims_file_name(self.report.hints().base_name());
        if self.is_chosen(format) || has_its_name {
            return Ok(true);
        }
        if self.held.len() == 0 {
            let _workspace = workspace_for(self.header.bytes(), 0);
            return Ok(format.confirms(&self.header, None));
        }
        let _workspace = workspace_for(self.header.bytes() + self.held.length_of(0)?, 0);
        let first_entry = self.held.get(0)?.text.ok();
        Ok(format.confirms(&self.header, first_entry.as_deref()))
    }

    /// Makes the context, and reads the entries that waited for it.
    fn open_reader(&mut self, format: DocumentRef) -> io::Result<()> {
        match self.new_reader(format) {
            Ok(reader) => self.reader = Some(reader),
            Err(error) => {
                self.report.give_up(error);
                return Ok(());
            }
        }
        self.report.recognize();
        let held = std::mem::take(&mut self.held);
        for position in 0..held.len() {
            if self.report.is_over() {
                break;
            }
            let _workspace = workspace_for(held.length_of(position)?, self.header.bytes());
            self.add_entry(held.get(position)?)?;
        }
        Ok(())
    }

    fn new_reader(&mut self, format: DocumentRef) -> Result<Box<dyn Reader>, FormatError> {
        let _workspace = workspace_for(self.header.bytes(), 0);
        self.header.check_values()?;
        let hints = self.report.hints();
        let text = format.context(&self.header, hints)?;
        if hints.key.is_some() {
            let mut without_key = hints.clone();
            without_key.key = None;
            if format.context(&self.header, &without_key).as_ref() != Ok(&text) {
                self.report.use_key();
            }
        }
        format.reader(Some(&Context::new(&text)?), self.defaults)
    }

    /// `error` is what ended the document early, on its `last_line`.
    fn finish(
        mut self,
        first_line: u64,
        last_line: u64,
        error: Option<FormatError>,
    ) -> io::Result<()> {
        if self.format.is_none() && error.is_none() {
            self.take_as_one_record(first_line)?;
        }
        match self.format {
            // Its entries were read as they came.
            Some(_) if self.reader.is_some() => {}
            Some(format) if self.is_confirmed(format)? => {
                if !self.report.is_over() {
                    self.open_reader(format)?;
                }
            }
            // It is a tuner's file with no entries yet, so only the error is reported.
            _ if error.is_some() && self.is_unfinished_header() => {}
            // Its name or the user says what it is, but its one record is damaged.
            _ if error.is_some() && self.chosen.is_some_and(|format| format.is_one_record()) => {}
            _ => {
                self.refuse_as_unknown(first_line, last_line);
                return Ok(());
            }
        }

        if let Some(error) = error {
            self.report.refuse(last_line, error);
        }
        if let Some(reader) = &self.reader {
            self.report.end_of_reader(reader.as_ref());
        }
        Ok(())
    }

    /// Holds an object with no entries as an entry itself, if some format's records are like it.
    fn take_as_one_record(&mut self, line: u64) -> io::Result<()> {
        // The chosen format takes any object, so one that knows this object is asked before it.
        let workspace = workspace_for(self.header.bytes(), 0);
        let knows =
            |format: &DocumentRef| format.is_one_record() && format.confirms(&self.header, None);
        let sure = detect::document_formats().find(knows);
        drop(workspace);
        let others = self.chosen.into_iter().chain(detect::document_formats());
        for format in sure.into_iter().chain(others) {
            if format.is_one_record() && self.is_confirmed(format)? {
                self.format = Some(format);
                let _workspace = workspace_for(self.header.bytes(), 0);
                let text = Ok(self.header.json());
                return self.hold(FileText { line, text });
            }
        }
        Ok(())
    }

    /// Whether this is the header of a file that its tuner has only begun to write.
    fn is_unfinished_header(&self) -> bool {
        let _workspace = workspace_for(self.header.bytes(), 0);
        detect::document_formats()
            .any(|format| format.may_be_unclosed() && format.confirms(&self.header, None))
    }

    fn refuse_as_unknown(&mut self, first_line: u64, last_line: u64) {
        let is_record_member = |name| detect::line_formats().any(|f| f.is_record_member(name));
        if !self.header.names().any(is_record_member) {
            let cause = "JSON that is not any supported tuner's";
            return self.report.refuse_unknown(first_line, cause.into());
        }
        match self.report.hints().format {
            Some(wanted) if first_line == last_line => {
                let cause =
                    format!("this is a line of a log, but the format was given as {wanted}");
                self.report.refuse(first_line, cause.into());
            }
            _ => {
                let cause = "a record is spread over several lines, but a log has one on each";
                self.report.refuse_unknown(first_line, cause.into());
            }
        }
    }
}

/// Reads a member's name, and the colon after it.
fn read_name(input: &mut Input) -> Result<String, Stop> {
    let (text, _workspace) = json_items::take(input, JsonPiece::Name)?;
    let text = text?;
    // A name stays in memory for as long as its value takes to arrive.
    if text.len() > RECORD_BYTES {
        let cause = format!("a member's name is longer than the limit of {RECORD_BYTES} bytes");
        return Err(Stop::Malformed(cause.into()));
    }
    let name: String = lenient_json::retrying(&text, |json| parse("name", json))?;
    if input.peek(0)? != Some(b':') {
        let cause = format!("{} has no value", quoted(&name));
        return Err(Stop::Malformed(cause.into()));
    }
    input.take(1);
    Ok(name)
}
