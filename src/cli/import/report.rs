//! Adds up what an import did over all of its files, and shows each problem once.

use std::io;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::{
    find::InputFile,
    skipped::{SkipKind, Skipped},
};
use crate::{cli::output, wire::pb};

/// How many problems, and how many warnings, people are shown at a time. `--json` has them all.
const MOST_SHOWN: usize = 20;

#[derive(Default, Serialize)]
pub struct ImportTotals {
    added: u64,
    duplicates: u64,
    relabelled: u64,
    pub refused: u64,
    /// The shapes that lists of untuned shapes have made misses, and their other rows.
    misses: u64,
    already_tuned: u64,
    /// The server explains only so many refusals, so there may be fewer of these than `refused`.
    problems: Vec<FileProblem>,
    #[serde(flatten)]
    pub skipped: Skipped,
    warnings: Vec<FileWarning>,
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

struct FileWarning {
    file: String,
    text: String,
}

impl Serialize for FileWarning {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{}: {}", self.file, self.text))
    }
}

impl ImportTotals {
    pub fn add(&mut self, file: &InputFile, response: pb::ImportLogResponse) {
        let name = file.name();
        self.revision = self.revision.max(response.revision());
        if response.unrecognized && file.in_folder {
            let reason = response.problems.first().map(|problem| &*problem.reason);
            let kind = SkipKind::of_refusal(&file.path, reason.unwrap_or_default());
            return self.skipped.add(name, kind);
        }
        self.added += response.added;
        self.duplicates += response.duplicates;
        self.relabelled += response.relabelled;
        self.refused += response.refused;
        self.misses += response.misses;
        self.already_tuned += response.already_tuned;
        for problem in response.problems {
            self.problems.push(FileProblem {
                file: name.clone(),
                line: problem.line,
                reason: problem.reason,
            });
        }
        for text in response.warnings {
            let file = name.clone();
            self.warnings.push(FileWarning { file, text });
        }
    }

    /// Whether the input held nothing at all that the database has now.
    pub fn has_stored_nothing(&self) -> bool {
        let listed = self.misses + self.already_tuned;
        self.added + self.duplicates + self.relabelled + listed == 0
    }

    /// A pattern such as `configs/*` names each backup, and right after its original.
    pub fn warn_of_named_leftover(&mut self, file: &InputFile) {
        let text = "this looks like a backup, which can outrank its original; \
                    to pass over backups, name the folder";
        self.warnings.push(FileWarning {
            file: file.name(),
            text: text.into(),
        });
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
        let warnings = self.warnings[self.shown.warnings..].iter();
        let warnings = grouped(warnings.map(|warning| (&*warning.file, 0, &*warning.text)));
        for group in warnings.iter().take(MOST_SHOWN) {
            output::warning(&group.line);
        }
        let problems = self.problems[self.shown.problems..].iter();
        let problems = grouped(problems.map(|own| (&*own.file, own.line, &*own.reason)));
        let mut explained = 0;
        for group in problems.iter().take(MOST_SHOWN) {
            output::note(&group.line);
            explained += group.count;
        }
        note_how_many_more(warnings.len().saturating_sub(MOST_SHOWN) as u64, "warnings");
        let refused = self.refused - self.shown.refused;
        note_how_many_more(refused.saturating_sub(explained), "refusals");

        self.shown = ShownCounts {
            problems: self.problems.len(),
            refused: self.refused,
            warnings: self.warnings.len(),
        };
    }

    pub fn summary(&self) -> String {
        let mut text = format!(
            "added {}, duplicates {}, relabelled {}, refused {}",
            self.added, self.duplicates, self.relabelled, self.refused
        );
        if self.misses + self.already_tuned > 0 {
            text += &format!(
                ", misses {}, already tuned {}",
                self.misses, self.already_tuned
            );
        }
        text += &self.skipped.summary();
        if self.dry_run {
            text += " (dry run: nothing was stored)";
        }
        text
    }
}

/// Messages that are shown as one.
struct Group {
    line: String,
    count: u64,
}

/// Joins equal messages about whole files, so that they do not crowd out the others.
///
/// Each message is a file, a line or 0, and a text.
fn grouped<'a>(messages: impl Iterator<Item = (&'a str, u64, &'a str)>) -> Vec<Group> {
    let mut groups = IndexMap::new();
    for (position, (file, line, text)) in messages.enumerate() {
        let alone = (line > 0).then_some(position);
        let (_, _, count) = groups.entry((text, alone)).or_insert((file, line, 0));
        *count += 1;
    }
    let group = |((text, _), (file, line, count))| {
        let mut location = output::file_and_line(file, line);
        if count > 1 {
            location += &format!(" and {}", output::count(count - 1, "more file"));
        }
        let line = format!("{location}: {text}");
        Group { line, count }
    };
    groups.into_iter().map(group).collect()
}

fn note_how_many_more(not_shown: u64, what: &str) {
    if not_shown > 0 {
        output::note(format_args!("... and {not_shown} more {what}; see --json"));
    }
}
