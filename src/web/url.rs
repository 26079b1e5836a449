//! The dashboard's URLs: reading their parameters, and making links of them.
//!
//! A parameter that is empty is the same as one that is not given.

use std::{collections::BTreeMap, fmt, ops::Range, str::FromStr};

use axum::extract::Query;
use http::Uri;

use crate::{
    model::{
        Device, DeviceFilter, Invalid, Search, checked_text, excerpt, id_rules,
        limits::{NAME_BYTES, SOURCE_BYTES, TOOLCHAIN_BYTES},
    },
    service::Rank,
};

/// The words of the parameter `rank`.
pub const RANKS: [(&str, Rank); 3] = [
    ("lowest", Rank::Lowest),
    ("median", Rank::Median),
    ("stable", Rank::Stable),
];
/// As in the API, this name stands for the records that name no device.
pub const NO_DEVICE: &str = "unknown";
/// The parameters that choose some rows of a list and not others.
const NARROWING: [&str; 8] = [
    "q",
    "tuner",
    "operator",
    "device",
    "state",
    "caveat",
    "source",
    "toolchain",
];

/// A path and its parameters. It displays as a link.
#[derive(Clone)]
pub struct Url {
    path: String,
    parameters: BTreeMap<String, String>,
}

/// Making links.
impl Url {
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            parameters: BTreeMap::new(),
        }
    }

    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut url = self.clone();
        url.parameters.insert(name.into(), value.to_string());
        url
    }

    pub fn with_device(&self, device: Option<&Device>) -> Self {
        self.with("device", device_parameter(device))
    }

    pub fn first_page(&self) -> Self {
        self.with("page", "")
    }

    /// The same search, at the start of another list.
    pub fn first_page_of(&self, path: &str) -> Self {
        Self {
            path: path.into(),
            ..self.first_page().with("sort", "")
        }
    }
}

/// Reading what was asked for.
impl Url {
    pub fn requested(uri: &Uri) -> Self {
        let Query(parameters) = Query::try_from_uri(uri).unwrap_or_default();
        Self {
            path: uri.path().into(),
            parameters,
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// A parameter, unchecked. It is safe to show, but not to send to the database.
    pub fn text(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", |value| value.trim())
    }

    /// A parameter that follows the rules for names.
    pub fn checked(&self, name: &str) -> Result<&str, Invalid> {
        checked_text(name, self.text(name), NAME_BYTES)
    }

    pub fn source(&self) -> Result<&str, Invalid> {
        checked_text("source", self.text("source"), SOURCE_BYTES)
    }

    pub fn toolchain(&self) -> Result<&str, Invalid> {
        checked_text("toolchain", self.text("toolchain"), TOOLCHAIN_BYTES)
    }

    pub fn rank(&self) -> Result<Rank, Invalid> {
        let chosen = self.choice("rank", &RANKS, |(word, _)| word)?;
        Ok(chosen.map_or(Rank::Lowest, |(_, rank)| rank))
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Invalid> {
        match self.text(name) {
            "" => Ok(None),
            text => text.parse().map(Some).map_err(|_| self.invalid(name)),
        }
    }

    /// The error for a parameter whose value makes no sense.
    pub fn invalid(&self, name: &str) -> Invalid {
        Invalid::new(name, format!("cannot be {}", excerpt(self.text(name))))
    }

    pub fn is_first_page(&self) -> bool {
        self.text("page").is_empty()
    }

    /// The items on the page that `page` numbers from 1, and the next page's number if it has any.
    pub fn page_of<'a, T>(
        &self,
        items: &'a [T],
        size: usize,
    ) -> Result<(&'a [T], Option<usize>), Invalid> {
        let (range, next) = self.page_range(items.len(), size)?;
        Ok((&items[range], next))
    }

    /// As [`Self::page_of`], with the positions of that page's items among `items` of them.
    pub fn page_range(
        &self,
        items: usize,
        size: usize,
    ) -> Result<(Range<usize>, Option<usize>), Invalid> {
        let last = items.div_ceil(size).max(1);
        let asked: usize = self.parsed("page")?.unwrap_or(1);
        let number = asked.clamp(1, last);
        let next = (number < last).then_some(number + 1);
        Ok(((number - 1) * size..items.min(number * size), next))
    }

    /// The one of `choices` whose word the parameter is. `None` if it is not given.
    pub fn choice<T: Copy>(
        &self,
        name: &str,
        choices: &[T],
        word: impl Fn(T) -> &'static str,
    ) -> Result<Option<T>, Invalid> {
        let text = self.text(name);
        let found = choices.iter().copied().find(|choice| word(*choice) == text);
        if found.is_none() && !text.is_empty() {
            return Err(self.invalid(name));
        }
        Ok(found)
    }

    /// Whether a parameter has `value`, which is the only one that it may have.
    pub fn has(&self, name: &str, value: &'static str) -> Result<bool, Invalid> {
        Ok(self.choice(name, &[value], |word| word)?.is_some())
    }

    pub fn search(&self) -> Result<Search, Invalid> {
        let device = match self.text("device") {
            "" => DeviceFilter::Any,
            name => DeviceFilter::only(Device::parse(name)?),
        };
        Ok(Search {
            words: Search::words(self.text("q"))?,
            tuner: id_rules::checked_tuner_name(self.text("tuner"))?,
            operator: self.checked("operator")?.into(),
            device,
        })
    }

    pub fn is_narrowed(&self) -> bool {
        NARROWING.iter().any(|name| !self.text(name).is_empty())
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let given = self
            .parameters
            .iter()
            .filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(given)
            .finish();
        if query.is_empty() {
            formatter.write_str(&self.path)
        } else {
            write!(formatter, "{}?{query}", self.path)
        }
    }
}

/// The value of the parameter `device` that chooses this device.
pub fn device_parameter(device: Option<&Device>) -> &str {
    device.map_or(NO_DEVICE, Device::name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_leads_back_to_the_same_parameters() {
        let words = "a+b 50% & é=*#";
        let link = Url::new("/workloads").with("q", words).with("tuner", "");
        let link = link.to_string();
        assert!(!link.contains("tuner"), "{link}");

        let followed = Url::requested(&link.parse().unwrap());
        assert_eq!(followed.path(), "/workloads");
        assert_eq!(followed.text("q"), words);
    }
}
