//! The handlers of `FleetService`: workers, misses and jobs.

use std::sync::Arc;

use tonic::{Request, Response, Status};

use super::{Api, Reply};
use crate::{
    model::{Search, checked_text, limits::NAME_BYTES},
    service::{Fleet, now},
    wire::{
        self,
        fleet::{miss_filter, required_name},
        job::job_id,
        page::{MissKey, NameKey, NumberKey, Paging},
        pb::{self, fleet_service_server::FleetService},
    },
};

impl Api {
    pub(super) fn fleet(&self) -> Result<&Arc<Fleet>, Status> {
        if !self.service.fleet.is_on() {
            return Err(wire::status::fleet_off());
        }
        Ok(&self.service.fleet)
    }
}

#[tonic::async_trait]
impl FleetService for Api {
    async fn register_worker(
        &self,
        request: Request<pb::RegisterWorkerRequest>,
    ) -> Reply<pb::RegisterWorkerResponse> {
        let fleet = self.fleet()?;
        let worker = wire::fleet::worker(request.get_ref())?;
        let status = fleet.register_worker(worker, now()).await?;
        Ok(Response::new(pb::RegisterWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn heartbeat(
        &self,
        request: Request<pb::HeartbeatRequest>,
    ) -> Reply<pb::HeartbeatResponse> {
        let request = request.into_inner();
        let leases = wire::job::lease_ids(&request.lease_ids)?;
        let fleet = self.fleet()?;
        let worker = required_name("worker", &request.worker)?;
        let lost_lease_ids = fleet.heartbeat(worker, leases, now()).await?;
        Ok(Response::new(pb::HeartbeatResponse { lost_lease_ids }))
    }

    async fn set_worker_resource(
        &self,
        request: Request<pb::SetWorkerResourceRequest>,
    ) -> Reply<pb::SetWorkerResourceResponse> {
        let fleet = self.fleet()?;
        let request = request.into_inner();
        let worker = required_name("worker", &request.worker)?;
        let name = required_name("name", &request.name)?;
        let quantity = required_name("quantity", &request.quantity)?;
        let status = fleet.set_resource(worker, name, quantity, now()).await?;
        Ok(Response::new(pb::SetWorkerResourceResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn stop_worker(
        &self,
        request: Request<pb::StopWorkerRequest>,
    ) -> Reply<pb::StopWorkerResponse> {
        let fleet = self.fleet()?;
        let name = required_name("name", &request.get_ref().name)?;
        let status = fleet.stop_worker(name, now()).await?;
        Ok(Response::new(pb::StopWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn resume_worker(
        &self,
        request: Request<pb::ResumeWorkerRequest>,
    ) -> Reply<pb::ResumeWorkerResponse> {
        let fleet = self.fleet()?;
        let name = required_name("name", &request.get_ref().name)?;
        let status = fleet.resume_worker(name, now()).await?;
        Ok(Response::new(pb::ResumeWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn remove_worker(
        &self,
        request: Request<pb::RemoveWorkerRequest>,
    ) -> Reply<pb::RemoveWorkerResponse> {
        let fleet = self.fleet()?;
        let name = required_name("name", &request.get_ref().name)?;
        let status = fleet.remove_worker(name, now()).await?;
        Ok(Response::new(pb::RemoveWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn get_worker(
        &self,
        request: Request<pb::GetWorkerRequest>,
    ) -> Reply<pb::GetWorkerResponse> {
        let fleet = self.fleet()?;
        let name = required_name("name", &request.get_ref().name)?;
        let status = fleet.worker(&name, now()).await?;
        Ok(Response::new(pb::GetWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn list_workers(
        &self,
        mut request: Request<pb::ListWorkersRequest>,
    ) -> Reply<pb::ListWorkersResponse> {
        let paging = Paging::take_from(request.get_mut())?;
        let fleet = self.fleet()?;
        let after = paging.after.name();
        let fetched = fleet
            .workers(&[], after, paging.fetch_limit(), now())
            .await?;
        let (workers, next_page_token) = paging.page(&fetched, |last| NameKey::new(&last.name));
        Ok(Response::new(pb::ListWorkersResponse {
            workers,
            next_page_token,
        }))
    }

    async fn list_misses(
        &self,
        request: Request<pb::ListMissesRequest>,
    ) -> Reply<pb::ListMissesResponse> {
        let mut request = request.into_inner();
        let paging = Paging::take_from(&mut request)?;
        let mut filter = miss_filter(request.tuner, request.device)?;
        filter.after = paging.after.rank();
        let fleet = self.fleet()?;
        let fetched = fleet.misses(&filter, paging.fetch_limit(), now()).await?;
        let (misses, next_page_token) =
            paging.page(&fetched, |last| MissKey::new(last.count.rank()));
        Ok(Response::new(pb::ListMissesResponse {
            misses,
            next_page_token,
        }))
    }

    async fn export_misses(
        &self,
        request: Request<pb::ExportMissesRequest>,
    ) -> Reply<pb::ExportMissesResponse> {
        let fleet = self.fleet()?.clone();
        let query = wire::miss_list::query(request.into_inner())?;
        let export = |_| async move { fleet.export_misses(query, now()).await };
        Ok(Response::new(self.in_bulk(export).await?.into()))
    }

    async fn remove_misses(
        &self,
        request: Request<pb::RemoveMissesRequest>,
    ) -> Reply<pb::RemoveMissesResponse> {
        let fleet = self.fleet()?;
        let (filter, workload) = wire::fleet::misses_to_remove(request.into_inner())?;
        let removed = fleet
            .remove_misses(filter, workload.as_ref(), now())
            .await?;
        Ok(Response::new(pb::RemoveMissesResponse {
            removed: Some(removed as u64),
        }))
    }

    async fn offer_module(
        &self,
        request: Request<pb::OfferModuleRequest>,
    ) -> Reply<pb::OfferModuleResponse> {
        let fleet = self.fleet()?;
        let pb::OfferModuleRequest { workload, module } = request.into_inner();
        let workload = wire::filter::workload(workload.as_ref())?;
        let needed = fleet.offer_module(&workload, module, now()).await?;
        Ok(Response::new(pb::OfferModuleResponse {
            needed: Some(needed),
        }))
    }

    async fn create_job(
        &self,
        request: Request<pb::CreateJobRequest>,
    ) -> Reply<pb::CreateJobResponse> {
        let fleet = self.fleet()?;
        let request = request.into_inner();
        // A job names what to tune in the same way as a lookup names what it wants.
        let query = wire::best::query(&pb::GetBestRequest {
            workload: request.workload,
            target: request.target,
            device: request.device,
            toolchain: request.toolchain,
            code: request.code,
            ..Default::default()
        })?;
        let terms = wire::job::terms(request.terms)?;
        let (job, created) = fleet.create_job(&query, terms, now()).await?;
        Ok(Response::new(pb::CreateJobResponse {
            job: Some((&job).into()),
            created: Some(created),
        }))
    }

    async fn create_jobs_from_misses(
        &self,
        request: Request<pb::CreateJobsFromMissesRequest>,
    ) -> Reply<pb::CreateJobsFromMissesResponse> {
        let fleet = self.fleet()?;
        let request = request.into_inner();
        let mut filter = miss_filter(request.tuner, request.device)?;
        filter.min_lookups = request.min_count;
        let limit = wire::job::jobs_to_create(request.top)?;
        let terms = wire::job::terms(request.terms)?;
        let (jobs, incomplete) = fleet
            .create_jobs_from_misses(filter, limit, terms, now())
            .await?;
        Ok(Response::new(pb::CreateJobsFromMissesResponse {
            jobs: jobs.iter().map(Into::into).collect(),
            incomplete,
        }))
    }

    async fn create_confirm_jobs(
        &self,
        request: Request<pb::CreateConfirmJobsRequest>,
    ) -> Reply<pb::CreateConfirmJobsResponse> {
        let reply = self.confirm_jobs(request.into_inner()).await?;
        Ok(Response::new(reply))
    }

    async fn get_job(&self, request: Request<pb::GetJobRequest>) -> Reply<pb::GetJobResponse> {
        let fleet = self.fleet()?;
        let id = job_id(request.get_ref().id)?;
        let job = fleet.job(id, now()).await?;
        Ok(Response::new(pb::GetJobResponse {
            job: Some((&job).into()),
        }))
    }

    async fn list_jobs(
        &self,
        request: Request<pb::ListJobsRequest>,
    ) -> Reply<pb::ListJobsResponse> {
        let mut request = request.into_inner();
        let paging = Paging::take_from(&mut request)?;
        let fleet = self.fleet()?;
        let states = wire::job::states(&request.states)?;
        // The newest job comes first, so the numbers fall from page to page.
        let before = match paging.after.number {
            ..=0 => i64::MAX,
            last_listed => last_listed,
        };
        let all = Search::default();
        let fetched = fleet
            .jobs(&all, &states, before, paging.fetch_limit(), now())
            .await?;
        let (jobs, next_page_token) = paging.page(&fetched, |last| NumberKey { number: last.id });
        Ok(Response::new(pb::ListJobsResponse {
            jobs,
            next_page_token,
        }))
    }

    async fn cancel_job(
        &self,
        request: Request<pb::CancelJobRequest>,
    ) -> Reply<pb::CancelJobResponse> {
        let fleet = self.fleet()?;
        let id = job_id(request.get_ref().id)?;
        let job = fleet.cancel_job(id, now()).await?;
        Ok(Response::new(pb::CancelJobResponse {
            job: Some((&job).into()),
        }))
    }

    async fn retry_job(
        &self,
        request: Request<pb::RetryJobRequest>,
    ) -> Reply<pb::RetryJobResponse> {
        let fleet = self.fleet()?;
        let id = job_id(request.get_ref().id)?;
        let job = fleet.retry_job(id, now()).await?;
        Ok(Response::new(pb::RetryJobResponse {
            job: Some((&job).into()),
        }))
    }

    async fn lease_job(
        &self,
        request: Request<pb::LeaseJobRequest>,
    ) -> Reply<pb::LeaseJobResponse> {
        let request = request.into_inner();
        let request_id = checked_text("request_id", &request.request_id, NAME_BYTES)?.to_owned();
        let fleet = self.fleet()?;
        let worker = required_name("worker", &request.worker)?;
        let lease = fleet.lease_job(worker, request_id, now()).await?;
        Ok(Response::new(lease.map(Into::into).unwrap_or_default()))
    }

    async fn finish_job(
        &self,
        request: Request<pb::FinishJobRequest>,
    ) -> Reply<pb::FinishJobResponse> {
        let fleet = self.fleet()?;
        let request = request.into_inner();
        let id = job_id(request.id)?;
        let lease = required_name("lease_id", &request.lease_id)?;
        let ending = wire::job::ending(request.ending);
        let job = fleet.finish_job(id, lease, ending, now()).await?;
        Ok(Response::new(pb::FinishJobResponse {
            job: Some((&job).into()),
        }))
    }
}
