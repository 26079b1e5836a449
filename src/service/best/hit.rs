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
    if let Some(assessment) = known.plain_assessment(ruling)
        && let Some(record) = record_at_hand(known, assessment.winner.record)
    {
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
    let winner = assessment.winner.record;
    let record = match record_at_hand(known, winner) {
        Some(record) => record,
        None => scan::whole_record(store, winner).await?.into(),
    };
    Ok(Some(WinningRecord { record, assessment }))
}

fn record_at_hand(known: &KnownSeries, record: RecordRef) -> Option<Arc<Record>> {
    let mut bests = known.group.iter();
    let best = bests.find(|best| best.reference.seq == record.seq)?;
    Some(best.record.clone())
}
