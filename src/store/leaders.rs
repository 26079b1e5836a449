//! The best record of each series of a workload: all that a best-config query needs, in one statement.

use std::{cmp::Ordering, collections::HashMap, sync::Arc};

use sqlx::Row;

use super::{
    Order, Result, Selection, Series, Store,
    scan::{Merit, RECORD_COLUMNS, record},
};
use crate::model::{LookupHash, Record, Revision, Status};

/// A series and its best record, which is a failed one only if all are.
#[derive(Debug)]
pub struct Leader {
    pub series: Arc<Series>,
    pub record: Arc<Record>,
    pub status: Status,
    /// Seconds; 0 unless it is timed.
    pub cost: f64,
    /// How many timed and failed records of the series have the record's config, if that was counted.
    pub repeats: Option<(u64, u64)>,
}

/// The leaders of every workload with one lookup hash.
#[derive(Debug, Default)]
pub struct Standings {
    /// In the order in which their series were first stored.
    pub leaders: Vec<Leader>,
    /// These are the standings at every revision from `since` to `revision`.
    pub since: Revision,
    pub revision: Revision,
    /// Every series that ever had a record.
    all_series: Vec<Arc<Series>>,
}

impl Leader {
    /// As [`super::Placed::rank`].
    pub fn rank(&self, other: &Self) -> Ordering {
        Merit(self.status, self.cost, self.record.seq).order(Merit(other.status, other.cost, other.record.seq))
    }

    fn new(series: Arc<Series>, record: Record, repeats: Option<(u64, u64)>) -> Self {
        let (status, cost) = (record.trial.status(), record.trial.mean_cost().unwrap_or(0.0));
        Self { series, record: record.into(), status, cost, repeats }
    }
}

impl Store {
    /// The latest standings for each of `lookups`, all at one revision.
    pub async fn standings(&self, lookups: &[LookupHash]) -> Result<HashMap<LookupHash, Standings>> {
        let repeats = |status: Status| {
            format!(
                "(SELECT count(*) FROM records c WHERE c.workload = r.workload AND c.config = r.config
                  AND c.series + 0 = s.seq AND c.status + 0 = {})",
                status as i64
            )
        };
        let mut sql = self.sql("SELECT ");
        sql.push(RECORD_COLUMNS).push(", h.revision, w.lookup, s.seq, s.changed, ");
        sql.push(&repeats(Status::Timed)).push(", CASE WHEN s.failures > 0 THEN ").push(&repeats(Status::Failed));
        sql.push(" ELSE 0 END FROM head h LEFT JOIN workloads w ON w.lookup");
        sql.is_in_numbers(&lookups.iter().map(|lookup| lookup.0 as i64).collect::<Vec<_>>());
        sql.push(
            " LEFT JOIN series s ON s.workload = w.seq LEFT JOIN records r ON r.seq =
             (SELECT b.seq FROM records b WHERE b.series = s.seq ORDER BY b.status, b.cost, b.seq LIMIT 1)",
        );
        let connection = &mut *self.reader().await?;
        let rows = sql.fetch(connection).await?;
        let seqs = rows.iter().map(|row| row.try_get(8)).collect::<sqlx::Result<Vec<Option<i64>>>>()?;
        let series = self.series(connection, seqs.iter().flatten().copied()).await?;
        let sources = self.sources_of(connection, &rows).await?;

        let revision = rows.first().map_or(Ok(0), |row| row.try_get(6))?;
        let empty = |lookup: &LookupHash| (*lookup, Standings { revision, ..Standings::default() });
        let mut all: HashMap<_, _> = lookups.iter().map(empty).collect();
        for (row, seq) in rows.iter().zip(seqs) {
            let Some(series) = seq.map(|seq| &series[&seq]) else { continue };
            let number = |column: usize| row.try_get::<i64, _>(column);
            let standings = all.entry(LookupHash(number(7)? as u64)).or_default();
            standings.since = standings.since.max(number(9)?);
            standings.all_series.push(series.clone());
            if row.try_get::<Option<i64>, _>(0)?.is_some() {
                let repeats = Some((number(10)? as u64, number(11)? as u64));
                standings.leaders.push(Leader::new(series.clone(), record(row, series, &sources)?, repeats));
            }
        }
        all.values_mut().for_each(|standings| standings.leaders.sort_by_key(|leader| leader.series.seq));
        Ok(all)
    }

    /// The standings at an earlier revision than `latest`'s.
    pub async fn earlier_standings(&self, latest: &Standings, revision: Revision) -> Result<Standings> {
        let mut leaders = Vec::new();
        for series in &latest.all_series {
            let best = self.placed(&Selection::of_series([&**series], revision), Order::RANKED, 1).await?;
            leaders.extend(self.records(&best).await?.pop().map(|record| Leader::new(series.clone(), record, None)));
        }
        leaders.sort_by_key(|leader| leader.series.seq);
        Ok(Standings { leaders, since: revision, revision, all_series: latest.all_series.clone() })
    }
}
