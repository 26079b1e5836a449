//! The best record of each series of a workload. It is all that most best-config queries need.

mod query;
mod rows;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use sqlx::FromRow;

pub use self::query::{FEW_SERIES, WorkloadPart};
use self::{
    query::BestsQuery,
    rows::{HeadRow, RivalRow, SeriesWithBest, series_with_bests, unread_lookups},
};
use super::{Error, Result, ScanOrder, Selection, Series, Store, records::purge_or, sql::SqlText};
use crate::model::{LookupHash, Revision, Rules, SeriesBest};

/// The number of the best visible record of the series `s`. It takes one step in the index.
pub(super) const BEST_OF_SERIES: SqlText = SqlText(
    "(SELECT best.seq FROM records best WHERE best.series = s.seq
      ORDER BY best.status, best.cost, best.seq LIMIT 1)",
);

/// The series bests of every workload that has one lookup hash.
#[derive(Debug, Default)]
pub struct WorkloadBests {
    /// In the order in which their series were first stored.
    pub series_bests: Vec<SeriesBest>,
    /// They are the same at every revision from `since` to `revision`.
    pub since: Revision,
    pub revision: Revision,
    /// Every series that ever had a record, in the order of their numbers.
    pub all_series: Vec<Arc<Series>>,
    /// A ban or alias that is about these series changes them, so these hold for as long too.
    pub rules: Rules,
    /// Whether series were left out, other than those of devices that were not asked about.
    pub is_narrowed: bool,
}

impl WorkloadBests {
    /// The series with this number.
    pub fn series(&self, seq: i64) -> Option<&Arc<Series>> {
        let position = self
            .all_series
            .binary_search_by_key(&seq, |series| series.seq);
        position.ok().map(|position| &self.all_series[position])
    }

    /// The best record of the series with this number, unless it has no records.
    pub fn best_of(&self, series: i64) -> Option<&SeriesBest> {
        let bests = &self.series_bests;
        let position = bests.binary_search_by_key(&series, |best| best.reference.series);
        bests.get(position.ok()?)
    }

    /// The best record of a series at an earlier revision, if the series has not changed since.
    fn best_if_unchanged(&self, series: i64, revision: Revision) -> Option<SeriesBest> {
        let best = self.best_of(series)?;
        (best.lead?.changed <= revision).then(|| {
            let mut best = best.clone();
            best.reference.read_at = revision;
            best
        })
    }
}

impl Store {
    /// The latest bests for each of `lookups`. They share a revision.
    pub async fn workload_bests(
        &self,
        lookups: &[LookupHash],
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let stored = self.stored_bests(lookups, query::of_all_series(lookups));
        self.before_long_change(stored.await?).await
    }

    /// As [`Self::workload_bests`], but it leaves out the workloads with over [`FEW_SERIES`].
    pub async fn bests_of_small_workloads(
        &self,
        lookups: &[LookupHash],
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let stored = self.stored_bests(lookups, query::of_few_series(lookups));
        self.before_long_change(stored.await?).await
    }

    /// The latest bests of a part of a workload, if that can be read alone.
    pub async fn bests_of_part(&self, part: &WorkloadPart) -> Result<Option<WorkloadBests>> {
        let lookups = [part.lookup];
        let mut stored = self.stored_bests(&lookups, query::of_part(part)).await?;
        let bests = stored.remove(&part.lookup);
        // A long change in progress has moved the rows by which the part was chosen.
        Ok(bests.filter(|bests| bests.since <= bests.revision))
    }

    async fn before_long_change(
        &self,
        mut by_lookup: HashMap<LookupHash, WorkloadBests>,
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        for bests in by_lookup.values_mut() {
            let is_in_long_change = bests.since > bests.revision;
            if is_in_long_change {
                *bests = self.earlier_workload_bests(bests, bests.revision).await?;
            }
        }
        Ok(by_lookup)
    }

