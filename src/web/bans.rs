//! The configs that are banned for a workload.

use maud::{Markup, html};

use super::{
    parts::{self, cut, number},
    table,
};
use crate::model::{Ban, BanScope};

const LISTED_BANS: usize = 100;

/// Empty if there are none.
pub fn section(bans: &[Ban]) -> Markup {
    let rows = bans.iter().take(LISTED_BANS).map(row);
    html! {
        @if !bans.is_empty() {
            h2 { "Banned configs" }
            (table::plain(&["Config", "Reason", "Banned for", "Revision>"], rows))
            (parts::left_out(bans.len(), LISTED_BANS, "more ban"))
        }
    }
}

fn row(ban: &Ban) -> Markup {
    html! {
        tr {
            td.wide.code { (cut(&ban.config_json, 200)) }
            td.wide { (cut(&ban.reason, 200)) }
            td {
                @match &ban.scope {
                    BanScope::Workload(_) => "this workload",
                    BanScope::Name(name) => { "names with " code { (cut(name, 40)) } }
                }
            }
            td.number { (number(ban.span.since)) }
        }
    }
}
