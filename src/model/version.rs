//! The version numbers in a toolchain's name, by which toolchains are ordered and found near.

use std::iter;

/// How many parts of a number count, and how large each may be.
const PARTS: usize = 5;
const PART_LIMIT: u128 = 10_000_000;

/// The numbers of "cuda 12.4, triton 3.5.1", in that order. A higher version sorts later.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(Vec<u128>);

impl Version {
    /// `None` if the toolchain has no number.
    pub fn of(toolchain: &str) -> Option<Self> {
        if let Some(release) = underscored_release(toolchain) {
            return Some(Self(vec![value_of(&release)]));
        }
        let runs = toolchain.split(|letter| !is_part_of_number(letter));
        let runs = runs.map(|run| run.trim_matches('.'));
        let mut numbers: Vec<&str> = runs.filter(|run| !run.is_empty()).collect();
        // Beside "3.5.0", the digits of "rc1" or of a commit's hash say nothing about the order.
        if numbers.iter().any(|number| number.contains('.')) {
            numbers.retain(|number| number.contains('.'));
        }
        let values: Vec<u128> = numbers.into_iter().map(value_of).collect();
        (!values.is_empty()).then_some(Self(values))
    }
}

/// How far one toolchain is from another. The nearer sorts first; an earlier field counts for more.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ToolchainDistance {
    /// As "gcc 12" is to "clang 12".
    is_other_product: bool,
    lacks_version: bool,
    gaps: Vec<u128>,
}

impl ToolchainDistance {
    pub fn between(first: &str, second: &str) -> Self {
        let versions = Version::of(first).zip(Version::of(second));
        let gaps = versions.iter().flat_map(|(a, b)| iter::zip(&a.0, &b.0));
        Self {
            is_other_product: !product(first).eq_ignore_ascii_case(product(second)),
            lacks_version: versions.is_none(),
            gaps: gaps.map(|(a, b)| a.abs_diff(*b)).collect(),
        }
    }
}

/// `3.5.2` of `3_5_2_9d056e8`, which is how a file's name spells a release and its commit.
fn underscored_release(toolchain: &str) -> Option<String> {
    let parts: Vec<&str> = toolchain.split('_').take(3).collect();
    let are_numbers = parts.iter().all(|part| part.parse::<u32>().is_ok());
    (parts.len() == 3 && are_numbers).then(|| parts.join("."))
}

fn is_part_of_number(letter: char) -> bool {
    letter.is_ascii_digit() || letter == '.'
}

/// One integer for a dotted number, such that 3.5.1 is nearer to 3.6 than 3.5.0 is.
fn value_of(number: &str) -> u128 {
    let parts = number.split('.').map(|part| part.parse().unwrap_or(0));
    let parts = parts.chain(iter::repeat(0)).take(PARTS);
    parts.fold(0, |value, part: u128| {
        value * PART_LIMIT + part.min(PART_LIMIT - 1)
    })
}

/// The letters that a toolchain's name starts with.
fn product(toolchain: &str) -> &str {
    let mut words = toolchain.split(|letter: char| !letter.is_alphabetic());
    words.next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        let rising = [
            "triton 3.2",
            "triton 3.5.0",
            "triton 3.5.1",
            "triton 3.10.0",
            "triton 4",
        ];
        assert!(rising.map(Version::of).is_sorted_by(|a, b| a < b));
        assert_eq!(Version::of("3.5"), Version::of("triton 3.5.0+git12ab34"));
        assert_eq!(Version::of("nightly"), None);
    }

    #[test]
    fn the_commit_after_an_underscored_release_does_not_count() {
        let rising = ["3_5_1_925f524", "3_5_2_807283e", "3_10_0_", "4_0_0"];
        assert!(rising.map(Version::of).is_sorted_by(|a, b| a < b));
        assert_eq!(Version::of("3_5_2_807283e"), Version::of("3_5_2_9d056e8"));
        assert_eq!(Version::of("3_5_2_1234567"), Version::of("3.5.2"));
    }

    #[test]
    fn the_nearest_toolchain_is_the_same_product_with_the_closest_number() {
        let nearest_first = [
            "triton 3.5.1",
            "triton 3.5.0",
            "Triton 3.8.0",
            "triton 3.1.0",
            "triton 2.9.0",
            "triton nightly",
            "nvcc 3.6.0",
            "",
        ];
        let distances =
            nearest_first.map(|other| ToolchainDistance::between("triton 3.6.0", other));
        assert!(distances.is_sorted_by(|a, b| a < b), "{distances:?}");
    }
}
