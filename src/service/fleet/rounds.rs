//! Lets the calls of many workers share one transaction or one read.
//!
//! The first call opens a round, and later ones join it until its work begins. So a round sees
//! all that was committed before any of its calls, and a lone caller waits for nobody.

use std::{
    mem,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    time::sleep,
};

use super::locked;
use crate::{
    model::limits::URGENT_WRITES,
    service::{Error, Result, slots::Slots},
};

/// While calls overlap, a round stays open for this long. It is a small part of any timeout.
const GATHERING: Duration = Duration::from_millis(20);
/// A round takes no more calls than this, so that its statements stay short.
pub const ROUND_CALLS: usize = 256;

pub struct Rounds<Call, Reply> {
    latest: Mutex<Option<Arc<Round<Call, Reply>>>>,
    slots: Slots,
}

pub struct Round<Call, Reply> {
    members: Mutex<Members<Call, Reply>>,
    /// It is set when the round closes.
    calls: OnceLock<Vec<Call>>,
}

struct Members<Call, Reply> {
    /// `None` once the round is closed.
    joined: Option<Vec<Call>>,
    /// In the order of the calls. It is emptied when they are answered.
    callers: Vec<Caller<Reply>>,
}

struct Caller<Reply> {
    reply: oneshot::Sender<Result<Reply>>,
    _slot: OwnedSemaphorePermit,
}

impl<Call: Send + Sync + 'static, Reply: Send + 'static> Rounds<Call, Reply> {
    /// `what` names the calls in a refusal.
    pub fn new(what: &'static str) -> Self {
        Self {
            latest: Mutex::default(),
            slots: Slots::new(what, URGENT_WRITES),
        }
    }

    /// Adds a call to the open round, or else opens one that `work` answers.
    ///
    /// The work must give a reply for each of [`Round::close`]'s calls, in their order. It runs to
    /// its end even if this caller goes.
    pub async fn join<Work>(
        &self,
        call: Call,
        work: impl FnOnce(Arc<Round<Call, Reply>>) -> Work,
    ) -> Result<Reply>
    where
        Work: Future<Output = Result<Vec<Result<Reply>>>> + Send + 'static,
    {
        let (reply, replied) = oneshot::channel();
        let _slot = self.slots.take()?;
        if let Some((round, pause)) = self.enter(call, Caller { reply, _slot }) {
            tokio::spawn(round.clone().answer(pause, work(round)));
        }
        replied.await.unwrap_or(Err(Error::Stopping))
    }

    /// If this opens a round, it gives that and whether to wait for more calls.
    fn enter(&self, call: Call, caller: Caller<Reply>) -> Option<(Arc<Round<Call, Reply>>, bool)> {
        let mut latest = locked(&self.latest);
        let mut calls_overlap = false;
        if let Some(round) = &*latest {
            let Members { joined, callers } = &mut *locked(&round.members);
            if let Some(joined) = joined
                && joined.len() < ROUND_CALLS
            {
                joined.push(call);
                callers.push(caller);
                return None;
            }
            let was_shared = round.calls.get().is_some_and(|calls| calls.len() > 1);
            calls_overlap = was_shared || !callers.is_empty();
        }
        let members = Members {
            joined: Some(vec![call]),
            callers: vec![caller],
        };
        let round = latest.insert(Arc::new(Round {
            members: Mutex::new(members),
            calls: OnceLock::new(),
        }));
        Some((round.clone(), calls_overlap))
    }
}

impl<Call, Reply: Send + 'static> Round<Call, Reply> {
    /// Lets no more calls join, and gives them all. It gives the same ones each time.
    pub fn close(&self) -> &[Call] {
        let take = || locked(&self.members).joined.take().unwrap_or_default();
        self.calls.get_or_init(take)
    }

    async fn answer(
        self: Arc<Self>,
        waits_for_more: bool,
        work: impl Future<Output = Result<Vec<Result<Reply>>>> + Send + 'static,
    ) {
        if waits_for_more {
            sleep(GATHERING).await;
        }
        // On a task of its own, even work that panics leaves no caller waiting.
        let outcome = tokio::spawn(work).await;
        let replies = outcome.unwrap_or_else(|panic| Err(panic.into()));

        // Work that failed may not have closed the round.
        let calls = self.close().len();
        let fail_all = |error: Error| (0..calls).map(|_| Err(error.clone())).collect();
        let callers = mem::take(&mut locked(&self.members).callers);
        for (caller, reply) in callers.into_iter().zip(replies.unwrap_or_else(fail_all)) {
            // The caller may have gone.
            caller.reply.send(reply).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, future::join_all};

    use super::*;

    /// Answers each number with itself and the size of its round.
    async fn echo(round: Arc<Round<usize, (usize, usize)>>) -> Result<Vec<Result<(usize, usize)>>> {
        let calls = round.close();
        Ok(calls.iter().map(|&call| Ok((call, calls.len()))).collect())
    }

    #[tokio::test]
    async fn calls_that_come_together_share_a_round_and_get_their_own_replies() {
        let rounds = Rounds::new("calls");
        let calls = (0..ROUND_CALLS + 2).map(|call| rounds.join(call, echo));
        let replies = tokio::task::unconstrained(join_all(calls)).await;
        for (call, reply) in replies.into_iter().enumerate() {
            let round_size = if call < ROUND_CALLS { ROUND_CALLS } else { 2 };
            assert_eq!(reply.unwrap(), (call, round_size));
        }
        assert_eq!(rounds.join(7, echo).await.unwrap(), (7, 1));
    }

    #[tokio::test]
    async fn a_round_outlasts_the_caller_that_opened_it() {
        let rounds = Rounds::new("calls");
        assert!(rounds.join(1, echo).now_or_never().is_none());
        assert_eq!(rounds.join(2, echo).await.unwrap(), (2, 2));
    }

    #[tokio::test]
    async fn work_that_fails_fails_its_own_round_alone() {
        let rounds = Rounds::new("calls");
        let refuse = |_| async { Err(Error::Precondition("no".into())) };
        let (first, second) = tokio::join!(rounds.join(1, refuse), rounds.join(2, echo));
        for reply in [first, second] {
            assert!(matches!(reply, Err(Error::Precondition(_))), "{reply:?}");
        }
        assert_eq!(rounds.join(3, echo).await.unwrap(), (3, 1));
    }
}
