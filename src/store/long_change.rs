//! Makes one revision of any size in many short transactions, so other writes can run in between.
//!
//! Every read names a revision, and passes over whatever later revisions have done. So a long
//! change commits its moves as those of the next revision, and only its last transaction raises the
//! head. Until then it holds a [`Claim`], which keeps every other writer from making that revision.

use tokio_util::sync::CancellationToken;

use super::{
    Commit, Error, Result, StoreWriter, claim::Claim, revision::PendingRevision,
    writer::WriteTransaction,
};

/// A change that is made a page at a time, and that readers see whole or not at all.
pub trait LongChange: Send + 'static {
    type Outcome: Send + 'static;

    /// Does a page of work. It may move records and make series, and must write nothing else.
    ///
    /// No other revision is made between the first step and the end.
    fn step(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> impl Future<Output = Result<Step<Self::Outcome>>> + Send;

    /// Writes whatever else belongs to the revision, in the transaction that shows it to readers.
    fn finish(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> impl Future<Output = Result<Self::Outcome>> + Send;
}

pub enum Step<T> {
    More,
    /// Every record has been moved.
    Done,
    /// The change is not to be made, for this reason.
    Refused(T),
}

/// A long change, and how far it has come.
///
/// If it is dropped before its end, the next writer takes back what it has moved.
pub struct ChangeInProgress<C> {
    change: C,
    phase: Phase,
    pending: PendingRevision,
    /// `None` until a transaction has been committed.
    claim: Option<Claim>,
    /// Whether a transaction failed after the change had gone on, so that it cannot be resumed.
    is_torn: bool,
    cancelled: CancellationToken,
}

#[derive(Clone, Copy)]
enum Phase {
    Moving,
    /// Working out the recency of the changed series whose numbers come after this.
    Recounting(i64),
    Finishing,
}

impl<C> ChangeInProgress<C> {
    pub fn new(change: C) -> Self {
        Self {
            change,
            phase: Phase::Moving,
            pending: PendingRevision::default(),
            claim: None,
            is_torn: false,
            cancelled: CancellationToken::new(),
        }
    }

    /// Once the token is cancelled, [`StoreWriter::advance`] does nothing more.
    pub fn until(self, cancelled: CancellationToken) -> Self {
        Self { cancelled, ..self }
    }
}

impl StoreWriter {
    /// Runs the next transaction of a long change. The last one gives the outcome.
    pub async fn advance<C: LongChange>(
        &mut self,
        run: &mut ChangeInProgress<C>,
    ) -> Result<Option<(C::Outcome, Commit)>> {
        if run.is_torn {
            let cause = "a long change was interrupted, so nothing was changed";
            return Err(Error::Unavailable(cause.into()));
        }
        if run.cancelled.is_cancelled() {
            return Ok(None);
        }
        let mut write = self.begin().await?;
        let started = write.start_claimed_revision(0, run.claim.as_ref()).await?;
        // The wait for the write lock may have outlasted the caller.
        if run.cancelled.is_cancelled() {
            write.roll_back(started).await?;
            return Ok(None);
        }
        run.pending.revision = started.revision;
        run.is_torn = true;

        let pending = &mut run.pending;
        run.phase = match run.phase {
            Phase::Moving => match run.change.step(&mut write, pending).await? {
                Step::More => Phase::Moving,
                // A small change needs no claim, since it fits in one transaction.
                Step::Done if run.claim.is_none() && write.is_quick_to_recount(pending).await? => {
                    return finish(write, run).await.map(Some);
                }
                Step::Done => Phase::Recounting(0),
                Step::Refused(outcome) => {
                    return Ok(Some((outcome, write.roll_back(started).await?)));
                }
            },
            Phase::Recounting(after) => {
                let series = write.changed_series(pending.revision, after).await?;
                write.recount_recency(&series, pending.revision).await?;
                let last = series.last();
                last.map_or(Phase::Finishing, |last| Phase::Recounting(*last))
            }
            Phase::Finishing => return finish(write, run).await.map(Some),
        };

        let claim = match &run.claim {
            Some(claim) => claim,
            None => run.claim.insert(Claim::new(write.store)?),
        };
        write.save_step(pending).await?;
        write.commit_unseen(claim).await?;
        run.is_torn = false;
        Ok(None)
    }
}

async fn finish<C: LongChange>(
    mut write: WriteTransaction<'_>,
    run: &mut ChangeInProgress<C>,
) -> Result<(C::Outcome, Commit)> {
    let outcome = run.change.finish(&mut write, &mut run.pending).await?;
    let pending = std::mem::take(&mut run.pending);
    if run.claim.is_some() {
        write.end_claim().await?;
    }
    // If nothing has changed, this rolls back, and leaves a claim with nothing to take back.
    Ok((outcome, write.commit_revision(pending).await?))
}
