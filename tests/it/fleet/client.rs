//! The fleet's calls, as a test makes them. A call that gives no `Result` must succeed.

use tonic::{Code, transport::Channel};

use crate::{
    support::Server,
    v1::{self as pb, finish_job_request::Ending, fleet_service_client::FleetServiceClient},
};

pub struct Fleet(Channel);

pub struct Lease {
    pub id: String,
    pub job: pb::Job,
}

impl Fleet {
    pub fn of(server: &Server) -> Self {
        Self(server.channel.clone())
    }

    pub fn client(&self) -> FleetServiceClient<Channel> {
        FleetServiceClient::new(self.0.clone())
    }

    pub async fn register(&self, request: pb::RegisterWorkerRequest) -> pb::Worker {
        let reply = self.client().register_worker(request).await.unwrap();
        reply.into_inner().worker.unwrap()
    }

    /// Gives the job's id.
    pub async fn create_job(&self, request: pb::CreateJobRequest) -> u64 {
        let reply = self.client().create_job(request).await.unwrap();
        reply.into_inner().job.unwrap().id
    }

    pub async fn lease(&self, worker: &str) -> Option<Lease> {
        let reply = self.request_lease(worker, "").await;
        Some(Lease {
            id: reply.lease_id,
            job: reply.job?,
        })
    }

    pub async fn request_lease(&self, worker: &str, request_id: &str) -> pb::LeaseJobResponse {
        let request = pb::LeaseJobRequest {
            worker: worker.into(),
            request_id: request_id.into(),
        };
        self.client().lease_job(request).await.unwrap().into_inner()
    }

    /// Gives the ids of the leases that are lost.
    pub async fn heartbeat(&self, worker: &str, leases: &[Lease]) -> Result<Vec<String>, Code> {
        let request = pb::HeartbeatRequest {
            worker: worker.into(),
            lease_ids: leases.iter().map(|lease| lease.id.clone()).collect(),
        };
        let reply = self.client().heartbeat(request).await;
        let reply = reply.map_err(|status| status.code())?;
        Ok(reply.into_inner().lost_lease_ids)
    }

    /// Gives the job's state afterwards. No `ending` means that the job is done.
    pub async fn finish(
        &self,
        lease: &Lease,
        ending: Option<Ending>,
    ) -> Result<pb::JobState, Code> {
        let request = pb::FinishJobRequest {
            id: lease.job.id,
            lease_id: lease.id.clone(),
            ending,
        };
        let reply = self.client().finish_job(request).await;
        let reply = reply.map_err(|status| status.code())?;
        Ok(reply.into_inner().job.unwrap().state())
    }

    /// Says whether a module is still needed.
    pub async fn offer_module(
        &self,
        workload: &pb::WorkloadRef,
        module: &str,
    ) -> Result<bool, Code> {
        let request = pb::OfferModuleRequest {
            workload: Some(workload.clone()),
            module: module.into(),
        };
        let reply = self.client().offer_module(request).await;
        let reply = reply.map_err(|status| status.code())?;
        Ok(reply.into_inner().needed())
    }
}
