//! The rules of `docs/matching.md` under policy `own`, applied to the plain list.

use std::collections::BTreeSet;

use super::plain::{Model, Run, Stored, TestTarget};
use crate::v1::{Match, Rank};

#[derive(Debug, Clone, Copy)]
pub struct Question {
    pub key: &'static str,
    pub target: TestTarget,
    pub device: &'static str,
    pub toolchain: &'static str,
    pub code: &'static str,
    pub rank: Rank,
}

#[derive(Debug, PartialEq)]
pub struct Hit {
    pub matched: Match,
    pub tile: u64,
    /// The winner's cost, or its config's median if it won by that.
    pub cost: Option<f64>,
    /// How often its config was timed.
    pub measurements: u64,
    pub margin: Option<f64>,
    pub caveats: Vec<String>,
}

/// A config, and the figure that it is ranked by.
#[derive(Clone, Copy)]
struct Ranked {
    tile: u64,
    cost: f64,
    timings: usize,
    is_median: bool,
}

type Records<'a> = Vec<&'a Stored>;

/// The answer at the last revision of `history`.
pub fn best(history: &[Model], question: &Question) -> Option<Hit> {
    let model = history.last().unwrap();
    let matches = match question.device {
        "" => vec![Match::Unnamed],
        _ => vec![Match::Exact, Match::Device],
    };
    let on_machine = on_machine(model, question);
    let code = competing_code(&on_machine, question)?;
    let contests = matches.iter().map(|&matched| Contest {
        history,
        question,
        on_machine: &on_machine,
        code,
        matched,
    });
    let mut timed = contests.clone().filter_map(|contest| contest.timed_hit());
    let mut untimed = contests.filter_map(|contest| contest.untimed_hit());
    timed.next().or_else(|| untimed.next())
}

fn on_machine<'a>(model: &'a Model, question: &Question) -> Records<'a> {
    let is_here = |stored: &&Stored| {
        let has_options = stored.values.target.options == question.target.options;
        stored.values.key == question.key
            && model.is_one_device(stored.device, question.device)
            && (has_options || !question.device.is_empty())
    };
    model.visible().filter(is_here).collect()
}

fn competing_code(on_machine: &[&Stored], question: &Question) -> Option<&'static str> {
    if !question.code.is_empty() {
        let has_codes = on_machine.iter().any(|it| !it.values.code.is_empty());
        return Some(if has_codes { question.code } else { "" });
    }
    let under_toolchain = on_machine.iter().filter(|it| has_toolchain(it, question));
    Some(under_toolchain.max_by_key(|it| it.turn)?.values.code)
}

fn has_toolchain(stored: &Stored, question: &Question) -> bool {
    question.toolchain.is_empty() || stored.values.toolchain == question.toolchain
}

/// The records of one code that have one match with the question.
struct Contest<'a> {
    history: &'a [Model],
    question: &'a Question,
    on_machine: &'a [&'a Stored],
    code: &'static str,
    matched: Match,
}

