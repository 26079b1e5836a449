//! The handlers of `CatalogService`: what is stored, and what the server is.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use tonic::{Request, Response, Status};

use super::{Api, Replies, Reply, admission, describe_tensor};
use crate::{
    model::{
        Device, checked_text,
        limits::{self, CHUNK_BYTES, TOOLCHAIN_BYTES},
    },
    service::{At, Service},
    tuners,
    wire::{
        self,
        catalog::required_device,
        page::{NameKey, NumberKey, Paging, fill_page},
        pb::{self, catalog_service_server::CatalogService},
    },
};

const LISTED_COVERAGE: usize = 100;

#[tonic::async_trait]
impl CatalogService for Api {
    type GetContextStream = Replies<pb::GetContextResponse>;
    type CompareWinnersStream = Replies<pb::CompareWinnersResponse>;

    async fn list_workloads(
        &self,
        request: Request<pb::ListWorkloadsRequest>,
    ) -> Reply<pb::ListWorkloadsResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let query = wire::filter::query_of(&pb::RecordFilter {
            tuner: request.tuner,
            name: request.name,
            device: request.device,
            ..Default::default()
        })?;
        let revision = self.pin_revision(&mut paging, &request.at).await?;

        let after = paging.after.number;
        let limit = paging.fetch_limit();
        let list = async move |Service { catalog, .. }| {
            catalog
                .workloads(&query.filter, revision, after, limit, request.include_best)
                .await
        };
        let fetched = self.in_bulk(list).await?;
        let (workloads, next_page_token) =
            paging.page(&fetched, |last| NumberKey { number: last.seq });
        Ok(Response::new(pb::ListWorkloadsResponse {
            workloads,
            next_page_token,
            revision: Some(revision as u64),
        }))
    }

    async fn get_workload(
        &self,
        request: Request<pb::GetWorkloadRequest>,
    ) -> Reply<pb::GetWorkloadResponse> {
        let request = request.into_inner();
        let reference = wire::filter::workload(request.workload.as_ref())?;
        let revision = self.revision_at(&request.at).await?;
        let (summary, coverage) = self.service.catalog.workload(&reference, revision).await?;
        let workload = pb::Workload {
            tensors: self.tensors(&summary.workload, revision).await?,
            ..pb::Workload::from(&summary)
        };
        Ok(Response::new(pb::GetWorkloadResponse {
            workload: Some(workload),
            coverage: fill_page(coverage.iter().map(Into::into), LISTED_COVERAGE),
            revision: Some(revision as u64),
        }))
    }

    async fn list_devices(
        &self,
        request: Request<pb::ListDevicesRequest>,
    ) -> Reply<pb::ListDevicesResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let revision = self.pin_revision(&mut paging, &request.at).await?;

        // The records with no device are listed under the empty name, so that is not the start.
        let after = paging.after.name.clone();
        let limit = paging.fetch_limit();
        let list = async move |Service { catalog, .. }| {
            catalog.devices(revision, after.as_deref(), limit).await
        };
        let fetched = self.in_bulk(list).await?;
        let (devices, next_page_token) = paging.page(&fetched, |last| {
            NameKey::new(last.device.as_ref().map_or("", Device::folded))
        });
        Ok(Response::new(pb::ListDevicesResponse {
            devices,
            next_page_token,
            revision: Some(revision as u64),
        }))
    }

    async fn list_sources(
        &self,
        request: Request<pb::ListSourcesRequest>,
    ) -> Reply<pb::ListSourcesResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let query = wire::filter::record_query(request.filter.as_ref())?;
        let revision = self.pin_revision(&mut paging, &request.at).await?;

        let (after, limit) = (paging.after.name.clone(), paging.fetch_limit());
        let list = async move |Service { inventory, .. }| {
            inventory
                .sources(query, revision, after.as_deref(), limit)
                .await
        };
        let fetched = self.in_bulk(list).await?;
        let (sources, next_page_token) = paging.page(&fetched, |last| NameKey::new(&last.name));
        Ok(Response::new(pb::ListSourcesResponse {
            sources,
            next_page_token,
            revision: Some(revision as u64),
        }))
    }

    async fn list_toolchains(
        &self,
        request: Request<pb::ListToolchainsRequest>,
    ) -> Reply<pb::ListToolchainsResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let query = wire::filter::record_query(request.filter.as_ref())?;
        let name = checked_text("name", &request.name, TOOLCHAIN_BYTES)?.to_owned();
        let revision = self.pin_revision(&mut paging, &request.at).await?;

        let (after, limit) = (paging.after.name.clone(), paging.fetch_limit());
        let list = async move |Service { inventory, .. }| {
            let after = after.as_deref();
            if name.is_empty() {
                return inventory.toolchains(query, revision, after, limit).await;
            }
            inventory
                .toolchains_named(&name, query, revision, after, limit)
                .await
        };
        let fetched = self.in_bulk(list).await?;
        let (toolchains, next_page_token) = paging.page(&fetched, |last| NameKey::new(&last.name));
        Ok(Response::new(pb::ListToolchainsResponse {
            toolchains,
            next_page_token,
            revision: Some(revision as u64),
        }))
    }

    async fn compare_winners(
        &self,
        request: Request<pb::CompareWinnersRequest>,
    ) -> Reply<Self::CompareWinnersStream> {
        let query = wire::compare::query(request.into_inner())?;
        let compare = async move |service: Service| service.comparisons.compare(query).await;
        let replies = stream::iter(wire::compare::replies(self.in_bulk(compare).await?));
        Ok(Response::new(replies.map_err(Status::from).boxed()))
    }

    async fn alias_devices(
        &self,
        request: Request<pb::AliasDevicesRequest>,
    ) -> Reply<pb::AliasDevicesResponse> {
        let request = request.into_inner();
        let device = required_device("device", &request.device)?;
        let alias = required_device("alias", &request.alias)?;
        let renaming = self.service.catalog.alias_devices(device, alias).await?;
        Ok(Response::new(renaming.into()))
    }

    async fn unalias_device(
        &self,
        request: Request<pb::UnaliasDeviceRequest>,
    ) -> Reply<pb::UnaliasDeviceResponse> {
        let device = required_device("device", &request.get_ref().device)?;
        let renaming = self.service.catalog.unalias_device(device).await?;
        Ok(Response::new(renaming.into()))
    }

    async fn describe_tensor(
        &self,
        request: Request<pb::DescribeTensorRequest>,
    ) -> Reply<pb::DescribeTensorResponse> {
        Ok(Response::new(describe_tensor(request.into_inner())?))
    }

    async fn attach_tensors(
        &self,
        request: Request<pb::AttachTensorsRequest>,
    ) -> Reply<pb::AttachTensorsResponse> {
        let request = request.into_inner();
        let reference = wire::filter::workload(request.workload.as_ref())?;
        let tensors = wire::attachment::encode(request.tensors)?;
        let (id, revision) = self.service.catalog.attach(&reference, tensors).await?;
        Ok(Response::new(pb::AttachTensorsResponse {
            workload_id: id.to_string(),
            revision: Some(revision as u64),
        }))
    }

    async fn get_context(
        &self,
        request: Request<pb::GetContextRequest>,
    ) -> Reply<Self::GetContextStream> {
        let id = request.get_ref().id.parse()?;
        let catalog = &self.service.catalog;
        // The database's driver has a copy of its own while the text is read.
        admission::hold(&request, 2 * catalog.context_bytes(id).await?)?;
        let text = catalog.context(id).await?;
        let chunks = stream::unfold(Bytes::from(text), async |mut rest| {
            if rest.is_empty() {
                return None;
            }
            let data = rest.split_to(rest.len().min(CHUNK_BYTES)).to_vec();
            Some((pb::GetContextResponse { data }, rest))
        });
        Ok(Response::new(chunks.map(Ok).boxed()))
    }

    async fn create_snapshot(
        &self,
        request: Request<pb::CreateSnapshotRequest>,
    ) -> Reply<pb::CreateSnapshotResponse> {
        let pb::CreateSnapshotRequest { name, at } = request.into_inner();
        let revisions = &self.service.revisions;
        let create = || async { Ok(revisions.create_snapshot(&name, &At::parse(&at)?).await?) };
        let snapshot = self.despite_purges(&at, create).await?;
        Ok(Response::new(pb::CreateSnapshotResponse {
            snapshot: Some((&snapshot).into()),
        }))
    }

    async fn delete_snapshot(
        &self,
        request: Request<pb::DeleteSnapshotRequest>,
    ) -> Reply<pb::DeleteSnapshotResponse> {
        let name = request.into_inner().name;
        let deleted = self.service.revisions.delete_snapshot(&name).await?;
        Ok(Response::new(pb::DeleteSnapshotResponse {
            snapshot: Some((&deleted).into()),
        }))
    }

    async fn list_snapshots(
        &self,
        mut request: Request<pb::ListSnapshotsRequest>,
    ) -> Reply<pb::ListSnapshotsResponse> {
        let paging = Paging::take_from(request.get_mut())?;
        let after = paging.after.name();
        let revisions = &self.service.revisions;
        let fetched = revisions.snapshots(after, paging.fetch_limit()).await?;
        let (snapshots, next_page_token) = paging.page(&fetched, |last| NameKey::new(&last.name));
        Ok(Response::new(pb::ListSnapshotsResponse {
            snapshots,
            next_page_token,
        }))
    }

    async fn get_server_info(
        &self,
        _: Request<pb::GetServerInfoRequest>,
    ) -> Reply<pb::GetServerInfoResponse> {
        let mut capabilities = wire::capabilities::ALWAYS.map(String::from).to_vec();
        if self.service.fleet.is_on() {
            capabilities.push("fleet".to_owned());
        }
        let formats = tuners::formats().map(|format| format.name().to_owned());
        let limits = limits::REPORTED
            .iter()
            .map(|&(name, limit)| (name.to_owned(), limit as u64));
        let revision = self.service.revisions.resolve(&At::Latest).await?;
        Ok(Response::new(pb::GetServerInfoResponse {
            version: env!("CARGO_PKG_VERSION").into(),
            capabilities,
            formats: formats.collect(),
            limits: limits.collect(),
            revision: Some(revision as u64),
        }))
    }
}
