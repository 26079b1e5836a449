//! aiter's own files, against a plain reading of them.

use std::{collections::HashMap, io::Read};

use flate2::read::GzDecoder;

use super::*;

/// Each table of winners, and its family.
const TABLES: [(&str, &str); 8] = [
    ("a8w8_tuned_gemm", "a8w8_tuned_gemm"),
    ("2025-01/a8w8_tuned_gemm", "a8w8_tuned_gemm"),
    (
        "a8w8_blockscale_bpreshuffle_tuned_gemm",
        "a8w8_blockscale_bpreshuffle_tuned_gemm",
    ),
    ("a8w8_blockscale_tuned_gemm_qwen3_235b", BLOCKSCALE),
    ("gptoss_bf16_tuned_gemm", "bf16_tuned_gemm"),
    ("glm5_fp4_tuned_fmoe", "tuned_fmoe"),
    ("minimax_m25_fp4_tuned_fmoe", "tuned_fmoe"),
    ("tuned_fhmoe", "tuned_fhmoe"),
];
const CONFIG: &str = "libtype kernelId solidx splitK kernelName block_m ksplit kernelName1 \
                      kernelName2 run_1stage xbf16 flat";
const NEITHER: &str = "gfx cu_num us us1 us2 tflops bw errRatio err_ratio err err1 err2";

