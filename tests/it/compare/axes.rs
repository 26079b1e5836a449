//! Which winners each kind of comparison pairs, and what it says of them.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{assert_near, assert_says, columns, compare, run, store, timing, under, values};
use crate::support::*;

const BRIEF: [&str; 5] = [
    "/workload/1",
    "/change",
    "/before",
    "/after",
    "/winner_changed",
];

#[tokio::test]
async fn two_toolchains_give_a_row_for_each_workload_with_the_worst_first() {
    for db in Db::on_both_engines().await {
        let old = [
            (1, 8, 1.0),
            (2, 8, 1.0),
            (3, 8, 1.25),
            (4, 8, 4.0),
            (5, 8, 1.0),
            (7, 8, 1.0),
        ];
        let new = [
            (1, 8, 3.0),
            (1, 16, 2.0),
            (2, 8, 1.25),
            (3, 8, 1.0),
            (4, 8, 1.0),
            (6, 8, 1.0),
        ];
        for (name, trials) in [("cc-1", old), ("cc-2", new)] {
            let records = trials.map(|(size, tile, cost)| timing(size, tile, cost, under(name)));
            store(&db, name, records);
        }
        let untimed = json!({"toolchain": "cc-2", "costs": [], "verdict": "untimed"});
        store(&db, "untimed", [timing(7, 16, 0.0, untimed)]);

        // The ratios of 2 and 3 are exactly at the threshold, and so not beyond it.
        let (rows, summary) = compare(&db, "toolchain cc-1 cc-2 --threshold 25%");
        let mut wanted = json!([
            [1, "slower", 1.0, 2.0, true],
            [2, "same", 1.0, 1.25, false],
            [3, "same", 1.25, 1.0, false],
            [4, "faster", 4.0, 1.0, false],
            [5, "only_before", 1.0, null, false],
            [7, "untimed", 1.0, null, true],
            [6, "only_after", null, 1.0, false],
        ]);
        assert_eq!(columns(&rows, &BRIEF), wanted);
        let counts = [
            "/compared",
            "/slower",
            "/faster",
            "/winners_changed",
            "/only_before",
        ];
        assert_eq!(values(&summary, &counts), json!([4, 1, 1, 2, 1]));
        assert_near(&summary["ratio"], 0.5_f64.powf(0.25));

        wanted[1][1] = json!("slower");
        wanted[2][1] = json!("faster");
        assert_eq!(
            columns(&compare(&db, "toolchain cc-1 cc-2").0, &BRIEF),
            wanted
        );
    }
}

