//! Which knobs and tensor dimensions stay the same over a set of records, for each operator.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use super::{
    knobs::{self, Kind},
    value_profile::ValueProfile,
};
use crate::model::{
    Invalid, Record, Status, Tensor, WorkloadId,
    descriptor::{Attr, Descriptor},
    json::{self, Bools},
};

/// A record is near the best if it is at most this fraction slower than the winner of its place.
///
/// Those are the records that a profile watches, unless its caller chooses another fraction.
pub const NEAR_BEST: f64 = 0.05;

const MAX_OPERATORS: usize = 1000;
const MAX_KNOBS: usize = 10_000;
/// Distinct values are counted up to this many for each knob.
pub const MAX_VALUES: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct ProfileOptions {
    /// Watch only records at most this fraction slower than the best of their place. `None` watches every record.
    pub within: Option<f64>,
    /// The names of knobs and dimensions whose profiles are disabled.
    pub disabled: HashSet<String>,
}

#[derive(Debug)]
pub struct KnobProfile {
    /// Of the knob's value as JSON text.
    pub profile: ValueProfile<String>,
    /// How many watched records have the knob.
    pub observations: u64,
    /// Hashes of its values in all records, watched or not.
    values: HashSet<u64>,
}

impl KnobProfile {
    pub fn values_seen(&self) -> usize {
        self.values.len()
    }
}

#[derive(Debug)]
pub struct DimensionProfile {
    pub name: String,
    pub profile: ValueProfile<i64>,
    /// The lowest and highest extent; -1 is unbounded, as in a descriptor.
    pub range: [i64; 2],
}

#[derive(Debug)]
pub struct TensorProfile {
    name: String,
    dtype: ValueProfile<String>,
    layout: ValueProfile<String>,
    rank: ValueProfile<usize>,
    pub dimensions: Vec<DimensionProfile>,
}

impl TensorProfile {
    fn new(position: usize, tensor: &Tensor) -> Self {
        let name = if tensor.name.is_empty() {
            format!("tensor{position}")
        } else {
            tensor.name.clone()
        };
        let (dtype, layout, rank) = (
            ValueProfile::new(true),
            ValueProfile::new(true),
            ValueProfile::new(true),
        );
        Self {
            name,
            dtype,
            layout,
            rank,
            dimensions: Vec::new(),
        }
    }

    fn observe(&mut self, tensor: &Tensor, options: &ProfileOptions) {
        self.dtype.observe(tensor.dtype.clone());
        self.layout.observe(tensor.layout.clone());
        self.rank.observe(tensor.shape.len());
        for (axis, &extent) in tensor.shape.iter().enumerate() {
            if axis == self.dimensions.len() {
                let name = format!("{}.{axis}", self.name);
                let profile = ValueProfile::new(!options.disabled.contains(&name));
                self.dimensions.push(DimensionProfile {
                    name,
                    profile,
                    range: [i64::MAX, 0],
                });
            }
            let DimensionProfile {
                profile,
                range: [low, high],
                ..
            } = &mut self.dimensions[axis];
            let known = profile.observe(extent) >= 0 && *profile != ValueProfile::Disabled;
            *low = if known { extent.min(*low) } else { 0 };
            *high = if known && *high >= 0 {
                extent.max(*high)
            } else {
                -1
            };
        }
    }

    /// The narrowest tensor that covers all those seen, with a range for each dimension if any varies.
    pub fn covering(&self) -> (Tensor, Descriptor) {
        let text = |profile: &ValueProfile<String>| profile.value().cloned().unwrap_or_default();
        let extents = self
            .dimensions
            .iter()
            .map(|dimension| dimension.profile.value().copied().unwrap_or(-1));
        let shape = if self.rank.value().is_some() {
            extents.collect()
        } else {
            vec![-2]
        };
        let tensor = Tensor {
            name: self.name.clone(),
            shape,
            dtype: text(&self.dtype),
            layout: text(&self.layout),
        };
        let mut descriptor = Descriptor::of_tensor(&tensor);
        if tensor.shape.contains(&-1) {
            let ranges = Attr::IntLists(
                self.dimensions
                    .iter()
                    .map(|dimension| dimension.range.into())
                    .collect(),
            );
            if descriptor.attrs.contains_key("origin_shape") {
                descriptor
                    .attrs
                    .insert("origin_shape_range".into(), ranges.clone());
            }
            descriptor.attrs.insert("shape_range".into(), ranges);
        }
        (tensor, descriptor)
    }
}