fn is_in(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

fn members(row: &Row, is_wanted: impl Fn(&str) -> bool) -> Value {
    let value = |cell: &str| match cell {
        "True" | "False" => json!(cell == "True"),
        _ => cell.parse::<i64>().map_or(json!(cell), Value::from),
    };
    let wanted = row.iter().filter(|(name, _)| is_wanted(name));
    wanted
        .map(|(name, cell)| (name.clone(), value(cell)))
        .collect()
}

fn config(row: &Row) -> Value {
    members(row, |name| is_in(CONFIG, name))
}

fn query(family: &str, row: &Row) -> Value {
    let mut key = members(row, |name| !is_in(CONFIG, name) && !is_in(NEITHER, name));
    if family == "a8w8_tuned_gemm" && !row.contains_key("q_dtype_w") {
        key["q_dtype_w"] = json!("torch.int8");
    }
    let device = match (row.get("gfx"), row.get("cu_num").map(String::as_str)) {
        (Some(gfx), Some(units)) => format!("{gfx}_{units}"),
        (None, Some("80")) => "gfx942_80".into(),
        (None, Some("256")) => "gfx950_256".into(),
        _ => "old".into(),
    };
    json!({"workload": [family, key], "device": device})
}

fn micros(row: &Row) -> f64 {
    row.get("us").map_or(0.0, |cell| cell.parse().unwrap())
}

#[track_caller]
fn assert_answer(answer: &Value, row: &Row) {
    assert_eq!(answer["record"]["config"], config(row), "{row:?}: {answer}");
    let seconds = Some(micros(row) / 1e6).filter(|seconds| *seconds > 0.0);
    assert_eq!(answer["record"]["mean_cost"].as_f64(), seconds, "{row:?}");
}

#[test]
fn each_row_of_a_table_is_the_best_of_its_key_and_comes_back() {
    let Some(folder) = shared("data/aiter") else {
        return;
    };
    for (name, family) in TABLES {
        let path = text(&folder.join(format!("{name}.csv")));
        let own = rows(&read(&path));
        let db = Db::new();
        let report = db.import(&[&path, "--device", "old"]);
        assert_eq!(counts(&report), [own.len() as u64, 0, 0], "{name}");

        let queries = Vec::from_iter(own.iter().map(|row| query(family, row)));
        for (answer, row) in db.best_of(&queries, &[]).iter().zip(&own) {
            assert_answer(answer, row);
        }
        for flags in [&[][..], &["--best"], &["--source", &path]] {
            assert_eq!(
                rows(&exported(&db, "aiter", flags)),
                own,
                "{name} {flags:?}"
            );
        }
    }
}

#[test]
fn all_the_files_go_in_together_and_come_out_as_one_table_for_each_family() {
    let Some(folder) = shared("data/aiter") else {
        return;
    };
    let db = Db::new();
    let report = db.import(&[&text(&folder), "--device", "old"]);
    assert_eq!(report["refused"], 0);
    db.run(&["export", "--format", "aiter", "-o", "node/"])
        .exits(0);

    // The oldest table names no GPU, so aiter could not find its rows among the others.
    let mut wanted: BTreeMap<String, Vec<Row>> = BTreeMap::new();
    for (name, family) in TABLES.iter().filter(|(name, _)| !name.contains('/')) {
        let own = rows(&read(folder.join(format!("{name}.csv"))));
        wanted
            .entry(format!("{family}.csv"))
            .or_default()
            .extend(own);
    }
    assert_eq!(fs::read_dir(db.path("node")).unwrap().count(), wanted.len());
    for (file, own) in wanted {
        let written = rows(&read(db.path("node").join(&file)));
        assert_eq!(written.len(), own.len(), "{file}");
        for (written, own) in written.iter().zip(&own) {
            let is_kept = own
                .iter()
                .all(|(name, cell)| written.get(name) == Some(cell));
            assert!(
                is_kept && written.contains_key("gfx"),
                "{own:?} became {written:?}"
            );
        }
    }
}

#[test]
fn a_wrong_candidate_never_wins_however_fast_and_every_trial_comes_back() {
    let Some(folder) = shared("data/aiter") else {
        return;
    };
    let wrong = |row: &Row| row["err"].trim_end_matches('%').parse::<f64>().unwrap();
    let (mut workloads, mut misleading) = (0, 0);
    for run in ["all-trials-80cu", "all-trials-256cu"] {
        let path = text(&folder.join(run).join("profile_fmoe.csv.gz"));
        let mut file = String::new();
        let mut unpacked = GzDecoder::new(fs::File::open(&path).unwrap());
        unpacked.read_to_string(&mut file).unwrap();
        let own = rows(&file);
        let db = Db::new();
        assert_eq!(db.import(&[&path])["refused"], 0);

        let mut ran: HashMap<Value, Vec<&Row>> = HashMap::new();
        for row in own.iter().filter(|row| micros(row) > 0.0) {
            ran.entry(query("tuned_fmoe", row)).or_default().push(row);
        }
        let (queries, candidates): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
        for (answer, mut candidates) in db.best_of(&queries, &[]).iter().zip(candidates) {
            candidates.sort_by(|one, other| micros(one).total_cmp(&micros(other)));
            workloads += 1;
            misleading += u32::from(wrong(candidates[0]) > 50.0);
            assert_answer(
                answer,
                candidates.iter().find(|row| wrong(row) <= 10.0).unwrap(),
            );
        }
        assert!(
            exported(&db, "aiter", &["--source", &path]) == file.replace("\r\n", "\n"),
            "{run}"
        );
    }
    assert_eq!((misleading, workloads), (31, 128));
}

#[test]
fn the_list_of_untuned_shapes_becomes_misses_and_comes_back() {
    let Some(folder) = shared("data/aiter") else {
        return;
    };
    let list = text(&folder.join("a8w8_untuned_gemm.csv"));
    let tuned = text(&folder.join("a8w8_tuned_gemm.csv"));
    let db = Db::new();
    db.import(&[&tuned]);
    let report = db.import(&[&list, "--device", "gfx942_80"]);

    let tuned = rows(&read(&tuned));
    let is_tuned = |shape: &Row| {
        let mut on_device = tuned.iter().filter(|row| row["cu_num"] == "80");
        on_device.any(|row| shape.iter().all(|(name, cell)| row[name] == *cell))
    };
    let (done, mut wanted): (Vec<_>, Vec<_>) = rows(&read(&list)).into_iter().partition(is_tuned);
    assert!(!done.is_empty() && !wanted.is_empty());
    assert_eq!(report["already_tuned"], done.len());
    assert_eq!(report["misses"], wanted.len());

    let mut written = rows(
        &db.run(&["misses", "export", "--format", "aiter"])
            .exits(0)
            .stdout,
    );
    written.sort();
    wanted.sort();
    assert_eq!(written, wanted);
}
