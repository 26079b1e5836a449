//! What `export` chooses, and where it puts it.

use std::{
    fs::{self, File},
    io,
};

use itertools::Itertools;

use super::*;
use crate::support::*;

const VLLM: &str = "E=24,N=640,device_name=NVIDIA_H200_NVL.json";

#[test]
fn filters_and_best_choose_the_lines() {
    let db = Db::new();
    let [two, ansor, split] =
        ["two-devices.log", "ansor-key-styles.json", "open-split.log"].map(awkward);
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
        let expected: String = expected.iter().map(|index| lines[*index]).collect();
        assert_eq!(exported(&db, "autotvm", flags), expected, "{flags:?}");
    }
    let of_one_tuner = exported(&db, "tunedb", &["--tuner", "auto_scheduler"]);
    assert_eq!(of_one_tuner.lines().count(), 4);
}

#[test]
fn a_refused_choice_names_the_way_out_and_leaves_the_old_file() {
    let db = Db::new();
    db.run(&[
        "import",
        &awkward("tunableop-old-library.csv"),
        &awkward("tunableop-odd-rows.csv"),
    ])
    .exits(3);
    let out = db.write("out/results.csv", "old");

    let ran = db
        .run(&["export", "--format", "tunableop", "-o", &out])
        .exits(1);

    assert!(ran.stderr.contains("PT_VERSION=2.5.1"), "{ran:?}");
    assert!(ran.stderr.contains("--toolchain"), "{ran:?}");
    assert_eq!(read(&out), "old");
    assert_eq!(fs::read_dir(db.path("out")).unwrap().count(), 1);

    let mut reader = File::open(&out).unwrap();
    let toolchain = "PT_VERSION=2.5.1 ROCBLAS_VERSION=4.2.0";
    exported(&db, "tunableop", &["-o", &out, "--toolchain", toolchain]);
    assert_eq!(read(&out), read(awkward("tunableop-old-library.csv")));
    assert_eq!(
        io::read_to_string(&mut reader).unwrap(),
        "old",
        "it was replaced, not written over"
    );
}

#[test]
fn files_whose_names_matter_get_them_in_a_folder() {
    let db = Db::new();
    let triton = "2YZNXOPBF4OOK4NYBYJRDMFUTDGRWX53NY4NM2YHPG6JRMNC6OZA/matmul_kernel.autotune.json";
    db.import(&[&awkward(VLLM), &data("meta-schedule")]);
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

    let renamed = db.run(&["export", "--format", "vllm_moe", "-o", "x.json"]);
    assert!(renamed.exits(0).stderr.contains(VLLM));
    let pair_to_stdout = db.run(&["export", "--format", "meta_schedule"]);
    assert!(pair_to_stdout.exits(1).stderr.contains("two files"));
    let log_to_folder = db.run(&["export", "--format", "autotvm", "-o", "new"]);
    assert!(log_to_folder.exits(1).stderr.contains("is a folder"));
}

#[test]
fn a_pickle_log_and_its_json_twin_are_the_same_records() {
    let db = Db::new();
    let pickles = data("autotvm/tuned.pickle.log");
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
    let lines = exported(&first, "tunedb", &[]);
    let records = first.json(&["records"]).lines();
    assert_eq!(column(&records, "tuner").iter().unique().count(), 7);

    for second in Db::on_both_engines().await {
        second.import(&[&second.write("all.jsonl", &lines)]);
        assert_eq!(second.json(&["records"]).lines(), records);
        assert_eq!(exported(&second, "tunedb", &[]), lines);
    }
}
