//! Fills a database through the API, as a team's tuners and workers would.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::{
    content::{self, HOME, SNAPSHOT, SUITE, UNSTAFFED_DEVICE, WORKERS, WORKERS_DEVICE, Workload},
    database::Api,
    sizes::Sizes,
};
use crate::v1 as pb;

/// The most queries in a batch, and the most jobs that one call makes.
const BATCH: usize = 1000;

/// What the operations need to know of a filled database.
pub struct Stored {
    pub records: u64,
    /// The id of the first deep workload.
    pub deep_id: String,
    /// The id of the first shallow workload.
    pub shallow_id: String,
}

pub async fn everything(api: &Api, sizes: &Sizes) -> Result<Stored> {
    let records = records(api, sizes).await?;
    let suite = pb::CreateSuiteRequest {
        name: SUITE.into(),
        entries: suite_entries(sizes.workloads),
        ..Default::default()
    };
    api.suites().create_suite(suite).await?;
    for number in 0..WORKERS {
        let request = registration(content::worker(number));
        api.fleet().register_worker(request).await?;
    }
    jobs(api, sizes.jobs / 2, UNSTAFFED_DEVICE, "1Gi").await?;
    jobs(api, sizes.jobs / 2, WORKERS_DEVICE, "1Ti").await?;
    Ok(Stored {
        records,
        deep_id: workload_id(api, Workload::Deep(0)).await?,
        shallow_id: workload_id(api, Workload::Shallow(0)).await?,
    })
}

/// Imports one file for each revision, and gives the number of records.
///
/// Only an import lets each line name its own source.
async fn records(api: &Api, sizes: &Sizes) -> Result<u64> {
    let trials = content::trials(sizes);
    let count = trials.len();
    let mut has_snapshot = false;
    for revision in 0..sizes.revisions {
        let numbers = revision * count / sizes.revisions..(revision + 1) * count / sizes.revisions;
        if !has_snapshot && trials[numbers.end - 1].toolchain_age == 0 {
            let request = pb::CreateSnapshotRequest {
                name: SNAPSHOT.into(),
                ..Default::default()
            };
            api.catalog().create_snapshot(request).await?;
            has_snapshot = true;
        }
        let line = |number: usize| {
            let trial = trials[number];
            trial.line(number, trial.cost(number), number * sizes.sources / count)
        };
        import(api, &numbers.map(line).collect_vec()).await?;
    }
    Ok(count as u64)
}

/// Imports lines that all have to be new.
pub async fn import(api: &Api, lines: &[String]) -> Result<()> {
    let file = tokio_stream::once(pb::ImportLogRequest {
        data: lines.join("\n").into(),
        ..Default::default()
    });
    let report = api.records().import_log(file).await?.into_inner();
    ensure!(report.added == lines.len() as u64, "{report:?}");
    Ok(())
}

/// Submits lines that all have to be new, and gives their revision.
pub async fn submit(api: &Api, lines: Vec<String>) -> Result<u64> {
    let item = |line| pb::SubmitItem {
        record: Some(pb::submit_item::Record::Line(line)),
        ..Default::default()
    };
    let request = pb::SubmitRecordsRequest {
        items: lines.into_iter().map(item).collect(),
        ..Default::default()
    };
    let reply = api.records().submit_records(request).await?.into_inner();
    for result in &reply.results {
        ensure!(result.outcome() == pb::Outcome::Added, "{result:?}");
    }
    Ok(reply.revision())
}

pub fn suite_entries(workloads: usize) -> Vec<pb::NewSuiteEntry> {
    let entry = |number| pb::NewSuiteEntry {
        workload: Workload::Shallow(number).reference(),
        ..Default::default()
    };
    (0..workloads).map(entry).collect()
}

/// The worker stays alive for the whole run, without heartbeats.
pub fn registration(name: String) -> pb::RegisterWorkerRequest {
    pb::RegisterWorkerRequest {
        name,
        device: WORKERS_DEVICE.into(),
        resources: [("memory".into(), "64Gi".into())].into(),
        timeout: 3600.0,
        ..Default::default()
    }
}

/// Looks up shapes that were never tuned, so that each counts as a miss.
pub async fn misses(api: &Api, shapes: impl Iterator<Item = usize>, device: &str) -> Result<()> {
    let queries = shapes.map(|shape| content::untuned_query(shape, device));
    for queries in queries.collect_vec().chunks(BATCH) {
        let request = pb::BatchGetBestRequest {
            queries: queries.to_vec(),
            ..Default::default()
        };
        api.records().batch_get_best(request).await?;
    }
    Ok(())
}

async fn jobs(api: &Api, count: usize, device: &str, memory: &str) -> Result<()> {
    misses(api, 0..count, device).await?;
    let request = pb::CreateJobsFromMissesRequest {
        device: device.into(),
        top: BATCH as u32,
        terms: Some(pb::JobTerms {
            resources: [("memory".into(), memory.into())].into(),
            ..Default::default()
        }),
        ..Default::default()
    };
    let mut made = 0;
    while made < count {
        let reply = api.fleet().create_jobs_from_misses(request.clone()).await?;
        let new = reply.into_inner().jobs.len();
        ensure!(new > 0, "only {made} of {count} misses became jobs");
        made += new;
    }
    Ok(())
}

async fn workload_id(api: &Api, workload: Workload) -> Result<String> {
    let reply = api.records().get_best(workload.query(HOME)).await?;
    Ok(reply.into_inner().record.context("no winner")?.workload_id)
}
