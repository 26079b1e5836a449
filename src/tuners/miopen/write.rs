//! Writes one database: a line for each key, with one item for each of its solvers.

use std::cmp::Reverse;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Deserialize;

use super::{
    file_name::{self, BACKENDS, FileName, Kind, USUAL_BACKEND},
    item::{Item, split_line},
    workload::{TUNER, WorkloadKey},
};
use crate::{
    model::{Device, RankKey, Record, Status, excerpt},
    text::{FormatError, lenient_json::parse, millis},
    tuners::{
        one_file::{self, HeldMemory, device_name},
        writer::{Output, Summary, Usage, WriteOptions, Writer, no_time, original_in},
    },
};

const FOLDER_VARIABLE: &str = "MIOPEN_USER_DB_PATH";
/// About what it takes to hold an item, beside its text and its key.
const ITEM_OVERHEAD_BYTES: usize = 256;

/// The name of the file in which MIOpen looks for the record.
pub fn file_name_of(record: &Record) -> Result<FileName, FormatError> {
    let setup = &record.setup;
    let names = record.device.iter().flat_map(Device::aliases);
    let names = record.device.iter().chain(&setup.file_device).chain(names);
    let spellings = names.filter_map(|device| file_name::device_spelling(device.name()));
    let Some(device) = spellings.min_by_key(|name| !file_name::has_units(name)) else {
        return Err(FormatError(format!(
            "MIOpen names a file by its device's architecture and compute units, such as \
             gfx942130, and {} has no such name; give it one with `tunedb devices alias`",
            excerpt(device_name(record.device.as_ref()))
        )));
    };
    let if_valid =
        |text: &str, is_valid: fn(&str) -> bool| if is_valid(text) { text } else { "" }.to_owned();
    let backend = BACKENDS
        .into_iter()
        .find(|name| *name == setup.format_version);
    Ok(FileName {
        operator: if_valid(&setup.workload.variant, file_name::is_operator),
        device,
        backend: backend.unwrap_or(USUAL_BACKEND).into(),
        build: if_valid(&setup.toolchain, file_name::is_build),
        kind: kind_of(&key_of(record)?),
    })
}

fn key_of(record: &Record) -> Result<WorkloadKey, FormatError> {
    let key = WorkloadKey::of(&record.setup.workload);
    key.ok_or_else(|| "its key must be MIOpen's own as a string, or [key, solver]".into())
}

fn kind_of(key: &WorkloadKey) -> Kind {
    match key {
        WorkloadKey::Times(_) => Kind::Times,
        WorkloadKey::Parameters(..) => Kind::Parameters,
    }
}

#[derive(Default)]
pub struct DatabaseWriter {
    is_in_folder: bool,
    first: Option<Record>,
    /// By key, and then by solver, in the order in which they came.
    lines: IndexMap<String, IndexMap<String, RankedItem>>,
    memory: HeldMemory,
    outranked: u64,
    failures: u64,
    /// How many times are left out since their workspace is not known.
    incomplete: u64,
}

struct RankedItem {
    /// The better sorts first: the faster of two times, and the later of two sets of parameters.
    standing: (Option<Reverse<i64>>, RankKey),
    text: String,
    after_time: String,
}

impl DatabaseWriter {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            is_in_folder: options.is_in_folder,
            ..Self::default()
        }
    }

    /// The line of a record that was sent as fields. `None` if its workspace is not known.
    fn compose_line(
        &self,
        key: &WorkloadKey,
        record: &Record,
    ) -> Result<Option<String>, FormatError> {
        let trial = &record.trial;
        let problem = key.problem();
        if let WorkloadKey::Parameters(_, solver) = key {
            let ParametersConfig { parameters } = parse("config", &trial.config)?;
            return Ok(Some(format!("{problem}={solver}:{parameters}")));
        }

        let time = millis::of_seconds(trial.mean_cost().ok_or_else(no_time)?);
        let config: TimedConfig = parse("config", &trial.config)?;
        let solver = &config.solver;
        let after_time = match config.workspace.zip(config.algorithm) {
            Some((workspace, algorithm)) => Some(format!("{workspace},{algorithm}")),
            // A stored config that was timed again has neither, but its earlier item does.
            None => {
                let earlier = self.lines.get(problem).and_then(|items| items.get(solver));
                earlier.map(|item| item.after_time.clone())
            }
        };
        Ok(after_time.map(|rest| format!("{problem}={solver}:{time},{rest}")))
    }

    fn add(&mut self, key: &str, item: Item, record: &Record) -> Result<(), FormatError> {
        let is_untimed = record.trial.status() == Status::Untimed;
        let turn = is_untimed.then_some(Reverse(record.turn));
        let standing = (turn, RankKey::of(record));
        let items = self.lines.entry(key.into()).or_default();
        if let Some(kept) = items.get(item.solver) {
            self.outranked += 1;
            if standing >= kept.standing {
                return Ok(());
            }
        }
        let bytes = ITEM_OVERHEAD_BYTES + key.len() + item.text.len();
        let ranked = RankedItem {
            standing,
            text: item.text,
            after_time: item.after_time,
        };
        items.insert(item.solver.into(), ranked);
        self.memory.resize(self.memory.bytes + bytes)
    }
}

