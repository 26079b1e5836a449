//! Which records a folder holds, and under which names.

use super::*;

#[test]
fn whole_folders_come_back_as_they_were() {
    for (name, format, label, files) in [
        ("cases/whole-folder", "vllm_moe", "NVIDIA_X100", 2),
        ("cases/whole-triton-cache", "triton", "gpu-a", 2),
        ("triton/autotune-made", "triton", "gpu-a", 3),
        ("triton/vllm-fused-moe", "vllm_moe", "", 31),
    ] {
        let Some(folder) = shared(&format!("data/{name}")) else {
            return;
        };
        let values = |folder: &Path| -> Vec<(String, Value)> {
            let parse = |file: String| serde_json::from_str(&file.replace("Infinity", "1e99"));
            let files = tree(folder).into_iter();
            files
                .map(|(path, file)| (path, parse(file).unwrap()))
                .collect()
        };
        let db = Db::new();
        let source = text(&folder);
        db.import(&[&source, "--device", label]);

        for flags in [["--device", label], ["--source", &source]] {
            let report = provision(&db, format, &flags);

            assert_eq!(values(&db.path("out")), values(&folder), "{name}");
            assert_eq!(report["files"].as_array().unwrap().len(), files, "{name}");
            fs::remove_dir_all(db.path("out")).unwrap();
        }
    }
}

#[tokio::test]
async fn the_tuner_picks_from_each_file_what_best_answers() {
    let at = |time: u32, trial: Value| with(trial, "timestamp", time);
    let under = |version: &str, trial: Value| with(trial, "toolchain", version);
    for db in Db::on_both_engines().await {
        let usual = |size| [trial(size, 16, 0.1), trial(size, 32, 0.2)];
        store(&db, (1..=5).flat_map(usual).map(|trial| at(1, trial)));
        ban(&db, 1, 16);
        store(
            &db,
            [
                at(2, trial(2, 16, FAILED)),
                at(3, trial(2, 16, FAILED)),
                at(2, under("triton 3.6", trial(3, 16, 0.3))),
                at(2, with(trial(4, 64, 0.9), "code", hash(44))),
                at(2, trial(5, 64, FAILED)),
                at(2, trial(6, 16, FAILED)),
            ],
        );

        let report = provision(&db, "triton", &[]);

        let expected: [(u32, u32, &[u64]); 5] = [
            (1, 1, &[32]),
            (2, 2, &[32]),
            (3, 3, &[32, 16]),
            (4, 44, &[64]),
            (5, 5, &[16, 32, 64]),
        ];
        assert_eq!(tree(db.path("out")).len(), expected.len());
        for (size, folder, blocks) in expected {
            assert_eq!(blocks_in(&db, &cache_path(folder)), blocks, "{size}");
            let workload = json!(["scan", size]).to_string();
            let best = db.json(&["best", "--workload", &workload]).one();
            assert_eq!(best["record"]["config"]["kwargs"]["BT"], blocks[0]);
        }
        assert_warns(&report, "2 records of earlier code");
        assert_warns(
            &report,
            "2 records are left out, since their configs are banned",
        );
    }
}

#[test]
fn a_source_comes_back_with_its_failures_and_its_banned_config() {
    let db = Db::new();
    store(
        &db,
        [trial(1, 16, 0.1), trial(1, 32, 0.2), trial(2, 16, FAILED)],
    );
    ban(&db, 1, 16);

    let report = provision(&db, "triton", &["--source", "file-1.jsonl"]);

    assert_eq!(blocks_in(&db, &cache_path(1)), [16, 32]);
    // A failure that came as fields names no hash folder.
    assert_eq!(blocks_in(&db, "scan.autotune.json"), [16]);
    assert_warns(&report, "1 of the records have a banned config");
}

