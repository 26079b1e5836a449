//! Deletes the text that only purged records used: their setups' basis, and their contexts.
//!
//! A setup's row stays, because earlier revisions count its series. It is retired instead: it gets
//! a digest that no record has, so a later record of the same setup makes a new row.

use crate::{
    model::ContextId,
    store::{
        Error, Result, Store, StoreWriter,
        location::Engine,
        signed_series::SignedSeries,
        sql::{Rows, Sql, SqlText, chunks, columns, sql},
    },
};

/// Holds if the setup `u` is retired. A real digest has 16 bytes.
const IS_RETIRED: SqlText = SqlText("length(u.digest) = 8");

/// A context that only retired setups have, among those up to a number.
#[derive(Clone, Copy)]
pub struct UnusedContext {
    id: ContextId,
    last_seq: i64,
}

impl Store {
    /// The numbers of the setups that could be retired.
    pub async fn unused_setups(&self) -> Result<Vec<i64>> {
        self.read_column(select_unused(sql!("TRUE"))).await
    }

    pub async fn unused_contexts(&self) -> Result<Vec<UnusedContext>> {
        let last_seq = self.read_number(sql!("SELECT last_seq FROM head")).await?;
        let query = sql!(
            "SELECT u.context FROM setups u JOIN contexts t ON t.id = u.context WHERE {IS_RETIRED}
             EXCEPT SELECT u.context FROM setups u WHERE NOT {IS_RETIRED}
             EXCEPT SELECT context FROM modules",
            IS_RETIRED,
        );
        let unused = |id: Vec<u8>| {
            let id = ContextId(id.as_slice().try_into().map_err(Error::damaged)?);
            Ok(UnusedContext { id, last_seq })
        };
        let ids: Vec<Vec<u8>> = self.read_column(query).await?;
        ids.into_iter().map(unused).collect()
    }

    /// Whether a context that is missing was deleted by a purge, and has not merely never come.
    pub(in crate::store) async fn was_context_purged(&self, id: ContextId) -> Result<bool> {
        let query = sql!(
            "SELECT CAST(CASE WHEN {IS_RETIRED} THEN 1 ELSE 0 END AS BIGINT) FROM setups u
             WHERE (SELECT retired FROM head) > 0 AND u.context = {id}",
            IS_RETIRED,
            id,
        );
        let are_retired: Vec<i64> = self.read_column(query).await?;
        Ok(are_retired.into_iter().min() == Some(1))
    }
}

impl StoreWriter {
    /// Retires those of the setups that still have no record.
    pub async fn retire_setups(&mut self, setups: &[i64]) -> Result<()> {
        let mut write = self.begin().await?;
        write.lock_head().await?;
        let is_listed = sql!("u.seq IN {seqs}", seqs = Sql::list(setups.iter().copied()));
        let query = select_unused(is_listed);
        let unused: Vec<i64> = query.fetch_column(&mut write.transaction).await?;

        let row = |&seq: &i64| columns![seq = seq, digest = seq.to_be_bytes().to_vec()];
        for chunk in chunks(&unused) {
            let update = sql!(
                "WITH {retired}
                 UPDATE setups SET digest = retired.digest, basis = {nothing}
                 FROM retired WHERE setups.seq = retired.seq",
                retired = Rows::of(chunk.iter().map(row)).into_table("retired"),
                nothing = Vec::<u8>::new(),
            );
            update.execute(&mut write.transaction).await?;
        }
        let count = unused.len();
        let update = sql!("UPDATE head SET retired = retired + {count}", count);
        update.execute(&mut write.transaction).await?;
        write.commit().await
    }

    /// Deletes those of the contexts that nothing has come to use.
    pub async fn delete_contexts(&mut self, contexts: &[UnusedContext]) -> Result<()> {
        let mut write = self.begin().await?;
        write.lock_head().await?;
        if write.store.location.engine() == Engine::Postgres {
            // The upload of a module does not lock `head`. Reads go on under this lock.
            let lock = sql!("LOCK TABLE contexts IN EXCLUSIVE MODE");
            lock.execute(&mut write.transaction).await?;
        }
        for &UnusedContext { id, last_seq } in contexts {
            let delete = sql!(
                "DELETE FROM contexts WHERE id = {id}
                   AND NOT EXISTS (SELECT 1 FROM setups WHERE seq > {last_seq} AND context = {id})
                   AND NOT EXISTS (SELECT 1 FROM modules WHERE context = {id})",
                id,
                last_seq,
            );
            delete.plan_afresh().execute(&mut write.transaction).await?;
        }
        write.commit().await
    }
}

/// A hidden record does not show its setup, and may yet be brought back. So none may exist.
fn select_unused(is_candidate: Sql) -> Sql {
    let query = sql!(
        "SELECT u.seq FROM setups u
         WHERE NOT EXISTS (SELECT 1 FROM records WHERE series = {purged})
           AND {is_candidate} AND NOT {IS_RETIRED}
           AND NOT EXISTS (
               SELECT 1 FROM series s WHERE s.setup = u.seq AND (
                   EXISTS (SELECT 1 FROM records WHERE series = s.seq)
                   OR EXISTS (SELECT 1 FROM records WHERE series = {retracted})
               )
           )",
        purged = SignedSeries::PURGED,
        is_candidate,
        IS_RETIRED,
        retracted = SignedSeries::retracted_in(SqlText("s.seq")),
    );
    query.plan_afresh()
}
