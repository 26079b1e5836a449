//! How the best time fell as trials came in, and whether more are likely to lower it.

/// Fewer timed trials than this say nothing about the next ones.
const TELLING_TRIALS: usize = 16;
/// A gain below this fraction is within the noise of most timings.
pub const NOISE: f64 = 0.02;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outlook {
    TooFewTrials,
    /// It came within [`NOISE`] of its best at this trial, counted from 1, and that was in the last third.
    Improving {
        at: usize,
    },
    /// The same, but earlier.
    Levelled {
        at: usize,
    },
}

/// Trials in order: each one's seconds, or `None` if it failed.
#[derive(Debug, Default)]
pub struct Curve {
    pub trials: Vec<Option<f64>>,
}

impl Curve {
    /// The timed trials, numbered from 1 among all.
    pub fn timed(&self) -> impl Iterator<Item = (usize, f64)> {
        (1..)
            .zip(&self.trials)
            .filter_map(|(number, cost)| Some((number, (*cost)?)))
    }

    /// The trials that beat all before them.
    pub fn steps(&self) -> Vec<(usize, f64)> {
        let mut steps: Vec<(usize, f64)> = self.timed().collect();
        steps.dedup_by(|later, best| later.1 >= best.1);
        steps
    }

    pub fn outlook(&self) -> Outlook {
        let steps = self.steps();
        let near_best = steps
            .last()
            .and_then(|(_, best)| steps.iter().find(|(_, cost)| *cost <= best * (1.0 + NOISE)));
        match near_best.filter(|_| self.timed().count() >= TELLING_TRIALS) {
            None => Outlook::TooFewTrials,
            Some(&(at, _)) if 3 * at > 2 * self.trials.len() => Outlook::Improving { at },
            Some(&(at, _)) => Outlook::Levelled { at },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Thirty trials of one second, but for some.
    fn curve(others: &[(usize, Option<f64>)]) -> Curve {
        let mut trials = vec![Some(1.0); 30];
        others
            .iter()
            .for_each(|&(number, cost)| trials[number - 1] = cost);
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
        assert_eq!(
            curve(&[(21, Some(0.9))]).outlook(),
            Outlook::Improving { at: 21 }
        );
        assert_eq!(
            curve(&[(20, Some(0.9))]).outlook(),
            Outlook::Levelled { at: 20 }
        );
        assert_eq!(
            curve(&[(4, Some(0.9)), (30, Some(0.89))]).outlook(),
            Outlook::Levelled { at: 4 }
        );
    }

    #[test]
    fn failures_are_no_evidence() {
        let failures: Vec<_> = (1..=15).map(|number| (2 * number, None)).collect();
        assert_eq!(curve(&failures).outlook(), Outlook::TooFewTrials);
        assert_eq!(Curve::default().outlook(), Outlook::TooFewTrials);
    }
}