#[tokio::test]
async fn a_rank_and_a_revision_choose_for_every_file() {
    for db in Db::on_both_engines().await {
        let timings = [(16, 0.1), (16, 0.8), (16, 0.9), (32, 0.5)];
        let of_size = |size| timings.map(|(block, seconds)| trial(size, block, seconds));
        store(&db, [1, 2].into_iter().flat_map(of_size));
        let revision = provision(&db, "triton", &[])["revision"].to_string();
        store(&db, [1, 2].map(|size| trial(size, 64, 0.01)));

        for (flags, blocks) in [
            (&[][..], &[64, 16, 32][..]),
            (&["--best"], &[64]),
            (&["--at", &revision], &[16, 32]),
            (&["--at", &revision, "--rank", "median"], &[32]),
            (&["--at", &revision, "--rank", "stable"], &[16]),
        ] {
            provision(&db, "triton", flags);
            for size in [1, 2] {
                assert_eq!(blocks_in(&db, &cache_path(size)), blocks, "{flags:?}");
            }
        }
    }
}

#[test]
fn a_file_whose_configs_are_all_banned_is_removed_and_other_old_files_stay() {
    let db = Db::new();
    store(&db, (1..=3).map(|size| trial(size, 16, 0.1)));
    provision(&db, "triton", &[]);
    ban(&db, 1, 16);
    db.run(&["retract", "--code", &hash(2), "--reason", "noisy"])
        .exits(0);

    let report = provision(&db, "triton", &[]);

    assert_eq!(report["removed"], json!([cache_path(1)]));
    let left = Vec::from_iter(tree(db.path("out")).into_keys());
    assert_eq!(left, [cache_path(2), cache_path(3)]);
    assert_eq!(provision(&db, "triton", &[])["removed"], json!([]));
}

#[test]
fn closest_also_removes_the_devices_banned_file_unless_another_device_lends() {
    let db = Db::new();
    store(&db, (1..=2).map(|size| trial(size, 16, 0.1)));
    store(&db, [with(trial(2, 32, 0.1), "label", "NVIDIA_A10")]);
    let flags = ["--policy", "closest", "--device", "NVIDIA_A100"];
    provision(&db, "triton", &flags);
    ban(&db, 1, 16);
    ban(&db, 2, 16);

    let report = provision(&db, "triton", &flags);

    assert_eq!(report["removed"], json!([cache_path(1)]));
    assert_eq!(blocks_in(&db, &cache_path(2)), [32]);
}

#[test]
fn two_devices_with_one_path_are_refused_and_nothing_is_written() {
    let db = Db::new();
    store(&db, (1..=3).map(|size| trial(size, 16, 0.1)));
    store(&db, [with(trial(1, 32, 0.1), "label", "NVIDIA_A10")]);

    let ran = db.run(&["export", "--format", "triton", "-o", "deep/out/"]);

    let error = ran.exits(1).stderr;
    assert!(error.contains(&cache_path(1)), "{error}");
    assert!(error.contains("choose one with --device"), "{error}");
    assert!(!db.path("deep").exists());
    provision(&db, "triton", &["--device", "NVIDIA_A10"]);
    assert_eq!(blocks_in(&db, &cache_path(1)), [32]);
}

#[test]
fn of_the_workloads_that_share_tritons_file_the_latest_has_it() {
    let db = Db::new();
    let at_length = |length: u32, block| {
        let key = json!(["scan", 1, {"length": length}]);
        with(trial(1, block, 0.1), "key", key)
    };
    store(
        &db,
        [at_length(512, 16), at_length(2048, 64), at_length(1024, 32)],
    );

    let report = provision(&db, "triton", &[]);

    assert_eq!(blocks_in(&db, &cache_path(1)), [32]);
    assert_warns(&report, "it holds the latest");
    assert_eq!(report["records"], 1);
}

#[test]
fn names_that_differ_only_in_case_are_both_written_with_a_warning() {
    let db = Db::new();
    let named = |kernel: &str| with(trial(1, 16, 0.1), "key", json!([kernel, 1]));
    store(&db, [named("scan"), named("Scan")]);

    let report = provision(&db, "triton", &[]);

    assert_eq!(tree(db.path("out")).len(), 2);
    assert_warns(&report, "only in letter case");
}

