//! Reads the file of `suite create --file`: a list of workloads, or a tuner's own file.
//!
//! Any bad line fails the whole file, since a suite that lacks a workload gives a wrong total.

use std::{
    collections::HashSet,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, Read, Seek},
    ops::ControlFlow,
    path::Path,
};

use anyhow::{Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use prost::Message;

use super::lines::{self, Line};
use crate::{
    cli::{args, output},
    model::{
        Appearance, Counting, Invalid, RecordId, RecordedWorkloads, Setup, Status, SuiteEntry,
        limits::SUITE_WORKLOADS,
    },
    text::input::Input,
    tuners::{self, Entry, Event, Hints},
    wire::pb::{self, workload_ref::By},
};

/// How many bad lines an error lists.
const LISTED: usize = 10;
/// How many lines are looked at to tell what a file is, since the first may be a title or torn.
const SNIFFED_LINES: usize = 3;

/// It blocks.
pub fn read(path: &Path, counting: Counting) -> Result<Vec<pb::NewSuiteEntry>> {
    let mut file = open_to_reread(path)?;
    let is_list = is_list(&mut file)?;
    file.rewind()?;
    if !is_list {
        return read_tuners_file(&mut file, path, counting);
    }
    ensure!(
        counting == Counting::Auto,
        "--counts is for a source or a tuner's own file, and this list has its own counts"
    );
    read_list(&mut file)
}

/// A pipe is copied to a temporary file.
fn open_to_reread(path: &Path) -> Result<File> {
    ensure!(
        !path.is_dir(),
        "it is a folder; import it, and give it as --source"
    );
    let mut stream: Box<dyn Read> = if args::is_standard_stream(path) {
        Box::new(io::stdin())
    } else if path.is_file() {
        return Ok(File::open(path)?);
    } else {
        Box::new(File::open(path)?)
    };
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut stream, &mut copy)?;
    copy.rewind()?;
    Ok(copy)
}

/// A file with nothing in it is an empty list.
fn is_list(file: &mut File) -> Result<bool> {
    let mut input = Input::open(file, 0)?;
    let mut bytes = Vec::new();
    let mut seen = 0;
    while seen < SNIFFED_LINES
        && let Some(line) = input.read_line(&mut bytes)?
    {
        match line.text(&bytes) {
            Ok(None) => {}
            Ok(Some(text)) if lines::starts_list(text) => return Ok(true),
            Ok(Some(_)) | Err(_) => seen += 1,
        }
    }
    Ok(seen == 0)
}

fn read_list(file: &mut File) -> Result<Vec<pb::NewSuiteEntry>> {
    let mut input = Input::open(file, 0)?;
    let mut list = List::default();
    let mut problems = Problems::default();
    let mut bytes = Vec::new();
    while let Some(line) = input.read_line(&mut bytes)? {
        let text = line.text(&bytes).map_err(|error| anyhow!(error.0));
        match text.and_then(|text| text.map(lines::parse).transpose()) {
            Ok(Some(parsed)) => list.add(parsed, line.number)?,
            Ok(None) => {}
            Err(error) => problems.add(line.number, &output::explain(&error)),
        }
    }
    if let Some(damage) = &input.damage {
        problems.add(0, damage);
    }
    problems.check()?;
    Ok(list.entries.into_values().collect())
}

/// Joins equal lines, so that a long trace of calls fits in a request.
#[derive(Default)]
struct List {
    /// By the encoded entry without its count and line.
    entries: IndexMap<Vec<u8>, pb::NewSuiteEntry>,
    workloads_of_trials: HashSet<Vec<u8>>,
}

impl List {
    fn add(&mut self, line: Line, number: u64) -> Result<()> {
        let mut entry = match line {
            Line::NoWorkload => return Ok(()),
            Line::Entry(entry) => entry,
            Line::Trial(entry) => {
                let workload = entry.workload.clone().unwrap_or_default();
                if !self.workloads_of_trials.insert(workload.encode_to_vec()) {
                    return Ok(());
                }
                // These say where a trial ran, and not what the suite is to be compiled for.
                pb::NewSuiteEntry {
                    target: String::new(),
                    code: String::new(),
                    ..entry
                }
            }
        };
        let count = std::mem::take(&mut entry.count);
        let identity = entry.encode_to_vec();
        entry.line = number;
        let known = self.entries.entry(identity).or_insert(entry);
        known.count = known.count.saturating_add(count);
        ensure!(
            self.entries.len() <= SUITE_WORKLOADS,
            "line {number}: a suite has at most {SUITE_WORKLOADS} workloads"
        );
        Ok(())
    }
}

