//! Times the dashboard's pages, each as the median of several fetches.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    time::Instant,
};

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::{
    Bench,
    process::{Server, median_of, run, tunedb},
};

pub const PAGES: [&str; 5] = [
    "coverage",
    "workloads",
    "a search that finds nothing",
    "one workload",
    "fleet",
];

fn fetch_ms(address: &str, path: &str) -> Result<f64> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    let started = Instant::now();
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(request.as_bytes())?;
    let mut page = String::new();
    stream.read_to_string(&mut page)?;
    ensure!(
        page.starts_with("HTTP/1.1 200") && page.contains("</html>"),
        "{path}: {page}"
    );
    Ok(1e3 * started.elapsed().as_secs_f64())
}

/// Milliseconds for each of [`PAGES`].
pub fn pages(bench: &Bench, database: &Path) -> Result<Vec<f64>> {
    let key = bench.logs.task(7).key.to_string();
    let flags = ["--json", "--top", "1", "--workload", &key];
    let ran = run(tunedb("records", database).args(flags))?;
    let record: Value = serde_json::from_str(&ran.stdout)?;
    let id = record["workload_id"].as_str().unwrap_or_default();
    let workload = format!("/workloads/{id}");
    let server = Server::start(database, &[])?;
    let paths = [
        "/",
        "/workloads",
        "/workloads?q=nothing",
        &workload,
        "/fleet",
    ];
    paths
        .into_iter()
        .map(|path| median_of(7, || fetch_ms(&server.http, path)))
        .collect()
}
