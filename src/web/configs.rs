//! A place's best configs side by side, and which knobs its near-best ones share.
//!
//! The service ranks the configs. The first that it gives is shown as the best.

use indexmap::IndexMap;
use maud::{Markup, html};
use serde_json::Value;

use super::parts::{self, count, cut, number};
use crate::{
    learning::profile::{NEAR_BEST, OperatorProfile},
    model::Record,
    service::knobs_of,
    text::display::duration,
};

/// The most knobs in a table or a sentence.
const KNOBS: usize = 60;
const VALUE_BYTES: usize = 40;

/// A config's best record, and how often the config was timed.
type TopConfig = (Record, usize);

/// One knob across the top configs.
struct KnobRow {
    name: String,
    /// One for each config, the best first. `None` where a config lacks the knob.
    values: Vec<Option<String>>,
}

impl KnobRow {
    fn best_value(&self) -> Option<&str> {
        self.values.first()?.as_deref()
    }

    /// A config that stands alone agrees with nothing, so its knobs stay in the table.
    fn is_same_in_all(&self) -> bool {
        let is_best = |value: &Option<String>| value.as_deref() == self.best_value();
        self.values.len() > 1 && self.values.iter().all(is_best)
    }
}

/// Knobs that differ from the best config's are marked. Those that all share are listed once.
pub fn top(top: &[TopConfig]) -> Markup {
    let Some((best, _)) = top.first() else {
        return html! {};
    };
    let rows = knob_rows(top);
    let (same, differing): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.is_same_in_all());
    let shared: Vec<Markup> = same
        .iter()
        .map(|row| knob(&row.name, row.best_value()))
        .collect();
    html! {
        .scroll {
            table.configs {
                thead { (title_row(top, best)) }
                tbody {
                    @for row in differing.iter().take(KNOBS) { (knob_row(row)) }
                }
            }
        }
        (parts::left_out(differing.len(), KNOBS, "more knob"))
        @if !shared.is_empty() {
            p.note { "The same in all:" (knob_list(&shared)) }
        }
        (whole_config(best))
    }
}

/// The rows are in the order in which their knobs first appear.
fn knob_rows(top: &[TopConfig]) -> Vec<KnobRow> {
    let mut by_name: IndexMap<String, Vec<Option<String>>> = IndexMap::new();
    for (column, (record, _)) in top.iter().enumerate() {
        for knob in knobs_of(record) {
            let values = by_name
                .entry(knob.name)
                .or_insert_with(|| vec![None; top.len()]);
            values[column] = Some(unquoted(knob.value));
        }
    }
    let rows = by_name.into_iter();
    rows.map(|(name, values)| KnobRow { name, values })
        .collect()
}

fn unquoted(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn title_row(top: &[TopConfig], best: &Record) -> Markup {
    html! {
        tr {
            th { "Knob" }
            @for (record, timings) in top {
                th { (config_title(record, *timings, best)) }
            }
        }
    }
}

fn config_title(record: &Record, timings: usize, best: &Record) -> Markup {
    let (Some(cost), Some(best_cost)) = (record.trial.mean_cost(), best.trial.mean_cost()) else {
        return html! { "untimed" };
    };
    html! {
        (duration(cost))
        small {
            @if record.id == best.id {
                "best"
            } @else {
                (parts::slower(cost, best_cost)) " slower"
            }
        }
        small { (count(timings, "timing")) }
    }
}

fn knob_row(row: &KnobRow) -> Markup {
    html! {
        tr {
            th { (cut(&row.name, VALUE_BYTES)) }
            @for value in row.values.iter().map(Option::as_deref) {
                @let text = cut(value.unwrap_or("none"), VALUE_BYTES);
                td.code {
                    @if value == row.best_value() { (text) } @else { mark { (text) } }
                }
            }
        }
    }
}

fn whole_config(best: &Record) -> Markup {
    html! {
        details {
            summary { "The best config, whole" }
            (parts::json_block(&best.trial.config))
            p.note {
                "From " (best.source.name)
                @if best.line > 0 { ", line " (best.line) }
                ". Record " code { (best.id) } "."
            }
        }
    }
}

/// A knob in a sentence, as `name` or `name=value`.
fn knob(name: &str, value: Option<&str>) -> Markup {
    html! {
        code {
            (cut(name, VALUE_BYTES))
            @if let Some(value) = value { "=" (cut(value, VALUE_BYTES)) }
        }
    }
}

fn knob_list(knobs: &[Markup]) -> Markup {
    html! {
        @for knob in knobs.iter().take(KNOBS) { " " (knob) }
    }
}

/// `records` is how many the place has, of which the profile may have read only the fastest.
pub fn profile(profile: &OperatorProfile, records: u64) -> Markup {
    let can_compare = profile.watched >= 2;
    html! {
        p {
            (number(profile.watched)) " of "
            @if profile.records < records { "the fastest " }
            (count(profile.records, "trial"))
            @if profile.watched == 1 { " is" } @else { " are" }
            " within " (100.0 * NEAR_BEST) "% of the best"
            @if can_compare { "." } @else { ", too few to say which knobs matter." }
        }
        @if can_compare { (agreement(profile)) }
    }
}

/// Which knobs the near-best trials agree on. One that was never varied says nothing either way.
fn agreement(profile: &OperatorProfile) -> Markup {
    let mut agreed = Vec::new();
    let mut differing = Vec::new();
    for (name, observed) in &profile.knobs {
        if observed.values_seen() < 2 {
            continue;
        }
        match observed.profile.value() {
            Some(value) => agreed.push(knob(name, Some(value))),
            None => differing.push(knob(name, None)),
        }
    }
    html! {
        @if agreed.is_empty() {
            p { "They agree on no knob that was varied." }
        } @else {
            p { "They agree on these, which could be frozen:" (knob_list(&agreed)) }
        }
        @if !differing.is_empty() {
            p { "They differ in:" (knob_list(&differing)) }
        }
    }
}
