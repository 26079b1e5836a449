//! Fills the database, and builds the requests that name what is in it.
//!
//! Its proportions are those of a real one, since PostgreSQL plans by them: many workloads, a few
//! series in each, and a few records in each series.

use std::ops::Range;

use itertools::{Itertools, iproduct};

use super::operation::Api;
use crate::{
    store::Location,
    wire::pb::{self, submit_item::Record, workload_ref::By},
};

/// More than a statement lists, so that a filter by device takes the way for large selections.
pub const WORKLOADS: u32 = 1200;
const WORKLOADS_IN_A_RUN: u32 = 40;
/// The workloads of the first run were also timed on a third device, and with a newer toolchain.
pub const RETIMED: Range<u32> = 0..WORKLOADS_IN_A_RUN;
/// The one workload that has hundreds of records.
pub const SEARCHED: u32 = 1100;
pub const UNTIMED: Range<u32> = 2000..2100;
pub const MISSED: Range<u32> = 3000..3300;
pub const WORKERS: u32 = 40;
pub const OLD_TOOLCHAIN: &str = "llvm=17";
pub const NEW_TOOLCHAIN: &str = "llvm=18";
/// A snapshot from before any record moved.
pub const EARLIER: &str = "earlier";
pub const SUITE: &str = "model";
pub const LOG: &str = "/logs/tuned.log";

/// Builds a message, leaving the other fields unset.
macro_rules! message {
    ($name:ident { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        #[allow(clippy::needless_update, reason = "some messages have no other field")]
        let message = $crate::wire::pb::$name { $($field $(: $value)?,)* ..Default::default() };
        message
    }};
}
pub(super) use message;

