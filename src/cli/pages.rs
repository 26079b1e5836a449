//! Reads the lists that the API gives in pages.

use tonic::Status;

use crate::{client::Client, wire::pb};

/// Every item of a list.
pub async fn all<R: ListRequest>(client: &Client, request: R) -> Result<Vec<R::Item>, Status> {
    first(usize::MAX, client, request).await
}

/// At most `limit` items from the start of a list. It fetches no more pages than those take.
pub async fn first<R: ListRequest>(
    limit: usize,
    client: &Client,
    request: R,
) -> Result<Vec<R::Item>, Status> {
    let mut pages = Pages::new(client, request);
    let mut items = Vec::new();
    while let Some(page) = pages.next().await? {
        items.extend(page);
        if items.len() >= limit {
            break;
        }
    }
    items.truncate(limit);
    Ok(items)
}

/// A list that is read a page at a time, for one that may be too long to hold.
pub struct Pages<'a, R> {
    client: &'a Client,
    request: R,
    /// `None` once the last page has been read.
    next_token: Option<String>,
}

impl<'a, R: ListRequest> Pages<'a, R> {
    pub fn new(client: &'a Client, request: R) -> Self {
        Self {
            client,
            request,
            next_token: Some(String::new()),
        }
    }

    /// The items of the next page. An empty list has one page, with no items.
    pub async fn next(&mut self) -> Result<Option<Vec<R::Item>>, Status> {
        let Some(token) = self.next_token.take() else {
            return Ok(None);
        };
        let page = self.request.fetch(self.client, token).await?;
        if !page.next_token.is_empty() {
            self.next_token = Some(page.next_token);
        }
        Ok(Some(page.items))
    }
}

pub struct Page<T> {
    items: Vec<T>,
    /// Empty on the last page.
    next_token: String,
}

/// A request whose reply is one page of a list.
pub trait ListRequest {
    type Item;

    /// Sends the request with `page_token` in place of its own.
    async fn fetch(&self, client: &Client, page_token: String) -> Result<Page<Self::Item>, Status>;
}

/// Implements [`ListRequest`], given the call that takes the request and the reply's list.
macro_rules! list_request {
    ($request:ident, $service:ident.$call:ident, $list:ident: $item:ident) => {
        impl ListRequest for pb::$request {
            type Item = pb::$item;

            async fn fetch(
                &self,
                client: &Client,
                page_token: String,
            ) -> Result<Page<Self::Item>, Status> {
                let request = Self {
                    page_token,
                    ..self.clone()
                };
                let reply = client.$service().$call(request).await?.into_inner();
                Ok(Page {
                    items: reply.$list,
                    next_token: reply.next_page_token,
                })
            }
        }
    };
}

list_request!(ListRecordsRequest, records.list_records, records: Record);
list_request!(ListBansRequest, records.list_bans, bans: Ban);
list_request!(ListWorkloadsRequest, catalog.list_workloads, workloads: Workload);
list_request!(ListDevicesRequest, catalog.list_devices, devices: Device);
list_request!(ListSourcesRequest, catalog.list_sources, sources: Source);
list_request!(ListToolchainsRequest, catalog.list_toolchains, toolchains: Toolchain);
list_request!(ListSnapshotsRequest, catalog.list_snapshots, snapshots: Snapshot);
list_request!(ListSuitesRequest, suites.list_suites, suites: Suite);
list_request!(ListWorkersRequest, fleet.list_workers, workers: Worker);
list_request!(ListMissesRequest, fleet.list_misses, misses: MissedLookup);
list_request!(ListJobsRequest, fleet.list_jobs, jobs: Job);
list_request!(ListLeadersRequest, learning.list_leaders, places: Leaders);
list_request!(ListRevisionsRequest, admin.list_revisions, entries: LogEntry);
list_request!(ListTokensRequest, admin.list_tokens, tokens: Token);
