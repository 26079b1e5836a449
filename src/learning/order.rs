//! The order in which a dataset's rows are sent.
//!
//! For a given seed it is exactly that of scikit-learn's `SequentialDataset`, so the random numbers
//! and the shuffle here must not be replaced by better ones.

use std::{num::NonZeroU32, vec};

/// One instruction for choosing rows. A count of `None` is as many rows as the dataset has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrderStep {
    /// Gives the rows that follow the last one given, and starts again at the end.
    Next(Option<u64>),
    /// Gives rows drawn at random, with replacement.
    Random(Option<u64>),
    /// Shuffles the current order with this seed, and gives no rows.
    Shuffle(u32),
}

impl OrderStep {
    /// How many rows it gives from a dataset that has `rows`.
    pub fn count(self, rows: u32) -> u64 {
        match self {
            Self::Next(count) | Self::Random(count) => count.unwrap_or(rows.into()),
            Self::Shuffle(_) => 0,
        }
    }
}

/// Follows a list of steps, and yields each chosen row's index in stored order.
pub struct RowSequence {
    rows: u32,
    /// The row at each position. It is empty until the first shuffle, to save memory.
    permutation: Vec<u32>,
    /// The position of the last row given.
    cursor: u32,
    random: Xorshift,
    later_steps: vec::IntoIter<OrderStep>,
    step_is_random: bool,
    left_in_step: u64,
}

impl RowSequence {
    pub fn new(rows: NonZeroU32, seed: u32, steps: Vec<OrderStep>) -> Self {
        Self {
            rows: rows.get(),
            permutation: Vec::new(),
            // The position after the last is the first.
            cursor: rows.get() - 1,
            random: Xorshift(seed),
            later_steps: steps.into_iter(),
            step_is_random: false,
            left_in_step: 0,
        }
    }

    fn start(&mut self, step: OrderStep) {
        if let OrderStep::Shuffle(seed) = step {
            self.shuffle(seed);
        }
        self.step_is_random = matches!(step, OrderStep::Random(_));
        self.left_in_step = step.count(self.rows);
    }

    /// The Fisher-Yates shuffle: each position swaps with itself or with a random later one.
    fn shuffle(&mut self, seed: u32) {
        if self.permutation.is_empty() {
            self.permutation = (0..self.rows).collect();
        }
        let mut random = Xorshift(seed);
        for position in 0..self.rows - 1 {
            let other = position + random.draw() % (self.rows - position);
            self.permutation.swap(position as usize, other as usize);
        }
    }
}

impl Iterator for RowSequence {
    type Item = u32;

    fn next(&mut self) -> Option<u32> {
        while self.left_in_step == 0 {
            let step = self.later_steps.next()?;
            self.start(step);
        }
        self.left_in_step -= 1;

        let position = if self.step_is_random {
            self.random.draw()
        } else {
            self.cursor + 1
        };
        self.cursor = position % self.rows;
        let shuffled = self.permutation.get(self.cursor as usize);
        Some(shuffled.copied().unwrap_or(self.cursor))
    }
}

/// scikit-learn's `our_rand_r`: a 32-bit xorshift generator that gives 31 bits at a time.
struct Xorshift(u32);

impl Xorshift {
    fn draw(&mut self) -> u32 {
        // A state of 0 would stay 0 for ever.
        let mut state = self.0.max(1);
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        self.0 = state;
        state % (1 << 31)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::testing::repo;

    /// One list of what scikit-learn itself gave.
    fn expected(list: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(repo("tests/data/dataset-order.json")).unwrap();
        let lists: Value = serde_json::from_str(&text).unwrap();
        lists[list].as_array().unwrap().clone()
    }

    fn number(value: &Value) -> u32 {
        value.as_u64().unwrap() as u32
    }

    fn step(operation: &Value) -> OrderStep {
        match operation["op"].as_str().unwrap() {
            "next" => OrderStep::Next(operation["count"].as_u64()),
            "random" => OrderStep::Random(operation["count"].as_u64()),
            _ => OrderStep::Shuffle(number(&operation["seed"])),
        }
    }

    #[test]
    fn the_random_numbers_are_scikit_learns() {
        for case in expected("generator") {
            let mut random = Xorshift(number(&case["seed"]));
            let drawn: Value = (0..5).map(|_| random.draw()).collect();
            assert_eq!(drawn, case["outputs"]);
        }
    }

    #[test]
    fn every_order_is_scikit_learns() {
        for case in expected("cases") {
            let rows = number(&case["n"]).try_into().unwrap();
            let steps = case["ops"].as_array().unwrap().iter().map(step).collect();
            let indices: Value = RowSequence::new(rows, number(&case["seed"]), steps).collect();
            assert_eq!(indices, case["indices"], "{}", case["name"]);
        }
    }
}