fn read_tuners_file(
    file: &mut File,
    path: &Path,
    counting: Counting,
) -> Result<Vec<pb::NewSuiteEntry>> {
    let hints = Hints {
        file_name: args::source_name(path),
        // The records are not stored, so they need no device.
        has_label: true,
        ..Hints::default()
    };
    let mut records = Records::default();
    let mut problems = Problems::default();
    let mut fatal = None;
    tuners::read(&mut io::empty(), file, &hints, &mut |event| {
        match event {
            Event::Record(entry) => fatal = records.add(&entry).err().map(Into::into),
            Event::Untuned { setup, .. } => {
                fatal = records.add_untuned(&setup).err().map(Into::into);
            }
            Event::Refused { line, reason } => problems.add(line, &reason),
            Event::Unrecognized(reason) => {
                fatal = Some(anyhow!(
                    "it is no list of workloads, with an id or a JSON object on each line, and no \
                     tuner's file: {reason}"
                ));
            }
            Event::Warning(warning) => output::warning(warning),
        }
        match fatal {
            Some(_) => ControlFlow::Break(()),
            None => ControlFlow::Continue(()),
        }
    })?;
    if let Some(error) = fatal {
        return Err(error);
    }
    if let Err(error) = problems.check() {
        bail!("{error}. Or import the file, and give it as --source");
    }
    ensure!(!records.workloads.is_empty(), "it has no workloads");
    // A list of untuned shapes repeats one for each process that missed it, and not for each layer.
    let counting = match counting {
        Counting::Auto if records.has_untuned => Counting::One,
        counting => counting,
    };
    let entries = records.workloads.into_entries(counting);
    Ok(entries.iter().map(entry_message).collect())
}

#[derive(Default)]
struct Records {
    workloads: RecordedWorkloads,
    seen: HashSet<RecordId>,
    hasher: RandomState,
    has_untuned: bool,
}

impl Records {
    fn add(&mut self, entry: &Entry) -> Result<(), Invalid> {
        let record = &entry.measurement;
        let workload = &record.setup.workload;
        if !self.seen.insert(record.id) {
            self.workloads.add_repeat(workload);
            return Ok(());
        }
        let label = entry.label.as_ref().map(|device| device.folded());
        self.workloads.add(Appearance {
            workload,
            machine: self.hasher.hash_one((record.setup.digest(), label)),
            has_failed: record.trial.status() == Status::Failed,
            entries: 1,
        })
    }

    fn add_untuned(&mut self, setup: &Setup) -> Result<(), Invalid> {
        self.has_untuned = true;
        self.workloads.add(Appearance {
            workload: &setup.workload,
            machine: 0,
            has_failed: false,
            entries: 1,
        })
    }
}

fn entry_message(entry: &SuiteEntry) -> pb::NewSuiteEntry {
    let workload = &entry.workload;
    pb::NewSuiteEntry {
        workload: Some(pb::WorkloadRef {
            by: Some(By::KeyJson(workload.key.json().into())),
            tuner: workload.tuner.clone(),
            variant: Some(workload.variant.clone()),
        }),
        count: entry.count,
        workload_name: workload.name.clone(),
        ..Default::default()
    }
}

/// The bad lines of a file.
#[derive(Default)]
struct Problems {
    listed: Vec<String>,
    last_cause: String,
    unlisted: u64,
}

impl Problems {
    /// Line 0 stands for the whole file. A run of lines with one cause is listed once.
    fn add(&mut self, line: u64, cause: &str) {
        if self.listed.len() == LISTED || cause == self.last_cause {
            self.unlisted += 1;
            return;
        }
        self.last_cause = cause.into();
        if line == 0 {
            self.listed.push(cause.into());
        } else {
            self.listed.push(format!("line {line}: {cause}"));
        }
    }

    fn check(mut self) -> Result<()> {
        if self.unlisted > 0 {
            self.listed
                .push(format!("and {} more lines", self.unlisted));
        }
        ensure!(self.listed.is_empty(), "{}", self.listed.join("; "));
        Ok(())
    }
}
