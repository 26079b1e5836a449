//! Parts of names in filters, filters that fit nothing, and the command that a miss offers.

use serde_json::json;

use super::{assert_says, run, store, timing, under};
use crate::support::*;

fn count(db: &Db, filters: &str) -> usize {
    run(db, &format!("records {filters} --json"))
        .exits(0)
        .lines()
        .len()
}

#[tokio::test]
async fn the_last_parts_of_a_folder_choose_it_from_anywhere() {
    for db in Db::on_both_engines().await {
        let files = [
            "x/conv/a",
            "x/conv/deep/b",
            "x/deconv/a",
            "x/gemm/a",
            "y/gemm/a",
        ];
        for (size, file) in (1..).zip(files) {
            store(
                &db,
                &format!("data/{file}"),
                [timing(size, 8, 1.0, json!({}))],
            );
        }
        for (source, records) in [
            ("conv", 2),
            ("conv/", 2),
            ("x/conv", 2),
            ("gemm", 2),
            ("onv", 0),
        ] {
            assert_eq!(
                count(&db, &format!("--source {source}")),
                records,
                "{source}"
            );
        }

        let ambiguous = run(&db, "retract --source gemm --reason junk").exits(1);
        assert_says(&ambiguous, "fits 2 sources");
        let retracted = run(&db, "retract --source conv --reason junk --json").exits(0);
        assert_eq!(retracted.one()["retracted"], 2);
    }
}

#[test]
fn a_change_whose_filter_fits_nothing_is_a_miss_but_a_repeat_is_not() {
    let db = Db::new();
    store(&db, "logs/board.log", [timing(1, 8, 1.0, json!({}))]);
    for command in ["relabel --device pi", "retract --reason junk", "restore"] {
        let mistyped = run(&db, &format!("{command} --source baord.log")).exits(3);
        assert_says(&mistyped, r#"the nearest are "board.log""#);
        for _ in 0..2 {
            run(&db, &format!("{command} --source board.log")).exits(0);
        }
    }
    assert_says(
        &run(&db, "records --device po").exits(0),
        r#"the nearest are "pi""#,
    );
}

#[tokio::test]
async fn a_part_names_a_toolchain_in_a_filter_but_not_in_a_lookup_or_a_purge() {
    for db in Db::on_both_engines().await {
        let on_pi = json!({"toolchain": "torch=2.10,blas=6.0", "label": "pi"});
        let records = [
            timing(1, 8, 1.0, under("torch=2.10,blas=4.3")),
            timing(1, 8, 2.0, under("torch=2.9,blas=4.3")),
            timing(1, 8, 3.0, under("torch=2.9")),
            timing(1, 8, 4.0, on_pi),
        ];
        store(&db, "all", records);
        assert_eq!(count(&db, "--toolchain 2.9,blas"), 1);
        assert_eq!(count(&db, "--toolchain 2.1"), 0);
        assert_eq!(count(&db, "--toolchain 2.10 --device pi"), 1);
        assert_says(
            &run(&db, "records --toolchain 2.10").exits(1),
            "fits 2 toolchains",
        );
        let exported = run(&db, "export --format tunedb --toolchain blas=6").exits(0);
        assert_eq!(exported.lines().len(), 1);

        // A whole name never stands for a longer one, even when it has no record left.
        for wanted in [1, 0] {
            let retracted = run(&db, "retract --toolchain torch=2.9 --reason junk --json");
            assert_eq!(retracted.exits(0).one()["retracted"], wanted);
        }
        run(&db, "purge --older-than 0s --toolchain blas=6").exits(1);

        let best = r#"best --workload ["gemm",1] --device i7 --json"#;
        run(&db, &format!("{best} --toolchain 2.10")).exits(3);
        let answer = run(&db, &format!("{best} --toolchain-like 2.10"))
            .exits(0)
            .one();
        assert_eq!(answer["record"]["toolchain"], "torch=2.10,blas=4.3");
    }
}

#[test]
fn a_miss_offers_to_label_only_records_that_may_be_the_devices() {
    let db = Db::new();
    let (wide, arm) = ("llvm -mcpu=skylake-avx512", "llvm -mcpu=cortex-a72");
    let unlabelled = |size, target| timing(size, 8, 1.0, json!({"label": "", "target": target}));
    store(&db, "mixed", [unlabelled(1, wide), unlabelled(2, arm)]);
    let reason = |target: &str| {
        let query = json!({"workload": ["gemm", 1], "device": "board", "target": target});
        db.best_of(&[query], &[])[0]["reason"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    for target in ["", "llvm", arm, "llvm -mcpu=znver2"] {
        let reason = reason(target);
        assert!(
            !reason.contains("relabel") && reason.contains("avx512"),
            "{reason}"
        );
    }

    let reason = reason(wide);
    let (_, command) = reason.split_once("tunedb ").unwrap();
    let words = shlex::split(command).unwrap();
    let relabelled = db.json(&Vec::from_iter(words.iter().map(String::as_str)));
    assert_eq!(relabelled.exits(0).one()["relabelled"], 1);
}
