//! The records of an export of each place's winner.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{
    answers::{DoubtfulWinners, query_about},
    scope::Scope,
};
use crate::{
    model::{DeviceFilter, Filter, RecordRef, Revision, WorkloadId},
    service::{
        BestQuery, Policy, Rank, Result,
        scan::PAGE,
        winners::{Contenders, Winner, set_aside_in, winners},
    },
    store::{Selection, Store},
    tuners,
};

/// The winner of each place, of the code that its device stored last, and what to know of them.
pub async fn own(
    scope: &Scope<'_>,
    selection: &Selection,
    rank: Rank,
) -> Result<(Vec<Winner>, Vec<String>)> {
    let contenders = Contenders::of_selection(scope.store, selection).await?;
    let contenders = contenders.latest_code_only();
    let found = winners(scope.store, &contenders, rank).await?;

    let mut warnings = Vec::from_iter(doubtful(scope, &found, rank).await?.warning());
    let without_winner = contenders.working_places() - found.len();
    if without_winner > 0 {
        warnings.push(format!(
            "{without_winner} workloads are left out, since each config that worked is banned or \
             has failed since"
        ));
    }
    let overruled = overruled_outside_filter(scope, &found).await?;
    if overruled > 0 {
        warnings.push(format!(
            "{overruled} of the configs have failed or been replaced since, in records that the \
             filters leave out"
        ));
    }
    Ok((found, warnings))
}

/// Counts the winners that would not compete if the filter chose all records of their places.
async fn overruled_outside_filter(scope: &Scope<'_>, winners: &[Winner]) -> Result<usize> {
    let parts = scope.filter.parts();
    if parts.source.is_empty() && parts.record.is_empty() {
        return Ok(0);
    }
    let mut overruled = 0;
    for page in winners.chunks(PAGE) {
        let ids = page
            .iter()
            .flat_map(|winner| winner.series.setup.workload.ids());
        let whole_places = Filter {
            workloads: Some(ids.unique().collect()),
            device: scope.filter.device.clone(),
            toolchain: scope.filter.toolchain.clone(),
            ..Filter::default()
        };
        let selection = scope.store.select(whole_places, scope.revision).await?;
        let set_aside = set_aside_in(scope.store, &selection).await?;
        let is_set_aside = |winner: &&Winner| set_aside.contains_key(&winner.record.seq);
        overruled += page.iter().filter(is_set_aside).count();
    }
    Ok(overruled)
}

/// Those that TVM would take from a log of the selection, for one target or another.
pub async fn like_tvm(store: &Store, selection: &Selection, rank: Rank) -> Result<Vec<Winner>> {
    let contenders = Contenders::of_selection(store, selection).await?;
    let mut found = winners(store, &contenders.like_tvm(), rank).await?;
    found.retain(|winner| winner.cost().is_some());
    let cost = |winner: &Winner| winner.median_cost.unwrap_or(winner.record.cost);
    found.sort_by(|a, b| {
        let by_cost = cost(a).total_cmp(&cost(b));
        by_cost.then(a.record.seq.cmp(&b.record.seq))
    });

    let mut taken = HashSet::new();
    found.retain(|winner| {
        let mut is_first = false;
        for slot in slots_of(winner) {
            is_first |= taken.insert((winner.series.setup.workload.id, slot));
        }
        is_first
    });
    Ok(found)
}

/// TVM keeps a workload's fastest record in each of these.
#[derive(PartialEq, Eq, Hash)]
enum Slot {
    Model(String),
    Key(String),
}

fn slots_of(winner: &Winner) -> Vec<Slot> {
    let setup = &winner.series.setup;
    let tuner = tuners::named(&setup.workload.tuner);
    if !tuner.loads(setup) {
        return Vec::new();
    }
    let model = setup.target.model().map(|model| tuner.loaded_model(model));
    let keys = setup.target.keys().iter().cloned().map(Slot::Key);
    keys.chain(model.map(|model| Slot::Model(model.into())))
        .collect()
}

pub fn in_stored_order(winners: &[Winner]) -> Vec<RecordRef> {
    let records = winners.iter().map(|winner| winner.record);
    records.sorted_by_key(|record| record.seq).collect()
}

/// Counts the winners that `best` gives with a caveat about their toolchain or code.
async fn doubtful(scope: &Scope<'_>, winners: &[Winner], rank: Rank) -> Result<DoubtfulWinners> {
    let &Scope {
        store,
        best,
        filter,
        revision,
    } = scope;
    let mut doubtful = DoubtfulWinners::default();
    for page in winners.chunks(PAGE) {
        // No other workload can have such a caveat, so `best` is seldom asked.
        let mixed = with_several_versions(store, page, revision).await?;
        let is_mixed = |winner: &&Winner| mixed.contains(&winner.series.setup.workload.id);
        let asked = page.iter().filter(is_mixed).collect_vec();
        let query = |winner: &&Winner| BestQuery {
            target: winner.series.setup.target.clone(),
            label: winner.series.device.clone(),
            ..query_about(&winner.series.setup.workload, filter, Policy::Own, rank)
        };
        let queries = asked.iter().map(query).collect_vec();
        let answers = best
            .answer_many(&Vec::from_iter(&queries), revision)
            .await?;
        for (winner, answer) in asked.iter().zip(answers) {
            if let Ok(hit) = answer?.outcome
                && hit.record.seq == winner.record.seq
            {
                doubtful.count(&hit);
            }
        }
    }
    Ok(doubtful)
}

/// The winners' workloads that have records of several toolchains or codes.
async fn with_several_versions(
    store: &Store,
    winners: &[Winner],
    revision: Revision,
) -> Result<HashSet<WorkloadId>> {
    let setups = winners.iter().map(|winner| &winner.series.setup);
    let by_workload: HashMap<_, _> = setups.map(|setup| (setup.workload.id, setup)).collect();
    let ids = by_workload.keys().copied().collect_vec();

    let mut mixed = HashSet::new();
    for counts in store
        .series_counts(&ids, &DeviceFilter::Any, revision)
        .await?
    {
        let other = &counts.series.setup;
        if let Some(own) = by_workload.get(&other.workload.id)
            && (own.toolchain != other.toolchain || own.code != other.code)
        {
            mixed.insert(other.workload.id);
        }
    }
    Ok(mixed)
}
