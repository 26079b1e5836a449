//! Imports and exports hold little memory, whatever their files decode to.

use std::{fs, io::Write};

use flate2::{Compression, write::GzEncoder};
use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;
use tonic::{Code, Status};

use crate::{support::*, v1 as pb};

const MIB: usize = 1 << 20;

/// The most memory that the server has held.
fn peak_bytes(server: &Server) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib: usize = line.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    kib << 10
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn upload(data: impl Into<Vec<u8>>) -> pb::ImportLogRequest {
    pb::ImportLogRequest {
        data: data.into(),
        device: "d".into(),
        ..Default::default()
    }
}

async fn import(
    server: &Server,
    data: impl Into<Vec<u8>>,
) -> Result<pb::ImportLogResponse, Status> {
    let requests = stream::iter([upload(data)]);
    Ok(server.records().import_log(requests).await?.into_inner())
}

const CACHE_HEADER: &str = r#""device_name": "gpu", "kernel_name": "add", "problem_size": [8],
"tune_params_keys": ["tile"], "tune_params": {"tile": [1]}, "objective": "time""#;

/// A Kernel Tuner cache whose header comes last, with entries of about `entry_bytes` each.
fn cache_with_late_header(entries: usize, entry_bytes: usize) -> String {
    let note = "x".repeat(entry_bytes);
    let entry = |tile| format!(r#""{tile}": {{"tile": {tile}, "time": 1.5, "note": "{note}"}}"#);
    let entries: Vec<String> = (0..entries).map(entry).collect();
    format!(
        "{{\n\"cache\": {{\n{}\n}},\n{CACHE_HEADER}}}",
        entries.join(",\n")
    )
}

#[tokio::test]
async fn entries_that_wait_for_their_header_are_not_in_memory() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let at_rest = peak_bytes(&server);
    let unfinished = gzip("{\n\"cache\": {\n");
    let entry = format!(
        "\"1\": {{\"time\": 1.5, \"note\": \"{}\"}},\n",
        "x".repeat(MIB / 16)
    );
    let file = [unfinished, gzip(&entry).repeat(16 * 40)].concat();

    for report in join_all([0, 1].map(|_| import(&server, file.clone()))).await {
        assert_eq!(report.unwrap().added, 0);
    }

    let grown = peak_bytes(&server) - at_rest;
    assert!(grown < 30 * MIB, "two files of 40 MiB took {grown} bytes");
}

#[test]
fn entries_come_back_whole_from_a_temporary_file_and_a_missing_folder_is_named() {
    let db = Db::new();
    let cache = cache_with_late_header(40, 100_000);
    let file = db.write("late.json", &cache);

    let mut command = db.command(&["import", &file]);
    let failed = Ran::of(command.env("TMPDIR", db.path("missing")), b"").exits(1);
    assert!(failed.stderr.contains("TMPDIR"), "{failed:?}");

    assert_eq!(db.import(&[&file])["added"], 40);
    let exported = db.run(&["export", "--format", "kernel_tuner"]).exits(0);
    let entries =
        |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap()["cache"].take();
    assert!(entries(&exported.stdout) == entries(&cache));
}

#[tokio::test]
async fn a_line_of_too_many_values_costs_only_itself() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let line = |costs: &str| {
        format!(r#"{{"tunedb": 1, "tuner": "mine", "key": 1, "config": 1, "costs": [{costs}]}}"#)
    };
    let file = format!("{}\n{}\n", line("1"), line(&vec!["1"; 1_100_000].join(",")));

    let report = import(&server, gzip(&file)).await.unwrap();

    assert_eq!((report.added, report.refused), (1, 1));
    assert!(
        report.problems[0]
            .reason
            .contains("limit of 1000000 JSON values")
    );
}

#[tokio::test]
async fn large_headers_are_refused_together_while_an_ordinary_file_is_not() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let header = gzip(&format!("{{\n\"note\": \"{}\",\n", "x".repeat(13 * MIB)));
    // Neither upload ends, so the first to have its header keeps it.
    let stalled = [0, 1].map(|_| {
        let mut records = server.records();
        let slowly = stream::iter([upload(header.clone())]).chain(stream::pending());
        Box::pin(async move { records.import_log(slowly).await })
    });

    let (refused, _, other) = futures_util::future::select_all(stalled).await;

    let refusal = refused.unwrap_err();
    assert_eq!(refusal.code(), Code::Unavailable);
    assert!(
        refusal.message().contains("50331648 bytes kept"),
        "{refusal}"
    );
    let ordinary = import(&server, cache_with_late_header(100, 100)).await;
    assert_eq!(ordinary.unwrap().added, 100);
    drop(other);
}

#[tokio::test]
async fn records_that_are_small_on_disk_are_exported_by_their_decoded_size() {
    let db = Db::new();
    let config = "x".repeat(MIB / 8);
    let record = |timestamp| {
        let record = json!({"tunedb": 1, "tuner": "mine", "key": 1, "config": config,
            "costs": [1], "timestamp": timestamp});
        format!("{record}\n")
    };
    db.import(&[&db.write_new((1..=320).map(record).collect::<String>())]);
    let server = db.serve(&[]).await;
    let at_rest = peak_bytes(&server);

    let request = pb::ExportLogRequest {
        format: "tunedb".into(),
        ..Default::default()
    };
    let chunks = server.records().export_log(request).await.unwrap();
    let sizes = chunks.into_inner().map(|chunk| chunk.unwrap().data.len());

    assert!(sizes.collect::<Vec<_>>().await.iter().sum::<usize>() > 40 * MIB);
    let grown = peak_bytes(&server) - at_rest;
    assert!(grown < 30 * MIB, "an export of 40 MiB took {grown} bytes");
}
