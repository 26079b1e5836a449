//! Works out how to find the records that a filter chooses, once for all the pages of a scan.

mod extents;
mod gaps;
mod scope;
mod sizes;
mod stretches;

use std::{collections::HashMap, sync::Arc};

use sqlx::AnyConnection;

use self::extents::Extents;
use self::scope::{ListedSeries, SORTED_RECORDS, SeriesScope, count_retracted};
use super::{
    Result, ScanOrder, Series, SeriesOutline, Store,
    conditions::{record_conditions, series_conditions, workload_conditions},
    series::SERIES_TABLES,
    signed_series::SignedSeries,
    sources::ChosenSources,
    sql::{Sql, SqlText, sql},
    targets::AcceptedTargets,
};
use crate::model::{ConfigId, Filter, FilterParts, Revision, Rules, RunSet};

/// The records that a filter chooses at one revision.
#[derive(Debug, Clone)]
pub struct Selection {
    pub revision: Revision,
    /// Its workloads are sorted. Like all that may be long here, it is shared between copies.
    filter: Arc<Filter>,
    /// They say which names the filter's device has.
    rules: Rules,
    scope: SeriesScope,
    accepted_targets: AcceptedTargets,
    /// `None` if the filter asks nothing of the source.
    sources: Option<Arc<ChosenSources>>,
    configs: Option<Vec<ConfigId>>,
    /// The numbers of the only records that may be chosen. [`Self::condition`] may let others by.
    pub(super) records: Option<Arc<RunSet>>,
    /// No record with a higher number is chosen.
    pub(super) last_record: Option<i64>,
    /// See [`Store::select_series`].
    extents: Option<Arc<Extents>>,
    /// See [`Self::with_sizes`].
    sizes: Option<Arc<HashMap<i64, u64>>>,
    /// Whether the condition keeps a statement from using the index by series.
    walks_records: bool,
}

impl Store {
    pub async fn select(&self, filter: Filter, revision: Revision) -> Result<Selection> {
        let connection = &mut *self.reader().await?;
        let rules = self.rules_on(connection, revision).await?;
        Selection::plan(connection, filter, rules, revision).await
    }
}

