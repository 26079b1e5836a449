//! Whether a row's kernel worked, and how long it took. A wrong kernel may well be the fastest.

use super::columns::{self, ERRORS, Row, TIME};
use crate::{
    model::{Trial, Verdict},
    text::FormatError,
};

pub const MICROS_PER_SECOND: f64 = 1e6;
/// The shares of wrong elements that aiter's tuners allow, unless they are told otherwise.
const GEMM_LIMIT: f64 = 0.05;
const MOE_LIMIT: f64 = 0.10;
/// The share that is allowed to a row that somebody has already chosen as a winner.
const WINNER_LIMIT: f64 = 0.5;

const WRONG_OUTPUT: i32 = 1;
const DID_NOT_RUN: i32 = 2;
const TOO_SLOW: i32 = 3;

pub fn error_name(number: i32) -> Option<&'static str> {
    match number {
        WRONG_OUTPUT => Some("wrong output"),
        DID_NOT_RUN => Some("did not run"),
        TOO_SLOW => Some("too slow"),
        _ => None,
    }
}

pub struct Outcome {
    /// It is 0 if the row has no time.
    micros: f64,
    /// The largest share of wrong elements that the row states.
    wrong: f64,
    tuners_limit: f64,
}

impl Outcome {
    /// The row's cells must be clean.
    pub fn of(row: &Row, is_moe: bool) -> Result<Self, FormatError> {
        let mut wrong: f64 = 0.0;
        for cell in ERRORS.iter().filter_map(|name| columns::cell(row, name)) {
            wrong = wrong.max(match cell.strip_suffix('%') {
                Some(percent) => percent.parse::<f64>()? / 100.0,
                None => cell.parse()?,
            });
        }
        // In other columns `nan` stands for an empty cell. As a time it is a failure.
        let time = row.get(TIME).filter(|cell| !cell.is_empty());
        let time = time.map_or("0", String::as_str);
        Ok(Self {
            micros: time
                .parse()
                .map_err(|_| format!("{TIME} is {time}, not a time"))?,
            wrong,
            tuners_limit: if is_moe { MOE_LIMIT } else { GEMM_LIMIT },
        })
    }

    /// Whether it has failed as a candidate, and would stand as a winner.
    pub fn is_doubtful(&self) -> bool {
        let has_run = self.micros >= 0.0 && self.micros.is_finite();
        has_run && self.wrong > self.tuners_limit && self.wrong <= WINNER_LIMIT
    }

    /// A trial with no config or text.
    pub fn trial(&self, is_winner: bool) -> Trial {
        let limit = if is_winner {
            WINNER_LIMIT
        } else {
            self.tuners_limit
        };
        let seconds = self.micros / MICROS_PER_SECOND;
        if self.micros < 0.0 || self.micros.is_nan() {
            failure(
                DID_NOT_RUN,
                "the kernel is not supported, or it crashed".into(),
            )
        } else if self.micros.is_infinite() {
            failure(TOO_SLOW, "the kernel took too long".into())
        } else if self.wrong > limit {
            let (wrong, limit) = (100.0 * self.wrong, 100.0 * limit);
            let text = format!("{wrong:.1}% of the output is wrong, and the limit is {limit:.0}%");
            Trial {
                // A failure's costs are no part of its id, so this keeps two wrong runs apart.
                trial_time: Some(seconds),
                ..failure(WRONG_OUTPUT, text)
            }
        } else if self.micros == 0.0 {
            Trial {
                verdict: Verdict::Untimed,
                ..Trial::default()
            }
        } else {
            Trial {
                costs: vec![seconds],
                ..Trial::default()
            }
        }
    }
}

fn failure(error_no: i32, error_text: String) -> Trial {
    Trial {
        verdict: Verdict::Failed,
        error_no,
        error_text,
        ..Trial::default()
    }
}
