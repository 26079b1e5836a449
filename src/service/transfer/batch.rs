//! The records that an import has parsed and not yet queued, and the memory that they hold.

use std::sync::Arc;

use super::arrivals::QueuedEntry;
use crate::{
    model::{Measurement, Setup, Status, Tensor},
    store::NewRecord,
};

const BATCH_RECORDS: usize = 4096;
/// Of the records' texts and contexts, which is about what the writer has to store.
const BATCH_BYTES: usize = 3 << 20;
/// What a record holds beside its texts, with its place in a list that doubles as it grows.
const RECORD_OVERHEAD_BYTES: usize = 2 * size_of::<NewRecord>() + 128;
const SETUP_OVERHEAD_BYTES: usize = 1 << 10;
/// A key or a target is held as written and as parsed.
const COPIES_OF_TEXT: usize = 4;

#[derive(Default)]
pub struct OpenBatch {
    pub records: Vec<NewRecord>,
    pub entries: Vec<QueuedEntry>,
    /// About how much memory they hold.
    pub memory: usize,
    text_bytes: usize,
}

impl OpenBatch {
    pub fn push(&mut self, record: NewRecord, has_own_source: bool) {
        let Measurement { setup, trial, .. } = &record.measurement;
        self.entries.push(QueuedEntry {
            line: record.line,
            is_untimed: trial.status() == Status::Untimed,
            has_own_source,
        });

        let context_bytes = self.new_context_bytes(setup);
        self.text_bytes += trial.field_bytes().max(trial.original.len()) + context_bytes;
        self.memory += RECORD_OVERHEAD_BYTES + trial.field_bytes() + trial.original.len();
        self.memory += record.source.name.len() + context_bytes;
        if !self
            .last_setup()
            .is_some_and(|last| Arc::ptr_eq(last, setup))
        {
            self.memory += setup_bytes(setup);
        }
        self.records.push(record);
    }

    pub fn is_full(&self) -> bool {
        self.records.len() >= BATCH_RECORDS || self.text_bytes >= BATCH_BYTES
    }

    fn last_setup(&self) -> Option<&Arc<Setup>> {
        self.records.last().map(|last| &last.measurement.setup)
    }

    /// The size of the setup's context, unless the last record has the same one.
    ///
    /// A batch keeps its contexts alive, and a module can be megabytes.
    fn new_context_bytes(&self, setup: &Setup) -> usize {
        let Some(context) = &setup.context else {
            return 0;
        };
        let last_context = self.last_setup().and_then(|last| last.context.as_ref());
        if last_context.is_some_and(|last| last.id == context.id) {
            return 0;
        }
        context.text.as_deref().map_or(0, str::len)
    }
}

/// Without its context.
fn setup_bytes(setup: &Setup) -> usize {
    let workload = &setup.workload;
    let text_bytes = workload.key.json().len() + setup.target.text().len() + setup.toolchain.len();
    let tensor_bytes = |tensor: &Tensor| size_of::<Tensor>() + tensor.bytes();
    let tensors: usize = workload.tensors.iter().map(tensor_bytes).sum();
    SETUP_OVERHEAD_BYTES + COPIES_OF_TEXT * text_bytes + tensors
}
