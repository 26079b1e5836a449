//! Helps with the names that people type: completes a toolchain, and finds the typo in a filter.
//!
//! No lookup comes here, so a lookup's toolchain is always taken as it is written.

use std::collections::HashSet;

use itertools::Itertools;

use super::Result;
use crate::{
    model::{DeviceFilter, Filter, Invalid, Revision, excerpt, shorten},
    store::{ScanOrder, Store, StoredName},
    text::near::nearest,
};

/// How many stored names are compared with the one that was typed.
const COMPARED: usize = 10_000;
/// How many of the toolchains that fit are listed in a message.
const LISTED: usize = 5;
/// The most that is shown of each name.
const LISTED_BYTES: usize = 300;

/// The toolchain of this name if one was ever stored, or else those that have it as a part.
pub async fn toolchains_named(store: &Store, typed: &str) -> Result<Vec<String>> {
    let mut names = store.names(StoredName::Toolchain, typed, COMPARED).await?;
    if names.iter().any(|name| name == typed) {
        return Ok(vec![typed.to_owned()]);
    }
    names.retain(|name| has_part(name, typed));
    Ok(names)
}

/// The one toolchain that the filter's names. If there is none, it is the filter's own.
///
/// A toolchain is in use if the rest of the filter chooses records of it.
pub async fn whole_toolchain(
    store: &Store,
    field: &str,
    filter: &Filter,
    revision: Revision,
) -> Result<String> {
    let typed = &filter.toolchain;
    if typed.is_empty() {
        return Ok(String::new());
    }
    let in_use = async {
        let rest = Filter {
            toolchain: String::new(),
            ..filter.clone()
        };
        let selection = store.select(rest, revision).await?;
        let counts = store.toolchain_counts(&selection, None, COMPARED).await?;
        Ok(counts.into_iter().map(|counts| counts.name).collect())
    };
    only_toolchain(field, typed, toolchains_named(store, typed).await?, in_use).await
}

/// The one of `names` that is meant, or `typed` itself if there is none. Several are an error.
///
/// Of several, only those count that are in use, if any is. `in_use` is read only then.
pub async fn only_toolchain<E: From<Invalid>>(
    field: &str,
    typed: &str,
    mut names: Vec<String>,
    in_use: impl Future<Output = Result<HashSet<String>, E>>,
) -> Result<String, E> {
    if names.len() > 1 {
        let in_use = in_use.await?;
        if names.iter().any(|name| in_use.contains(name)) {
            names.retain(|name| in_use.contains(name));
        }
    }
    if names.len() <= 1 {
        return Ok(names.pop().unwrap_or_else(|| typed.to_owned()));
    }
    let listed = quoted(names.iter().take(LISTED).map(String::as_str));
    let (typed, count) = (excerpt(typed), names.len());
    let cause = format!("{typed} fits {count} toolchains; give more of one: {listed}");
    Err(Invalid::new(field, cause).into())
}

/// In any letter case. A part never cuts a number, so `3.1` is no part of `3.10`.
fn has_part(name: &str, part: &str) -> bool {
    let (name, part) = (name.to_ascii_lowercase(), part.to_ascii_lowercase());
    let is_digit = |letter: char| letter.is_ascii_digit();
    let cuts_number =
        |left: &str, right: &str| left.ends_with(is_digit) && right.starts_with(is_digit);
    name.match_indices(&part).any(|(start, _)| {
        !cuts_number(&name[..start], &part) && !cuts_number(&part, &name[start + part.len()..])
    })
}

/// Says why a filter chooses no record, with the names that are near one that no record has.
pub async fn why_empty(store: &Store, filter: &Filter, revision: Revision) -> Result<String> {
    if filter.workloads.as_ref().is_some_and(Vec::is_empty) {
        return Ok("no stored workload is chosen; `tunedb workloads` lists them".into());
    }
    for (kind, typed, alone) in named_conditions(filter) {
        if has_records(store, alone, revision).await? {
            continue;
        }
        let mut stored = store.names(kind, "", COMPARED).await?;
        let (noun, name) = (kind.noun(), shorten(typed, LISTED_BYTES));
        if stored.iter().any(|other| other == typed) {
            return Ok(format!(
                "the {noun} {name:?} is known, but has no record at revision {revision}"
            ));
        }
        if kind == StoredName::Source && !typed.starts_with('/') {
            stored = last_parts(&stored, typed);
        }
        let hint = nearest_names(typed, &stored);
        return Ok(format!("no record has the {noun} {name:?}{hint}"));
    }
    if filter.chooses_all() {
        return Ok(format!("there is no record at revision {revision}"));
    }
    Ok(format!(
        "no record meets all the conditions at revision {revision}"
    ))
}

/// The end of a sentence about a name that is not stored. It is empty if no other is.
pub fn nearest_names(typed: &str, stored: &[String]) -> String {
    let names = nearest(typed, stored.iter().map(String::as_str));
    if names.is_empty() {
        return String::new();
    }
    format!("; the nearest are {}", quoted(names))
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let quote = |name| format!("{:?}", shorten(name, LISTED_BYTES));
    names.into_iter().map(quote).join(", ")
}

/// Each condition of the filter that is a name, with a filter that has only that condition.
fn named_conditions(filter: &Filter) -> Vec<(StoredName, &str, Filter)> {
    let mut conditions = Vec::new();
    for kind in StoredName::ALL {
        let mut alone = Filter::default();
        let (typed, field) = match kind {
            StoredName::Device => {
                if let DeviceFilter::Named(device) = &filter.device {
                    alone.device = filter.device.clone();
                    conditions.push((kind, device.name(), alone));
                }
                continue;
            }
            StoredName::Source => (&filter.source, &mut alone.source),
            StoredName::Toolchain => (&filter.toolchain, &mut alone.toolchain),
            StoredName::Code => (&filter.code, &mut alone.code),
            StoredName::Tuner => (&filter.tuner, &mut alone.tuner),
            StoredName::Workload => (&filter.name, &mut alone.name),
            StoredName::Worker => (&filter.worker, &mut alone.worker),
        };
        if !typed.is_empty() {
            field.clone_from(typed);
            conditions.push((kind, typed.as_str(), alone));
        }
    }
    conditions
}

async fn has_records(store: &Store, filter: Filter, revision: Revision) -> Result<bool> {
    let selection = store.select(filter, revision).await?;
    let first = store.record_refs(&selection, ScanOrder::STORED, 1).await?;
    Ok(!first.is_empty())
}

/// What could have been typed for these paths: each run of as many parts as `typed` has.
fn last_parts(paths: &[String], typed: &str) -> Vec<String> {
    let length = typed.trim_matches('/').split('/').count();
    let mut runs = Vec::new();
    for path in paths {
        let parts = path.split('/').filter(|part| !part.is_empty());
        runs.extend(parts.collect_vec().windows(length).map(|run| run.join("/")));
    }
    runs.sort_unstable();
    runs.dedup();
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_never_cuts_a_number() {
        let name = "PT_VERSION=2.10.0,ROCBLAS_VERSION=4.3.0-8ebd6c11";
        for part in ["2.10", "rocblas_version=4", "8ebd", "2.10.0,ROC"] {
            assert!(has_part(name, part), "{part}");
        }
        for part in ["2.1", "0.0,", "8ebd6c1", "4.4"] {
            assert!(!has_part(name, part), "{part}");
        }
    }
}
