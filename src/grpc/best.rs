//! The work of `GetBest` and `BatchGetBest`.

use prost::Message;
use tonic::Status;

use super::Api;
use crate::{
    model::{Invalid, Revision, Workload, limits::BATCH_QUERIES, shorten},
    service::{Answer, At},
    wire::{self, pb},
};

/// Just under a default client's 4 MiB.
const BATCH_REPLY_BYTES: usize = 4_000_000;
/// Queries are answered this many at a time, so that a batch that is cut short has read little in vain.
const QUERIES_AT_ONCE: usize = 128;

impl Api {
    pub(super) async fn best(
        &self,
        request: &pb::GetBestRequest,
    ) -> Result<pb::GetBestResponse, Status> {
        let query = wire::best::query(request)?;
        let answer = self
            .service
            .best
            .answer(&query, &At::parse(&request.at)?)
            .await?;
        self.service.fleet.count_lookup(&query, &answer);
        self.response(request, &answer).await
    }

    pub(super) async fn best_of_many(
        &self,
        batch: &pb::BatchGetBestRequest,
    ) -> Result<pb::BatchGetBestResponse, Status> {
        use pb::best_result::Result::{Answer, Error};
        Invalid::check_limit("queries", batch.queries.len(), BATCH_QUERIES, "queries")?;
        let revision = self
            .service
            .revisions
            .resolve(&At::parse(&batch.at)?)
            .await?;
        let parse = |request: &pb::GetBestRequest| match request.at.is_empty() {
            true => wire::best::query(request),
            false => Err(Invalid::new("at", "belongs to the batch, not to one query")),
        };
        let (mut reply, mut bytes) = (
            pb::BatchGetBestResponse {
                results: Vec::new(),
                revision: Some(revision as u64),
            },
            0,
        );
        for requests in batch.queries.chunks(QUERIES_AT_ONCE) {
            let queries: Vec<_> = requests.iter().map(parse).collect();
            let valid: Vec<_> = queries.iter().flatten().collect();
            let mut answers = self
                .service
                .best
                .answer_many(&valid, revision)
                .await?
                .into_iter();
            for (request, query) in requests.iter().zip(&queries) {
                let answer = query.as_ref().map_or_else(
                    |invalid| Some(Err(invalid.clone().into())),
                    |_| answers.next(),
                );
                let answer = answer.ok_or_else(|| Status::internal("a query was not answered"))?;
                let result = match &answer {
                    Ok(answer) => Answer(self.response(request, answer).await?),
                    Err(error) => Error(shorten(&error.to_string(), 1000).into()),
                };
                let result = pb::BestResult {
                    result: Some(result),
                };
                bytes += result.encoded_len();
                if bytes > BATCH_REPLY_BYTES && !reply.results.is_empty() {
                    return Ok(reply);
                }
                // Only now: the queries that are cut off will be asked again.
                if let (Ok(query), Ok(answer)) = (query, &answer) {
                    self.service.fleet.count_lookup(query, answer);
                }
                reply.results.push(result);
            }
        }
        Ok(reply)
    }

    async fn response(
        &self,
        request: &pb::GetBestRequest,
        answer: &Answer,
    ) -> Result<pb::GetBestResponse, Status> {
        let mut response = wire::best::response(answer, request.include_original);
        match answer.outcome {
            Ok(_) => self.service.metrics.hit(response.r#match().as_str_name()),
            Err(_) => self.service.metrics.missed(response.miss().as_str_name()),
        }
        if let Some(workload) = answer.workload.as_ref().filter(|_| request.include_tensors) {
            response.tensors = Box::pin(self.tensors(workload, answer.revision)).await?;
        }
        Ok(response)
    }

    pub(super) async fn tensors(
        &self,
        workload: &Workload,
        revision: Revision,
    ) -> Result<Vec<pb::Tensor>, Status> {
        Ok(wire::catalog::described_tensors(
            workload,
            self.service
                .catalog
                .attachment(workload.id, revision)
                .await?,
        )?)
    }
}
