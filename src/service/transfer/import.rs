//! Stores a file as it streams in. One thread parses while the writer commits what came before.
//!
//! A file is stored in batches, so an import that fails leaves the batches before the failure.
//! Importing the file again adds only the rest.

use std::{
    collections::{HashSet, VecDeque},
    io::Read,
    mem,
    ops::ControlFlow,
    sync::Arc,
};

use futures_util::{Stream, future::BoxFuture};
use tokio::runtime::Handle;

use super::{
    ImportChunk, ImportReport, Transfer,
    arrivals::{Arrivals, LISTED_RUNS, QueuedEntry},
    batch::OpenBatch,
    retracted::RetractedEntries,
    untuned::UntunedShapes,
    upload,
};
use crate::{
    model::{
        Device, RecordId, Setup, Source,
        fleet::Need,
        memory::{BUFFERS, KEPT, Share, table_bytes},
    },
    service::{
        Result,
        writes::{Ingested, Queue},
    },
    store::{FileEnd, NewRecord},
    tuners::{self, Entry, Event, Hints},
};

/// How many batches may wait for the writer while the next is parsed.
const BATCHES_AHEAD: usize = 2;
/// How many ids a dry run remembers. They take about 70 MB.
const DRY_RUN_IDS: usize = 3_500_000;

pub struct ImportOptions {
    /// The source of the records that name none themselves.
    pub source: Arc<Source>,
    /// The label of the records that have none themselves.
    pub label: Option<Device>,
    pub hints: Hints,
    pub dry_run: bool,
    /// Whether other files of the same import follow, so that renewals are held for them.
    pub more_files_follow: bool,
    /// The renewals that the files before this one have held.
    pub held_renewals: Vec<i64>,
}

impl Transfer {
    /// If `chunks` ends in an error, so does the import.
    pub async fn import(
        &self,
        options: ImportOptions,
        chunks: impl Stream<Item = Result<ImportChunk>>,
    ) -> Result<ImportReport> {
        let slot = self.imports.take()?;
        let (companion_sender, companion) = upload::pipe();
        let (data_sender, data) = upload::pipe();
        let importer = Importer::new(self, options);
        let mut parsing = tokio::task::spawn_blocking(move || {
            // The thread outlives this call if that is cancelled, so the thread holds the slot.
            let _slot = slot;
            importer.run(companion, data)
        });

        let imported = tokio::select! {
            biased;
            uploaded = upload::forward(chunks, companion_sender, data_sender) => {
                let imported = parsing.await?;
                // If the upload broke, its error says more than the parser's.
                uploaded.and(imported)
            }
            // A refusal must not wait for the next message, which may be long in coming.
            imported = &mut parsing => imported?,
        };
        let (mut report, retracted) = imported?;
        for warning in retracted.warnings(&self.store).await? {
            report.warn_with_command(warning);
        }
        Ok(report)
    }
}

/// A batch that the writer has not yet acknowledged.
struct QueuedBatch {
    entries: Vec<QueuedEntry>,
    memory: usize,
    ingested: BoxFuture<'static, Ingested>,
}

/// The work of one import's thread. Its methods block.
struct Importer {
    writes: Queue,
    runtime: Handle,
    options: ImportOptions,
    batch: OpenBatch,
    /// The oldest comes first.
    queued: VecDeque<QueuedBatch>,
    /// For the open batch and the queued ones.
    batch_memory: Share,
    /// For the ids and the arrivals.
    kept_memory: Share,
    /// A dry run stores no batch, so only these ids show that a file repeats an earlier record.
    dry_run_ids: HashSet<RecordId>,
    arrivals: Arrivals,
    retracted: RetractedEntries,
    untuned: UntunedShapes,
    has_warned_of_label: bool,
    report: ImportReport,
}

impl Importer {
    fn new(transfer: &Transfer, options: ImportOptions) -> Self {
        // This is the one to report if the file has no records.
        let revision = transfer.revisions.latest_seen();
        Self {
            untuned: UntunedShapes::new(&transfer.fleet),
            has_warned_of_label: false,
            writes: transfer.writes.for_this_call(),
            runtime: Handle::current(),
            arrivals: Arrivals::new(&options),
            retracted: RetractedEntries::default(),
            options,
            batch: OpenBatch::default(),
            queued: VecDeque::new(),
            batch_memory: BUFFERS.share(),
            kept_memory: KEPT.share(),
            dry_run_ids: HashSet::new(),
            report: ImportReport {
                revision,
                ..ImportReport::default()
            },
        }
    }

