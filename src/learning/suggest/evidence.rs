//! The records that suggestions are drawn from.

use std::{collections::HashSet, f64::consts::LN_10};

use crate::{
    learning::{
        knobs::{KnobReader, parse_config},
        likeness::Likeness,
        timings::{Timings, WorkingRecord},
    },
    model::ConfigId,
};

/// All that is known about one workload on the machine that asks.
#[derive(Default)]
pub struct Evidence {
    /// What the asking machine measured for this workload.
    pub own: Timings,
    /// Every config that it tried, which may be more than `own` holds.
    pub tried: HashSet<ConfigId>,
    /// Configs that are banned, or failing on the asking machine under whichever code.
    pub barred: HashSet<ConfigId>,
    /// Other machines' records of this workload, and the asking machine's of other codes.
    pub machines: Vec<Donor>,
    /// Records of other shapes of its operator, nearest first.
    pub shapes: Vec<Donor>,
    /// Records of the same shapes under other hashes, which may be of another computation.
    pub other_hashes: Vec<Donor>,
}

impl Evidence {
    pub(super) fn may_suggest(&self, config: ConfigId) -> bool {
        !self.tried.contains(&config) && !self.barred.contains(&config)
    }
}

/// One machine's records of one shape and code, and how far they are from what is asked.
#[derive(Debug)]
pub struct Donor {
    pub timings: Timings,
    /// In doublings; 0 for the workload itself.
    pub shape_distance: f64,
    pub likeness: Likeness,
    /// Whether it is the asking machine, under the asking toolchain.
    pub is_own: bool,
}

impl Donor {
    /// The log slowdown that a failure here counts as: its slowest config's, and at least tenfold.
    pub(super) fn failure_slowdown(&self, reader: &dyn KnobReader) -> f64 {
        let log_slowdowns = self.lendable(reader).map(|lent| lent.log_slowdown);
        log_slowdowns.fold(LN_10, f64::max)
    }

    /// Its records whose configs ran and choose something.
    pub(super) fn lendable(
        &self,
        reader: &dyn KnobReader,
    ) -> impl Iterator<Item = WorkingRecord<'_>> {
        self.timings.working().filter(|working| {
            let config = parse_config(&working.record.trial.config);
            !reader.is_empty(&config)
        })
    }
}
