//! Joins two names of one device, and parts them again. No record moves, so nothing is lost.

use itertools::Itertools;
use sqlx::FromRow;

use super::{
    Commit, Result, StoreWriter,
    device_names::has_one_of,
    revision::PendingRevision,
    sql::{Sql, columns, sql},
    writer::WriteTransaction,
};
use crate::model::{Alias, Device, LookupHash, Rules, limits::ALIASED_NAMES};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AliasOutcome {
    Changed,
    /// The names were as the caller wants them already.
    Unchanged,
    /// Nothing changed, because more than [`ALIASED_NAMES`] names would have an alias.
    TooMany,
}

impl StoreWriter {
    /// Makes `alias` and its aliases names of `device`, which keeps its main name.
    pub async fn alias_devices(
        &mut self,
        device: &Device,
        alias: &Device,
    ) -> Result<(AliasOutcome, Commit)> {
        let (mut write, mut pending) = self.begin_revision(0).await?;
        let rules = write.rules_before(&pending).await?;
        let device = rules.device(device);
        let alias = rules.device(alias);
        if device.is_called(&alias) {
            return Ok((AliasOutcome::Unchanged, write.roll_back(pending).await?));
        }
        let has_no_alias = |name: &&Device| name.names().len() == 1;
        let new_names = [&device, &alias].into_iter().filter(has_no_alias).count();
        if rules.aliased().count() + new_names > ALIASED_NAMES {
            return Ok((AliasOutcome::TooMany, write.roll_back(pending).await?));
        }

        let names = [device.names(), alias.names()].concat();
        write.add_aliases(&pending, &device, &[alias]).await?;
        write.note_renamed(&mut pending, &names).await?;
        Ok((AliasOutcome::Changed, write.commit_revision(pending).await?))
    }

    /// Makes a name a device of its own again. The names that it was joined with stay joined.
    pub async fn unalias_device(&mut self, name: &Device) -> Result<(AliasOutcome, Commit)> {
        let (mut write, mut pending) = self.begin_revision(0).await?;
        let rules = write.rules_before(&pending).await?;
        let device = rules.device(name);
        let others = device.aliases().cloned().collect_vec();
        let Some((main, aliases)) = others.split_first() else {
            return Ok((AliasOutcome::Unchanged, write.roll_back(pending).await?));
        };

        // The others may be joined only through this name, so they are all joined afresh.
        let is_of_device = |alias: &&Alias| device.is_called(&alias.alias);
        let ended = rules.aliases().filter(is_of_device).collect_vec();
        write.end_aliases(&pending, &ended).await?;
        write.add_aliases(&pending, main, aliases).await?;
        write.note_renamed(&mut pending, device.names()).await?;
        Ok((AliasOutcome::Changed, write.commit_revision(pending).await?))
    }
}

impl WriteTransaction<'_> {
    /// What holds until the pending revision is committed.
    pub async fn rules_before(&mut self, pending: &PendingRevision) -> Result<Rules> {
        let head = pending.revision - 1;
        self.store.rules_on(&mut self.transaction, head).await
    }

    pub async fn add_aliases(
        &mut self,
        pending: &PendingRevision,
        device: &Device,
        aliases: &[Device],
    ) -> Result<()> {
        let first_seq = self.reserve_seqs(aliases.len()).await?;
        let numbered = (first_seq..).zip(aliases).collect_vec();
        self.insert_new("aliases", &numbered, |&(seq, alias)| {
            columns![
                seq = seq,
                device = device.name(),
                alias = alias.name(),
                since = pending.revision,
            ]
        })
        .await?;
        Ok(())
    }

    pub async fn end_aliases(&mut self, pending: &PendingRevision, ended: &[&Alias]) -> Result<()> {
        let update = sql!(
            "UPDATE aliases SET until = {revision} WHERE seq IN {ended}",
            revision = pending.revision,
            ended = Sql::list(ended.iter().map(|alias| alias.seq)),
        );
        update.execute(&mut self.transaction).await?;
        Ok(())
    }

    /// Puts the series on these names in the feed, so that every cache and watch reads them again.
    pub async fn note_renamed(
        &mut self,
        pending: &mut PendingRevision,
        names: &[Device],
    ) -> Result<()> {
        #[derive(FromRow)]
        struct TouchedRow {
            seq: i64,
            lookup: LookupHash,
        }

        let query = sql!(
            "SELECT s.seq, w.lookup FROM series s JOIN workloads w ON w.seq = s.workload
             WHERE {has_name}",
            has_name = has_one_of(names),
        );
        for row in query.fetch_all::<TouchedRow>(&mut self.transaction).await? {
            pending.note_touched(row.seq);
            pending.note_lookup(row.lookup);
        }
        pending.note_ruled();
        Ok(())
    }
}
