//! Stores a file as it streams in: one thread parses while the writer commits what came before.

use super::Transfer;
use std::{
    collections::{HashSet, VecDeque},
    io::{self, Read},
    ops::ControlFlow,
    pin::pin,
    sync::Arc,
};

use futures_util::{Stream, StreamExt, future::BoxFuture};
use tokio::{runtime::Handle, sync::mpsc};

use crate::service::{
    Error, ItemOutcome, Result,
    writes::{Ingested, Queue},
};
use crate::{
    model::{Device, RecordId, Revision, Source, shorten},
    store::NewRecord,
    tuners::{self, Entry, Event, Hints},
};

const BATCH_RECORDS: usize = 4096;
const BATCH_BYTES: usize = 3 << 20;
/// Batches that wait for the writer while the next is parsed.
const BATCHES_AHEAD: usize = 2;
/// A dry run forgets each batch, so it tells a repeat within the file by this many ids, about 70 MB.
const REHEARSED_RECORDS: usize = 3_500_000;
const LISTED_PROBLEMS: usize = 1000;
const LISTED_WARNINGS: usize = 100;
const MESSAGE_BYTES: usize = 1000;

pub struct ImportOptions {
    pub source: Arc<Source>,
    pub label: Option<Device>,
    pub hints: Hints,
    pub dry_run: bool,
}

