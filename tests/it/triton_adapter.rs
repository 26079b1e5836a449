//! Records as the Triton adapter sends them: what they export as, and what is suggested for them.

use std::fs;

use serde_json::{Value, json};

use crate::{support::*, v1 as pb};

const OLD_HASH: &str = "ZOQGWVZW7L3H4VFQPNLB5LUUHFPHOTCRPJ6ZCCSUG2PBEY6M7PKA";
const NEW_HASH: &str = "CFIHUDRPLZU5LX5EBJRKDPL3N3SX426NQXDHZG4EGGZW77ZBYQ3Q";
const FAILED: f64 = f64::INFINITY;

/// One run of the autotuner for the kernel `scan`.
#[derive(Clone, Copy)]
struct Tuning {
    /// Of the inputs. Triton's own key leaves it out.
    length: u64,
    hash: &'static str,
    code: &'static str,
    toolchain: &'static str,
}

const USUAL: Tuning = Tuning {
    length: 1024,
    hash: OLD_HASH,
    code: "tree-1",
    toolchain: "triton 3.6",
};

/// An entry of a cache file.
fn entry(block: u64, millis: f64) -> String {
    let time = millis.to_string().replace("inf", "Infinity");
    format!(r#"[{{"kwargs": {{"BT": {block}}}, "num_warps": 4}}, [{time}, {time}, {time}]]"#)
}

fn cache_file(trials: &[(u64, f64)]) -> String {
    let entries: Vec<String> = trials.iter().map(|&(block, ms)| entry(block, ms)).collect();
    let entries = entries.join(", ");
    format!(r#"{{"key": [64, "torch.float16"], "configs_timings": [{entries}]}}"#)
}

impl Tuning {
    fn key(self) -> Value {
        let tensor = [2, self.length, 64];
        let inputs = json!({"q": tensor, "k": tensor, "v": tensor, "o": tensor});
        json!(["scan", 64, "torch.float16", inputs])
    }

    /// Each trial is a block size and its milliseconds.
    async fn submit(self, server: &Server, trials: &[(u64, f64)]) {
        let item = |&(block, millis): &(u64, f64)| {
            let error = if millis == FAILED { "no memory" } else { "" };
            pb::SubmitItem {
                error_text: error.into(),
                context: Some(0),
                ..line(&entry(block, millis))
            }
        };
        let request = pb::SubmitRecordsRequest {
            format: "triton".into(),
            contexts: vec![json!({"workload": self.key(), "hash": self.hash}).to_string()],
            device: "a100".into(),
            code: self.code.into(),
            toolchain: self.toolchain.into(),
            ..batch(trials.iter().map(item))
        };
        let reply = server.records().submit_records(request).await.unwrap();
        let reply = reply.into_inner();
        let added = vec![pb::Outcome::Added; trials.len()];
        assert_eq!(outcomes(&reply), added, "{reply:?}");
    }

    fn suggestions(self, db: &Db) -> Vec<Value> {
        let key = self.key().to_string();
        let versions = ["--code", self.code, "--toolchain", self.toolchain];
        let command = ["suggest", "--workload", &key, "--device=a100", "--top=1000"];
        db.json(&[&command[..], &versions].concat())
            .exits(0)
            .lines()
    }
}

fn at_length(length: u64) -> Tuning {
    Tuning { length, ..USUAL }
}

fn blocks(suggestions: &[Value]) -> Vec<u64> {
    let block = |one: &Value| one["config"]["kwargs"]["BT"].as_u64().unwrap();
    suggestions.iter().map(block).collect()
}

fn import_cache_file(db: &Db, hash: &str, trials: &[(u64, f64)], flags: &[&str]) {
    let file = db.write(&format!("{hash}/scan.autotune.json"), cache_file(trials));
    db.import(&[&[&file, "--device=a100"], flags].concat());
}

fn export(db: &Db, flags: &[&str]) -> Ran {
    db.run(&[&["export", "--format", "triton", "-o", "out/"], flags].concat())
}

fn exported_file(db: &Db, folder: &str) -> String {
    let path = db.path("out").join(folder).join("scan.autotune.json");
    fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn a_record_has_the_adapters_code_and_error() {
    let db = Db::new();
    let server = db.serve(&[]).await;

    USUAL.submit(&server, &[(32, FAILED)]).await;

    let stored = server.list(pb::ListRecordsRequest::default()).await;
    assert_eq!(stored[0].code, "tree-1");
    assert_eq!(stored[0].toolchain, "triton 3.6");
    assert_eq!(stored[0].error_text, "no memory");
}

#[tokio::test]
async fn an_export_has_tritons_own_key_and_the_latest_hash() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let trials = [(16, 0.5), (32, 0.25), (64, FAILED), (128, 0.75)];
        USUAL.submit(&server, &trials[..2]).await;
        // A config was added, and failed. Then a process that could not work out the hash ran.
        for (hash, trial) in [(NEW_HASH, trials[2]), ("", trials[3])] {
            Tuning { hash, ..USUAL }.submit(&server, &[trial]).await;
        }

        export(&db, &[]).exits(0);

        assert_eq!(exported_file(&db, NEW_HASH), cache_file(&trials));
        assert!(!db.path("out").join(OLD_HASH).exists());
    }
}

#[tokio::test]
async fn an_export_holds_one_code_and_warns_if_it_has_no_hash() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let edited = Tuning {
        hash: "",
        code: "tree-2",
        ..USUAL
    };
    USUAL.submit(&server, &[(16, FAILED)]).await;
    edited.submit(&server, &[(32, 0.5)]).await;

    let as_one_file = db.run(&["export", "--format", "triton"]);
    assert!(as_one_file.exits(1).stderr.contains("--code"));
    let stderr = export(&db, &[]).exits(0).stderr;

    assert!(stderr.contains("will not find"), "{stderr}");
    assert_eq!(exported_file(&db, ""), cache_file(&[(32, 0.5)]));
}