#[test]
fn a_stored_name_does_not_lead_out_of_the_folder() {
    let db = Db::new();
    let named = |kernel: &str| with(trial(1, 16, 0.1), "key", json!([kernel, 1]));
    store(&db, [named("../../up"), with(named("/root"), "code", "..")]);

    provision(&db, "triton", &[]);

    let written = Vec::from_iter(tree(db.path("out")).into_keys());
    let under_hash = format!("{}/.._.._up.autotune.json", hash(1));
    assert_eq!(written, [under_hash, "_root.autotune.json".into()]);
}

#[tokio::test]
async fn closest_lists_each_file_that_borrows_and_its_donor() {
    let name = |n: u32, device: &str| format!("E=8,N={n},device_name={device}.json");
    let config = |block: u32| json!({"BLOCK_SIZE_M": block});
    for db in Db::on_both_engines().await {
        let both = json!({"1": config(16), "8": config(32)});
        for (version, n, device, file) in [
            ("3_1_0", 64, "NVIDIA_H100", both.clone()),
            ("3_2_0", 128, "NVIDIA_H100", both.clone()),
            ("3_4_0", 128, "NVIDIA_H20", json!({"8": config(64)})),
            ("3_5_1", 256, "NVIDIA_H20", both.clone()),
            ("3_5_1", 512, "AMD_Instinct_MI300X", both.clone()),
        ] {
            let path = format!("in/triton_{version}/{}", name(n, device));
            db.import(&[&db.write(&path, file.to_string())]);
        }
        let flags = ["--policy", "closest", "--device", "NVIDIA H20"];

        let report = provision(&db, "vllm_moe", &flags);

        let mixed = json!({"1": config(16), "8": config(64)});
        let lent = |records: u32| json!([{"device": "NVIDIA_H100", "records": records}]);
        let expected = [
            ("3_1_0", 64, &both, lent(2)),
            ("3_4_0", 128, &mixed, lent(1)),
            ("3_5_1", 256, &both, json!([])),
        ];
        let files = report["files"].as_array().unwrap();
        assert_eq!(files.len(), expected.len(), "{report}");
        for (file, (version, n, table, borrowed)) in files.iter().zip(expected) {
            let path = file["path"].as_str().unwrap();
            let ending = format!("triton_{version}/{}", name(n, "NVIDIA_H20"));
            assert!(path.ends_with(&ending), "{path}");
            assert_eq!(
                json_lines(&read(db.path("out").join(path)).replace('\n', ""))[0],
                *table
            );
            assert_eq!(file["borrowed"], borrowed);
        }
        let export = ["export", "--format", "vllm_moe", "-o", "out/"];
        let listed = db.run(&[&export[..], &flags].concat()).exits(0).stderr;
        let line = format!("{}: 2 configs from NVIDIA_H100\n", name(64, "NVIDIA_H20"));
        assert!(listed.contains(&line), "{listed}");
    }
}

#[test]
fn the_printed_variables_are_for_a_shell_to_run() {
    let db = Db::new();
    store(&db, [trial(1, 16, 0.1)]);
    fs::create_dir(db.path("work")).unwrap();
    let folder = "it's $HOME; `x`";

    let mut export = db.command(&[
        "export",
        "--format",
        "triton",
        "-o",
        &format!("../{folder}/"),
    ]);
    let printed = Ran::of(export.current_dir(db.path("work")), b"").exits(0);

    let script = printed.stdout + "printenv TRITON_CACHE_DIR TRITON_CACHE_AUTOTUNING";
    let shell = Ran::of(&mut std::process::Command::new("sh"), script.as_bytes());
    let path = db.path(folder).canonicalize().unwrap();
    assert_eq!(shell.exits(0).stdout, format!("{}\n1\n", path.display()));
}

#[test]
fn an_empty_choice_and_an_unknown_dialect_are_errors() {
    let db = Db::new();
    store(&db, [trial(1, 16, 0.1)]);
    for (flags, cause) in [
        (["--device", "NVIDIA_A10"], "the nearest are"),
        (["--name", "conv"], "no file to write"),
        (["--dialect", "other"], "triton has no dialects"),
    ] {
        let export = ["export", "--format", "triton", "-o", "out/"];
        let ran = db.run(&[&export[..], &flags].concat()).exits(1);
        assert!(ran.stderr.contains(cause), "{ran:?}");
        assert!(!db.path("out").exists());
    }
}
