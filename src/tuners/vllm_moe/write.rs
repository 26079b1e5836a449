//! Writes a vLLM file: one shape on one device, with the best config for each token count.

use itertools::Itertools;

use super::{file_name, version};
use crate::{
    model::{Record, Status},
    text::{
        FormatError,
        lenient_json::{Members, parse, quoted},
        python_json,
    },
    tuners::{
        one_file::{self, BestEntries},
        writer::{Output, Summary, Writer},
    },
};

#[derive(Default)]
pub struct ConfigsWriter {
    first: Option<Record>,
    entries: BestEntries,
    failures: u64,
}

impl Writer for ConfigsWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        // vLLM would run whatever is in the file.
        if record.trial.status() == Status::Failed {
            self.failures += 1;
            return Ok(());
        }
        let first = self.first.get_or_insert_with(|| record.clone());
        let (first_shape, _) = shape_and_tokens(first)?;
        let (shape, tokens) = shape_and_tokens(record)?;
        one_file::check_same("shape", "--name or --source", &first_shape, &shape)?;
        one_file::check_same_device(first, record)?;
        one_file::check_same(
            "Triton version",
            "--toolchain or --source",
            &first.setup.toolchain,
            &record.setup.toolchain,
        )?;
        let entry = write_entry(tokens, &record.trial.config)?;
        self.entries.add(tokens.to_string(), record, entry)
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        let first = one_file::required(self.first)?;
        let Some(device) = first.setup.file_device.as_ref().or(first.device.as_ref()) else {
            let cause = "the records name no device, which the file's name needs; label them first";
            return Err(cause.into());
        };
        let (shape, _) = shape_and_tokens(&first)?;
        summary.file_name = file_name::compose(&shape, device.name())?;

        out.line("{");
        if let Some(version) = version::of_toolchain(&first.setup.toolchain) {
            out.line(&format!("    \"triton_version\": {},", quoted(version)));
        }
        out.line(&self.entries.join(",\n", "token count", summary));
        out.line("}");

        let count = self.failures;
        if count > 0 {
            summary.left_out += count;
            summary.warn(format!(
                "the format cannot mark a failure, so {count} failed records are left out"
            ));
        }
        Ok(())
    }
}

fn shape_and_tokens(record: &Record) -> Result<(String, u64), FormatError> {
    let key = record.setup.workload.key.json();
    parse("key, which must be [\"E=...,N=...\", M]", key)
}

/// An entry, indented as vLLM's own script indents it.
fn write_entry(tokens: u64, config: &str) -> Result<String, FormatError> {
    let knobs: Members = parse("config", config)?;
    let line =
        |(name, value)| format!("        {}: {}", quoted(name), python_json::one_line(value));
    let lines = knobs.texts().map(line).join(",\n");
    Ok(format!("    \"{tokens}\": {{\n{lines}\n    }}"))
}
