//! Holds two servers on one database, caches and all, to a plain list of records, through seeded random steps.

use fastrand::Rng;

use crate::{
    support::*,
    v1::{self as pb, Match, Outcome},
};

const KEYS: [&str; 3] = [r#"["a", 1]"#, r#"["a", [1]]"#, r#"["b"]"#];
/// Targets, each with the set of options that it spells.
const TARGETS: [(&str, u8); 3] = [
    ("llvm", 0),
    ("llvm -keys=edge", 0),
    ("llvm -mcpu=znver3", 1),
];
const DEVICES: [&str; 3] = ["", "x", "y"];

#[derive(Debug, Clone, PartialEq)]
struct Values {
    key: &'static str,
    target: (&'static str, u8),
    tile: u64,
    /// Negative for a failure.
    cost: f64,
    time: f64,
}

#[derive(Debug, Clone)]
struct Stored {
    values: Values,
    device: &'static str,
    visible: bool,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn submit(records: &mut Vec<Stored>, values: Values, device: &'static str) -> Outcome {
    match records.iter_mut().find(|stored| stored.values == values) {
        None => {
            records.push(Stored {
                values,
                device,
                visible: true,
            });
            Outcome::Added
        }
        Some(stored) if device.is_empty() || device == stored.device => Outcome::Duplicate,
        Some(stored) if !stored.device.is_empty() => Outcome::Refused,
        Some(stored) if !stored.visible => Outcome::Duplicate,
        Some(stored) => {
            stored.device = device;
            Outcome::Relabelled
        }
    }
}

/// The match, the winning tile, its cost or median, and how often it was timed.
fn best(
    records: &[Stored],
    key: &str,
    options: u8,
    device: &str,
    by_median: bool,
) -> Option<(Match, u64, f64, u64)> {
    let rows: &[_] = if device.is_empty() {
        &[(Match::Unnamed, true)]
    } else {
        &[(Match::Exact, true), (Match::Device, false)]
    };
    rows.iter().find_map(|&(matched, same_options)| {
        let here = records
            .iter()
            .filter(|stored| stored.visible && stored.device == device)
            .map(|stored| &stored.values);
        let timed: Vec<_> = here
            .filter(|values| {
                values.key == key
                    && values.cost > 0.0
                    && (values.target.1 == options) == same_options
            })
            .collect();
        let scored = timed.iter().map(|values| {
            let mut costs: Vec<f64> = timed
                .iter()
                .filter(|other| other.tile == values.tile)
                .map(|other| other.cost)
                .collect();
            costs.sort_by(f64::total_cmp);
            let median = (costs[(costs.len() - 1) / 2] + costs[costs.len() / 2]) / 2.0;
            (
                matched,
                values.tile,
                if by_median { median } else { values.cost },
                costs.len() as u64,
            )
        });
        scored.min_by(|a, b| a.2.total_cmp(&b.2))
    })
}

async fn submit_some(server: &Server, records: &mut Vec<Stored>, random: &mut Rng) -> u64 {
    let (mut items, mut expected) = (Vec::new(), Vec::new());
    for _ in 0..random.usize(1..5) {
        let values = match random.choice(&*records).filter(|_| random.u8(..3) == 0) {
            Some(resent) => resent.values.clone(),
            None => Values {
                key: pick(random, &KEYS),
                target: pick(random, &TARGETS),
                tile: random.u64(..4),
                // Costs fall as the test goes on, so that answers keep changing.
                cost: pick(random, &[-1.0, 1.0, 1.5, 2.0, 3.0])
                    / f64::from(1 << (records.len() / 30)),
                time: random.u8(..8).into(),
            },
        };
        let device = pick(random, &DEVICES);
        let (workload, target, timestamp) = (
            workload(values.key),
            values.target.0.into(),
            Some(values.time),
        );
        items.push(fields(pb::RecordFields {
            workload,
            target,
            timestamp,
            device: device.into(),
            ..trial(values.tile, values.cost)
        }));
        expected.push(submit(records, values, device));
    }
    let reply = server.submit(items).await;
    assert_eq!(outcomes(&reply), expected);
    reply.revision()
}

async fn amend_some(server: &Server, records: &mut [Stored], random: &mut Rng) -> u64 {
    let (time, device) = (f64::from(random.u8(..8)), pick(random, &DEVICES[1..]));
    let filter = Some(pb::RecordFilter {
        since: Some(time),
        until: Some(time + 1.0),
        ..Default::default()
    });
    let chosen = records
        .iter_mut()
        .filter(|stored| stored.values.time == time);
    let mut client = server.records();
    let (expected, counted, revision) = match random.u8(..3) {
        0 => {
            let reply = client
                .retract_records(pb::RetractRecordsRequest {
                    filter,
                    reason: "r".into(),
                    dry_run: false,
                })
                .await
                .unwrap()
                .into_inner();
            (
                chosen
                    .filter(|stored| stored.visible)
                    .map(|stored| stored.visible = false)
                    .count(),
                reply.retracted(),
                reply.revision(),
            )
        }
        1 => {
            let reply = client
                .restore_records(pb::RestoreRecordsRequest {
                    filter,
                    dry_run: false,
                })
                .await
                .unwrap()
                .into_inner();
            (
                chosen
                    .filter(|stored| !stored.visible)
                    .map(|stored| stored.visible = true)
                    .count(),
                reply.restored(),
                reply.revision(),
            )
        }
        _ => {
            let reply = client
                .relabel_records(pb::RelabelRecordsRequest {
                    filter,
                    device: device.into(),
                    dry_run: false,
                })
                .await
                .unwrap()
                .into_inner();
            let moved = chosen
                .filter(|stored| stored.visible && stored.device != device)
                .map(|stored| stored.device = device);
            (moved.count(), reply.relabelled(), reply.revision())
        }
    };
    assert_eq!(counted, expected as u64);
    revision
}

/// `oldest` is the earliest revision that the answer may be from.
async fn check_a_query(server: &Server, history: &[Vec<Stored>], oldest: u64, random: &mut Rng) {
    let (key, target, device, by_median) = (
        pick(random, &KEYS),
        pick(random, &TARGETS),
        pick(random, &DEVICES),
        random.bool(),
    );
    let pinned = (random.u8(..3) == 0).then(|| random.u64(..history.len() as u64));
    let request = pb::GetBestRequest {
        workload: workload(key),
        rank: if by_median {
            pb::Rank::Median
        } else {
            pb::Rank::Lowest
        }
        .into(),
        at: pinned
            .map(|revision| revision.to_string())
            .unwrap_or_default(),
        ..query(target.0, device)
    };
    let answer = server.best(request.clone()).await;
    assert!(
        pinned.map_or(answer.revision() >= oldest, |pinned| answer.revision()
            == pinned),
        "{request:?}: {answer:?}"
    );
    let records = &history[answer.revision() as usize];
    let found = answer.record.as_ref().map(|record| {
        (
            answer.r#match(),
            tile(&answer).unwrap(),
            answer.median_cost.unwrap_or(record.mean_cost()),
            answer.measurements,
        )
    });
    assert_eq!(
        found,
        best(records, key, target.1, device, by_median),
        "{request:?}"
    );

    if pinned.is_some() {
        let listed = server
            .list(pb::ListRecordsRequest {
                at: request.at,
                page_size: 1000,
                ..Default::default()
            })
            .await;
        let listed: Vec<_> = listed
            .iter()
            .map(|record| (record.costs[0], &*record.device))
            .collect();
        let visible = records.iter().filter(|stored| stored.visible);
        assert_eq!(
            listed,
            visible
                .map(|stored| (stored.values.cost, stored.device))
                .collect::<Vec<_>>()
        );
    }
}

#[tokio::test]
async fn the_service_agrees_with_a_plain_model() {
    let seed = std::env::var("TUNEDB_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    for db in Db::on_both_engines().await {
        let random = &mut Rng::with_seed(seed);
        let mut servers = [db.serve(&[]).await, db.serve(&[]).await];
        // The records at each revision, and the latest revision that each server has acknowledged.
        let (mut history, mut acknowledged) = (vec![Vec::new()], [0, 0]);
        for _ in 0..600 {
            let (which, mut records) = (random.usize(..2), history.last().unwrap().clone());
            let revision = match random.u8(..100) {
                0..20 => submit_some(&servers[which], &mut records, random).await,
                20..25 => amend_some(&servers[which], &mut records, random).await,
                25..27 => {
                    servers[which].child.kill().unwrap();
                    servers[which] = db.serve(&[]).await;
                    history.len() as u64 - 1
                }
                _ => {
                    check_a_query(&servers[which], &history, acknowledged[which], random).await;
                    continue;
                }
            };
            if format!("{records:?}") != format!("{:?}", history.last().unwrap()) {
                history.push(records);
            }
            assert_eq!(
                revision,
                history.len() as u64 - 1,
                "a revision is made by a change, and only by one"
            );
            acknowledged[which] = revision;
        }
        assert!(history.len() > 80);
    }
}
