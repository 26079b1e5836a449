//! Named amounts that a worker has or a job holds.

use std::{collections::BTreeMap, fmt};

use itertools::Itertools;

use super::Quantity;
use crate::model::{
    Invalid, excerpt,
    limits::{NAME_BYTES, RESOURCES},
};

const BUILT_IN: [&str; 2] = ["cpu", "memory"];
/// What YARN calls the two built-in resources.
const RESERVED: [&str; 2] = ["vcores", "memory-mb"];

/// `cpu` and `memory` are always there.
///
/// Any other name is an external resource, with a whole amount above zero.
#[derive(Debug, Clone)]
pub struct Resources(BTreeMap<String, Quantity>);

impl Default for Resources {
    fn default() -> Self {
        let none_of_each = BUILT_IN.map(|name| (name.into(), Quantity::default()));
        Self(none_of_each.into())
    }
}

impl Resources {
    pub fn parse(
        amounts: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, Invalid> {
        let mut resources = Self::default();
        for (name, quantity) in amounts {
            resources.set(name.as_ref(), quantity.as_ref())?;
        }
        Ok(resources)
    }

    pub fn set(&mut self, name: &str, quantity: &str) -> Result<(), Invalid> {
        let name = name.trim();
        let external = !BUILT_IN.contains(&name);
        if external {
            check_external_name(name)?;
        }
        let refuse = |cause: String| Invalid::new(format!("resources.{name}"), cause);
        let amount: Quantity = quantity.parse().map_err(refuse)?;
        if external && !amount.is_whole() {
            return Err(refuse(format!(
                "{} is not a whole amount",
                excerpt(quantity)
            )));
        }
        if external && amount.is_zero() {
            self.0.remove(name);
        } else {
            self.0.insert(name.into(), amount);
        }
        Invalid::check_limit("resources", self.0.len(), RESOURCES, "resources")
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        self.0.iter().map(|(name, amount)| (name.as_str(), *amount))
    }

    pub fn total<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut total = Self::default();
        for (name, amount) in parts.into_iter().flat_map(Self::iter) {
            total.0.insert(name.into(), total.amount(name).plus(amount));
        }
        total
    }

    /// Whether `wanted` fits beside what is `held`.
    pub fn has_room(&self, held: &Self, wanted: &Self) -> bool {
        wanted.iter().all(|(name, amount)| {
            let needed = held.amount(name).plus(amount);
            amount.is_zero() || self.amount(name).covers(needed)
        })
    }

    /// Whether `wanted` fits while nothing is held.
    pub fn covers(&self, wanted: &Self) -> bool {
        wanted
            .iter()
            .all(|(name, amount)| self.amount(name).covers(amount))
    }

    fn amount(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }
}

/// `name=quantity`, separated by spaces.
impl fmt::Display for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let amounts = self.iter().map(|(name, amount)| format!("{name}={amount}"));
        write!(formatter, "{}", amounts.format(" "))
    }
}

fn check_external_name(name: &str) -> Result<(), Invalid> {
    let refuse = |cause: &str| Invalid::new("resources", format!("{} {cause}", excerpt(name)));
    let mut taken_names = BUILT_IN.iter().chain(&RESERVED);
    if taken_names.any(|taken| taken.eq_ignore_ascii_case(name)) {
        return Err(refuse(
            "is reserved; the built-in resources are spelt cpu and memory",
        ));
    }
    let is_well_formed = match name.split_once('/') {
        Some((domain, rest)) => is_domain(domain) && is_plain_name(rest),
        None => is_plain_name(name),
    };
    if !is_well_formed || name.len() > NAME_BYTES {
        return Err(refuse(
            "is not a resource's name, such as cpu, fpga or nvidia.com/gpu",
        ));
    }
    Ok(())
}

/// A letter, and then letters, digits and `._-`.
fn is_plain_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_allowed)
}

/// Parts that are separated by dots. Each has letters, digits and inner hyphens.
fn is_domain(domain: &str) -> bool {
    domain.split('.').all(|part| {
        !part.is_empty()
            && !part.starts_with('-')
            && !part.ends_with('-')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn external_resources_have_a_proper_name_and_a_whole_amount() {
        for name in [
            "fpga",
            "nvidia.com/gpu",
            "yarn.io/fpga",
            "huawei.com/Ascend910",
            "3com.x-y/a_b.c-d",
        ] {
            let two = Resources::parse([(name, "2000m")]).unwrap();
            assert_eq!(two.amount(name).to_string(), "2");

            let fraction = Resources::parse([(name, "1.5")]).unwrap_err();
            assert!(fraction.cause.contains("whole"));

            let removed = Resources::parse([(name, "1"), (name, "0")]).unwrap();
            assert_eq!(removed.to_string(), "cpu=0 memory=0");
        }
        for name in [
            "",
            "1gpu",
            "a gpu",
            "a/b/c",
            "-a-/gpu",
            "/gpu",
            "a..b/gpu",
            "a=b",
            "vcores",
            "memory-mb",
            "CPU",
        ] {
            assert!(Resources::parse([(name, "1")]).is_err(), "{name}");
        }
    }

    #[test]
    fn room_is_judged_across_units() {
        let memory = |amount| Resources::parse([("memory", amount)]).unwrap();
        assert!(memory("1Gi").has_room(&memory("1G"), &memory("73741824")));
        assert!(!memory("1Gi").has_room(&memory("1G"), &memory("73741825")));
        let fpga = Resources::parse([("fpga", "1")]).unwrap();
        assert!(!memory("1Gi").has_room(&memory("0"), &fpga));
    }
}
