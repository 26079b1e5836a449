//! The profile of one operator: what its watched records agree on.
//!
//! Records that are not watched only add to the values that each knob is known to take.

use std::{
    collections::{BTreeMap, HashSet},
    hash::BuildHasher,
};

use serde_json::Value;

use super::{options::ProfileOptions, tensor::TensorProfile};
use crate::{
    learning::{knobs::Knob, value_profile::ValueProfile},
    model::{
        Workload, WorkloadId,
        json::{self, Bools},
    },
};

/// A knob's distinct values are counted up to this many.
const MAX_VALUES: usize = 1000;

#[derive(Debug, Default)]
pub struct OperatorProfile {
    pub name: String,
    pub records: u64,
    /// How many of those records are watched.
    pub watched: u64,
    pub watched_workloads: HashSet<WorkloadId>,
    pub knobs: BTreeMap<String, KnobProfile>,
    /// One for each position among the tensors of the watched workloads.
    pub tensors: Vec<TensorProfile>,
}

impl OperatorProfile {
    pub(super) fn named(name: &str) -> Self {
        Self {
            name: name.into(),
            ..Self::default()
        }
    }

    /// How many configs can be made from the knob values seen.
    pub fn space(&self) -> f64 {
        combinations(self.knobs.values())
    }

    /// How many of those are left once every specialized knob is frozen.
    pub fn frozen_space(&self) -> f64 {
        let is_free = |knob: &&KnobProfile| knob.profile.value().is_none();
        combinations(self.knobs.values().filter(is_free))
    }

    pub(super) fn add_watched(
        &mut self,
        workload: &Workload,
        knobs: Vec<Knob>,
        options: &ProfileOptions,
    ) {
        self.records += 1;
        self.watched += 1;
        for knob in knobs {
            if let Some(profile) = self.enabled_knob(knob.name, options) {
                profile.observe(canonical_text(&knob.value));
            }
        }
        let is_new_workload = self.watched_workloads.insert(workload.id);
        if is_new_workload {
            self.observe_tensors(workload, options);
        }
    }

    pub(super) fn add_unwatched(&mut self, knobs: Vec<Knob>, options: &ProfileOptions) {
        self.records += 1;
        for knob in knobs {
            if let Some(profile) = self.enabled_knob(knob.name, options) {
                profile.count_value(&canonical_text(&knob.value));
            }
        }
    }

    /// Lists the knob if it is new, and gives its profile unless that is disabled.
    fn enabled_knob(&mut self, name: String, options: &ProfileOptions) -> Option<&mut KnobProfile> {
        let entry = self.knobs.entry(name);
        let knob = entry.or_insert_with_key(|name| KnobProfile::new(options.enables(name)));
        if knob.profile.is_disabled() {
            return None;
        }
        Some(knob)
    }

    fn observe_tensors(&mut self, workload: &Workload, options: &ProfileOptions) {
        for (position, tensor) in workload.tensors.iter().enumerate() {
            if position == self.tensors.len() {
                self.tensors.push(TensorProfile::new(position, tensor));
            }
            self.tensors[position].observe(tensor, options);
        }
    }
}

#[derive(Debug)]
pub struct KnobProfile {
    /// Of the knob's value in the watched records, as JSON text.
    pub profile: ValueProfile<String>,
    /// How many watched records have the knob.
    pub observations: u64,
    /// Its values in all records, watched or not. Only hashes are kept, as a value can be long.
    value_hashes: HashSet<u64>,
}

impl KnobProfile {
    fn new(enabled: bool) -> Self {
        Self {
            profile: ValueProfile::new(enabled),
            observations: 0,
            value_hashes: HashSet::new(),
        }
    }

    /// How many distinct values it has in all records, watched or not.
    pub fn values_seen(&self) -> usize {
        self.value_hashes.len()
    }

    fn observe(&mut self, value: String) {
        self.count_value(&value);
        self.observations += 1;
        self.profile.observe(value);
    }

    fn count_value(&mut self, value: &str) {
        if self.value_hashes.len() < MAX_VALUES {
            let hash = self.value_hashes.hasher().hash_one(value);
            self.value_hashes.insert(hash);
        }
    }
}

/// One spelling for equal values, so that `8` and `8.0` count once.
fn canonical_text(value: &Value) -> String {
    let text = value.to_string();
    json::canonical(&text, Bools::Distinct).unwrap_or(text)
}

fn combinations<'a>(knobs: impl Iterator<Item = &'a KnobProfile>) -> f64 {
    let product: f64 = knobs.map(|knob| knob.values_seen().max(1) as f64).product();
    // JSON cannot spell infinity.
    product.min(f64::MAX)
}
