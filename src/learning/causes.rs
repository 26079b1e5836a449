//! Failed trials, grouped by what went wrong.

use std::collections::HashMap;

use crate::model::{Trial, last_line, shorten};

const TEXT_BYTES: usize = 200;

#[derive(Debug, PartialEq, Eq)]
pub struct Cause {
    /// What the error number means; empty if there is none.
    pub kind: String,
    /// The last line of the first such trial's error text; may be empty.
    pub example: String,
    pub trials: u64,
}

#[derive(Debug, Default)]
pub struct Causes(HashMap<(i32, String), Cause>);

impl Causes {
    /// `error_name` is what the tuner calls the trial's error number.
    pub fn add(&mut self, trial: &Trial, error_name: Option<&str>) {
        let example = shorten(last_line(&trial.error_text), TEXT_BYTES);
        let cause = self
            .0
            .entry((trial.error_no, without_numbers(&example)))
            .or_insert_with(|| {
                let kind = match trial.error_no {
                    0 if example.is_empty() => "no usable time".into(),
                    0 => String::new(),
                    number => error_name.map_or(format!("error {number}"), Into::into),
                };
                Cause {
                    kind,
                    example: example.into(),
                    trials: 0,
                }
            });
        cause.trials += 1;
    }

    /// The most frequent first.
    pub fn ranked(&self) -> Vec<&Cause> {
        let mut causes: Vec<&Cause> = self.0.values().collect();
        causes.sort_by_key(|cause| (std::cmp::Reverse(cause.trials), &cause.kind, &cause.example));
        causes
    }
}

/// Messages of one cause differ in sizes, addresses and temporary names: the words that hold a digit.
fn without_numbers(text: &str) -> String {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
        .collect()
}
