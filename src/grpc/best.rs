//! The work of `GetBest` and `BatchGetBest`.
//!
//! A batch is read at one revision. A bad query fails only itself, and a reply that would be too
//! large for a default client is cut short.

use prost::Message;
use tonic::Status;

use super::Api;
use crate::{
    model::{Invalid, Revision, limits::BATCH_QUERIES, shorten},
    service::{self, Answer, At, BestQuery},
    wire::{
        self,
        pb::{self, best_result},
    },
};

/// Just under a default client's 4 MiB.
const BATCH_REPLY_BYTES: usize = 4_000_000;
/// Queries are answered this many at a time, so that a batch that is cut short wastes little work.
const QUERIES_AT_ONCE: usize = 128;
const ERROR_BYTES: usize = 1000;

/// A query of a batch with its answer, or why it has none.
type Answered<'a> = service::Result<(&'a BestQuery, Answer)>;

impl Api {
    pub(super) async fn best(
        &self,
        request: &pb::GetBestRequest,
    ) -> Result<pb::GetBestResponse, Status> {
        let at = At::parse(&request.at)?;
        let (spelling, parse) = (wire::spelling(request), || wire::best::query(request));
        let (query, answer) = self
            .service
            .best
            .answer_as_spelt(spelling, &at, parse)
            .await?;
        if !request.no_count {
            self.service.fleet.count_lookup(&query, &answer);
        }
        self.response(request, &answer).await
    }

    pub(super) async fn best_of_many(
        &self,
        batch: &pb::BatchGetBestRequest,
    ) -> Result<pb::BatchGetBestResponse, Status> {
        Invalid::check_limit("queries", batch.queries.len(), BATCH_QUERIES, "queries")?;
        let revision = self.revision_at(&batch.at).await?;
        let mut reply = pb::BatchGetBestResponse {
            results: Vec::new(),
            revision: Some(revision as u64),
        };
        let mut bytes = 0;
        for requests in batch.queries.chunks(QUERIES_AT_ONCE) {
            let queries: Vec<_> = requests.iter().map(wire::best::query_in_batch).collect();
            let answers = self.answer_each(&queries, revision).await?;
            for (request, answered) in requests.iter().zip(&answers) {
                let result = self.batch_result(request, answered).await?;
                bytes += result.encoded_len();
                if bytes > BATCH_REPLY_BYTES && !reply.results.is_empty() {
                    return Ok(reply);
                }
                // A query that does not fit the reply will be asked again, and is counted then.
                if let Ok((query, answer)) = answered
                    && !request.no_count
                {
                    self.service.fleet.count_lookup(query, answer);
                }
                reply.results.push(result);
            }
        }
        Ok(reply)
    }

    /// Answers the valid queries together, and gives an outcome for every query in order.
    async fn answer_each<'a>(
        &self,
        queries: &'a [Result<BestQuery, Invalid>],
        revision: Revision,
    ) -> Result<Vec<Answered<'a>>, Status> {
        let valid: Vec<&BestQuery> = queries.iter().flatten().collect();
        let answers = self.service.best.answer_many(&valid, revision).await?;
        let mut answers = answers.into_iter();

        let mut outcomes = Vec::with_capacity(queries.len());
        for query in queries {
            let outcome = match query {
                Ok(query) => match answers.next() {
                    Some(answer) => answer.map(|answer| (query, answer)),
                    None => return Err(Status::internal("a query was not answered")),
                },
                Err(invalid) => Err(invalid.clone().into()),
            };
            outcomes.push(outcome);
        }
        Ok(outcomes)
    }

    async fn batch_result(
        &self,
        request: &pb::GetBestRequest,
        answered: &Answered<'_>,
    ) -> Result<pb::BestResult, Status> {
        let result = match answered {
            Ok((_, answer)) => best_result::Result::Answer(self.response(request, answer).await?),
            Err(error) => {
                let message = shorten(&error.to_string(), ERROR_BYTES).into_owned();
                best_result::Result::Error(message)
            }
        };
        Ok(pb::BestResult {
            result: Some(result),
        })
    }

    /// Converts an answer, and counts it in the metrics.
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
        if request.include_tensors
            && let Some(workload) = &answer.workload
        {
            // Few lookups ask for tensors, and boxing keeps this future out of the others'.
            response.tensors = Box::pin(self.tensors(workload, answer.revision)).await?;
        }
        Ok(response)
    }
}
