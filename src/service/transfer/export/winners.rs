//! The records of an export of each place's winner.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::{answers::DoubtfulWinners, scope::Scope};
use crate::{
    model::{
        DeviceFilter, Filter, RunList, WorkloadId,
        memory::{KEPT, Share},
    },
    service::{
        Rank, Result,
        scan::PAGE,
        winners::{
            ContenderPages, Contenders, GroupReader, KnownPlaces, Ruling, Wanted, Winner, winners,
        },
    },
    store::{Selection, SeriesCounts, Store},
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

/// Counts the winners that also win unfiltered, and have a caveat about their toolchain or code.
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
    let wanted = Wanted {
        code: &filter.code,
        toolchain: &filter.toolchain,
    };
    let ruling = Ruling::of(store.rules(revision).await?);
    let everything = Selection::everything(revision);
    for page in winners.chunks(PAGE) {
        let workloads = page.iter().map(|winner| &winner.series.setup.workload);
        let ids = workloads.flat_map(|workload| workload.ids()).unique();
        let ids = ids.collect_vec();
        let counts = store.series_counts(&ids, &DeviceFilter::Any, revision);
        let counts = counts.await?;
        // No other workload can have such a caveat, so most places are not judged again.
        let mixed = with_several_versions(&counts);
        let is_mixed = |one: &&Winner| mixed.contains(&one.series.setup.workload.joined_id());
        let asked = page.iter().filter(is_mixed).collect_vec();
        if asked.is_empty() {
            continue;
        }

        let lookup_of = |winner: &&Winner| winner.series.setup.workload.key.lookup_hash();
        let lookups = asked.iter().map(lookup_of).unique().collect_vec();
        let cached = best.workload_bests(&lookups, revision).await?;
        let bests = cached.values().map(|cached| &cached.bests).collect_vec();
        let mut known = KnownPlaces::of(&bests, &counts, wanted);
        let places = asked.iter().filter_map(|one| known.take_place(&one.series));
        let mut reader = GroupReader::new(store, &everything, places.collect(), rank);
        let seqs: HashSet<i64> = asked.iter().map(|winner| winner.record.seq).collect();
        while let Some(place) = reader.next().await? {
            if let Some(found) = place.assess(store, &ruling, rank).await?
                && seqs.contains(&found.winner.record.seq)
            {
                let beside = known.beside(&found.winner.series);
                doubtful.count(&found.caveats(beside, wanted, &ruling));
            }
        }
    }
    Ok(())
}

/// The workloads that have records of several toolchains or codes, by their joined ids.
fn with_several_versions(counts: &[SeriesCounts]) -> HashSet<WorkloadId> {
    let mut firsts = HashMap::new();
    let mut mixed = HashSet::new();
    for setup in counts.iter().map(|counts| &counts.series.setup) {
        let (workload, version) = (setup.workload.joined_id(), (&setup.toolchain, &setup.code));
        if *firsts.entry(workload).or_insert(version) != version {
            mixed.insert(workload);
        }
    }
    mixed
}
