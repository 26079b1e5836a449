//! Leading configs and confirm jobs, in requests and in replies.

use prost::Message;

use super::{
    filter, job,
    page::{PageKey, Paging},
    pb,
};
use crate::{
    model::{
        Invalid,
        fleet::{Confirmation, JobTerms},
        limits::{CONFIRM_ROUNDS, CONFIRMED_CONFIGS},
    },
    service::{
        ConfirmJobs, LeadersPage, LeadersQuery, PlaceLeaders, PlacePosition, STABLE_TIMINGS,
    },
};

const DEFAULT_TOP: u32 = 8;
/// With fewer, a config has no median under a new toolchain.
const FEWEST_ROUNDS: u32 = STABLE_TIMINGS as u32;

/// The key of the list of places. Both numbers are 0 on the first page.
#[derive(Clone, PartialEq, Message)]
pub struct PlaceKey {
    #[prost(int64, tag = "3")]
    workload: i64,
    #[prost(int64, tag = "30")]
    series: i64,
}

impl PlaceKey {
    fn at(PlacePosition { workload, series }: PlacePosition) -> Self {
        Self { workload, series }
    }

    pub fn position(&self) -> PlacePosition {
        PlacePosition {
            workload: self.workload,
            series: self.series,
        }
    }
}

impl PageKey for PlaceKey {}

pub fn query(request: &pb::ListLeadersRequest) -> Result<LeadersQuery, Invalid> {
    Ok(LeadersQuery {
        records: filter::record_query(request.filter.as_ref())?,
        only_doubtful: request.doubtful,
        top: job::count("top", request.top, DEFAULT_TOP, CONFIRMED_CONFIGS)?,
        toolchain: filter::toolchain(&request.toolchain)?,
    })
}

/// Reads the fields `rounds` and `terms`, for jobs that time `top` configs.
pub fn terms(top: u32, rounds: u32, terms: Option<pb::JobTerms>) -> Result<JobTerms, Invalid> {
    let rounds = job::count("rounds", rounds, FEWEST_ROUNDS, CONFIRM_ROUNDS)?;
    if rounds < FEWEST_ROUNDS {
        let cause = format!("is {rounds}, but rank stable needs {FEWEST_ROUNDS} timings");
        return Err(Invalid::new("rounds", cause));
    }
    if terms.as_ref().is_some_and(|terms| terms.trials > 0) {
        let cause = "cannot be set for a confirm job, where it is top times rounds";
        return Err(Invalid::new("terms.trials", cause));
    }
    Ok(JobTerms {
        trials: top * rounds,
        confirmation: Some(Confirmation { top, rounds }),
        ..job::terms(terms)?
    })
}

pub fn page_response(page: &LeadersPage, paging: &Paging<PlaceKey>) -> pb::ListLeadersResponse {
    let (places, mut next_page_token) =
        paging.page(&page.places, |last| PlaceKey::at(last.position));
    if next_page_token.is_empty()
        && let Some(position) = page.cut_at
    {
        next_page_token = paging.token_after(&PlaceKey::at(position));
    }
    pb::ListLeadersResponse {
        places,
        next_page_token,
    }
}

pub fn jobs_response(made: &ConfirmJobs, next_page_token: String) -> pb::CreateConfirmJobsResponse {
    pb::CreateConfirmJobsResponse {
        jobs: made.jobs.iter().map(Into::into).collect(),
        created: Some(made.created as u64),
        unnamed: made.unnamed as u64,
        incomplete: made.incomplete as u64,
        next_page_token,
    }
}

impl From<Confirmation> for pb::Confirmation {
    fn from(Confirmation { top, rounds }: Confirmation) -> Self {
        Self { top, rounds }
    }
}

impl From<&PlaceLeaders> for pb::Leaders {
    fn from(place: &PlaceLeaders) -> Self {
        let words = place.doubts.iter().map(|doubt| doubt.word().into());
        Self {
            need: Some(pb::Need::from(&place.need)),
            record_ids: place.records.iter().map(ToString::to_string).collect(),
            caveats: words.collect(),
        }
    }
}
