//! Amounts, spelt as in Kubernetes: `500m`, `1.5Gi`, `12e6`. Arithmetic is exact.

use std::{fmt, str::FromStr};

use crate::model::excerpt;

/// Amounts are counted in billionths, which is the smallest step.
const NANOS_PER_UNIT: u128 = 1_000_000_000;
const NANO_EXPONENT: i64 = -9;
const LARGEST_NANOS: u128 = i64::MAX as u128 * NANOS_PER_UNIT;
const TEXT_BYTES: usize = 64;
/// Each is 1000 times the one before, from a billionth on.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Each is 1024 times the one before, from 1 on.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// The kind of suffix that a quantity was written with.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Notation {
    #[default]
    Decimal,
    Binary,
    Exponent,
}

/// From 0 to 2^63-1, in steps of 1n. It prints with the kind of suffix that it was written with.
#[derive(Debug, Clone, Copy, Default)]
pub struct Quantity {
    nanos: u128,
    notation: Notation,
}

impl Quantity {
    pub fn is_zero(self) -> bool {
        self.nanos == 0
    }

    pub fn is_whole(self) -> bool {
        self.nanos.is_multiple_of(NANOS_PER_UNIT)
    }

    pub fn covers(self, other: Self) -> bool {
        self.nanos >= other.nanos
    }

    /// The sum, in the notation of the first part that is not zero.
    pub fn plus(self, other: Self) -> Self {
        let notation = if self.is_zero() {
            other.notation
        } else {
            self.notation
        };
        Self {
            nanos: self.nanos + other.nanos,
            notation,
        }
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let refuse = |cause: &str| format!("{} {cause}", excerpt(written));
        let text = written.trim();
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let suffix = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = &unsigned[..unsigned.len() - suffix.len()];
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let has_digits = !whole.is_empty() || !fraction.is_empty();
        if !has_digits || fraction.contains('.') || text.len() > TEXT_BYTES {
            return Err(refuse("is not a quantity, such as 2, 500m or 16Gi"));
        }
        let Some(scale) = Scale::of_suffix(suffix) else {
            return Err(refuse(
                "has a suffix other than n, u, m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei or e<N>",
            ));
        };
        let nanos = match scale.nanos(whole, fraction) {
            Some(nanos) if nanos <= LARGEST_NANOS => nanos,
            // Kubernetes lowers a binary amount that is too large, and does not refuse it.
            _ if scale.notation == Notation::Binary => LARGEST_NANOS,
            _ => return Err(refuse("is above the limit of 2^63-1")),
        };
        if nanos > 0 && text.starts_with('-') {
            return Err(refuse("is negative"));
        }
        Ok(Self {
            nanos,
            notation: scale.notation,
        })
    }
}

/// What a suffix multiplies a number by.
struct Scale {
    notation: Notation,
    power_of_10: i64,
    power_of_1024: usize,
}

impl Scale {
    fn of_suffix(suffix: &str) -> Option<Self> {
        if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self {
                notation: Notation::Decimal,
                power_of_10: decimal_exponent(index),
                power_of_1024: 0,
            });
        }
        if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            return Some(Self {
                notation: Notation::Binary,
                power_of_10: 0,
                power_of_1024: index,
            });
        }
        let exponent: i32 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        Some(Self {
            notation: Notation::Exponent,
            power_of_10: exponent.into(),
            power_of_1024: 0,
        })
    }

    /// The number `whole.fraction` at this scale, rounded up. It is `None` if that overflows.
    ///
    /// The number may have more digits than any integer type holds, so it is worked on as digits.
    fn nanos(&self, whole: &str, fraction: &str) -> Option<u128> {
        let characters = whole.chars().chain(fraction.chars());
        let mut digits: Vec<u32> = characters.filter_map(|c| c.to_digit(10)).collect();
        for _ in 0..self.power_of_1024 {
            multiply_by_1024(&mut digits);
        }
        let exponent = self.power_of_10 - NANO_EXPONENT - fraction.len() as i64;
        times_power_of_10(&digits, exponent)
    }
}

/// The power of 10 that the decimal suffix at this index stands for.
fn decimal_exponent(index: usize) -> i64 {
    NANO_EXPONENT + 3 * index as i64
}

fn multiply_by_1024(digits: &mut Vec<u32>) {
    // The product has at most four more digits.
    digits.splice(..0, [0; 4]);
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        let product = *digit * 1024 + carry;
        *digit = product % 10;
        carry = product / 10;
    }
}

