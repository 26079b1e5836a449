//! How the best time fell as trials came in, and whether more trials are likely to lower it.

/// Fewer timed trials than this say nothing about the next ones.
const MIN_TIMED_TRIALS: usize = 16;
/// A gain below this fraction is within the noise of most timings.
pub const NOISE: f64 = 0.02;

/// Whether more tuning is likely to help.
///
/// `at` is the first trial, counted from 1, that came within [`NOISE`] of the best.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    TooFewTrials,
    /// That trial is in the last third.
    Improving {
        at: usize,
    },
    /// That trial is in the first two thirds.
    Levelled {
        at: usize,
    },
}

#[derive(Debug, Default)]
pub struct Curve {
    /// Each trial's seconds in order, or `None` if it failed.
    pub trials: Vec<Option<f64>>,
}

impl Curve {
    /// The number and cost of each timed trial. Trials are numbered from 1, failed ones included.
    pub fn timed(&self) -> impl Iterator<Item = (usize, f64)> {
        let numbered = (1..).zip(&self.trials);
        numbered.filter_map(|(number, cost)| cost.map(|cost| (number, cost)))
    }

    /// The number and cost of each trial that beat all before it.
    pub fn steps(&self) -> Vec<(usize, f64)> {
        let mut steps = Vec::new();
        let mut lowest_so_far = f64::INFINITY;
        for (number, cost) in self.timed() {
            if cost < lowest_so_far {
                steps.push((number, cost));
                lowest_so_far = cost;
            }
        }
        steps
    }

    pub fn outlook(&self) -> Outlook {
        if self.timed().count() < MIN_TIMED_TRIALS {
            return Outlook::TooFewTrials;
        }
        let Some(at) = self.last_real_gain() else {
            return Outlook::TooFewTrials;
        };
        let is_in_last_third = 3 * at > 2 * self.trials.len();
        if is_in_last_third {
            Outlook::Improving { at }
        } else {
            Outlook::Levelled { at }
        }
    }

    /// The number of the first trial that no later one beat by more than noise.
    fn last_real_gain(&self) -> Option<usize> {
        let steps = self.steps();
        let &(_, final_cost) = steps.last()?;
        let good_enough = final_cost * (1.0 + NOISE);
        let (number, _) = steps.into_iter().find(|(_, cost)| *cost <= good_enough)?;
        Some(number)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Thirty trials of one second each, except for these, which are numbered from 1.
    fn curve(exceptions: &[(usize, Option<f64>)]) -> Curve {
        let mut trials = vec![Some(1.0); 30];
        for &(number, cost) in exceptions {
            trials[number - 1] = cost;
        }
        Curve { trials }
    }

    #[test]
    fn a_step_is_a_trial_that_beats_all_before_it() {
        let curve = curve(&[
            (1, None),
            (5, Some(0.5)),
            (6, Some(0.7)),
            (7, Some(0.5)),
            (9, Some(0.4)),
        ]);
        assert_eq!(curve.steps(), [(2, 1.0), (5, 0.5), (9, 0.4)]);
    }

    #[test]
    fn only_a_real_gain_in_the_last_third_is_improvement() {
        let late = curve(&[(21, Some(0.9))]);
        assert_eq!(late.outlook(), Outlook::Improving { at: 21 });

        let early = curve(&[(20, Some(0.9))]);
        assert_eq!(early.outlook(), Outlook::Levelled { at: 20 });

        let late_but_noise = curve(&[(4, Some(0.9)), (30, Some(0.89))]);
        assert_eq!(late_but_noise.outlook(), Outlook::Levelled { at: 4 });
    }

    #[test]
    fn failures_are_no_evidence() {
        let failures: Vec<_> = (1..=15).map(|number| (2 * number, None)).collect();
        assert_eq!(curve(&failures).outlook(), Outlook::TooFewTrials);
        assert_eq!(Curve::default().outlook(), Outlook::TooFewTrials);
    }
}
