//! `RecordService`.

use futures_util::{StreamExt, stream};
use tonic::{Request, Response, Streaming};

use super::{Api, Replies, Reply, gate};
use crate::{
    model::{
        Device, Invalid, checked_text,
        limits::{BATCH_RECORDS, REASON_BYTES, TOP_RECORDS},
    },
    service::{At, Error, ExportChunk, ExportOptions, ImportChunk},
    store::Amendment,
    wire::{
        self,
        filter::{narrowing_query, record_query},
        page::{Cursor, fill_page, page_size},
        pb,
    },
};

#[tonic::async_trait]
impl pb::record_service_server::RecordService for Api {
    type ExportLogStream = Replies<pb::ExportLogResponse>;
    type WatchBestStream = Replies<pb::WatchBestResponse>;

    async fn submit_records(
        &self,
        request: Request<pb::SubmitRecordsRequest>,
    ) -> Reply<pb::SubmitRecordsResponse> {
        let token_id = gate::token_id(&request);
        let mut submission = wire::ingest::submission(request.into_inner())?;
        submission.source = submission.source.sent_with(&token_id);
        let (outcomes, revision) = self.service.transfer.submit(submission).await?;
        Ok(Response::new(wire::ingest::submit_response(
            outcomes, revision,
        )))
    }

    async fn import_log(
        &self,
        request: Request<Streaming<pb::ImportLogRequest>>,
    ) -> Reply<pb::ImportLogResponse> {
        let token_id = gate::token_id(&request);
        let mut messages = request.into_inner();
        let first = messages.message().await?.unwrap_or_default();
        let mut options = wire::ingest::import_options(&first)?;
        options.source = options.source.sent_with(&token_id);
        let chunks = stream::iter([Ok(first)])
            .chain(messages)
            .map(|message| match message {
                Ok(pb::ImportLogRequest {
                    companion, data, ..
                }) => Ok(ImportChunk { companion, data }),
                Err(status) => Err(Error::Precondition(format!(
                    "the file was cut off: {}",
                    status.message()
                ))),
            });
        Ok(Response::new(
            self.service.transfer.import(options, chunks).await?.into(),
        ))
    }

    async fn export_log(
        &self,
        request: Request<pb::ExportLogRequest>,
    ) -> Reply<Self::ExportLogStream> {
        let pb::ExportLogRequest {
            format,
            filter,
            best,
            drop_old_options,
            at,
        } = request.into_inner();
        let (query, at) = (record_query(filter.as_ref())?, At::parse(&at)?);
        let export = self
            .service
            .transfer
            .export(ExportOptions {
                format: crate::tuners::format_named(&format)?,
                query,
                best,
                drop_old_options,
                at,
            })
            .await?;
        let pieces = stream::try_unfold(export, |mut export| async move {
            let Some(ExportChunk {
                data,
                companion,
                end,
            }) = export.next().await?
            else {
                return Ok(None);
            };
            let mut message = pb::ExportLogResponse {
                data,
                companion,
                revision: Some(export.revision() as u64),
                ..Default::default()
            };
            if let Some((records, summary)) = end {
                (message.records, message.file_name, message.warnings) =
                    (records, summary.file_name, summary.warnings);
            }
            Ok(Some((message, export)))
        });
        Ok(Response::new(pieces.boxed()))
    }

    async fn get_file_layout(
        &self,
        request: Request<pb::GetFileLayoutRequest>,
    ) -> Reply<pb::GetFileLayoutResponse> {
        Ok(Response::new(wire::layout::answer(request.get_ref())?))
    }

    async fn get_best(&self, request: Request<pb::GetBestRequest>) -> Reply<pb::GetBestResponse> {
        self.best(request.get_ref()).await.map(Response::new)
    }

    async fn batch_get_best(
        &self,
        request: Request<pb::BatchGetBestRequest>,
    ) -> Reply<pb::BatchGetBestResponse> {
        self.best_of_many(request.get_ref())
            .await
            .map(Response::new)
    }

