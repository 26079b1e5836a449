//! Times policy `closest` while records keep arriving, against the same when none do.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use itertools::iproduct;
use prost::Message;

use crate::{
    Bench,
    load::{GET_BEST, Load, on_this_thread},
    process::Server,
    reads::in_turns,
    table::{Goal, figure, row},
    v1::{self as pb, record_service_client::RecordServiceClient},
};

/// Device 0 asks about workload 0, which only the others have. All of them share the rest.
const DEVICES: u64 = 9;
const WORKLOADS: u64 = 17;
const CONFIGS: u64 = 500;
const CALLERS: usize = 16;
const WRITES_PER_SECOND: u32 = 20;
const SECONDS: f64 = 1.0;

/// The workload and the device of each write, by its number.
type Destination = fn(u64) -> (u64, u64);

const CASES: [(&str, Destination); 2] = [
    ("other workloads", |write| {
        (WORKLOADS + write, write % DEVICES)
    }),
    ("workloads that the devices share", |write| {
        (1 + write % (WORKLOADS - 1), write % DEVICES)
    }),
];

fn workload(number: u64) -> Option<pb::WorkloadRef> {
    Some(pb::WorkloadRef {
        by: Some(pb::workload_ref::By::KeyJson(format!(
            r#"["gemm", {number}]"#
        ))),
        tuner: "mine".into(),
        variant: None,
    })
}

fn trial(workload_number: u64, device: u64, config: u64) -> pb::SubmitItem {
    let seed = ((workload_number * DEVICES + device) << 32) | config;
    let fields = pb::RecordFields {
        workload: workload(workload_number),
        target: "cuda".into(),
        device: format!("gpu-{device}"),
        config_json: format!(r#"{{"tile": {config}}}"#),
        costs: vec![1.0 + fastrand::Rng::with_seed(seed).f64()],
        ..Default::default()
    };
    pb::SubmitItem {
        record: Some(pb::submit_item::Record::Fields(fields)),
        ..Default::default()
    }
}

/// Sends each batch in a call of its own, one every `interval`.
fn submit(
    server: &Server,
    batches: impl Iterator<Item = Vec<pb::SubmitItem>>,
    interval: Duration,
) -> Result<()> {
    on_this_thread(async {
        let mut client = RecordServiceClient::connect(format!("http://{}", server.address)).await?;
        let started = Instant::now();
        for (number, items) in (0..).zip(batches) {
            tokio::time::sleep_until((started + interval * number).into()).await;
            let request = pb::SubmitRecordsRequest {
                items,
                ..Default::default()
            };
            let results = client.submit_records(request).await?.into_inner().results;
            let is_added = |result: &pb::ItemResult| result.outcome() == pb::Outcome::Added;
            ensure!(results.iter().all(is_added), "a record was not added");
        }
        Ok(())
    })
}

/// The mean time of a call.
fn ask(server: &Server) -> Result<f64> {
    let query = pb::GetBestRequest {
        workload: workload(0),
        target: "cuda".into(),
        device: "gpu-0".into(),
        policy: pb::Policy::Closest.into(),
        ..Default::default()
    };
    let check = |reply| {
        let answer = pb::GetBestResponse::decode(reply);
        answer.is_ok_and(|answer| answer.r#match() == pb::Match::Family)
    };
    let load = Load {
        method: GET_BEST,
        requests: &vec![vec![Bytes::from(query.encode_to_vec())]; CALLERS],
        repeat: true,
        connections: 4,
        seconds: SECONDS,
        check,
    };
    Ok(load.run(&server.address)?.mean_ms())
}

pub fn under_writes(bench: &Bench) -> Result<()> {
    let server = Server::start(bench.path("closest.sqlite"), &[])?;
    let series = iproduct!(0..WORKLOADS, 0..DEVICES).skip(1);
    let trials = |(workload, device)| {
        (0..CONFIGS)
            .map(|config| trial(workload, device, config))
            .collect()
    };
    submit(&server, series.map(trials), Duration::ZERO)?;
    ask(&server)?;

    let written = AtomicU64::new(0);
    for (case, destination) in CASES {
        let next_write = |_| {
            let number = written.fetch_add(1, Relaxed);
            let (workload, device) = destination(number);
            vec![trial(workload, device, CONFIGS + number)]
        };
        let ask_under_writes = || {
            let writes = (0..(SECONDS * f64::from(WRITES_PER_SECOND)) as u32).map(next_write);
            let interval = Duration::from_secs(1) / WRITES_PER_SECOND;
            thread::scope(|scope| {
                let writer = scope.spawn(|| submit(&server, writes, interval));
                let mean_ms = ask(&server);
                writer.join().expect("the writer does not panic")?;
                mean_ms
            })
        };
        let (busy, quiet) = in_turns(ask_under_writes, || ask(&server))?;
        row(
            &format!("`closest`, {CALLERS} callers, {WRITES_PER_SECOND} writes a second to {case}"),
            figure(busy, "ms a call"),
            figure(quiet, "ms when quiet"),
            Goal::AtMost(2.0),
        );
    }
    Ok(())
}
