//! The handlers of `RecordService`: records in and out, best configs, and changes to both.

use futures_util::{StreamExt, stream};
use tonic::{Request, Response, Streaming};

use super::{Api, Replies, Reply, gate};
use crate::{
    model::{Device, Invalid, checked_text, limits::REASON_BYTES},
    service::{At, Service},
    store::Amendment,
    tuners::layout,
    wire::{
        self,
        filter::narrowing_query,
        page::{NumberKey, Paging},
        pb::{self, record_service_server::RecordService},
        record_list::RecordListing,
    },
};

#[tonic::async_trait]
impl RecordService for Api {
    type ExportLogStream = Replies<pb::ExportLogResponse>;
    type WatchBestStream = Replies<pb::WatchBestResponse>;

    async fn submit_records(
        &self,
        request: Request<pb::SubmitRecordsRequest>,
    ) -> Reply<pb::SubmitRecordsResponse> {
        let token_id = gate::token_id(&request);
        let mut submission = wire::submit::submission(request.into_inner())?;
        submission.source = submission.source.sent_with(&token_id);
        let (outcomes, revision) = self.service.transfer.submit(submission).await?;
        Ok(Response::new(pb::SubmitRecordsResponse {
            results: outcomes.into_iter().map(Into::into).collect(),
            revision: Some(revision as u64),
        }))
    }

    async fn import_log(
        &self,
        request: Request<Streaming<pb::ImportLogRequest>>,
    ) -> Reply<pb::ImportLogResponse> {
        let token_id = gate::token_id(&request);
        let mut messages = request.into_inner();
        let first = messages.message().await?.unwrap_or_default();
        let mut options = wire::file::import_options(&first)?;
        options.source = options.source.sent_with(&token_id);

        let messages = stream::iter([Ok(first)]).chain(messages);
        let chunks = messages.map(wire::file::import_chunk);
        let report = self.service.transfer.import(options, chunks).await?;
        Ok(Response::new(report.into()))
    }

    async fn export_log(
        &self,
        request: Request<pb::ExportLogRequest>,
    ) -> Reply<Self::ExportLogStream> {
        let options = wire::file::export_options(request.get_ref())?;
        let start = async move |service: Service| service.transfer.export(options).await;
        let export = self.in_bulk(start).await?;
        let messages = stream::try_unfold(export, async |export| {
            let Some((chunk, export)) = export.next().await? else {
                return Ok(None);
            };
            let message = wire::file::export_response(chunk, export.revision());
            Ok(Some((message, export)))
        });
        Ok(Response::new(messages.boxed()))
    }

    async fn get_file_layout(
        &self,
        request: Request<pb::GetFileLayoutRequest>,
    ) -> Reply<pb::GetFileLayoutResponse> {
        let query = wire::layout::query(request.into_inner())?;
        let choices = match query.export_format {
            Some(format) => vec![layout::export_choice(format, &query.name, query.is_folder)?],
            None => layout::import_choices(&query.name, query.is_folder),
        };
        Ok(Response::new(pb::GetFileLayoutResponse {
            choices: choices.into_iter().map(Into::into).collect(),
        }))
    }

    async fn get_best(&self, request: Request<pb::GetBestRequest>) -> Reply<pb::GetBestResponse> {
        let request = request.get_ref();
        let reply = self.despite_purges(&request.at, || self.best(request));
        Ok(Response::new(reply.await?))
    }

    async fn batch_get_best(
        &self,
        request: Request<pb::BatchGetBestRequest>,
    ) -> Reply<pb::BatchGetBestResponse> {
        let request = request.get_ref();
        let reply = self.despite_purges(&request.at, || self.best_of_many(request));
        Ok(Response::new(reply.await?))
    }

    async fn list_records(
        &self,
        request: Request<pb::ListRecordsRequest>,
    ) -> Reply<pb::ListRecordsResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let query = wire::record_list::query(&request)?;
        let revision = self.pin_revision(&mut paging, &request.at).await?;

