//! The records of an export of each place's winner.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{
    answers::{DoubtfulWinners, query_about},
    scope::Scope,
};
use crate::{
    model::{
        DeviceFilter, Filter, Revision, RunList, WorkloadId,
        memory::{KEPT, Share},
    },
    service::{
        BestQuery, Policy, Rank, Result,
        scan::PAGE,
        winners::{ContenderPages, Contenders, Winner, winners},
    },
    store::{Selection, Store},
    tuners,
};

/// The numbers of the winning records, in stored order, and what to know of them.
pub struct Winning {
    pub records: RunList,
    pub warnings: Vec<String>,
}

/// The numbers of the winners that have been found so far.
struct WinnerNumbers {
    seqs: Vec<i64>,
    memory: Share,
}

impl WinnerNumbers {
    fn new() -> Self {
        Self {
            seqs: Vec::new(),
            memory: KEPT.share(),
        }
    }

    fn add(&mut self, winners: &[Winner]) -> Result<()> {
        self.seqs
            .extend(winners.iter().map(|winner| winner.record.seq));
        Ok(self.memory.resize(size_of_val(&self.seqs[..]))?)
    }

    fn in_stored_order(mut self) -> RunList {
        self.seqs.sort_unstable();
        self.seqs.into_iter().collect()
    }
}

/// The winner of each place, of the code that its device stored last.
pub async fn own(scope: &Scope<'_>, selection: &Selection, rank: Rank) -> Result<Winning> {
    let mut numbers = WinnerNumbers::new();
    let mut doubtful = DoubtfulWinners::default();
    let mut without_winner = 0;
    let mut overruled = 0;
    let mut pages = ContenderPages::new(scope.store, selection);
    while let Some(contenders) = pages.next().await? {
        let contenders = contenders.latest_code_only();
        let found = winners(scope.store, &contenders, rank).await?;
        without_winner += contenders.working_places() - found.len();
        count_doubtful(scope, &found, rank, &mut doubtful).await?;
        overruled += overruled_outside_filter(scope, &found).await?;
        numbers.add(&found)?;
    }

    let mut warnings = Vec::from_iter(doubtful.warning());
    if without_winner > 0 {
        warnings.push(format!(
            "{without_winner} workloads are left out, since each config that worked is banned or \
             has failed since"
        ));
    }
    warnings.extend(overruled_warning(overruled));
    let records = numbers.in_stored_order();
    Ok(Winning { records, warnings })
}

pub fn overruled_warning(overruled: usize) -> Option<String> {
    (overruled > 0).then(|| {
        format!(
            "{overruled} of the configs have failed or been replaced since, in records that the \
             filters leave out"
        )
    })
}

/// Counts the winners that would not compete if the filter chose all records of their places.
pub async fn overruled_outside_filter(scope: &Scope<'_>, winners: &[Winner]) -> Result<usize> {
    let parts = scope.filter.parts();
    if parts.source.is_empty() && parts.record.is_empty() {
        return Ok(0);
    }
    let mut overruled = 0;
    for page in winners.chunks(PAGE) {
        let ids = page
            .iter()
            .flat_map(|winner| winner.series.setup.workload.ids());
        let ids = ids.unique().collect_vec();
        let whole_places = Filter {
            workloads: Some(ids.clone()),
            device: scope.filter.device.clone(),
            toolchain: scope.filter.toolchain.clone(),
            ..Filter::default()
        };
        let selection = scope.store.select(whole_places, scope.revision).await?;
        let contenders = Contenders::of_workloads(scope.store, &selection, &ids);
        let set_aside = contenders.await?.set_aside(scope.store).await?;
        let is_set_aside = |winner: &&Winner| set_aside.contains_key(&winner.record.seq);
        overruled += page.iter().filter(is_set_aside).count();
    }
    Ok(overruled)
}

/// Those that TVM would take from a log of the selection, for one target or another.
pub async fn like_tvm(store: &Store, selection: &Selection, rank: Rank) -> Result<Winning> {
    let mut numbers = WinnerNumbers::new();
    let mut pages = ContenderPages::new(store, selection);
    while let Some(contenders) = pages.next().await? {
        let found = winners(store, &contenders.like_tvm(), rank).await?;
        numbers.add(&fastest_in_each_slot(found))?;
    }
    Ok(Winning {
        records: numbers.in_stored_order(),
        warnings: Vec::new(),
    })
}

fn fastest_in_each_slot(mut found: Vec<Winner>) -> Vec<Winner> {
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
    found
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

/// Counts the winners that `best` gives with a caveat about their toolchain or code.
pub async fn count_doubtful(
    scope: &Scope<'_>,
    winners: &[Winner],
    rank: Rank,
    doubtful: &mut DoubtfulWinners,
) -> Result<()> {
    let &Scope {
        store,
        best,
        filter,
        revision,
    } = scope;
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
    Ok(())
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
