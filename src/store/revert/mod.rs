//! Undoes earlier revisions by making a new one. Those revisions stay as they were.
//!
//! A revert scans each kind of change in turn. Records are moved as they are found. All the rest
//! is only planned, and is written with the transaction that shows the revision.

mod records;
mod renewals;
mod rules;
mod scope;
mod versions;

use itertools::Itertools;
use sqlx::AnyConnection;

pub use self::scope::{Irreversible, RevertRefusal, RevertRequest, RevertScope};
use self::{
    records::{MoveBack, RecordScan},
    renewals::RenewalScan,
    rules::RulePlan,
    scope::Logged,
    versions::{VersionScan, Versioned},
};
use super::{
    ChangedRecords, LongChange, Result, Store,
    feed::read_head,
    long_change::Step,
    revision::PendingRevision,
    sql::{Sql, columns, sql},
    writer::WriteTransaction,
};
use crate::model::Revision;

pub type RevertOutcome = std::result::Result<Reverted, RevertRefusal>;

/// What a revert has changed, and what it has not.
#[derive(Debug)]
pub struct Reverted {
    pub scope: RevertScope,
    pub records: ChangedRecords,
    pub bans: usize,
    pub aliases: usize,
    pub tensors: usize,
    pub files: usize,
    /// The records and other things that a later change keeps from going back.
    pub left: i64,
    /// The labels that cannot be told from those that another token gave in the same revision.
    pub mixed_labels: i64,
    /// The changes whose records have been purged.
    pub purged: i64,
    /// The first few of the token's revisions that cannot be undone.
    pub irreversible: Vec<Irreversible>,
}

impl Reverted {
    pub fn changes_something(&self) -> bool {
        let others = self.bans + self.aliases + self.tensors + self.files;
        others > 0 || self.records != ChangedRecords::default()
    }
}

/// A revert, and how far it has come.
pub struct Revert {
    request: RevertRequest,
    /// `None` until the first step.
    scans: Option<Scans>,
}

struct Scans {
    scope: RevertScope,
    logged: Logged,
    rules: RulePlan,
    records: RecordScan,
    renewals: RenewalScan,
    tensors: VersionScan,
    listings: VersionScan,
}

impl Store {
    /// What a revert would do, and the revision at which it would.
    pub async fn try_revert(&self, request: RevertRequest) -> Result<(RevertOutcome, Revision)> {
        let head = read_head(&mut *self.reader().await?).await?;
        let mut revert = Revert::new(request);
        loop {
            let connection = &mut *self.reader().await?;
            match revert.read_page(self, connection, head).await?.0 {
                Step::More => {}
                Step::Done => return Ok((Ok(revert.scans().reverted()), head)),
                Step::Refused(refused) => return Ok((refused, head)),
            }
        }
    }
}

impl Revert {
    pub fn new(request: RevertRequest) -> Self {
        Self {
            request,
            scans: None,
        }
    }

    fn scans(&self) -> &Scans {
        self.scans.as_ref().expect("the first step makes them")
    }

    /// Reads on, and gives the moves that it has found.
    async fn read_page(
        &mut self,
        store: &Store,
        connection: &mut AnyConnection,
        head: Revision,
    ) -> Result<(Step<RevertOutcome>, Vec<MoveBack>)> {
        let refuse = |refusal| Ok((Step::Refused(Err(refusal)), Vec::new()));
        let scans = match &mut self.scans {
            Some(scans) => scans,
            none => {
                let (scope, logged) = match self.request.settle(connection, head).await? {
                    Ok(settled) => settled,
                    Err(refusal) => return refuse(refusal),
                };
                let rules = store.rules_on(connection, head).await?;
                let rules = RulePlan::read(connection, &scope, rules).await?;
                if let Some(refusal) = rules.refusal() {
                    return refuse(refusal);
                }
                none.insert(Scans::new(scope, logged, rules))
            }
        };

        let moves = scans.read_page(connection, head).await?;
        if !scans.is_done() {
            return Ok((Step::More, moves));
        }
        let reverted = scans.reverted();
        if reverted.purged > 0 && !reverted.changes_something() {
            return refuse(RevertRefusal::Purged);
        }
        Ok((Step::Done, moves))
    }
}

impl LongChange for Revert {
    type Outcome = RevertOutcome;

