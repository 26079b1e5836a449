//! Turns a filter into conditions on records, once for all the pages of a scan.

use std::collections::BTreeSet;

use sqlx::{AnyConnection, Row};

use super::{Result, Store, search::push_contains, sql::Sql};
use crate::model::{ConfigId, DeviceFilter, Filter, Revision};

/// Up to this many series are named in a statement; more are tested record by record.
const LISTED_SERIES: usize = 1000;
/// Up to this many records are found by index and sorted for each page; more are met by walking the table.
const SORTED_RECORDS: i64 = 30_000;

const SERIES_TABLES: &str =
    " FROM series s JOIN setups u ON u.seq = s.setup JOIN workloads w ON w.seq = s.workload";

/// The records that a filter chooses at one revision.
#[derive(Debug, Clone)]
pub struct Selection {
    pub revision: Revision,
    pub(super) filter: Filter,
    scope: Scope,
    /// The stored spellings that the filter's target accepts.
    targets: Vec<String>,
    sources: Option<Vec<i64>>,
    /// The names that the filter's source fits only as the end of their path.
    pub(super) partly_named_sources: BTreeSet<String>,
    configs: Option<Vec<i64>>,
}

#[derive(Debug, Clone)]
enum Scope {
    Everything,
    Listed {
        series: Vec<i64>,
        workloads: Vec<i64>,
        records: i64,
    },
    Tested,
}

impl Selection {
    /// The visible records of some series.
    pub fn of_series<'a>(
        series: impl IntoIterator<Item = &'a super::Series>,
        revision: Revision,
    ) -> Self {
        let (series, workloads) = series
            .into_iter()
            .map(|series| (series.seq, series.workload_seq))
            .unzip();
        Self::new(
            Filter::default(),
            Scope::Listed {
                series,
                workloads,
                records: 0,
            },
            revision,
        )
    }

    /// The part of this selection that is in some of its series.
    pub fn within_series<'a>(&self, series: impl IntoIterator<Item = &'a super::Series>) -> Self {
        Self {
            scope: Self::of_series(series, self.revision).scope,
            ..self.clone()
        }
    }

    fn new(filter: Filter, scope: Scope, revision: Revision) -> Self {
        let partly_named_sources = BTreeSet::new();
        Self {
            revision,
            filter,
            scope,
            targets: Vec::new(),
            sources: None,
            partly_named_sources,
            configs: None,
        }
    }

    /// Only the records of these configs.
    pub fn with_configs(self, configs: impl IntoIterator<Item = ConfigId>) -> Self {
        Self {
            configs: Some(configs.into_iter().map(|config| config.0 as i64).collect()),
            ..self
        }
    }

    /// Appends the conditions on the record `r`, whose series is in the column `series`.
    pub(super) fn push_conditions(&self, sql: &mut Sql, series: &str, in_stored_order: bool) {
        let filter = &self.filter;
        let sign = if filter.parts().retracted { -1 } else { 1 };
        // Adding zero to a column keeps either engine from using its index.
        match &self.scope {
            Scope::Listed {
                series: listed,
                workloads,
                records,
            } => {
                let by_index =
                    self.configs.is_none() && (!in_stored_order || *records <= SORTED_RECORDS);
                sql.push(" AND ")
                    .push(series)
                    .push(if by_index { "" } else { " + 0" });
                sql.is_in_numbers(&listed.iter().map(|seq| seq * sign).collect::<Vec<_>>());
                if self.configs.is_some() {
                    sql.push(" AND r.workload").is_in_numbers(workloads);
                }
            }
            Scope::Everything | Scope::Tested => {
                sql.push(" AND ").push(series).push(if filter.retracted {
                    " < 0"
                } else {
                    " + 0 > 0"
                });
            }
        }
        if let Scope::Tested = self.scope {
            sql.push(" AND EXISTS (SELECT 1")
                .push(SERIES_TABLES)
                .push(" WHERE s.seq = abs(")
                .push(series)
                .push(")");
            push_series_conditions(sql, filter, &self.targets);
            sql.push(")");
        }
        if let Some(configs) = &self.configs {
            sql.push(" AND r.config").is_in_numbers(configs);
        }
        if let Some(sources) = &self.sources {
            sql.push(" AND r.source").is_in_numbers(sources);
            // A source is numbered after its first record.
            sql.push(" AND r.seq >= ")
                .bind(sources.iter().copied().min().unwrap_or(i64::MAX));
        }
        if !filter.ids.is_empty() {
            sql.push(" AND r.hash").is_in_numbers(
                &filter
                    .ids
                    .iter()
                    .map(|id| id.hash as i64)
                    .collect::<Vec<_>>(),
            );
        }
        if let Some(status) = filter.status {
            sql.push(" AND r.status + 0 = ").bind(status as i64);
        }
        if let Some(since) = filter.since {
            sql.push(" AND r.time >= ").bind(since);
        }
        if let Some(until) = filter.until {
            sql.push(" AND r.time < ").bind(until);
        }
    }
}

