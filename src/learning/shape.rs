//! How far apart two shapes of one operator are.
//!
//! Distance is counted in doublings: how many times the sizes of one shape must be doubled or
//! halved, in all, to give the other. So 64 is as far from 32 as it is from 128.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use serde_json::Value;

use crate::model::Workload;

/// The doublings that any other difference counts for, such as a data type or a missing argument.
const MISMATCH: f64 = 2.0;

/// Where a leaf is in a JSON value: the member names and list positions that lead to it.
type LeafPath = Vec<String>;

#[derive(Debug, PartialEq)]
enum Leaf {
    Number(f64),
    Word(String),
}

/// What two shapes have at one path. One of them may have nothing there.
type LeafPair<'a> = EitherOrBoth<&'a Leaf>;

/// The numbers and words that tell a workload from the others of its operator.
#[derive(Debug)]
pub struct WorkloadShape {
    leaves: BTreeMap<LeafPath, Leaf>,
    tie_breaker: Option<f64>,
    inputs: Option<Box<Self>>,
}

/// How near two shapes are. The nearer sorts first, and an earlier field counts for more.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Nearness {
    doublings_of_leaves: f64,
    tie_breaker_difference: f64,
    /// The whole distance, that of the tie-breakers included.
    pub doublings: f64,
}

impl WorkloadShape {
    /// The shape of a workload whose key spells out its sizes.
    pub fn of_key(workload: &Workload) -> Self {
        Self::of_json(&serde_json::from_str(workload.key.json()).unwrap_or_default())
    }

    /// Every number and word in `value`. A string such as `tn_4096_1` is split at its underscores.
    pub fn of_json(value: &Value) -> Self {
        let mut shape = Self {
            leaves: BTreeMap::new(),
            tie_breaker: None,
            inputs: None,
        };
        shape.add_leaves(&mut LeafPath::new(), value);
        shape
    }

    /// Adds a size that orders shapes only if they are equally near in all else.
    ///
    /// It is compared by difference and not by ratio, so 95 is nearer to 64 than to 128.
    pub fn with_tie_breaker(self, size: Option<f64>) -> Self {
        Self {
            tie_breaker: size,
            ..self
        }
    }

    /// Adds a description of the real inputs, in which many tensors may repeat one size.
    ///
    /// Between two shapes that have one, each change such as "from 64 to 128" counts only once.
    /// Against a shape that has none, the whole description is one mismatch.
    pub fn with_inputs(self, inputs: &Value) -> Self {
        Self {
            inputs: Some(Box::new(Self::of_json(inputs))),
            ..self
        }
    }

    pub fn nearness(&self, other: &Self) -> Nearness {
        let doublings_of_leaves = self.doublings_of_leaves(other);
        let (ours, theirs) = self.tie_breaker.zip(other.tie_breaker).unwrap_or_default();
        Nearness {
            doublings_of_leaves,
            tie_breaker_difference: (ours - theirs).abs(),
            doublings: doublings_of_leaves + doublings(ours, theirs),
        }
    }

    /// Its numbers in order. A fraction counts as 0, so that the others keep their positions.
    pub fn integers(&self) -> Vec<i64> {
        let as_integer = |leaf: &Leaf| match leaf {
            Leaf::Number(number) if number.fract() == 0.0 => Some(*number as i64),
            Leaf::Number(_) => Some(0),
            Leaf::Word(_) => None,
        };
        self.leaves.values().filter_map(as_integer).collect()
    }

    fn doublings_of_leaves(&self, other: &Self) -> f64 {
        let pairs = self.leaf_pairs(other);
        match (&self.inputs, &other.inputs) {
            (None, None) => total_doublings(pairs),
            (Some(ours), Some(theirs)) => {
                let all = pairs.chain(ours.leaf_pairs(theirs));
                total_doublings(all.unique_by(|pair| pair.clone().map_any(Leaf::id, Leaf::id)))
            }
            _ => total_doublings(pairs) + MISMATCH,
        }
    }

