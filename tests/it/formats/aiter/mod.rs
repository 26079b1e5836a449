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
