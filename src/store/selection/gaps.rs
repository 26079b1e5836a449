//! Tells whether a purge has taken records that a selection may have had.
//!
//! A gap knows only its series and its revisions. So a selection counts as affected even if its
//! conditions on single records, such as their source, would have left the purged ones out.

use sqlx::AnyConnection;

use super::Selection;
use crate::{
    model::{Filter, Revision},
    store::{
        Error, Result, ScanOrder, Store,
        sql::{SqlText, sql},
    },
};

impl Error {
    pub(in crate::store) fn purged_at(revision: Revision) -> Self {
        Self::Purged(format!("revision {revision}"))
    }
}

impl Store {
    /// Fails unless the selection's series can be read at every revision from its own to `last`.
    pub async fn check_no_gap(&self, selection: &Selection, last: Revision) -> Result<()> {
        let connection = &mut *self.reader().await?;
        selection.check_no_gap(connection, last).await
    }
}

impl Selection {
    /// As [`Store::check_no_gap`], on a given connection.
    pub(in crate::store) async fn check_no_gap(
        &self,
        connection: &mut AnyConnection,
        last: Revision,
    ) -> Result<()> {
        // An export counts its file's retracted entries only to say that they can be restored.
        if self.filter.retracted && self.records.is_some() {
            return Ok(());
        }
        let whole_series = self.whole_series();
        let query = sql!(
            "SELECT g.since FROM gaps g
             WHERE g.until > {first} AND g.since <= {last} AND {is_chosen} LIMIT 1",
            first = self.revision,
            last,
            is_chosen = whole_series.condition(SqlText("g.series"), ScanOrder::RANKED),
        );
        let starts: Vec<Revision> = query.plan_afresh().fetch_column(connection).await?;
        match starts.first() {
            Some(&since) => Err(Error::purged_at(since.max(self.revision))),
            None => Ok(()),
        }
    }

    /// The selection without its conditions on single records.
    fn whole_series(&self) -> Self {
        let filter = Filter {
            ids: Vec::new(),
            status: None,
            since: None,
            until: None,
            ..Filter::clone(&self.filter)
        };
        Self {
            filter: filter.into(),
            sources: None,
            configs: None,
            records: None,
            last_record: None,
            ..self.clone()
        }
    }
}