/// Appends the conditions on the workload `w`.
pub(super) fn push_workload_conditions(sql: &mut Sql, filter: &Filter) {
    if let Some(workloads) = &filter.workloads {
        sql.push(" AND w.id")
            .is_in_numbers(&workloads.iter().map(|id| id.0 as i64).collect::<Vec<_>>());
    }
    if !filter.ids.is_empty() {
        sql.push(" AND w.id").is_in_numbers(
            &filter
                .ids
                .iter()
                .map(|id| id.workload.0 as i64)
                .collect::<Vec<_>>(),
        );
    }
    if !filter.tuner.is_empty() {
        sql.push(" AND w.tuner = ").bind(&filter.tuner);
    }
    if !filter.name.is_empty() {
        push_contains(
            sql.push(" AND "),
            "w.name_folded",
            &filter.name.to_lowercase(),
        );
    }
}

/// Appends the condition on the device of the series `s`.
pub(super) fn push_device_condition(sql: &mut Sql, device: &DeviceFilter) {
    match device {
        DeviceFilter::Any => sql,
        DeviceFilter::Unnamed => sql.push(" AND s.device_folded = ''"),
        DeviceFilter::Named(device) => sql.push(" AND s.device_folded = ").bind(device.folded()),
    };
}

fn push_series_conditions(sql: &mut Sql, filter: &Filter, targets: &[String]) {
    push_workload_conditions(sql, filter);
    push_device_condition(sql, &filter.device);
    if filter.target.is_some() {
        sql.push(" AND u.target").is_in(targets);
    }
    if !filter.toolchain.is_empty() {
        sql.push(" AND u.toolchain = ").bind(&filter.toolchain);
    }
}

impl Store {
    pub async fn select(&self, filter: Filter, revision: Revision) -> Result<Selection> {
        self.select_on(&mut *self.reader().await?, filter, revision)
            .await
    }

    pub(super) async fn select_on(
        &self,
        connection: &mut AnyConnection,
        filter: Filter,
        revision: Revision,
    ) -> Result<Selection> {
        let mut selection = Selection::new(filter, Scope::Everything, revision);
        selection.targets = self.accepted_targets(connection, &selection.filter).await?;
        let parts = selection.filter.parts();
        let narrows_sources = !parts.source.is_empty();
        if !(parts.workload.is_empty() && parts.series.is_empty()) {
            selection.scope = self.scope(connection, &selection).await?;
        }
        if narrows_sources {
            self.find_sources(connection, &mut selection).await?;
        }
        Ok(selection)
    }

    async fn accepted_targets(
        &self,
        connection: &mut AnyConnection,
        filter: &Filter,
    ) -> Result<Vec<String>> {
        let Some(wanted) = &filter.target else {
            return Ok(Vec::new());
        };
        let mut sql = self.sql("SELECT DISTINCT u.target");
        push_workload_conditions(sql.push(SERIES_TABLES).push(" WHERE 1 = 1"), filter);
        let mut accepted = Vec::new();
        for row in sql.fetch(connection).await? {
            let text: String = row.try_get(0)?;
            if wanted.accepts(&*self.target(&text)?) {
                accepted.push(text);
            }
        }
        Ok(accepted)
    }

    async fn scope(&self, connection: &mut AnyConnection, selection: &Selection) -> Result<Scope> {
        let mut sql = self.sql("SELECT s.seq, s.workload, s.records");
        push_series_conditions(
            sql.push(SERIES_TABLES).push(" WHERE 1 = 1"),
            &selection.filter,
            &selection.targets,
        );
        sql.push(" LIMIT ").bind(LISTED_SERIES as i64 + 1);
        let rows = sql.fetch(connection).await?;
        if rows.len() > LISTED_SERIES {
            return Ok(Scope::Tested);
        }
        let column = |index: usize| {
            rows.iter()
                .map(|row| row.try_get(index))
                .collect::<sqlx::Result<Vec<i64>>>()
        };
        Ok(Scope::Listed {
            series: column(0)?,
            workloads: column(1)?,
            records: column(2)?.iter().sum(),
        })
    }

    async fn find_sources(
        &self,
        connection: &mut AnyConnection,
        selection: &mut Selection,
    ) -> Result<()> {
        let Filter {
            source,
            worker,
            token_id,
            ..
        } = &selection.filter;
        let (folder, tail) = (
            format!("{}/", source.trim_end_matches('/')),
            format!("/{source}"),
        );
        let mut sql = self.sql("SELECT seq, name FROM sources WHERE 1 = 1");
        if !worker.is_empty() {
            sql.push(" AND worker = ").bind(worker);
        }
        if !token_id.is_empty() {
            sql.push(" AND token_id = ").bind(token_id);
        }
        if !source.is_empty() {
            // Not LIKE, which ignores case on SQLite alone.
            sql.push(" AND (name = ").bind(source);
            sql.push(&format!(
                " OR substr(name, 1, {}) = ",
                folder.chars().count()
            ))
            .bind(&folder);
            sql.push(&format!(
                " OR substr(name, length(name) + 1 - {}) = ",
                tail.chars().count()
            ))
            .bind(&tail)
            .push(")");
        }
        let rows = sql.fetch(connection).await?;
        let found = rows
            .iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)));
        let mut found: Vec<(i64, String)> = found.collect::<Result<_>>()?;
        let is_whole =
            |name: &String| source.is_empty() || name == source || name.starts_with(&folder);
        if found.iter().any(|(_, name)| is_whole(name)) {
            found.retain(|(_, name)| is_whole(name));
        } else {
            selection.partly_named_sources = found.iter().map(|(_, name)| name.clone()).collect();
        }
        selection.sources = Some(found.into_iter().map(|(seq, _)| seq).collect());
        Ok(())
    }
}
