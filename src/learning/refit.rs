//! Makes another shape's split factors fit new extents.
//!
//! A record does not say which loop a split belongs to, so that is inferred: a split may belong to any extent that its
//! factors divided in every record seen. The new factors divide all of those, so they fit whichever it really is.

use std::collections::HashMap;

use serde_json::Value;

use super::{geometry, nearness::Shape, timings::Timings};
use crate::model::Workload;

/// With this many configs of one shape, the factors of a split have all but surely covered its extent.
const WELL_SAMPLED: usize = 32;
const MAX_FACTOR: u64 = 4096;
const MAX_EXTENTS: usize = 64;

/// How a tuner writes a split.
#[derive(Debug, Clone, Copy)]
enum Syntax {
    /// AutoTVM: `[name, "sp", [outer, factors...]]`, where the outer factor may be -1.
    Entity,
    /// auto_scheduler: `["SP", stage, loop, extent, factors, _]`, where the extent may be 0.
    Step,
    /// MetaSchedule: `[instruction, [outer, factors...]]`. TVM works the outer factor out again on replay.
    Decision,
}

struct Split {
    name: String,
    /// All but the outermost factor, which takes what is left.
    factors: Vec<u64>,
    extent: Option<u64>,
}

impl Split {
    fn product(&self) -> u64 {
        self.factors
            .iter()
            .fold(1, |product, factor| product.saturating_mul(*factor))
    }
}

impl Syntax {
    /// Each split of a config, with the value that it was read from.
    fn splits(self, config: &mut Value) -> Vec<(Split, &mut Value)> {
        let list = match self {
            Self::Entity if config.is_object() => config.get_mut("entity"),
            Self::Decision => config.get_mut(1),
            _ => Some(config),
        };
        let mut splits = Vec::new();
        for item in list.and_then(Value::as_array_mut).into_iter().flatten() {
            splits.extend(self.read(item, splits.len()).map(|split| (split, item)));
        }
        splits
    }

    fn read(self, item: &Value, ordinal: usize) -> Option<Split> {
        let positive = |value: &Value| value.as_u64().filter(|number| *number > 0);
        let all = |values: &[Value]| values.iter().map(positive).collect::<Option<Vec<u64>>>();
        let (name, sizes) = match self {
            Self::Entity if item[1] == "sp" => (item[0].to_string(), &item[2]),
            Self::Decision => (ordinal.to_string(), &item[1]),
            Self::Step if item[0] == "SP" => {
                let name = format!("{}.{}", item[1], item[2]);
                return Some(Split {
                    name,
                    factors: all(item[4].as_array()?)?,
                    extent: positive(&item[3]),
                });
            }
            _ => return None,
        };
        let (outer, factors) = sizes.as_array()?.split_first()?;
        let split = Split {
            name,
            factors: all(factors)?,
            extent: None,
        };
        Some(Split {
            extent: positive(outer).map(|outer| outer.saturating_mul(split.product())),
            ..split
        })
    }

    fn write(self, split: &Split, item: &mut Value) {
        let sizes = |unknown: i64| {
            let outer = split.extent.map_or(Value::from(unknown), |extent| {
                (extent / split.product()).into()
            });
            std::iter::once(outer)
                .chain(split.factors.iter().map(|factor| (*factor).into()))
                .collect()
        };
        match self {
            Self::Entity => item[2] = sizes(-1),
            Self::Decision => item[1] = sizes(1),
            Self::Step => {
                (item[3], item[4]) = (
                    split.extent.unwrap_or(0).into(),
                    split.factors.clone().into(),
                )
            }
        }
    }
}

fn extents(workload: &Workload) -> Vec<u64> {
    let extents =
        geometry::convolution_extents(workload).unwrap_or_else(|| Shape::of(workload).integers());
    extents
        .into_iter()
        .take(MAX_EXTENTS)
        .map(|extent| extent.max(0) as u64)
        .collect()
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The evidence that one split belongs to one extent. Each is stronger than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Refuted,
    /// The factors divided the extent or made a smaller power of two, as templates that allow a tail do.
    WithTail,
    Divides,
    /// Where a shape was well sampled, its factors also used up the extent.
    Covers,
}

