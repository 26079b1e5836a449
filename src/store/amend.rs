//! Later facts about what is stored: labels, retractions and attached tensors. Earlier revisions stay as they were.

use super::{Commit, Result, ScanOrder, StoreWriter, intern::WantedSeries, writer::Move};
use crate::model::{Device, Filter, WorkloadId};

const PAGE: usize = 4096;

#[derive(Debug, Clone)]
pub enum Amendment {
    Relabel(Device),
    Retract { reason: String },
    Restore,
}

#[derive(Debug, PartialEq)]
pub enum AmendOutcome {
    /// How many records changed.
    Changed(u64),
    /// Nothing changed, because the filter's source is the end of all these paths.
    AmbiguousSource(Vec<String>),
}

impl StoreWriter {
    /// Amends every record that `filter` chooses, in one revision, and counts those that changed.
    pub async fn amend(
        &mut self,
        filter: &Filter,
        amendment: &Amendment,
        dry_run: bool,
    ) -> Result<(AmendOutcome, Commit)> {
        let mut write = self.begin().await?;
        let mut draft = write.draft(0).await?;
        let store = write.store;
        let filter = Filter {
            retracted: matches!(amendment, Amendment::Restore),
            ..filter.clone()
        };
        let selection = store
            .select_on(&mut write.transaction, filter, draft.revision - 1)
            .await?;

        // Tuners give every machine's log one name, so a name without its folder must not reach them all.
        if selection.partly_named_sources.len() > 1 {
            let names = selection.partly_named_sources.into_iter().collect();
            return Ok((
                AmendOutcome::AmbiguousSource(names),
                write.finish(draft, true).await?,
            ));
        }

        let (mut amended, mut order) = (0, ScanOrder::STORED);
        loop {
            let page = store
                .record_refs_on(&mut write.transaction, &selection, order, PAGE)
                .await?;
            let Some(last) = page.last() else { break };
            order = order.after(last);

            let mut series = store
                .series(
                    &mut write.transaction,
                    page.iter().map(|placed| placed.series),
                )
                .await?;
            if let Amendment::Relabel(device) = amendment {
                series.retain(|_, series| series.device.as_ref() != Some(device));
            }
            draft.changed_lookups.extend(
                series
                    .values()
                    .map(|series| series.setup.workload.key.lookup_hash()),
            );
            let page: Vec<_> = page
                .into_iter()
                .filter(|placed| series.contains_key(&placed.series))
                .collect();
            let places: Vec<(i64, i64)> = match amendment {
                Amendment::Retract { .. } => page
                    .iter()
                    .map(|placed| (placed.series, -placed.series))
                    .collect(),
                Amendment::Restore => page
                    .iter()
                    .map(|placed| (-placed.series, placed.series))
                    .collect(),
                Amendment::Relabel(device) => {
                    let wanted =
                        (write.reserve(page.len()).await?..)
                            .zip(&page)
                            .map(|(seq, placed)| {
                                let from = &series[&placed.series];
                                WantedSeries {
                                    seq,
                                    setup: from.setup_seq,
                                    workload: from.workload_seq,
                                    device: Some(device),
                                }
                            });
                    let labelled = write.series(&wanted.collect::<Vec<_>>()).await?;
                    page.iter()
                        .map(|placed| placed.series)
                        .zip(labelled)
                        .collect()
                }
            };
            let moves = page.iter().zip(places).map(|(placed, (from, to))| Move {
                seq: placed.seq,
                status: placed.status,
                from,
                to,
            });
            write
                .move_records(&mut draft, &moves.collect::<Vec<_>>())
                .await?;
            amended += page.len() as u64;
        }
        if let Amendment::Retract { reason } = amendment {
            let row = [(draft.revision, reason)];
            write
                .insert_new(
                    "retractions (revision, reason)",
                    &row,
                    |sql, &(revision, reason)| _ = sql.value(revision).value(reason),
                )
                .await?;
        }
        Ok((
            AmendOutcome::Changed(amended),
            write.finish(draft, dry_run).await?,
        ))
    }

    /// Makes `tensors` the workload's attached ones. The workload need not have records yet.
    pub async fn attach(&mut self, workload: WorkloadId, tensors: &[u8]) -> Result<Commit> {
        let mut write = self.begin().await?;
        let mut draft = write.draft(0).await?;
        let id = workload.0 as i64;
        // Attaching the same again, as a retry does, is no change.
        let mut sql = write.sql("INSERT INTO attachments (workload, revision, tensors) SELECT ");
        sql.value(id)
            .value(draft.revision)
            .bind(tensors)
            .push(" WHERE NOT EXISTS (SELECT 1 FROM (");
        sql.push("SELECT tensors FROM attachments WHERE workload = ")
            .bind(id);
        sql.push(" ORDER BY revision DESC LIMIT 1) latest WHERE tensors = ")
            .bind(tensors)
            .push(")");
        draft.changed = sql.execute(&mut write.transaction).await? > 0;
        write.finish(draft, false).await
    }
}
