//! Splits: the knobs that cut one loop into nested loops.
//!
//! A loop's extent is how many times it runs. A split of an extent of 64 by the factors 8 and 4
//! gives loops of 2, 8 and 4. Factors that suit one shape may not divide another's extents, so
//! splits are the only part of a config that is changed when another shape lends it.

use serde_json::Value;

use crate::model::Workload;

#[derive(Debug)]
pub struct Split {
    /// The same in every config and shape of an operator.
    pub name: String,
    /// Where it is in its config. Only the [`SplitSyntax`] that read it gives this a meaning.
    pub position: usize,
    /// The extents of the inner loops, each above 0. The outermost loop takes what they leave.
    pub factors: Vec<u64>,
    /// The extent of the loop that is split, if the config states it.
    pub extent: Option<u64>,
}

impl Split {
    /// The product of its factors.
    pub fn product(&self) -> u64 {
        self.factors.iter().copied().fold(1, u64::saturating_mul)
    }
}

/// How one tuner writes splits.
///
/// A config may be any JSON value. Whatever is not a well-formed split is passed over.
pub trait SplitSyntax: Sync {
    /// The config's splits, in order.
    fn read(&self, config: &Value) -> Vec<Split>;

    /// Makes the config one for another shape.
    ///
    /// `splits` are those that `read` gave for this config, with new factors and extents.
    fn write(&self, config: &mut Value, splits: &[Split]);

    /// The extents that the workload's loops might have.
    ///
    /// One position means the same loop in every shape of an operator. It does no harm to list a
    /// number that is not an extent.
    fn extents(&self, workload: &Workload) -> Vec<i64>;
}
