//! aiter's tables and trials, through `import`, `best` and `export`.

mod real;
mod spellings;
mod tables;

use std::collections::BTreeMap;

use serde_json::json;

use super::*;
use crate::support::*;

const BLOCKSCALE: &str = "a8w8_blockscale_tuned_gemm";
const HEADER: &str = "gfx,cu_num,M,N,K,kernelId,splitK,us,kernelName,errRatio";

type Row = BTreeMap<String, String>;

/// Reads a clean file in the plainest way. A row has no entry for an empty cell.
fn rows(text: &str) -> Vec<Row> {
    let cells = |line: &str| Vec::from_iter(line.split(',').map(|cell| cell.trim().to_owned()));
    let mut lines = text.lines().map(cells);
    let header = lines.next().unwrap();
    let row = |cells: Vec<String>| {
        let pairs = header.iter().cloned().zip(cells);
        pairs.filter(|(_, cell)| !cell.is_empty()).collect()
    };
    lines.map(row).collect()
}

fn sample(name: &str) -> String {
    data(&format!("aiter/{name}.csv"))
}

/// Writes rows under the usual header, and gives the file's path.
fn table(db: &Db, name: &str, rows: &[&str]) -> String {
    db.write(name, format!("{HEADER}\n{}\n", rows.join("\n")))
}

fn gemm(m: u32) -> Value {
    json!([BLOCKSCALE, {"M": m, "N": 640, "K": 2048}])
}

fn best(db: &Db, key: &Value, device: &str, flags: &[&str]) -> Value {
    let query = json!({"workload": key, "device": device});
    db.best_of(&[query], flags).remove(0)
}

fn statuses(db: &Db) -> Vec<Value> {
    column(&db.json(&["records"]).lines(), "status")
}

#[test]
fn a_time_that_is_not_a_number_is_a_failure() {
    let db = Db::new();
    let row = "gfx942,304,16,640,2048,8,0,nan,k8,0.0";
    db.import(&[&table(&db, &format!("{BLOCKSCALE}.csv"), &[row])]);
    assert_eq!(statuses(&db), ["failed"]);
}

#[test]
fn trials_with_a_failure_never_come_back_as_the_table_of_winners() {
    let db = Db::new();
    let name = "a8w8_blockscale_profile_gemm.csv";
    let rows = [
        "gfx942,304,16,64,64,8,0,5,k8,0.3",
        "gfx942,304,32,64,64,8,0,5,k8,0.0",
    ];
    db.import(&[&table(&db, name, &rows)]);

    let export = [
        "export", "--format", "aiter", "--source", name, "-o", "out/",
    ];
    assert_eq!(db.run(&export).exits(0).stdout, "");
    assert!(db.path("out").join(name).exists());
}
