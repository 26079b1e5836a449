//! Files that are one JSON object: a header, and the entries under one of its members.
//!
//! Entries stream. They are held only while a part of the header that they need may yet follow them.

use std::io;

use super::{
    Entry, Format,
    kernel_tuner::{cache as kernel_tuner, t4},
    line::{self, Records},
    report::Report,
    setups::ReadDefaults,
    triton, vllm_moe,
};
use crate::{
    model::{
        Context,
        limits::{CONTEXT_BYTES, HELD_BYTES},
    },
    text::{
        FormatError,
        input::Input,
        json_items::{self, JsonPiece},
        lenient_json::{self, Members, quoted},
        python_json,
    },
};

/// The members that a document on one line may start with. Any other object on one line is a line of a log.
const FIRST_NAMES: [&str; 13] = [
    "cache",
    "configs_timings",
    "device_name",
    "kernel_name",
    "key",
    "metadata",
    "objective",
    "problem_size",
    "results",
    "schema_version",
    "triton_version",
    "tune_params",
    "tune_params_keys",
];
/// How far to look for the first name.
const START_BYTES: usize = 64;
/// About what it takes to hold an entry or a member, beside its text.
const ITEM_BYTES: usize = 64;

/// Whether a document starts on the next line. Looks no further than it must, since the file may be a pipe.
pub fn starts(input: &mut Input) -> io::Result<bool> {
    input.start_line()?;
    let mut seen = Vec::new();
    for offset in 0..START_BYTES {
        let Some(byte) = input.peek(offset)? else {
            break;
        };
        if !matches!(byte, b' ' | b'\t') {
            seen.push(byte);
        }
        match &seen[..] {
            [b'{', b'\n' | b'\r'] => return Ok(true),
            [b'{', b'"', name @ .., b'"'] => {
                return Ok(str::from_utf8(name)
                    .is_ok_and(|name| FIRST_NAMES.contains(&name) || vllm_moe::is_count(name)));
            }
            [] | [b'{'] | [b'{', b'"', ..] => {}
            _ => break,
        }
    }
    Ok(false)
}

/// Whether a member of this name is taken for some format's entries, unless another's have come before it.
pub fn holds_entries(name: &str) -> bool {
    ["cache", "results", "configs_timings"].contains(&name) || vllm_moe::is_count(name)
}

/// Reads the document that [`starts`] found.
pub fn read(input: &mut Input, given: &ReadDefaults, report: &mut Report) -> io::Result<()> {
    let (header, held) = (Vec::new(), Vec::new());
    let mut document = Document {
        given,
        report,
        format: None,
        header,
        header_bytes: 0,
        records: None,
        held,
        held_bytes: 0,
    };
    let first_line = input.line;
    input.take(
        input
            .buffered()
            .iter()
            .take_while(|byte| **byte != b'{')
            .count()
            + 1,
    );
    let fault = document
        .members(input)?
        .err()
        .map(|fault| (input.line, fault));
    if fault.is_some() {
        input.read_line(&mut Vec::new())?;
    }
    document.finish(first_line, fault);
    Ok(())
}

struct Document<'a, 'b> {
    given: &'a ReadDefaults,
    report: &'a mut Report<'b>,
    format: Option<Format>,
    /// Each member's name and JSON.
    header: Vec<(String, String)>,
    header_bytes: usize,
    records: Option<Box<dyn Records>>,
    held: Vec<(u64, Result<String, FormatError>)>,
    held_bytes: usize,
}

impl Document<'_, '_> {
    fn members(&mut self, input: &mut Input) -> io::Result<Result<(), FormatError>> {
        while !self.report.is_over() {
            match json_items::next_byte(input)? {
                Some(b'}') => {
                    input.take(1);
                    break;
                }
                // Kernel Tuner closes its file only when it has finished.
                None if self.format == Some(Format::KernelTuner) => break,
                None => {
                    return Ok(Err(
                        "incomplete: the file ends before its closing brace".into()
                    ));
                }
                Some(_) => {}
            }
            let line = input.line;
            let name = json_items::take(input, JsonPiece::Name)?;
            let name = name.and_then(|name| {
                lenient_json::retrying(&name, |json| lenient_json::parse::<String>("name", json))
            });
            let name = match name {
                Ok(name) if input.peek(0)? == Some(b':') => name,
                Ok(name) => return Ok(Err(format!("{} has no value", quoted(&name)).into())),
                Err(fault) => return Ok(Err(fault)),
            };
            input.take(1);
            let entries = match (name.as_str(), json_items::next_byte(input)?) {
                ("cache", Some(b'{')) => Some(Format::KernelTuner),
                ("results", Some(b'[')) => Some(Format::T4),
                ("configs_timings", Some(b'[')) => Some(Format::Triton),
                _ => None,
            };
            if let Some(format) = entries.filter(|_| self.format.is_none()) {
                self.format = Some(format);
                self.entries(input, format)?;
                continue;
            }
            let value = json_items::take(input, JsonPiece::Value)?;
            if vllm_moe::is_count(&name)
                && *self.format.get_or_insert(Format::VllmMoe) == Format::VllmMoe
            {
                self.entry(
                    line,
                    value.map(|value| format!("{}: {value}", quoted(&name))),
                );
            } else if let Err(fault) = value.and_then(|value| self.add_to_header(name, value)) {
                return Ok(Err(fault));
            }
        }
        Ok(Ok(()))
    }

