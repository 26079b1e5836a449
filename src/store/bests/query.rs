//! The statements that read series with their best records. They differ in which series they read.

use super::BEST_OF_SERIES;
use crate::{
    model::{Device, LookupHash, Revision, Status},
    store::{
        device_names::is_indexed_under,
        recency::turn_at,
        records::RECORD_COLUMNS,
        sql::{Sql, SqlText, sql},
    },
};

/// To read this many series costs about as much as to pick out some of them.
pub const FEW_SERIES: usize = 8;

/// A config's repeats in a series up to this size are counted by reading the series.
const SMALL_SERIES_RECORDS: i64 = 32;
/// So are those in a series up to this size, if the config has more than `COMMON_CONFIG_RECORDS`.
const MEDIUM_SERIES_RECORDS: i64 = 4096;
const COMMON_CONFIG_RECORDS: i64 = 256;

/// The number of the best record of `s` that has another config than `r`.
const RIVAL_OF_BEST: SqlText = SqlText(
    "(SELECT next.seq FROM records next WHERE next.series = s.seq AND next.config <> r.config
      ORDER BY next.status, next.cost, next.seq LIMIT 1)",
);

/// The series of a workload that are of one device, and of the version that a query is about.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WorkloadPart {
    pub lookup: LookupHash,
    /// Each name of the device. Empty for every device.
    pub device_names: Vec<Device>,
    /// Empty for any.
    pub toolchain: String,
    /// Empty for the one that was stored last.
    pub code: String,
}

pub struct BestsQuery {
    pub sql: Sql,
    /// Whether a workload that comes with no series may have some.
    pub may_skip_workloads: bool,
}

pub fn of_all_series(lookups: &[LookupHash]) -> BestsQuery {
    BestsQuery {
        sql: bests_query(lookups, sql!("s.workload = w.seq"), sql!("0")),
        may_skip_workloads: false,
    }
}

/// Reads no series of a workload that has more than [`FEW_SERIES`].
pub fn of_few_series(lookups: &[LookupHash]) -> BestsQuery {
    let is_read = sql!(
        "s.workload = CASE WHEN (
             SELECT more.seq FROM series more WHERE more.workload = w.seq LIMIT 1 OFFSET {few}
         ) IS NULL THEN w.seq END",
        few = Sql::literal(FEW_SERIES as i64),
    );
    BestsQuery {
        sql: bests_query(lookups, is_read, sql!("0")),
        may_skip_workloads: true,
    }
}

/// Reads the part, and a few series beside it that tell a hit's caveats and its last change.
///
/// The device's other versions are left out only if it has one target, since a code is chosen for
/// each machine and SQL cannot compare targets. Nothing is read if workloads share the lookup hash.
pub fn of_part(part: &WorkloadPart) -> BestsQuery {
    let WorkloadPart {
        lookup,
        device_names,
        toolchain,
        code,
    } = part;
    let names = device_names.iter().map(Device::underscored);
    let is_on_device = Sql::all((!device_names.is_empty()).then(|| is_indexed_under(names)));
    let named_toolchain = Some(toolchain.as_str()).filter(|name| !name.is_empty());
    let has_toolchain = Sql::all(named_toolchain.map(|name| sql!("toolchain = {name}", name)));
    let wanted_code = match code.as_str() {
        "" => sql!(
            "(SELECT code FROM own WHERE records > 0 AND {has_toolchain}
              ORDER BY last_turn DESC LIMIT 1)",
            has_toolchain = has_toolchain.clone(),
        ),
        code => code.into(),
    };
    let choice = sql!(
        "WITH own AS MATERIALIZED (
             SELECT s.seq, s.records, s.changed, s.last_turn, s.last_time, s.device_folded,
                    u.target, u.toolchain, u.code
             FROM series s JOIN setups u ON u.seq = s.setup
             WHERE {is_on_device} AND s.workload = (
                 SELECT CASE WHEN count(*) = 1 THEN min(seq) END
                 FROM workloads WHERE lookup = {lookup}
             )
         ), chosen AS MATERIALIZED (
             SELECT seq FROM own
             WHERE (code = {wanted_code} AND {has_toolchain})
                OR (SELECT min(target) <> max(target) OR min(device_folded) <> max(device_folded)
                    FROM own)
                OR seq = (SELECT seq FROM own ORDER BY changed DESC LIMIT 1)
                OR seq = (SELECT seq FROM own WHERE records > 0 AND code <> {wanted_code} LIMIT 1)
                OR seq = (SELECT seq FROM own WHERE records > 0 AND toolchain <> ''
                          ORDER BY last_time DESC, last_turn DESC LIMIT 1)
         ) ",
        is_on_device,
        lookup = *lookup,
        wanted_code,
        has_toolchain,
    );
    // Adding zero to the workload makes both engines find the series by their numbers.
    let is_read = sql!("s.seq IN (SELECT seq FROM chosen) AND s.workload + 0 = w.seq");
    let is_narrowed = sql!(
        "CASE WHEN (SELECT count(*) FROM own) > (SELECT count(*) FROM chosen) THEN 1 ELSE 0 END"
    );
    BestsQuery {
        sql: choice.then(bests_query(&[*lookup], is_read, is_narrowed)),
        may_skip_workloads: true,
    }
}

