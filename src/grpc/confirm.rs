//! `ListLeaders` and `CreateConfirmJobs`, which go through the same pages of places.

use tonic::Status;

use super::Api;
use crate::{
    model::Invalid,
    service::{LeadersPage, LeadersQuery, Service, now},
    wire::{
        confirm::{self, PlaceKey},
        page::Paging,
        pb,
    },
};

/// A job is larger than its place, by its resources and its error. This many fit a reply.
const JOBS_AT_ONCE: usize = 100;

impl Api {
    pub(super) async fn leaders(
        &self,
        request: pb::ListLeadersRequest,
    ) -> Result<pb::ListLeadersResponse, Status> {
        let (query, paging) = read_page_request(request)?;
        let fetched = self.fetch_places(&query, &paging).await?;
        Ok(confirm::page_response(&fetched, &paging))
    }

    pub(super) async fn confirm_jobs(
        &self,
        request: pb::CreateConfirmJobsRequest,
    ) -> Result<pb::CreateConfirmJobsResponse, Status> {
        let fleet = self.fleet()?;
        let places = request.places.unwrap_or_default();
        let wants_unnamed = places.filter.as_ref().is_some_and(|filter| filter.unnamed);
        let (mut query, mut paging) =
            read_page_request(places).map_err(|invalid| invalid.within("places"))?;
        paging.size = paging.size.min(JOBS_AT_ONCE);
        let terms = confirm::terms(query.top, request.rounds, request.terms)?;
        // A job holds no configs, so only the winner is read.
        query.top = 1;

        let fetched = self.fetch_places(&query, &paging).await?;
        let page = confirm::page_response(&fetched, &paging);
        let places = fetched.places.into_iter().take(page.places.len());
        let needs = places.map(|place| place.need);
        let making = fleet.create_confirm_jobs(needs.collect(), wants_unnamed, terms, now());
        Ok(confirm::jobs_response(&making.await?, page.next_page_token))
    }

    async fn fetch_places(
        &self,
        query: &LeadersQuery,
        paging: &Paging<PlaceKey>,
    ) -> Result<LeadersPage, Status> {
        const LATEST: &str = "";
        let (after, limit) = (paging.after.position(), paging.fetch_limit());
        let fetch = || async {
            let revision = self.revision_at(LATEST).await?;
            let query = query.clone();
            let list = async move |service: Service| {
                service.leaders.list(&query, after, limit, revision).await
            };
            self.in_bulk(list).await
        };
        self.despite_purges(LATEST, fetch).await
    }
}

fn read_page_request(
    mut request: pb::ListLeadersRequest,
) -> Result<(LeadersQuery, Paging<PlaceKey>), Invalid> {
    let paging = Paging::take_from(&mut request)?;
    Ok((confirm::query(&request)?, paging))
}