#[derive(Debug, Default)]
pub struct OperatorProfile {
    pub name: String,
    pub records: u64,
    pub watched: u64,
    pub watched_workloads: HashSet<WorkloadId>,
    pub knobs: BTreeMap<String, KnobProfile>,
    pub tensors: Vec<TensorProfile>,
}

impl OperatorProfile {
    /// How many configs can be made from the knob values seen.
    pub fn space(&self) -> f64 {
        combinations(self.knobs.values())
    }

    /// How many of those are left once every specialized knob is frozen.
    pub fn frozen_space(&self) -> f64 {
        let is_free = |knob: &&KnobProfile| knob.profile.value().is_none();
        combinations(self.knobs.values().filter(is_free))
    }
}

fn combinations<'a>(knobs: impl Iterator<Item = &'a KnobProfile>) -> f64 {
    let product: f64 = knobs.map(|knob| knob.values_seen().max(1) as f64).product();
    product.min(f64::MAX)
}

#[derive(Debug, Default)]
pub struct Profiler {
    options: ProfileOptions,
    knob_count: usize,
    hasher: RandomState,
    /// By tuner and family.
    pub operators: BTreeMap<(String, String), OperatorProfile>,
}

impl Profiler {
    pub fn new(options: ProfileOptions) -> Self {
        Self {
            options,
            ..Self::default()
        }
    }

    /// `best_cost` is the time of the winner of the record's place, if that winner is timed.
    pub fn add(&mut self, record: &Record, best_cost: Option<f64>) -> Result<(), Invalid> {
        let lowest = best_cost.unwrap_or(f64::INFINITY);
        let watched = self
            .options
            .within
            .is_none_or(|within| match record.trial.mean_cost() {
                Some(cost) => cost <= lowest * (1.0 + within),
                None => record.trial.status() == Status::Untimed,
            });
        let workload = &record.setup.workload;
        let operator = self
            .operators
            .entry((workload.tuner.clone(), workload.family.clone()));
        let operator = operator.or_insert_with(|| OperatorProfile {
            name: workload.name.clone(),
            ..Default::default()
        });
        operator.records += 1;
        operator.watched += u64::from(watched);

        for mut knob in knobs::knobs(&workload.tuner, &record.trial.config) {
            // Old logs spell out the outer factor, which is no choice: it follows from the others.
            if let Some(outer) = knob.value.get_mut(0).filter(|_| knob.kind == Kind::Split) {
                *outer = (-1).into();
            }
            let profile = operator.knobs.entry(knob.name).or_insert_with_key(|name| {
                self.knob_count += 1;
                let profile = ValueProfile::new(!self.options.disabled.contains(name));
                KnobProfile {
                    profile,
                    observations: 0,
                    values: HashSet::new(),
                }
            });
            if profile.profile == ValueProfile::Disabled {
                continue;
            }
            let text = knob.value.to_string();
            let value = json::canonical(&text, Bools::Distinct).unwrap_or(text);
            if profile.values.len() < MAX_VALUES {
                profile.values.insert(self.hasher.hash_one(&value));
            }
            if watched {
                profile.observations += 1;
                profile.profile.observe(value);
            }
        }
        if watched && operator.watched_workloads.insert(workload.id) {
            for (position, tensor) in workload.tensors.iter().enumerate() {
                if position == operator.tensors.len() {
                    operator.tensors.push(TensorProfile::new(position, tensor));
                }
                operator.tensors[position].observe(tensor, &self.options);
            }
        }
        Invalid::check_limit(
            "filter",
            self.operators.len(),
            MAX_OPERATORS,
            "or more operators",
        )?;
        Invalid::check_limit("filter", self.knob_count, MAX_KNOBS, "or more knobs")
    }
}
