//! TVM's tags and defaults as queries meet them. The Python tests hold the tables to real TVMs.

use serde_json::{Value, json};

use crate::support::*;

const H100: &str = "nvidia/nvidia-h100";
const PI_TAG: &str = "arm/rasp4b64";
/// What TVM 0.27 makes of that tag.
const PI: &str = "llvm -keys=arm_cpu,cpu -device=arm_cpu -mattr=+neon -mcpu=cortex-a72 \
                  -model=bcm2711 -mtriple=aarch64-linux-gnu";

/// What a TVM makes of the H100's tag.
fn h100(arch: &str) -> String {
    format!(
        "cuda -arch={arch} -l2_cache_size_bytes=52428800 -max_shared_memory_per_block=49152 \
         -max_threads_per_block=1024 -registers_per_block=65536"
    )
}

/// Stores a trial for each target and label. The first has tile 1 and is the fastest, and so on.
fn store(db: &Db, places: &[(&str, &str)]) {
    let line = |(tile, (target, label))| {
        let record = json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm"], "target": target, "label": label,
            "config": {"tile": tile}, "costs": [0.001 * f64::from(tile)], "timestamp": 1.7e9,
        });
        format!("{record}\n")
    };
    let lines: String = (1..).zip(places.iter().copied()).map(line).collect();
    db.import(&[&db.write_new(lines)]);
}

fn best(db: &Db, target: &str, flags: &[&str]) -> Value {
    let query = ["best", "--workload", r#"["gemm"]"#, "--target", target];
    db.json(&[&query, flags].concat()).one()
}

/// The answer's match and tile.
fn hit(db: &Db, target: &str, flags: &[&str]) -> Value {
    let answer = best(db, target, flags);
    json!([answer["match"], answer["record"]["config"]["tile"]])
}

/// The tiles of the records that a filter by target chooses.
fn tiles(db: &Db, target: &str, flags: &[&str]) -> Value {
    let listed = db.json(&[&["records", "--target", target], flags].concat());
    let records = listed.exits(0).lines();
    let tiles = records.iter().map(|record| &record["config"]["tile"]);
    tiles.cloned().collect()
}

#[tokio::test]
async fn the_h100s_tag_finds_the_records_of_either_tvm() {
    for db in Db::on_both_engines().await {
        let (plain, lettered) = (h100("sm_90"), h100("sm_90a"));
        store(&db, &[(&plain, "old"), (&lettered, "new"), (&plain, "new")]);

        assert_eq!(hit(&db, H100, &["--device", "old"]), json!(["exact", 1]));
        assert_eq!(hit(&db, H100, &["--device", "new"]), json!(["exact", 2]));
        assert_eq!(hit(&db, &plain, &["--device", "new"]), json!(["exact", 3]));
        assert_eq!(tiles(&db, H100, &[]), json!([1, 2, 3]));
        assert_eq!(tiles(&db, "cuda -arch=sm_90a", &[]), json!([2]));
    }
}

#[test]
fn a_lettered_architecture_lends_by_its_number() {
    let db = Db::new();
    store(&db, &[("cuda -arch=sm_60", "p"), (&h100("sm_90a"), "h")]);
    let borrowed = |target| hit(&db, target, &["--device", "b", "--policy", "closest"]);
    assert_eq!(borrowed("cuda -arch=sm_90"), json!(["arch", 2]));
    assert_eq!(borrowed("cuda -arch=sm_100a"), json!(["family", 2]));
}

#[test]
fn a_tag_with_a_model_finds_that_device_or_else_the_unnamed_records() {
    let db = Db::new();
    store(&db, &[(PI_TAG, "")]);
    assert_eq!(hit(&db, PI_TAG, &[]), json!(["unnamed", 1]));

    let db = Db::new();
    store(&db, &[(PI, "shelf"), (PI, "")]);
    assert_eq!(hit(&db, PI_TAG, &[]), json!(["exact", 2]));
    assert_eq!(
        hit(&db, PI_TAG, &["--device", "shelf"]),
        json!(["exact", 1])
    );
    assert_eq!(tiles(&db, PI_TAG, &[]), json!([1, 2]));
}

#[test]
fn a_miss_points_out_an_unknown_tag() {
    let note = r#"the tag "acme/widget" is unknown"#;
    for (stored, asked, is_noted) in [
        ("llvm", "acme/widget", true),
        ("acme/widget", "llvm", true),
        ("llvm", H100, false),
    ] {
        let db = Db::new();
        store(&db, &[(stored, "box")]);
        let miss = best(&db, asked, &["--device", "box"]);
        assert_eq!(miss["miss"], "other_targets");
        let reason = miss["reason"].as_str().unwrap();
        assert_eq!(reason.contains(note), is_noted, "{reason}");
        assert_eq!(hit(&db, stored, &["--device", "box"]), json!(["exact", 1]));
    }
}

#[test]
fn records_have_the_ids_that_they_had_before_these_rules() {
    for (target, id) in [
        (PI_TAG, "0900d3de0d361bf2"),
        (H100, "2df55e67c00cdc6f"),
        ("cuda -arch=sm_90a", "36598ce151c97f36"),
        ("opencl -texture_depth_limit=2048", "c0f402d444610736"),
        ("c -host=riscv/sifive-u74", "e3cee3cc8396169d"),
    ] {
        let db = Db::new();
        store(&db, &[(target, "")]);
        let record = db.json(&["records"]).one();
        assert_eq!(record["id"], format!("{id}cb44ab21ff618034"), "{target}");
        assert_eq!(record["device"], Value::Null, "{target}");
    }
}

#[tokio::test]
async fn a_revision_of_release_1_keeps_its_reading_of_targets() {
    let opencl = "opencl -texture_depth_limit=2048";
    let lettered = h100("sm_90a");
    let places = [
        ("opencl", "g"),
        (opencl, "g"),
        ("cuda -arch=sm_60", "p"),
        (&lettered, "h"),
        (PI, "shelf"),
        (PI_TAG, "shelf"),
    ];
    for db in Db::on_both_engines().await {
        store(&db, &places);
        let mark = "UPDATE head SET release_1_until = revision RETURNING revision";
        let marked: Vec<(i64,)> = db.rows(mark).await;
        assert_eq!(marked, [(1,)]);
        store(&db, &[("llvm", "later")]);

        for (target, device, then, now) in [
            (opencl, "g", json!(["exact", 2]), json!(["exact", 1])),
            (H100, "h", json!(["device", 4]), json!(["exact", 4])),
            (PI_TAG, "shelf", json!(["exact", 6]), json!(["exact", 5])),
            (
                "cuda -arch=sm_90",
                "b",
                json!(["family", 3]),
                json!(["arch", 4]),
            ),
        ] {
            let flags = ["--policy", "closest", "--device", device, "--at", "1"];
            assert_eq!(hit(&db, target, &flags), then, "{target}");
            assert_eq!(hit(&db, target, &flags[..4]), now, "{target}");
        }
        for (target, then, now) in [
            (opencl, json!([2]), json!([1, 2])),
            (H100, json!([]), json!([4])),
            (PI_TAG, json!([6]), json!([5, 6])),
        ] {
            assert_eq!(tiles(&db, target, &["--at", "1"]), then, "{target}");
            assert_eq!(tiles(&db, target, &[]), now, "{target}");
        }
        let export = ["export", "--format", "tunedb", "--best", "--device", "g"];
        let winners = |pin: &[&str]| db.run(&[&export, pin].concat()).exits(0).lines().len();
        assert_eq!((winners(&["--at", "1"]), winners(&[])), (2, 1));
    }
}