/// `digits` times 10^`exponent`, rounded up. It is `None` if that overflows.
fn times_power_of_10(digits: &[u32], exponent: i64) -> Option<u128> {
    let is_zero = |digits: &[u32]| digits.iter().all(|digit| *digit == 0);
    if is_zero(digits) {
        return Some(0);
    }
    if exponent >= 0 {
        let factor = 10_u128.checked_pow(exponent as u32)?;
        return value_of(digits)?.checked_mul(factor);
    }
    let kept_count = digits
        .len()
        .saturating_sub(exponent.unsigned_abs() as usize);
    let (kept, dropped) = digits.split_at(kept_count);
    if is_zero(dropped) {
        value_of(kept)
    } else {
        value_of(kept)?.checked_add(1)
    }
}

fn value_of(digits: &[u32]) -> Option<u128> {
    digits.iter().try_fold(0_u128, |value, &digit| {
        value.checked_mul(10)?.checked_add(digit.into())
    })
}

impl fmt::Display for Quantity {
    /// Uses the largest suffix that needs no fraction.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.is_zero() {
            return formatter.write_str("0");
        }
        let units = self.nanos / NANOS_PER_UNIT;
        if self.notation == Notation::Binary && self.is_whole() && units >= 1024 {
            let (value, index) = largest_exact_suffix(units, 1024, &BINARY_SUFFIXES);
            return write!(formatter, "{value}{}", BINARY_SUFFIXES[index]);
        }
        let (value, index) = largest_exact_suffix(self.nanos, 1000, &DECIMAL_SUFFIXES);
        let exponent = decimal_exponent(index);
        if self.notation == Notation::Exponent && exponent != 0 {
            return write!(formatter, "{value}e{exponent}");
        }
        write!(formatter, "{value}{}", DECIMAL_SUFFIXES[index])
    }
}

/// Divides by `base` while that is exact. Gives what is left, and the index of its suffix.
fn largest_exact_suffix(mut value: u128, base: u128, suffixes: &[&str]) -> (u128, usize) {
    let mut index = 0;
    while index + 1 < suffixes.len() && value.is_multiple_of(base) {
        value /= base;
        index += 1;
    }
    (value, index)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_in_canonical_form_and_read_back_the_same() {
        for (written, canonical) in [
            ("1", "1"),
            ("+1.", "1"),
            (".5", "500m"),
            ("1.5", "1500m"),
            ("1.5Gi", "1536Mi"),
            ("1024Mi", "1Gi"),
            ("0.5Ki", "512"),
            ("1000", "1k"),
            ("2000m", "2"),
            ("12e6", "12e6"),
            ("1E3", "1e3"),
            ("1.5e0", "1500e-3"),
            ("1e1", "10"),
            ("1E", "1E"),
            ("0.1Ki", "102400m"),
            ("0.1n", "1n"),
            ("1e-99999", "1e-9"),
            ("1.0000000001", "1000000001n"),
            ("-0", "0"),
            ("0e99999", "0"),
            ("8Ei", "9223372036854775807"),
            (
                "99999999999999999999999999999999999999999Ei",
                "9223372036854775807",
            ),
            ("007", "7"),
            (
                "0.1000000000000000000000000000000000000000001",
                "100000001n",
            ),
        ] {
            let quantity: Quantity = written.parse().unwrap();
            assert_eq!(quantity.to_string(), canonical, "{written}");
            let read_back: Quantity = canonical.parse().unwrap();
            assert_eq!(read_back.nanos, quantity.nanos, "{written}");
        }
    }

    #[test]
    fn other_spellings_are_refused_with_their_cause() {
        let cause = |text: &str| text.parse::<Quantity>().unwrap_err();
        for text in [
            "1K", "1KB", "1GiB", "1gi", "1 Gi", "1e", "1e1.5", "1p", "1,5", "1Kie3", "1é",
        ] {
            assert!(cause(text).contains("suffix"), "{text}");
        }
        for text in ["", ".", "Gi", "1.2.3", "--1", "NaN"] {
            assert!(cause(text).contains("is not a quantity"), "{text}");
        }
        assert!(cause("-1m").contains("negative"));
        assert!(cause("10E").contains("limit"));
        assert!(cause("1e99").contains("limit"));
    }

    #[test]
    fn sums_are_exact() {
        let [tenth, fifth, sum] =
            ["0.1", "0.2", "300m"].map(|text| text.parse::<Quantity>().unwrap());
        assert!(sum.covers(tenth.plus(fifth)));
        assert!(!sum.covers(fifth.plus(fifth)));
    }
}
