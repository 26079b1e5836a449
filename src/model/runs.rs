//! Lists and sets of numbers that are mostly consecutive, such as those of a file's records.

use std::ops::Range;

/// Numbers in any order, which may repeat. Equal lists have equal runs.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RunList(Vec<Range<i64>>);

impl RunList {
    pub fn runs(&self) -> &[Range<i64>] {
        &self.0
    }

    pub fn numbers(&self) -> impl Iterator<Item = i64> {
        self.0.iter().cloned().flatten()
    }

    pub fn last(&self) -> Option<i64> {
        self.0.last().map(|run| run.end - 1)
    }

    pub fn push(&mut self, number: i64) {
        self.push_run(number..number + 1);
    }

    pub fn push_run(&mut self, run: Range<i64>) {
        match self.0.last_mut() {
            Some(last) if last.end == run.start => last.end = run.end,
            _ => self.0.push(run),
        }
    }

    pub fn append(&mut self, other: &Self) {
        for run in other.runs() {
            self.push_run(run.clone());
        }
    }

    pub fn keep_first_runs(&mut self, count: usize) {
        self.0.truncate(count);
    }
}

impl FromIterator<i64> for RunList {
    fn from_iter<Numbers: IntoIterator<Item = i64>>(numbers: Numbers) -> Self {
        let mut list = Self::default();
        for number in numbers {
            list.push(number);
        }
        list
    }
}

/// Distinct numbers in rising order.
#[derive(Debug, Clone, Default)]
pub struct RunSet(RunList);

impl RunSet {
    /// The numbers that are in any of the lists.
    pub fn of<'a>(lists: impl IntoIterator<Item = &'a RunList>) -> Self {
        let mut runs: Vec<&Range<i64>> = lists.into_iter().flat_map(RunList::runs).collect();
        runs.sort_by_key(|run| run.start);

        let mut merged = RunList::default();
        for run in runs {
            let start = merged
                .last()
                .map_or(run.start, |last| run.start.max(last + 1));
            if start < run.end {
                merged.push_run(start..run.end);
            }
        }
        Self(merged)
    }

    pub fn as_list(&self) -> &RunList {
        &self.0
    }

    pub fn contains(&self, number: i64) -> bool {
        let runs = self.0.runs();
        let index = runs.partition_point(|run| run.end <= number);
        runs.get(index).is_some_and(|run| run.contains(&number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_order_and_repeats_and_a_set_does_not() {
        let numbers = [7, 8, 9, 8, 1, 2, 3, 2, 10, 5];
        let list = RunList::from_iter(numbers);
        assert_eq!(list.runs(), [7..10, 8..9, 1..4, 2..3, 10..11, 5..6]);
        itertools::assert_equal(list.numbers(), numbers);

        let set = RunSet::of([&list, &RunList::from_iter([9, 10, 11])]);
        assert_eq!(set.as_list().runs(), [1..4, 5..6, 7..12]);
        let absent = (0..=12).filter(|&number| !set.contains(number));
        itertools::assert_equal(absent, [0, 4, 6, 12]);
    }
}