/// The next bytes of a file and of its companion.
pub struct ImportChunk {
    pub companion: Vec<u8>,
    pub data: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct ImportReport {
    pub added: u64,
    pub duplicates: u64,
    pub relabelled: u64,
    pub refused: u64,
    /// Line and cause.
    pub problems: Vec<(u64, String)>,
    pub warnings: Vec<String>,
    pub unrecognized: bool,
    pub revision: Revision,
}

impl Transfer {
    /// If `chunks` ends in an error, so does the import; what was committed before stays.
    pub async fn import(
        &self,
        options: ImportOptions,
        chunks: impl Stream<Item = Result<ImportChunk>>,
    ) -> Result<ImportReport> {
        let slot = self.imports.take()?;
        let ((companion, mut companion_reader), (data, mut data_reader)) = (pipe(), pipe());
        let report = ImportReport {
            revision: self.revisions.latest_seen(),
            ..ImportReport::default()
        };
        let mut import = Import {
            writes: self.writes.clone(),
            runtime: Handle::current(),
            options,
            batch: Vec::new(),
            batch_bytes: 0,
            waiting: VecDeque::new(),
            rehearsed: HashSet::new(),
            report,
        };
        let parsing = tokio::task::spawn_blocking(move || {
            let _slot = slot;
            import.run(&mut companion_reader, &mut data_reader)
        });
        let feeding = feed(chunks, companion, data).await;
        let report = parsing.await?;
        feeding.and(report)
    }
}

async fn feed(
    chunks: impl Stream<Item = Result<ImportChunk>>,
    companion: Feed,
    data: Feed,
) -> Result<()> {
    let (mut chunks, mut companion) = (pin!(chunks), Some(companion));
    while let Some(chunk) = chunks.next().await.transpose()? {
        if !chunk.companion.is_empty() {
            let late = || crate::model::Invalid::new("companion", "must all come before any data");
            companion
                .as_ref()
                .ok_or_else(late)?
                .send(Some(chunk.companion))
                .await
                .ok();
        }
        if !chunk.data.is_empty() {
            if let Some(companion) = companion.take() {
                companion.send(None).await.ok();
            }
            if data.send(Some(chunk.data)).await.is_err() {
                break;
            }
        }
    }
    for feed in companion.into_iter().chain([data]) {
        feed.send(None).await.ok();
    }
    Ok(())
}

/// `None` marks the end of the file. A feed that is dropped without it was cut off, and its last line may be too.
type Feed = mpsc::Sender<Option<Vec<u8>>>;

struct PipeReader {
    chunks: mpsc::Receiver<Option<Vec<u8>>>,
    current: Option<io::Cursor<Vec<u8>>>,
}

fn pipe() -> (Feed, PipeReader) {
    let (feed, chunks) = mpsc::channel(1);
    (
        feed,
        PipeReader {
            chunks,
            current: Some(io::Cursor::default()),
        },
    )
}

impl Read for PipeReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(current) = &mut self.current {
            match current.read(buffer)? {
                0 if !buffer.is_empty() => {
                    let next = self
                        .chunks
                        .blocking_recv()
                        .ok_or(io::ErrorKind::ConnectionAborted)?;
                    self.current = next.map(io::Cursor::new);
                }
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

struct Import {
    writes: Queue,
    runtime: Handle,
    options: ImportOptions,
    batch: Vec<NewRecord>,
    batch_bytes: usize,
    /// The batches with the writer, oldest first, each with its records' lines.
    waiting: VecDeque<(Vec<u64>, BoxFuture<'static, Ingested>)>,
    rehearsed: HashSet<RecordId>,
    report: ImportReport,
}

impl Import {
    fn run(&mut self, companion: &mut PipeReader, data: &mut PipeReader) -> Result<ImportReport> {
        let (hints, mut stored) = (self.options.hints.clone(), Ok(()));
        let read = tuners::read(companion, data, &hints, &mut |event| {
            stored = self.take(event);
            if stored.is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
        stored?;
        read.map_err(|error| Error::Precondition(format!("the file was cut off: {error}")))?;
        self.flush(0)?;
        self.trim_problems();
        Ok(std::mem::take(&mut self.report))
    }

    fn take(&mut self, event: Event) -> Result<()> {
        match event {
            // Records that bring labels of their own may be one measurement on each of two devices.
            Event::Record(entry)
                if entry.label.is_none() && self.repeats_in_dry_run(entry.measurement.id) =>
            {
                self.report.duplicates += 1;
            }
            Event::Record(Entry {
                line,
                measurement,
                label,
                source,
            }) => {
                let (trial, context) = (&measurement.trial, measurement.setup.context.as_ref());
                self.batch_bytes += trial
                    .original
                    .len()
                    .max(trial.config.len() + trial.error_text.len() + 8 * trial.costs.len());
                // A batch keeps its contexts alive, and a module can be megabytes.
                let last = self
                    .batch
                    .last()
                    .and_then(|last| last.measurement.setup.context.as_ref());
                if let Some(context) =
                    context.filter(|context| last.is_none_or(|last| last.id != context.id))
                {
                    self.batch_bytes += context.text.as_deref().map_or(0, str::len);
                }
                let label = label.or_else(|| self.options.label.clone());
                let source = source
                    .unwrap_or_else(|| self.options.source.clone())
                    .sent_with(&self.options.source.token_id);
                self.batch.push(NewRecord {
                    measurement,
                    label,
                    source,
                    line,
                });
                if self.batch.len() >= BATCH_RECORDS || self.batch_bytes >= BATCH_BYTES {
                    self.flush(BATCHES_AHEAD)?;
                }
            }
            Event::Refused { line, reason } => self.refuse(line, &reason),
            Event::Unrecognized(reason) => {
                self.report.unrecognized = true;
                self.refuse(0, &reason);
            }
            Event::Warning(warning) if self.report.warnings.len() < LISTED_WARNINGS => {
                self.report
                    .warnings
                    .push(shorten(&warning, MESSAGE_BYTES).into());
            }
            Event::Warning(_) => {}
        }
        Ok(())
    }

    fn repeats_in_dry_run(&mut self, id: RecordId) -> bool {
        let seen = &mut self.rehearsed;
        self.options.dry_run
            && if seen.len() < REHEARSED_RECORDS {
                !seen.insert(id)
            } else {
                seen.contains(&id)
            }
    }

    /// Hands over the batch, then waits until at most `ahead` are still with the writer.
    fn flush(&mut self, ahead: usize) -> Result<()> {
        if !self.batch.is_empty() {
            let lines = self.batch.iter().map(|arrival| arrival.line).collect();
            let outcomes =
                self.writes
                    .ingest(std::mem::take(&mut self.batch), self.options.dry_run, None);
            self.waiting.push_back((lines, Box::pin(outcomes)));
            self.batch_bytes = 0;
        }
        while self.waiting.len() > ahead
            && let Some((lines, outcomes)) = self.waiting.pop_front()
        {
            let (outcomes, revision) = self.runtime.block_on(outcomes)?;
            self.report.revision = revision;
            for (line, outcome) in lines.into_iter().zip(outcomes) {
                match outcome.into() {
                    ItemOutcome::Added(_) => self.report.added += 1,
                    ItemOutcome::Duplicate(_) => self.report.duplicates += 1,
                    ItemOutcome::Relabelled(_) => self.report.relabelled += 1,
                    ItemOutcome::Refused { reason, .. } => self.refuse(line, &reason),
                }
            }
        }
        Ok(())
    }

    fn refuse(&mut self, line: u64, reason: &str) {
        self.report.refused += 1;
        self.report
            .problems
            .push((line, shorten(reason, MESSAGE_BYTES).into()));
        if self.report.problems.len() >= 2 * LISTED_PROBLEMS {
            self.trim_problems();
        }
    }

    /// The writer's refusals arrive after the parser's for later lines.
    fn trim_problems(&mut self) {
        self.report.problems.sort_by_key(|(line, _)| *line);
        self.report.problems.truncate(LISTED_PROBLEMS);
    }
}