/// Gives a row for each series `s` of the workloads `w` that `is_read` holds for.
///
/// It starts from `head`, so that even with no series there is a row that tells the revision.
fn bests_query(lookups: &[LookupHash], is_read: Sql, is_narrowed: Sql) -> Sql {
    sql!(
        "SELECT h.revision, h.release_1_until, h.ruled,
                CAST({is_narrowed} AS BIGINT) AS is_narrowed,
                w.lookup, s.seq AS series, s.changed, s.records, s.failures,
                s.last_turn, s.last_time, {RECORD_COLUMNS}, r.since, r.time, {turn} AS turn,
                CAST(length(r.body) AS BIGINT) AS bytes,
                {timed_repeats} AS timed_repeats,
                CASE WHEN s.failures > 0 THEN {failed_repeats} ELSE 0 END AS failed_repeats,
                v.seq AS rival_seq, v.config AS rival_config, v.status AS rival_status,
                v.cost AS rival_cost,
                CASE WHEN s.failures > 0 THEN {rival_failures} ELSE 0 END AS rival_failures
         FROM head h
         LEFT JOIN workloads w ON w.lookup IN {lookups}
         LEFT JOIN series s ON {is_read}
         LEFT JOIN records r ON r.seq = {leader}
         LEFT JOIN records v ON v.seq = {RIVAL_OF_BEST}",
        is_narrowed,
        RECORD_COLUMNS,
        turn = latest_turn(),
        timed_repeats = count_repeats(SqlText("r"), Status::Timed),
        failed_repeats = count_repeats(SqlText("r"), Status::Failed),
        rival_failures = count_repeats(SqlText("v"), Status::Failed),
        lookups = Sql::list(lookups.iter().copied()),
        is_read,
        leader = leader_of_series(),
        RIVAL_OF_BEST,
    )
}

/// The turn of the record `r` at the revision that the statement sees.
fn latest_turn() -> Sql {
    turn_at(Sql::literal(Revision::MAX))
}

/// As [`BEST_OF_SERIES`], but of untimed records it takes the one that arrived last.
fn leader_of_series() -> Sql {
    // Unless it was renewed, the last to arrive has the series' last turn as its number.
    sql!(
        "coalesce(
             (SELECT best.seq FROM records best WHERE best.series = s.seq AND best.status = {timed}
              ORDER BY best.cost, best.seq LIMIT 1),
             (SELECT r.seq FROM records r
              WHERE r.seq = s.last_turn AND r.series + 0 = s.seq AND r.status = {untimed}),
             (SELECT r.seq FROM records r WHERE r.series = s.seq AND r.status = {untimed}
              ORDER BY {turn} DESC LIMIT 1),
             {BEST_OF_SERIES}
         )",
        timed = Sql::literal(Status::Timed as i64),
        untimed = Sql::literal(Status::Untimed as i64),
        turn = latest_turn(),
        BEST_OF_SERIES,
    )
}

/// Counts the visible records of the series `s` that have this status and the config of `record`.
///
/// One index has a series' records of every config, and the other a config's in every series.
/// It takes the one that has fewer, since many series often share their best config.
fn count_repeats(record: SqlText, status: Status) -> Sql {
    // Adding zero to a column keeps both engines from using its index.
    sql!(
        "CASE WHEN s.records <= {small} OR (s.records <= {medium} AND (
             SELECT other.seq FROM records other
             WHERE other.workload = s.workload AND other.config = {record}.config
             LIMIT 1 OFFSET {common}
         ) IS NOT NULL) THEN (
             SELECT count(*) FROM records other
             WHERE other.series = s.seq AND other.status = {status}
               AND other.config + 0 = {record}.config
         ) ELSE (
             SELECT count(*) FROM records other
             WHERE other.workload = s.workload AND other.config = {record}.config
               AND other.series + 0 = s.seq AND other.status + 0 = {status}
         ) END",
        small = Sql::literal(SMALL_SERIES_RECORDS),
        medium = Sql::literal(MEDIUM_SERIES_RECORDS),
        common = Sql::literal(COMMON_CONFIG_RECORDS),
        record,
        status = Sql::literal(status as i64),
    )
}
