//! Adds up what an import did over all of its files, and shows each problem once.

use std::{collections::BTreeMap, io};

use serde::Serialize;

use super::find::InputFile;
use crate::{cli::output, tuners::unread::UnreadKind, wire::pb};

/// How many problems, and how many warnings, people are shown at a time. `--json` has them all.
const MOST_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct ImportTotals {
    added: u64,
    duplicates: u64,
    relabelled: u64,
    pub refused: u64,
    /// The server explains only so many refusals, so there may be fewer of these than `refused`.
    problems: Vec<FileProblem>,
    /// Files in a folder that are not tuning files, or are backups.
    skipped: Vec<String>,
    /// How many of those are backups.
    #[serde(skip)]
    leftovers: usize,
    /// How many are of each kind that is known and not read.
    #[serde(skip)]
    unread: BTreeMap<UnreadKind, u64>,
    warnings: Vec<String>,
    pub revision: u64,
    pub dry_run: bool,
    #[serde(skip)]
    shown: ShownCounts,
}

/// How much of a report has been shown already.
#[derive(Default)]
struct ShownCounts {
    problems: usize,
    refused: u64,
    warnings: usize,
}

#[derive(Serialize)]
struct FileProblem {
    file: String,
    /// 0 if the problem is with the whole file.
    line: u64,
    reason: String,
}

impl ImportTotals {
    pub fn add(&mut self, file: &InputFile, response: pb::ImportLogResponse) {
        let name = file.name();
        self.revision = self.revision.max(response.revision());
        if response.unrecognized && file.in_folder {
            let problem = response.problems.first();
            let kind = problem.and_then(|problem| UnreadKind::with_reason(&problem.reason));
            return self.add_skipped(name, kind);
        }
        self.added += response.added;
        self.duplicates += response.duplicates;
        self.relabelled += response.relabelled;
        self.refused += response.refused;
        for problem in response.problems {
            self.problems.push(FileProblem {
                file: name.clone(),
                line: problem.line,
                reason: problem.reason,
            });
        }
        for warning in response.warnings {
            self.warnings.push(format!("{name}: {warning}"));
        }
    }

    pub fn add_skipped(&mut self, file: String, kind: Option<UnreadKind>) {
        self.skipped.push(file);
        if let Some(kind) = kind {
            *self.unread.entry(kind).or_default() += 1;
        }
    }

    pub fn add_leftovers(&mut self, files: Vec<String>) {
        self.leftovers += files.len();
        self.skipped.extend(files);
    }

    /// A pattern such as `configs/*` names each backup, and right after its original.
    pub fn warn_of_named_leftover(&mut self, file: &InputFile) {
        self.warnings.push(format!(
            "{}: this looks like a backup, which can outrank its original; \
             to pass over backups, name the folder",
            file.name()
        ));
    }

    pub fn add_unreadable(&mut self, file: String, error: &io::Error) {
        self.refused += 1;
        self.problems.push(FileProblem {
            file,
            line: 0,
            reason: format!("cannot be read: {error}"),
        });
    }

    /// Shows the warnings and problems that came since it was last called.
    pub fn show_new_problems(&mut self) {
        let warnings = &self.warnings[self.shown.warnings..];
        for warning in warnings.iter().take(MOST_SHOWN) {
            output::warning(warning);
        }
        let problems = &self.problems[self.shown.problems..];
        for problem in problems.iter().take(MOST_SHOWN) {
            let location = output::file_and_line(&problem.file, problem.line);
            output::note(format_args!("{location}: {}", problem.reason));
        }
        note_how_many_more(warnings.len() as u64, "warnings");
        note_how_many_more(self.refused - self.shown.refused, "refusals");

        self.shown = ShownCounts {
            problems: self.problems.len(),
            refused: self.refused,
            warnings: self.warnings.len(),
        };
    }

    /// Explains the skipped files, with one line for each kind.
    pub fn show_unread_kinds(&self) {
        for (kind, &count) in &self.unread {
            let files = output::count(count, "file");
            output::note(format_args!("skipped {files}: {}", kind.explanation()));
        }
    }

    pub fn summary(&self) -> String {
        let mut text = format!(
            "added {}, duplicates {}, relabelled {}, refused {}",
            self.added, self.duplicates, self.relabelled, self.refused
        );
        let of_other_kinds = self.skipped.len() - self.leftovers;
        if of_other_kinds > 0 {
            let files = output::count(of_other_kinds as u64, "file");
            text += &format!("; skipped {files} of other kinds");
        }
        if self.leftovers > 0 {
            let backups = output::count(self.leftovers as u64, "backup");
            text += &format!("; skipped {backups} (name one to import it)");
        }
        if self.dry_run {
            text += " (dry run: nothing was stored)";
        }
        text
    }
}

fn note_how_many_more(total: u64, what: &str) {
    let not_shown = total.saturating_sub(MOST_SHOWN as u64);
    if not_shown > 0 {
        output::note(format_args!("... and {not_shown} more {what}; see --json"));
    }
}
