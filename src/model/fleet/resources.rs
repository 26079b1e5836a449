//! Named amounts that a worker has or a job holds.

use std::{collections::BTreeMap, fmt};

use super::Quantity;
use crate::model::{
    Invalid, excerpt,
    limits::{NAME_BYTES, RESOURCES},
};

const BUILT_IN: [&str; 2] = ["cpu", "memory"];
/// What YARN calls the two built-in resources.
const RESERVED: [&str; 2] = ["vcores", "memory-mb"];

/// `cpu` and `memory` are always there. Any other name is an external resource, with a whole amount above zero.
#[derive(Debug, Clone)]
pub struct Resources(BTreeMap<String, Quantity>);

impl Default for Resources {
    fn default() -> Self {
        Self(
            BUILT_IN
                .map(|name| (name.into(), Quantity::default()))
                .into(),
        )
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
        let (name, external) = (name.trim(), !BUILT_IN.contains(&name.trim()));
        let refuse = |cause: &str| Invalid::new("resources", format!("{} {cause}", excerpt(name)));
        if external
            && BUILT_IN
                .iter()
                .chain(&RESERVED)
                .any(|taken| taken.eq_ignore_ascii_case(name))
        {
            return Err(refuse(
                "is reserved; the built-in resources are spelt cpu and memory",
            ));
        }
        if !is_name(name) {
            return Err(refuse(
                "is not a resource's name, such as cpu, fpga or nvidia.com/gpu",
            ));
        }
        let field = format!("resources.{name}");
        let amount: Quantity = quantity
            .parse()
            .map_err(|cause: String| Invalid::new(&field, cause))?;
        if external && !amount.is_whole() {
            return Err(Invalid::new(
                field,
                format!("{} is not a whole amount", excerpt(quantity)),
            ));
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
            amount.is_zero() || self.amount(name).covers(held.amount(name).plus(amount))
        })
    }

    fn amount(&self, name: &str) -> Quantity {
        self.0.get(name).copied().unwrap_or_default()
    }
}

/// `name=quantity`, separated by spaces.
impl fmt::Display for Resources {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(
            &self
                .iter()
                .map(|(name, amount)| format!("{name}={amount}"))
                .collect::<Vec<_>>()
                .join(" "),
        )
    }
}

/// A letter, then letters, digits and `._-`; optionally after a domain and a slash.
fn is_name(name: &str) -> bool {
    let made_of = |text: &str, marks: &str| {
        text.chars()
            .all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let is_label =
        |label: &str| !label.is_empty() && label.trim_matches('-') == label && made_of(label, "-");
    let (domain, own) = name
        .split_once('/')
        .map_or((None, name), |(domain, own)| (Some(domain), own));
    name.len() <= NAME_BYTES
        && domain.is_none_or(|domain| domain.split('.').all(is_label))
        && own.starts_with(|c: char| c.is_ascii_alphabetic())
        && made_of(own, "._-")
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
            assert_eq!(
                Resources::parse([(name, "2000m")])
                    .unwrap()
                    .amount(name)
                    .to_string(),
                "2"
            );
            assert!(
                Resources::parse([(name, "1.5")])
                    .unwrap_err()
                    .cause
                    .contains("whole")
            );
            assert_eq!(
                Resources::parse([(name, "1"), (name, "0")])
                    .unwrap()
                    .to_string(),
                "cpu=0 memory=0"
            );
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
        assert!(!memory("1Gi").has_room(&memory("0"), &Resources::parse([("fpga", "1")]).unwrap()));
    }
}
