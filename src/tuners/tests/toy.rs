//! A tuner that exists only in tests. It shows that a tuner is one file and one line of the list.
//!
//! Each of its formats is of a kind that no real tuner has yet, and no shared file knows of them.

use std::collections::HashMap;

use crate::{
    model::{Context, Measurement, Record, Trial, Verdict},
    text::{
        FormatError,
        lenient_json::{self, parse},
        python_json,
    },
    tuners::{
        format::{
            DocumentFormat, Format, FormatRef, Growth, Hints, LineFormat, MemberRole, Recognition,
            Syntax,
        },
        header::Header,
        reader::{Parsed, ReadDefaults, Reader},
        setups,
        tuner::Tuner,
        writer::{Output, Summary, WriteOptions, Writer, no_time},
    },
};

const TUNER: &str = "toy";
const SIZE_COLUMN: &str = "toy_size";

pub struct Toy;

impl Tuner for Toy {
    fn name(&self) -> &'static str {
        TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&Table, &Winners::One, &Winners::BySize]
    }
}

/// The record of a trial of the workload `["toy", size]`.
fn record(format: &str, size: &str, trial: Trial) -> Result<Parsed, FormatError> {
    let workload = setups::workload(TUNER, &format!(r#"["toy", {size}]"#))?;
    let parts = setups::parts(format, workload);
    let setup = setups::under_header(parts, None, None, &ReadDefaults::default())?;
    Ok(Measurement::new(setup, trial)?.into())
}

/// A CSV table whose first row names the columns `toy_size`, `tile` and `seconds`, in any order.
struct Table;

impl Format for Table {
    fn name(&self) -> &'static str {
        "toy_table"
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Lines(self)
    }

    fn recognizes(&self, text: &str) -> Recognition {
        if text.split(',').any(|cell| cell == SIZE_COLUMN) {
            Recognition::Yes
        } else {
            Recognition::Maybe
        }
    }

    fn reader(
        &self,
        _: Option<&Context>,
        _: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        Ok(Box::<TableReader>::default())
    }

    fn writer(&self, _: &WriteOptions) -> Box<dyn Writer> {
        Box::<TableWriter>::default()
    }
}

impl LineFormat for Table {
    fn growth(&self, line: &str) -> Option<Growth> {
        (self.recognizes(line) == Recognition::Yes).then_some(Growth::Rows)
    }
}

#[derive(Default)]
struct TableReader {
    columns: Vec<String>,
}

impl Reader for TableReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        if Table.recognizes(text) == Recognition::Yes {
            self.columns = text.split(',').map(String::from).collect();
            return Ok(Parsed::Context);
        }
        if self.columns.is_empty() {
            return Ok(Parsed::OtherFormat);
        }
        let names = self.columns.iter().map(String::as_str);
        let cells: HashMap<&str, &str> = names.zip(text.split(',')).collect();
        let cell = |name| {
            cells
                .get(name)
                .ok_or_else(|| format!("the row has no {name}"))
        };
        let trial = Trial {
            config: python_json::object([("tile", cell("tile")?)]),
            costs: vec![cell("seconds")?.parse()?],
            ..Trial::default()
        };
        record(Table.name(), cell(SIZE_COLUMN)?, trial)
    }
}

#[derive(Default)]
struct TableWriter {
    has_started: bool,
}

impl Writer for TableWriter {
    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        if !self.has_started {
            self.has_started = true;
            out.line("toy_size,tile,seconds");
        }
        let (_name, size): (String, u64) = parse("key", record.setup.workload.key.json())?;
        let config: serde_json::Value = parse("config", &record.trial.config)?;
        let seconds = record.trial.mean_cost().ok_or_else(no_time)?;
        out.line(&format!("{size},{},{seconds}", config["tile"]));
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, _: &mut Summary) -> Result<(), FormatError> {
        Ok(())
    }
}

/// JSON documents that hold untimed configs, and that only their file's name gives away.
#[derive(Clone, Copy, PartialEq)]
enum Winners {
    /// `SIZE.toy_winner` is one config, so it starts with any knob.
    One,
    /// `TOY=VALUE,....json` has a config for each size, so its members look like vLLM's.
    BySize,
}

impl Format for Winners {
    fn name(&self) -> &'static str {
        match self {
            Self::One => "toy_winner",
            Self::BySize => "toy_winners",
        }
    }

    fn tuner(&self) -> Option<&'static str> {
        Some(TUNER)
    }

    fn syntax(&'static self) -> Syntax {
        Syntax::Document(self)
    }

    fn claims_file_name(&self, name: &str) -> bool {
        match self {
            Self::One => name.ends_with(".toy_winner"),
            Self::BySize => name.starts_with("TOY="),
        }
    }

    fn reader(
        &self,
        context: Option<&Context>,
        _: &ReadDefaults,
    ) -> Result<Box<dyn Reader>, FormatError> {
        let context = setups::required_context(context, self.name(), "its file's name")?;
        Ok(Box::new(WinnersReader {
            format: *self,
            file_name: setups::text_of(context)?.into(),
        }))
    }

    fn writer(&self, options: &WriteOptions) -> Box<dyn Writer> {
        // No test writes these files.
        Table.writer(options)
    }
}

impl DocumentFormat for Winners {
    fn member_role(&self, name: &str, _: u8) -> MemberRole {
        if *self == Self::BySize && name.parse::<u64>().is_ok() {
            MemberRole::Entry
        } else {
            MemberRole::Header
        }
    }

    fn confirms(&self, _: &Header, _: Option<&str>) -> bool {
        false
    }

    fn context(&self, _: &Header, hints: &Hints) -> Result<String, FormatError> {
        Ok(hints.base_name().into())
    }

    fn is_one_record(&self) -> bool {
        *self == Self::One
    }
}

struct WinnersReader {
    format: Winners,
    file_name: String,
}

impl Reader for WinnersReader {
    fn read(&mut self, text: &str) -> Result<Parsed, FormatError> {
        let untimed = |size: &str, config: String| {
            let trial = Trial {
                config,
                verdict: Verdict::Untimed,
                ..Trial::default()
            };
            record(self.format.name(), size, trial)
        };
        match self.format {
            Winners::One => untimed(self.file_name.trim_end_matches(".toy_winner"), text.into()),
            Winners::BySize => lenient_json::named_object(text, |size, knobs| {
                untimed(size, python_json::object(knobs.texts()))
            }),
        }
    }
}