    fn run(
        mut self,
        mut companion: impl Read,
        mut data: impl Read,
    ) -> Result<(ImportReport, RetractedEntries)> {
        let hints = self.options.hints.clone();
        let mut write_error = None;
        let mut handle_event = |event| match self.handle(event) {
            Ok(()) => ControlFlow::Continue(()),
            Err(error) => {
                write_error = Some(error);
                ControlFlow::Break(())
            }
        };
        let read = tuners::read(&mut companion, &mut data, &hints, &mut handle_event);
        if let Some(error) = write_error.or(read.err().map(Into::into)) {
            // Queued batches are stored all the same, and their memory counts until they are.
            for batch in self.queued {
                self.runtime.block_on(batch.ingested).ok();
            }
            return Err(error);
        }

        self.queue_batch();
        self.wait_until_queued_at_most(0)?;
        if self.arrivals.has_lost_order() {
            self.report.warn(&format!(
                "the file has over {LISTED_RUNS} runs of new and repeated entries, so their order \
                 is not kept; `export --source` gives only the records that the file added"
            ));
        }
        if let Some(end) = self.arrivals.take_rest() {
            self.write_end(end)?;
        }
        let storing = self.untuned.finish(self.options.dry_run, &mut self.report);
        self.runtime.block_on(storing)?;
        self.report.keep_first_problems();
        Ok((self.report, self.retracted))
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Record(entry) => self.add(entry)?,
            Event::Untuned { line, setup } => self.add_untuned(line, &setup)?,
            Event::Refused { line, reason } => self.report.refuse(line, &reason),
            Event::Unrecognized(reason) => self.report.refuse_file(&reason),
            Event::Warning(warning) => self.report.warn(&warning),
        }
        Ok(())
    }

    fn add(&mut self, entry: Entry) -> Result<()> {
        // Equal records that bring their own labels may be from two devices. Only the store can
        // tell whether those are duplicates.
        let checks_repeats = self.options.dry_run && entry.label.is_none();
        if checks_repeats && self.repeats_earlier_record(entry.measurement.id) {
            self.report.duplicates += 1;
            return Ok(());
        }

        let label = entry
            .label
            .or_else(|| self.label_for(&entry.measurement.setup));
        let options = &self.options;
        let (has_own_source, source) = match entry.source {
            Some(own) => (
                own.name != options.source.name,
                own.sent_with(&options.source.token_id),
            ),
            None => (false, options.source.clone()),
        };
        let record = NewRecord {
            measurement: entry.measurement,
            label,
            source,
            line: entry.line,
            is_in_file: true,
        };
        self.batch.push(record, has_own_source);
        if self.batch.is_full() {
            self.queue_batch();
            self.wait_until_queued_at_most(BATCHES_AHEAD)?;
        }
        self.fit_batches_in_memory()?;
        let id_bytes = table_bytes::<RecordId>(self.dry_run_ids.capacity());
        self.kept_memory.resize(id_bytes + self.arrivals.bytes())?;
        if self.arrivals.is_full() {
            self.wait_until_queued_at_most(0)?;
            if let Some(overflow) = self.arrivals.take_overflow() {
                self.write_end(overflow)?;
            }
        }
        Ok(())
    }

    fn add_untuned(&mut self, line: u64, setup: &Setup) -> Result<()> {
        let label = self.label_for(setup);
        let versions = &self.options.hints.versions;
        let need = Need {
            workload: setup.workload.clone(),
            target: setup.target.clone(),
            device: label.or_else(|| setup.own_device().cloned()),
            toolchain: versions.toolchain.clone(),
            code: versions.code.clone(),
        };
        let adding = self.untuned.add(line, need, &mut self.report);
        self.runtime.block_on(adding)
    }

    /// The import's label, if it applies. If another device stands against it, the user is told.
    fn label_for(&mut self, setup: &Setup) -> Option<Device> {
        let label = self.options.label.as_ref()?;
        if tuners::takes_label(setup) {
            return Some(label.clone());
        }
        if let Some(own) = setup.file_device.as_ref().filter(|own| *own != label)
            && !mem::replace(&mut self.has_warned_of_label, true)
        {
            self.report.warn(&format!(
                "rows that state their device, such as {own}, keep it, and --device is for those \
                 that state none; `tunedb devices alias` gives a device another name"
            ));
        }
        None
    }

    /// While other imports have the memory, this one goes on with fewer and smaller batches.
    fn fit_batches_in_memory(&mut self) -> Result<()> {
        loop {
            let queued: usize = self.queued.iter().map(|batch| batch.memory).sum();
            if self.batch_memory.try_resize(queued + self.batch.memory) {
                return Ok(());
            }
            if self.queued.is_empty() {
                self.queue_batch();
            }
            self.wait_until_queued_at_most(self.queued.len() - 1)?;
        }
    }

    /// It also remembers the id, up to the limit.
    fn repeats_earlier_record(&mut self, id: RecordId) -> bool {
        if self.dry_run_ids.len() >= DRY_RUN_IDS {
            return self.dry_run_ids.contains(&id);
        }
        let is_new = self.dry_run_ids.insert(id);
        !is_new
    }

    fn queue_batch(&mut self) {
        let OpenBatch {
            records,
            entries,
            memory,
            ..
        } = mem::take(&mut self.batch);
        if records.is_empty() {
            return;
        }
        // It needs no permit, since an import has only a few batches in the queue.
        let ingested = Box::pin(self.writes.ingest(records, self.options.dry_run, None));
        self.queued.push_back(QueuedBatch {
            entries,
            memory,
            ingested,
        });
    }

    /// Waits for the oldest batches, and counts their outcomes.
    fn wait_until_queued_at_most(&mut self, batches: usize) -> Result<()> {
        while self.queued.len() > batches
            && let Some(oldest) = self.queued.pop_front()
        {
            let (outcomes, revision) = self.runtime.block_on(oldest.ingested)?;
            self.report.revision = revision;
            for (entry, outcome) in oldest.entries.into_iter().zip(outcomes) {
                if !self.options.dry_run {
                    self.arrivals.note(&entry, &outcome);
                }
                self.retracted.note(outcome.record());
                self.report.count(entry.line, outcome.into());
            }
        }
        Ok(())
    }

    /// Every queued batch must have been counted, or this would overtake its records.
    fn write_end(&mut self, end: FileEnd) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let writing = self
            .writes
            .run(end, |writer, end| Box::pin(writer.end_file(end)));
        (self.report.held_renewals, self.report.revision) = self.runtime.block_on(writing)?;
        Ok(())
    }
}