pub fn workload(size: u32) -> Option<pb::WorkloadRef> {
    let key = format!(r#"["op{}", {size}]"#, size % 20);
    Some(message!(WorkloadRef {
        by: Some(By::KeyJson(key)),
        tuner: "mine".into()
    }))
}

pub fn of_workload(size: u32) -> Option<pb::RecordFilter> {
    Some(message!(RecordFilter {
        workload: workload(size)
    }))
}

pub fn of_device(device: &str) -> Option<pb::RecordFilter> {
    Some(message!(RecordFilter {
        device: device.into()
    }))
}

pub fn of_source(source: &str) -> Option<pb::RecordFilter> {
    Some(message!(RecordFilter {
        source: source.into()
    }))
}

pub fn config(tile: u32) -> String {
    format!(r#"{{"tile": {tile}}}"#)
}

/// A lookup that is not counted if it misses.
pub fn query(size: u32, device: &str) -> pb::GetBestRequest {
    message!(GetBestRequest {
        workload: workload(size),
        target: "llvm".into(),
        device: device.into(),
        no_count: true,
    })
}

pub fn counted_misses(sizes: Range<u32>) -> pb::BatchGetBestRequest {
    let counted = |size| pb::GetBestRequest {
        no_count: false,
        ..query(size, "box-a")
    };
    message!(BatchGetBestRequest {
        queries: sizes.map(counted).collect()
    })
}

/// A trial for each size and tile. Tile 3 fails, and the sizes in [`UNTIMED`] have no times.
pub fn run(source: &str, device: &str, sizes: Range<u32>, tiles: Range<u32>) -> Run {
    let trial = |(size, tile): (u32, u32)| {
        let untimed = UNTIMED.contains(&size);
        let cost = 1.0 / f64::from(1 + tile) + f64::from(size);
        let has_cost = !untimed && tile != 3;
        let fields = message!(RecordFields {
            workload: workload(size),
            target: "llvm".into(),
            config_json: config(tile),
            costs: has_cost.then_some(cost).into_iter().collect(),
            error_no: i32::from(tile == 3),
            timestamp: (!untimed).then_some(source.bytes().map(f64::from).sum()),
            untimed,
        });
        message!(SubmitItem {
            record: Some(Record::Fields(fields))
        })
    };
    message!(SubmitRecordsRequest {
        items: iproduct!(sizes, tiles).map(trial).collect(),
        source: source.into(),
        device: device.into(),
        toolchain: OLD_TOOLCHAIN.into(),
    })
}

pub type Run = pb::SubmitRecordsRequest;

pub fn worker(number: u32) -> String {
    format!("worker-{number}")
}

impl Api {
    pub async fn submit(&self, run: Run) -> pb::SubmitRecordsResponse {
        let reply = self.client.records().submit_records(run).await;
        let reply = reply.unwrap().into_inner();
        for result in &reply.results {
            assert_ne!(result.outcome(), pb::Outcome::Refused, "{}", result.reason);
        }
        reply
    }

    /// Imports an AutoTVM log that has two trials of each size.
    pub async fn import(&self, source: &str, sizes: Range<u32>) -> pb::ImportLogResponse {
        let line = |(size, tile): (u32, u32)| {
            serde_json::json!({
                "input": ["llvm -model=box-a", "dense", [size], {}],
                "config": {"index": tile, "code_hash": null, "entity": [["tile", "ot", tile]]},
                "result": [[tile], 0, 1.0, 1.0],
                "version": 0.2,
            })
        };
        let log = iproduct!(sizes, 1..3).map(line).join("\n") + "\n";
        let request = message!(ImportLogRequest {
            source: source.into(),
            data: log.into()
        });
        let mut records = self.client.records();
        let reply = records.import_log(tokio_stream::once(request)).await;
        let reply = reply.unwrap().into_inner();
        assert_eq!(reply.problems, []);
        reply
    }

    pub async fn register(&self, name: String) {
        let request = message!(RegisterWorkerRequest {
            name,
            device: "box-a".into(),
            timeout: 3600.0,
        });
        self.client.fleet().register_worker(request).await.unwrap();
    }

    pub async fn lease(&self, worker: String) -> pb::LeaseJobResponse {
        let request = message!(LeaseJobRequest {
            request_id: worker.clone(),
            worker
        });
        let reply = self.client.fleet().lease_job(request).await;
        reply.unwrap().into_inner()
    }
}

pub async fn fill(location: &Location) {
    let api = Api::start(location).await;
    add_records(&api).await;
    add_history(&api).await;
    add_fleet(&api).await;
    api.service.stop().await;
}

async fn add_records(api: &Api) {
    for (number, device) in iproduct!(0..WORKLOADS / WORKLOADS_IN_A_RUN, ["box-a", "box-b"]) {
        let first = number * WORKLOADS_IN_A_RUN;
        let sizes = first..first + WORKLOADS_IN_A_RUN;
        let tiles = if sizes == RETIMED { 0..12 } else { 0..2 };
        let mut run = run(&format!("{device}-{number}"), device, sizes, tiles);
        run.worker = worker(number);
        api.submit(run).await;
    }
    api.submit(run("third", "box-c", 0..20, 0..12)).await;
    let search = run("search", "box-a", SEARCHED..SEARCHED + 1, 0..300);
    api.submit(search).await;
    let mut newer = run("newer", "box-a", RETIMED, 0..6);
    newer.toolchain = NEW_TOOLCHAIN.into();
    api.submit(newer).await;

    // An untimed record that comes again after another one is renewed.
    for tiles in [0..2, 0..1] {
        api.submit(run("untimed", "box-a", UNTIMED, tiles)).await;
    }
    // A file that is rewritten has a listing.
    for sizes in [0..100, 50..150] {
        api.import(LOG, sizes).await;
    }
}

async fn add_history(api: &Api) {
    let snapshot = message!(CreateSnapshotRequest {
        name: EARLIER.into()
    });
    api.client
        .catalog()
        .create_snapshot(snapshot)
        .await
        .unwrap();
    for number in 0..12 {
        let relabel = message!(RelabelRecordsRequest {
            filter: of_source(&format!("box-b-{}", 10 + number)),
            device: "box-d".into(),
        });
        api.client.records().relabel_records(relabel).await.unwrap();
    }

    let entry = |size| {
        message!(NewSuiteEntry {
            workload: workload(size),
            count: 1
        })
    };
    for (name, sizes) in [(SUITE, 0..40), ("other", 40..400)] {
        let entries = sizes.map(entry).collect();
        let suite = message!(CreateSuiteRequest {
            name: name.into(),
            entries
        });
        api.client.suites().create_suite(suite).await.unwrap();
    }
}

/// Leaves jobs that are queued, running and done.
async fn add_fleet(api: &Api) {
    let misses = counted_misses(MISSED);
    api.client.records().batch_get_best(misses).await.unwrap();
    let mut fleet = api.client.fleet();
    let jobs = message!(CreateJobsFromMissesRequest {
        top: 200,
        terms: Some(message!(JobTerms { trials: 8 })),
    });
    let jobs = fleet.create_jobs_from_misses(jobs).await.unwrap();
    assert_eq!(jobs.get_ref().jobs.len(), 200);

    for number in 0..WORKERS {
        api.register(worker(number)).await;
        let lease = api.lease(worker(number)).await;
        if number % 2 == 0 {
            let id = lease.job.unwrap().id;
            let finish = message!(FinishJobRequest {
                id,
                lease_id: lease.lease_id
            });
            fleet.finish_job(finish).await.unwrap();
        }
    }
}
