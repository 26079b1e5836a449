//! The lists of sources, toolchains and workloads.

use serde_json::{Value, json};

use super::{assert_says, columns, run, store, timing, under};
use crate::{support::*, v1 as pb};

fn list(db: &Db, words: &str, pointers: &[&str]) -> Value {
    columns(
        &run(db, &format!("{words} --json")).exits(0).lines(),
        pointers,
    )
}

/// Three files, of which `c` has only a record that `a` stored first.
fn three_files(db: &Db) {
    let first = timing(1, 8, 2.0, under("cc-1"));
    let failed = json!({"toolchain": "cc-1", "error_no": 1, "label": "pi"});
    store(db, "a", [first.clone(), timing(2, 8, 0.0, failed)]);
    store(db, "b", [timing(1, 8, 1.0, json!({"label": ""}))]);
    store(db, "c", [first]);
}

#[tokio::test]
async fn sources_have_their_counts_at_any_revision_and_unlabelled_ones_are_marked() {
    let counts = ["/records", "/failures", "/unnamed", "/shared", "/devices"];
    for db in Db::on_both_engines().await {
        three_files(&db);
        let a = json!([2, 1, 0, 0, ["i7", "pi"]]);
        let b = json!([1, 0, 1, 0, []]);
        let c = json!([0, 0, 0, 1, ["i7"]]);
        assert_eq!(list(&db, "sources", &counts), json!([a, b, c]));
        assert_eq!(list(&db, "sources --source c", &counts), json!([c]));
        let unlabelled = list(&db, "sources --unnamed", &["/source"]);
        assert!(unlabelled[0][0].as_str().unwrap().ends_with("/b"));
        let table = run(&db, "sources").stdout;
        assert_eq!(table.matches("(unlabelled)").count(), 1, "{table}");

        run(&db, "relabel --source b --device m1").exits(0);
        run(&db, "retract --source a --reason junk").exits(0);
        assert_eq!(list(&db, "sources", &counts), json!([[1, 0, 0, 0, ["m1"]]]));
        assert_eq!(list(&db, "sources --at 3", &counts), json!([a, b, c]));
        assert_eq!(list(&db, "sources --at 1", &counts), json!([a]));
    }
}

#[tokio::test]
async fn toolchains_count_only_the_chosen_records() {
    let counts = ["/toolchain", "/records", "/workloads", "/devices"];
    for db in Db::on_both_engines().await {
        three_files(&db);
        run(&db, "retract --source b --reason junk").exits(0);
        let named = json!(["cc-1", 2, 2, ["i7", "pi"]]);
        let on_pi = json!(["cc-1", 1, 1, ["pi"]]);
        let cases = [
            ("--at 3", json!([[null, 1, 1, []], named])),
            ("--toolchain CC", json!([named])),
            ("--device pi", json!([on_pi])),
            ("--status failed", json!([on_pi])),
            ("--source b", json!([])),
            ("--source b --at 3", json!([[null, 1, 1, []]])),
        ];
        for (flags, wanted) in cases {
            assert_eq!(
                list(&db, &format!("toolchains {flags}"), &counts),
                wanted,
                "{flags}"
            );
        }
    }
}

#[tokio::test]
async fn every_source_and_toolchain_is_on_one_page() {
    const COUNT: usize = 1010;
    for db in Db::on_both_engines().await {
        for number in 0..COUNT {
            let record = timing(1, 8, 1.0, under(&format!("cc {number}")));
            db.write(&format!("logs/{number}.jsonl"), format!("{record}\n"));
        }
        run(&db, "import logs").exits(0);
        for (words, name) in [
            ("sources", "source"),
            ("sources --source logs", "source"),
            ("toolchains", "toolchain"),
            ("toolchains --toolchain cc", "toolchain"),
        ] {
            let lines = run(&db, &format!("{words} --json")).exits(0).lines();
            let counted = lines.iter().filter(|line| line["records"] == 1);
            let names = std::collections::HashSet::<_>::from_iter(counted.map(|line| &line[name]));
            assert_eq!((lines.len(), names.len()), (COUNT, COUNT), "{words}");
        }

        // The filter leaves only a source that sorts after a thousand others.
        let server = db.serve(&[]).await;
        let request = pb::ListSourcesRequest {
            filter: Some(pb::RecordFilter {
                toolchain: "cc 999".into(),
                ..Default::default()
            }),
            page_size: 1,
            ..Default::default()
        };
        let page = server
            .catalog()
            .list_sources(request)
            .await
            .unwrap()
            .into_inner();
        assert!(page.sources[0].name.ends_with("/999.jsonl"));
        assert_eq!(page.next_page_token, "");
    }
}

#[tokio::test]
async fn workloads_have_their_winners_time_and_only_the_table_is_cut_short() {
    for db in Db::on_both_engines().await {
        three_files(&db);
        store(
            &db,
            "more",
            (3..=120).map(|size| timing(size, 8, 4.0, json!({}))),
        );
        let best = ["/best_cost", "/best_device"];
        assert_eq!(
            list(&db, "workloads --limit 2", &best),
            json!([[1.0, null], [null, null]])
        );
        assert_eq!(
            list(&db, "workloads --limit 1 --device i7", &best),
            json!([[2.0, "i7"]])
        );
        run(
            &db,
            r#"ban --workload ["gemm",1] --config {"tile":8} --reason wrong"#,
        )
        .exits(0);
        assert_eq!(
            list(&db, "workloads --limit 1", &best),
            json!([[null, null]])
        );

        assert_eq!(db.json(&["workloads"]).lines().len(), 120);
        let table = run(&db, "workloads").exits(0);
        assert_eq!(table.stdout.matches("gemm").count(), 100);
        assert_says(&table, "--limit 0");
        assert_eq!(run(&db, "workloads --limit 120").stderr, "");
        assert_eq!(
            run(&db, "workloads --limit 0")
                .stdout
                .matches("4.000 s")
                .count(),
            118
        );
    }
}

#[test]
fn workloads_are_still_listed_at_a_revision_whose_records_are_purged() {
    let db = Db::new();
    store(&db, "junk", [timing(1, 8, 1.0, json!({}))]);
    run(&db, "retract --source junk --reason junk").exits(0);
    run(&db, "purge --retracted").exits(0);
    let listed = list(&db, "workloads --at 1", &["/records", "/best_cost"]);
    assert_eq!(listed, json!([[1, null]]));
}
