//! What a trial means in both of Kernel Tuner's formats: its times, its failure, its objective.

use serde_json::value::RawValue;

use crate::model::{Trial, Verdict, json};

pub const TUNER: &str = "kernel_tuner";

/// One kind of failure, in each format's word for it.
#[derive(Clone, Copy)]
pub struct FailureWords {
    pub cache: &'static str,
    pub t4: &'static str,
}

const OTHER_FAILURE: FailureWords = FailureWords {
    cache: "ErrorConfig",
    t4: "runtime",
};

pub const FAILURES: [FailureWords; 4] = [
    FailureWords {
        cache: "InvalidConfig",
        t4: "constraints",
    },
    FailureWords {
        cache: "CompilationFailedConfig",
        t4: "compile",
    },
    FailureWords {
        cache: "RuntimeFailedConfig",
        t4: "runtime",
    },
    OTHER_FAILURE,
];

impl FailureWords {
    /// The words for why a trial failed.
    pub fn of(trial: &Trial) -> Self {
        let fits = |words: &Self| trial.error_text == words.cache || trial.error_text == words.t4;
        FAILURES.into_iter().find(fits).unwrap_or(OTHER_FAILURE)
    }
}

/// A trial that did not fail, without its config. It ranks by `time`, or else by its runs' mean.
pub fn succeeded(time: Option<f64>, mut runs: Vec<f64>) -> Trial {
    if runs.is_empty() {
        runs.extend(time);
    }
    let verdict = match time {
        Some(seconds) => Verdict::RankBy(seconds),
        None if runs.is_empty() => Verdict::Untimed,
        None => Verdict::Mean,
    };
    Trial {
        costs: runs,
        verdict,
        ..Trial::default()
    }
}

/// A trial that failed, without its config. `word` is the file's own for the failure.
pub fn failed(word: &str, runs: Vec<f64>) -> Trial {
    Trial {
        costs: runs,
        verdict: Verdict::Failed,
        error_text: word.into(),
        ..Trial::default()
    }
}

/// A warning, if the tuner was after something other than time. An objective may be a list.
pub fn objective_warning(objective: Option<&RawValue>) -> Option<String> {
    match json::compact(objective?.get()).as_str() {
        r#""time""# | r#"["time"]"# | "[]" | "null" => None,
        other => Some(format!(
            "the objective {other} is kept with each record, but is not ranked: \
             records rank by time"
        )),
    }
}
