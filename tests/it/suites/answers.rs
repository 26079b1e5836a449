//! `suite show`, and a suite as a filter.

use tonic::Code;

use super::*;
use crate::v1::{self as pb, suite_service_client::SuiteServiceClient};

#[tokio::test]
async fn it_gives_bests_answers_and_says_what_the_total_leaves_out() {
    for db in Db::on_both_engines().await {
        partly_tuned(&db);

        let (lines, totals) = show(&db, "net", &["--device", "a"]);
        assert_eq!(column(&lines, "count"), json!([3, 2, 1, 1, 7]));
        assert_eq!(column(&lines, "cost"), json!([0.25, 0.5, null, null, null]));
        let wanted = json!({"tuned": 3, "untuned": 2, "untimed": 1, "borrowed": 0,
                            "total_cost": 1.75, "complete": false, "revision": 1});
        assert_eq!(totals, wanted);
        let table = db.run(&["suite", "show", "net", "--device", "a"]).exits(0);
        let last_line = table.stdout.lines().last().unwrap();
        assert_eq!(
            last_line,
            "3 tuned, 2 untuned; partial total 1.750 s, without 2 untuned and 1 untimed of 5 \
             workloads"
        );
        assert_eq!(db.json(&["misses"]).stdout, "");

        let answers = db.best_of(&lines, &["--device", "a"]);
        for member in ["found", "record", "miss", "caveats", "margin"] {
            assert_eq!(column(&lines, member), column(&answers, member), "{member}");
        }
    }
}

#[test]
fn check_fails_until_every_workload_is_tuned() {
    let db = Db::new();
    create(&db, "net", &[entry(1, 2)]);
    create(&db, "empty", &[]);
    let check = |name| db.run(&["suite", "show", name, "--device", "a", "--check"]);
    check("net").exits(3);
    assert_eq!(show(&db, "net", &[]).1["total_cost"], Value::Null);

    import(&db, &[record(1, "a", 8, Some(0.5))]);
    let passed = check("net").exits(0);
    assert!(passed.stdout.ends_with("; total 1.000 s\n"), "{passed:?}");
    check("empty").exits(3);
}

#[test]
fn rank_policy_and_revision_decide_as_they_do_for_best() {
    let db = Db::new();
    create(&db, "net", &[entry(1, 2)]);
    import(&db, &[record(1, "a", 8, Some(4.0))]);
    let later = [1.0, 3.0].map(|cost| record(1, "a", 8, Some(cost)));
    import(&db, &later);

    let total = |flags: &[&str]| show(&db, "net", flags).1["total_cost"].clone();
    assert_eq!(total(&["--device", "a"]), 2.0);
    assert_eq!(total(&["--device", "a", "--rank", "median"]), 6.0);
    assert_eq!(total(&["--device", "a", "--at", "1"]), 8.0);
    assert_eq!(total(&["--device", "a", "--toolchain", "x"]), Value::Null);
    assert_eq!(total(&["--device", "b"]), Value::Null);
    let (_, borrowing) = show(&db, "net", &["--device", "b", "--policy", "closest"]);
    assert_eq!(borrowing["borrowed"], 1);
}

#[test]
fn an_entrys_target_and_code_hold_unless_the_query_names_others() {
    let db = Db::new();
    let tuned = |target, code, cost| {
        let mut line = record(1, "a", 8, Some(cost));
        (line["target"], line["code"]) = (json!(target), json!(code));
        line
    };
    let records = [
        tuned("llvm", "v1", 1.0),
        tuned("cuda", "v1", 2.0),
        tuned("cuda", "v2", 3.0),
    ];
    import(&db, &records);
    let mut listed = entry(1, 1);
    (listed["target"], listed["code"]) = (json!("cuda"), json!("v1"));
    create(&db, "net", &[listed]);

    let total = |flags: &[&str]| {
        let (_, totals) = show(&db, "net", &[&["--device", "a"], flags].concat());
        totals["total_cost"].clone()
    };
    assert_eq!(total(&[]), 2.0);
    assert_eq!(total(&["--target", "llvm"]), 1.0);
    assert_eq!(total(&["--code", "v2"]), 3.0);
}

/// The sizes of the workloads in an export.
fn exported_sizes(db: &Db, flags: &[&str]) -> Vec<u64> {
    let export = db.run(&[&["export", "--format", "tunedb"], flags].concat());
    let records = export.exits(0).lines();
    let sizes = records.iter().map(|line| line["key"][1].as_u64().unwrap());
    sizes.collect()
}

#[test]
fn an_export_for_a_device_warns_of_what_is_untuned_there() {
    let db = Db::new();
    partly_tuned(&db);
    create(&db, "whole", &[entry(1, 2)]);
    let warnings = |suite| {
        let flags = ["--format", "tunedb", "--suite", suite, "--device", "a"];
        db.run(&[&["export"], &flags[..]].concat()).exits(0).stderr
    };

    assert!(warnings("net").contains("a has no best config for 2 of the suite's 5 workloads"));
    assert!(!warnings("whole").contains("warning"));
    assert_eq!(db.json(&["misses"]).stdout, "");
}

