//! `tunedb jobs create --suite`: queues what is untuned of a suite, and says what else it found.

use anyhow::{Context, Result};

use super::job_lines;
use crate::{
    cli::{
        Exit,
        output::{self, count},
    },
    client::Client,
    model::limits::PAGE_ITEMS,
    wire::pb,
};

/// How many of the workloads that were passed over get a line each.
const LISTED: usize = 10;

/// It is incomplete if an untuned workload is left without a job.
pub async fn run(
    client: &Client,
    mut request: pb::CreateJobsFromSuiteRequest,
    as_json: bool,
) -> Result<Exit> {
    request.page_size = PAGE_ITEMS as i32;
    let mut all = pb::CreateJobsFromSuiteResponse::default();
    loop {
        let page = match client
            .suites()
            .create_jobs_from_suite(request.clone())
            .await
        {
            Err(status) if all.jobs.is_empty() => return Err(status.into()),
            page => page.with_context(|| format!("after {}", new_jobs(&all)))?,
        };
        let page = page.into_inner();
        all.jobs.extend(page.jobs);
        all.tuned += page.tuned;
        all.open += page.open;
        all.passed_over.extend(page.passed_over);
        if page.next_page_token.is_empty() {
            break;
        }
        request.page_token = page.next_page_token;
    }

    job_lines::print(&all.jobs, as_json)?;
    report(&all);
    let mut needs = all.jobs.iter().filter_map(|job| job.need.as_ref());
    if request.target.is_empty() && needs.any(|need| !need.target.is_empty()) {
        output::note(
            "the jobs have the target that their workloads were compiled for; if the device needs \
             another, cancel them and give --target",
        );
    }
    Ok(Exit::incomplete_if(!all.passed_over.is_empty()))
}

fn report(all: &pb::CreateJobsFromSuiteResponse) {
    for passed_over in all.passed_over.iter().take(LISTED) {
        let entry = passed_over.entry.clone().unwrap_or_default();
        let workload = format!("{} {}", entry.workload_id, entry.workload_name);
        output::warning(format_args!(
            "no job for {}: {}",
            workload.trim(),
            passed_over.reason
        ));
    }
    output::note(format_args!(
        "{}; {} tuned already, {} queued or running already, {} passed over",
        new_jobs(all),
        all.tuned,
        all.open,
        all.passed_over.len()
    ));
}

fn new_jobs(all: &pb::CreateJobsFromSuiteResponse) -> String {
    count(all.jobs.len() as u64, "new job")
}
