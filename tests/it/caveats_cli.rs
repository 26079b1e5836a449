//! What `best` and `watch` print of codes, ranks, caveats and margins, and what a batch warns of.

use serde_json::{Value, json};

use crate::support::*;

/// Under code `v1`, tile 8 has one lucky timing. Code `v2` was stored last, and timed once.
fn two_codes() -> Db {
    let db = Db::new();
    let trials = [
        ("v1", 8, 0.25),
        ("v1", 8, 2.0),
        ("v1", 8, 2.0),
        ("v1", 16, 1.0),
        ("v1", 16, 1.0),
        ("v1", 16, 1.0),
        ("v2", 32, 4.0),
        ("v2", 64, 5.0),
    ];
    let line = |(time, (code, tile, cost)): (u32, (&str, u64, f64))| {
        let record = json!({"tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "label": "i7",
                            "code": code, "config": {"tile": tile}, "costs": [cost],
                            "timestamp": time});
        format!("{record}\n")
    };
    db.import(&[&db.write(
        "trials.jsonl",
        (1..).zip(trials).map(line).collect::<String>(),
    )]);
    db
}

fn brief(answer: &Value) -> Value {
    let record = &answer["record"];
    json!([
        record["code"],
        record["config"]["tile"],
        answer["margin"],
        answer["caveats"]
    ])
}

#[test]
fn flags_and_lines_choose_a_code_and_a_rank() {
    let db = two_codes();
    let cases = [
        (
            json!({}),
            json!(["v2", 32, 0.25, ["other_code", "unconfirmed"]]),
        ),
        (json!({"code": "v1"}), json!(["v1", 8, 3.0, []])),
        (
            json!({"code": "v1", "rank": "stable"}),
            json!(["v1", 16, 1.0, []]),
        ),
        (json!({"code": "v3"}), json!([null, null, null, []])),
    ];
    for (mut query, wanted) in cases {
        let mut command = db.command(&["best", "--workload", GEMM, "--json"]);
        for (flag, value) in query.as_object().unwrap() {
            command.args([&format!("--{flag}"), value.as_str().unwrap()]);
        }
        assert_eq!(brief(&Ran::of(&mut command, b"").one()), wanted);

        query["workload"] = json!(["gemm", 64]);
        assert_eq!(brief(&db.best_of(&[query], &[])[0]), wanted);
    }
}

#[test]
fn tables_show_the_margin_and_the_caveats() {
    let db = two_codes();

    let single = db.run(&["best", "--workload", GEMM]).exits(0).stdout;
    for shown in ["other_code, unconfirmed", "25.0% over the runner-up", "v2"] {
        assert!(single.contains(shown), "{single}");
    }

    let batch = db.write("queries.jsonl", json!({"workload": GEMM}).to_string());
    let table = db.run(&["best", "--batch", &batch]).exits(0).stdout;
    assert!(
        table.contains("25.0%") && table.contains("other_code,unconfirmed"),
        "{table}"
    );
}

#[test]
fn a_batch_warns_once_for_each_flag_that_its_lines_override() {
    let db = two_codes();
    db.write("queries.jsonl", db.json(&["records"]).stdout);
    let warnings = |flags: &[&str]| {
        let ran = db.json(&[&["best", "--batch", "queries.jsonl"], flags].concat());
        ran.exits(0).stderr
    };

    assert_eq!(
        warnings(&["--device", "epyc", "--code", "v1"]),
        "warning: --device \"epyc\" is overridden by 8 lines; \
         queries.jsonl:1 has \"i7\", and is answered for that\n\
         warning: --code \"v1\" is overridden by 2 lines; \
         queries.jsonl:7 has \"v2\", and is answered for that\n"
    );
    // Another spelling overrides nothing, and nor does a line that leaves a flag alone.
    assert_eq!(
        warnings(&["--device", "I7", "--tuner", "Mine", "--rank", "median"]),
        ""
    );
}

#[test]
fn a_watch_takes_a_code_and_a_rank() {
    let db = two_codes();
    for (rank, tile) in [("lowest", 8), ("stable", 16)] {
        let flags = [
            "--after", "0", "--until", "1", "--code", "v1", "--rank", rank,
        ];
        let change = db.json(&[&["watch"], &flags[..]].concat()).exits(0).one();
        assert_eq!(change["code"], "v1");
        assert_eq!(change["record"]["config"]["tile"], tile);
    }
}

#[test]
fn a_batch_lines_key_of_hex_digits_is_no_id_beside_its_id() {
    let db = Db::new();
    db.import(&[&text(&repo("examples/gpus.log"))]);
    db.run(&[
        "best",
        "--workload",
        r#""b""#,
        "--tuner",
        "autotvm",
        "--device",
        "t4",
    ])
    .exits(3);
    let missed = db.json(&["misses"]).one();

    assert_eq!(db.best_of(&[missed], &[])[0]["miss"], "never_tried");
}
