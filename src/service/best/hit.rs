//! Finds the winner among the series that a policy chose, and reads its whole record.

use std::sync::Arc;

use super::{
    Hit, Match,
    cache::{CachedWorkload, WinnerKey, WinningRecord},
};
use crate::{
    model::{Record, RecordRef},
    service::{
        Result, scan,
        winners::{Caveat, KnownSeries, Ruling},
    },
    store::Store,
};

impl WinningRecord {
    /// `caveats` are those of its assessment.
    pub fn into_hit(self, matched: Match, mut caveats: Vec<Caveat>) -> Hit {
        if matched.is_borrowed() {
            caveats.insert(0, Caveat::Borrowed);
        }
        Hit {
            matched,
            record: self.record,
            measurements: self.assessment.repeats.timed,
            failures: self.assessment.repeats.failed,
            median_cost: self.assessment.winner.median_cost,
            margin: self.assessment.margin,
            caveats,
        }
    }
}

/// `None` if the rules leave no config that can win.
pub async fn winning_record(
    store: &Store,
    cached: &CachedWorkload,
    known: &KnownSeries<'_>,
    ruling: &Ruling,
) -> Result<Option<WinningRecord>> {
    if let Some(assessment) = known.plain_assessment(ruling) {
        let record = known.group[0].record.clone();
        return Ok(Some(WinningRecord { record, assessment }));
    }

    // Other cases read the database, so their result is remembered.
    let key = WinnerKey::of(known, ruling);
    if let Some(remembered) = cached.remembered_winner(&key) {
        return Ok(remembered);
    }
    let winning = Box::pin(read_winner(store, known, ruling)).await?;
    cached.remember_winner(key, winning.clone());
    Ok(winning)
}

async fn read_winner(
    store: &Store,
    known: &KnownSeries<'_>,
    ruling: &Ruling,
) -> Result<Option<WinningRecord>> {
    let Some(assessment) = known.assess(store, ruling).await? else {
        return Ok(None);
    };
    let record = whole_record(store, known, assessment.winner.record).await?;
    Ok(Some(WinningRecord { record, assessment }))
}

async fn whole_record(
    store: &Store,
    known: &KnownSeries<'_>,
    record: RecordRef,
) -> Result<Arc<Record>> {
    let mut bests = known.group.iter();
    match bests.find(|best| best.reference.seq == record.seq) {
        Some(best) => Ok(best.record.clone()),
        None => Ok(scan::whole_record(store, record).await?.into()),
    }
}
