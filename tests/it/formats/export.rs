//! What `export` chooses, and where it puts it.

use serde_json::Value;

use super::*;
use crate::support::*;

const VLLM: &str = "E=24,N=640,device_name=NVIDIA_H200_NVL.json";

#[test]
fn filters_and_best_choose_the_lines() {
    let db = Db::new();
    let [two, ansor, split] = ["two-devices.log", "ansor-key-styles.json", "open-split.log"]
        .map(|name| data(&format!("awkward/{name}")));
    db.import(&[&two, &ansor, &split]);
    let all = read(&two) + &read(&split);
    let lines: Vec<&str> = all.split_inclusive('\n').collect();
    let time = |line: usize| json_lines(lines[line])[0]["result"][3].to_string();
    for (flags, expected) in [
        (&[][..], &[0, 1, 2, 3, 4, 5][..]),
        (&["--device", "T4"], &[2, 3]),
        (&["--target", "cuda -model=t4"], &[2, 3]),
        (&["--source", "open-split.log"], &[4, 5]),
        (&["--source", &two, "--best"], &[0, 3]),
        (&["--source", &two, "--since", &time(1)], &[1, 3]),
        (&["--since", &time(1), "--until", &time(5)], &[1, 3, 4]),
        (&["--name", "no such operator"], &[]),
    ] {
        assert_eq!(
            exported(&db, "autotvm", flags),
            expected.iter().map(|line| lines[*line]).collect::<String>(),
            "{flags:?}"
        );
    }
    assert_eq!(
        exported(&db, "tunedb", &["--tuner", "auto_scheduler"])
            .lines()
            .count(),
        4
    );
}

#[test]
fn a_refused_choice_names_the_way_out_and_leaves_the_old_file() {
    let db = Db::new();
    db.run(&[
        "import",
        &data("awkward/tunableop-old-library.csv"),
        &data("awkward/tunableop-odd-rows.csv"),
    ])
    .exits(3);
    let out = db.write("out/results.csv", "old");

    let ran = db
        .run(&["export", "--format", "tunableop", "-o", &out])
        .exits(1);

    assert!(
        ran.stderr.contains("PT_VERSION=2.5.1") && ran.stderr.contains("--toolchain"),
        "{ran:?}"
    );
    assert_eq!(
        (
            read(&out),
            std::fs::read_dir(db.path("out")).unwrap().count()
        ),
        ("old".into(), 1)
    );

    let mut reader = std::fs::File::open(&out).unwrap();
    exported(
        &db,
        "tunableop",
        &[
            "-o",
            &out,
            "--toolchain",
            "PT_VERSION=2.5.1 ROCBLAS_VERSION=4.2.0",
        ],
    );
    assert_eq!(read(&out), read(data("awkward/tunableop-old-library.csv")));
    assert_eq!(
        std::io::read_to_string(&mut reader).unwrap(),
        "old",
        "it was replaced, not written over"
    );
}

#[test]
fn files_whose_names_matter_get_them_in_a_folder() {
    let db = Db::new();
    let triton = "2YZNXOPBF4OOK4NYBYJRDMFUTDGRWX53NY4NM2YHPG6JRMNC6OZA/matmul_kernel.autotune.json";
    db.import(&[&data(&format!("awkward/{VLLM}")), &data("meta-schedule")]);
    db.import(&[&data("triton"), "--device", "a100"]);
    for (format, folder, name) in [
        ("vllm_moe", "awkward", VLLM),
        ("triton", "triton", triton),
        (
            "meta_schedule",
            "meta-schedule",
            "database_tuning_record.json",
        ),
        ("meta_schedule", "meta-schedule", "database_workload.json"),
    ] {
        exported(&db, format, &["-o", "new/"]);
        assert_eq!(
            read(db.path("new").join(name)).trim_end(),
            read(data(&format!("{folder}/{name}"))).trim_end(),
            "{name}"
        );
    }
    assert!(
        db.run(&["export", "--format", "vllm_moe", "-o", "x.json"])
            .exits(0)
            .stderr
            .contains(VLLM)
    );
    assert!(
        db.run(&["export", "--format", "meta_schedule"])
            .exits(1)
            .stderr
            .contains("two files")
    );
    assert!(
        db.run(&["export", "--format", "autotvm", "-o", "new"])
            .exits(1)
            .stderr
            .contains("is a folder")
    );
}

#[test]
fn a_pickle_log_and_its_json_twin_are_the_same_records() {
    let (db, pickles) = (Db::new(), data("autotvm/tuned.pickle.log"));
    db.import(&[&pickles]);
    assert_eq!(
        counts(&db.import(&[&data("autotvm/tuned.json.log")])),
        [0, 126, 0]
    );
    assert_eq!(exported(&db, "autotvm_pickle", &[]), read(&pickles));
    let as_json = db.write("out.log", exported(&db, "autotvm", &[]));
    assert_eq!(counts(&db.import(&[&as_json])), [0, 126, 0]);
}

#[tokio::test]
async fn our_own_format_moves_every_record_whole_between_engines() {
    let first = Db::new();
    first
        .run(&[
            "import",
            &data("awkward"),
            &data("triton"),
            &data("autotvm/protocols.pickle.log"),
        ])
        .exits(3);
    first.import(&[
        &data("kernel-tuner"),
        &data("triton"),
        "--device",
        "box",
        "--workload",
        r#"["t4", 1]"#,
    ]);
    let (lines, records) = (
        exported(&first, "tunedb", &[]),
        first.json(&["records"]).lines(),
    );
    let tuners: std::collections::HashSet<&Value> =
        records.iter().map(|record| &record["tuner"]).collect();
    assert_eq!(tuners.len(), 7);

    for second in Db::on_both_engines().await {
        second.import(&[&second.write("all.jsonl", &lines)]);
        assert_eq!(second.json(&["records"]).lines(), records);
        assert_eq!(exported(&second, "tunedb", &[]), lines);
    }
}
