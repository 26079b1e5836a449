//! Remembers what `FindMeasured` answers, since every process of a fleet asks the same.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::{
    At, IdOrKey, Measured, RecordQuery, Result,
    freshness::{Basis, Freshness},
    records::Records,
    remembered::{Fresh, Remembered, Spelling},
    revisions::Revisions,
};
use crate::model::{Invalid, Revision};

/// Further callers wait, and then often find their answer remembered.
const READS_AT_ONCE: usize = 8;

pub struct MeasuredConfigs {
    records: Arc<Records>,
    revisions: Arc<Revisions>,
    answers: Remembered<Arc<[Measured]>>,
    turns: Semaphore,
}

impl MeasuredConfigs {
    pub fn new(
        records: &Arc<Records>,
        revisions: &Arc<Revisions>,
        freshness: &Arc<Freshness>,
        cache_bytes: u64,
    ) -> Self {
        Self {
            records: records.clone(),
            revisions: revisions.clone(),
            answers: Remembered::new(freshness, cache_bytes),
            turns: Semaphore::new(READS_AT_ONCE),
        }
    }

    /// As [`Records::find_measured`]. The query is parsed only if its answer is not remembered.
    pub async fn find(
        &self,
        spelling: Spelling,
        at: &At,
        configs: &[String],
        parse: impl FnOnce() -> Result<RecordQuery, Invalid>,
    ) -> Result<(Arc<[Measured]>, Revision)> {
        let resolved = self.revisions.resolve(at).await?;
        let remembered = || match at {
            At::Latest => self.answers.latest(spelling),
            _ => Some((self.answers.at(spelling, resolved)?, resolved)),
        };
        if let Some(found) = remembered() {
            return Ok(found);
        }
        let query = parse()?;
        let _turn = self.turns.acquire().await;
        if let Some(found) = remembered() {
            return Ok(found);
        }

        let seen_before = self.answers.seen();
        // An answer for a revision that has passed during the wait would serve nobody else.
        let revision = if *at == At::Latest {
            seen_before
        } else {
            resolved
        };
        let basis = basis_of(&query);
        let read = Box::pin(self.records.find_measured(query, configs, revision));
        let answer: Arc<[Measured]> = read.await?.into();
        if let Some(basis) = basis {
            let fresh = Fresh {
                answer: answer.clone(),
                bytes: size_of_val(&*answer),
                basis,
                revision,
                seen_before,
            };
            self.answers.keep(spelling, fresh);
        }
        Ok((answer, revision))
    }
}

/// Only a key tells its workloads' lookup hash without a read.
fn basis_of(query: &RecordQuery) -> Option<Basis> {
    match &query.workload.as_ref()?.by {
        IdOrKey::Key(key) => Some(Basis::of_workload(key.lookup_hash())),
        IdOrKey::Id(_) => None,
    }
}
