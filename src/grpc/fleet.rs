//! `FleetService`.

use std::mem::take;

use tonic::{Code, Request, Response, Status};

use super::{Api, Reply, catalog::continues_after};
use crate::{
    model::{
        Invalid, Search, checked_text,
        fleet::NeedId,
        limits::{NAME_BYTES, PAGE_ITEMS, WORKER_LEASES},
    },
    service::{Fleet, now},
    store::{MissFilter, MissRank},
    wire::{
        self,
        fleet::{job_id, miss_filter, name, terms},
        page::{Cursor, fill_page, page_size},
        pb,
    },
};

const DEFAULT_JOBS_FROM_MISSES: u32 = 10;

impl Api {
    /// With the fleet off, calls fail with the code that a server from before the fleet would give.
    fn fleet(&self) -> Result<&std::sync::Arc<Fleet>, Status> {
        let off = || {
            wire::status::status(
                Code::Unimplemented,
                "FLEET_OFF",
                "this server runs with --no-fleet",
                None,
            )
        };
        self.service
            .fleet
            .is_on()
            .then_some(&self.service.fleet)
            .ok_or_else(off)
    }
}

#[tonic::async_trait]
impl pb::fleet_service_server::FleetService for Api {
    async fn register_worker(
        &self,
        request: Request<pb::RegisterWorkerRequest>,
    ) -> Reply<pb::RegisterWorkerResponse> {
        let status = self
            .fleet()?
            .register_worker(wire::fleet::worker(request.get_ref())?, now())
            .await?;
        Ok(Response::new(pb::RegisterWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn heartbeat(
        &self,
        request: Request<pb::HeartbeatRequest>,
    ) -> Reply<pb::HeartbeatResponse> {
        let pb::HeartbeatRequest { worker, lease_ids } = request.into_inner();
        Invalid::check_limit("lease_ids", lease_ids.len(), WORKER_LEASES, "leases")?;
        let leases = lease_ids
            .iter()
            .map(|lease| name("lease_ids", lease))
            .collect::<Result<_, _>>()?;
        let lost_lease_ids = self
            .fleet()?
            .heartbeat(name("worker", &worker)?, leases, now())
            .await?;
        Ok(Response::new(pb::HeartbeatResponse { lost_lease_ids }))
    }

    async fn set_worker_resource(
        &self,
        request: Request<pb::SetWorkerResourceRequest>,
    ) -> Reply<pb::SetWorkerResourceResponse> {
        let (service, request) = (self.fleet()?, request.into_inner());
        let (worker, resource) = (
            name("worker", &request.worker)?,
            name("name", &request.name)?,
        );
        let status = service
            .set_resource(
                worker,
                resource,
                name("quantity", &request.quantity)?,
                now(),
            )
            .await?;
        Ok(Response::new(pb::SetWorkerResourceResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn get_worker(
        &self,
        request: Request<pb::GetWorkerRequest>,
    ) -> Reply<pb::GetWorkerResponse> {
        let status = self
            .fleet()?
            .worker(&name("name", &request.get_ref().name)?, now())
            .await?;
        Ok(Response::new(pb::GetWorkerResponse {
            worker: Some((&status).into()),
        }))
    }

    async fn list_workers(
        &self,
        request: Request<pb::ListWorkersRequest>,
    ) -> Reply<pb::ListWorkersResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let fetched = self
            .fleet()?
            .workers(
                &[],
                cursor.name.as_deref().unwrap_or_default(),
                size + 1,
                now(),
            )
            .await?;
        let workers = fill_page(fetched.iter().map(Into::into), size);
        let next = continues_after(&fetched, workers.len())
            .map(|last| cursor.after_name(&last.name).token(None));
        Ok(Response::new(pb::ListWorkersResponse {
            workers,
            next_page_token: next.unwrap_or_default(),
        }))
    }

    async fn list_misses(
        &self,
        request: Request<pb::ListMissesRequest>,
    ) -> Reply<pb::ListMissesResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let mut cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let after = (cursor.listed > 0).then_some(MissRank {
            lookups: cursor.listed,
            need: NeedId(cursor.seq),
        });
        let filter = MissFilter {
            after,
            ..miss_filter(request.tuner, request.device)?
        };
        let fetched = self.fleet()?.misses(&filter, size + 1, now()).await?;
        let misses = fill_page(fetched.iter().map(Into::into), size);
        let next = continues_after(&fetched, misses.len()).map(|last| {
            cursor.listed = last.count.lookups;
            cursor.after_seq(last.count.need.id().0).token(None)
        });
        Ok(Response::new(pb::ListMissesResponse {
            misses,
            next_page_token: next.unwrap_or_default(),
        }))
    }

    async fn offer_module(
        &self,
        request: Request<pb::OfferModuleRequest>,
    ) -> Reply<pb::OfferModuleResponse> {
        let pb::OfferModuleRequest { workload, module } = request.into_inner();
        let needed = self
            .fleet()?
            .offer_module(&wire::filter::workload(workload.as_ref())?, module, now())
            .await?;
        Ok(Response::new(pb::OfferModuleResponse {
            needed: Some(needed),
        }))
    }

    async fn create_job(
        &self,
        request: Request<pb::CreateJobRequest>,
    ) -> Reply<pb::CreateJobResponse> {
        let pb::CreateJobRequest {
            workload,
            target,
            device,
            toolchain,
            terms: given,
        } = request.into_inner();
        let query = wire::best::query(&pb::GetBestRequest {
            workload,
            target,
            device,
            toolchain,
            ..Default::default()
        });
        let (job, created) = self
            .fleet()?
            .create_job(&query?, terms(given)?, now())
            .await?;
        Ok(Response::new(pb::CreateJobResponse {
            job: Some((&job).into()),
            created: Some(created),
        }))
    }

    async fn create_jobs_from_misses(
        &self,
        request: Request<pb::CreateJobsFromMissesRequest>,
    ) -> Reply<pb::CreateJobsFromMissesResponse> {
        let (service, request) = (self.fleet()?, request.into_inner());
        let filter = MissFilter {
            min_lookups: request.min_count,
            ..miss_filter(request.tuner, request.device)?
        };
        let limit =
            wire::fleet::count("top", request.top, DEFAULT_JOBS_FROM_MISSES, PAGE_ITEMS)? as usize;
        let (jobs, incomplete) = service
            .create_jobs_from_misses(filter, limit, terms(request.terms)?, now())
            .await?;
        Ok(Response::new(pb::CreateJobsFromMissesResponse {
            jobs: jobs.iter().map(Into::into).collect(),
            incomplete,
        }))
    }

    async fn get_job(&self, request: Request<pb::GetJobRequest>) -> Reply<pb::GetJobResponse> {
        let job = self
            .fleet()?
            .job(job_id(request.get_ref().id)?, now())
            .await?;
        Ok(Response::new(pb::GetJobResponse {
            job: Some((&job).into()),
        }))
    }

    async fn list_jobs(
        &self,
        request: Request<pb::ListJobsRequest>,
    ) -> Reply<pb::ListJobsResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let before = if cursor.seq > 0 { cursor.seq } else { i64::MAX };
        let fetched = self
            .fleet()?
            .jobs(
                &Search::default(),
                &wire::fleet::job_states(&request.states)?,
                before,
                size + 1,
                now(),
            )
            .await?;
        let jobs = fill_page(fetched.iter().map(Into::into), size);
        let next =
            continues_after(&fetched, jobs.len()).map(|last| cursor.after_seq(last.id).token(None));
        Ok(Response::new(pb::ListJobsResponse {
            jobs,
            next_page_token: next.unwrap_or_default(),
        }))
    }

    async fn cancel_job(
        &self,
        request: Request<pb::CancelJobRequest>,
    ) -> Reply<pb::CancelJobResponse> {
        let job = self
            .fleet()?
            .cancel_job(job_id(request.get_ref().id)?, now())
            .await?;
        Ok(Response::new(pb::CancelJobResponse {
            job: Some((&job).into()),
        }))
    }

    async fn retry_job(
        &self,
        request: Request<pb::RetryJobRequest>,
    ) -> Reply<pb::RetryJobResponse> {
        let job = self
            .fleet()?
            .retry_job(job_id(request.get_ref().id)?, now())
            .await?;
        Ok(Response::new(pb::RetryJobResponse {
            job: Some((&job).into()),
        }))
    }

    async fn lease_job(
        &self,
        request: Request<pb::LeaseJobRequest>,
    ) -> Reply<pb::LeaseJobResponse> {
        let pb::LeaseJobRequest { worker, request_id } = request.into_inner();
        let request_id = checked_text("request_id", &request_id, NAME_BYTES)?.to_owned();
        let lease = self
            .fleet()?
            .lease_job(name("worker", &worker)?, request_id, now())
            .await?;
        Ok(Response::new(lease.map(Into::into).unwrap_or_default()))
    }

    async fn finish_job(
        &self,
        request: Request<pb::FinishJobRequest>,
    ) -> Reply<pb::FinishJobResponse> {
        let pb::FinishJobRequest {
            id,
            lease_id,
            ending,
        } = request.into_inner();
        let (service, ending) = (self.fleet()?, wire::fleet::ending(ending));
        let job = service
            .finish_job(job_id(id)?, name("lease_id", &lease_id)?, ending, now())
            .await?;
        Ok(Response::new(pb::FinishJobResponse {
            job: Some((&job).into()),
        }))
    }
}
