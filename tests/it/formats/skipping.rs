//! What an import says about the input that it does not store, and importing tar archives.

use std::{
    io::{self, Read},
    os::unix::fs::symlink,
};

use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use super::*;
use crate::support::*;

const TABLE: &str = r#"{"8": {"BLOCK_SIZE_M": 16}}"#;

/// Each kind's name and count.
fn skipped_kinds(report: &Value) -> Value {
    let kinds = report["skipped_kinds"].as_array().unwrap().iter();
    kinds
        .map(|kind| json!([kind["kind"], kind["count"]]))
        .collect()
}

fn header(path: &str, bytes: u64) -> tar::Header {
    let mut header = tar::Header::new_old();
    // `set_path` would refuse a path that leads upwards.
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_size(bytes);
    header.set_cksum();
    header
}

fn packed(files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, file) in files {
        let header = header(path, file.len() as u64);
        archive.append(&header, file.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn a_folder_with_no_records_is_no_success_and_its_files_are_counted_by_kind() {
    let db = Db::new();
    for name in ["a.json", "b.json", "a.json.bak", ".git/HEAD", "old.tgz"] {
        db.write(&format!("in/{name}"), r#"{"model": "mine"}"#);
    }
    db.write("in/add.cubin", b"\x7fELF");
    symlink("nowhere", db.path("in/broken")).unwrap();

    let report = db.json(&["import", "in"]).exits(3).one();
    let ran = db.run(&["import", "in"]).exits(3);

    let expected = json!([
        ["compiled_kernel", 1],
        ["unknown", 2],
        ["archive", 1],
        ["backup", 1],
        ["not_a_file", 1],
        ["hidden", 1],
    ]);
    assert_eq!(skipped_kinds(&report), expected);
    for part in ["skipped 2 files: *.json", "in/b.json", "nothing was stored"] {
        assert!(ran.stderr.contains(part), "{ran:?}");
    }
    fs::create_dir(db.path("empty")).unwrap();
    db.run(&["import", "empty"]).exits(3);
    db.run(&["import", "empty", "--dry-run"]).exits(3);
}

#[test]
fn a_warning_about_many_files_is_shown_once_and_hides_no_other() {
    let db = Db::new();
    for experts in 0..30 {
        db.write(&format!("in/E={experts},N=8,device_name=.json"), TABLE);
    }
    let stated = r#"{"triton_version": "3.4.0", "8": {"BLOCK_SIZE_M": 16}}"#;
    db.write("in/triton_3_5_1/E=1,N=8,device_name=X100.json", stated);

    let ran = db.run(&["import", "in"]).exits(0);

    let lines: Vec<&str> = ran.stderr.lines().collect();
    assert_eq!(lines.len(), 2, "{ran:?}");
    assert!(lines[0].contains(" and 29 more files: "), "{ran:?}");
    assert!(lines[1].contains("3.4.0"), "{ran:?}");
    assert_eq!(db.import(&["in"])["warnings"].as_array().unwrap().len(), 31);
}

#[test]
fn making_a_database_in_the_current_folder_is_said() {
    let db = Db::new();
    let table = db.write("E=1,N=8,device_name=X100.json", TABLE);
    let import = || {
        let mut command = db.command(&["import", &table]);
        Ran::of(command.env_remove("TUNEDB_DB"), b"").exits(0)
    };

    let (first, second) = (import(), import());

    assert!(
        first.stderr.starts_with("created the database /"),
        "{first:?}"
    );
    assert_eq!(second.stderr, "");
}

#[test]
fn an_archive_is_read_as_its_folder_would_be() {
    let db = Db::new();
    let [records, workloads] = ["tuning_record", "workload"]
        .map(|name| read(data(&format!("meta-schedule/database_{name}.json"))));
    let table_path = "triton_3_5_1/E=1,N=8,device_name=X100.json";
    let archive = packed(&[
        ("./run/database_tuning_record.json", &records),
        ("./run/database_workload.json", &workloads),
        (&format!("../{table_path}"), TABLE),
        ("run/._database_workload.json", "\0\u{5}"),
        ("README", "Of Monday.\n"),
    ]);
    let path = db.write("runs.tar.gz", archive);

    let report = db.import(&[&path]);

    assert_eq!(counts(&report), [113, 0, 0]);
    let expected = json!([["unknown", 1], ["hidden", 1]]);
    assert_eq!(skipped_kinds(&report), expected);
    let filters = ["records", "--tuner", "vllm_moe", "--source", "runs.tar.gz"];
    let record = db.json(&filters).one();
    assert_eq!(record["toolchain"], "triton 3.5.1");
    let source = record["source"].as_str().unwrap();
    assert!(source.ends_with(&format!("runs.tar.gz/{table_path}")));
}

#[test]
fn nothing_is_stored_from_an_archive_that_is_cut_or_too_large() {
    let db = Db::new();
    let whole = packed(&[("E=1,N=8,device_name=X100.json", TABLE)]);
    db.write("cut.tgz", &whole[..whole.len() - 4]);
    // The file is sparse, so it takes no room.
    let large = fs::File::create(db.path("large.tar")).unwrap();
    let start = header("a.cubin", 300 << 20);
    io::copy(&mut start.as_bytes().take(512), &mut &large).unwrap();
    large.set_len(301 << 20).unwrap();

    for (name, cause) in [("cut.tgz", "cut.tgz"), ("large.tar", "limit of 256 MiB")] {
        let ran = db.run(&["import", name]).exits(1);
        assert!(ran.stderr.contains(cause), "{ran:?}");
    }
    assert!(db.json(&["records"]).lines().is_empty());
}
