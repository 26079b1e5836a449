//! The short cuts for large places give what the plain rules do.

use std::collections::HashSet;

use fastrand::Rng;
use itertools::{Itertools, iproduct};

use super::{
    contest::{Contest, History},
    running::RunningStanding,
    standing::{Field, Standing},
    *,
};
use crate::{
    model::{Measurement, Setup, SetupParts, Status},
    store::{
        Location, NewRecord, Selection, Store,
        tests::{open, trial},
    },
};

/// Two toolchains in each of three places.
async fn stored_series(folder: &tempfile::TempDir) -> (Store, Vec<Arc<Series>>) {
    let store = open(Location::File(folder.path().join("test.sqlite"))).await;
    let record = |(target, toolchain): (&'static str, &str)| {
        let plain = trial(1.0).target(target).build();
        let parts = SetupParts {
            toolchain: toolchain.into(),
            ..SetupParts::clone(&plain.measurement.setup)
        };
        let measurement = Measurement::new(Setup::new(parts).unwrap(), plain.measurement.trial);
        NewRecord {
            measurement: measurement.unwrap(),
            ..plain
        }
    };
    let targets = ["llvm", "llvm -mcpu=a", "llvm -mcpu=b"];
    let records = iproduct!(targets, ["cc 1", "cc 2"])
        .map(record)
        .collect_vec();
    let lookup = records[0].measurement.setup.workload.key.lookup_hash();
    let records = records.iter().collect_vec();
    store.writer().ingest(&records, 1.0, false).await.unwrap();
    let bests = store.workload_bests(&[lookup]).await.unwrap();
    let series = bests[&lookup].all_series.clone();
    (store, series)
}

fn timed(seq: i64, series: &Series, config: u64, cost: f64) -> RecordRef {
    RecordRef {
        seq,
        series: series.seq,
        since: seq,
        read_at: seq,
        turn: seq,
        time: seq as f64,
        config: ConfigId(config),
        status: Status::Timed,
        cost,
        bytes: 0,
    }
}

fn described(standing: Option<Standing>) -> String {
    let parts = standing.map(|it| {
        let median = it.median.map(|median| (median.rank, median.nearest.seq));
        (
            it.fastest.map(|record| record.seq),
            median,
            it.untimed.len(),
            it.repeats,
        )
    });
    format!("{parts:?}")
}

#[tokio::test]
async fn a_running_standing_equals_one_that_is_worked_out_afresh() {
    let folder = tempfile::tempdir().unwrap();
    let (_store, series) = stored_series(&folder).await;
    let mut random = Rng::with_seed(1);
    // How many of the series compete, how many are witnesses, and whether evidence counts.
    for (entered, witnesses, follows) in [(2, 0, true), (2, 2, true), (4, 2, true), (4, 0, false)] {
        let all = &series[..entered + witnesses];
        let field = Field::new(&all[..entered], &all[entered..], follows);
        let mut running = RunningStanding::default();
        let mut records = Vec::new();
        for seq in 1..400 {
            let own = &all[random.usize(..all.len())];
            let mut record = timed(seq, own, 1, f64::from(random.u8(1..20)));
            record.time += 5.0 * random.f64();
            if seq == 380 {
                (record.status, record.cost) = (Status::Untimed, 0.0);
            } else if random.u8(..4) == 0 {
                (record.status, record.cost) = (Status::Failed, 0.0);
            }
            records.push(record);
            running.add(record);
            if seq % 50 == 0 {
                let gone = records.swap_remove(random.usize(..records.len()));
                running.remove(&HashSet::from([gone.seq]));
            }
            let afresh = described(field.standing(&records));
            assert_eq!(described(running.standing(&field)), afresh, "{seq}");
        }
    }
}

#[tokio::test]
async fn the_winner_and_its_runner_up_are_found_among_thousands_of_configs() {
    let folder = tempfile::tempdir().unwrap();
    let (store, series) = stored_series(&folder).await;
    let mut costs = (4..3000).map(f64::from).chain([1.0, 3.0]).collect_vec();
    Rng::with_seed(1).shuffle(&mut costs);
    // The config with a lucky time is the lowest, but has the median 2,000.
    let mut trials = (1..).zip(costs).collect_vec();
    trials.extend([(0, 0.5), (0, 3999.5)]);
    let record = |(seq, (config, cost))| timed(seq, &series[0], config, cost);
    let history = History {
        records: (1..).zip(trials).map(record).collect(),
        ended_stays: Vec::new(),
    };

    let ruling = Ruling::of(store.rules(1).await.unwrap());
    let everything = Selection::everything(Revision::MAX);
    let contest = Contest::new(&store, &ruling, &series[..1], &[], &everything).over(&history);
    for (rank, cost, margin) in [
        (Rank::Lowest, 0.5, 1.0),
        (Rank::Median, 1.0, 2.0),
        (Rank::Stable, 0.5, 1.0),
    ] {
        let found = contest.assess(rank, None).await.unwrap().unwrap();
        assert_eq!(
            (found.winner.cost(), found.margin),
            (Some(cost), Some(margin)),
            "{rank:?}"
        );
    }
}
