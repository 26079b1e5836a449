//! An export of winners agrees with `best`, and nothing wrong is written without a word.

use serde_json::json;

use super::{sources::log_line, *};
use crate::{support::*, v1 as pb};

fn import_on(db: &Db, device: &str, lines: &str, flags: &[&str]) {
    let path = db.write(&format!("{device}{}.log", flags.concat()), lines);
    db.import(&[&[path.as_str(), "--device", device], flags].concat());
}

fn export(db: &Db, format: &str, flags: &[&str]) -> Ran {
    db.run(&[&["export", "--format", format], flags].concat())
}

#[track_caller]
fn assert_warns(ran: &Ran, part: &str) {
    assert!(ran.stderr.contains(part), "{ran:?}");
}

#[test]
fn the_rank_chooses_the_winner_and_implies_best() {
    let db = Db::new();
    let timing = |tile: u32, cost: f64, timestamp: u32| {
        let line = json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm"], "label": "box",
            "config": tile, "costs": [cost], "timestamp": timestamp,
        });
        format!("{line}\n")
    };
    let timings = [
        (1, 0.1),
        (1, 3.0),
        (1, 3.0),
        (2, 2.0),
        (2, 2.0),
        (2, 2.0),
        (3, 1.0),
    ];
    let lines = (1..)
        .zip(timings)
        .map(|(at, (tile, cost))| timing(tile, cost, at));
    db.import(&[&db.write("a.jsonl", lines.collect::<String>())]);

    for (rank, tile) in [("lowest", 1), ("median", 3), ("stable", 2)] {
        let written = export(&db, "tunedb", &["--best", "--rank", rank]).one();
        let answer = db.json(&["best", "--workload", r#"["gemm"]"#, "--rank", rank]);
        assert_eq!(written["config"], tile, "{rank}");
        assert_eq!(answer.one()["record"]["config"], tile, "{rank}");
    }
    for (flags, tile) in [(["--rank", "median"], 3), (["--policy", "own"], 1)] {
        assert_eq!(export(&db, "tunedb", &flags).one()["config"], tile);
    }
    let for_nothing = export(&db, "tunedb", &["--best", "--policy", "closest"]);
    assert_warns(&for_nothing.exits(1), "needs the device");
}

#[test]
fn winners_are_of_the_last_code_unless_the_policy_is_tvms() {
    let db = Db::new();
    let [fast, slow] = [1, 2].map(|number| log_line("llvm", number));
    import_on(&db, "box", &fast, &["--code", "old"]);
    import_on(&db, "box", &slow, &["--code", "new"]);

    let own = export(&db, "autotvm", &["--best"]);
    assert_eq!(own.stdout, slow);
    assert_warns(&own, "1 of the last of several codes");
    assert_eq!(exported(&db, "autotvm", &["--best", "--code", "old"]), fast);
    assert_eq!(
        exported(&db, "autotvm", &["--best", "--policy", "tvm"]),
        fast
    );
    assert_warns(
        &export(&db, "autotvm", &[]),
        r#"codes apart ("old", "new")"#,
    );
}

#[test]
fn policy_tvm_keeps_the_fastest_of_each_model_and_key() {
    let db = Db::new();
    let t4 = log_line("cuda -model=t4", 5);
    let a100 = log_line("cuda -model=a100", 3);
    db.import(&[&db.write("a.log", format!("{t4}{a100}{}", log_line("cuda", 4)))]);

    let flags = ["--best", "--policy", "tvm"];
    assert_eq!(exported(&db, "autotvm", &flags), format!("{t4}{a100}"));
    for (target, wanted) in [("cuda -model=t4", &t4), ("cuda -model=v100", &a100)] {
        let flags = [&flags[..], &["--target", target]].concat();
        assert_eq!(exported(&db, "autotvm", &flags), *wanted);
    }
}

#[tokio::test]
async fn policy_closest_writes_a_file_for_the_device_that_was_asked_for() {
    let name = |device: &str| format!("E=8,N=64,device_name={device}.json");
    let config = |block: u32| json!({"BLOCK_SIZE_M": block});
    for db in Db::on_both_engines().await {
        let donor = json!({"triton_version": "3.1.0", "1": config(16), "8": config(32)});
        let own = json!({"triton_version": "3.5.0", "8": config(64)});
        db.import(&[&db.write(&name("NVIDIA_H100"), donor.to_string())]);
        db.import(&[&db.write(&name("NVIDIA_H200"), own.to_string())]);

        let export_for = |device: &str| {
            let flags = [
                "--best", "--policy", "closest", "--device", device, "-o", "out/",
            ];
            export(&db, "vllm_moe", &flags).exits(0)
        };
        let written = |device: &str| -> Value {
            serde_json::from_str(&read(db.path("out").join(name(device)))).unwrap()
        };
        let ran = export_for("nvidia h200");
        assert_warns(&ran, "1 of the 2 configs are borrowed, from NVIDIA_H100");
        assert_eq!(
            written("NVIDIA_H200"),
            json!({"1": config(16), "8": config(64)})
        );

        let ran = export_for("NVIDIA H20");
        assert_warns(&ran, "2 of the 2 configs are borrowed");
        assert_warns(&ran, "no record has the device");
        assert_eq!(written("NVIDIA_H20")["1"], config(16));
    }
}

#[test]
fn devices_that_a_file_cannot_tell_apart_are_named() {
    let db = Db::new();
    let by_model = log_line("cuda -model=t4", 1) + &log_line("cuda -model=a100", 2);
    db.import(&[&db.write("gpus.log", by_model)]);
    import_on(&db, "epyc", &log_line("llvm", 3), &[]);
    assert!(!export(&db, "autotvm", &[]).stderr.contains("warning"));

    import_on(&db, "xeon", &log_line("llvm -mcpu=skylake-avx512", 4), &[]);
    let mixed = export(&db, "autotvm", &["--best"]).exits(0);
    assert_warns(&mixed, r#"devices apart ("epyc", "xeon")"#);
    assert_warns(&mixed, "--device");
    for (format, flags) in [("autotvm", &["--device", "xeon"][..]), ("tunedb", &[])] {
        assert!(!export(&db, format, flags).stderr.contains("warning"));
    }

    let config = json_lines(&log_line("llvm", 4))[0]["config"].to_string();
    db.run(&[
        "ban", "--name", "matmul", "--config", &config, "--reason", "wrong",
    ])
    .exits(0);
    let banned = export(&db, "autotvm", &["--device", "xeon"]);
    assert_warns(&banned, "1 of the records have a banned config");
}

#[tokio::test]
async fn a_device_that_no_record_has_is_an_error_and_leaves_the_file() {
    for db in Db::on_both_engines().await {
        import_on(&db, "jetson-nano", &log_line("cuda", 1), &[]);
        let out = db.write("best.log", "shipped");
        for flags in [
            &["--device", "jetson-nnao"][..],
            &["--device", "jetson", "--best"],
            &["--target", "cuda -model=jetson-nnao"],
        ] {
            let ran = export(&db, "autotvm", &[flags, &["-o", &out]].concat());
            assert_warns(&ran.exits(1), r#"the nearest are ["jetson-nano"]"#);
            assert_eq!(read(&out), "shipped");
        }
        let empty = export(
            &db,
            "autotvm",
            &["--device", "Jetson-Nano", "--name", "conv"],
        );
        assert_warns(&empty.exits(0), "the file is empty");

        let server = db.serve(&[]).await;
        let request = pb::ExportLogRequest {
            format: "autotvm".into(),
            filter: Some(pb::RecordFilter {
                device: "nano".into(),
                ..Default::default()
            }),
            ..Default::default()
        };
        let ranked = pb::ExportLogRequest {
            rank: pb::Rank::Median.into(),
            ..request.clone()
        };
        for (request, code) in [
            (request, tonic::Code::NotFound),
            (ranked, tonic::Code::InvalidArgument),
        ] {
            let refusal = server.records().export_log(request).await.unwrap_err();
            assert_eq!(refusal.code(), code);
        }
    }
}