pub struct Refitter {
    syntax: Syntax,
    new_extents: Vec<u64>,
    /// For each split, a fit for each extent.
    fits: HashMap<String, Vec<Fit>>,
}

impl Refitter {
    /// Learns from the records of other shapes. `None` for tuners whose configs are lent as they are.
    pub fn learn<'a>(
        workload: &Workload,
        shapes: impl IntoIterator<Item = &'a Timings>,
    ) -> Option<Self> {
        let syntax = match &*workload.tuner {
            "autotvm" => Syntax::Entity,
            "auto_scheduler" => Syntax::Step,
            "meta_schedule" => Syntax::Decision,
            _ => return None,
        };
        let mut refitter = Self {
            syntax,
            new_extents: extents(workload),
            fits: HashMap::new(),
        };
        shapes
            .into_iter()
            .for_each(|timings| refitter.learn_shape(timings));
        Some(refitter)
    }

    fn learn_shape(&mut self, timings: &Timings) {
        let extents = timings
            .records()
            .next()
            .map(|record| extents(&record.setup.workload));
        let Some(extents) = extents.filter(|extents| extents.len() == self.new_extents.len())
        else {
            return;
        };
        let mut seen: HashMap<String, Vec<Split>> = HashMap::new();
        for record in timings.records() {
            let mut config = serde_json::from_str(&record.trial.config).unwrap_or_default();
            for (split, _) in self.syntax.splits(&mut config) {
                seen.entry(split.name.clone()).or_default().push(split);
            }
        }
        for (name, splits) in seen {
            let fits = self
                .fits
                .entry(name)
                .or_insert_with(|| vec![Fit::Covers; extents.len()]);
            fits.iter_mut()
                .zip(&extents)
                .for_each(|(fit, extent)| *fit = Self::fit(&splits, *extent).min(*fit));
        }
    }

    fn fit(splits: &[Split], extent: u64) -> Fit {
        let mut covered = 1;
        let mut fit = Fit::Covers;
        for split in splits {
            let product = split.extent.unwrap_or(split.product());
            if split.extent.is_some_and(|stated| stated != extent) || product > extent {
                return Fit::Refuted;
            } else if extent.is_multiple_of(product) {
                covered = covered / gcd(covered, product) * product;
            } else if product.is_power_of_two() {
                fit = Fit::WithTail;
            } else {
                return Fit::Refuted;
            }
        }
        if splits.len() >= WELL_SAMPLED && covered != extent {
            fit.min(Fit::Divides)
        } else {
            fit
        }
    }

    /// The config for the new shape, and whether every split's extent was found.
    pub fn refit(&self, config_json: &str) -> (String, bool) {
        let mut config: Value = serde_json::from_str(config_json).unwrap_or_default();
        let mut all_found = true;
        for (mut split, item) in self.syntax.splits(&mut config) {
            all_found &= self.refit_split(&mut split).is_some();
            self.syntax.write(&split, item);
        }
        // An index is a position in the old shape's space. TVM's own fallback configs have -1.
        if let Some(index) = config.get_mut("index") {
            *index = (-1).into();
        }
        (config.to_string(), all_found)
    }

    fn refit_split(&self, split: &mut Split) -> Option<()> {
        let stated = split.extent.take();
        let fits = self.fits.get(&split.name)?;
        let best = fits.iter().max().filter(|fit| **fit != Fit::Refuted)?;
        let possible = || {
            fits.iter()
                .zip(&self.new_extents)
                .filter(|(fit, _)| *fit == best)
                .map(|(_, extent)| *extent)
        };
        let common = possible().fold(0, gcd).max(1);
        if *best == Fit::WithTail
            && split.product().is_power_of_two()
            && possible().all(|one| split.product() <= one)
        {
            return Some(());
        }
        let mut left = common;
        for factor in split.factors.iter_mut().rev() {
            *factor = nearest_divisor(left, *factor);
            left /= *factor;
        }
        split.extent = stated
            .and(Some(common))
            .filter(|_| possible().all(|extent| extent == common));
        Some(())
    }
}