    /// A pair for each path that either shape has.
    fn leaf_pairs<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = LeafPair<'a>> {
        let ours = self.leaves.iter();
        let by_path = ours.merge_join_by(&other.leaves, |(a, _), (b, _)| a.cmp(b));
        by_path.map(|pair| pair.map_any(|(_, leaf)| leaf, |(_, leaf)| leaf))
    }

    fn add_leaves(&mut self, path: &mut LeafPath, value: &Value) {
        match value {
            Value::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.add_child(path, position_name(position), item);
                }
            }
            Value::Object(members) => {
                for (name, member) in members {
                    self.add_child(path, name.clone(), member);
                }
            }
            Value::String(text) if text.contains('_') => {
                for (position, part) in text.split('_').enumerate() {
                    let part = match part.parse::<u64>() {
                        Ok(size) => Value::from(size),
                        Err(_) => Value::from(part),
                    };
                    self.add_child(path, position_name(position), &part);
                }
            }
            _ => {
                let leaf = match value.as_f64() {
                    Some(number) => Leaf::Number(number),
                    None => Leaf::Word(value.to_string()),
                };
                self.leaves.insert(path.clone(), leaf);
            }
        }
    }

    fn add_child(&mut self, path: &mut LeafPath, name: String, child: &Value) {
        path.push(name);
        self.add_leaves(path, child);
        path.pop();
    }
}

impl Leaf {
    /// Equal leaves have equal ids. Unlike a float, an id can be hashed.
    fn id(&self) -> (u64, &str) {
        match self {
            Self::Number(number) => (number.to_bits(), ""),
            Self::Word(word) => (0, word),
        }
    }
}

fn total_doublings<'a>(pairs: impl Iterator<Item = LeafPair<'a>>) -> f64 {
    let of_pair = |pair: LeafPair| match pair.both() {
        Some((Leaf::Number(ours), Leaf::Number(theirs))) => doublings(*ours, *theirs),
        Some((ours, theirs)) if ours == theirs => 0.0,
        _ => MISMATCH,
    };
    pairs.map(of_pair).fold(0.0, |total, more| total + more)
}

/// Padded with zeros, so that positions sort as numbers do.
fn position_name(position: usize) -> String {
    format!("{position:05}")
}

fn doublings(from: f64, to: f64) -> f64 {
    (log_size(from) - log_size(to)).abs()
}

/// Zero has no logarithm. It counts as one doubling below 1, which suits a padding.
fn log_size(size: f64) -> f64 {
    if size == 0.0 { -1.0 } else { size.abs().log2() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn distance(from: Value, to: Value) -> f64 {
        let from = WorkloadShape::of_json(&from);
        from.nearness(&WorkloadShape::of_json(&to)).doublings
    }

    #[test]
    fn distance_counts_doublings() {
        let found = distance(json!(["gemm", 64, [8]]), json!(["gemm", 16, [16]]));
        assert_eq!(found, 3.0);
    }

    #[test]
    fn another_word_and_a_missing_argument_are_each_a_mismatch() {
        let single = json!(["gemm", 64, "float32"]);
        let half = json!(["gemm", 64, "float16", 1]);
        assert_eq!(distance(single, half), 2.0 * MISMATCH);
    }

    #[test]
    fn sizes_between_underscores_count() {
        let found = distance(json!(["op", "tn_4096_1"]), json!(["op", "tn_1024_1"]));
        assert_eq!(found, 2.0);
    }

    #[test]
    fn a_size_that_the_inputs_repeat_counts_once() {
        let shape = |length: u32, width: u32| {
            let inputs = json!({"q": [2, length, width], "k": [2, length, width], "T": length});
            WorkloadShape::of_json(&json!(["scan", width])).with_inputs(&inputs)
        };
        let asked = shape(1024, 64);
        assert_eq!(asked.nearness(&shape(2048, 64)).doublings, 1.0);
        assert_eq!(asked.nearness(&shape(4096, 128)).doublings, 3.0);

        let without_inputs = WorkloadShape::of_json(&json!(["scan", 64]));
        assert_eq!(asked.nearness(&without_inputs).doublings, MISMATCH);
        assert_eq!(without_inputs.nearness(&asked).doublings, MISMATCH);
    }

    #[test]
    fn a_tie_breaker_orders_by_difference_after_all_else() {
        let shape = |size: u32, tie_breaker| {
            WorkloadShape::of_json(&json!(size)).with_tie_breaker(Some(tie_breaker))
        };
        let asked = shape(8, 95.0);
        assert!(asked.nearness(&shape(8, 64.0)) < asked.nearness(&shape(8, 128.0)));
        assert!(asked.nearness(&shape(8, 4096.0)) < asked.nearness(&shape(16, 95.0)));
    }
}
