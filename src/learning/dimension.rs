//! Finds the one dimension in which two shapes differ, as people read them.
//!
//! A dimension may be written several times. The M of a matrix product is in two of its tensors,
//! so `[64,8] [8,4] [64,4]` and `[128,8] [8,4] [128,4]` differ in one dimension.

use std::ops::Range;

use itertools::Itertools;

/// A workload's arguments as text, and the sizes in it.
#[derive(Debug)]
pub struct WrittenShape {
    text: String,
    /// Where each size is in the text, and its value.
    sizes: Vec<(Range<usize>, u64)>,
}

/// How another shape differs, if that is in one dimension.
#[derive(Debug, PartialEq)]
pub struct Change {
    /// Which of a shape's sizes are that dimension, counted from 0.
    pub positions: Vec<usize>,
    pub from: u64,
    pub to: u64,
}

impl WrittenShape {
    /// Digits that are part of a word, as in `float16`, `0.5` or `-1`, are no size. `3x3` has two.
    pub fn new(text: String) -> Self {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '.';
        let mut sizes = Vec::new();
        let mut start = 0;
        for piece in text.split_inclusive(|letter| !is_in_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_in_word(letter));
            // A dash is a sign, unless it stands between two words.
            let before_dash = text[..start].strip_suffix('-');
            let is_negative = before_dash.is_some_and(|before| !before.ends_with(is_in_word));
            if !is_negative {
                sizes.extend(sizes_in(word, start).unwrap_or_default());
            }
            start += piece.len();
        }
        Self { text, sizes }
    }

    /// `None` unless all sizes that differ go from one value to one other, and nothing else does.
    pub fn change_to(&self, other: &Self) -> Option<Change> {
        let all = |shape: &Self| (0..shape.sizes.len()).collect_vec();
        if self.around(&all(self)) != other.around(&all(other)) {
            return None;
        }
        let pair = |position: usize| (self.sizes[position].1, other.sizes[position].1);
        let mut positions = all(self);
        positions.retain(|&position| pair(position).0 != pair(position).1);
        let changes = positions.iter().copied().map(pair);
        let (from, to) = changes.dedup().exactly_one().ok()?;
        Some(Change {
            positions,
            from,
            to,
        })
    }

    /// The text before, between and after the sizes at these positions, which must be in order.
    pub fn around(&self, positions: &[usize]) -> Vec<&str> {
        let mut pieces = Vec::with_capacity(positions.len() + 1);
        let mut start = 0;
        for &position in positions {
            let (range, _) = &self.sizes[position];
            pieces.push(&self.text[start..range.start]);
            start = range.end;
        }
        pieces.push(&self.text[start..]);
        pieces
    }
}

/// The sizes of a word that begins at `start`. `None` unless it is only numbers, joined by `x`.
fn sizes_in(word: &str, mut start: usize) -> Option<Vec<(Range<usize>, u64)>> {
    let mut sizes = Vec::new();
    for digits in word.split('x') {
        let end = start + digits.len();
        sizes.push((start..end, digits.parse().ok()?));
        start = end + 1;
    }
    Some(sizes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first shape with `_` for the dimension, and both its sizes.
    fn change(from: &str, to: &str) -> Option<String> {
        let shape = WrittenShape::new(from.into());
        let change = shape.change_to(&WrittenShape::new(to.into()))?;
        let pattern = shape.around(&change.positions).join("_");
        Some(format!("{pattern} {} {}", change.from, change.to))
    }

    #[test]
    fn a_dimension_is_every_size_that_changes_alike() {
        for (from, to, found) in [
            ("[64,8] [8,64]", "[128,8] [8,64]", "[_,8] [8,64] 64 128"),
            ("[64,8] [8,64]", "[16,8] [8,16]", "[_,8] [8,_] 64 16"),
            ("tn_4096_1", "tn_4096_32", "tn_4096__ 1 32"),
            ("64-3x3-é", "64-5x5-é", "64-_x_-é 3 5"),
            ("{m:1,n:2}", "{m:1,n:0}", "{m:1,n:_} 2 0"),
        ] {
            assert_eq!(change(from, to).as_deref(), Some(found));
        }
    }

    #[test]
    fn any_other_difference_is_no_dimension() {
        for (from, to) in [
            ("[64,8]", "[64,8]"),
            ("[64,8]", "[128,16]"),
            ("[64,8]", "[16,16]"),
            ("[64,8]", "[64,8,1]"),
            ("float16[8]", "float32[8]"),
            ("float16[8]", "float32[4]"),
            ("0.5", "1.5"),
            ("[-1,8]", "[-2,8]"),
            ("", "1"),
        ] {
            assert_eq!(change(from, to), None, "{from} to {to}");
        }
    }
}
