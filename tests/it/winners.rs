//! Every way of asking agrees on where times compete, and on which record wins there.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    support::*,
    v1::{self as pb, learning_service_client::LearningServiceClient},
};

/// A place, as a caller would name it, and the tile that wins there.
struct Place {
    tuner: &'static str,
    target: &'static str,
    toolchain: &'static str,
    winner: u64,
}

const DEVICE: &str = "box";
const PLAIN: &str = "llvm -mcpu=znver3 -num-cores=4";
const RESPELT: &str = r#"{"kind": "llvm", "num-cores": 4, "mcpu": "znver3"}"#;
const MORE_CORES: &str = "llvm -mcpu=znver3 -num-cores=64";

const PLACES: [Place; 4] = [
    place("mine", PLAIN, "", 12),
    place("mine", MORE_CORES, "", 21),
    place("tunableop", "", "1.0", 31),
    place("tunableop", "", "2.0", 42),
];
/// It is as fast as the winner of its place, but was stored later.
const TIED: u64 = 11;

const fn place(
    tuner: &'static str,
    target: &'static str,
    toolchain: &'static str,
    winner: u64,
) -> Place {
    Place {
        tuner,
        target,
        toolchain,
        winner,
    }
}

impl Place {
    fn workload(&self) -> Option<pb::WorkloadRef> {
        Some(pb::WorkloadRef {
            tuner: self.tuner.into(),
            ..workload(GEMM)?
        })
    }

    /// The knob `fastest` says whether no visible record of the place is faster.
    fn trial(&self, tile: u64, cost: f64) -> pb::RecordFields {
        let fastest = tile == self.winner || tile == TIED;
        pb::RecordFields {
            workload: self.workload(),
            target: self.target.into(),
            toolchain: self.toolchain.into(),
            device: DEVICE.into(),
            config_json: json!({"tile": tile, "fastest": u8::from(fastest)}).to_string(),
            ..trial(tile, cost)
        }
    }

    fn query(&self) -> pb::GetBestRequest {
        pb::GetBestRequest {
            workload: self.workload(),
            toolchain: self.toolchain.into(),
            ..query(self.target, DEVICE)
        }
    }
}

/// Stores records that would mislead any rule but the right one. It gives the last revision.
async fn store_records(db: &Db, server: &Server) -> u64 {
    let [plain, more_cores, old_library, new_library] = &PLACES;
    let trials = [
        plain.trial(10, 0.9),
        // The winner is spelt another way in every part that does not count.
        pb::RecordFields {
            target: RESPELT.into(),
            device: DEVICE.to_uppercase(),
            toolchain: "newer".into(),
            ..plain.trial(12, 0.5)
        },
        plain.trial(TIED, 0.5),
        pb::RecordFields {
            error_no: 4,
            ..plain.trial(13, 0.001)
        },
        more_cores.trial(20, 0.8),
        more_cores.trial(21, 0.7),
        old_library.trial(31, 0.01),
        old_library.trial(32, 0.02),
        new_library.trial(41, 0.05),
        new_library.trial(42, 0.04),
    ];
    for trial in trials {
        server.submit([fields(trial)]).await;
    }

    let too_good = server.submit([fields(plain.trial(14, 0.002))]).await;
    let id = &too_good.results[0].record_id;
    let retracted = db.json(&["retract", "--id", id, "--reason", "a wrong clock"]);
    retracted.exits(0).one()["revision"].as_u64().unwrap()
}

fn tile_of(config: &Value) -> u64 {
    config["tile"].as_u64().unwrap()
}

async fn by_best(server: &Server, revision: u64) -> BTreeSet<u64> {
    let mut tiles = BTreeSet::new();
    for place in &PLACES {
        let request = pb::GetBestRequest {
            at: revision.to_string(),
            ..place.query()
        };
        tiles.extend(tile(&server.best(request).await));
    }
    tiles
}

fn by_export(db: &Db) -> BTreeSet<u64> {
    let exported = db.run(&["export", "--format", "tunedb", "--best"]).exits(0);
    let lines = exported.lines();
    let configs = lines.iter().filter_map(|line| line.get("config"));
    configs.map(tile_of).collect()
}

