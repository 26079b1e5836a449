//! Watches one value, to tell whether it has been the same every time.
//!
//! Observing moves a profile from uninitialized to specialized to generic, and never back. The
//! state is kept apart from the value, so no value has a special meaning.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ValueProfile<T> {
    /// It takes note of nothing.
    Disabled,
    /// It has observed nothing yet.
    Uninitialized,
    /// It has observed only this value.
    Specialized(T),
    /// It has observed two or more different values.
    Generic,
}

impl<T: Clone + PartialEq> ValueProfile<T> {
    pub fn new(enabled: bool) -> Self {
        if enabled {
            Self::Uninitialized
        } else {
            Self::Disabled
        }
    }

    /// Takes note of `value` and hands it back.
    pub fn observe(&mut self, value: T) -> T {
        match self {
            Self::Uninitialized => *self = Self::Specialized(value.clone()),
            Self::Specialized(seen) if *seen != value => *self = Self::Generic,
            _ => {}
        }
        value
    }

    pub fn is_disabled(&self) -> bool {
        matches!(self, Self::Disabled)
    }

    /// The only value that it has observed, if it is specialized.
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Specialized(value) => Some(value),
            _ => None,
        }
    }
}

impl<T: fmt::Display> fmt::Display for ValueProfile<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Disabled => formatter.write_str("disabled"),
            Self::Uninitialized => formatter.write_str("uninitialized"),
            Self::Specialized(value) => write!(formatter, "specialized to {value}"),
            Self::Generic => formatter.write_str("generic"),
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    const VALUES: [i64; 7] = [
        i64::MIN,
        i32::MIN as i64,
        -1,
        0,
        1,
        i32::MAX as i64,
        i64::MAX,
    ];

    #[test]
    fn the_state_counts_distinct_values_and_never_goes_back() {
        for (first, second) in iproduct!(VALUES, VALUES) {
            let mut profile = ValueProfile::new(true);
            assert_eq!(profile.to_string(), "uninitialized");
            assert_eq!(profile.observe(first), first);
            assert_eq!(profile.to_string(), format!("specialized to {first}"));
            for value in [second, first, first] {
                assert_eq!(profile.observe(value), value);
                assert_eq!(profile.value(), (first == second).then_some(&first));
                assert_eq!(profile.to_string() == "generic", first != second);
            }
        }
    }

    #[test]
    fn a_disabled_profile_records_nothing() {
        let mut profile = ValueProfile::new(false);
        assert_eq!(VALUES.map(|value| profile.observe(value)), VALUES);
        assert_eq!(profile.to_string(), "disabled");
    }
}