#[tokio::test]
async fn as_a_filter_it_chooses_its_workloads_and_an_empty_one_nothing() {
    for db in Db::on_both_engines().await {
        partly_tuned(&db);
        create(&db, "empty", &[]);

        assert_eq!(exported_sizes(&db, &["--suite", "net"]), [1, 1, 2, 3, 4]);
        let shipped = exported_sizes(&db, &["--suite", "net", "--best", "--device", "a"]);
        assert_eq!(shipped, [1, 2, 3]);
        for (key, records) in [(r#"["gemm", 1]"#, 2), (r#"["gemm", 9]"#, 0)] {
            let listed = db.json(&["records", "--suite", "net", "--workload", key]);
            assert_eq!(listed.lines().len(), records, "{key}");
        }

        assert!(exported_sizes(&db, &["--suite", "empty"]).is_empty());
        db.run(&["retract", "--suite", "empty", "--reason", "none"]);
        db.run(&["retract", "--suite", "", "--reason", "x"])
            .exits(2);
        db.run(&["retract", "--suite", " ", "--reason", "x"])
            .exits(1);
        assert_eq!(exported_sizes(&db, &[]).len(), 6);
        db.run(&["retract", "--suite", "net", "--reason", "noisy"])
            .exits(0);
        assert_eq!(exported_sizes(&db, &[]), [9]);
    }
}

#[tokio::test]
async fn an_entry_finds_the_records_that_arrive_later_under_any_spelling_that_best_takes() {
    for db in Db::on_both_engines().await {
        let entries = [
            json!({"workload": ["gemm", 1.0]}),
            json!({"workload": ["gemm", 2], "tuner": "mine"}),
            json!({"workload": ["gemm", 3], "tuner": "mine", "variant": "v1"}),
            json!({"workload": ["gemm", 4], "tuner": "yours"}),
            json!({"workload": ["gemm", [5]], "tuner": "mine"}),
            json!({"workload": ["gemm", [6]], "tuner": "auto_scheduler"}),
        ];
        create(&db, "net", &entries);
        let mut records = [1, 2, 3, 4, 5, 6].map(|size| record(size, "a", 8, Some(1.0)));
        records[1]["variant"] = json!("v2");
        records[2]["variant"] = json!("v2");
        records[5]["tuner"] = json!("auto_scheduler");
        import(&db, &records);

        let (lines, _) = show(&db, "net", &["--device", "a"]);
        let found = json!([true, true, false, false, false, true]);
        assert_eq!(column(&lines, "found"), found);
        assert_eq!(lines[0]["workload_id"], lines[0]["record"]["workload_id"]);
        assert_eq!(exported_sizes(&db, &["--suite", "net"]), [1, 2, 6]);
    }
}

#[test]
fn an_unknown_suite_is_an_error_that_names_near_ones_and_leaves_the_file() {
    let db = Db::new();
    partly_tuned(&db);
    let shipped = db.write("shipped.jsonl", "as it was");
    let commands: [&[&str]; 5] = [
        &["suite", "show", "nett"],
        &["suite", "delete", "nett"],
        &["records", "--suite", "nett"],
        &["jobs", "create", "--suite", "nett"],
        &[
            "export", "--suite", "nett", "--format", "tunedb", "-o", &shipped,
        ],
    ];
    for command in commands {
        let words = r#"there is none named "nett"; the nearest are ["net"]"#;
        assert_says(&db.run(command).exits(1), words);
    }
    assert_eq!(std::fs::read_to_string(shipped).unwrap(), "as it was");
}

#[tokio::test]
async fn the_last_page_has_the_totals_of_all_and_a_replacement_is_noticed() {
    for db in Db::on_both_engines().await {
        let records = (1..=1200).map(|size| record(size, "a", 8, Some(0.5)));
        import(&db, &records.collect_vec());
        let entries = (1..=1300).map(|size| entry(size, 2)).collect_vec();
        create(&db, "net", &entries);

        let (lines, totals) = show(&db, "net", &["--device", "a"]);
        assert_eq!(column(&lines, "workload"), column(&entries, "workload"));
        assert_eq!(totals["untuned"], 100);
        assert_eq!(totals["total_cost"], 1200.0);
        assert_eq!(exported_sizes(&db, &["--suite", "net"]).len(), 1200);

        let server = db.serve(&[]).await;
        let mut suites = SuiteServiceClient::new(server.channel.clone());
        let mut request = pb::GetSuiteRequest {
            name: "net".into(),
            ..Default::default()
        };
        let first = suites.get_suite(request.clone()).await.unwrap();
        let first = first.into_inner();
        assert_eq!((first.answers.len(), first.totals), (100, None));
        create(&db, "net", &entries[1..]);
        request.page_token = first.next_page_token;
        let refusal = suites.get_suite(request).await.unwrap_err();
        assert_eq!(refusal.code(), Code::FailedPrecondition);
    }
}
