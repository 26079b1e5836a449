//! Two servers on one database, with their caches, must agree with a plain list of records.
//!
//! The test takes random steps: it submits, amends, queries and kills a server. Set
//! `TUNEDB_TEST_SEED` to take other steps.

use std::env;

use fastrand::Rng;

use crate::{
    support::*,
    v1::{self as pb, Match, Outcome},
};

const KEYS: [&str; 3] = [r#"["a", 1]"#, r#"["a", [1]]"#, r#"["b"]"#];
const TARGETS: [TestTarget; 3] = [
    TestTarget {
        text: "llvm",
        options: "none",
    },
    TestTarget {
        text: "llvm -keys=edge",
        options: "none",
    },
    TestTarget {
        text: "llvm -mcpu=znver3",
        options: "znver3",
    },
];
/// The first is no device.
const DEVICES: [&str; 3] = ["", "x", "y"];

#[derive(Debug, Clone, Copy, PartialEq)]
struct TestTarget {
    text: &'static str,
    /// Equal for targets that spell the same options.
    options: &'static str,
}

/// What makes one record differ from another.
#[derive(Debug, Clone, PartialEq)]
struct Values {
    key: &'static str,
    target: TestTarget,
    tile: u64,
    /// Negative for a failure.
    cost: f64,
    time: f64,
}

#[derive(Debug, Clone, PartialEq)]
struct Stored {
    values: Values,
    device: &'static str,
    visible: bool,
}

/// The records in the order in which they were first stored.
#[derive(Debug, Clone, Default, PartialEq)]
struct Model(Vec<Stored>);

struct Question {
    key: &'static str,
    target: TestTarget,
    device: &'static str,
    rank: pb::Rank,
}

#[derive(Debug, PartialEq)]
struct Hit {
    matched: Match,
    tile: u64,
    /// The winner's cost, or its config's median if that is the rank.
    cost: f64,
    /// How often its config was timed.
    measurements: u64,
}

impl Model {
    fn submit(&mut self, values: Values, device: &'static str) -> Outcome {
        match self.0.iter_mut().find(|stored| stored.values == values) {
            None => {
                self.0.push(Stored {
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

    /// Changes each record that was measured at `time`, and counts those that then differ.
    fn amend(&mut self, time: f64, change: impl Fn(&mut Stored)) -> u64 {
        let mut changed = 0;
        for stored in self
            .0
            .iter_mut()
            .filter(|stored| stored.values.time == time)
        {
            let before = stored.clone();
            change(stored);
            if *stored != before {
                changed += 1;
            }
        }
        changed
    }

    fn visible(&self) -> impl Iterator<Item = &Stored> {
        self.0.iter().filter(|stored| stored.visible)
    }

    fn best(&self, question: &Question) -> Option<Hit> {
        let (same_options, other_options): (Vec<_>, Vec<_>) = self
            .visible()
            .filter(|stored| stored.device == question.device)
            .map(|stored| &stored.values)
            .filter(|values| values.key == question.key && values.cost > 0.0)
            .partition(|values| values.target.options == question.target.options);
        if question.device.is_empty() {
            return winner(&same_options, question.rank, Match::Unnamed);
        }
        winner(&same_options, question.rank, Match::Exact)
            .or_else(|| winner(&other_options, question.rank, Match::Device))
    }
}

/// Of records that tie, the first wins.
fn winner(timed: &[&Values], rank: pb::Rank, matched: Match) -> Option<Hit> {
    let as_hit = |values: &&Values| {
        let repeats = timed.iter().filter(|other| other.tile == values.tile);
        let costs: Vec<f64> = repeats.map(|other| other.cost).collect();
        Hit {
            matched,
            tile: values.tile,
            measurements: costs.len() as u64,
            cost: match rank {
                pb::Rank::Median => median(costs),
                _ => values.cost,
            },
        }
    };
    timed
        .iter()
        .map(as_hit)
        .min_by(|a, b| a.cost.total_cmp(&b.cost))
}

fn median(mut costs: Vec<f64>) -> f64 {
    costs.sort_by(f64::total_cmp);
    (costs[(costs.len() - 1) / 2] + costs[costs.len() / 2]) / 2.0
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn one_in_three(random: &mut Rng) -> bool {
    random.u8(..3) == 0
}

/// The values of a new record, or sometimes those of a stored one.
fn random_values(model: &Model, random: &mut Rng) -> Values {
    if let Some(stored) = random.choice(&model.0)
        && one_in_three(random)
    {
        return stored.values.clone();
    }
    // Costs fall as the test goes on, so that answers keep changing.
    let speedup = f64::from(1 << (model.0.len() / 30));
    Values {
        key: pick(random, &KEYS),
        target: pick(random, &TARGETS),
        tile: random.u64(..4),
        cost: pick(random, &[-1.0, 1.0, 1.5, 2.0, 3.0]) / speedup,
        time: random.u8(..8).into(),
    }
}

/// Submits a batch to the server and to the model, and gives the server's revision.
async fn submit_some(server: &Server, model: &mut Model, random: &mut Rng) -> u64 {
    let mut items = Vec::new();
    let mut expected = Vec::new();
    for _ in 0..random.usize(1..5) {
        let values = random_values(model, random);
        let device = pick(random, &DEVICES);
        items.push(fields(pb::RecordFields {
            workload: workload(values.key),
            target: values.target.text.into(),
            timestamp: Some(values.time),
            device: device.into(),
            ..trial(values.tile, values.cost)
        }));
        expected.push(model.submit(values, device));
    }
    let reply = server.submit(items).await;
    assert_eq!(outcomes(&reply), expected);
    reply.revision()
}

/// Retracts, restores or relabels the records of one time, and gives the server's revision.
async fn amend_some(server: &Server, model: &mut Model, random: &mut Rng) -> u64 {
    let time = f64::from(random.u8(..8));
    let device = pick(random, &DEVICES[1..]);
    match random.u8(..3) {
        0 => retract(server, model, time).await,
        1 => restore(server, model, time).await,
        _ => relabel(server, model, time, device).await,
    }
}

fn measured_at(time: f64) -> Option<pb::RecordFilter> {
    Some(pb::RecordFilter {
        since: Some(time),
        until: Some(time + 1.0),
        ..Default::default()
    })
}

async fn retract(server: &Server, model: &mut Model, time: f64) -> u64 {
    let request = pb::RetractRecordsRequest {
        filter: measured_at(time),
        reason: "r".into(),
        dry_run: false,
    };
    let reply = server.records().retract_records(request).await.unwrap();
    let expected = model.amend(time, |stored| stored.visible = false);
    assert_eq!(reply.get_ref().retracted(), expected);
    reply.get_ref().revision()
}

async fn restore(server: &Server, model: &mut Model, time: f64) -> u64 {
    let request = pb::RestoreRecordsRequest {
        filter: measured_at(time),
        dry_run: false,
    };
    let reply = server.records().restore_records(request).await.unwrap();
    let expected = model.amend(time, |stored| stored.visible = true);
    assert_eq!(reply.get_ref().restored(), expected);
    reply.get_ref().revision()
}

async fn relabel(server: &Server, model: &mut Model, time: f64, device: &'static str) -> u64 {
    let request = pb::RelabelRecordsRequest {
        filter: measured_at(time),
        device: device.into(),
        dry_run: false,
    };
    let reply = server.records().relabel_records(request).await.unwrap();
    let expected = model.amend(time, |stored| {
        if stored.visible {
            stored.device = device;
        }
    });
    assert_eq!(reply.get_ref().relabelled(), expected);
    reply.get_ref().revision()
}

/// `history` has the model at each revision. The answer may be from `oldest` or any later one.
async fn check_a_query(server: &Server, history: &[Model], oldest: u64, random: &mut Rng) {
    let question = Question {
        key: pick(random, &KEYS),
        target: pick(random, &TARGETS),
        device: pick(random, &DEVICES),
        rank: if random.bool() {
            pb::Rank::Median
        } else {
            pb::Rank::Lowest
        },
    };
    let pinned = one_in_three(random).then(|| random.u64(..history.len() as u64));
    let request = pb::GetBestRequest {
        workload: workload(question.key),
        rank: question.rank.into(),
        at: pinned
            .map(|revision| revision.to_string())
            .unwrap_or_default(),
        ..query(question.target.text, question.device)
    };
    let answer = server.best(request.clone()).await;
    match pinned {
        Some(pinned) => assert_eq!(answer.revision(), pinned, "{request:?}"),
        None => assert!(answer.revision() >= oldest, "{request:?}: {answer:?}"),
    }

    let model = &history[answer.revision() as usize];
    let hit = answer.record.as_ref().map(|record| Hit {
        matched: answer.r#match(),
        tile: tile(&answer).unwrap(),
        cost: answer.median_cost.unwrap_or(record.mean_cost()),
        measurements: answer.measurements,
    });
    assert_eq!(hit, model.best(&question), "{request:?}");
    if let Some(revision) = pinned {
        check_the_listing(server, model, revision).await;
    }
}

async fn check_the_listing(server: &Server, model: &Model, revision: u64) {
    let request = pb::ListRecordsRequest {
        at: revision.to_string(),
        page_size: 1000,
        ..Default::default()
    };
    let records = server.list(request).await;
    let listed: Vec<_> = records
        .iter()
        .map(|record| (record.costs[0], record.device.as_str()))
        .collect();
    let expected: Vec<_> = model
        .visible()
        .map(|stored| (stored.values.cost, stored.device))
        .collect();
    assert_eq!(listed, expected);
}

#[tokio::test]
async fn the_service_agrees_with_a_plain_model() {
    let seed = env::var("TUNEDB_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    for db in Db::on_both_engines().await {
        let random = &mut Rng::with_seed(seed);
        let mut servers = [db.serve(&[]).await, db.serve(&[]).await];
        // The latest revision that each server has acknowledged.
        let mut acknowledged = [0, 0];
        // The model at each revision.
        let mut history = vec![Model::default()];
        for _ in 0..600 {
            let which = random.usize(..2);
            let server = &mut servers[which];
            let mut model = history.last().unwrap().clone();
            let revision = match random.u8(..100) {
                0..20 => submit_some(server, &mut model, random).await,
                20..25 => amend_some(server, &mut model, random).await,
                25..27 => {
                    server.child.kill().unwrap();
                    *server = db.serve(&[]).await;
                    history.len() as u64 - 1
                }
                _ => {
                    check_a_query(server, &history, acknowledged[which], random).await;
                    continue;
                }
            };
            if history.last() != Some(&model) {
                history.push(model);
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
