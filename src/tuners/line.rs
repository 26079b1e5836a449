//! Reads records that come one at a time, each with its own context, and not in a file.

use super::{
    detect::{self, LineError, NOT_A_RECORD},
    format::FormatRef,
    formats,
    reader::{Entry, Parsed, ReadDefaults, Reader},
};
use crate::{
    model::{Context, ContextId},
    text::{FormatError, decode::without_mark, unparsed::check_values},
};

/// The line number of a record that is in no file.
const NO_LINE: u64 = 0;

/// Reads a series of records. What it gives for one does not depend on those before it.
pub struct LineReader {
    wanted: Option<FormatRef>,
    defaults: ReadDefaults,
    /// The reader of the last record. The next one usually has the same format and context.
    last: Option<OpenReader>,
}

struct OpenReader {
    format: FormatRef,
    context: Option<ContextId>,
    reader: Box<dyn Reader>,
}

impl LineReader {
    /// With no `format`, each record's is detected. `variant` is for records that state none.
    pub fn new(format: Option<FormatRef>, variant: &str) -> Self {
        Self {
            wanted: format,
            defaults: ReadDefaults {
                variant: variant.into(),
                ..ReadDefaults::default()
            },
            last: None,
        }
    }

    pub fn read(&mut self, line: &str, context: Option<&Context>) -> Result<Entry, String> {
        let text = without_mark(line).trim();
        let (format, parsed) = self.parse(text, context).map_err(|error| error.0)?;
        if let Parsed::Several(records) = &parsed {
            let count = records.len();
            return Err(format!(
                "holds {count} records; send each alone, or import the file"
            ));
        }
        let Some(entry) = parsed.into_entry(NO_LINE) else {
            // The reader may have remembered the text, which must not affect the next record.
            self.last = None;
            return Err(NOT_A_RECORD.into());
        };
        detect::check_wanted(self.wanted, format).map_err(|error| error.0)?;
        Ok(entry)
    }

    /// Finds the text's format, and what the text is in that format.
    fn parse(
        &mut self,
        text: &str,
        context: Option<&Context>,
    ) -> Result<(FormatRef, Parsed), FormatError> {
        check_values(text.as_bytes())?;
        let wanted = self.wanted;
        // A document's entries have no sure start, and may span lines.
        if let Some(format) = wanted.filter(|format| is_document(*format)) {
            return Ok((format, self.parse_as(format, text, context)?));
        }
        if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
            return Err("holds more than one line".into());
        }

        let likeliest = self.last.as_ref().map(|last| last.format).or(wanted);
        let candidates = || formats().filter(|format| wanted.is_none() || !is_document(*format));
        let read = detect::read_line(text, likeliest, candidates, |format| {
            self.parse_as(format, text, context)
        });
        read.map_err(|(LineError::Damaged(error) | LineError::Unknown(error))| error)
    }

    fn parse_as(
        &mut self,
        format: FormatRef,
        text: &str,
        context: Option<&Context>,
    ) -> Result<Parsed, FormatError> {
        let context_id = context.map(|context| context.id);
        let open = match self.last.take() {
            Some(last) if last.format == format && last.context == context_id => last,
            _ => OpenReader {
                format,
                context: context_id,
                reader: format.reader(context, &self.defaults)?,
            },
        };
        let reader = &mut self.last.insert(open).reader;
        if is_document(format) {
            // An entry that was copied out of its file may still have the comma after it.
            reader.read(text.trim_end_matches(','))
        } else {
            reader.read(text)
        }
    }
}

fn is_document(format: FormatRef) -> bool {
    format.syntax().document().is_some()
}