    async fn list_records(
        &self,
        request: Request<pb::ListRecordsRequest>,
    ) -> Reply<pb::ListRecordsResponse> {
        let mut request = request.into_inner();
        let size = page_size(std::mem::take(&mut request.page_size))?;
        let cursor = Cursor::read(&std::mem::take(&mut request.page_token), &request)?;
        let mut query = record_query(request.filter.as_ref())?;
        query.filter.retracted = request.retracted;
        let (top, ranked) = (request.top as usize, request.top > 0);
        Invalid::check_limit("top", top, TOP_RECORDS, "records")?;
        if ranked && query.workload.is_none() {
            return Err(Invalid::new(
                "top",
                "needs filter.workload: times of different workloads do not compare",
            )
            .into());
        }
        let left = if ranked {
            top.saturating_sub(cursor.listed as usize)
        } else {
            usize::MAX
        };

        let revision = self
            .service
            .revisions
            .resolve(&cursor.at(&request.at)?)
            .await?;
        let page = self
            .service
            .records
            .list(query, revision, cursor.order(ranked), size.min(left))
            .await?;
        let records = page.records.iter().map(|listed| pb::Record {
            retraction_reason: listed.retraction_reason.clone(),
            ..wire::record::record(&listed.record, request.include_original)
        });
        let records = fill_page(records, size);
        let has_more =
            (page.has_more || records.len() < page.records.len()) && records.len() < left;
        let last = page.records[..records.len()].last().filter(|_| has_more);
        let next_page_token = last.map(|listed| {
            cursor
                .after_record(&listed.reference, records.len())
                .token(Some(revision))
        });
        Ok(Response::new(pb::ListRecordsResponse {
            records,
            next_page_token: next_page_token.unwrap_or_default(),
            revision: Some(revision as u64),
        }))
    }

    async fn find_measured(
        &self,
        request: Request<pb::FindMeasuredRequest>,
    ) -> Reply<pb::FindMeasuredResponse> {
        let pb::FindMeasuredRequest {
            workload,
            target,
            device,
            toolchain,
            configs_json,
            at,
        } = request.into_inner();
        Invalid::check_limit("configs_json", configs_json.len(), BATCH_RECORDS, "configs")?;
        let exact = !target.trim().is_empty();
        let query = wire::filter::query_of(&pb::RecordFilter {
            workload,
            target,
            device,
            toolchain,
            exact,
            ..Default::default()
        })?;
        let revision = self.service.revisions.resolve(&At::parse(&at)?).await?;
        let results = self
            .service
            .records
            .find_measured(query, &configs_json, revision)
            .await?;
        Ok(Response::new(pb::FindMeasuredResponse {
            results: results.into_iter().map(Into::into).collect(),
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
        let device =
            Device::parse(&device)?.ok_or_else(|| Invalid::new("device", "is required"))?;
        let (count, revision) = self
            .service
            .records
            .amend(
                narrowing_query(filter.as_ref())?,
                Amendment::Relabel(device),
                dry_run,
            )
            .await?;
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
        let (count, revision) = self
            .service
            .records
            .amend(
                narrowing_query(filter.as_ref())?,
                Amendment::Retract { reason },
                dry_run,
            )
            .await?;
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
        let (count, revision) = self
            .service
            .records
            .amend(
                narrowing_query(filter.as_ref())?,
                Amendment::Restore,
                dry_run,
            )
            .await?;
        Ok(Response::new(pb::RestoreRecordsResponse {
            restored: Some(count),
            revision: Some(revision as u64),
        }))
    }

    async fn watch_best(
        &self,
        request: Request<pb::WatchBestRequest>,
    ) -> Reply<Self::WatchBestStream> {
        let include_original = request.get_ref().include_original;
        let (query, after, until) = wire::watch::request(request.into_inner())?;
        let events = stream::try_unfold(
            self.service.watches.start(query, &after, &until).await?,
            move |mut watch| async move {
                Ok(watch
                    .next()
                    .await?
                    .map(|event| (wire::watch::response(event, include_original), watch)))
            },
        );
        Ok(Response::new(events.boxed()))
    }
}
