//! Reads who changed what and when. A page costs the same however many revisions there are.
//!
//! Statements here call the table `revisions` by the letter `v`.

mod counts;

use std::ops::RangeInclusive;

use sqlx::{AnyConnection, FromRow};

pub use self::counts::ChangedRecords;
use super::{
    Result, Store,
    feed::read_head,
    sql::{Sql, sql},
};
use crate::model::{Revision, RuleChanges, WorkloadId};

/// Unix seconds from `since` up to, but not at, `until`.
#[derive(Debug, Clone, Copy, Default)]
pub struct Period {
    pub since: Option<f64>,
    pub until: Option<f64>,
}

/// Which entries to list. Empty text stands for any.
#[derive(Debug, Clone)]
pub struct LogFilter {
    pub revisions: RangeInclusive<Revision>,
    pub period: Period,
    pub token_id: String,
    pub action: String,
}

/// What names an entry. The log is sorted by it, in descending order.
#[derive(Debug, Clone, FromRow)]
pub struct LogKey {
    pub revision: Revision,
    pub token_id: String,
    pub action: String,
}

/// What one author did in one revision.
#[derive(Debug, FromRow)]
pub struct LogEntry {
    #[sqlx(flatten)]
    pub key: LogKey,
    /// `None` if release 1 wrote it.
    pub time: Option<f64>,
    pub token_name: Option<String>,
    /// How many entries other tokens have in the same revision.
    pub other_tokens: i64,
    pub added: i64,
    #[sqlx(flatten)]
    pub changed: ChangedRecords,
    pub purged: Option<i64>,
    pub source: Option<String>,
    pub label: Option<String>,
    pub reason: Option<String>,
    pub attached_to: Option<WorkloadId>,
    /// These three are set for a revert.
    pub first_reverted: Option<Revision>,
    pub last_reverted: Option<Revision>,
    pub reverted_token_id: Option<String>,
    #[sqlx(skip)]
    pub rules: RuleChanges,
}

impl Store {
    /// Up to `limit` entries that are older than `after`, the newest first.
    pub async fn log(
        &self,
        filter: &LogFilter,
        after: Option<&LogKey>,
        limit: usize,
    ) -> Result<Vec<LogEntry>> {
        let connection = &mut *self.reader().await?;
        let head = read_head(connection).await?;
        let (first, last) = filter.revisions.clone().into_inner();
        let last = last.min(after.map_or(head, |key| key.revision.min(head)));
        let revisions = filter.period.narrow(connection, first..=last).await?;

        let query = select_entries(conditions(filter, revisions, after), limit);
        let mut entries: Vec<LogEntry> = query.plan_afresh().fetch_all(connection).await?;
        let rules = self.rules_on(connection, head).await?;
        for entry in &mut entries {
            entry.rules = rules.changes_of(entry.key.revision);
        }
        Ok(entries)
    }
}

impl Period {
    /// Those of these revisions that were made in it. Release 1's count as earlier than any time.
    pub(super) async fn narrow(
        self,
        connection: &mut AnyConnection,
        revisions: RangeInclusive<Revision>,
    ) -> Result<RangeInclusive<Revision>> {
        let (mut first, mut last) = revisions.into_inner();
        if let Some(since) = self.since {
            first = first_made_from(connection, since, first..=last).await?;
        }
        if let Some(until) = self.until {
            last = first_made_from(connection, until, first..=last).await? - 1;
        }
        Ok(first..=last)
    }
}

/// The first of the revisions that was made at `time` or later, or else the one after them.
///
/// Times are in the order of revisions, so a binary search spares every commit one more index.
async fn first_made_from(
    connection: &mut AnyConnection,
    time: f64,
    revisions: RangeInclusive<Revision>,
) -> Result<Revision> {
    let (mut low, mut high) = (*revisions.start(), revisions.end() + 1);
    while low < high {
        let middle = low.midpoint(high);
        let query = sql!(
            "SELECT count(*) FROM revisions WHERE revision = {middle} AND time >= {time}",
            middle,
            time,
        );
        if query.fetch_number(connection).await? > 0 {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Ok(low)
}

/// Holds if the entry `v` is of this token. An empty id stands for any.
pub(super) fn is_by(token_id: &str) -> Sql {
    let condition = sql!("v.token_id = {token_id}", token_id);
    Sql::all((!token_id.is_empty()).then_some(condition))
}

fn conditions(
    filter: &LogFilter,
    revisions: RangeInclusive<Revision>,
    after: Option<&LogKey>,
) -> Sql {
    let (first, last) = revisions.into_inner();
    let mut conditions = vec![
        sql!("v.revision BETWEEN {first} AND {last}", first, last),
        is_by(&filter.token_id),
    ];
    if !filter.action.is_empty() {
        conditions.push(sql!("v.action = {action}", action = &filter.action));
    }
    if let Some(after) = after {
        conditions.push(sql!(
            "(v.revision, v.token_id, v.action) < ({revision}, {token_id}, {action})",
            revision = after.revision,
            token_id = &after.token_id,
            action = &after.action,
        ));
    }
    Sql::all(conditions)
}

fn select_entries(is_listed: Sql, limit: usize) -> Sql {
    // The last record of a shared revision is only one of its authors' own.
    let source = sql!(
        "coalesce((
             SELECT f.name FROM records r JOIN sources f ON f.seq = r.source
             WHERE v.added > 0 AND r.seq = v.last_record AND f.token_id = v.token_id
         ), (
             SELECT min(f.name) FROM listings l JOIN sources f ON f.seq = l.source
             WHERE l.revision = v.revision
         ))"
    );
    let label = sql!(
        "CASE WHEN v.relabelled > 0 THEN (
             SELECT CASE WHEN min(s.device) = max(s.device) THEN min(s.device) END
             FROM changes c JOIN series s ON s.seq = c.series
             WHERE c.revision = v.revision AND c.records > 0
         ) END"
    );
    sql!(
        "SELECT v.revision, v.token_id, v.action, v.time, t.name AS token_name,
                v.added, v.relabelled, v.retracted, v.restored, v.renewed, p.records AS purged,
                {source} AS source, {label} AS label, x.reason,
                (SELECT count(*) FROM revisions other
                 WHERE other.revision = v.revision AND other.token_id <> v.token_id
                ) AS other_tokens,
                (SELECT a.workload FROM attachments a WHERE a.revision = v.revision LIMIT 1
                ) AS attached_to,
                undone.first_revision AS first_reverted, undone.last_revision AS last_reverted,
                undone.token_id AS reverted_token_id
         FROM (
             SELECT * FROM revisions v WHERE {is_listed}
             ORDER BY revision DESC, token_id DESC, action DESC LIMIT {limit}
         ) v
         LEFT JOIN tokens t ON t.id = v.token_id
         LEFT JOIN retractions x ON x.revision = v.revision
         LEFT JOIN purges p ON p.revision = v.revision
         LEFT JOIN reverts undone ON undone.revision = v.revision
         ORDER BY v.revision DESC, v.token_id DESC, v.action DESC",
        source,
        label,
        is_listed,
        limit,
    )
}