    /// The bests as the rows stand, in one statement. A long change may have moved some of those.
    async fn stored_bests(
        &self,
        lookups: &[LookupHash],
        query: BestsQuery,
    ) -> Result<HashMap<LookupHash, WorkloadBests>> {
        let connection = &mut *self.reader().await?;
        let raw_rows = query.sql.fetch_raw(connection).await?;
        let Some(first) = raw_rows.first() else {
            return Err(Error::damaged("the table `head` is empty"));
        };
        let head = HeadRow::from_row(first)?;
        let revision = head.revision;
        let rules = self.rules_given(connection, head.rules, revision).await?;
        let rows = series_with_bests(&raw_rows)?;

        let series_seqs = rows.iter().map(|row| row.state.series).collect();
        let all_series = self.series(connection, series_seqs, revision).await?;
        let source_seqs = rows.iter().filter_map(SeriesWithBest::source).collect();
        let sources = self.sources(connection, source_seqs).await?;

        let mut by_lookup: HashMap<LookupHash, WorkloadBests> = HashMap::new();
        for &lookup in lookups {
            let bests = by_lookup.entry(lookup).or_default();
            bests.revision = revision;
            bests.rules = rules.clone();
            bests.is_narrowed = head.is_narrowed != 0;
        }
        for SeriesWithBest { state, best, rival } in rows {
            let series = &all_series[&state.series];
            let bests = by_lookup.entry(state.lookup).or_default();
            bests.since = bests.since.max(state.changed);
            bests.all_series.push(series.clone());
            if let Some(best) = best {
                let rival = rival.and_then(RivalRow::into_rival);
                match best.to_best(series, &sources, rival, revision) {
                    Ok(best) => bests.series_bests.push(best),
                    // A purge may have taken the setup's basis since the row was read.
                    Err(damage) => return Err(purge_or(damage, connection, revision).await?),
                }
            }
        }
        if query.may_skip_workloads {
            for lookup in unread_lookups(&raw_rows)? {
                by_lookup.remove(&lookup);
            }
        }
        for bests in by_lookup.values_mut() {
            bests.series_bests.sort_by_key(|best| best.reference.series);
            bests.all_series.sort_by_key(|series| series.seq);
        }
        Ok(by_lookup)
    }

    /// The bests at the revision of `latest` or an earlier one.
    ///
    /// It takes two statements for each series that had records then and has changed since.
    pub async fn earlier_workload_bests(
        &self,
        latest: &WorkloadBests,
        revision: Revision,
    ) -> Result<WorkloadBests> {
        let rules = self.rules(revision).await?;
        let mut all_series = Vec::new();
        let mut series_bests = Vec::new();
        let mut changed = Vec::new();
        for series in &latest.all_series {
            all_series.push(series.seen_by(&rules)?);
            match latest.best_if_unchanged(series.seq, revision) {
                // Release 1's revisions see a series in their own way.
                Some(best) if !rules.is_release_1() => series_bests.push(best),
                _ => changed.push(series.clone()),
            }
        }

        let setups = latest.all_series.iter().map(|series| &series.setup);
        let has_one_version = setups
            .map(|setup| (&setup.code, &setup.toolchain))
            .all_equal();
        let mut recency = HashMap::new();
        if !(has_one_version || rules.is_release_1()) {
            recency = self.recency(&changed, revision).await?;
            changed.retain(|series| recency.contains_key(&series.seq));
        }
        for series in changed {
            let selection = Selection::of_series([series.as_ref()], revision);
            let best = self.record_refs(&selection, ScanOrder::RANKED, 1).await?;
            if let Some(record) = self.records(&best).await?.pop() {
                series_bests.push(SeriesBest {
                    reference: best[0],
                    record: record.into(),
                    recency: recency.get(&series.seq).copied().unwrap_or_default(),
                    lead: None,
                });
            }
        }
        series_bests.sort_by_key(|best| best.reference.series);
        Ok(WorkloadBests {
            series_bests,
            since: revision,
            revision,
            all_series,
            rules,
            is_narrowed: false,
        })
    }
}
