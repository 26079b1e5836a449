//! The machine that asks for suggestions, and which series are its own or may lend to it.
//!
//! These are pure functions. Series are grouped by [`Machine`], since a machine is what lends.

use std::sync::Arc;

use itertools::Itertools;

use crate::{
    model::{Invalid, Machine, Revision, Target, excerpt},
    store::{Selection, Series, SeriesCounts},
};

pub struct Asker {
    pub machine: Machine,
    /// Empty for any, unless `needs_same_toolchain`.
    pub toolchain: String,
    /// Whether the tuner's configs mean nothing under another toolchain.
    pub needs_same_toolchain: bool,
}

/// One machine's series of one workload.
pub struct MachineSeries {
    pub machine: Machine,
    pub series: Vec<Arc<Series>>,
    /// How many of their records did not fail.
    pub working: u64,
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

    /// Its own among the series of one workload, if it has any.
    pub fn own_series(&self, all: &[SeriesCounts]) -> Option<MachineSeries> {
        let own = all.iter().filter(|counts| self.is_own(&counts.series));
        by_machine(own).pop()
    }

    /// The machines that may lend to it, among the series of one workload.
    ///
    /// Its own records under another toolchain count as another machine's.
    pub fn other_machines(&self, all: &[SeriesCounts]) -> Vec<MachineSeries> {
        let lending = all.iter().filter(|counts| self.may_borrow(&counts.series));
        let mut machines = by_machine(lending);
        machines.retain(|machine| machine.working > 0);
        machines
    }

    fn is_own(&self, series: &Series) -> bool {
        self.machine == series.machine() && self.accepts_toolchain(series)
    }

    fn may_borrow(&self, series: &Series) -> bool {
        let toolchain_allows = !self.needs_same_toolchain || self.accepts_toolchain(series);
        let target_allows = self.machine.target.same_family(&series.setup.target);
        !self.is_own(series) && toolchain_allows && target_allows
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

    fn add(&mut self, counts: &SeriesCounts) {
        self.series.push(counts.series.clone());
        self.working += counts.records - counts.failures;
    }
}

/// The machines are in the order of their first series.
fn by_machine<'a>(all: impl Iterator<Item = &'a SeriesCounts>) -> Vec<MachineSeries> {
    let mut machines: Vec<MachineSeries> = Vec::new();
    for counts in all {
        let machine = counts.series.machine();
        match machines.iter_mut().find(|known| known.machine == machine) {
            Some(known) => known.add(counts),
            None => {
                let mut new = MachineSeries {
                    machine,
                    series: Vec::new(),
                    working: 0,
                };
                new.add(counts);
                machines.push(new);
            }
        }
    }
    machines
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
