//! Requests to list records, and their pages.
//!
//! A list is either all the chosen records in stored order, or the `top` fastest of one workload.

use super::{
    filter::record_query,
    page::{Paging, RecordKey, fill_page},
    pb,
    record::record,
};
use crate::{
    model::{Invalid, Revision, limits::TOP_RECORDS},
    service::{RecordPage, RecordQuery},
    store::ScanOrder,
};

pub fn query(request: &pb::ListRecordsRequest) -> Result<RecordQuery, Invalid> {
    let mut query = record_query(request.filter.as_ref())?;
    query.filter.retracted = request.retracted;
    Invalid::check_limit("top", request.top as usize, TOP_RECORDS, "records")?;
    if request.top > 0 && query.workload.is_none() {
        let cause = "needs filter.workload: times of different workloads do not compare";
        return Err(Invalid::new("top", cause));
    }
    Ok(query)
}

/// What to read for one page of the list, and how to make the reply of it.
pub struct RecordListing {
    paging: Paging<RecordKey>,
    /// How many of the `top` records are still to be listed. `None` for a list in stored order.
    remaining: Option<usize>,
    include_original: bool,
}

impl RecordListing {
    pub fn new(request: &pb::ListRecordsRequest, paging: Paging<RecordKey>) -> Self {
        let top = request.top as usize;
        let listed = paging.after.listed as usize;
        Self {
            paging,
            remaining: (top > 0).then(|| top.saturating_sub(listed)),
            include_original: request.include_original,
        }
    }

    pub fn order(&self) -> ScanOrder {
        match self.remaining {
            Some(_) => self.paging.after.ranked_order(),
            None => self.paging.after.stored_order(),
        }
    }

    /// The most records to read.
    pub fn limit(&self) -> usize {
        self.paging.size.min(self.remaining.unwrap_or(usize::MAX))
    }

    pub fn response(&self, page: &RecordPage, revision: Revision) -> pb::ListRecordsResponse {
        let messages = page.records.iter().map(|listed| pb::Record {
            retraction_reason: listed.retraction_reason.clone(),
            ..record(&listed.record, self.include_original)
        });
        let records = fill_page(messages, self.paging.size);
        pb::ListRecordsResponse {
            next_page_token: self.next_token(page, records.len()).unwrap_or_default(),
            records,
            revision: Some(revision as u64),
            reason: String::new(),
        }
    }

    /// `sent` is how many of the page's records fit the reply.
    fn next_token(&self, page: &RecordPage, sent: usize) -> Option<String> {
        let has_more = page.has_more || sent < page.records.len();
        let wants_more = self.remaining.is_none_or(|remaining| sent < remaining);
        if !has_more || !wants_more {
            return None;
        }
        let last = page.records[..sent].last()?;
        let key = self.paging.after.advance(&last.reference, sent);
        Some(self.paging.token_after(&key))
    }
}
