//! Finds the next job for each of some workers.
//!
//! The jobs of a [`Line`] all fit the same workers. So one job tells whether a line fits, and the
//! rest of a line that does not is never read.

use itertools::Itertools;

use super::{
    policy::{self, Offer},
    retries::{Untried, earliest_lease},
};
use crate::{
    model::fleet::{Job, Worker},
    service::Result,
    store::{FleetTransaction, Line, QueuePosition},
};

/// The first jobs of this many lines are read at a time, since a job may be large.
const LINES_AT_ONCE: usize = 128;

/// A worker that asks for a job.
pub struct Asker<'a> {
    pub worker: &'a Worker,
    pub request_id: &'a str,
}

/// What the queue has for a worker.
pub enum Choice {
    Job(Box<Job>),
    /// Nothing before this time, when a retry is due. It is infinite if there is none.
    NothingUntil(f64),
}

/// Which of the jobs that fit a worker it may be given.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// Those that it has never failed.
    New,
    /// Those that do not back off from it.
    Due,
}

/// A choice for each asker, as if it asked alone. So several may be offered the same job.
pub async fn choose_jobs(
    fleet: &mut FleetTransaction<'_>,
    askers: &[Asker<'_>],
) -> Result<Vec<Choice>> {
    let workers = askers.iter().map(|asker| asker.worker).collect_vec();
    let names = workers.iter().map(|worker| worker.name.clone());
    let running = fleet.jobs_held_by(&names.collect_vec()).await?;
    let running = running
        .into_iter()
        .into_group_map_by(|job| job.worker.clone());
    let jobs_of = |worker: &Worker| running.get(&worker.name).map_or(&[][..], Vec::as_slice);

    let held = workers
        .iter()
        .map(|worker| policy::held_by(jobs_of(worker)));
    let held = held.collect_vec();
    let lines = fleet.lines_for(&workers).await?;
    let mut fitting_lines = vec![Vec::new(); askers.len()];
    for lines in lines.chunks(LINES_AT_ONCE) {
        for (line, first) in fleet.first_jobs(lines).await? {
            for (index, worker) in workers.iter().enumerate() {
                if policy::fits(worker, &held[index], &first) {
                    fitting_lines[index].push(line);
                }
            }
        }
    }

    let mut choices = Vec::with_capacity(askers.len());
    for (Asker { worker, request_id }, lines) in askers.iter().zip(&fitting_lines) {
        let offer = policy::offer(worker, jobs_of(worker), request_id, fleet.now);
        choices.push(match offer {
            Offer::Again(job) => Choice::Job(job.clone().into()),
            Offer::Nothing => Choice::NothingUntil(f64::INFINITY),
            Offer::NextThatFits => first_of(fleet, lines, worker, Wanted::Due).await?,
            // A job that it has failed before may be a bad one, and would prove nothing.
            Offer::Probe => match first_of(fleet, lines, worker, Wanted::New).await? {
                Choice::NothingUntil(_) => first_of(fleet, lines, worker, Wanted::Due).await?,
                job => job,
            },
        });
    }
    Ok(choices)
}

/// The wanted job that comes first in the queue. The lines must be in the order of their starts.
async fn first_of(
    fleet: &mut FleetTransaction<'_>,
    lines: &[&Line],
    worker: &Worker,
    wanted: Wanted,
) -> Result<Choice> {
    let mut first: Option<Box<Job>> = None;
    let mut soonest = f64::INFINITY;
    for line in lines {
        let to_beat = first.as_deref().map(QueuePosition::of);
        let is_earlier = |position| to_beat.is_none_or(|to_beat| position < to_beat);
        if !is_earlier(line.start) {
            break;
        }
        match first_in_line(fleet, line, worker, wanted).await? {
            Choice::Job(job) if is_earlier(QueuePosition::of(&job)) => first = Some(job),
            Choice::Job(_) => {}
            Choice::NothingUntil(time) => soonest = soonest.min(time),
        }
    }
    Ok(first.map_or(Choice::NothingUntil(soonest), Choice::Job))
}

async fn first_in_line(
    fleet: &mut FleetTransaction<'_>,
    line: &Line,
    worker: &Worker,
    wanted: Wanted,
) -> Result<Choice> {
    let mut soonest = f64::INFINITY;
    let mut pages = line.pages();
    while let Some(page) = pages.next(fleet).await? {
        // The other workers matter only to a job that has failed, so most calls do not read them.
        let has_failed = page.iter().any(|job| !job.failed_by.is_empty());
        let live = if wanted == Wanted::Due && has_failed {
            fleet.live_sample(&page).await?
        } else {
            Vec::new()
        };
        for job in page {
            let due_time = match wanted {
                Wanted::New if job.was_failed_by(worker) => f64::INFINITY,
                Wanted::New => fleet.now,
                Wanted::Due => earliest_lease(worker, &job, Untried::of(&job, &live)),
            };
            if due_time <= fleet.now {
                return Ok(Choice::Job(job.into()));
            }
            soonest = soonest.min(due_time);
        }
    }
    Ok(Choice::NothingUntil(soonest))
}
