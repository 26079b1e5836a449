//! Reads one line of a list of workloads: an id with a count, or a JSON object.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde_json::value::RawValue;

use crate::{
    cli::{args, best::parse_workload_member},
    model::{excerpt, limits::SUITE_COUNT},
    wire::pb::{self, workload_ref::By},
};

pub enum Line {
    /// It adds its count to that of its workload.
    Entry(pb::NewSuiteEntry),
    /// A record, as `records` prints one. Its workload counts once, however many trials it has.
    Trial(pb::NewSuiteEntry),
    /// The last line of `suite show`, or a spreadsheet's empty row.
    NoWorkload,
}

/// Whether this first line starts a list of workloads, and not a tuner's own file.
pub fn starts_list(text: &str) -> bool {
    let Ok(members) = Members::parse(text) else {
        let (first, rest) = split_words(text);
        return is_id(first) && rest.len() <= 1;
    };
    // A record of the `tunedb` format has a key too.
    let is_listed = members.names_workload() || members.are_totals();
    is_listed && members.get("tunedb").is_none()
}

pub fn parse(text: &str) -> Result<Line> {
    if text.starts_with(['{', '[']) {
        parse_object(text)
    } else if split_words(text).0.is_empty() {
        Ok(Line::NoWorkload)
    } else {
        parse_id_and_count(text).map(Line::Entry)
    }
}

fn parse_id_and_count(text: &str) -> Result<pb::NewSuiteEntry> {
    let (id, rest) = split_words(text);
    if !is_id(id) || rest.len() > 1 {
        bail!(
            "{} is neither a JSON object nor a workload's id and count",
            excerpt(text)
        );
    }
    Ok(pb::NewSuiteEntry {
        workload: Some(args::workload_ref(By::Id(id.into()), None)),
        count: rest.first().map_or(Ok(1), |count| parse_count(count))?,
        ..Default::default()
    })
}

/// The first word and the others. A spreadsheet may have put commas or quotes around them.
fn split_words(text: &str) -> (&str, Vec<&str>) {
    let is_separator = |c: char| c.is_whitespace() || matches!(c, ',' | ';' | '"');
    let mut words = text.split(is_separator).filter(|word| !word.is_empty());
    (words.next().unwrap_or_default(), words.collect())
}

fn is_id(word: &str) -> bool {
    matches!(args::parse_workload(word), Ok(By::Id(_)))
}

fn parse_object(text: &str) -> Result<Line> {
    let members = Members::parse(text)?;
    if !members.names_workload() && members.are_totals() {
        return Ok(Line::NoWorkload);
    }
    let workload = pb::WorkloadRef {
        by: Some(members.workload()?),
        tuner: members.string("tuner")?.unwrap_or_default(),
        variant: members.string("variant")?,
    };
    let target = match members.get("target") {
        Some(object) if object.starts_with('{') => Some(object.into()),
        _ => members.string("target")?,
    };
    let name = members.string("workload_name")?;
    let count = members.get("count").map(parse_count).transpose()?;
    let entry = pb::NewSuiteEntry {
        workload: Some(workload),
        count: count.unwrap_or(1),
        target: target.unwrap_or_default(),
        code: members.string("code")?.unwrap_or_default(),
        workload_name: name.or(members.string("name")?).unwrap_or_default(),
        line: 0,
    };
    if count.is_none() && members.get("config").is_some() {
        return Ok(Line::Trial(entry));
    }
    Ok(Line::Entry(entry))
}

/// Also reads `2.0`, which is how some tools write a whole number.
fn parse_count(text: &str) -> Result<u64> {
    let number = text.parse::<f64>().ok();
    match number.filter(|number| number.fract() == 0.0) {
        Some(number) if (1.0..=SUITE_COUNT as f64).contains(&number) => Ok(number as u64),
        _ => bail!(
            "count: {} is not a whole number from 1 to {SUITE_COUNT}",
            excerpt(text)
        ),
    }
}

/// The JSON of each member, by its name in lower case. One that is `null` counts as left out.
struct Members<'a>(BTreeMap<String, &'a str>);

impl<'a> Members<'a> {
    fn parse(text: &'a str) -> Result<Self> {
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(text).context("not one JSON object")?;
        let given = members
            .into_iter()
            .map(|(name, value)| (name.trim().to_lowercase(), value.get()))
            .filter(|(_, json)| *json != "null");
        Ok(Self(given.collect()))
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.get(name).copied()
    }

    fn string(&self, name: &str) -> Result<Option<String>> {
        let text = self.get(name).map(serde_json::from_str).transpose();
        text.with_context(|| format!("{name}: must be a string"))
    }

    fn names_workload(&self) -> bool {
        let has = |name| self.get(name).is_some();
        // A tuner's own file may have a member `key` too.
        has("workload") || has("workload_id") || has("id") || (has("key") && has("tuner"))
    }

    fn are_totals(&self) -> bool {
        self.get("tuned").is_some() && self.get("untuned").is_some()
    }

    /// A key is preferred to an id, since it also names a workload that is not stored.
    fn workload(&self) -> Result<By> {
        let id = match self.string("workload_id")? {
            None if self.get("workload").is_none() => self.string("id")?,
            id => id,
        };
        Ok(match (self.get("workload"), self.get("key"), id) {
            (Some(either), _, None) => parse_workload_member(either),
            // Beside an id it is the key, even if it is a string of hex digits.
            (Some(key), _, Some(_)) | (None, Some(key), _) => By::KeyJson(key.into()),
            (None, None, Some(id)) => By::Id(id),
            (None, None, None) => bail!("workload: is required"),
        })
    }
}