    async fn step(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<Step<RevertOutcome>> {
        let (store, head) = (write.store, pending.revision - 1);
        let (step, found) = self.read_page(store, &mut write.transaction, head).await?;
        let mut moves = Vec::with_capacity(found.len());
        for MoveBack { record, lookup } in found {
            // A record that stays retracted changes no count, but its series have still changed.
            pending.note_touched(record.from.seq());
            pending.note_touched(record.to.seq());
            pending.note_lookup(lookup);
            moves.push(record);
        }
        write.move_records(pending, &moves).await?;
        Ok(step)
    }

    async fn finish(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<RevertOutcome> {
        let scans = self.scans();
        let reverted = scans.reverted();
        if reverted.changes_something() {
            scans.rules.write(write, pending).await?;
            scans.renewals.write(write, pending).await?;
            scans.tensors.write(write, pending).await?;
            scans.listings.write(write, pending).await?;
            scans.save_reason(write, pending.revision).await?;
            save_revert(write, pending.revision, &reverted).await?;
        }
        Ok(Ok(reverted))
    }
}

impl Scans {
    fn new(scope: RevertScope, logged: Logged, rules: RulePlan) -> Self {
        Self {
            records: RecordScan::new(&scope, &logged),
            renewals: RenewalScan::new(&scope),
            tensors: VersionScan::new(Versioned::Tensors, &scope),
            listings: VersionScan::new(Versioned::Listing, &scope),
            scope,
            logged,
            rules,
        }
    }

    /// Reads a page of each scan that has not ended, so that a small revert takes few steps.
    async fn read_page(
        &mut self,
        connection: &mut AnyConnection,
        head: Revision,
    ) -> Result<Vec<MoveBack>> {
        let scope = &self.scope;
        if !self.renewals.is_done {
            self.renewals.read_page(connection, scope, head).await?;
        }
        for versions in [&mut self.tensors, &mut self.listings] {
            if !versions.is_done {
                versions.read_page(connection, scope, head).await?;
            }
        }
        if self.records.is_done {
            return Ok(Vec::new());
        }
        self.records.next_page(connection, scope, head).await
    }

    fn is_done(&self) -> bool {
        let versions_are_done = self.tensors.is_done && self.listings.is_done;
        self.records.is_done && self.renewals.is_done && versions_are_done
    }

    fn reverted(&self) -> Reverted {
        let Self { logged, rules, .. } = self;
        let others_left =
            rules.left + self.renewals.left() + self.tensors.left() + self.listings.left();
        // The log keeps its counts when a purge deletes the rows of records.
        let found = self.records.moves_found + self.renewals.found + logged.mixed_labels;
        Reverted {
            scope: self.scope.clone(),
            records: ChangedRecords {
                renewed: self.renewals.changes().len() as i64,
                ..self.records.changed
            },
            bans: rules.bans,
            aliases: rules.aliases,
            tensors: self.tensors.changes().len(),
            files: self.listings.changes().len(),
            left: self.records.left + others_left as i64,
            mixed_labels: logged.mixed_labels,
            purged: (logged.record_changes - found).max(0),
            irreversible: logged.irreversible.clone(),
        }
    }

    /// A revision has one reason. Records that are retracted again keep theirs if they share it.
    async fn save_reason(
        &self,
        write: &mut WriteTransaction<'_>,
        revision: Revision,
    ) -> Result<()> {
        let earlier = self.records.earlier_retractions();
        if earlier.as_ref().is_some_and(Vec::is_empty) {
            return Ok(());
        }
        let query = sql!(
            "SELECT DISTINCT reason FROM retractions WHERE revision IN {earlier}",
            earlier = Sql::list(earlier.unwrap_or_default()),
        );
        let reasons: Vec<String> = query.fetch_column(&mut write.transaction).await?;
        let shared = reasons.into_iter().exactly_one();
        let reason = shared.unwrap_or_else(|_| format!("reverted {}", self.scope));
        let row = |reason: &String| columns![revision = revision, reason = reason];
        write.insert_new("retractions", &[reason], row).await?;
        Ok(())
    }
}

async fn save_revert(
    write: &mut WriteTransaction<'_>,
    revision: Revision,
    reverted: &Reverted,
) -> Result<()> {
    let row = |Reverted { scope, records, .. }: &&Reverted| {
        columns![
            revision = revision,
            first_revision = scope.first,
            last_revision = scope.last,
            token_id = &scope.token_id,
            relabelled = records.relabelled,
            retracted = records.retracted,
            restored = records.restored,
            renewed = records.renewed,
        ]
    };
    write.insert_new("reverts", &[reverted], row).await?;
    Ok(())
}
