//! What an import did, over all of its files.

use std::io;

use serde::Serialize;

use super::find::Found;
use crate::{cli::output, wire::pb};

/// How many problems and warnings are shown to people at a time; `--json` has the rest.
const SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct Report {
    added: u64,
    duplicates: u64,
    relabelled: u64,
    pub refused: u64,
    problems: Vec<Problem>,
    /// Files in a folder that are not tuning files.
    skipped: Vec<String>,
    warnings: Vec<String>,
    revision: u64,
    pub dry_run: bool,
    #[serde(skip)]
    shown: Shown,
}

#[derive(Default)]
struct Shown {
    problems: usize,
    refused: u64,
    warnings: usize,
}

#[derive(Serialize)]
struct Problem {
    file: String,
    line: u64,
    reason: String,
}

impl Report {
    pub fn add(&mut self, file: &Found, response: pb::ImportLogResponse) {
        let name = file.name();
        self.revision = self.revision.max(response.revision());
        if response.unrecognized && file.in_folder {
            return self.skipped.push(name);
        }
        self.added += response.added;
        self.duplicates += response.duplicates;
        self.relabelled += response.relabelled;
        self.refused += response.refused;
        let problem = |pb::Problem { line, reason }| Problem {
            file: name.clone(),
            line,
            reason,
        };
        self.problems
            .extend(response.problems.into_iter().map(problem));
        self.warnings.extend(
            response
                .warnings
                .iter()
                .map(|warning| format!("{name}: {warning}")),
        );
    }

    pub fn add_unreadable(&mut self, file: String, error: &io::Error) {
        self.refused += 1;
        self.problems.push(Problem {
            file,
            line: 0,
            reason: format!("cannot be read: {error}"),
        });
    }

    /// Shows the warnings and problems that came since it was last called.
    pub fn show_news(&mut self) {
        let now = Shown {
            problems: self.problems.len(),
            refused: self.refused,
            warnings: self.warnings.len(),
        };
        let shown = std::mem::replace(&mut self.shown, now);
        let (warnings, problems) = (
            &self.warnings[shown.warnings..],
            &self.problems[shown.problems..],
        );
        warnings
            .iter()
            .take(SHOWN)
            .for_each(|warning| output::note(format_args!("warning: {warning}")));
        for Problem { file, line, reason } in problems.iter().take(SHOWN) {
            output::note(if *line > 0 {
                format!("{file}:{line}: {reason}")
            } else {
                format!("{file}: {reason}")
            });
        }
        for (count, what) in [
            (warnings.len() as u64, "warnings"),
            (self.refused - shown.refused, "refusals"),
        ] {
            if count > SHOWN as u64 {
                output::note(format_args!(
                    "... and {} more {what}; see --json",
                    count - SHOWN as u64
                ));
            }
        }
    }

    pub fn summary(&self) -> String {
        let Self {
            added,
            duplicates,
            relabelled,
            refused,
            skipped,
            ..
        } = self;
        let mut text = format!(
            "added {added}, duplicates {duplicates}, relabelled {relabelled}, refused {refused}"
        );
        if !skipped.is_empty() {
            text += &format!(
                "; skipped {} of other kinds",
                output::count(skipped.len() as u64, "file")
            );
        }
        if self.dry_run {
            text + " (dry run: nothing was stored)"
        } else {
            text
        }
    }
}