/// Replays every change, and gives the winners that are left.
fn by_watch(db: &Db, revision: u64) -> BTreeSet<u64> {
    let watched = db.json(&["watch", "--after", "0", "--until", &revision.to_string()]);
    let mut tiles = BTreeSet::new();
    for change in watched.exits(0).lines() {
        if let Some(config) = change["previous"].get("config") {
            assert!(tiles.remove(&tile_of(config)), "{change}");
        }
        tiles.extend(change["record"].get("config").map(tile_of));
    }
    tiles
}

/// The first suggestion for a device that has no records, in each place.
async fn by_suggestion(server: &Server, revision: u64) -> BTreeSet<u64> {
    let mut client = LearningServiceClient::new(server.channel.clone());
    let mut tiles = BTreeSet::new();
    for place in &PLACES {
        let request = pb::SuggestConfigsRequest {
            workload: place.workload(),
            target: place.target.into(),
            toolchain: place.toolchain.into(),
            device: "new-box".into(),
            at: revision.to_string(),
            ..Default::default()
        };
        let reply = client.suggest_configs(request).await.unwrap().into_inner();
        let config = serde_json::from_str(&reply.suggestions[0].config_json).unwrap();
        tiles.insert(tile_of(&config));
    }
    tiles
}

/// The tile in the first column of each table of best configs.
fn by_dashboard(db: &Db, url: &str) -> BTreeSet<u64> {
    let mut tiles = BTreeSet::new();
    for workload in db.json(&["workloads"]).lines() {
        let path = format!("/workloads/{}", workload["id"].as_str().unwrap());
        let (_, page) = get(url, &path, "");
        for table in page.split(r#"<table class="configs">"#).skip(1) {
            let text = visible_text(table);
            let mut from_tile = text.split(' ').skip_while(|word| *word != "tile");
            tiles.insert(from_tile.nth(1).unwrap().parse().unwrap());
        }
    }
    tiles
}

/// The tiles whose time is the one that their group's labels are relative to.
fn fastest_in_dataset(db: &Db) -> BTreeSet<u64> {
    let written = db.json(&["dataset", "-o", "rows.csv", "--label", "relative"]);
    assert_eq!(written.exits(0).one()["groups"], PLACES.len());

    let mut reader = csv::Reader::from_path(db.path("rows.csv")).unwrap();
    let names = reader.headers().unwrap().clone();
    let tile_column = names
        .iter()
        .position(|name| name.ends_with("tile"))
        .unwrap();
    let rows = reader.records().map(Result::unwrap);
    rows.filter(|row| &row[0] == "1")
        .map(|row| row[tile_column].parse().unwrap())
        .collect()
}

/// How many records the profile takes to be as fast as their winner. Each must really be.
fn fastest_in_profile(db: &Db) -> u64 {
    let mut watched = 0;
    for operator in db.json(&["profile", "--within", "0"]).exits(0).lines() {
        let knob = &operator["knobs"][0];
        assert_eq!(knob["name"], "fastest");
        assert_eq!(knob["state"], "specialized", "{operator}");
        assert_eq!(knob["value"], 1);
        watched += operator["watched"].as_u64().unwrap();
    }
    watched
}

#[tokio::test]
async fn every_way_of_asking_gives_the_same_winners() {
    let winners: BTreeSet<u64> = PLACES.iter().map(|place| place.winner).collect();
    let mut fastest = winners.clone();
    fastest.insert(TIED);
    // A device lends as one machine, so of its two sets of options only the faster's winner leads.
    let mut lent = winners.clone();
    lent.remove(&PLACES[1].winner);

    for db in Db::on_both_engines().await {
        let mut server = db.serve(&["--http", "127.0.0.1:0"]).await;
        let url = http_url(&mut server);
        let revision = store_records(&db, &server).await;

        assert_eq!(by_best(&server, revision).await, winners);
        assert_eq!(by_export(&db), winners);
        assert_eq!(by_watch(&db, revision), winners);
        assert_eq!(by_suggestion(&server, revision).await, lent);
        assert_eq!(by_dashboard(&db, &url), winners);
        // These two compare with the winner's time, so a tie is as good as the winner.
        assert_eq!(fastest_in_dataset(&db), fastest);
        assert_eq!(fastest_in_profile(&db), fastest.len() as u64);
    }
}
