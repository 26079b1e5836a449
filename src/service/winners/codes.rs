//! Chooses which code of a workload competes on each machine. These are pure functions.

use std::collections::HashMap;

use crate::{
    model::{Machine, SeriesBest, Setup},
    tuners,
};

/// What the choice needs to know of a series that has records.
pub struct CodedSeries<'a> {
    pub setup: &'a Setup,
    pub machine: Machine,
    /// The latest turn of its records.
    pub last_turn: i64,
}

/// What a query says about versions. Each is empty if it says nothing.
#[derive(Clone, Copy, Default)]
pub struct Wanted<'a> {
    pub code: &'a str,
    pub toolchain: &'a str,
}

/// Of the series of one workload, those that have the code that competes on their machine.
pub fn of_competing_code<'a>(bests: &[&'a SeriesBest], wanted: Wanted) -> Vec<&'a SeriesBest> {
    keep_competing_code(bests.to_vec(), |best| CodedSeries::of(best), wanted)
}

/// As [`of_competing_code`], for anything that stands for a series.
pub fn keep_competing_code<T>(
    all: Vec<T>,
    describe: fn(&T) -> CodedSeries<'_>,
    wanted: Wanted,
) -> Vec<T> {
    let coded: Vec<CodedSeries> = all.iter().map(describe).collect();
    let competes = competing_code(&coded, wanted);
    let chosen = all.into_iter().zip(competes);
    chosen
        .filter_map(|(series, competes)| competes.then_some(series))
        .collect()
}

/// For each series, whether its code competes.
fn competing_code(all_series: &[CodedSeries], wanted: Wanted) -> Vec<bool> {
    // The series that decides for each machine, and the number of each series' machine.
    let mut deciding: Vec<&CodedSeries> = Vec::new();
    let mut machines = Vec::with_capacity(all_series.len());
    let mut numbers = HashMap::new();
    for series in all_series {
        let machine = *numbers.entry(series.scope()).or_insert(deciding.len());
        if machine == deciding.len() {
            deciding.push(series);
        } else if series.claim(wanted) > deciding[machine].claim(wanted) {
            deciding[machine] = series;
        }
        machines.push(machine);
    }

    let competes = |(series, machine): (&CodedSeries, usize)| {
        let chosen = &deciding[machine].setup.code;
        if wanted.code.is_empty() || chosen.is_empty() {
            series.setup.code == *chosen
        } else {
            series.setup.code == wanted.code
        }
    };
    all_series.iter().zip(machines).map(competes).collect()
}

impl<'a> CodedSeries<'a> {
    fn of(best: &'a SeriesBest) -> Self {
        Self {
            setup: &best.record.setup,
            machine: best.record.machine(),
            last_turn: best.recency.turn,
        }
    }

    /// One code is chosen for all the series that have the same.
    fn scope(&self) -> (&Machine, Option<&str>) {
        let needs = tuners::named(&self.setup.workload.tuner).needs();
        let toolchain = needs
            .same_toolchain
            .then_some(self.setup.toolchain.as_str());
        (&self.machine, toolchain)
    }

    /// The series with the highest claim decides.
    fn claim(&self, wanted: Wanted) -> (bool, i64) {
        let comes_first = if wanted.code.is_empty() {
            // A compiler's version can be part of a code, so an older one has a last code too.
            wanted.toolchain.is_empty() || wanted.toolchain == self.setup.toolchain
        } else {
            // Records with no code answer only while the machine has no others.
            !self.setup.code.is_empty()
        };
        (comes_first, self.last_turn)
    }
}
