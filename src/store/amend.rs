//! Relabels, retracts and restores records. Earlier revisions stay as they were.

use std::{collections::HashMap, sync::Arc};

use super::{
    Commit, Result, ScanOrder, Selection, Series, Store, StoreWriter,
    intern::WantedSeries,
    revision::{PendingRevision, RecordMove},
    scan::next_refs,
    signed_series::SignedSeries,
    sql::sql,
    writer::WriteTransaction,
};
use crate::model::{Device, Filter, RecordRef, Revision};

/// How many records are moved at a time.
const PAGE_RECORDS: usize = 4096;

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

impl Store {
    /// The reason that was given for the retraction that made `revision`.
    pub async fn retraction_reason(&self, revision: Revision) -> Result<String> {
        let query = sql!(
            "SELECT reason FROM retractions WHERE revision = {revision}",
            revision
        );
        Ok(self.read_column(query).await?.pop().unwrap_or_default())
    }
}

impl StoreWriter {
    /// Amends every record that `filter` chooses, in one revision.
    pub async fn amend(
        &mut self,
        filter: &Filter,
        amendment: &Amendment,
        dry_run: bool,
    ) -> Result<(AmendOutcome, Commit)> {
        let mut filter = filter.clone();
        filter.retracted = matches!(amendment, Amendment::Restore);

        let mut write = self.begin().await?;
        let mut pending = write.start_revision(0).await?;
        let head = pending.revision - 1;
        let rules = write.rules_before(&pending).await?;
        let selection = Selection::plan(&mut write.transaction, filter, rules, head).await?;

        // Tuners give every machine's log the same name, so a name without its folder must not
        // reach them all.
        let sources = selection.partly_named_sources();
        if sources.len() > 1 {
            let outcome = AmendOutcome::AmbiguousSource(sources.to_vec());
            return Ok((outcome, write.roll_back(pending).await?));
        }

        let changed = write.amend_all(&mut pending, &selection, amendment).await?;
        if let Amendment::Retract { reason } = amendment {
            write.save_reason(pending.revision, reason).await?;
        }
        let commit = write.finish(pending, dry_run).await?;
        Ok((AmendOutcome::Changed(changed), commit))
    }
}

impl WriteTransaction<'_> {
    /// Gives the number of records that changed.
    async fn amend_all(
        &mut self,
        pending: &mut PendingRevision,
        selection: &Selection,
        amendment: &Amendment,
    ) -> Result<u64> {
        let mut changed = 0;
        let mut order = ScanOrder::STORED;
        loop {
            let page = next_refs(&mut self.transaction, selection, order, PAGE_RECORDS).await?;
            let Some(last) = page.last() else {
                return Ok(changed);
            };
            order = order.after(last);
            changed += self.amend_page(pending, page, amendment).await?;
        }
    }

    async fn amend_page(
        &mut self,
        pending: &mut PendingRevision,
        mut records: Vec<RecordRef>,
        amendment: &Amendment,
    ) -> Result<u64> {
        let seqs = records.iter().map(|record| record.series).collect();
        let head = pending.revision - 1;
        let mut series = self.store.series(&mut self.transaction, seqs, head).await?;
        if let Amendment::Relabel(label) = amendment {
            // A record that has the label already stays where it is. One that has another name of
            // the same device moves, so that a spelling can be corrected.
            let is_label = |device: &Device| device.lowercase() == label.lowercase();
            series.retain(|_, series| !series.device.as_ref().is_some_and(is_label));
            records.retain(|record| series.contains_key(&record.series));
        }
        for series in series.values() {
            pending.note_lookup(series.setup.workload.key.lookup_hash());
        }

        let moves = match amendment {
            Amendment::Relabel(label) => self.moves_to_label(&records, &series, label).await?,
            Amendment::Retract { .. } => records.iter().map(retraction).collect(),
            Amendment::Restore => records.iter().map(restoration).collect(),
        };
        self.move_records(pending, &moves).await?;
        Ok(moves.len() as u64)
    }

    /// The moves that take each record to the series of its own setup on the device `label`.
    async fn moves_to_label(
        &mut self,
        records: &[RecordRef],
        series: &HashMap<i64, Arc<Series>>,
        label: &Device,
    ) -> Result<Vec<RecordMove>> {
        let first_seq = self.reserve_seqs(records.len()).await?;
        let mut wanted = Vec::with_capacity(records.len());
        for (seq, record) in (first_seq..).zip(records) {
            let current = &series[&record.series];
            wanted.push(WantedSeries {
                seq,
                setup: current.setup_seq,
                workload: current.workload_seq,
                device: Some(label),
            });
        }
        let labelled = self.intern_series(&wanted).await?;

        let relabelling = |(record, labelled): (&RecordRef, i64)| RecordMove {
            seq: record.seq,
            status: record.status,
            from: SignedSeries::visible(record.series),
            to: SignedSeries::visible(labelled),
        };
        Ok(records.iter().zip(labelled).map(relabelling).collect())
    }

    async fn save_reason(&mut self, revision: Revision, reason: &str) -> Result<()> {
        let insert = sql!(
            "INSERT INTO retractions (revision, reason) VALUES ({revision}, {reason})
             ON CONFLICT DO NOTHING",
            revision,
            reason,
        );
        insert.execute(&mut self.transaction).await?;
        Ok(())
    }
}

fn retraction(record: &RecordRef) -> RecordMove {
    RecordMove {
        seq: record.seq,
        status: record.status,
        from: SignedSeries::visible(record.series),
        to: SignedSeries::retracted(record.series),
    }
}

fn restoration(record: &RecordRef) -> RecordMove {
    RecordMove {
        seq: record.seq,
        status: record.status,
        from: SignedSeries::retracted(record.series),
        to: SignedSeries::visible(record.series),
    }
}
