//! What must hold between the rows of the tables, as conditions that find the rows where it fails.
//!
//! In each of them `t` is the row and `h` is the row of `head`.

use crate::{
    model::Status,
    store::{
        claim::NO_CLAIM,
        recency::turn_at,
        sql::{Sql, SqlText, sql},
    },
};

const PAGE_ROWS: usize = 10_000;
/// The rules for a series read all its records.
const PAGE_SERIES: usize = 64;

/// What is said of a row, and the condition under which it is.
type Rule = (&'static str, Sql);

pub(super) struct Table {
    pub name: &'static str,
    /// An indexed integer column, and about how many rows to read at once. `None` for all at once.
    pub paged_by: Option<(SqlText, usize)>,
    /// Other tables that the rules read.
    pub joined: SqlText,
    /// An expression for the words that name a row.
    pub subject: SqlText,
    pub rules: fn() -> Vec<Rule>,
}

impl Table {
    const fn new(name: &'static str, subject: &'static str, rules: fn() -> Vec<Rule>) -> Self {
        Self {
            name,
            paged_by: None,
            joined: SqlText(""),
            subject: SqlText(subject),
            rules,
        }
    }

    const fn paged_by(mut self, key: &'static str, rows: usize) -> Self {
        self.paged_by = Some((SqlText(key), rows));
        self
    }

    const fn joined(mut self, tables: &'static str) -> Self {
        self.joined = SqlText(tables);
        self
    }
}

pub(super) const TABLES: [Table; 23] = [
    Table::new("head", "'the head'", head),
    Table::new("setups", "'setup ' || t.seq", setups).paged_by("t.seq", PAGE_ROWS),
    Table::new("series", "'series ' || t.seq", series).paged_by("t.seq", PAGE_SERIES),
    Table::new("series", "'series ' || t.seq", series_in_feed).joined(
        "LEFT JOIN (
             SELECT series, sum(records) AS records, sum(failures) AS failures
             FROM changes GROUP BY series
         ) c ON c.series = t.seq",
    ),
    Table::new("records", "'record ' || t.seq", records).paged_by("t.seq", PAGE_ROWS),
    Table::new("moves", "'a move of record ' || t.record", moves).paged_by("t.record", PAGE_ROWS),
    Table::new("renewals", "'a renewal of record ' || t.record", renewals)
        .paged_by("t.record", PAGE_ROWS),
    Table::new("changes", "'a change in revision ' || t.revision", changes)
        .paged_by("t.revision", PAGE_ROWS),
    Table::new("revisions", "'revision ' || t.revision", revisions)
        .paged_by("t.revision", PAGE_ROWS),
    Table::new("listings", "'a listing of source ' || t.source", listings)
        .paged_by("t.source", PAGE_ROWS),
    Table::new(
        "tombstones",
        "'the tombstone of record ' || t.record",
        in_a_series,
    )
    .paged_by("t.workload", PAGE_ROWS),
    Table::new("purged_stays", "'the purged record ' || t.seq", in_a_series)
        .paged_by("t.series", PAGE_ROWS),
    Table::new("gaps", "'a gap in series ' || t.series", gaps).paged_by("t.series", PAGE_ROWS),
    Table::new("purges", "'the purge ' || t.revision", made_by_now),
    Table::new("reverts", "'the revert ' || t.revision", made_by_now),
    Table::new(
        "retractions",
        "'the retraction ' || t.revision",
        made_by_now,
    ),
    Table::new("attachments", "'an attachment'", made_by_now),
    Table::new("snapshots", "'snapshot ' || t.name", made_by_now),
    Table::new("bans", "'ban ' || t.seq", spans),
    Table::new("aliases", "'the alias ' || t.alias", spans),
    Table::new("modules", "'the module ' || t.name", modules),
    Table::new("suites", "'suite ' || t.name", suites),
    Table::new(
        "suite_entries",
        "'the suite entry ' || t.name",
        suite_entries,
    ),
];

const IS_FUTURE: &str = "has a revision that does not exist yet";

/// The last revision that rows may have. A long change writes those of the one after the head.
fn last_revision() -> Sql {
    sql!(
        "(h.revision + CASE WHEN h.claim = {no_claim} THEN 0 ELSE 1 END)",
        no_claim = Sql::literal(NO_CLAIM),
    )
}

fn is_future(column: &'static str) -> Sql {
    let (column, last) = (SqlText(column), last_revision());
    sql!("{column} > {last}", column, last)
}

/// Holds if `table` has no row with the number `seq`.
fn lacks(table: &'static str, seq: &'static str) -> Sql {
    let (table, seq) = (SqlText(table), SqlText(seq));
    sql!(
        "NOT EXISTS (SELECT 1 FROM {table} other WHERE other.seq = {seq})",
        table,
        seq
    )
}

fn lacks_context() -> Sql {
    sql!("length(t.context) > 0 AND NOT EXISTS (SELECT 1 FROM contexts WHERE id = t.context)")
}

fn head() -> Vec<Rule> {
    vec![
        (
            "is not the only one",
            sql!("(SELECT count(*) FROM head) > 1"),
        ),
        (
            "would give out a number that a record has",
            sql!("t.last_seq < (SELECT max(seq) FROM records)"),
        ),
        (
            "does not know of the latest move",
            sql!("t.moved < (SELECT max(until) FROM moves)"),
        ),
        (
            "is not the last revision in the log",
            sql!("t.revision <> (SELECT coalesce(max(revision), 0) FROM revisions)"),
        ),
    ]
}

