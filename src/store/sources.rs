//! The files and runs that records came from, and which of them a filter means.

use itertools::Itertools;
use sqlx::{AnyConnection, FromRow};

use super::{
    Result, Store,
    sql::{Sql, SqlText, sql},
};
use crate::model::{Source, SourceConditions};

/// The columns of a [`SourceRow`].
pub(super) const SOURCE_COLUMNS: SqlText = SqlText("seq, name, worker, token_id");

#[derive(FromRow)]
pub(super) struct SourceRow {
    pub seq: i64,
    name: String,
    worker: String,
    token_id: String,
}

impl From<SourceRow> for Source {
    fn from(row: SourceRow) -> Self {
        Self {
            name: row.name,
            worker: row.worker,
            token_id: row.token_id,
        }
    }
}

/// Up to this many sources are named in a statement. With more, each record's source is tested.
const LISTED_SOURCES: usize = 1000;

/// The sources that a filter chooses.
#[derive(Debug, Clone)]
pub(super) struct ChosenSources {
    /// Holds for their rows of `sources`.
    is_chosen: Sql,
    /// The lowest of their numbers, in order. It has one more than is listed, if there are more.
    first_seqs: Vec<i64>,
    /// The files or folders that the filter stands for, in order, if it is the end of their paths.
    pub partly_named: Vec<String>,
}

impl Store {
    /// The distinct names of the sources that have these numbers, in order.
    pub async fn source_names(&self, seqs: impl Iterator<Item = i64>) -> Result<Vec<String>> {
        let seqs = seqs.collect();
        let sources = self.sources(&mut *self.reader().await?, seqs).await?;
        let names = sources.values().map(|source| source.name.clone());
        Ok(names.sorted().dedup().collect())
    }
}

impl ChosenSources {
    /// A source with the whole name, or in the named folder, wins over one whose path only ends so.
    /// That in turn wins over one in a folder whose path ends so.
    pub async fn find(
        connection: &mut AnyConnection,
        wanted: SourceConditions<'_>,
    ) -> Result<Self> {
        let SourceConditions {
            name,
            worker,
            token_id,
        } = wanted;
        let mut conditions = Vec::new();
        if !worker.is_empty() {
            conditions.push(sql!("f.worker = {worker}", worker));
        }
        if !token_id.is_empty() {
            conditions.push(sql!("f.token_id = {token_id}", token_id));
        }
        let has_sender = Sql::all(conditions);
        if name.is_empty() {
            return Self::meeting(connection, has_sender).await;
        }

        let is_wholly_named = Sql::all([has_sender.clone(), whole_name_condition(name)]);
        let wholly_named = Self::meeting(connection, is_wholly_named).await?;
        if !wholly_named.first_seqs.is_empty() {
            return Ok(wholly_named);
        }

        let is_partly_named = Sql::all([has_sender.clone(), last_parts_condition(name)]);
        let files = Self::partly_named(connection, is_partly_named).await?;
        if !files.first_seqs.is_empty() {
            return Ok(files);
        }

        let ending = format!("/{}", as_folder(name));
        let is_in_folder = Sql::all([has_sender, inner_parts_condition(&ending)]);
        let mut folders = Self::partly_named(connection, is_in_folder).await?;
        for path in &mut folders.partly_named {
            let start = path.find(&ending).unwrap_or_default();
            path.truncate(start + ending.len());
        }
        folders.partly_named.dedup();
        Ok(folders)
    }

    async fn partly_named(connection: &mut AnyConnection, is_chosen: Sql) -> Result<Self> {
        let mut chosen = Self::meeting(connection, is_chosen.clone()).await?;
        let names = sql!(
            "SELECT DISTINCT f.name FROM sources f WHERE {is_chosen}",
            is_chosen
        );
        chosen.partly_named = names.fetch_column(connection).await?;
        chosen.partly_named.sort();
        Ok(chosen)
    }

    async fn meeting(connection: &mut AnyConnection, is_chosen: Sql) -> Result<Self> {
        let query = sql!(
            "SELECT f.seq FROM sources f WHERE {is_chosen} ORDER BY f.seq LIMIT {limit}",
            is_chosen = is_chosen.clone(),
            limit = LISTED_SOURCES + 1,
        );
        Ok(Self {
            is_chosen,
            first_seqs: query.plan_afresh().fetch_column(connection).await?,
            partly_named: Vec::new(),
        })
    }

    /// Holds if the record `r` came from one of them.
    pub fn condition(&self) -> Sql {
        // A source has the number of its first record, so no earlier record has to be looked at.
        let first_record = self.first_seqs.first().copied().unwrap_or(i64::MAX);
        sql!(
            "{is_among} AND r.seq >= {first_record}",
            is_among = self.includes(SqlText("r.source")),
            first_record,
        )
    }

    /// Holds if `column` is the number of one of them.
    pub fn includes(&self, column: SqlText) -> Sql {
        if self.first_seqs.len() <= LISTED_SOURCES {
            let seqs = Sql::list(self.first_seqs.iter().copied());
            return sql!("{column} IN {seqs}", column, seqs);
        }
        // Unlike EXISTS, this is never made into a join that reads all sources for each page.
        sql!(
            "(SELECT {is_chosen} FROM sources f WHERE f.seq = {column})",
            is_chosen = self.is_chosen.clone(),
            column,
        )
    }

    /// The numbers of all of them.
    pub async fn seqs(&self, connection: &mut AnyConnection) -> Result<Vec<i64>> {
        if self.first_seqs.len() <= LISTED_SOURCES {
            return Ok(self.first_seqs.clone());
        }
        let query = sql!(
            "SELECT f.seq FROM sources f WHERE {is_chosen}",
            is_chosen = self.is_chosen.clone()
        );
        query.fetch_column(connection).await
    }
}

/// Holds if the source `f` has this name, or is in this folder.
fn whole_name_condition(name: &str) -> Sql {
    let folder = as_folder(name);
    // LIKE will not do, because it ignores letter case on SQLite alone.
    sql!(
        "(f.name = {name} OR substr(f.name, 1, {length}) = {folder})",
        name,
        length = length_of(&folder),
        folder,
    )
}

/// Holds if the path of the source `f` has these last parts.
fn last_parts_condition(name: &str) -> Sql {
    let ending = format!("/{name}");
    sql!(
        "substr(f.name, length(f.name) + 1 - {length}) = {ending}",
        length = length_of(&ending),
        ending,
    )
}

/// Holds if the path of the source `f` contains these parts.
fn inner_parts_condition(parts: &str) -> Sql {
    // The engines share no function that finds a text's position.
    sql!("replace(f.name, {parts}, '') <> f.name", parts)
}

fn length_of(text: &str) -> Sql {
    Sql::literal(text.chars().count() as i64)
}

/// The name with exactly one slash at its end.
fn as_folder(name: &str) -> String {
    format!("{}/", name.trim_end_matches('/'))
}
