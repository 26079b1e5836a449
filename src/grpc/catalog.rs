//! `CatalogService`.

use std::mem::take;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tonic::{Request, Response};

use super::{Api, Replies, Reply};
use crate::{
    model::{
        Device,
        limits::{self, CHUNK_BYTES},
    },
    service::At,
    tuners,
    wire::{
        self,
        page::{Cursor, fill_page, page_size},
        pb,
    },
};

const LISTED_COVERAGE: usize = 100;

/// The last item on a page, if more follow it. Lists fetch one more than a page to know.
pub(super) fn continues_after<T>(fetched: &[T], on_page: usize) -> Option<&T> {
    fetched[..on_page]
        .last()
        .filter(|_| fetched.len() > on_page)
}

#[tonic::async_trait]
impl pb::catalog_service_server::CatalogService for Api {
    type GetContextStream = Replies<pb::GetContextResponse>;

    async fn list_workloads(
        &self,
        request: Request<pb::ListWorkloadsRequest>,
    ) -> Reply<pb::ListWorkloadsResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let pb::ListWorkloadsRequest {
            tuner,
            name,
            device,
            at,
            ..
        } = request;
        let filter = wire::filter::query_of(&pb::RecordFilter {
            tuner,
            name,
            device,
            ..Default::default()
        })?
        .filter;
        let revision = self.service.revisions.resolve(&cursor.at(&at)?).await?;
        let fetched = self
            .service
            .catalog
            .workloads(&filter, revision, cursor.seq, size + 1)
            .await?;
        let workloads = fill_page(fetched.iter().map(wire::catalog::workload), size);
        let next = continues_after(&fetched, workloads.len())
            .map(|last| cursor.after_seq(last.seq).token(Some(revision)));
        Ok(Response::new(pb::ListWorkloadsResponse {
            workloads,
            next_page_token: next.unwrap_or_default(),
            revision: Some(revision as u64),
        }))
    }

    async fn get_workload(
        &self,
        request: Request<pb::GetWorkloadRequest>,
    ) -> Reply<pb::GetWorkloadResponse> {
        let request = request.into_inner();
        let reference = wire::filter::workload(request.workload.as_ref())?;
        let revision = self
            .service
            .revisions
            .resolve(&At::parse(&request.at)?)
            .await?;
        let (summary, coverage) = self.service.catalog.workload(&reference, revision).await?;
        let tensors = self.tensors(&summary.workload, revision).await?;
        Ok(Response::new(pb::GetWorkloadResponse {
            workload: Some(pb::Workload {
                tensors,
                ..wire::catalog::workload(&summary)
            }),
            coverage: fill_page(coverage.iter().map(Into::into), LISTED_COVERAGE),
            revision: Some(revision as u64),
        }))
    }

    async fn list_devices(
        &self,
        request: Request<pb::ListDevicesRequest>,
    ) -> Reply<pb::ListDevicesResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let revision = self
            .service
            .revisions
            .resolve(&cursor.at(&request.at)?)
            .await?;
        let fetched = self
            .service
            .catalog
            .devices(revision, cursor.name.as_deref(), size + 1)
            .await?;
        let devices = fill_page(fetched.iter().map(Into::into), size);
        let next = continues_after(&fetched, devices.len()).map(|last| {
            cursor
                .after_name(last.device.as_ref().map_or("", Device::folded))
                .token(Some(revision))
        });
        Ok(Response::new(pb::ListDevicesResponse {
            devices,
            next_page_token: next.unwrap_or_default(),
            revision: Some(revision as u64),
        }))
    }

    async fn describe_tensor(
        &self,
        request: Request<pb::DescribeTensorRequest>,
    ) -> Reply<pb::DescribeTensorResponse> {
        Ok(Response::new(wire::tensor::describe(request.into_inner())?))
    }

    async fn attach_tensors(
        &self,
        request: Request<pb::AttachTensorsRequest>,
    ) -> Reply<pb::AttachTensorsResponse> {
        let request = request.into_inner();
        let reference = wire::filter::workload(request.workload.as_ref())?;
        let (id, revision) = self
            .service
            .catalog
            .attach(&reference, wire::catalog::attachment(request.tensors)?)
            .await?;
        Ok(Response::new(pb::AttachTensorsResponse {
            workload_id: id.to_string(),
            revision: Some(revision as u64),
        }))
    }

    async fn get_context(
        &self,
        request: Request<pb::GetContextRequest>,
    ) -> Reply<Self::GetContextStream> {
        let (text, slot) = self
            .service
            .catalog
            .context(request.get_ref().id.parse()?)
            .await?;
        let pieces = stream::unfold((Bytes::from(text), slot), |(mut rest, slot)| async move {
            let data = rest.split_to(rest.len().min(CHUNK_BYTES)).to_vec();
            (!data.is_empty()).then_some((Ok(pb::GetContextResponse { data }), (rest, slot)))
        });
        Ok(Response::new(pieces.boxed()))
    }

    async fn create_snapshot(
        &self,
        request: Request<pb::CreateSnapshotRequest>,
    ) -> Reply<pb::CreateSnapshotResponse> {
        let request = request.into_inner();
        let snapshot = self
            .service
            .revisions
            .create_snapshot(&request.name, &At::parse(&request.at)?)
            .await?;
        Ok(Response::new(pb::CreateSnapshotResponse {
            snapshot: Some((&snapshot).into()),
        }))
    }

    async fn list_snapshots(
        &self,
        request: Request<pb::ListSnapshotsRequest>,
    ) -> Reply<pb::ListSnapshotsResponse> {
        let mut request = request.into_inner();
        let size = page_size(take(&mut request.page_size))?;
        let cursor = Cursor::read(&take(&mut request.page_token), &request)?;
        let fetched = self
            .service
            .revisions
            .snapshots(cursor.name.as_deref().unwrap_or_default(), size + 1)
            .await?;
        let snapshots = fill_page(fetched.iter().map(Into::into), size);
        let next = continues_after(&fetched, snapshots.len())
            .map(|last| cursor.after_name(&last.name).token(None));
        Ok(Response::new(pb::ListSnapshotsResponse {
            snapshots,
            next_page_token: next.unwrap_or_default(),
        }))
    }

    async fn get_server_info(
        &self,
        _: Request<pb::GetServerInfoRequest>,
    ) -> Reply<pb::GetServerInfoResponse> {
        Ok(Response::new(pb::GetServerInfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            capabilities: self
                .service
                .fleet
                .is_on()
                .then(|| "fleet".into())
                .into_iter()
                .collect(),
            formats: tuners::formats()
                .map(|format| format.name().into())
                .collect(),
            limits: limits::REPORTED
                .iter()
                .map(|&(name, limit)| (name.into(), limit as u64))
                .collect(),
            revision: Some(self.service.revisions.resolve(&At::Latest).await? as u64),
        }))
    }
}
