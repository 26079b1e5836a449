//! Counts what each author of a revision did to records, while that revision is being made.
//!
//! The counts are stored because a purge may delete the rows that they are worked out from.

use std::collections::HashMap;

use sqlx::FromRow;

use crate::{
    model::Revision,
    store::{
        Result,
        authors::Share,
        sql::{Sql, columns, sql},
        writer::WriteTransaction,
    },
};

/// How many stored records were changed in each way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, FromRow)]
pub struct ChangedRecords {
    pub relabelled: i64,
    pub retracted: i64,
    pub restored: i64,
    pub renewed: i64,
}

impl WriteTransaction<'_> {
    /// For a revision that one author has made of records that were stored already.
    pub(in crate::store) async fn count_amended(&mut self, revision: Revision) -> Result<()> {
        let query = sql!(
            "SELECT relabelled, retracted, restored, renewed FROM reverts
             WHERE revision = {revision}",
            revision,
        );
        let changed = match query.fetch_all(&mut self.transaction).await?.pop() {
            Some(by_revert) => by_revert,
            None => self.moves_of_one_kind(revision).await?,
        };
        // A purge moves records too, but has a count of its own.
        let update = sql!(
            "UPDATE revisions SET {counts}
             WHERE revision = {revision} AND revision <> (SELECT purged FROM head)",
            counts = assignments(0, changed),
            revision,
        );
        update.execute(&mut self.transaction).await?;
        Ok(())
    }

    /// The feed tells how many they are, and is far shorter than the moves themselves.
    async fn moves_of_one_kind(&mut self, revision: Revision) -> Result<ChangedRecords> {
        #[derive(FromRow)]
        struct SumRow {
            gained: i64,
            lost: i64,
        }

        let query = sql!(
            "SELECT CAST(coalesce(sum(records) FILTER (WHERE records > 0), 0) AS BIGINT) AS gained,
                    CAST(coalesce(sum(-records) FILTER (WHERE records < 0), 0) AS BIGINT) AS lost
             FROM changes WHERE revision = {revision}",
            revision,
        );
        let SumRow { gained, lost } = query.fetch_one(&mut self.transaction).await?;
        let relabelled = gained.min(lost);
        Ok(ChangedRecords {
            relabelled,
            retracted: lost - relabelled,
            restored: gained - relabelled,
            renewed: 0,
        })
    }

    /// For a revision in which some of the records that were sent got a label or another turn.
    pub(in crate::store) async fn count_sent(
        &mut self,
        revision: Revision,
        shares: &[Share<'_>],
    ) -> Result<()> {
        // The new records have the highest numbers, and are no more than all the shares.
        let additions = sql!(
            "SELECT f.token_id, count(*) AS records
             FROM (SELECT seq, since, source FROM records ORDER BY seq DESC LIMIT {most}) r
             JOIN sources f ON f.seq = r.source
             WHERE r.since = {revision} AND NOT EXISTS (
                 SELECT 1 FROM moves m WHERE m.record = r.seq AND m.since < {revision}
             )
             GROUP BY f.token_id",
            most = shares.iter().map(|(_, records)| records).sum::<i64>(),
            revision,
        );
        let renewals = sql!(
            "SELECT token_id, count(*) AS records FROM renewals WHERE revision = {revision}
             GROUP BY token_id",
            revision,
        );
        let mut additions = self.count_by_token(additions).await?;
        let mut renewals = self.count_by_token(renewals).await?;

        for &(author, records) in shares {
            let added = additions.take(&author.token_id, records);
            let renewed = renewals.take(&author.token_id, records - added);
            let changed = ChangedRecords {
                relabelled: records - added - renewed,
                renewed,
                ..ChangedRecords::default()
            };
            let update = sql!(
                "UPDATE revisions SET {counts}
                 WHERE revision = {revision} AND token_id = {token_id} AND action = {action}",
                counts = assignments(added, changed),
                revision,
                token_id = &author.token_id,
                action = &author.action,
            );
            update.execute(&mut self.transaction).await?;
        }
        Ok(())
    }

    async fn count_by_token(&mut self, query: Sql) -> Result<CountsByToken> {
        let rows: Vec<(String, i64)> = query.plan_afresh().fetch_all(&mut self.transaction).await?;
        Ok(CountsByToken(HashMap::from_iter(rows)))
    }
}

struct CountsByToken(HashMap<String, i64>);

impl CountsByToken {
    /// Takes up to `most` from a token's count. One token may be two authors, by two actions.
    fn take(&mut self, token_id: &str, most: i64) -> i64 {
        let Some(count) = self.0.get_mut(token_id) else {
            return 0;
        };
        let taken = most.min(*count);
        *count -= taken;
        taken
    }
}

fn assignments(added: i64, changed: ChangedRecords) -> Sql {
    Sql::assignments(columns![
        added = added,
        relabelled = changed.relabelled,
        retracted = changed.retracted,
        restored = changed.restored,
        renewed = changed.renewed,
    ])
}
