//! Ends the jobs whose workers go on past their budget of trials.
//!
//! No record is refused for this, so those that came before the end are all kept.

use std::time::Duration;

use tokio::time::timeout;

use super::{Fleet, blame, jobs::stored_job};
use crate::{
    model::fleet::{Ending, Job, JobKind, JobState},
    service::Result,
    store::FleetTransaction,
};

/// A heartbeat's reply waits no longer than this for the count. The next one counts again.
const COUNT_TIMEOUT: Duration = Duration::from_millis(250);

impl Fleet {
    /// Ends as done those of these running jobs that have passed their budget, and gives their
    /// leases.
    ///
    /// A job that has only reached it is left to its worker, which is about to finish it.
    pub(super) async fn end_overspent(
        &self,
        mut running: Vec<Job>,
        now: f64,
    ) -> Result<Vec<String>> {
        // Each attempt of a confirm job starts over, so what it has stored says nothing.
        running.retain(|job| job.terms.kind() == JobKind::Tune);
        if running.is_empty() {
            return Ok(Vec::new());
        }
        let counting = async {
            self.store
                .fleet(now)
                .await?
                .read_progress(&mut running)
                .await
        };
        // The leases are renewed already, and the worker must hear so even if readers are scarce.
        let Ok(Ok(())) = timeout(COUNT_TIMEOUT, counting).await else {
            return Ok(Vec::new());
        };
        let overspent: Vec<Job> = running
            .into_iter()
            .filter(|job| job.progress.timed > job.terms.trials.into())
            .collect();
        if overspent.is_empty() {
            return Ok(Vec::new());
        }
        self.change(now, overspent, |fleet, jobs| Box::pin(end(fleet, jobs)))
            .await
    }
}

/// Each job keeps its lease's id, so that its worker's own call to finish it still succeeds.
async fn end(fleet: &mut FleetTransaction<'_>, overspent: &[Job]) -> Result<Vec<String>> {
    for counted in overspent {
        let mut job = stored_job(fleet, counted.id).await?;
        let is_running = job.state == JobState::Running;
        if is_running && job.end_lease(&counted.lease, &Ending::Done, fleet.now) {
            blame::save_done(fleet, &job).await?;
        }
    }
    Ok(overspent.iter().map(|job| job.lease.clone()).collect())
}
