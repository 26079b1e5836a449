//! The dashboard's pages, each as the median of several fetches.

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
    process::{Server, median, run, tunedb},
};

pub const PAGES: [&str; 5] = [
    "coverage",
    "workloads",
    "a search that finds nothing",
    "one workload",
    "fleet",
];

fn fetch_ms(address: &str, path: &str) -> Result<f64> {
    let (started, mut page) = (Instant::now(), String::new());
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(
        format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").as_bytes(),
    )?;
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
    let record =
        run(tunedb("records", database).args(["--json", "--top", "1", "--workload", &key]))?.stdout;
    let id = &serde_json::from_str::<Value>(&record)?["workload_id"];
    let workload = format!("/workloads/{}", id.as_str().unwrap_or_default());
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
        .map(|path| median((0..7).map(|_| fetch_ms(&server.http, path))))
        .collect()
}
