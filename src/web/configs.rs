//! A place's best configs side by side, and which knobs its near-best ones share.

use std::collections::HashMap;

use maud::{Markup, html};
use serde_json::Value;

use super::parts::{self, count, cut, number};
use crate::{
    learning::profile::{NEAR_BEST, OperatorProfile},
    model::{Record, json::compact},
    service::knobs_of,
    text::display::duration,
};

const KNOBS: usize = 60;
const VALUE_BYTES: usize = 40;

fn shown(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Knobs that differ from the best config's are marked. Those that are the same in all are listed once.
pub fn top(top: &[(Record, usize)]) -> Markup {
    let (mut rows, mut row_of) = (Vec::<(String, Vec<Option<String>>)>::new(), HashMap::new());
    for (column, (record, _)) in top.iter().enumerate() {
        for knob in knobs_of(record) {
            let row = *row_of.entry(knob.name).or_insert_with_key(|name| {
                rows.push((name.clone(), vec![None; top.len()]));
                rows.len() - 1
            });
            rows[row].1[column] = Some(shown(&knob.value));
        }
    }
    let agree =
        |values: &[Option<String>]| top.len() > 1 && values.iter().all(|value| *value == values[0]);
    let (same, differing): (Vec<_>, Vec<_>) = rows.iter().partition(|(_, values)| agree(values));
    let Some((best, _)) = top.first() else {
        return html! {};
    };
    html! {
        .scroll { table.configs {
            thead { tr { th { "Knob" } @for (rank, (record, timings)) in top.iter().enumerate() { th {
                @match record.trial.mean_cost().zip(best.trial.mean_cost()) {
                    Some((cost, best)) => {
                        (duration(cost))
                        small { @if rank == 0 { "best" } @else { (parts::slower(cost, best)) " slower" } }
                        small { (count(*timings, "timing")) }
                    }
                    None => "untimed",
                }
            } } } }
            tbody { @for (name, values) in differing.iter().take(KNOBS) { tr {
                th { (cut(name, VALUE_BYTES)) }
                @for value in values {
                    @let text = cut(value.as_deref().unwrap_or("none"), VALUE_BYTES);
                    td.code { @if *value == values[0] { (text) } @else { mark { (text) } } }
                }
            } } }
        } }
        @if differing.len() > KNOBS { p.note { "And " (count(differing.len() - KNOBS, "more knob")) "." } }
        @if !same.is_empty() {
            p.note { "The same in all:" (settings(same.iter().map(|(name, values)| (&**name, values[0].as_deref())))) }
        }
        details {
            summary { "The best config, whole" }
            pre { (crate::model::shorten(&compact(&best.trial.config), 20_000)) }
            p.note {
                "From " (best.source.name) @if best.line > 0 { ", line " (best.line) }
                ". Record " code { (best.id) } "."
            }
        }
    }
}

fn settings<'a>(knobs: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> Markup {
    html! { @for (name, value) in knobs.take(KNOBS) {
        " " code { (cut(name, VALUE_BYTES)) @if let Some(value) = value { "=" (cut(value, VALUE_BYTES)) } }
    } }
}

/// `records` is how many the place has, of which the profile may have read only the fastest.
pub fn profile(profile: &OperatorProfile, records: u64) -> Markup {
    let tried = || {
        profile
            .knobs
            .iter()
            .filter(|(_, knob)| knob.values_seen() > 1)
    };
    let frozen: Vec<_> = tried()
        .filter_map(|(name, knob)| Some((&**name, Some(&**knob.profile.value()?))))
        .collect();
    let free: Vec<_> = tried()
        .filter(|(_, knob)| knob.profile.value().is_none())
        .map(|(name, _)| (&**name, None))
        .collect();
    html! {
        p {
            (number(profile.watched)) " of " @if profile.records < records { "the fastest " }
            (count(profile.records, "trial"))
            @if profile.watched == 1 { " is" } @else { " are" } " within " (100.0 * NEAR_BEST) "% of the best"
            @if profile.watched < 2 { ", too few to say which knobs matter." } @else { "." }
        }
        @if profile.watched >= 2 {
            @if frozen.is_empty() {
                p { "They agree on no knob that was varied." }
            } @else {
                p { "They agree on these, which could be frozen:" (settings(frozen.into_iter())) }
            }
            @if !free.is_empty() { p { "They differ in:" (settings(free.into_iter())) } }
        }
    }
}
