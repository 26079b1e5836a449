//! What became of an imported file. Its counts are exact, and its lists are bounded.

use super::ItemOutcome;
use crate::model::{Revision, shorten};

const LISTED_PROBLEMS: usize = 1000;
const LISTED_WARNINGS: usize = 100;
/// The most that is kept of each problem or warning.
const MESSAGE_BYTES: usize = 1000;

#[derive(Debug, Default)]
pub struct ImportReport {
    pub added: u64,
    pub duplicates: u64,
    pub relabelled: u64,
    pub refused: u64,
    /// How many different shapes await tuning, whether or not they were misses before.
    pub misses: u64,
    /// How many rows ask for a shape that is tuned already.
    pub already_tuned: u64,
    /// The line and the cause of the first refusals. Line 0 stands for the whole file.
    pub problems: Vec<(u64, String)>,
    pub warnings: Vec<String>,
    /// Whether the file is of no known format.
    pub unrecognized: bool,
    pub revision: Revision,
    /// The numbers of the records whose renewals wait for the files that follow.
    pub held_renewals: Vec<i64>,
}

impl ImportReport {
    pub(super) fn count(&mut self, line: u64, outcome: ItemOutcome) {
        match outcome {
            ItemOutcome::Added(_) => self.added += 1,
            ItemOutcome::Duplicate(_) => self.duplicates += 1,
            ItemOutcome::Relabelled(_) => self.relabelled += 1,
            ItemOutcome::Refused { reason, .. } => self.refuse(line, &reason),
        }
    }

    pub(super) fn refuse(&mut self, line: u64, reason: &str) {
        self.refused += 1;
        let reason = shorten(reason, MESSAGE_BYTES);
        self.problems.push((line, reason.into()));
        // Letting the list grow to twice its limit keeps sorting rare.
        if self.problems.len() >= 2 * LISTED_PROBLEMS {
            self.keep_first_problems();
        }
    }

    pub(super) fn refuse_file(&mut self, reason: &str) {
        self.unrecognized = true;
        self.refuse(0, reason);
    }

    pub(super) fn warn(&mut self, warning: &str) {
        if self.warnings.len() < LISTED_WARNINGS {
            self.warnings.push(shorten(warning, MESSAGE_BYTES).into());
        }
    }

    /// For a warning that ends in a command. It is never cut or left out.
    pub(super) fn warn_with_command(&mut self, warning: String) {
        self.warnings.insert(0, warning);
        self.warnings.truncate(LISTED_WARNINGS);
    }

    /// Problems come out of order, since the writer refuses a line after later ones are parsed.
    pub(super) fn keep_first_problems(&mut self) {
        self.problems.sort_by_key(|(line, _)| *line);
        self.problems.truncate(LISTED_PROBLEMS);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_refusal_is_counted_and_those_of_the_first_lines_are_listed() {
        let listed = LISTED_PROBLEMS as u64;
        let mut report = ImportReport::default();
        for line in (1..=5 * listed).rev() {
            report.refuse(line, "it is damaged");
            assert!(report.problems.len() < 2 * LISTED_PROBLEMS);
        }
        report.keep_first_problems();

        assert_eq!(report.refused, 5 * listed);
        itertools::assert_equal(report.problems.iter().map(|(line, _)| *line), 1..=listed);
    }
}