impl Selection {
    /// The visible records of some series.
    pub fn of_series<'a>(series: impl IntoIterator<Item = &'a Series>, revision: Revision) -> Self {
        Self {
            scope: SeriesScope::of_series(series),
            ..Self::everything(revision)
        }
    }

    /// The part of this selection that is in some of its series.
    pub fn within_series<'a>(&self, series: impl IntoIterator<Item = &'a Series>) -> Self {
        Self {
            scope: SeriesScope::of_series(series),
            ..self.clone()
        }
    }

    /// As [`Self::within_series`], for series that have not been read.
    pub fn within_outlined(&self, series: &[SeriesOutline]) -> Self {
        let listed = ListedSeries {
            seqs: series.iter().map(|series| series.seq).collect(),
            workloads: series.iter().map(|series| series.workload).collect(),
            ..ListedSeries::default()
        };
        Self {
            scope: SeriesScope::Listed(listed.into()),
            ..self.clone()
        }
    }

    /// Only the records of these configs.
    pub fn with_configs(self, configs: impl IntoIterator<Item = ConfigId>) -> Self {
        Self {
            configs: Some(configs.into_iter().collect()),
            ..self
        }
    }

    /// What the filter chooses among these records, whichever source they were first stored from.
    pub fn among(&self, records: RunSet) -> Self {
        Self {
            sources: None,
            records: Some(Arc::new(records)),
            ..self.clone()
        }
    }

    /// The retracted records that meet the same conditions.
    pub fn retracted_instead(&self) -> Self {
        let mut retracted = self.clone();
        Arc::make_mut(&mut retracted.filter).retracted = true;
        retracted
    }

    /// The chosen sources, if the filter chooses them by name alone.
    pub(super) fn named_sources(&self) -> Option<&ChosenSources> {
        self.sources.as_deref().filter(|_| !self.asks_for_sender())
    }

    pub(super) fn asks_for_sender(&self) -> bool {
        !self.filter.worker.is_empty() || !self.filter.token_id.is_empty()
    }

    /// Whether it chooses every visible record of its series, so that their counts are its own.
    pub(super) fn has_whole_series(&self) -> bool {
        let parts = self.filter.parts();
        let is_narrowed =
            self.configs.is_some() || self.records.is_some() || self.last_record.is_some();
        parts.source.is_empty() && parts.record.is_empty() && !parts.retracted && !is_narrowed
    }

    /// Looks up the targets, series and sources that a filter means.
    pub(super) async fn plan(
        connection: &mut AnyConnection,
        mut filter: Filter,
        rules: Rules,
        revision: Revision,
    ) -> Result<Self> {
        if let Some(ids) = &mut filter.workloads {
            ids.sort_unstable();
        }
        let FilterParts {
            workload,
            series,
            source,
            // This needs no lookup. `Self::condition` applies it.
            record: _,
            retracted,
        } = filter.parts();

        let mut selection = Self::everything(revision);
        if let Some(target) = series.target {
            selection.accepted_targets =
                AcceptedTargets::find(connection, workload, target, &rules).await?;
        }
        if !(workload.is_empty() && series.is_empty()) {
            let is_chosen = Sql::all([
                workload_conditions(workload),
                series_conditions(series, &selection.accepted_targets, &rules),
            ]);
            selection.scope = SeriesScope::find(connection, is_chosen).await?;
            if let (SeriesScope::Listed(listed), true) = (&mut selection.scope, retracted) {
                Arc::make_mut(listed).records = count_retracted(connection, &listed.seqs).await?;
            }
        }
        if !source.is_empty() {
            selection.sources = Some(ChosenSources::find(connection, source).await?.into());
        }
        selection.filter = filter.into();
        selection.rules = rules;
        Ok(selection)
    }

    /// The files or folders that the filter's source stands for, if it is the end of their paths.
    pub fn partly_named_sources(&self) -> &[String] {
        match &self.sources {
            Some(sources) => &sources.partly_named,
            None => &[],
        }
    }

    /// Whether an index finds its records, so that no scan of it walks the table.
    pub(super) fn is_small(&self) -> bool {
        matches!(&self.scope, SeriesScope::Listed(listed) if listed.records <= SORTED_RECORDS)
    }

    /// Whether it is all the records of some series, which may have any number of them.
    pub(super) fn is_of_uncounted_series(&self) -> bool {
        let is_uncounted =
            matches!(&self.scope, SeriesScope::Listed(listed) if listed.records == 0);
        is_uncounted && self.configs.is_none()
    }

    /// Holds if the series `s`, with its setup `u` and its workload `w`, may have chosen records.
    pub(super) fn series_condition(&self) -> Sql {
        if let SeriesScope::Listed(listed) = &self.scope {
            return sql!(
                "s.seq IN {seqs}",
                seqs = Sql::list(listed.seqs.iter().copied())
            );
        }
        let parts = self.filter.parts();
        Sql::all([
            workload_conditions(parts.workload),
            series_conditions(parts.series, &self.accepted_targets, &self.rules),
        ])
    }

    /// Holds if the record `r` is chosen, given the column that has its series at the revision.
    pub(super) fn condition(&self, column: SqlText, order: ScanOrder) -> Sql {
        let FilterParts {
            // `self.scope` goes by these two.
            workload: _,
            series: _,
            // `self.sources` holds what this part chooses.
            source: _,
            record,
            retracted,
        } = self.filter.parts();

        let mut conditions = Vec::new();
        match &self.scope {
            SeriesScope::All => conditions.push(visibility_condition(column, retracted)),
            SeriesScope::Listed(listed) => {
                conditions.push(self.listed_condition(listed, column, retracted, order));
            }
            SeriesScope::TestedForEachRecord => {
                conditions.push(visibility_condition(column, retracted));
                // The offset keeps PostgreSQL from making a join of it. It takes any device for a
                // rare one, and would then read and sort all records for each page.
                conditions.push(sql!(
                    "EXISTS (
                         SELECT 1 FROM {SERIES_TABLES}
                         WHERE s.seq = {own_series} AND {is_chosen} LIMIT 1 OFFSET 0
                     )",
                    SERIES_TABLES,
                    own_series = SignedSeries::seq_in(column),
                    is_chosen = self.series_condition(),
                ));
            }
        }
        if let Some(configs) = &self.configs {
            let configs = Sql::list(configs.iter().copied());
            conditions.push(sql!("r.config IN {configs}", configs));
        }
        if let Some(sources) = &self.sources {
            conditions.push(sources.condition());
        }
        conditions.push(self.numbers_condition());
        conditions.push(record_conditions(record));
        Sql::all(conditions)
    }

    /// Holds if `column` is one of the listed series. It also steers the choice of index: adding
    /// zero to the column keeps both engines from using the index by series.
    fn listed_condition(
        &self,
        listed: &ListedSeries,
        column: SqlText,
        retracted: bool,
        order: ScanOrder,
    ) -> Sql {
        let signed = if retracted {
            SignedSeries::retracted
        } else {
            SignedSeries::visible
        };
        let series = Sql::list(listed.seqs.iter().copied().map(signed));

        if self.configs.is_some() && !self.are_quick_to_search(listed) {
            // The index by workload and config finds these records quickest. SQLite's has their
            // numbers too, so the rows of older series are not even read.
            return sql!(
                "r.seq + 0 >= {first} AND {column} + 0 IN {series} AND r.workload IN {workloads}",
                first = listed.first_record,
                column,
                series,
                workloads = Sql::list(listed.workloads.iter().copied()),
            );
        }
        let is_in_stored_order = matches!(order, ScanOrder::Stored { .. });
        if self.walks_records || (is_in_stored_order && listed.records > SORTED_RECORDS) {
            sql!("{column} + 0 IN {series}", column, series)
        } else {
            sql!("{column} IN {series}", column, series)
        }
    }

    /// Every visible record.
    pub fn everything(revision: Revision) -> Self {
        Self {
            revision,
            filter: Arc::default(),
            rules: Rules::default(),
            scope: SeriesScope::All,
            accepted_targets: AcceptedTargets::default(),
            sources: None,
            configs: None,
            records: None,
            last_record: None,
            extents: None,
            sizes: None,
            walks_records: false,
        }
    }
}

fn visibility_condition(column: SqlText, retracted: bool) -> Sql {
    if retracted {
        SignedSeries::is_retracted_in(column)
    } else {
        SignedSeries::is_visible_in(column)
    }
}