    fn add_to_header(&mut self, name: String, value: String) -> Result<(), FormatError> {
        self.header_bytes += ITEM_BYTES + name.len() + value.len();
        if self.header_bytes > CONTEXT_BYTES {
            return Err(
                format!("the header is longer than the limit of {CONTEXT_BYTES} bytes").into(),
            );
        }
        lenient_json::retrying(&value, |json| {
            lenient_json::parse::<serde::de::IgnoredAny>(&name, json)
        })?;
        self.header.push((name, value));
        Ok(())
    }

    fn has(&self, name: &str) -> bool {
        self.header.iter().any(|member| member.0 == name)
    }

    fn entries(&mut self, input: &mut Input, format: Format) -> io::Result<()> {
        let needs: &[&str] = match format {
            Format::KernelTuner => &kernel_tuner::HEADER_NAMES,
            Format::T4 => &["metadata"],
            _ => &["key"],
        };
        let has_header = needs.iter().all(|name| self.has(name));
        input.take(1);
        while let Some(byte) = json_items::next_byte(input)?.filter(|_| !self.report.is_over()) {
            if matches!(byte, b'}' | b']') {
                input.take(1);
                break;
            }
            let line = input.line;
            self.entry(line, json_items::take(input, JsonPiece::Item)?);
            if has_header && self.held.len() == 1 && self.is(format) {
                self.open(format);
            }
        }
        Ok(())
    }

    fn entry(&mut self, line: u64, text: Result<String, FormatError>) {
        if let Some(records) = &mut self.records {
            return match text.and_then(|text| records.read(&text)) {
                Ok(measurement) => self.report.record(line, Entry::new(line, measurement)),
                Err(fault) => self.report.refuse(line, fault),
            };
        }
        self.held_bytes += ITEM_BYTES + text.as_ref().map_or(ITEM_BYTES, String::len);
        self.held.push((line, text));
        if self.held_bytes > HELD_BYTES {
            self.report.give_up(
                format!("over {HELD_BYTES} bytes of entries come before the header; put it first")
                    .into(),
            );
        }
    }

    /// Makes the context from the header and the hints, and reads the entries that waited for it.
    fn open(&mut self, format: Format) {
        let (header, hints) = (
            python_json::object(self.header.iter().map(|(name, value)| (&**name, value))),
            self.report.hints,
        );
        let context = lenient_json::retrying(&header, |json| {
            let members: Members = lenient_json::parse("header", json)?;
            match format {
                Format::T4 => t4::context(&members, hints),
                Format::Triton => triton::context(&members, hints),
                Format::VllmMoe => vllm_moe::context(&members, hints),
                _ => Ok(python_json::spaced(&header)),
            }
        });
        match context.and_then(|text| line::open(format, Some(&Context::new(&text)?), self.given)) {
            Ok(records) => self.records = Some(records),
            Err(fault) => return self.report.give_up(fault),
        }
        self.report.recognize();
        for (line, text) in std::mem::take(&mut self.held) {
            self.entry(line, text);
        }
    }

    /// Whether it is what its names suggest: other programs' JSON has a "cache" or "results" too.
    fn is(&self, format: Format) -> bool {
        let first_has = |word| {
            self.held
                .first()
                .is_some_and(|(_, text)| text.as_ref().is_ok_and(|text| text.contains(word)))
        };
        match format {
            Format::KernelTuner => self.has("kernel_name") || self.has("tune_params_keys"),
            Format::T4 => {
                first_has("\"configuration\"")
                    || self
                        .header
                        .iter()
                        .any(|member| member.1.contains("timeunit"))
            }
            Format::VllmMoe => {
                first_has("BLOCK_SIZE_M")
                    || first_has("tile_m")
                    || vllm_moe::is_named(self.report.hints)
            }
            _ => true,
        }
    }

    fn finish(mut self, first_line: u64, fault: Option<(u64, FormatError)>) {
        match self
            .format
            .filter(|format| self.records.is_some() || self.is(*format))
        {
            Some(format) if self.records.is_none() && !self.report.is_over() => self.open(format),
            Some(_) => {}
            None if self.is(Format::KernelTuner) && fault.is_some() => {}
            None if self.has("input") || self.has("i") => {
                return self.report.stray(
                    first_line,
                    "a record is spread over several lines, but a log has one on each".into(),
                );
            }
            None => {
                return self
                    .report
                    .stray(first_line, "JSON that is not any supported tuner's".into());
            }
        }
        if let Some((line, fault)) = fault {
            self.report.refuse(line, fault);
        }
        if let Some(warning) = self.records.and_then(|records| records.warning()) {
            self.report.warn(warning);
        }
    }
}
