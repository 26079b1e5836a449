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

/// The sources that a filter chooses.
#[derive(Debug, Clone)]
pub(super) struct ChosenSources {
    pub seqs: Vec<i64>,
    /// Their distinct names in order, if the filter gave only the end of their paths.
    pub partly_named: Vec<String>,
}

#[derive(FromRow)]
struct SourceNameRow {
    seq: i64,
    name: String,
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
    pub async fn find(
        connection: &mut AnyConnection,
        wanted: SourceConditions<'_>,
    ) -> Result<Self> {
        let query = sql!(
            "SELECT seq, name FROM sources WHERE {conditions}",
            conditions = source_conditions(wanted)
        );
        let found: Vec<SourceNameRow> = query.fetch_all(connection).await?;

        let folder = as_folder(wanted.name);
        let is_wholly_named = |row: &&SourceNameRow| {
            wanted.name.is_empty() || row.name == wanted.name || row.name.starts_with(&folder)
        };
        let wholly_named = found.iter().filter(is_wholly_named);
        let seqs: Vec<i64> = wholly_named.map(|row| row.seq).collect();
        if !seqs.is_empty() {
            let partly_named = Vec::new();
            return Ok(Self { seqs, partly_named });
        }

        let seqs = found.iter().map(|row| row.seq).collect();
        let names = found.into_iter().map(|row| row.name);
        let partly_named = names.sorted().dedup().collect();
        Ok(Self { seqs, partly_named })
    }

    /// Holds if the record `r` came from one of them.
    pub fn condition(&self) -> Sql {
        // A source has the number of its first record, so no earlier record has to be looked at.
        let first_record = self.seqs.iter().copied().min().unwrap_or(i64::MAX);
        sql!(
            "r.source IN {sources} AND r.seq >= {first_record}",
            sources = Sql::list(self.seqs.iter().copied()),
            first_record,
        )
    }
}

fn source_conditions(wanted: SourceConditions) -> Sql {
    let SourceConditions {
        name,
        worker,
        token_id,
    } = wanted;
    let mut conditions = Vec::new();
    if !worker.is_empty() {
        conditions.push(sql!("worker = {worker}", worker));
    }
    if !token_id.is_empty() {
        conditions.push(sql!("token_id = {token_id}", token_id));
    }
    if !name.is_empty() {
        conditions.push(name_condition(name));
    }
    Sql::all(conditions)
}

/// Holds if the source has this name, is in this folder, or has a path with these last parts.
fn name_condition(name: &str) -> Sql {
    let length = |text: &str| Sql::literal(text.chars().count() as i64);
    let folder = as_folder(name);
    let ending = format!("/{name}");
    // LIKE will not do, because it ignores letter case on SQLite alone.
    sql!(
        "(name = {name}
          OR substr(name, 1, {folder_length}) = {folder}
          OR substr(name, length(name) + 1 - {ending_length}) = {ending})",
        name,
        folder_length = length(&folder),
        folder,
        ending_length = length(&ending),
        ending,
    )
}

/// The name with exactly one slash at its end.
fn as_folder(name: &str) -> String {
    format!("{}/", name.trim_end_matches('/'))
}
