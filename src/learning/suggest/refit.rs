//! Changes the split factors of another shape's config so that they fit new extents.
//!
//! A record does not say which loop a split cuts, so that is inferred. A split may cut any loop
//! whose extent its factors divided in every record seen. The new factors divide the new extents of
//! all those loops, so they fit whichever loop it really is.

use std::collections::HashMap;

use itertools::Itertools;

use crate::{
    learning::{
        knobs::parse_config,
        splits::{Split, SplitSyntax},
        timings::Timings,
    },
    model::Workload,
};

/// Among this many configs of one shape, a split's factors almost surely use up its whole extent.
const WELL_SAMPLED: usize = 32;
/// No larger divisor is searched for.
const MAX_FACTOR: u64 = 4096;
const MAX_EXTENTS: usize = 64;

/// The evidence that one split cuts one loop. Each is stronger than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// In some record its factors could not have cut that loop.
    Refuted,
    /// Their product always divided the extent or was a smaller power of two. Some templates allow
    /// that, and run a shorter last iteration, called a tail.
    WithTail,
    /// Their product always divided the extent.
    Divides,
    /// Also, in each well-sampled shape, the least common multiple of the products was the extent.
    Covers,
}

pub struct Refitter<'a> {
    syntax: &'a dyn SplitSyntax,
    new_extents: Vec<u64>,
    /// For each split's name, how well it fits each loop.
    fits: HashMap<String, Vec<Fit>>,
}

pub struct RefittedConfig {
    /// JSON text.
    pub config: String,
    /// If not, some split has kept its old factors, which may not fit.
    pub found_every_extent: bool,
}

impl<'a> Refitter<'a> {
    /// Learns which loop each split cuts from the records of other shapes.
    pub fn learn<'t>(
        syntax: &'a dyn SplitSyntax,
        new_shape: &Workload,
        other_shapes: impl IntoIterator<Item = &'t Timings>,
    ) -> Self {
        let mut refitter = Self {
            syntax,
            new_extents: extents(syntax, new_shape),
            fits: HashMap::new(),
        };
        for timings in other_shapes {
            refitter.learn_shape(timings);
        }
        refitter
    }

    /// The config for the new shape.
    pub fn refit(&self, config_json: &str) -> RefittedConfig {
        let mut config = parse_config(config_json);
        let mut splits = self.syntax.read(&config);
        let mut found_every_extent = true;
        for split in &mut splits {
            match self.likely_loops(&split.name) {
                Some(loops) => loops.refit(split),
                None => {
                    split.extent = None;
                    found_every_extent = false;
                }
            }
        }
        self.syntax.write(&mut config, &splits);
        RefittedConfig {
            config: config.to_string(),
            found_every_extent,
        }
    }

    fn learn_shape(&mut self, timings: &Timings) {
        let Some(first) = timings.records().next() else {
            return;
        };
        let extents = extents(self.syntax, &first.setup.workload);
        if extents.len() != self.new_extents.len() {
            // Its loops cannot be matched with the new shape's.
            return;
        }

        let splits_by_name = timings
            .records()
            .flat_map(|record| self.syntax.read(&parse_config(&record.trial.config)))
            .into_group_map_by(|split| split.name.clone());
        for (name, splits) in splits_by_name {
            let unrefuted = || vec![Fit::Covers; extents.len()];
            let fits = self.fits.entry(name).or_insert_with(unrefuted);
            // A split fits a loop only as well as it does in the shape where it fits worst.
            for (fit, &extent) in fits.iter_mut().zip(&extents) {
                *fit = fit_in_one_shape(&splits, extent).min(*fit);
            }
        }
    }

    /// The loops that the split fits best, or `None` if it fits none.
    fn likely_loops(&self, split_name: &str) -> Option<LikelyLoops> {
        let fits = self.fits.get(split_name)?;
        let best_fit = *fits.iter().max()?;
        if best_fit == Fit::Refuted {
            return None;
        }
        let positions = fits.iter().positions(|fit| *fit == best_fit);
        Some(LikelyLoops {
            fit: best_fit,
            extents: positions.map(|at| self.new_extents[at]).collect(),
        })
    }
}

/// The loops of the new shape that one split may cut.
struct LikelyLoops {
    fit: Fit,
    extents: Vec<u64>,
}

impl LikelyLoops {
    fn refit(&self, split: &mut Split) {
        if self.allows_tail(split.product()) {
            split.extent = None;
            return;
        }

        // The innermost factor matters most for speed, so it has the first choice.
        let common_divisor = self.extents.iter().copied().fold(0, gcd).max(1);
        let mut remaining = common_divisor;
        for factor in split.factors.iter_mut().rev() {
            *factor = nearest_divisor(remaining, *factor);
            remaining /= *factor;
        }

        // The new config states the extent only if the old one did, and if it is not in doubt.
        let is_certain = self.extents.iter().all(|&extent| extent == common_divisor);
        split.extent = match split.extent {
            Some(_) if is_certain => Some(common_divisor),
            _ => None,
        };
    }

    /// Whether factors with this product can stay as they are, even if they do not divide.
    fn allows_tail(&self, product: u64) -> bool {
        self.fit == Fit::WithTail
            && product.is_power_of_two()
            && self.extents.iter().all(|&extent| product <= extent)
    }
}

fn extents(syntax: &dyn SplitSyntax, workload: &Workload) -> Vec<u64> {
    let extents = syntax.extents(workload).into_iter().take(MAX_EXTENTS);
    extents.map(|extent| extent.max(0) as u64).collect()
}

/// How well one split, as it is in each config of one shape, fits a loop of this extent.
fn fit_in_one_shape(splits: &[Split], extent: u64) -> Fit {
    let mut common_multiple = 1;
    let mut has_tail = false;
    for split in splits {
        if split.extent.is_some_and(|stated| stated != extent) {
            return Fit::Refuted;
        }
        let product = split.extent.unwrap_or(split.product());
        if product > extent {
            return Fit::Refuted;
        }
        if extent.is_multiple_of(product) {
            common_multiple = lcm(common_multiple, product);
        } else if product.is_power_of_two() {
            has_tail = true;
        } else {
            return Fit::Refuted;
        }
    }

    if has_tail {
        Fit::WithTail
    } else if splits.len() >= WELL_SAMPLED && common_multiple != extent {
        Fit::Divides
    } else {
        Fit::Covers
    }
}

/// The divisor of `extent` that is nearest to `wanted` by ratio.
///
/// It is at most the next power of two, since limits on threads and vector lanes are powers of two.
fn nearest_divisor(extent: u64, wanted: u64) -> u64 {
    if extent.is_multiple_of(wanted) {
        return wanted;
    }
    let largest = wanted.min(MAX_FACTOR).next_power_of_two();
    let divisors = (1..=largest).filter(|&divisor| extent.is_multiple_of(divisor));
    let log_ratio = |divisor: u64| (divisor as f64 / wanted as f64).ln().abs();
    let nearest = divisors.min_by(|&a, &b| log_ratio(a).total_cmp(&log_ratio(b)));
    nearest.unwrap_or(1)
}

/// The greatest common divisor, by Euclid's method.
fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The least common multiple.
fn lcm(a: u64, b: u64) -> u64 {
    a / gcd(a, b) * b
}
