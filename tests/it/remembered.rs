//! What a server remembers, and what it leaves unread, never changes an answer.

use fastrand::Rng;
use itertools::iproduct;

use crate::{support::*, v1 as pb};

const STEPS: usize = 24;
/// The last has no records of workload 0, so it borrows there.
const DEVICES: [&str; 4] = ["rig a", "rig_b", "rig-c", "newcomer"];
const TOOLCHAINS: [&str; 4] = ["", "cc 1", "cc 2", "cc 3"];
const CODES: [&str; 3] = ["", "old", "new"];
/// Workload 1 has configs that belong to one toolchain.
const TUNERS: [&str; 3] = ["mine", "tunableop", "mine"];

fn named(number: usize) -> Option<pb::WorkloadRef> {
    let mut reference = workload(&format!(r#"["gemm", {number}]"#))?;
    reference.tuner = TUNERS[number].into();
    Some(reference)
}

fn pick(random: &mut Rng, names: &[&str]) -> String {
    names[random.usize(..names.len())].into()
}

fn config(tile: u64) -> String {
    format!(r#"{{"tile": {tile}}}"#)
}

fn any_trial(random: &mut Rng, number: usize, device: &str) -> pb::SubmitItem {
    let mut trial = pb::RecordFields {
        workload: named(number),
        target: "cuda".into(),
        device: device.into(),
        toolchain: pick(random, &TOOLCHAINS),
        code: pick(random, &CODES),
        timestamp: Some(random.f64()),
        ..trial(random.u64(..6), 1.0 + random.f64())
    };
    match random.u8(..10) {
        0 | 1 => trial.error_no = 1,
        2 | 3 => (trial.untimed, trial.costs, trial.timestamp) = (true, Vec::new(), None),
        4 if device == DEVICES[2] => trial.target = "cuda -arch=sm_90".into(),
        _ => {}
    }
    fields(trial)
}

async fn add_trials(server: &Server, random: &mut Rng, count: usize) {
    let device = random.usize(..DEVICES.len());
    let number = random.usize(usize::from(device == 3)..TUNERS.len());
    let trials = (0..count).map(|_| any_trial(random, number, DEVICES[device]));
    server.submit(trials.collect::<Vec<_>>()).await;
}

async fn write_something(server: &Server, random: &mut Rng, step: usize) {
    let (device, alias) = (DEVICES[1].into(), DEVICES[3].into());
    match step {
        6 => {
            let request = pb::AliasDevicesRequest { device, alias };
            server.catalog().alias_devices(request).await.unwrap();
        }
        9 => {
            let request = pb::UnaliasDeviceRequest { device: alias };
            server.catalog().unalias_device(request).await.unwrap();
        }
        12 => {
            let request = pb::BanConfigRequest {
                name: "gemm".into(),
                config_json: config(0),
                reason: "wrong".into(),
                ..Default::default()
            };
            server.records().ban_config(request).await.unwrap();
        }
        16 => {
            let request = pb::RetractRecordsRequest {
                filter: Some(pb::RecordFilter {
                    device,
                    code: CODES[2].into(),
                    ..Default::default()
                }),
                reason: "noisy".into(),
                dry_run: false,
            };
            server.records().retract_records(request).await.unwrap();
        }
        _ => add_trials(server, random, 12).await,
    }
}

fn some_queries(random: &mut Rng) -> Vec<pb::GetBestRequest> {
    let any = |(number, device, _): (usize, &str, u8)| pb::GetBestRequest {
        workload: named(number),
        target: pick(random, &["", "cuda"]),
        device: device.into(),
        toolchain: pick(random, &["", "", "cc 1", "cc 2"]),
        code: pick(random, &["", "", "old", "new"]),
        policy: random.i32(1..=2),
        rank: random.i32(1..=3),
        no_count: true,
        ..Default::default()
    };
    let mut queries: Vec<_> = iproduct!(0..2, DEVICES, 0..5).map(any).collect();
    queries.push(pb::GetBestRequest {
        workload: named(0),
        policy: pb::Policy::Closest.into(),
        ..query("cuda", DEVICES[3])
    });
    queries
}

/// A batch reads every series of its workloads, and remembers no answer.
async fn in_one_batch(server: &Server, queries: &[pb::GetBestRequest]) -> Vec<pb::GetBestResponse> {
    let request = pb::BatchGetBestRequest {
        queries: queries.to_vec(),
        ..Default::default()
    };
    let reply = server.records().batch_get_best(request).await.unwrap();
    let answer = |result: pb::BestResult| match result.result {
        Some(pb::best_result::Result::Answer(answer)) => answer,
        other => panic!("{other:?}"),
    };
    reply.into_inner().results.into_iter().map(answer).collect()
}

async fn measured(server: &Server, device: &str, at: &str) -> pb::FindMeasuredResponse {
    let request = pb::FindMeasuredRequest {
        workload: named(0),
        device: device.into(),
        configs_json: (0..6).map(config).collect(),
        at: at.into(),
        ..Default::default()
    };
    let reply = server.records().find_measured(request).await;
    reply.unwrap().into_inner()
}

#[tokio::test]
async fn a_long_running_server_answers_as_a_new_one_that_reads_everything() {
    for (seed, db) in (1..).zip(Db::on_both_engines().await) {
        let mut random = Rng::with_seed(seed);
        let queries = some_queries(&mut random);
        let running = db.serve(&[]).await;
        for _ in 0..30 {
            add_trials(&running, &mut random, 10).await;
        }

        let mut history = Vec::new();
        for step in 0..STEPS {
            write_something(&running, &mut random, step).await;
            let new = db.serve(&["--cache-mib", "0"]).await;
            let answers = in_one_batch(&new, &queries).await;
            for (query, answer) in queries.iter().zip(&answers) {
                assert_eq!(
                    running.best(query.clone()).await,
                    *answer,
                    "{step}: {query:?}"
                );
                assert_eq!(new.best(query.clone()).await, *answer, "{step}: {query:?}");
            }
            let mut trials = Vec::new();
            for device in [DEVICES[0], DEVICES[3]] {
                let found = measured(&new, device, "").await;
                assert_eq!(measured(&running, device, "").await, found, "{step}");
                trials.push((device, found));
            }
            history.push((answers, trials));
        }

        // The second round is answered from memory.
        let pinned = history.iter().rev().step_by(5);
        for (answers, trials) in pinned.clone().chain(pinned) {
            let at = answers[0].revision().to_string();
            for (query, answer) in queries.iter().zip(answers) {
                let query = pb::GetBestRequest {
                    at: at.clone(),
                    ..query.clone()
                };
                assert_eq!(running.best(query.clone()).await, *answer, "{query:?}");
            }
            for (device, found) in trials {
                assert_eq!(measured(&running, device, &at).await, *found, "at {at}");
            }
        }
    }
}

#[tokio::test]
async fn the_donor_changes_as_soon_as_a_write_to_another_workload_makes_it_the_most_alike() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let time = async |key: &str, device: &str, costs: &[f64]| {
        let timing = |(tile, &cost)| {
            fields(pb::RecordFields {
                workload: workload(key),
                device: device.into(),
                // Equal records with one timestamp would be one measurement under two labels.
                timestamp: None,
                ..trial(tile, cost)
            })
        };
        server
            .submit((0..).zip(costs).map(timing))
            .await
            .revision()
            .to_string()
    };
    let donor = async |at: &str| {
        let query = pb::GetBestRequest {
            policy: pb::Policy::Closest.into(),
            at: at.into(),
            ..query("llvm", "asker")
        };
        server.best(query).await.record.unwrap().device
    };
    time(GEMM, "first", &[1.0]).await;
    time(GEMM, "second", &[1.0]).await;
    time("[1]", "first", &[1.0, 2.0, 3.0]).await;
    let unknown = time("[1]", "second", &[3.0, 2.0, 1.0]).await;
    assert_eq!(donor("").await, "first");

    let like_second = time("[1]", "asker", &[3.0, 2.0, 1.0]).await;
    assert_eq!(donor("").await, "second", "the asker has a new workload");
    time("[1]", "first", &[0.3, 0.2, 0.1]).await;
    time("[1]", "second", &[0.1]).await;
    assert_eq!(donor("").await, "first", "the donors have new times");

    assert_eq!(donor(&like_second).await, "second");
    assert_eq!(donor(&unknown).await, "first");
}
