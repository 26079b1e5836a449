//! `suite create --file`.

use super::*;

fn id_of(db: &Db, size: u64) -> String {
    let workloads = db.json(&["workloads"]).lines();
    let workload = workloads.iter().find(|line| line["key"][1] == size);
    workload.unwrap()["id"].as_str().unwrap().into()
}

/// Each workload's size and count.
#[track_caller]
fn made_from(db: &Db, text: impl AsRef<[u8]>) -> Value {
    create_from(db, "made", text).exits(0);
    let (lines, _) = show(db, "made", &[]);
    let pair = |line: &Value| json!([line["workload"][1], line["count"]]);
    lines.iter().map(pair).collect()
}

#[tokio::test]
async fn it_takes_what_other_commands_print() {
    for db in Db::on_both_engines().await {
        partly_tuned(&db);
        let printed = |command: &[&str]| db.json(command).stdout;

        let each_once = json!([[1, 1], [2, 1], [3, 1], [4, 1], [9, 1]]);
        assert_eq!(made_from(&db, printed(&["workloads"])), each_once);
        // Size 1 has two trials.
        assert_eq!(made_from(&db, printed(&["records"])), each_once);
        let shown = printed(&["suite", "show", "net", "--device", "a"]);
        let net = json!([[1, 3], [2, 2], [3, 1], [4, 1], [5, 7]]);
        assert_eq!(made_from(&db, shown), net);

        db.best_of(&[entry(6, 1), entry(6, 1)], &["--device", "a"]);
        let misses = db.json(&["misses"]);
        assert_eq!(made_from(&db, &misses.stdout), json!([[6, 2]]));
        let missed_id = misses.one()["workload_id"].as_str().unwrap().to_owned();
        assert_eq!(made_from(&db, missed_id), json!([[6, 1]]));
    }
}

#[test]
fn ids_and_keys_may_be_mixed_and_repeats_add_up() {
    let db = Db::new();
    partly_tuned(&db);
    let (one, two) = (id_of(&db, 1), id_of(&db, 2));
    let lines = [
        "# a comment".into(),
        format!("{one} 3"),
        String::new(),
        ",".into(),
        two[..8].to_uppercase(),
        format!("\"{two}\",4"),
        json!({"Workload": ["gemm", 1], "Count": 2.0}).to_string(),
        json!({"workload": one}).to_string(),
    ];
    let wanted = json!([[1, 6], [2, 5]]);
    assert_eq!(made_from(&db, lines.join("\n")), wanted);
    let from_windows = format!("\u{feff}{}\r\n", lines.join("\r\n"));
    assert_eq!(made_from(&db, &from_windows), wanted);
    let utf16 = from_windows.encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(made_from(&db, utf16.collect_vec()), wanted);

    let mut piped = db.command(&["suite", "create", "piped", "--file", "-", "--json"]);
    assert_eq!(Ran::of(&mut piped, one.as_bytes()).one()["workloads"], 1);
}

#[test]
fn a_key_that_looks_like_an_id_stays_a_key_beside_its_id() {
    let db = Db::new();
    create(&db, "first", &[json!({"key": "1234", "tuner": "mine"})]);
    let shown = db.json(&["suite", "show", "first"]).stdout;
    create_from(&db, "second", &shown).exits(0);
    assert_eq!(db.json(&["suite", "show", "second"]).stdout, shown);
}

#[test]
fn a_bad_line_is_named_and_the_earlier_suite_stays() {
    let db = Db::new();
    partly_tuned(&db);
    let cases = [
        (r#"{"workload": [1], "count": 0}"#, "line 2: count: \"0\""),
        (r#"{"workload": [1], "count": 1.5}"#, "line 2: count"),
        (r#"{"workload": [1], "count": 1e13}"#, "line 2: count"),
        (r#"{"workload": [1], "tuner": 3}"#, "line 2: tuner: must be"),
        (r#"{"workload": [1], "target": "{"}"#, "line 2: target"),
        (r#"{"count": 2}"#, "line 2: workload: is required"),
        (r#"{"workload": ["gemm", "#, "line 2: not one JSON object"),
        ("gemm 64", "line 2: \"gemm 64\" is neither"),
        ("0123456789abcdef", "line 2: workload: none with this id"),
    ];
    for (line, words) in cases {
        let refused = create_from(&db, "net", format!("{}\n{line}\n", entry(1, 1)));
        assert_says(&refused.exits(1), words);
    }
    let prose = create_from(&db, "net", "Dear reader,\nthis is no list.\n");
    assert_says(&prose.exits(1), "it is no list of workloads");
    assert_eq!(db.json(&["suite", "list"]).one()["calls"], 14);
}

#[test]
fn a_tuners_own_file_gives_its_workloads_and_stores_no_record() {
    let db = Db::new();
    let files = [
        "autotvm/tuned.json.log",
        "auto-scheduler/tuned.json",
        "kernel-tuner/cpu-closed.json",
    ];
    for file in files.map(data) {
        db.run(&["suite", "create", "read", "--file", &file, "--replace"])
            .exits(0);
        assert_eq!(db.json(&["records", "--suite", "read"]).stdout, "");

        db.import(&[&file, "--device", "box"]);
        db.run(&[
            "suite",
            "create",
            "imported",
            "--source",
            &file,
            "--replace",
        ])
        .exits(0);
        assert_eq!(show(&db, "read", &[]), show(&db, "imported", &[]), "{file}");
    }
}

#[test]
fn a_list_of_untuned_shapes_gives_each_once_and_counts_no_miss() {
    let db = Db::new();
    let shapes = ["tn_8_8_8", "tn_16_8_8", "tn_8_8_8"];
    let rows = shapes.map(|shape| format!("GemmTunableOp_Half_TN,{shape}\n"));
    let file = db.write("tunableop_untuned0.csv", rows.concat());
    db.run(&["suite", "create", "net", "--file", &file])
        .exits(0);
    assert_eq!(db.json(&["misses"]).stdout, "");

    let results = "Validator,PT_VERSION,2.9.1\nGemmTunableOp_Half_TN,tn_8_8_8,Default,0.5\n";
    db.import(&[&db.write("results.csv", results), "--device", "box"]);
    let (lines, _) = show(&db, "net", &["--device", "box"]);
    assert_eq!(column(&lines, "count"), json!([1, 1]));
    assert_eq!(column(&lines, "found"), json!([true, false]));
}
