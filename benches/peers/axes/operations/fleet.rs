//! Workers, misses and jobs. No worker can take any of the jobs that a database was filled with.

use anyhow::{Context, Result, ensure};

use crate::{
    axes::{
        content::{self, HOME, SUITE, UNSTAFFED_DEVICE, WORKERS, WORKERS_DEVICE, Workload::Deep},
        database::Database,
        fill,
        turns::{Clock, Turns},
    },
    v1::{self as pb, JobState},
};

/// What a list returns if it is not asked for another size.
const PAGE: usize = 100;
/// How many jobs the calls that make several are asked for.
const NEW_JOBS: usize = 10;

pub async fn reads(turns: &mut Turns) {
    turns.read("`ListWorkers`", list_workers).await;
    turns.read("`GetWorker`", get_worker).await;
    turns.read("`ListJobs`", list_jobs).await;
    turns.read("`GetJob`", get_job).await;
    turns.read("`ListMisses`", list_misses).await;
    turns.read("`ExportMisses`", export_misses).await;
    turns.read("`OfferModule`", offer_module).await;
    turns.read("`LeaseJob`: nothing fits", idle_poll).await;
}

/// Those that leave jobs in the queue come last.
pub async fn writes(turns: &mut Turns) {
    let rows = [
        "`RegisterWorker`",
        "`SetWorkerResource`",
        "`ResumeWorker`",
        "`StopWorker`",
        "`RemoveWorker`",
    ];
    turns.write(&rows, life_of_a_worker).await;
    let rows = [
        "`CreateJob`",
        "`CancelJob`",
        "`RetryJob`",
        "`LeaseJob`",
        "`Heartbeat`",
        "`FinishJob`",
    ];
    turns.write(&rows, life_of_a_job).await;
    let rows = ["`CreateJobsFromMisses`", "`RemoveMisses`"];
    turns.write(&rows, jobs_from_misses).await;
    let rows = ["`CreateJobsFromSuite`"];
    turns.write(&rows, jobs_from_suite).await;
    turns.write(&["`CreateConfirmJobs`"], confirm_job).await;
}

async fn list_workers(db: &Database) -> Result<()> {
    let request = pb::ListWorkersRequest::default();
    let page = db.api.fleet().list_workers(request).await?.into_inner();
    ensure!(page.workers.len() == WORKERS.min(PAGE));
    Ok(())
}

async fn get_worker(db: &Database) -> Result<()> {
    let name = content::worker(0);
    let request = pb::GetWorkerRequest { name };
    let reply = db.api.fleet().get_worker(request).await?.into_inner();
    ensure!(reply.worker.unwrap_or_default().state() == pb::WorkerState::Alive);
    Ok(())
}

async fn list_jobs(db: &Database) -> Result<()> {
    let request = pb::ListJobsRequest::default();
    let page = db.api.fleet().list_jobs(request).await?.into_inner();
    ensure!(page.jobs.len() == PAGE);
    ensure!(page.jobs[0].id == db.sizes.jobs as u64);
    Ok(())
}

async fn get_job(db: &Database) -> Result<()> {
    let request = pb::GetJobRequest { id: 1 };
    let reply = db.api.fleet().get_job(request).await?.into_inner();
    ensure!(reply.job.unwrap_or_default().wait() == pb::Wait::Device);
    Ok(())
}

async fn list_misses(db: &Database) -> Result<()> {
    let request = pb::ListMissesRequest::default();
    let page = db.api.fleet().list_misses(request).await?.into_inner();
    ensure!(page.misses.len() == PAGE);
    Ok(())
}

async fn export_misses(db: &Database) -> Result<()> {
    let request = pb::ExportMissesRequest {
        format: "aiter".into(),
        device: UNSTAFFED_DEVICE.into(),
        ..Default::default()
    };
    let reply = db.api.fleet().export_misses(request).await?.into_inner();
    let shapes: u64 = reply.lists.iter().map(|list| list.shapes).sum();
    ensure!(shapes == db.sizes.jobs as u64 / 2);
    Ok(())
}

