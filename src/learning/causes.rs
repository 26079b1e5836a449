//! Groups failed trials by what went wrong.
//!
//! Two failures have one cause if they have the same error number, and the last lines of their
//! error texts differ only in numbers.

use std::{cmp::Reverse, collections::HashMap};

use crate::model::{Trial, last_line, shorten};

const EXAMPLE_BYTES: usize = 200;

#[derive(Debug, PartialEq, Eq)]
pub struct Cause {
    /// What the error number means; empty if there is none.
    pub kind: String,
    /// The last line of the first such trial's error text; may be empty.
    pub example: String,
    pub trials: u64,
}

/// What the failures of one cause have in common.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CauseKey {
    error_number: i32,
    words: String,
}

#[derive(Debug, Default)]
pub struct Causes(HashMap<CauseKey, Cause>);

impl Causes {
    /// Counts a failed trial. `error_name` is what the tuner calls its error number.
    pub fn add(&mut self, trial: &Trial, error_name: Option<&str>) {
        let example = shorten(last_line(&trial.error_text), EXAMPLE_BYTES);
        let key = CauseKey {
            error_number: trial.error_no,
            words: without_numbers(&example),
        };
        let cause = self.0.entry(key).or_insert_with(|| Cause {
            kind: kind(trial.error_no, error_name, &example),
            example: example.into(),
            trials: 0,
        });
        cause.trials += 1;
    }

    /// The most frequent first.
    pub fn ranked(&self) -> Vec<&Cause> {
        let mut causes: Vec<&Cause> = self.0.values().collect();
        causes.sort_by_key(|cause| (Reverse(cause.trials), &cause.kind, &cause.example));
        causes
    }
}

fn kind(error_number: i32, error_name: Option<&str>, example: &str) -> String {
    match (error_number, error_name) {
        (0, _) if example.is_empty() => "no usable time".into(),
        (0, _) => String::new(),
        (_, Some(name)) => name.into(),
        (_, None) => format!("error {error_number}"),
    }
}

/// Leaves out the words that hold a digit: sizes, addresses and the names of temporary files.
fn without_numbers(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    let has_digit = |word: &str| word.bytes().any(|byte| byte.is_ascii_digit());
    words.filter(|word| !has_digit(word)).collect()
}
