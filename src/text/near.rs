//! Finds the names that someone may have meant, for an error message.

use itertools::Itertools;

const NAMED: usize = 5;

/// The few of `names` that are spelt most like `asked`, in any letter case. The nearest is first.
pub fn nearest<'a>(asked: &str, names: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let asked = asked.to_lowercase();
    let distance = |name: &&str| {
        let name = name.to_lowercase();
        // People type `h200` for `NVIDIA_H200`, which is far by letters alone.
        let is_part = name.contains(&asked) || asked.contains(&name);
        let likeness = strsim::normalized_damerau_levenshtein(&asked, &name);
        (!is_part, (1000.0 * (1.0 - likeness)) as u32)
    };
    let sorted = names.into_iter().sorted_by_cached_key(distance);
    sorted.take(NAMED).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_or_a_part_of_a_name_finds_it() {
        let names = ["a100", "jetson-nano", "NVIDIA_H200", "rpi4"];
        for (asked, wanted) in [("jetson-nnao", "jetson-nano"), ("h200", "NVIDIA_H200")] {
            assert_eq!(nearest(asked, names)[0], wanted);
        }
    }
}
