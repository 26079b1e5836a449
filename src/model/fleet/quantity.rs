//! Amounts, spelt as in Kubernetes: `500m`, `1.5Gi`, `12e6`. Arithmetic is exact.

use std::{fmt, str::FromStr};

use crate::model::excerpt;

const NANOS: u128 = 1_000_000_000;
const LARGEST: u128 = i64::MAX as u128 * NANOS;
const TEXT_BYTES: usize = 64;
/// Powers of 1000, from 1000^-3.
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Powers of 1024, from 1024^1.
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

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
        self.nanos.is_multiple_of(NANOS)
    }

    pub fn covers(self, other: Self) -> bool {
        self.nanos >= other.nanos
    }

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
        let (number, suffix) = unsigned.split_at(
            unsigned
                .find(|c: char| !c.is_ascii_digit() && c != '.')
                .unwrap_or(unsigned.len()),
        );
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 || fraction.contains('.') || text.len() > TEXT_BYTES {
            return Err(refuse("is not a quantity, such as 2, 500m or 16Gi"));
        }
        let Some((notation, tens, kibis)) = scale(suffix) else {
            return Err(refuse(
                "has a suffix other than n, u, m, k, M, G, T, P, E, Ki, Mi, Gi, Ti, Pi, Ei or e<N>",
            ));
        };
        let mut digits: Vec<u32> = whole
            .chars()
            .chain(fraction.chars())
            .filter_map(|c| c.to_digit(10))
            .collect();
        for _ in 0..kibis {
            times_1024(&mut digits);
        }
        let nanos =
            shifted(&digits, tens + 9 - fraction.len() as i64).filter(|nanos| *nanos <= LARGEST);
        match nanos.or((notation == Notation::Binary).then_some(LARGEST)) {
            Some(1..) if text.starts_with('-') => Err(refuse("is negative")),
            Some(nanos) => Ok(Self { nanos, notation }),
            None => Err(refuse("is above the limit of 2^63-1")),
        }
    }
}

/// A suffix's notation, its power of 10 and its power of 1024.
fn scale(suffix: &str) -> Option<(Notation, i64, usize)> {
    if let Some(index) = DECIMAL.iter().position(|known| *known == suffix) {
        return Some((Notation::Decimal, 3 * index as i64 - 9, 0));
    }
    if let Some(index) = BINARY.iter().position(|known| *known == suffix) {
        return Some((Notation::Binary, 0, index + 1));
    }
    Some((
        Notation::Exponent,
        suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
        0,
    ))
}

fn times_1024(digits: &mut Vec<u32>) {
    digits.splice(..0, [0; 4]);
    let mut carry = 0;
    for digit in digits.iter_mut().rev() {
        carry += *digit * 1024;
        (*digit, carry) = (carry % 10, carry / 10);
    }
}

/// `digits` times 10^`tens`, rounded up; `None` if that overflows.
fn shifted(digits: &[u32], tens: i64) -> Option<u128> {
    let (kept, cut) = digits.split_at(digits.len().saturating_sub((-tens).max(0) as usize));
    let value = kept.iter().try_fold(0_u128, |value, &digit| {
        value.checked_mul(10)?.checked_add(digit.into())
    })?;
    let value = if value == 0 {
        0
    } else {
        value.checked_mul(10_u128.checked_pow(tens.max(0) as u32)?)?
    };
    value.checked_add(cut.iter().any(|digit| *digit > 0).into())
}

impl fmt::Display for Quantity {
    /// Uses the largest suffix that needs no fraction.
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let reduce = |value: u128, base: u128, most: usize| {
            let steps = (1..=most as u32)
                .take_while(|&steps| value.is_multiple_of(base.pow(steps)))
                .count();
            (value / base.pow(steps as u32), steps)
        };
        if self.is_zero() {
            return formatter.write_str("0");
        }
        if self.notation == Notation::Binary && self.is_whole() && self.nanos >= 1024 * NANOS {
            let (value, steps) = reduce(self.nanos / NANOS, 1024, BINARY.len());
            return write!(
                formatter,
                "{value}{}",
                steps.checked_sub(1).map_or("", |index| BINARY[index])
            );
        }
        match reduce(self.nanos, 1000, DECIMAL.len() - 1) {
            (value, steps) if self.notation == Notation::Exponent && steps != 3 => {
                write!(formatter, "{value}e{}", 3 * steps as i32 - 9)
            }
            (value, steps) => write!(formatter, "{value}{}", DECIMAL[steps]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_print_in_canonical_form_and_read_back_the_same() {
        let cases = "1=1 +1.=1 .5=500m 1.5=1500m 1.5Gi=1536Mi 1024Mi=1Gi 0.5Ki=512 1000=1k 2000m=2 12e6=12e6 1E3=1e3
            1.5e0=1500e-3 1e1=10 1E=1E 0.1Ki=102400m 0.1n=1n 1e-99999=1e-9 1.0000000001=1000000001n -0=0 0e99999=0
            8Ei=9223372036854775807 99999999999999999999999999999999999999999Ei=9223372036854775807 007=7
            0.1000000000000000000000000000000000000000001=100000001n";
        for (written, canonical) in cases
            .split_whitespace()
            .filter_map(|case| case.split_once('='))
        {
            let quantity: Quantity = written.parse().unwrap();
            assert_eq!(quantity.to_string(), canonical, "{written}");
            assert_eq!(
                canonical.parse::<Quantity>().unwrap().nanos,
                quantity.nanos,
                "{written}"
            );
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
        assert!(
            cause("-1m").contains("negative")
                && cause("10E").contains("limit")
                && cause("1e99").contains("limit")
        );
    }

    #[test]
    fn sums_are_exact() {
        let [tenth, fifth, sum] =
            ["0.1", "0.2", "300m"].map(|text| text.parse::<Quantity>().unwrap());
        assert!(sum.covers(tenth.plus(fifth)) && !sum.covers(fifth.plus(fifth)));
    }
}
