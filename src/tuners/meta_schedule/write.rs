//! Writes the pair of files: each module once, and each record with its module's new line number.

use std::collections::{HashMap, HashSet};

use super::read::{Line, RECORD_FILE, Trace};
use crate::{
    model::{ContextId, Record, WorkloadId, json},
    text::{
        FormatError,
        lenient_json::{self, or_null, parse},
        python_json,
    },
    tuners::{
        Format,
        auto_scheduler::log::FAILED_COST,
        autotvm::log as autotvm,
        export::{NonFinite, Output, Summary, TvmTargets, Writer},
        one_file,
    },
};

pub struct PairWriter {
    targets: TvmTargets,
    non_finite: NonFinite,
    first: Option<Record>,
    mixes_versions: bool,
    lines: HashMap<ContextId, usize>,
    workloads: HashSet<WorkloadId>,
}

impl PairWriter {
    pub fn new(targets: TvmTargets) -> Self {
        Self {
            targets,
            non_finite: NonFinite::default(),
            first: None,
            mixes_versions: false,
            lines: HashMap::new(),
            workloads: HashSet::new(),
        }
    }

    /// The record's line after its first comma.
    fn body(&mut self, record: &Record) -> Result<String, FormatError> {
        let trial = &record.trial;
        let (is_own, replaces_costs) = (
            Format::MetaSchedule.wrote(record),
            self.non_finite.replaces(record),
        );
        let mended = lenient_json::mend(&trial.original);
        let (target, arguments) = match is_own {
            true => parse("record", &mended).map(|(_, (_, _, target, arguments)): Line| {
                (or_null(target), or_null(arguments))
            })?,
            false if record.setup.target.is_empty() => ("null", "null"),
            false => (record.setup.target.text().trim(), "null"),
        };
        let cleaned = self.targets.cleaned(target);
        if let Some((_, body)) = trial
            .original
            .split_once(',')
            .filter(|_| is_own && !replaces_costs)
        {
            return Ok(
                cleaned.map_or_else(|| body.into(), |cleaned| body.replacen(target, &cleaned, 1))
            );
        }
        if target != "null" && !target.starts_with('{') {
            return Err("its target is not written as JSON, which this format needs".into());
        }
        parse::<Trace>("trace", &trial.config)?;
        let (costs, error_no) = autotvm::logged_result(trial, FAILED_COST)?;
        let costs = python_json::floats(if replaces_costs || error_no != 0 {
            vec![FAILED_COST]
        } else {
            costs
        });
        Ok(json::compact(&format!(
            "[{},{costs},{},{arguments}]]",
            trial.config,
            cleaned.as_deref().unwrap_or(target)
        )))
    }
}

impl Writer for PairWriter {
    fn needs_context(&self, id: ContextId) -> bool {
        !self.lines.contains_key(&id)
    }

    fn push(
        &mut self,
        record: &Record,
        context: Option<&str>,
        out: &mut Output,
    ) -> Result<(), FormatError> {
        let workload = &record.setup.workload;
        let first = self.first.get_or_insert_with(|| record.clone());
        let variant = &first.setup.workload.variant;
        // A folder that was tuned on across an upgrade has two versions, and must still be able to come back.
        if record.source == first.source && record.line > 0 {
            self.mixes_versions |= *variant != workload.variant;
        } else {
            one_file::same(
                "TVM version and equality mode",
                "--toolchain or --source",
                variant,
                &workload.variant,
            )?;
        }
        let no_module = "it came without its module, which this format needs";
        let id = record.setup.context.as_ref().ok_or(no_module)?.id;
        if self.needs_context(id) {
            let module = context.ok_or(no_module)?;
            parse::<(String, String)>("workload line", module)?;
            out.companion
                .extend(python_json::one_line(module).bytes().chain(*b"\n"));
            self.lines.insert(id, self.lines.len());
            self.workloads.insert(workload.id);
        }
        let body = self.body(record)?;
        out.line(&format!("[{},{body}", self.lines[&id]));
        Ok(())
    }

    fn finish(self: Box<Self>, _: &mut Output, summary: &mut Summary) -> Result<(), FormatError> {
        self.targets.warn(summary);
        self.non_finite.warn(summary);
        if self.mixes_versions {
            let warning = "the modules are of several TVM versions, as in the files that they came from, and a TVM may \
                           refuse another's; --toolchain chooses one";
            summary.warnings.push(warning.into());
        }
        if self.workloads.len() < self.lines.len() {
            summary.warnings.push(
                "a workload has several modules that TVM takes as equal: use these files read-only, \
                 since TVM would file a new workload's records under the wrong one"
                    .into(),
            );
        }
        summary.file_name = RECORD_FILE.into();
        Ok(())
    }
}
