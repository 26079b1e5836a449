//! The machine that asks for suggestions, and which series are its own or may lend to it.
//!
//! These are pure functions. Series are grouped by [`Machine`], since a machine is what lends, and
//! by code, since the times of two codes cannot be compared.

use std::{cmp::Reverse, collections::HashMap, sync::Arc};

use indexmap::{IndexMap, map::Entry};
use itertools::Itertools;

use crate::{
    model::{Invalid, Machine, Revision, Target, excerpt},
    store::{Selection, Series, SeriesCounts},
};

/// The asking machine lends from this many of its other codes. Any other lends from one.
const OWN_OTHER_CODES: usize = 3;

pub struct Asker {
    pub machine: Machine,
    /// Empty for any, unless `needs_same_toolchain`.
    pub toolchain: String,
    /// Whether the tuner's configs mean nothing under another toolchain.
    pub needs_same_toolchain: bool,
    /// Empty if it is not known.
    pub code: String,
    /// By the number of the series. It need only have those of workloads that have several codes.
    pub last_turns: HashMap<i64, i64>,
}

/// One machine's series of one code of a workload.
pub struct MachineSeries {
    pub machine: Machine,
    pub series: Vec<Arc<Series>>,
    /// How many of their records did not fail.
    pub working: u64,
    pub failures: u64,
    last_turn: i64,
}

impl Asker {
    /// Fills in a missing target or toolchain. It is an error if there is more than one choice.
    ///
    /// `known` has the series of every shape of the operator, those of the workload itself first.
    pub fn completed(mut self, known: &[&Series]) -> Result<Self, Invalid> {
        let on_own_device = |series: &&Series| series.device == self.machine.device;
        let own = known.iter().copied().filter(on_own_device).collect_vec();
        let examples = if own.is_empty() { known } else { &own };
        let Some((first, others)) = examples.split_first() else {
            return Ok(self);
        };

        if self.machine.target.is_empty() {
            self.machine.target = only_target(first, others)?;
        }
        if self.needs_same_toolchain && self.toolchain.is_empty() {
            self.toolchain = only_toolchain(first, others)?;
        }
        Ok(self)
    }

    /// Fills in a missing code with the one that it stored last for the workload itself.
    pub fn with_own_code(mut self, same_shape: &[SeriesCounts]) -> Self {
        if self.code.is_empty()
            && let Some(latest) = self.own_codes(same_shape).first()
        {
            self.code = latest.code().into();
        }
        self
    }

    /// Its own among the series of the workload itself, if it has any.
    pub fn own_series(&self, same_shape: &[SeriesCounts]) -> Option<MachineSeries> {
        let mut codes = self.own_codes(same_shape).into_iter();
        codes.find(|own| own.code() == self.code)
    }

    /// Its own among the series of another shape, if some work. A code may be one shape's alone.
    pub fn own_shape(&self, all: &[SeriesCounts]) -> Option<MachineSeries> {
        self.own_codes(all).into_iter().find(|own| own.working > 0)
    }

    /// Its other codes that may lend, among the series of the workload itself. The latest is first.
    pub fn other_codes(&self, same_shape: &[SeriesCounts]) -> Vec<MachineSeries> {
        let mut codes = self.own_codes(same_shape);
        codes.retain(|own| own.code() != self.code && own.working > 0);
        codes.truncate(OWN_OTHER_CODES);
        codes
    }

    /// The machines that may lend to it, among the series of one workload.
    ///
    /// Its own records under another toolchain count as another machine's.
    pub fn other_machines(&self, all: &[SeriesCounts]) -> Vec<MachineSeries> {
        let lending = all.iter().filter(|counts| self.may_borrow(&counts.series));
        let groups = self.by_machine_and_code(lending).into_iter();
        let working = groups.filter(|group| group.working > 0);
        working.unique_by(|group| group.machine.clone()).collect()
    }

    /// Whether its machine has any of these series, under whichever code and toolchain.
    pub fn machine_has_any(&self, all: &[SeriesCounts]) -> bool {
        all.iter()
            .any(|counts| self.machine == counts.series.machine())
    }