fn setups() -> Vec<Rule> {
    vec![
        ("has no workload", lacks("workloads", "t.workload")),
        (
            "has lost its context",
            // A setup that a purge has retired has a short digest, and needs no context.
            Sql::all([sql!("length(t.digest) > 8"), lacks_context()]),
        ),
    ]
}

fn series() -> Vec<Rule> {
    // A long change that is being made or taken back leaves these to be worked out later.
    let differs = |column, aggregate: Sql| {
        sql!(
            "t.changed <= h.revision
             AND {column} <> (SELECT {aggregate} FROM records r WHERE r.series = t.seq)",
            column = SqlText(column),
            aggregate,
        )
    };
    let failed = Sql::literal(Status::Failed as i64);
    let failures = sql!("count(*) FILTER (WHERE r.status = {failed})", failed);
    let turn = turn_at(sql!("h.revision"));
    vec![
        (
            "has no setup of its workload",
            sql!(
                "NOT EXISTS (
                     SELECT 1 FROM setups u WHERE u.seq = t.setup AND u.workload = t.workload
                 )"
            ),
        ),
        (IS_FUTURE, is_future("t.changed")),
        (
            "has a wrong count of records",
            differs("t.records", sql!("count(*)")),
        ),
        (
            "has a wrong count of failures",
            differs("t.failures", failures),
        ),
        (
            "has a wrong latest turn",
            differs("t.last_turn", sql!("coalesce(max({turn}), 0)", turn)),
        ),
        (
            "has a wrong latest time",
            differs("t.last_time", sql!("coalesce(max(r.time), 0)")),
        ),
    ]
}

fn series_in_feed() -> Vec<Rule> {
    vec![(
        "has counts that its changes do not add up to",
        sql!("t.records <> coalesce(c.records, 0) OR t.failures <> coalesce(c.failures, 0)"),
    )]
}

fn records() -> Vec<Rule> {
    vec![
        (
            "is in no series of its workload",
            // A purged record is in series 0 until its row is deleted.
            sql!(
                "NOT (t.series = 0 AND t.since > h.swept) AND NOT EXISTS (
                     SELECT 1 FROM series s WHERE s.seq = abs(t.series) AND s.workload = t.workload
                 )"
            ),
        ),
        ("has no source", lacks("sources", "t.source")),
        (IS_FUTURE, is_future("t.since")),
    ]
}

fn moves() -> Vec<Rule> {
    vec![
        ("has no record", lacks("records", "t.record")),
        ("is from no series", lacks("series", "abs(t.series)")),
        (IS_FUTURE, is_future("t.until")),
        ("ends before it begins", sql!("t.until < t.since")),
        (
            "does not end where the record's next stay begins",
            sql!(
                "t.until <> coalesce((
                     SELECT m.since FROM moves m WHERE m.record = t.record AND m.until > t.until
                     ORDER BY m.until LIMIT 1
                 ), (SELECT r.since FROM records r WHERE r.seq = t.record))"
            ),
        ),
    ]
}

fn renewals() -> Vec<Rule> {
    vec![
        ("has no record", lacks("records", "t.record")),
        (IS_FUTURE, sql!("t.revision > h.revision")),
    ]
}

fn changes() -> Vec<Rule> {
    vec![
        ("is of no series", lacks("series", "t.series")),
        (IS_FUTURE, is_future("t.revision")),
    ]
}

fn revisions() -> Vec<Rule> {
    vec![(
        "follows a revision that is not in the log",
        sql!(
            "t.revision > 1
             AND NOT EXISTS (SELECT 1 FROM revisions v WHERE v.revision = t.revision - 1)"
        ),
    )]
}

fn listings() -> Vec<Rule> {
    vec![
        ("has no source", lacks("sources", "t.source")),
        (IS_FUTURE, sql!("t.revision > h.revision")),
    ]
}

fn in_a_series() -> Vec<Rule> {
    vec![("is of no series", lacks("series", "abs(t.series)"))]
}

fn gaps() -> Vec<Rule> {
    let mut rules = in_a_series();
    rules.push((IS_FUTURE, is_future("t.until")));
    rules
}

fn made_by_now() -> Vec<Rule> {
    vec![(IS_FUTURE, sql!("t.revision > h.revision"))]
}

fn spans() -> Vec<Rule> {
    vec![
        ("ends before it begins", sql!("t.until <= t.since")),
        (
            "has changed after the latest revision that changed any",
            sql!("coalesce(t.until, t.since) > h.ruled"),
        ),
    ]
}

fn modules() -> Vec<Rule> {
    vec![("has lost its text", lacks_context())]
}

fn suites() -> Vec<Rule> {
    vec![
        (
            "does not have the entries that it counts",
            sql!(
                "t.workloads <> (
                     SELECT count(*) FROM suite_entries e
                     WHERE e.suite = t.id AND e.position BETWEEN 0 AND t.workloads - 1
                 )"
            ),
        ),
        (
            "does not have the calls that it counts",
            sql!(
                "t.calls <> (
                     SELECT coalesce(sum(e.count), 0) FROM suite_entries e WHERE e.suite = t.id
                 )"
            ),
        ),
    ]
}

fn suite_entries() -> Vec<Rule> {
    let has_no_suite = sql!("NOT EXISTS (SELECT 1 FROM suites n WHERE n.id = t.suite)");
    vec![("has no suite", has_no_suite)]
}
