//! The folders of tables that vLLM and SGLang ship, against a reader that shares no code with ours.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::json;

use super::*;
use crate::support::*;

/// The one file of the archives that is no table.
const OTHER_LAYOUT: &str = "minimax_m3_gfx950_mxfp8_compact_moe.json";

/// A table's members, in the file's order.
fn members(file: &str) -> Vec<(String, Value)> {
    let members: IndexMap<String, Value> = serde_json::from_str(file).unwrap();
    members.into_iter().collect()
}

/// The query for each entry of a table, and the config that must answer it.
fn entries(path: &str, file: &str) -> Vec<(Value, Value)> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let name = name.replace(",device=", ",device_name=");
    let (before, rest) = name.split_once(",device_name=").unwrap();
    let rest = rest.strip_suffix(".json").unwrap();
    let device_end = rest.find(',').or(rest.find("_down"));
    let (device, after) = rest.split_at(device_end.unwrap_or(rest.len()));

    let mut toolchain = folder.replacen('_', " ", 1).replace('_', ".");
    let mut entries = Vec::new();
    for (name, value) in members(file) {
        if name == "triton_version" {
            toolchain = format!("triton {}", value.as_str().unwrap());
            continue;
        }
        let key = json!([format!("{before}{after}"), name.parse::<u64>().unwrap()]);
        let query = json!({"workload": key, "device": device, "toolchain": toolchain});
        entries.push((query, value));
    }
    entries
}

/// Checks that the database holds just these tables, and gives the number of their entries.
fn assert_holds(db: &Db, tables: &BTreeMap<String, String>) -> usize {
    let all = tables.iter().flat_map(|(path, file)| entries(path, file));
    let (queries, configs): (Vec<Value>, Vec<Value>) = all.unzip();
    let answers = db.best_of(&queries, &[]);
    for ((query, config), answer) in queries.iter().zip(&configs).zip(answers) {
        let kind = if query["device"] == "" {
            "unnamed"
        } else {
            "exact"
        };
        assert_eq!(answer["match"], kind, "{query}: {answer}");
        assert_eq!(answer["record"]["config"], *config, "{query}");
    }

    exported(db, "vllm_moe", &["-o", "out/"]);
    let written = files_below(&db.path("out"));
    itertools::assert_equal(written.keys(), tables.keys());
    for (path, file) in tables {
        assert_eq!(members(&written[path]), members(file), "{path}");
    }
    queries.len()
}

fn assert_archive_comes_back(name: &str, files: usize, entries: u64) {
    let Some(archive) = shared(&format!("data/engines/{name}.tar.gz")) else {
        return;
    };
    let db = Db::new();
    let mut unpack = std::process::Command::new("tar");
    unpack.arg("-xzf").arg(&archive).current_dir(db.path(""));
    Ran::of(&mut unpack, b"").exits(0);
    let mut tables = files_below(&db.path(name));
    let others = usize::from(tables.remove(OTHER_LAYOUT).is_some());
    assert_eq!(tables.len(), files);

    let report = db.import(&[&text(&archive)]);

    assert_eq!(counts(&report), [entries, 0, 0]);
    assert_eq!(report["skipped"].as_array().unwrap().len(), others);
    assert_eq!(assert_holds(&db, &tables) as u64, entries);
    assert_eq!(counts(&db.import(&[name])), [0, entries, 0]);
}

#[test]
fn vllms_moe_tables_come_back() {
    assert_archive_comes_back("vllm-moe", 316, 5705);
}

#[test]
fn vllms_gemm_tables_come_back() {
    assert_archive_comes_back("vllm-w8a8", 218, 3518);
}

#[test]
fn sglangs_moe_tables_come_back() {
    assert_archive_comes_back("sglang-moe", 360, 6594);
}

#[test]
fn sglangs_gemm_tables_come_back() {
    assert_archive_comes_back("sglang-w8a8", 158, 2589);
}

#[test]
fn sglangs_lora_tables_come_back() {
    assert_archive_comes_back("sglang-lora", 7, 28);
}

#[tokio::test]
async fn each_sample_of_a_later_release_comes_back() {
    for (engine, entries) in [("vllm", 97), ("sglang", 178)] {
        let Some(folder) = shared(&format!("data/{engine}")) else {
            return;
        };
        let mut tables = files_below(&folder);
        tables.remove("SOURCES.md");
        for db in Db::on_both_engines().await {
            assert_eq!(counts(&db.import(&[&text(&folder)])), [entries, 0, 0]);
            assert_eq!(assert_holds(&db, &tables) as u64, entries);
        }
    }
}
