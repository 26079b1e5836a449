//! The list of snapshots, the latest revision first.

use std::cmp::Reverse;

use axum::extract::State;
use maud::{Markup, html};

use super::compare;
use crate::{
    model::Revision,
    service::At,
    store::Snapshot,
    web::{
        Site,
        layout::{self, PageResult, Tab},
        parts::{self, cut, number},
        table::{Column, Table},
        visit::Visit,
    },
};

/// How many snapshots are read, by name.
pub const SNAPSHOTS: usize = 10_000;

/// A snapshot, and the name of the one before it.
struct Listed {
    snapshot: Snapshot,
    previous: Option<String>,
}

const TABLE: Table<Listed> = Table(&[
    Column::text("Snapshot", |row| row.snapshot.name.clone()),
    Column::number("Revision>", |row| Some(row.snapshot.revision as f64)),
    Column::number("Made", |row: &Listed| Some(row.snapshot.create_time)).highest_first(),
    Column::fixed("Compare with"),
]);

pub async fn page(State(Site { service, .. }): State<Site>, visit: Visit) -> PageResult {
    let latest = service.revisions.resolve(&At::Latest).await?;
    let mut snapshots = service.revisions.snapshots("", SNAPSHOTS).await?;
    snapshots.sort_by_key(|snapshot| Reverse(snapshot.revision));
    let listed = |(position, snapshot): (usize, &Snapshot)| Listed {
        snapshot: snapshot.clone(),
        previous: snapshots.get(position + 1).map(|older| older.name.clone()),
    };
    let rows: Vec<Listed> = snapshots.iter().enumerate().map(listed).collect();

    let body = html! {
        p.lead { "A snapshot names a revision. The latest revision is " (number(latest)) "." }
        @if rows.len() == SNAPSHOTS {
            p.note { "Only the first " (number(SNAPSHOTS)) " by name are sorted and listed." }
        }
        @if rows.is_empty() {
            .empty {
                p { "There are none. This names the latest revision:" }
                (parts::command(&visit.commands.line("snapshot create release-1", &[])))
            }
        } @else {
            (TABLE.paged(rows, &visit.url, |listed| row(listed, latest, visit.now))?)
        }
    };
    Ok(layout::page(Tab::Snapshots, "Snapshots", body))
}

fn row(Listed { snapshot, previous }: &Listed, latest: Revision, now: f64) -> Markup {
    let name = &snapshot.name;
    html! {
        tr {
            td.wide { (cut(name, 80)) }
            td.number { (number(snapshot.revision)) }
            td { (parts::ago(snapshot.create_time, now)) }
            td {
                @if snapshot.revision < latest {
                    span.pair { a href=(compare::url("at", name, latest)) { "the latest" } } " "
                }
                @if let Some(previous) = previous {
                    span.pair {
                        a href=(compare::url("at", previous, name)) { (cut(previous, 40)) }
                    }
                }
            }
        }
    }
}