impl Writer for DatabaseWriter {
    fn held_bytes(&self) -> usize {
        self.memory.bytes
    }

    fn push(
        &mut self,
        record: &Record,
        _: Option<&str>,
        _: &mut Output,
    ) -> Result<(), FormatError> {
        let original = original_in(TUNER, record);
        if original.is_none() && record.trial.status() == Status::Failed {
            self.failures += 1;
            return Ok(());
        }
        let key = key_of(record)?;
        let line = match original {
            Some(original) => Some(original.to_owned()),
            None => self.compose_line(&key, record)?,
        };
        let Some(line) = line else {
            self.incomplete += 1;
            return Ok(());
        };
        check_same_file(
            self.first.get_or_insert_with(|| record.clone()),
            record,
            self.is_in_folder,
        )?;

        // A composed line is read back, so that no value can end an item or a line early.
        let parts = split_line(&line).filter(|(problem, _)| *problem == key.problem());
        match parts {
            Some((problem, item)) if !item.contains([';', '\n', '\r']) => {
                self.add(problem, Item::parse(item, kind_of(&key))?, record)
            }
            _ => Err("its key or its config has a character that MIOpen splits at".into()),
        }
    }

    fn finish(self: Box<Self>, out: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        one_file::note_failures(self.failures, summary);
        if self.incomplete > 0 {
            summary.left_out += self.incomplete;
            let warning = format!(
                "{} times are left out, since their configs lack `workspace` and `algorithm`, \
                 and no earlier record of the export has them",
                self.incomplete
            );
            if self.first.is_none() && !self.is_in_folder {
                return Err(warning.into());
            }
            summary.warn(warning);
        }
        // A folder does without a file that would be empty.
        if self.first.is_none() && self.is_in_folder {
            return Ok(());
        }
        let first = one_file::required(self.first)?;
        for (key, items) in self.lines {
            let items = items.values().map(|item| &item.text).join(";");
            out.line(&format!("{key}={items}"));
            out.spill()?;
        }
        one_file::note_outranked(self.outranked, "solver of a problem", summary);
        match file_name_of(&first) {
            Ok(name) => note_name(&name, summary),
            Err(FormatError(cause)) => summary.warn(cause),
        }
        Ok(())
    }
}

fn note_name(name: &FileName, summary: &mut Summary) {
    summary.file_name = name.to_string();
    summary.usage = Some(Usage::Variable {
        name: FOLDER_VARIABLE.into(),
        path: String::new(),
    });
    if name.build.is_empty() || !file_name::has_units(&name.device) {
        summary.warn(format!(
            "MIOpen reads a file only under a name with the device's compute units and its own \
             build, such as gfx942130.HIP.3_5_2_9d056e8e328{}; rename {name}",
            name.kind.user_ending()
        ));
    }
}

fn check_same_file(first: &Record, other: &Record, is_in_folder: bool) -> Result<(), FormatError> {
    one_file::check_same_device(first, other)?;
    let (ours, theirs) = (&first.setup, &other.setup);
    one_file::check_same("build", "--toolchain", &ours.toolchain, &theirs.toolchain)?;
    // A folder gets one code of each problem, and that need not be the same for all.
    if !is_in_folder {
        one_file::check_same("code", "--code", &ours.code, &theirs.code)?;
    }
    let contents = |record: &Record| -> Result<String, FormatError> {
        let ending = kind_of(&key_of(record)?).user_ending();
        Ok(format!("{}*{ending}", record.setup.workload.variant))
    };
    let flag = "--source, or export to a folder";
    one_file::check_same("database", flag, &contents(first)?, &contents(other)?)
}

/// The config of a time that was sent as fields. A file's own items have the last two beside it.
#[derive(Deserialize)]
struct TimedConfig {
    solver: String,
    workspace: Option<u64>,
    algorithm: Option<String>,
}

#[derive(Deserialize)]
struct ParametersConfig {
    parameters: String,
}
