//! What a trial means in both of Kernel Tuner's formats: its times and its failure.

use super::objectives::{self, Score};
use crate::{
    model::{Trial, Verdict, shorten},
    text::lenient_json::quoted,
};

pub const TUNER: &str = "kernel_tuner";
/// The name of the measurement that records rank by, and the usual objective.
pub const TIME: &str = "time";
/// The member in which newer versions say why a trial failed.
pub const ERROR_MEMBER: &str = "__error__";
/// The member in which tunedb keeps the caller's key, for a file that states none.
pub const WORKLOAD_MEMBER: &str = "workload";
/// T4's word for a trial whose output was wrong.
pub const WRONG_RESULT: &str = "correctness";
/// How the error text of a trial with only a score starts. The Python adapter looks for it too.
const UNRANKED_START: &str = "no time: ";
/// How much of that text may be names from the file.
const MEASURED_BYTES: usize = 200;

/// One kind of failure, in each format's word for it.
#[derive(Clone, Copy)]
pub struct FailureWords {
    pub cache: &'static str,
    pub t4: &'static str,
}

pub const OTHER_FAILURE: FailureWords = FailureWords {
    cache: "ErrorConfig",
    t4: "runtime",
};

const FAILURES: [FailureWords; 6] = [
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
    // A cache has no words of its own for these.
    FailureWords {
        t4: WRONG_RESULT,
        ..OTHER_FAILURE
    },
    FailureWords {
        t4: "timeout",
        ..OTHER_FAILURE
    },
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

/// A trial that ran and was not timed, without its config.
///
/// It is one trial of many and no winner, so it is stored as failed. A miss then quotes the reason.
pub fn unranked(objectives: &[String], scores: &[Score]) -> Trial {
    let measured = match (objectives::other_than(TIME, objectives), scores.first()) {
        (Some(others), _) => format!("its objective is {others}"),
        (None, Some(score)) => format!("it measured {}", quoted(&score.name)),
        (None, None) => "it measured nothing".into(),
    };
    let measured = shorten(&measured, MEASURED_BYTES);
    let reason = format!("{UNRANKED_START}{measured}, and only times are ranked");
    failed(&reason, Vec::new())
}

/// Whether a trial is stored as failed only because it has a score in place of a time.
pub fn is_unranked(trial: &Trial) -> bool {
    trial.error_text.starts_with(UNRANKED_START) && !trial.original.is_empty()
}

/// The cache's word for a failure, if that is what this JSON is.
pub fn failure_word(json: &str) -> Option<&'static str> {
    let mut words = FAILURES.iter().map(|words| words.cache);
    words.find(|word| *word == json.trim_matches('"'))
}
