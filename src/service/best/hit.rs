//! Finds the winner among the series that a policy chose, and how often its config was measured.

use std::sync::Arc;

use super::cache::{CachedWorkload, WinningRecord};
use crate::{
    model::{ConfigId, Repeats, SeriesBest},
    service::{
        Error, Result, scan,
        winners::{Contenders, Rank, winners},
    },
    store::{Selection, Store, WorkloadBests},
};

/// At least one series of `group` must have a record that did not fail.
pub async fn winning_record(
    store: &Store,
    cached: &CachedWorkload,
    group: &[&SeriesBest],
    rank: Rank,
) -> Result<WinningRecord> {
    // In the usual case the cached series has all that is needed. Other cases read the database,
    // so their result is remembered.
    let known_repeats = match group {
        [series] if rank == Rank::Lowest => series.repeats,
        _ => None,
    };
    if known_repeats.is_none()
        && let Some(remembered) = cached.remembered_winner(group, rank)
    {
        return Ok(remembered);
    }

    // The policy may have chosen several places, such as all of a device's target options.
    let contenders = Contenders::of_known(&cached.bests, group.iter().copied()).pooled();
    let Some(winner) = winners(store, &contenders, rank).await?.pop() else {
        return Err(Error::Internal(
            "a policy chose series that have no winner".into(),
        ));
    };

    let record = match group
        .iter()
        .find(|series| series.reference.seq == winner.record.seq)
    {
        Some(series) => series.record.clone(),
        None => Box::pin(scan::whole_record(store, winner.record))
            .await?
            .into(),
    };
    let repeats = match known_repeats {
        Some(repeats) => repeats,
        None => {
            Box::pin(count_repeats(
                store,
                &cached.bests,
                group,
                winner.record.config,
            ))
            .await?
        }
    };
    let winning = WinningRecord {
        record,
        repeats,
        median_cost: winner.median_cost,
    };
    if known_repeats.is_none() {
        cached.remember_winner(group, rank, &winning);
    }
    Ok(winning)
}

/// How often the series of `group` measured a config.
async fn count_repeats(
    store: &Store,
    workload: &WorkloadBests,
    group: &[&SeriesBest],
    config: ConfigId,
) -> Result<Repeats> {
    let series = group
        .iter()
        .filter_map(|best| workload.series(best.reference.series));
    let selection = Selection::of_series(series.map(Arc::as_ref), workload.revision);
    let by_config = scan::measured(store, selection, &[config]).await?;
    let measured = by_config.get(&config).copied().unwrap_or_default();
    Ok(Repeats {
        timed: measured.timed,
        failed: measured.failed,
    })
}
