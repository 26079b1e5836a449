//! Counts the records of a selection by their source, or by their toolchain.

mod tally;

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;
use sqlx::FromRow;

pub use self::tally::SourceTally;
use super::{
    Result, ScanOrder, Selection, Store,
    catalog::series_at_revision,
    device_names::listed_device,
    listings::read_listings,
    sql::{Sql, SqlText, sql},
};
use crate::model::{Rules, RunList, RunSet, Status};

/// How many sources are named at a time.
const SOURCES_AT_ONCE: usize = 1001;
/// How many runs of a file's entries are named in one statement.
const RUNS_AT_ONCE: usize = 200;

/// What some records are of. No name is empty.
#[derive(Debug, Default)]
pub struct Labels {
    pub tuners: BTreeSet<String>,
    /// Each under its main name.
    pub devices: BTreeSet<String>,
    pub toolchains: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct SourceCounts {
    pub name: String,
    /// The records that were first stored from it.
    pub records: u64,
    pub failures: u64,
    /// How many of those name no device.
    pub unnamed: u64,
    /// The file's other entries, which another source stored first.
    pub shared: u64,
    /// The latest time of both kinds, in Unix seconds.
    pub last_time: f64,
    pub labels: Labels,
}

#[derive(Debug, Default, FromRow)]
pub struct ToolchainCounts {
    /// Empty for the records that name none.
    pub name: String,
    #[sqlx(try_from = "i64")]
    pub records: u64,
    #[sqlx(try_from = "i64")]
    pub failures: u64,
    #[sqlx(try_from = "i64")]
    pub workloads: u64,
    #[sqlx(skip)]
    pub labels: Labels,
}

#[derive(Clone, PartialEq, Eq, Hash, FromRow)]
struct LabelRow {
    tuner: String,
    device: String,
    toolchain: String,
}

/// The records of one source that have the same labels.
#[derive(FromRow)]
struct SourcePartRow {
    source: i64,
    #[sqlx(flatten)]
    labels: LabelRow,
    #[sqlx(flatten)]
    counts: PartCounts,
}

#[derive(Default, FromRow)]
struct PartCounts {
    #[sqlx(try_from = "i64")]
    records: u64,
    #[sqlx(try_from = "i64")]
    failures: u64,
    last_time: f64,
}

#[derive(FromRow)]
struct NamedSource {
    seq: i64,
    name: String,
}

impl Labels {
    fn add(&mut self, row: &LabelRow, rules: &Rules) -> Result<()> {
        self.tuners.insert(row.tuner.clone());
        let device = listed_device(&row.device, rules)?;
        self.devices.extend(device.map(|device| device.to_string()));
        if !row.toolchain.is_empty() {
            self.toolchains.insert(row.toolchain.clone());
        }
        Ok(())
    }
}

impl SourceCounts {
    fn add_labels(&mut self, labels: &LabelRow, part: &PartCounts, rules: &Rules) -> Result<()> {
        self.last_time = self.last_time.max(part.last_time);
        self.labels.add(labels, rules)
    }
}

impl Store {
    /// Up to `limit` sources that have chosen records, by name, after the name `after`.
    pub async fn source_counts(
        &self,
        selection: &Selection,
        tally: &SourceTally,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<SourceCounts>> {
        let mut after = after.map(str::to_owned);
        let mut found = Vec::new();
        while found.len() < limit {
            let sources = self.read(sources_after(selection, after)).await?;
            let Some(NamedSource { name: last, .. }) = sources.last() else {
                break;
            };
            after = Some(last.clone());
            found.extend(self.count_sources(selection, tally, &sources).await?);
        }
        self.check_no_gap(selection, selection.revision).await?;
        found.truncate(limit);
        Ok(found)
    }

    /// Up to `limit` toolchains that have chosen records, by name, after the name `after`.
    pub async fn toolchain_counts(
        &self,
        selection: &Selection,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<ToolchainCounts>> {
        let is_after = Sql::all(after.map(|after| sql!("u.toolchain > {after}", after)));
        let tables = sql!(
            "({counts}) n JOIN series s ON s.seq = n.seq JOIN setups u ON u.seq = s.setup
             JOIN workloads w ON w.seq = s.workload WHERE {is_chosen} AND {is_after}",
            counts = counts_by_series(selection),
            is_chosen = selection.series_condition(),
            is_after,
        );
        let totals = sql!(
            "SELECT u.toolchain AS name, CAST(sum(n.records) AS BIGINT) AS records,
                    CAST(sum(n.failures) AS BIGINT) AS failures,
                    count(DISTINCT s.workload) AS workloads
             FROM {tables} GROUP BY u.toolchain ORDER BY u.toolchain LIMIT {limit}",
            tables = tables.clone(),
            limit,
        );
        let mut found: Vec<ToolchainCounts> = self.read(totals).await?;
        if !selection.has_whole_series() {
            self.check_no_gap(selection, selection.revision).await?;
        }
        let Some(last) = found.last() else {
            return Ok(found);
        };

        let labels = sql!(
            "SELECT DISTINCT w.tuner, s.device, u.toolchain FROM {tables}
             AND u.toolchain <= {last}",
            tables,
            last = &last.name,
        );
        let rows: Vec<LabelRow> = self.read(labels).await?;
        let mut by_name = rows
            .into_iter()
            .into_group_map_by(|row| row.toolchain.clone());
        let rules = self.rules(selection.revision).await?;
        for counts in &mut found {
            for row in by_name.remove(&counts.name).unwrap_or_default() {
                counts.labels.add(&row, &rules)?;
            }
        }
        Ok(found)
    }

    /// Those of the sources that have chosen records, in order. Rows of one name are one source.
    async fn count_sources(
        &self,
        selection: &Selection,
        tally: &SourceTally,
        sources: &[NamedSource],
    ) -> Result<Vec<SourceCounts>> {
        let rules = self.rules(selection.revision).await?;
        let mut by_name: IndexMap<&str, SourceCounts> = IndexMap::new();
        let mut names = HashMap::new();
        for NamedSource { seq, name } in sources {
            names.insert(*seq, name.as_str());
            let counts = by_name.entry(name).or_default();
            counts.name.clone_from(name);
            for (labels, part) in tally.parts_of(*seq) {
                counts.records += part.records;
                counts.failures += part.failures;
                if labels.device.is_empty() {
                    counts.unnamed += part.records;
                }
                counts.add_labels(labels, part, &rules)?;
            }
        }

        // A listing does not say who sent its entries.
        if !selection.asks_for_sender() {
            let (seqs, revision) = (names.keys().copied().collect_vec(), selection.revision);
            let listings = read_listings(&mut *self.reader().await?, &seqs, revision).await?;
            for (name, listing) in listings {
                let counts = &mut by_name[name.as_str()];
                for part in self.parts_of_listing(selection, &listing.records).await? {
                    if names.get(&part.source) != Some(&name.as_str()) {
                        counts.shared += part.counts.records;
                        counts.add_labels(&part.labels, &part.counts, &rules)?;
                    }
                }
            }
        }
        let mut found = by_name.into_values().collect_vec();
        found.retain(|counts| counts.records + counts.shared > 0);
        Ok(found)
    }

    async fn parts_of_listing(
        &self,
        selection: &Selection,
        listed: &RunList,
    ) -> Result<Vec<SourcePartRow>> {
        let records = RunSet::of([listed]);
        let mut parts = Vec::new();
        for runs in records.as_list().runs().chunks(RUNS_AT_ONCE) {
            let mut is_listed = sql!("FALSE");
            let mut some = RunList::default();
            for run in runs {
                some.push_run(run.clone());
                is_listed = is_listed.then(sql!(
                    " OR r.seq BETWEEN {first} AND {last}",
                    first = run.start,
                    last = run.end - 1,
                ));
            }
            let entries = selection.among(RunSet::of([&some]));
            let query = source_parts(&entries, |_| {
                sql!("({is_listed})", is_listed = is_listed.clone())
            });
            parts.extend(self.read::<SourcePartRow>(query).await?);
        }
        Ok(parts)
    }
}

/// A query for the rows of the next sources that the selection may have, in order of name.
fn sources_after(selection: &Selection, after: Option<String>) -> Sql {
    let chosen = selection.named_sources();
    let is_chosen = chosen.map(|chosen| chosen.includes(SqlText("named.seq")));
    let is_after = after.map(|after| sql!("named.name > {after}", after));
    let query = sql!(
        "SELECT seq, name FROM sources WHERE name IN (
             SELECT DISTINCT named.name FROM sources named WHERE {is_wanted}
             ORDER BY named.name LIMIT {SOURCES_AT_ONCE}
         ) ORDER BY name",
        is_wanted = Sql::all(is_chosen.into_iter().chain(is_after)),
        SOURCES_AT_ONCE,
    );
    query.plan_afresh()
}

fn any_record(_seq: SqlText) -> Sql {
    sql!("TRUE")
}

/// A query for the [`SourcePartRow`]s of the chosen records `r` for which `is_wanted` holds.
///
/// That is given the column by which a record's number is best searched.
fn source_parts(selection: &Selection, is_wanted: impl Fn(SqlText) -> Sql) -> Sql {
    sql!(
        "SELECT n.source, w.tuner, s.device, u.toolchain,
                CAST(sum(n.records) AS BIGINT) AS records,
                CAST(sum(n.failures) AS BIGINT) AS failures, max(n.last_time) AS last_time
         FROM ({counts}) n JOIN series s ON s.seq = n.seq JOIN setups u ON u.seq = s.setup
         JOIN workloads w ON w.seq = s.workload
         GROUP BY n.source, w.tuner, s.device, u.toolchain",
        counts = counts_by_source_and_series(selection, is_wanted),
    )
}

/// A query for the `seq`, `records` and `failures` of series. It reads records only if it must.
fn counts_by_series(selection: &Selection) -> Sql {
    if selection.has_whole_series() {
        series_at_revision(selection.revision)
    } else {
        counts_by_source_and_series(selection, any_record)
    }
}

/// Like a scan, it sees each record in the series where it was at the selection's revision.
fn counts_by_source_and_series(selection: &Selection, is_wanted: impl Fn(SqlText) -> Sql) -> Sql {
    let query = sql!(
        "SELECT source, series AS seq, count(*) AS records, max(time) AS last_time,
                count(CASE WHEN status = {failed} THEN 1 END) AS failures
         FROM (
             SELECT r.source, r.series, r.status, r.time FROM records r
             WHERE r.since <= {revision} AND {is_chosen} AND {is_wanted}
             UNION ALL
             SELECT r.source, m.series, r.status, r.time FROM moves m CROSS JOIN records r
             WHERE r.seq = m.record AND (SELECT moved FROM head) > {revision}
               AND m.until > {revision} AND m.since <= {revision} AND {was_chosen} AND {was_wanted}
         ) chosen GROUP BY source, series",
        failed = Status::Failed,
        revision = selection.revision,
        is_chosen = selection.condition(SqlText("r.series"), ScanOrder::STORED),
        was_chosen = selection.condition(SqlText("m.series"), ScanOrder::STORED),
        was_wanted = is_wanted(SqlText("m.record")),
        is_wanted = is_wanted(SqlText("r.seq")),
    );
    query.plan_afresh()
}
