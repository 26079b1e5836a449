//! Suites, their entries and their answers, in requests and in replies.

use prost::Message;

use super::{
    best, filter,
    page::PageKey,
    pb::{self, Counting as CountingField},
};
use crate::{
    model::{
        Counting, Device, Invalid, RepeatedCount, Suite, SuiteEntry, Workload, checked_text,
        limits::{SOURCE_BYTES, SUITE_WORKLOADS},
    },
    service::{NewSuiteEntry, SuiteAnswer, SuiteJobs, SuiteOrigin, SuiteQuery, SuiteTotals},
};

pub fn origin(request: &pb::CreateSuiteRequest) -> Result<SuiteOrigin, Invalid> {
    let source = checked_text("source", &request.source, SOURCE_BYTES)?;
    let counting = counting(request.counts)?;
    if !source.is_empty() {
        if !request.entries.is_empty() {
            return Err(Invalid::new("entries", "cannot go with a source"));
        }
        if request.largest_count {
            return Err(Invalid::new("largest_count", "cannot go with a source"));
        }
        let name = source.into();
        return Ok(SuiteOrigin::Source { name, counting });
    }
    if counting != Counting::Auto {
        return Err(Invalid::new("counts", "needs a source"));
    }

    let entries = &request.entries;
    Invalid::check_limit("entries", entries.len(), SUITE_WORKLOADS, "entries")?;
    let mut list = Vec::with_capacity(entries.len());
    for (index, entry) in entries.iter().enumerate() {
        let position = match entry.line {
            0 => format!("entries[{index}]"),
            line => format!("line {line}"),
        };
        let read = new_entry(entry, &position);
        list.push(read.map_err(|invalid| Invalid::new(position, invalid))?);
    }
    let repeated = if request.largest_count {
        RepeatedCount::Largest
    } else {
        RepeatedCount::Sum
    };
    Ok(SuiteOrigin::List(list, repeated))
}

/// Reads the field `counts`.
pub fn counting(number: i32) -> Result<Counting, Invalid> {
    Ok(match filter::enum_value("counts", number)? {
        CountingField::Unspecified => Counting::Auto,
        CountingField::Entries => Counting::Entries,
        CountingField::One => Counting::One,
    })
}

fn new_entry(entry: &pb::NewSuiteEntry, position: &str) -> Result<NewSuiteEntry, Invalid> {
    Ok(NewSuiteEntry {
        workload: filter::workload(entry.workload.as_ref())?,
        count: entry.count.max(1),
        target: filter::target(&entry.target)?,
        code: filter::code(&entry.code)?,
        name: entry.workload_name.clone(),
        position: position.into(),
    })
}

pub fn query(request: &pb::GetSuiteRequest) -> Result<SuiteQuery, Invalid> {
    Ok(SuiteQuery {
        target: filter::target(&request.target)?,
        label: Device::parse(&request.device)?,
        toolchain: filter::toolchain(&request.toolchain)?,
        code: filter::code(&request.code)?,
        policy: best::policy(request.policy)?,
        rank: best::rank(request.rank)?,
    })
}

/// Jobs name what to tune in the same way as a query names what it wants.
pub fn query_for_jobs(request: &pb::CreateJobsFromSuiteRequest) -> Result<SuiteQuery, Invalid> {
    query(&pb::GetSuiteRequest {
        target: request.target.clone(),
        device: request.device.clone(),
        toolchain: request.toolchain.clone(),
        code: request.code.clone(),
        ..Default::default()
    })
}

impl From<&Suite> for pb::Suite {
    fn from(suite: &Suite) -> Self {
        Self {
            name: suite.name.clone(),
            source: suite.source.clone(),
            workloads: suite.workloads as u64,
            calls: suite.calls,
            create_time: suite.create_time,
        }
    }
}

/// `workload` is the entry's own, or the stored one that it means.
fn entry_message(entry: &SuiteEntry, workload: &Workload) -> pb::SuiteEntry {
    // The tuner is part of an id, so a workload that names none has no id to show.
    let workload_id = (!workload.tuner.is_empty()).then(|| workload.id.to_string());
    pb::SuiteEntry {
        workload_id: workload_id.unwrap_or_default(),
        tuner: workload.tuner.clone(),
        key_json: workload.key.json().into(),
        variant: workload.variant.clone(),
        workload_name: workload.name.clone(),
        count: entry.count,
        target: entry.target.text().into(),
        code: entry.code.clone(),
    }
}

impl From<&SuiteAnswer> for pb::SuiteAnswer {
    fn from(answered: &SuiteAnswer) -> Self {
        let include_original = false;
        Self {
            entry: Some(entry_message(&answered.entry, answered.workload())),
            best: Some(best::response(&answered.answer, include_original)),
            cost: answered.cost(),
        }
    }
}

impl From<SuiteTotals> for pb::SuiteTotals {
    fn from(totals: SuiteTotals) -> Self {
        Self {
            tuned: totals.tuned,
            untuned: totals.untuned,
            untimed: totals.untimed,
            borrowed: totals.borrowed,
            total_cost: totals.total_cost(),
            complete: Some(totals.is_complete()),
            left_out: totals.left_out().unwrap_or_default(),
        }
    }
}

impl From<&SuiteJobs> for pb::CreateJobsFromSuiteResponse {
    fn from(outcome: &SuiteJobs) -> Self {
        let passed_over = |(entry, reason): &(SuiteEntry, String)| pb::PassedOver {
            entry: Some(entry_message(entry, &entry.workload)),
            reason: reason.clone(),
        };
        Self {
            jobs: outcome.new_jobs.iter().map(Into::into).collect(),
            tuned: outcome.tuned,
            open: outcome.open,
            passed_over: outcome.passed_over.iter().map(passed_over).collect(),
            next_page_token: String::new(),
        }
    }
}

/// How far a reader has come in a suite. It carries the totals so far, for the last page to give.
#[derive(Clone, PartialEq, Message)]
pub struct SuiteKey {
    /// `None` on the first page.
    #[prost(sfixed64, optional, tag = "8")]
    pub suite_id: Option<i64>,
    #[prost(uint32, tag = "9")]
    position: u32,
    #[prost(uint32, tag = "10")]
    tuned: u32,
    #[prost(uint32, tag = "11")]
    untuned: u32,
    #[prost(uint32, tag = "12")]
    untimed: u32,
    #[prost(uint32, tag = "13")]
    borrowed: u32,
    #[prost(double, tag = "14")]
    cost: f64,
}

impl SuiteKey {
    pub fn new(suite: &Suite, position: usize, totals: SuiteTotals) -> Self {
        Self {
            suite_id: Some(suite.id),
            position: position as u32,
            tuned: totals.tuned as u32,
            untuned: totals.untuned as u32,
            untimed: totals.untimed as u32,
            borrowed: totals.borrowed as u32,
            cost: totals.cost,
        }
    }

    /// The position of the page's first entry.
    pub fn start(&self) -> usize {
        self.position as usize
    }

    pub fn totals(&self) -> SuiteTotals {
        SuiteTotals {
            tuned: self.tuned.into(),
            untuned: self.untuned.into(),
            untimed: self.untimed.into(),
            borrowed: self.borrowed.into(),
            cost: self.cost,
        }
    }
}

impl PageKey for SuiteKey {}