#[test]
fn imported_files_of_two_hashes_are_not_joined_under_one_code() {
    let db = Db::new();
    import_cache_file(&db, OLD_HASH, &[(16, 0.5)], &["--code=v1"]);
    import_cache_file(&db, NEW_HASH, &[(32, 0.5)], &["--code=v1"]);

    let as_one_file = db.run(&["export", "--format", "triton"]);
    assert!(as_one_file.exits(1).stderr.contains("cache hash"));

    export(&db, &[]).exits(0);
    assert_eq!(exported_file(&db, OLD_HASH), cache_file(&[(16, 0.5)]));
    assert_eq!(exported_file(&db, NEW_HASH), cache_file(&[(32, 0.5)]));
}

#[tokio::test]
async fn a_new_length_is_weighed_over_its_neighbours() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let shorter = [(16, 1.0), (32, 1.1), (64, 2.0)];
    let longer = [(16, 8.0), (32, 4.4), (64, 4.0)];
    at_length(512).submit(&server, &shorter).await;
    at_length(2048).submit(&server, &longer).await;

    let lent = at_length(1024).suggestions(&db);

    assert_eq!(blocks(&lent)[0], 32);
    assert_eq!(lent[0]["shape_distance"], 1.0, "four tensors, one doubling");
}

#[tokio::test]
async fn an_imported_file_lends_while_no_nearer_shape_is_known() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    import_cache_file(&db, OLD_HASH, &[(16, 2.0), (32, 1.0), (64, FAILED)], &[]);

    let lent = USUAL.suggestions(&db);
    assert_eq!(blocks(&lent), [32, 16]);
    assert_eq!(lent[0]["shape_distance"], 2.0);

    // Tiny warm-ups prefer the other config. They are enough to shut out other devices' shapes.
    let trials = [(16, 1.0), (32, 1.5)];
    for length in 1..=4 {
        at_length(length).submit(&server, &trials).await;
    }
    assert_eq!(blocks(&USUAL.suggestions(&db)), [32, 16]);

    at_length(2048).submit(&server, &trials).await;
    assert_eq!(blocks(&USUAL.suggestions(&db)), [16, 32]);
}

#[tokio::test]
async fn another_code_or_toolchain_lends_a_long_list_at_any_length() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let trials: Vec<(u64, f64)> = (1..=200).map(|block| (block, block as f64)).collect();
    USUAL.submit(&server, &trials).await;

    for length in [1024, 4096] {
        for (code, toolchain) in [("tree-2", "triton 3.6"), ("tree-1", "triton 3.7")] {
            let asker = Tuning {
                code,
                toolchain,
                ..at_length(length)
            };
            let lent = blocks(&asker.suggestions(&db));
            assert_eq!(lent, Vec::from_iter(1..=200), "{length} {code} {toolchain}");
        }
    }
}
