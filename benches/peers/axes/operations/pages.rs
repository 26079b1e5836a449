//! The dashboard's pages, and the metrics.

use anyhow::{Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::axes::{database::Database, turns::Turns};

/// Each path, with some text that its page has only if it shows what is stored.
///
/// `DEEP` and `SHALLOW` stand for the id of such a workload.
const PAGES: [(&str, &str); 19] = [
    ("/", "matmul_"),
    ("/workloads", "matmul_"),
    ("/workloads?q=matmul_07", "torch.float16"),
    ("/workloads/DEEP", "BLOCK_M"),
    ("/workloads/DEEP/trials", "BLOCK_M"),
    ("/workloads/SHALLOW/shapes", "<svg"),
    ("/winners", "NVIDIA_G"),
    ("/suites", "network"),
    ("/compare", "before-upgrade"),
    ("/compare?before=before-upgrade&after=latest", "matmul_"),
    ("/sources", "/runs/release-"),
    ("/toolchains", "triton 3."),
    ("/snapshots", "before-upgrade"),
    ("/log", "submit"),
    ("/fleet", "worker-"),
    ("/fleet/workers", "worker-"),
    ("/fleet/jobs", "blockscale"),
    ("/fleet/misses", "blockscale"),
    ("/metrics", "tunedb_"),
];
const SUITE_PAGES: [(&str, &str); 2] = [
    ("/suite?name=network", "NVIDIA_G"),
    ("/suite?name=network&device=NVIDIA_G0", "matmul_"),
];

pub async fn measure(turns: &mut Turns) {
    fetch_each(turns, &PAGES).await;
}

pub async fn of_suite(turns: &mut Turns) {
    fetch_each(turns, &SUITE_PAGES).await;
}

async fn fetch_each(turns: &mut Turns, pages: &[(&str, &str)]) {
    for (path, text) in pages {
        let fetch = async |db: &Database| fetch(db, path, text).await;
        turns.read(&format!("Page `{path}`"), fetch).await;
    }
}

async fn fetch(db: &Database, path: &str, text: &str) -> Result<()> {
    let path = path
        .replace("DEEP", &db.stored.deep_id)
        .replace("SHALLOW", &db.stored.shallow_id);
    let (address, secret) = (&db.server.http, &db.secret);
    let request = format!(
        "GET {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {secret}\r\n\
         Connection: close\r\n\r\n"
    );
    let mut stream = TcpStream::connect(address).await?;
    stream.write_all(request.as_bytes()).await?;
    let mut page = String::new();
    stream.read_to_string(&mut page).await?;
    let status = page.lines().next().unwrap_or_default();
    ensure!(status == "HTTP/1.1 200 OK", "{status}");
    ensure!(page.contains(text), "the page lacks {text:?}");
    Ok(())
}