async fn offer_module(db: &Database) -> Result<()> {
    let request = pb::OfferModuleRequest {
        workload: content::reference("meta_schedule", r#""1234567890""#.into()),
        ..Default::default()
    };
    let reply = db.api.fleet().offer_module(request).await?.into_inner();
    ensure!(reply.needed());
    Ok(())
}

fn lease_request() -> pb::LeaseJobRequest {
    pb::LeaseJobRequest {
        worker: content::worker(0),
        ..Default::default()
    }
}

async fn idle_poll(db: &Database) -> Result<()> {
    let reply = db.api.fleet().lease_job(lease_request()).await?;
    ensure!(reply.into_inner().job.is_none());
    Ok(())
}

async fn life_of_a_worker(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut fleet = db.api.fleet();
    let name = || content::worker(WORKERS);
    let state = |worker: Option<pb::Worker>| worker.unwrap_or_default().state();

    let request = fill::registration(name());
    let reply = clock.call(fleet.register_worker(request)).await?;
    ensure!(state(reply.worker) == pb::WorkerState::Alive);

    let request = pb::SetWorkerResourceRequest {
        worker: name(),
        name: "cpu".into(),
        quantity: "8".into(),
    };
    let reply = clock.call(fleet.set_worker_resource(request)).await?;
    ensure!(reply.worker.context("no worker")?.resources["cpu"] == "8");

    let request = pb::ResumeWorkerRequest { name: name() };
    let reply = clock.call(fleet.resume_worker(request)).await?;
    ensure!(state(reply.worker) == pb::WorkerState::Alive);

    let request = pb::StopWorkerRequest { name: name() };
    let reply = clock.call(fleet.stop_worker(request)).await?;
    ensure!(state(reply.worker) == pb::WorkerState::Stopped);

    let request = pb::RemoveWorkerRequest { name: name() };
    let reply = clock.call(fleet.remove_worker(request)).await?;
    ensure!(reply.worker.is_some());
    Ok(())
}

/// The job is the last in the queue, behind all those that do not fit.
async fn life_of_a_job(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut fleet = db.api.fleet();
    let state = |job: Option<pb::Job>| job.unwrap_or_default().state();

    let request = pb::CreateJobRequest {
        workload: Deep(0).reference(),
        device: WORKERS_DEVICE.into(),
        ..Default::default()
    };
    let created = clock.call(fleet.create_job(request)).await?;
    ensure!(created.created());
    let id = created.job.context("no job")?.id;

    let request = pb::CancelJobRequest { id };
    let reply = clock.call(fleet.cancel_job(request)).await?;
    ensure!(state(reply.job) == JobState::Cancelled);

    let request = pb::RetryJobRequest { id };
    let reply = clock.call(fleet.retry_job(request)).await?;
    ensure!(state(reply.job) == JobState::Queued);

    let lease = clock.call(fleet.lease_job(lease_request())).await?;
    ensure!(lease.job.context("no lease")?.id == id);

    let request = pb::HeartbeatRequest {
        worker: content::worker(0),
        lease_ids: vec![lease.lease_id.clone()],
    };
    let reply = clock.call(fleet.heartbeat(request)).await?;
    ensure!(reply.lost_lease_ids.is_empty());

    let request = pb::FinishJobRequest {
        id,
        lease_id: lease.lease_id,
        ending: None,
    };
    let reply = clock.call(fleet.finish_job(request)).await?;
    ensure!(state(reply.job) == JobState::Done);
    Ok(())
}

/// The new misses are the least frequent, so all those that have a job come before them.
async fn jobs_from_misses(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut fleet = db.api.fleet();
    let device = content::device(db.fresh_number());
    fill::misses(&db.api, 0..NEW_JOBS, &device).await?;

    let request = pb::CreateJobsFromMissesRequest {
        tuner: "aiter".into(),
        top: NEW_JOBS as u32,
        ..Default::default()
    };
    let reply = clock.call(fleet.create_jobs_from_misses(request)).await?;
    ensure!(reply.jobs.len() == NEW_JOBS);

    let request = pb::RemoveMissesRequest {
        device,
        ..Default::default()
    };
    let reply = clock.call(fleet.remove_misses(request)).await?;
    ensure!(reply.removed() == NEW_JOBS as u64);
    Ok(())
}

async fn jobs_from_suite(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut suites = db.api.suites();
    let request = pb::CreateJobsFromSuiteRequest {
        suite: SUITE.into(),
        device: content::device(db.fresh_number()),
        page_size: NEW_JOBS as i32,
        ..Default::default()
    };
    let reply = clock.call(suites.create_jobs_from_suite(request)).await?;
    ensure!(reply.jobs.len() == NEW_JOBS);
    Ok(())
}

async fn confirm_job(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut fleet = db.api.fleet();
    let places = pb::ListLeadersRequest {
        filter: Some(pb::RecordFilter {
            device: content::device(HOME),
            ..Deep(0).filter()
        }),
        ..Default::default()
    };
    let request = pb::CreateConfirmJobsRequest {
        places: Some(places),
        ..Default::default()
    };
    let reply = clock.call(fleet.create_confirm_jobs(request)).await?;
    ensure!(reply.created() == 1);
    let id = reply.jobs[0].id;
    fleet.cancel_job(pb::CancelJobRequest { id }).await?;
    Ok(())
}
