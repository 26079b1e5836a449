//! How far apart two shapes of one operator are.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::Workload;

/// What a difference that is not in a size counts for: a data type, a padding mode, a missing argument.
const MISMATCH: f64 = 2.0;

#[derive(Debug, PartialEq)]
enum Leaf {
    Number(f64),
    Word(String),
}

/// The numbers and words that make a workload's shape, each under its place in the key.
#[derive(Debug)]
pub struct Shape {
    leaves: BTreeMap<Vec<String>, Leaf>,
    /// vLLM's M, the number of tokens.
    tokens: Option<f64>,
}

/// Sorts as the tuner itself would choose a neighbour.
#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub struct Nearness {
    order: (f64, f64),
    /// How many times the numbers must be doubled or halved, in all.
    pub doublings: f64,
}

fn collect(value: &Value, path: &mut Vec<String>, leaves: &mut BTreeMap<Vec<String>, Leaf>) {
    let mut descend = |step: String, child: &Value| {
        path.push(step);
        collect(child, path, leaves);
        path.pop();
    };
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(place, item)| descend(format!("{place:05}"), item)),
        Value::Object(members) => members
            .iter()
            .for_each(|(name, member)| descend(name.clone(), member)),
        // TunableOp writes its sizes into one string, as in "tn_4096_1_4096".
        Value::String(text) if text.contains('_') => {
            for (place, part) in text.split('_').enumerate() {
                descend(
                    format!("{place:05}"),
                    &part
                        .parse::<u64>()
                        .map_or_else(|_| part.into(), Value::from),
                );
            }
        }
        _ => {
            leaves.insert(
                path.clone(),
                value
                    .as_f64()
                    .map_or_else(|| Leaf::Word(value.to_string()), Leaf::Number),
            );
        }
    }
}

fn doublings(a: f64, b: f64) -> f64 {
    // 0 is one step from 1, as a padding is.
    let size = |number: f64| {
        if number == 0.0 {
            -1.0
        } else {
            number.abs().log2()
        }
    };
    (size(a) - size(b)).abs()
}

impl Shape {
    pub fn of(workload: &Workload) -> Self {
        let mut value = match &*workload.tuner {
            // Its key is a hash.
            "meta_schedule" => workload
                .tensors
                .iter()
                .map(|one| json!([one.shape, one.dtype]))
                .collect(),
            _ => serde_json::from_str(workload.key.json()).unwrap_or(Value::Null),
        };
        let tokens = (workload.tuner == "vllm_moe")
            .then(|| value.as_array_mut()?.pop()?.as_f64())
            .flatten();
        let mut leaves = BTreeMap::new();
        collect(&value, &mut Vec::new(), &mut leaves);
        Self { leaves, tokens }
    }

    pub fn nearness(&self, other: &Self) -> Nearness {
        let gap = |(path, leaf): (&Vec<String>, &Leaf)| match (leaf, other.leaves.get(path)) {
            (Leaf::Number(a), Some(Leaf::Number(b))) => doublings(*a, *b),
            (ours, Some(theirs)) if ours == theirs => 0.0,
            _ => MISMATCH,
        };
        let only_theirs = other
            .leaves
            .keys()
            .filter(|path| !self.leaves.contains_key(*path))
            .count();
        let rest = self.leaves.iter().map(gap).sum::<f64>() + MISMATCH * only_theirs as f64;
        // vLLM takes the least absolute difference in M.
        let (a, b) = self.tokens.zip(other.tokens).unwrap_or_default();
        Nearness {
            order: (rest, (a - b).abs()),
            doublings: rest + doublings(a, b),
        }
    }

    /// Its whole numbers, in the key's order.
    pub fn integers(&self) -> Vec<i64> {
        let whole = |leaf: &Leaf| match leaf {
            Leaf::Number(number) => Some(if number.fract() == 0.0 {
                *number as i64
            } else {
                0
            }),
            Leaf::Word(_) => None,
        };
        self.leaves.values().filter_map(whole).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{super::samples::*, *};

    fn nearness(tuner: &str, a: Value, b: Value) -> Nearness {
        Shape::of(&workload(tuner, a)).nearness(&Shape::of(&workload(tuner, b)))
    }

    #[test]
    fn distance_counts_doublings_and_mismatches() {
        let gap = |a, b| nearness("mine", a, b).doublings;
        assert_eq!(
            gap(json!(["gemm", 64, [8]]), json!(["gemm", 16, [16]])),
            3.0
        );
        assert_eq!(
            gap(
                json!(["gemm", 64, "float32"]),
                json!(["gemm", 64, "float16", 1])
            ),
            2.0 * MISMATCH
        );
        assert_eq!(
            gap(json!(["op", "tn_4096_1"]), json!(["op", "tn_1024_1"])),
            2.0
        );
    }
}
