//! The handlers of `SuiteService`.

use prost::Message;
use tonic::{Request, Response, Status};

use super::{Api, Reply};
use crate::{
    model::{Revision, Suite, limits::CHUNK_BYTES},
    service::{self, Service, SuiteQuery, SuiteTotals, Suites, now},
    wire::{
        self,
        page::{NameKey, Paging},
        pb::{self, suite_service_server::SuiteService},
        suite::SuiteKey,
    },
};

#[tonic::async_trait]
impl SuiteService for Api {
    async fn create_suite(
        &self,
        request: Request<pb::CreateSuiteRequest>,
    ) -> Reply<pb::CreateSuiteResponse> {
        let request = request.into_inner();
        let name = Suite::parse_name("name", &request.name)?;
        let may_replace = request.replace;
        // A long list takes a while to parse.
        let read = async move |_| Ok(wire::suite::origin(&request)?);
        let origin = self.in_bulk(read).await?;
        let suites = &self.service.suites;
        let (suite, replaced) = suites.create(&name, origin, may_replace).await?;
        Ok(Response::new(pb::CreateSuiteResponse {
            suite: Some((&suite).into()),
            replaced,
        }))
    }

    async fn get_suite(
        &self,
        request: Request<pb::GetSuiteRequest>,
    ) -> Reply<pb::GetSuiteResponse> {
        let mut request = request.into_inner();
        let mut paging = Paging::take_from(&mut request)?;
        let name = Suite::parse_name("name", &request.name)?;
        let query = wire::suite::query(&request)?;
        let suite = self.suite_being_read(&name, &paging).await?;
        let revision = self.pin_revision(&mut paging, &request.at).await?;

        let read = async move |Service { suites, .. }| {
            page_of_answers(&suites, &suite, &query, revision, &paging).await
        };
        Ok(Response::new(self.in_bulk(read).await?))
    }

    async fn list_suites(
        &self,
        mut request: Request<pb::ListSuitesRequest>,
    ) -> Reply<pb::ListSuitesResponse> {
        let paging = Paging::take_from(request.get_mut())?;
        let after = paging.after.name();
        let fetched = self
            .service
            .suites
            .list(after, paging.fetch_limit())
            .await?;
        let (suites, next_page_token) = paging.page(&fetched, |last| NameKey::new(&last.name));
        Ok(Response::new(pb::ListSuitesResponse {
            suites,
            next_page_token,
        }))
    }

    async fn delete_suite(
        &self,
        request: Request<pb::DeleteSuiteRequest>,
    ) -> Reply<pb::DeleteSuiteResponse> {
        let name = Suite::parse_name("name", &request.get_ref().name)?;
        let deleted = self.service.suites.delete(&name).await?;
        Ok(Response::new(pb::DeleteSuiteResponse {
            suite: Some((&deleted).into()),
        }))
    }

    async fn create_jobs_from_suite(
        &self,
        request: Request<pb::CreateJobsFromSuiteRequest>,
    ) -> Reply<pb::CreateJobsFromSuiteResponse> {
        if !self.service.fleet.is_on() {
            return Err(wire::status::fleet_off());
        }
        let mut request = request.into_inner();
        let paging = Paging::take_from(&mut request)?;
        let name = Suite::parse_name("suite", &request.suite)?;
        let query = wire::suite::query_for_jobs(&request)?;
        let terms = wire::job::terms(request.terms)?;
        let suite = self.suite_being_read(&name, &paging).await?;

        let start = paging.after.start();
        let suites = &self.service.suites;
        let creating = suites.create_jobs(&suite, &query, (start, paging.size), terms, now());
        let outcome = creating.await?;
        let mut reply = pb::CreateJobsFromSuiteResponse::from(&outcome);
        let end = start + outcome.handled;
        if end < suite.workloads {
            let next = SuiteKey::new(&suite, end, SuiteTotals::default());
            reply.next_page_token = paging.token_after(&next);
        }
        Ok(Response::new(reply))
    }
}

impl Api {
    /// The suite with this name. After the first page, it must be the one that that page was of.
    async fn suite_being_read(
        &self,
        name: &str,
        paging: &Paging<SuiteKey>,
    ) -> Result<Suite, Status> {
        let suites = &self.service.suites;
        Ok(match paging.after.suite_id {
            Some(id) => suites.still_named(name, id).await?,
            None => suites.named(name).await?,
        })
    }
}

async fn page_of_answers(
    suites: &Suites,
    suite: &Suite,
    query: &SuiteQuery,
    revision: Revision,
    paging: &Paging<SuiteKey>,
) -> service::Result<pb::GetSuiteResponse> {
    let mut reply = pb::GetSuiteResponse {
        suite: Some(suite.into()),
        revision: Some(revision as u64),
        ..Default::default()
    };
    let mut totals = paging.after.totals();
    let mut position = paging.after.start();
    let end = suite.workloads.min(position + paging.size);
    let mut bytes = 0;
    'page: while position < end {
        let limit = Suites::ANSWERS_AT_ONCE.min(end - position);
        for answered in suites
            .answers(suite, query, revision, position, limit)
            .await?
        {
            let message = pb::SuiteAnswer::from(&answered);
            bytes += message.encoded_len();
            if bytes > CHUNK_BYTES && !reply.answers.is_empty() {
                break 'page;
            }
            reply.answers.push(message);
            totals.add(&answered);
            position += 1;
        }
    }

    if position < suite.workloads {
        reply.next_page_token = paging.token_after(&SuiteKey::new(suite, position, totals));
    } else {
        reply.totals = Some(totals.into());
    }
    Ok(reply)
}
