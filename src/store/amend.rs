//! Relabels, retracts and restores records. Earlier revisions stay as they were.

use std::{collections::HashMap, sync::Arc};

use super::{
    Result, ScanOrder, Selection, Series, Store,
    intern::WantedSeries,
    long_change::{LongChange, Step},
    revision::{PendingRevision, RecordMove},
    scan::next_refs,
    signed_series::SignedSeries,
    sql::sql,
    writer::WriteTransaction,
};
use crate::model::{Device, Filter, RecordRef, Revision};

/// How many records are moved at a time.
const PAGE_RECORDS: usize = 4096;
/// How many record numbers one step searches, since a filter may choose very few of them.
const SEARCHED_NUMBERS: i64 = 200_000;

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

/// Amends every record that a filter chooses, in one revision.
pub struct Amending {
    filter: Filter,
    amendment: Amendment,
    /// It is planned in the first step, when no other revision can come between.
    selection: Option<Selection>,
    /// The number of the last record that has been searched.
    after: i64,
    changed: u64,
}

impl Amending {
    pub fn new(mut filter: Filter, amendment: Amendment) -> Self {
        filter.retracted = matches!(amendment, Amendment::Restore);
        Self {
            filter,
            amendment,
            selection: None,
            after: 0,
            changed: 0,
        }
    }

    /// What the outcome would be after `revision`. It only reads, so it holds up no write.
    pub async fn rehearse(self, store: &Store, revision: Revision) -> Result<AmendOutcome> {
        let selection = store.select(self.filter, revision).await?;
        if let Some(refusal) = ambiguous_source(&selection) {
            return Ok(refusal);
        }
        let mut changed = 0;
        let mut rest = Some(ScanOrder::STORED);
        while let Some(order) = rest {
            let mut page = store.record_refs(&selection, order, PAGE_RECORDS).await?;
            rest = order.after_page(&page, PAGE_RECORDS);
            if let Amendment::Relabel(label) = &self.amendment {
                let mut series = store.series_for(&page).await?;
                drop_labelled(&mut page, &mut series, label);
            }
            changed += page.len() as u64;
        }
        Ok(AmendOutcome::Changed(changed))
    }
}

impl LongChange for Amending {
    type Outcome = AmendOutcome;

    async fn step(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<Step<AmendOutcome>> {
        let selection = match &mut self.selection {
            Some(selection) => selection,
            None => self
                .selection
                .insert(write.plan(&self.filter, pending).await?),
        };
        if let Some(refusal) = ambiguous_source(selection) {
            return Ok(Step::Refused(refusal));
        }

        if !selection.is_small() {
            selection.last_record = write.end_of_search(self.after).await?;
        }
        let order = ScanOrder::Stored { after: self.after };
        let page = next_refs(&mut write.transaction, selection, order, PAGE_RECORDS).await?;
        let last_of_full_page = page.get(PAGE_RECORDS - 1).map(|last| last.seq);
        let searched_until = last_of_full_page.or(selection.last_record);
        self.changed += write.amend_page(pending, page, &self.amendment).await?;
        let Some(searched_until) = searched_until else {
            return Ok(Step::Done);
        };
        self.after = searched_until;
        Ok(Step::More)
    }

    async fn finish(
        &mut self,
        write: &mut WriteTransaction<'_>,
        pending: &mut PendingRevision,
    ) -> Result<AmendOutcome> {
        if let Amendment::Retract { reason } = &self.amendment {
            write.save_reason(pending.revision, reason).await?;
        }
        Ok(AmendOutcome::Changed(self.changed))
    }
}

/// Tuners give every machine's log the same name, so a name without its folder must not reach them
/// all.
fn ambiguous_source(selection: &Selection) -> Option<AmendOutcome> {
    let sources = selection.partly_named_sources();
    (sources.len() > 1).then(|| AmendOutcome::AmbiguousSource(sources.to_vec()))
}

/// A record that has the label already stays where it is. One that has another name of the same
/// device moves, so that a spelling can be corrected.
fn drop_labelled(
    records: &mut Vec<RecordRef>,
    series: &mut HashMap<i64, Arc<Series>>,
    label: &Device,
) {
    let is_label = |device: &Device| device.lowercase() == label.lowercase();
    series.retain(|_, series| !series.device.as_ref().is_some_and(is_label));
    records.retain(|record| series.contains_key(&record.series));
}

impl WriteTransaction<'_> {
    /// The selection is of the pending revision, so that a scan does not look through its moves.
    ///
    /// In stored order, the scan never meets a record again after moving it.
    async fn plan(&mut self, filter: &Filter, pending: &PendingRevision) -> Result<Selection> {
        let rules = self.rules_before(pending).await?;
        Selection::plan(
            &mut self.transaction,
            filter.clone(),
            rules,
            pending.revision,
        )
        .await
    }

    /// The last record number that the next step searches, or `None` if that is all the rest.
    async fn end_of_search(&mut self, after: i64) -> Result<Option<i64>> {
        let query = sql!(
            "SELECT last FROM (
                 SELECT min(seq) + {SEARCHED_NUMBERS} AS last FROM records WHERE seq > {after}
             ) stretch
             WHERE last < (SELECT max(seq) FROM records)",
            SEARCHED_NUMBERS,
            after,
        );
        Ok(query.fetch_column(&mut self.transaction).await?.pop())
    }

    /// Gives the number of records that changed.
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
            drop_labelled(&mut records, &mut series, label);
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
