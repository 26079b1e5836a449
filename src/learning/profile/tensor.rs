//! The profile of one of an operator's tensors: which of its dimensions vary, and over what range.

use super::options::ProfileOptions;
use crate::{
    learning::value_profile::ValueProfile,
    model::{
        Tensor,
        descriptor::{Attr, Descriptor},
    },
};

/// As in a descriptor, this extent is one that is not known, and this upper bound is no bound.
const UNKNOWN: i64 = -1;
/// As in a descriptor, a shape that has only this extent may have any number of dimensions.
const UNKNOWN_RANK: i64 = -2;

#[derive(Debug)]
pub struct TensorProfile {
    name: String,
    dtype: ValueProfile<String>,
    layout: ValueProfile<String>,
    rank: ValueProfile<usize>,
    pub dimensions: Vec<DimensionProfile>,
}

impl TensorProfile {
    /// It takes the name of the first tensor seen at this position, and has observed nothing.
    pub(super) fn new(position: usize, first: &Tensor) -> Self {
        let name = if first.name.is_empty() {
            format!("tensor{position}")
        } else {
            first.name.clone()
        };
        Self {
            name,
            dtype: ValueProfile::Uninitialized,
            layout: ValueProfile::Uninitialized,
            rank: ValueProfile::Uninitialized,
            dimensions: Vec::new(),
        }
    }

    pub(super) fn observe(&mut self, tensor: &Tensor, options: &ProfileOptions) {
        self.dtype.observe(tensor.dtype.clone());
        self.layout.observe(tensor.layout.clone());
        self.rank.observe(tensor.shape.len());
        for (axis, &extent) in tensor.shape.iter().enumerate() {
            if axis == self.dimensions.len() {
                let name = format!("{}.{axis}", self.name);
                self.dimensions.push(DimensionProfile::new(name, options));
            }
            self.dimensions[axis].observe(extent);
        }
    }

    /// The narrowest tensor that covers all those seen.
    ///
    /// If any dimension varies, its descriptor has the range of each.
    pub fn covering(&self) -> (Tensor, Descriptor) {
        let tensor = Tensor {
            name: self.name.clone(),
            shape: self.covering_shape(),
            dtype: self.dtype.value().cloned().unwrap_or_default(),
            layout: self.layout.value().cloned().unwrap_or_default(),
        };
        let mut descriptor = Descriptor::of_tensor(&tensor);
        if tensor.shape.contains(&UNKNOWN) {
            self.add_ranges(&mut descriptor);
        }
        (tensor, descriptor)
    }

    fn covering_shape(&self) -> Vec<i64> {
        if self.rank.value().is_none() {
            return vec![UNKNOWN_RANK];
        }
        let extent = |dimension: &DimensionProfile| *dimension.profile.value().unwrap_or(&UNKNOWN);
        self.dimensions.iter().map(extent).collect()
    }

    fn add_ranges(&self, descriptor: &mut Descriptor) {
        let range = |dimension: &DimensionProfile| dimension.range.to_vec();
        let ranges = Attr::IntLists(self.dimensions.iter().map(range).collect());
        let attrs = &mut descriptor.attrs;
        if attrs.contains_key("origin_shape") {
            attrs.insert("origin_shape_range".into(), ranges.clone());
        }
        attrs.insert("shape_range".into(), ranges);
    }
}

#[derive(Debug)]
pub struct DimensionProfile {
    pub name: String,
    pub profile: ValueProfile<i64>,
    /// The lowest and the highest extent. The highest is -1 if there is no bound.
    pub range: [i64; 2],
}

impl DimensionProfile {
    fn new(name: String, options: &ProfileOptions) -> Self {
        Self {
            profile: ValueProfile::new(options.enables(&name)),
            name,
            // The first extent replaces both ends.
            range: [i64::MAX, 0],
        }
    }

    fn observe(&mut self, extent: i64) {
        self.profile.observe(extent);
        let [low, high] = self.range;
        let could_be_anything = extent < 0 || self.profile.is_disabled();
        self.range = if could_be_anything || high == UNKNOWN {
            [0, UNKNOWN]
        } else {
            [low.min(extent), high.max(extent)]
        };
    }
}