impl Contest<'_> {
    fn model(&self) -> &Model {
        self.history.last().unwrap()
    }

    /// The records that `then` has in series that are in use now, with the asked options or others.
    fn entered<'a>(&self, then: &'a Model, has_options: bool) -> Records<'a> {
        let series = |it: &Stored| {
            let values = &it.values;
            (
                values.key,
                values.target,
                it.device,
                values.toolchain,
                values.code,
            )
        };
        let is_entered = |stored: &&Stored| {
            stored.values.key == self.question.key
                && stored.values.code == self.code
                && has_toolchain(stored, self.question)
                && (stored.values.target.options == self.question.target.options) == has_options
                && self
                    .on_machine
                    .iter()
                    .any(|it| series(it) == series(stored))
        };
        then.visible().filter(is_entered).collect()
    }

    /// The records that the rules let compete at one revision.
    fn counted<'a>(&self, then: &'a Model) -> Records<'a> {
        let with_options = self.entered(then, true);
        let entered = self.entered(then, self.matched != Match::Device);
        let tiles: BTreeSet<u64> = entered.iter().map(|it| it.values.tile).collect();
        let mut counted = entered.clone();
        for tile in tiles {
            let trials = last_trials(&entered, tile);
            let is_out = is_failing(&trials)
                || is_failing(&last_trials(&with_options, tile))
                || then.bans.contains(&(self.question.key, tile));
            let toolchain = trials.first().map(|it| it.values.toolchain);
            counted.retain(|it| {
                let is_current =
                    it.values.run == Run::Untimed || Some(it.values.toolchain) == toolchain;
                it.values.tile != tile || (is_current && !is_out)
            });
        }
        counted
    }

    fn timed_hit(&self) -> Option<Hit> {
        let ranking = ranking(&self.counted(self.model()), self.question.rank);
        let winner = match self.question.rank {
            Rank::Stable => self.stable_winner()?,
            _ => *ranking.first()?,
        };
        let runner_up = ranking.iter().find(|other| other.tile != winner.tile);
        Some(Hit {
            cost: Some(winner.cost),
            margin: runner_up.map(|other| other.cost / winner.cost - 1.0),
            ..self.hit(winner.tile, winner.timings, self.is_old(winner.tile))
        })
    }

    fn stable_winner(&self) -> Option<Ranked> {
        let mut winner: Option<Ranked> = None;
        for then in self.history {
            let ranking = ranking(&self.counted(then), Rank::Stable);
            let stays = |it: &&Ranked| {
                it.is_median
                    && winner.is_some_and(|winner| winner.tile == it.tile)
                    && ranking[0].cost > 0.98 * it.cost
            };
            winner = ranking.iter().find(stays).or(ranking.first()).copied();
        }
        winner
    }

    /// Whether the config was never timed under the machine's latest toolchain.
    fn is_old(&self, tile: u64) -> bool {
        let named = self.on_machine.iter().map(|it| &it.values);
        let named = named.filter(|it| !it.toolchain.is_empty());
        let Some(latest) = named.max_by(|a, b| a.time.total_cmp(&b.time)) else {
            return false;
        };
        let entered = self.entered(self.model(), self.matched != Match::Device);
        !entered.iter().map(|it| &it.values).any(|it| {
            it.tile == tile && it.toolchain == latest.toolchain && matches!(it.run, Run::Timed(_))
        })
    }

    fn untimed_hit(&self) -> Option<Hit> {
        let mut untimed = self.counted(self.model());
        untimed.retain(|it| it.values.run == Run::Untimed);
        let highest = untimed.iter().map(|it| it.values.toolchain).max()?;
        untimed.retain(|it| ["", highest].contains(&it.values.toolchain));
        let winner = &untimed.iter().max_by_key(|it| it.turn)?.values;

        let is_higher = |it: &&Stored| it.values.toolchain > winner.toolchain;
        let is_old = !winner.toolchain.is_empty() && self.on_machine.iter().any(is_higher);
        Some(self.hit(winner.tile, 0, is_old))
    }

    fn hit(&self, tile: u64, timings: usize, is_old: bool) -> Hit {
        let question = self.question;
        let has_other_code = self.on_machine.iter().any(|it| it.values.code != self.code);
        let caveats = [
            ("old_toolchain", question.toolchain.is_empty() && is_old),
            ("other_code", question.code.is_empty() && has_other_code),
            (
                "unknown_code",
                !question.code.is_empty() && self.code.is_empty(),
            ),
            ("unconfirmed", timings == 1),
        ];
        let caveats = caveats.iter().filter(|(_, holds)| *holds);
        Hit {
            matched: self.matched,
            tile,
            cost: None,
            measurements: timings as u64,
            margin: None,
            caveats: caveats.map(|(word, _)| word.to_string()).collect(),
        }
    }
}

/// A config's trials under the toolchain that measured it last, the latest first.
fn last_trials<'a>(records: &[&'a Stored], tile: u64) -> Records<'a> {
    let mut trials = records.to_vec();
    trials.retain(|it| it.values.tile == tile && it.values.run != Run::Untimed);
    trials.sort_by(|a, b| b.values.time.total_cmp(&a.values.time));
    let toolchain = trials.first().map(|it| it.values.toolchain);
    trials.retain(|it| Some(it.values.toolchain) == toolchain);
    trials
}

fn is_failing(trials: &[&Stored]) -> bool {
    trials.len() >= 2 && trials[..2].iter().all(|it| it.values.run == Run::Failed)
}

/// Every timed record with its config's figure, the best first. Of those that tie, the first wins.
fn ranking(records: &[&Stored], rank: Rank) -> Vec<Ranked> {
    let timed = records.iter().filter_map(|it| match it.values.run {
        Run::Timed(cost) => Some((it.values.tile, cost)),
        _ => None,
    });
    let timed: Vec<(u64, f64)> = timed.collect();
    let mut ranking = Vec::new();
    for &(tile, cost) in &timed {
        let own = timed.iter().filter(|other| other.0 == tile);
        let costs: Vec<f64> = own.map(|other| other.1).collect();
        let is_median = rank == Rank::Median || (rank == Rank::Stable && costs.len() >= 3);
        ranking.push(Ranked {
            tile,
            timings: costs.len(),
            cost: if is_median { median(costs) } else { cost },
            is_median,
        });
    }
    if ranking.iter().any(|it| it.is_median) {
        ranking.retain(|it| it.is_median);
    }
    ranking.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    ranking
}

fn median(mut costs: Vec<f64>) -> f64 {
    costs.sort_by(f64::total_cmp);
    (costs[(costs.len() - 1) / 2] + costs[costs.len() / 2]) / 2.0
}
