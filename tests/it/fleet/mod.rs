//! Watches, workers, misses and jobs, on real servers.

mod jobs;
mod misses;
mod simulation;
mod watch;
mod workers;

use tonic::transport::Channel;

use crate::{
    support::*,
    v1::{self as pb, finish_job_request::Ending, fleet_service_client::FleetServiceClient},
};

type Fleet = FleetServiceClient<Channel>;
type Amounts<'a> = &'a [(&'a str, &'a str)];

fn fleet(server: &Server) -> Fleet {
    Fleet::new(server.channel.clone())
}

fn amounts(amounts: Amounts) -> std::collections::BTreeMap<String, String> {
    amounts
        .iter()
        .map(|&(name, amount)| (name.into(), amount.into()))
        .collect()
}

fn gemm(size: usize) -> Option<pb::WorkloadRef> {
    workload(&format!(r#"["gemm", {size}]"#))
}

fn worker(name: &str, device: &str, resources: Amounts) -> pb::RegisterWorkerRequest {
    let (name, device) = (name.into(), device.into());
    pb::RegisterWorkerRequest {
        name,
        device,
        resources: amounts(resources),
        timeout: 3600.0,
        ..Default::default()
    }
}

fn job(size: usize, device: &str, resources: Amounts) -> pb::CreateJobRequest {
    let terms = Some(pb::JobTerms {
        resources: amounts(resources),
        ..Default::default()
    });
    pb::CreateJobRequest {
        workload: gemm(size),
        target: "llvm".into(),
        device: device.into(),
        terms,
        ..Default::default()
    }
}

async fn lease(fleet: &Fleet, worker: &str) -> Option<(pb::Job, String)> {
    let request = pb::LeaseJobRequest {
        worker: worker.into(),
        ..Default::default()
    };
    let reply = fleet.clone().lease_job(request).await.unwrap().into_inner();
    Some((reply.job?, reply.lease_id))
}

async fn finish(
    fleet: &Fleet,
    (job, lease): &(pb::Job, String),
    ending: Option<Ending>,
) -> tonic::Result<pb::Job> {
    let request = pb::FinishJobRequest {
        id: job.id,
        lease_id: lease.clone(),
        ending,
    };
    Ok(fleet
        .clone()
        .finish_job(request)
        .await?
        .into_inner()
        .job
        .unwrap())
}
