//! One run of a config, as the tuner reported it.
//!
//! Its status and its cost are settled here, once, so no query has to know the placeholder times
//! that tuners write for failures.

use super::{invalid::last_bytes, limits::ERROR_TEXT_BYTES};

/// Tuners write this many seconds, or more, in place of a failed trial's time.
const PLACEHOLDER_SECONDS: f64 = 1e9;

/// A better status sorts first. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Timed = 0,
    Untimed = 1,
    Failed = 2,
}

/// What the tuner itself said about a trial, beyond its error number.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Verdict {
    /// Rank it by the mean of its costs.
    #[default]
    Mean,
    /// Rank it by these seconds, the tuner's own figure.
    RankBy(f64),
    /// It won, but the format keeps no time.
    Untimed,
    Failed,
}

/// A trial's own values, exactly as they came. Times are seconds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trial {
    /// JSON text. Where it is a slice of `original`, it takes no extra space on disk.
    pub config: String,
    pub costs: Vec<f64>,
    pub verdict: Verdict,
    pub error_no: i32,
    pub error_text: String,
    pub trial_time: Option<f64>,
    pub timestamp: Option<f64>,
    /// The tuner's own text for this record, with no line ending; empty if it came as fields.
    pub original: String,
}

impl Trial {
    /// The size of its config, error text and costs together. Its original is not counted.
    pub fn field_bytes(&self) -> usize {
        self.config.len() + self.error_text.len() + size_of_val(self.costs.as_slice())
    }

    /// The seconds that it ranks by. Only a timed trial has them.
    pub fn mean_cost(&self) -> Option<f64> {
        let cost = match self.verdict {
            Verdict::Mean => self.costs.iter().sum::<f64>() / self.costs.len() as f64,
            Verdict::RankBy(cost) => cost,
            Verdict::Untimed | Verdict::Failed => return None,
        };
        let has_real_times = is_real_time(cost) && self.costs.iter().copied().all(is_real_time);
        (self.error_no == 0 && has_real_times).then_some(cost)
    }

    pub fn status(&self) -> Status {
        match self.mean_cost() {
            Some(_) => Status::Timed,
            None if self.verdict == Verdict::Untimed && self.error_no == 0 => Status::Untimed,
            None => Status::Failed,
        }
    }

    /// Of a text that is over the limit, it keeps the end.
    pub fn set_error_text(&mut self, text: &str) {
        self.error_text = last_bytes(text, ERROR_TEXT_BYTES).into();
    }

    /// The numbers that count towards a record's id, as the bytes that are hashed.
    ///
    /// A failure's costs do not count, since each format spells them in its own way.
    pub(super) fn identity_numbers(&self) -> Vec<u8> {
        let mean_cost = self.mean_cost();
        let mut bytes = Vec::with_capacity(32 + 8 * self.costs.len());
        bytes.push(self.status() as u8);
        bytes.extend(self.error_no.to_le_bytes());
        push_optional(&mut bytes, self.trial_time);
        push_optional(&mut bytes, self.timestamp);
        push_optional(&mut bytes, mean_cost);
        if mean_cost.is_some() {
            bytes.extend(self.costs.iter().flat_map(|cost| cost.to_le_bytes()));
        }
        bytes
    }
}

fn is_real_time(seconds: f64) -> bool {
    seconds > 0.0 && seconds < PLACEHOLDER_SECONDS
}

/// Adds a byte that says whether the number is known, and then the number or else zero.
fn push_optional(bytes: &mut Vec<u8>, number: Option<f64>) {
    let (flag, number) = match number {
        // Adding zero turns -0 into 0.
        Some(number) if !number.is_nan() => (1, number + 0.0),
        _ => (0, 0.0),
    };
    bytes.push(flag);
    bytes.extend(number.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trial(costs: &[f64], verdict: Verdict) -> Trial {
        Trial {
            costs: costs.into(),
            verdict,
            ..Trial::default()
        }
    }

    #[test]
    fn only_real_times_are_timed() {
        assert_eq!(trial(&[0.1, 0.3], Verdict::Mean).mean_cost(), Some(0.2));
        for costs in [
            &[][..],
            &[0.0],
            &[-1.0, 5.0],
            &[f64::NAN],
            &[f64::INFINITY],
            &[1e9, 0.1],
        ] {
            let status = trial(costs, Verdict::Mean).status();
            assert_eq!(status, Status::Failed, "{costs:?}");
        }
    }

    #[test]
    fn an_error_number_fails_a_trial_that_has_times() {
        let mut failed = trial(&[0.1], Verdict::Mean);
        failed.error_no = 4;
        assert_eq!(failed.status(), Status::Failed);
    }

    #[test]
    fn the_tuners_verdict_overrides_the_mean() {
        assert_eq!(trial(&[], Verdict::Untimed).status(), Status::Untimed);
        assert_eq!(trial(&[0.1], Verdict::RankBy(0.5)).mean_cost(), Some(0.5));
    }
}