    /// Its machine's records under any code and toolchain, if some of them failed.
    pub fn records_with_failures(
        &self,
        all: &[SeriesCounts],
        revision: Revision,
    ) -> Option<Selection> {
        let is_here = |counts: &&SeriesCounts| {
            self.machine == counts.series.machine() && self.can_use_configs_of(&counts.series)
        };
        let own = all.iter().filter(is_here).collect_vec();
        let has_failures = own.iter().any(|counts| counts.failures > 0);
        let series = own.iter().map(|counts| &*counts.series);
        has_failures.then(|| Selection::of_series(series, revision))
    }

    fn own_codes(&self, all: &[SeriesCounts]) -> Vec<MachineSeries> {
        self.by_machine_and_code(all.iter().filter(|counts| self.is_own(&counts.series)))
    }

    /// Those of its own code come first, and then the latest. Others keep their stored order.
    fn by_machine_and_code<'a>(
        &self,
        all: impl Iterator<Item = &'a SeriesCounts>,
    ) -> Vec<MachineSeries> {
        let mut groups: IndexMap<(Machine, &str), MachineSeries> = IndexMap::new();
        for counts in all {
            let series = &counts.series;
            let last_turn = self.last_turns.get(&series.seq).copied().unwrap_or(0);
            let new = MachineSeries::of(counts, last_turn);
            match groups.entry((series.machine(), &series.setup.code)) {
                Entry::Occupied(mut known) => known.get_mut().merge(new),
                Entry::Vacant(unknown) => _ = unknown.insert(new),
            }
        }
        let mut groups = groups.into_values().collect_vec();
        groups.sort_by_key(|group| {
            let has_own_code = !self.code.is_empty() && group.code() == self.code;
            Reverse((has_own_code, group.last_turn))
        });
        groups
    }

    fn is_own(&self, series: &Series) -> bool {
        self.machine == series.machine() && self.accepts_toolchain(series)
    }

    fn can_use_configs_of(&self, series: &Series) -> bool {
        !self.needs_same_toolchain || self.accepts_toolchain(series)
    }

    fn may_borrow(&self, series: &Series) -> bool {
        let target_allows = self.machine.target.same_family(&series.setup.target);
        !self.is_own(series) && self.can_use_configs_of(series) && target_allows
    }

    fn accepts_toolchain(&self, series: &Series) -> bool {
        let accepts_any = self.toolchain.is_empty() && !self.needs_same_toolchain;
        accepts_any || series.setup.toolchain == self.toolchain
    }
}

impl MachineSeries {
    pub fn selection(&self, revision: Revision) -> Selection {
        Selection::of_series(self.series.iter().map(Arc::as_ref), revision)
    }

    fn of(counts: &SeriesCounts, last_turn: i64) -> Self {
        Self {
            machine: counts.series.machine(),
            series: vec![counts.series.clone()],
            working: counts.records - counts.failures,
            failures: counts.failures,
            last_turn,
        }
    }

    fn code(&self) -> &str {
        &self.series[0].setup.code
    }

    fn merge(&mut self, other: Self) {
        self.series.extend(other.series);
        self.working += other.working;
        self.failures += other.failures;
        self.last_turn = self.last_turn.max(other.last_turn);
    }
}

/// The first series' target, if all the targets are of its family.
fn only_target(first: &Series, others: &[&Series]) -> Result<Arc<Target>, Invalid> {
    let target = &first.setup.target;
    let mut other_targets = others.iter().map(|series| &series.setup.target);
    match other_targets.find(|other| !other.same_family(target)) {
        Some(other) => Err(several("target", target.text(), other.text())),
        None => Ok(target.clone()),
    }
}

/// The first series' toolchain, if all have it.
fn only_toolchain(first: &Series, others: &[&Series]) -> Result<String, Invalid> {
    let toolchain = &first.setup.toolchain;
    let mut other_toolchains = others.iter().map(|series| &series.setup.toolchain);
    match other_toolchains.find(|other| *other != toolchain) {
        Some(other) => Err(several("toolchain", toolchain, other)),
        None => Ok(toolchain.clone()),
    }
}

fn several(field: &str, first: &str, second: &str) -> Invalid {
    let first = excerpt(first);
    let second = excerpt(second);
    let cause = format!("is required, since there are several, such as {first} and {second}");
    Invalid::new(field, cause)
}
