//! Writes the pair of files: each module once, and each record with its module's new index.

use std::collections::{HashMap, HashSet};

use super::json::{FORMAT, RECORD_FILE, ScheduleLine, check_trace};
use crate::{
    model::{ContextId, Record, Trial, WorkloadId, json},
    text::{
        FormatError,
        lenient_json::{self, parse},
        python_json,
    },
    tuners::{
        one_file,
        tvm::{
            results::{self, FAILED_COST, LoggedResult, NonFiniteCosts},
            targets::TargetCleaner,
        },
        writer::{Output, Summary, WriteOptions, Writer, original_in},
    },
};

const NO_MODULE: &str = "it came without its module, which this format needs";

pub struct DatabaseWriter {
    targets: TargetCleaner,
    non_finite: NonFiniteCosts,
    first: Option<Record>,
    mixes_versions: bool,
    /// The line of each module in the workload file, counted from 0.
    module_indexes: HashMap<ContextId, usize>,
    workloads: HashSet<WorkloadId>,
}

impl DatabaseWriter {
    pub fn new(options: &WriteOptions) -> Self {
        Self {
            targets: TargetCleaner::new(options),
            non_finite: NonFiniteCosts::default(),
            first: None,
            mixes_versions: false,
            module_indexes: HashMap::new(),
            workloads: HashSet::new(),
        }
    }

    /// Refuses a second variant, unless it came from the same file as the first.
    ///
    /// A folder that was tuned on across an upgrade has two, and must be able to come back.
    fn check_variant(&mut self, record: &Record) -> Result<(), FormatError> {
        let first = self.first.get_or_insert_with(|| record.clone());
        let first_variant = &first.setup.workload.variant;
        let variant = &record.setup.workload.variant;
        let is_from_same_file = record.source == first.source && record.line > 0;
        if is_from_same_file {
            self.mixes_versions |= first_variant != variant;
            return Ok(());
        }
        let what = "TVM version and equality mode";
        one_file::check_same(what, "--toolchain or --source", first_variant, variant)
    }

    /// The index of the record's module, which is written if it is new.
    fn module_index(
        &mut self,
        record: &Record,
        module: Option<&str>,
        out: &mut Output,
    ) -> Result<usize, FormatError> {
        let id = record.setup.context.as_ref().ok_or(NO_MODULE)?.id;
        if let Some(index) = self.module_indexes.get(&id) {
            return Ok(*index);
        }
        let module = module.ok_or(NO_MODULE)?;
        parse::<(String, String)>("workload line", module)?;
        out.companion_line(&python_json::one_line(module));

        let index = self.module_indexes.len();
        self.module_indexes.insert(id, index);
        self.workloads.insert(record.setup.workload.id);
        Ok(index)
    }

    /// The record's own line after its first comma, changed only where TVM could not read it.
    fn repeat_rest(&mut self, trial: &Trial, original: &str) -> Result<String, FormatError> {
        let json = lenient_json::mend(original);
        let ScheduleLine {
            target, arguments, ..
        } = ScheduleLine::parse(&json)?;
        let is_loadable = results::has_finite_costs(trial);
        match original.split_once(',') {
            Some((_index, rest)) if is_loadable => match self.targets.clean(target) {
                Some(cleaned) => Ok(rest.replacen(target, &cleaned, 1)),
                None => Ok(rest.into()),
            },
            _ => self.compose_rest(trial, target, arguments),
        }
    }

    /// A line after its first comma, written from a trial's values.
    fn compose_rest(
        &mut self,
        trial: &Trial,
        target: &str,
        arguments: &str,
    ) -> Result<String, FormatError> {
        if target != "null" && !target.starts_with('{') {
            return Err("its target is not written as JSON, which this format needs".into());
        }
        let cleaned = self.targets.clean(target);
        let target = cleaned.as_deref().unwrap_or(target);
        let trace = &trial.config;
        check_trace(trace)?;

        // The format has no error numbers, so only its cost can mark a failure.
        let mut result = LoggedResult::of(trial, FAILED_COST)?;
        if self.non_finite.must_replace(trial) || result.error_no != 0 {
            result.costs = vec![FAILED_COST];
        }
        let costs = python_json::floats(result.costs);
        Ok(json::compact(&format!(
            "[{trace},{costs},{target},{arguments}]]"
        )))
    }
}

impl Writer for DatabaseWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        !self.module_indexes.contains_key(&id)
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        self.check_variant(record)?;
        let index = self.module_index(record, context, out)?;
        let target = &record.setup.target;
        let rest = match original_in(FORMAT, record) {
            Some(original) => self.repeat_rest(&record.trial, original)?,
            None if target.is_empty() => self.compose_rest(&record.trial, "null", "null")?,
            None => self.compose_rest(&record.trial, target.text().trim(), "null")?,
        };
        out.line(&format!("[{index},{rest}"));
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        self.targets.warn(summary);
        self.non_finite.warn(summary);
        if self.mixes_versions {
            summary.warn(
                "the modules are of several TVM versions, as in the files that they came from, \
                 and a TVM may refuse another's; --toolchain chooses one",
            );
        }
        if self.workloads.len() < self.module_indexes.len() {
            summary.warn(
                "a workload has several modules that TVM takes as equal: use these files \
                 read-only, since TVM would file a new workload's records under the wrong one",
            );
        }
        summary.file_name = RECORD_FILE.into();
        Ok(())
    }
}