        let listing = RecordListing::new(&request, paging);
        let (order, limit) = (listing.order(), listing.limit());
        let list =
            async move |service: Service| service.records.list(query, revision, order, limit).await;
        let page = self.in_bulk(list).await?;
        let mut response = listing.response(&page, revision);
        if request.explain_empty && response.records.is_empty() {
            let query = wire::record_list::query(&request)?;
            let explain =
                async move |service: Service| service.records.why_empty(query, revision).await;
            response.reason = self.in_bulk(explain).await?;
        }
        Ok(Response::new(response))
    }

    async fn find_measured(
        &self,
        request: Request<pb::FindMeasuredRequest>,
    ) -> Reply<pb::FindMeasuredResponse> {
        let request = request.into_inner();
        let at = At::parse(&request.at)?;
        let spelling = wire::spelling(&request);
        let find = || async {
            let parse = || wire::record::measured_query(&request);
            let measured = &self.service.measured;
            Ok(measured
                .find(spelling, &at, &request.configs_json, parse)
                .await?)
        };
        let (results, revision) = self.despite_purges(&request.at, find).await?;
        Ok(Response::new(pb::FindMeasuredResponse {
            results: results.iter().copied().map(Into::into).collect(),
            revision: Some(revision as u64),
        }))
    }

    async fn relabel_records(
        &self,
        request: Request<pb::RelabelRecordsRequest>,
    ) -> Reply<pb::RelabelRecordsResponse> {
        let pb::RelabelRecordsRequest {
            filter,
            device,
            dry_run,
        } = request.into_inner();
        let Some(device) = Device::parse(&device)? else {
            return Err(Invalid::new("device", "is required").into());
        };
        let query = narrowing_query(filter.as_ref())?;
        let relabel = Amendment::Relabel(device);
        let (count, revision) = self.service.records.amend(query, relabel, dry_run).await?;
        Ok(Response::new(pb::RelabelRecordsResponse {
            relabelled: Some(count),
            revision: Some(revision as u64),
        }))
    }

    async fn retract_records(
        &self,
        request: Request<pb::RetractRecordsRequest>,
    ) -> Reply<pb::RetractRecordsResponse> {
        let pb::RetractRecordsRequest {
            filter,
            reason,
            dry_run,
        } = request.into_inner();
        let reason = checked_text("reason", &reason, REASON_BYTES)?.to_owned();
        if reason.is_empty() && !dry_run {
            return Err(Invalid::new("reason", "is required").into());
        }
        let query = narrowing_query(filter.as_ref())?;
        let retract = Amendment::Retract { reason };
        let (count, revision) = self.service.records.amend(query, retract, dry_run).await?;
        Ok(Response::new(pb::RetractRecordsResponse {
            retracted: Some(count),
            revision: Some(revision as u64),
        }))
    }

    async fn restore_records(
        &self,
        request: Request<pb::RestoreRecordsRequest>,
    ) -> Reply<pb::RestoreRecordsResponse> {
        let pb::RestoreRecordsRequest { filter, dry_run } = request.into_inner();
        let query = narrowing_query(filter.as_ref())?;
        let restore = Amendment::Restore;
        let (count, revision) = self.service.records.amend(query, restore, dry_run).await?;
        Ok(Response::new(pb::RestoreRecordsResponse {
            restored: Some(count),
            revision: Some(revision as u64),
        }))
    }

    async fn ban_config(
        &self,
        request: Request<pb::BanConfigRequest>,
    ) -> Reply<pb::BanConfigResponse> {
        let (query, reason) = wire::ban::ban_query(request.into_inner())?;
        let (banned, revision) = self.service.records.ban(query, reason).await?;
        Ok(Response::new(wire::ban::ban_response(&banned, revision)))
    }

    async fn unban_config(
        &self,
        request: Request<pb::UnbanConfigRequest>,
    ) -> Reply<pb::UnbanConfigResponse> {
        let query = wire::ban::unban_query(request.into_inner())?;
        let (unbanned, revision) = self.service.records.unban(query).await?;
        Ok(Response::new(wire::ban::unban_response(
            &unbanned, revision,
        )))
    }

    async fn list_bans(
        &self,
        request: Request<pb::ListBansRequest>,
    ) -> Reply<pb::ListBansResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let revision = self.pin_revision(&mut paging, &request.at).await?;
        let records = &self.service.records;
        let fetched = records
            .bans(revision, paging.after.number, paging.fetch_limit())
            .await?;
        let (bans, next_page_token) = paging.page(&fetched, |last| NumberKey { number: last.seq });
        Ok(Response::new(pb::ListBansResponse {
            bans,
            next_page_token,
            revision: Some(revision as u64),
        }))
    }

    async fn watch_best(
        &self,
        request: Request<pb::WatchBestRequest>,
    ) -> Reply<Self::WatchBestStream> {
        let request = request.into_inner();
        let include_original = request.include_original;
        let query = wire::watch::query(request)?;
        let revisions = &self.service.revisions;
        revisions
            .check_replayable(&query.records, &query.after, &query.until)
            .await?;
        let watches = &self.service.watches;
        let watch = watches
            .start(query.records, query.rank, &query.after, &query.until)
            .await?;

        let messages = stream::try_unfold(watch, move |mut watch| async move {
            let Some(event) = watch.next().await? else {
                return Ok(None);
            };
            let message = wire::watch::response(event, include_original);
            Ok(Some((message, watch)))
        });
        Ok(Response::new(messages.boxed()))
    }
}