/// It may grow only to the next power of two, since limits on threads and vector lanes are powers of two.
fn nearest_divisor(extent: u64, wanted: u64) -> u64 {
    if extent.is_multiple_of(wanted) {
        return wanted;
    }
    let gap = |divisor: &u64| (*divisor as f64 / wanted as f64).ln().abs();
    let divisors = (1..=wanted.min(MAX_FACTOR).next_power_of_two())
        .filter(|divisor| extent.is_multiple_of(*divisor));
    divisors
        .min_by(|a, b| gap(a).total_cmp(&gap(b)))
        .unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::samples::*, *};
    use crate::model::Tensor;

    fn refit(new: &Workload, old: &[(Workload, Value)]) -> (Value, bool) {
        let shapes: Vec<Timings> = old
            .iter()
            .map(|(shape, config)| timings(shape, "", [(config.clone(), 1.0)]))
            .collect();
        let (config, found) = Refitter::learn(new, &shapes)
            .unwrap()
            .refit(&old[0].1.to_string());
        (serde_json::from_str(&config).unwrap(), found)
    }

    #[test]
    fn factors_follow_the_extent_that_they_split() {
        let config = |index, f: [i64; 3], x: [i64; 2]| json!({"index": index, "entity": [["tile_f", "sp", f], ["tile_x", "sp", x], ["unroll", "ot", true]]});
        let old = [(conv(16, 64, 14, 1), config(5, [-1, 8, 4], [-1, 7]))];
        assert_eq!(
            refit(&conv(16, 128, 28, 1), &old),
            (config(-1, [-1, 8, 4], [-1, 7]), true)
        );
        assert_eq!(
            refit(&conv(16, 24, 32, 2), &old),
            (config(-1, [-1, 6, 4], [-1, 8]), true)
        );
    }

    #[test]
    fn a_split_that_could_be_either_extent_fits_both() {
        let gemm = |m, n| workload("autotvm", json!(["gemm", m, n]));
        let tile = |factors: [i64; 2]| json!([["tile", "sp", factors]]);
        assert_eq!(
            refit(&gemm(48, 40), &[(gemm(64, 64), tile([4, 16]))]).0,
            tile([-1, 8])
        );
        let told_apart = [(gemm(64, 64), tile([4, 16])), (gemm(32, 64), tile([4, 8]))];
        assert_eq!(refit(&gemm(48, 40), &told_apart).0, tile([3, 16]));
        assert_eq!(
            refit(&gemm(48, 40), &[(gemm(64, 64), tile([-1, 7]))]),
            (tile([-1, 7]), false)
        );
    }

    #[test]
    fn a_trace_has_its_tiles_refitted_by_its_tensors() {
        let gemm = |m, k| {
            let tensors = vec![Tensor {
                shape: vec![m, k],
                ..Tensor::default()
            }];
            workload("meta_schedule", json!(format!("{m}{k}")))
                .with_tensors(tensors)
                .unwrap()
        };
        let trace = |m: [i64; 2], k: [i64; 2]| json!([[["GetLoops"]], [[1, m], [3, k], [5, 2]]]);
        assert_eq!(
            refit(&gemm(96, 20), &[(gemm(64, 32), trace([4, 16], [4, 8]))]).0,
            trace([6, 16], [4, 5])
        );
    }

    #[test]
    fn auto_schedulers_splits_state_their_extent() {
        let gemm = |m, n| workload("auto_scheduler", json!(["matmul", m, n]));
        let steps =
            |extent, lengths: [i64; 2]| json!([["SP", 2, 0, extent, lengths, 1], ["AN", 2, 9, 2]]);
        assert_eq!(
            refit(&gemm(36, 8), &[(gemm(64, 32), steps(64, [4, 8]))]).0,
            steps(36, [3, 6])
        );
    }
}
