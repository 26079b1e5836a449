//! The order of training rows. For a seed it is that of scikit-learn's `SequentialDataset`.

use std::num::NonZeroU32;

/// scikit-learn's `our_rand_r`: a 32-bit xorshift.
struct Generator(u32);

impl Generator {
    fn draw(&mut self) -> u32 {
        let mut state = self.0.max(1);
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        self.0 = state;
        state % (1 << 31)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrderStep {
    /// So many rows from the cursor on, wrapping at the end. `None` is one pass.
    Next(Option<u64>),
    /// So many rows drawn with replacement; each draw moves the cursor. `None` is as many as there are.
    Random(Option<u64>),
    /// Shuffles the current order with this seed.
    Shuffle(u32),
}

impl OrderStep {
    /// How many rows it gives of a set of `rows`.
    pub fn count(self, rows: u32) -> u64 {
        match self {
            Self::Next(count) | Self::Random(count) => count.unwrap_or(rows.into()),
            Self::Shuffle(_) => 0,
        }
    }
}

/// Yields the original index of each row in turn.
pub struct RowSequence {
    rows: u32,
    /// Empty until the first shuffle, so that other orders take no memory.
    permutation: Vec<u32>,
    cursor: u32,
    generator: Generator,
    steps: std::vec::IntoIter<OrderStep>,
    random: bool,
    left_in_step: u64,
}

impl RowSequence {
    pub fn new(rows: NonZeroU32, seed: u32, steps: Vec<OrderStep>) -> Self {
        let (rows, generator, steps) = (rows.get(), Generator(seed), steps.into_iter());
        Self {
            rows,
            permutation: Vec::new(),
            cursor: rows - 1,
            generator,
            steps,
            random: false,
            left_in_step: 0,
        }
    }

    fn shuffle(&mut self, seed: u32) {
        if self.permutation.is_empty() {
            self.permutation = (0..self.rows).collect();
        }
        let mut generator = Generator(seed);
        for first in 0..self.rows - 1 {
            let second = first + generator.draw() % (self.rows - first);
            self.permutation.swap(first as usize, second as usize);
        }
    }
}

impl Iterator for RowSequence {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        while self.left_in_step == 0 {
            let step = self.steps.next()?;
            if let OrderStep::Shuffle(seed) = step {
                self.shuffle(seed);
            }
            (self.random, self.left_in_step) =
                (matches!(step, OrderStep::Random(_)), step.count(self.rows));
        }
        self.left_in_step -= 1;
        self.cursor = if self.random {
            self.generator.draw()
        } else {
            self.cursor + 1
        } % self.rows;
        Some(
            self.permutation
                .get(self.cursor as usize)
                .copied()
                .unwrap_or(self.cursor),
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::testing::repo;

    #[test]
    fn every_order_is_scikit_learns() {
        let text = std::fs::read_to_string(repo("tests/data/dataset-order.json")).unwrap();
        let expected: Value = serde_json::from_str(&text).unwrap();
        let number = |value: &Value| value.as_u64().unwrap() as u32;
        for case in expected["generator"].as_array().unwrap() {
            let mut generator = Generator(number(&case["seed"]));
            assert_eq!(
                Value::from_iter((0..5).map(|_| generator.draw())),
                case["outputs"]
            );
        }
        for case in expected["cases"].as_array().unwrap() {
            let steps =
                case["ops"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|op| match op["op"].as_str().unwrap() {
                        "next" => OrderStep::Next(op["count"].as_u64()),
                        "random" => OrderStep::Random(op["count"].as_u64()),
                        _ => OrderStep::Shuffle(number(&op["seed"])),
                    });
            let order = RowSequence::new(
                number(&case["n"]).try_into().unwrap(),
                number(&case["seed"]),
                steps.collect(),
            );
            assert_eq!(Value::from_iter(order), case["indices"], "{}", case["name"]);
        }
    }
}