#[tokio::test]
async fn each_revision_is_judged_by_its_own_rules_and_only_the_net_change_shows() {
    for db in Db::on_both_engines().await {
        let tiles = |size| {
            [
                timing(size, 8, 1.0, json!({})),
                timing(size, 16, 2.0, json!({})),
            ]
        };
        store(&db, "first", (1..=5).flat_map(tiles));
        run(&db, "snapshot create v1").exits(0);

        run(
            &db,
            r#"ban --workload ["gemm",1] --config {"tile":8} --reason wrong"#,
        )
        .exits(0);
        let failure = |time| timing(2, 8, 0.0, json!({"error_no": 4, "timestamp": 4e9 + time}));
        store(&db, "failures", [failure(1.0), failure(2.0)]);
        store(&db, "edited", [timing(3, 8, 5.0, json!({"code": "v2"}))]);
        run(&db, r#"retract --workload ["gemm",4] --reason junk"#).exits(0);
        store(&db, "lucky", [timing(5, 32, 0.1, json!({}))]);
        run(&db, "retract --source lucky --reason junk").exits(0);
        run(&db, "devices alias desk i7").exits(0);

        let (mut rows, summary) = compare(&db, "at v1 latest");
        rows.sort_by_key(|row| row["workload"][1].as_u64());
        let wanted = json!([
            [1, "slower", 1.0, 2.0, true],
            [2, "slower", 1.0, 2.0, true],
            [3, "slower", 1.0, 5.0, false],
            [4, "only_before", 1.0, null, false],
            [5, "same", 1.0, 1.0, false],
        ]);
        assert_eq!(columns(&rows, &BRIEF), wanted);
        assert_eq!(summary["before_revision"], 1);
        assert_says(&run(&db, "compare at v1 latest"), "differ in their code");
    }
}

#[tokio::test]
async fn times_of_other_devices_or_targets_are_paired_only_between_devices() {
    for db in Db::on_both_engines().await {
        let on = |code: &str, label: &str, target: &str, cost| {
            timing(
                1,
                8,
                cost,
                json!({"code": code, "label": label, "target": target}),
            )
        };
        let wide = "llvm -mcpu=skylake-avx512";
        let records = [
            on("v1", "i7", "llvm", 1.0),
            on("v1", "i7", wide, 0.5),
            on("v1", "pi", "llvm -mcpu=cortex-a72", 8.0),
            on("v2", "i7", r#"{"kind": "llvm"}"#, 3.0),
            on("v2", "pi", "llvm -mcpu=cortex-a72", 4.0),
            on("v2", "xeon", wide, 0.25),
        ];
        store(&db, "all", records);

        let brief = ["/before_winner/device", "/after_winner/device", "/ratio"];
        let wanted = json!([
            ["i7", "i7", 3.0],
            ["pi", "pi", 0.5],
            ["i7", null, null],
            [null, "xeon", null]
        ]);
        assert_eq!(columns(&compare(&db, "code v1 v2").0, &brief), wanted);

        // With no target in common, each device's fastest stands for it.
        let (rows, _) = compare(&db, "device I7 pi --code v1");
        assert_eq!(columns(&rows, &brief), json!([["i7", "pi", 16.0]]));
        let table = run(&db, "compare device i7 pi --code v1");
        assert_says(&table, "another target or toolchain");
    }
}

#[tokio::test]
async fn a_file_has_all_its_entries_whichever_file_stored_them() {
    for db in Db::on_both_engines().await {
        let shared = timing(1, 8, 1.0, json!({}));
        store(
            &db,
            "old/a.log",
            [shared.clone(), timing(2, 8, 1.0, json!({}))],
        );
        store(
            &db,
            "new/a.log",
            [shared.clone(), timing(2, 8, 2.0, json!({}))],
        );
        store(&db, "copy.log", [shared]);

        let wanted = json!([[2, "slower", 1.0, 2.0, false], [1, "same", 1.0, 1.0, false]]);
        for sides in ["old/a.log new/a.log", "old new"] {
            let (rows, _) = compare(&db, &format!("source {sides}"));
            assert_eq!(columns(&rows, &BRIEF), wanted);
        }
        assert_eq!(compare(&db, "source copy.log new").1["compared"], 1);
        assert_says(
            &run(&db, "compare source a.log new").exits(1),
            "fits 2 sources",
        );
    }
}

#[tokio::test]
async fn a_suite_chooses_the_workloads_and_weighs_them() {
    for db in Db::on_both_engines().await {
        store(
            &db,
            "old",
            (1..=3).map(|size| timing(size, 8, 1.0, under("a"))),
        );
        let new = [(1, 2.0), (2, 0.5), (3, 9.0)];
        store(
            &db,
            "new",
            new.map(|(size, cost)| timing(size, 8, cost, under("b"))),
        );
        let entries = [(1, 3), (2, 1)].map(|(size, count)| {
            json!({"workload": ["gemm", size], "tuner": "mine", "count": count}).to_string()
        });
        db.write("net.jsonl", entries.join("\n"));
        run(&db, "suite create net --file net.jsonl").exits(0);

        let (rows, summary) = compare(&db, "toolchain a b --suite net");
        assert_eq!(
            columns(&rows, &["/workload/1", "/count"]),
            json!([[1, 3], [2, 1]])
        );
        assert_near(&summary["ratio"], 2.0_f64.sqrt());
        let totals = values(&summary, &["/total_before", "/total_after"]);
        assert_eq!(totals, json!([4.0, 6.5]));
    }
}

/// More workloads than one page holds, with small places and a large one.
#[tokio::test]
async fn each_side_has_the_winners_that_lookups_get_under_every_rank() {
    const WORKLOADS: u64 = 1100;
    for db in Db::on_both_engines().await {
        let mut random = fastrand::Rng::with_seed(18);
        for round in 1..=3 {
            let mut records = Vec::new();
            for size in 0..WORKLOADS {
                let trials = if size == 0 { 150 } else { random.u64(0..5) };
                for _ in 0..trials {
                    let others = json!({
                        "toolchain": if round == 3 && size % 2 == 0 { "b" } else { "a" },
                        "error_no": u64::from(random.u8(0..5) == 0),
                        "timestamp": round * 100_000 + records.len(),
                    });
                    let cost = 1.0 + random.f64() / 10.0;
                    records.push(timing(size, random.u64(0..2), cost, others));
                }
            }
            store(&db, &format!("round-{round}"), records);
        }
        run(&db, "retract --source round-1 --until 101000 --reason junk").exits(0);

        let query = |size| json!({"workload": ["gemm", size], "device": "i7"});
        let queries = Vec::from_iter((0..WORKLOADS).map(query));
        for rank in ["lowest", "median", "stable"] {
            let (rows, _) = compare(&db, &format!("at 2 4 --rank {rank}"));
            for (side, at) in [("before", "2"), ("after", "4")] {
                let answers = db.best_of(&queries, &["--rank", rank, "--at", at]);
                let wanted = by_record(&answers, "/record/id", |answer| {
                    let cost = answer["median_cost"].as_f64();
                    let cost = cost.or(answer["record"]["mean_cost"].as_f64());
                    json!([cost, answer["measurements"]])
                });
                let found = by_record(&rows, &format!("/{side}_winner/record_id"), |row| {
                    json!([row[side], row[format!("{side}_winner")]["measurements"]])
                });
                assert!(wanted.len() > 900);
                assert!(found == wanted, "{rank}, {side}");
            }
        }
    }
}

fn by_record(
    lines: &[Value],
    id_pointer: &str,
    facts: impl Fn(&Value) -> Value,
) -> HashMap<String, Value> {
    let entry = |line: &Value| Some((line.pointer(id_pointer)?.to_string(), facts(line)));
    lines.iter().filter_map(entry).collect()
}

#[test]
fn a_suite_counts_a_workload_that_is_stored_only_in_sglangs_spelling() {
    let db = Db::new();
    let key = json!(["N=64,K=64,dtype=fp8_w8a8,block_shape=[128, 128]", 1]);
    let on = |device, cost| {
        timing(
            1,
            8,
            cost,
            json!({"tuner": "vllm_moe", "key": key, "label": device}),
        )
    };
    store(&db, "both", [on("a", 1.0), on("b", 2.0)]);
    db.write(
        "net.jsonl",
        json!({"workload": key, "count": 50}).to_string(),
    );
    run(&db, "suite create net --file net.jsonl").exits(0);

    let (rows, _) = compare(&db, "device a b --suite net");
    assert_eq!(columns(&rows, &["/count"]), json!([[50]]));
}

#[test]
fn two_spellings_of_one_device_are_not_compared() {
    let db = Db::new();
    store(&db, "one", [timing(1, 8, 1.0, json!({}))]);
    let refused = run(&db, "compare device i7 I7 --check").exits(1);
    assert_says(&refused, "the same as the first side");
}
