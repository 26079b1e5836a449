//! What an import notes of each entry, for when the file has ended. It does no I/O.

use std::{mem, sync::Arc};

use super::ImportOptions;
use crate::{
    model::{Source, limits::HELD_RENEWALS},
    store::{FileEnd, FileEntries, IngestOutcome},
};

/// The most runs of consecutive records that a file's listing has. They take 16 bytes each.
pub const LISTED_RUNS: usize = 500_000;
/// The names of imports that were given none. Unrelated files share them.
const DEFAULT_NAMES: [&str; 2] = ["stdin", "imported"];

/// What is known of an entry before it is stored.
pub struct QueuedEntry {
    pub line: u64,
    pub is_untimed: bool,
    /// Whether it states a source of its own, and so is no entry of the file's source.
    pub has_own_source: bool,
}

pub struct Arrivals {
    source: Arc<Source>,
    /// `None` once there are too many runs.
    entries: Option<FileEntries>,
    /// Whether the records that the file has added may not show what it holds.
    may_need_listing: bool,
    untimed: Vec<i64>,
    /// Whether any of `untimed` was stored before.
    may_need_renewals: bool,
    more_files_follow: bool,
}

impl Arrivals {
    pub fn new(options: &ImportOptions) -> Self {
        let entries = FileEntries {
            lines_before: options.hints.line_offset.cast_signed(),
            shares_name: DEFAULT_NAMES.contains(&options.source.name.as_str()),
            ..FileEntries::default()
        };
        Self {
            source: options.source.clone(),
            entries: Some(entries),
            may_need_listing: false,
            untimed: options.held_renewals.clone(),
            may_need_renewals: !options.held_renewals.is_empty(),
            more_files_follow: options.more_files_follow,
        }
    }

    pub fn note(&mut self, entry: &QueuedEntry, outcome: &IngestOutcome) {
        let is_new = matches!(outcome, IngestOutcome::Added(_));
        if entry.is_untimed && outcome.is_accepted() {
            self.untimed.push(outcome.record().seq);
            self.may_need_renewals |= !is_new;
        }
        if !entry.has_own_source {
            self.note_entry(entry.line.cast_signed(), outcome, is_new);
        }
    }

    fn note_entry(&mut self, line: i64, outcome: &IngestOutcome, is_new: bool) {
        let Some(entries) = &mut self.entries else {
            return;
        };
        let record = outcome.record();
        let starts_file = entries.lines_before == 0 && entries.records.last().is_none();
        // A source has the number of its first record. An older one may have been rewritten.
        let has_older_source = record.source != record.seq;
        self.may_need_listing |= !is_new || (starts_file && has_older_source);

        entries.records.push(record.seq);
        entries.last_line = line;
        if entries.lines_before > 0 {
            entries.lines.push(line);
        }
        if entries.records.runs().len().max(entries.lines.runs().len()) > LISTED_RUNS {
            self.entries = None;
        }
    }

    /// Whether the file needs a listing, and has too many runs for one.
    pub fn has_lost_order(&self) -> bool {
        self.may_need_listing && self.entries.is_none()
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let runs = |entries: &FileEntries| {
            size_of_val(entries.records.runs()) + size_of_val(entries.lines.runs())
        };
        size_of_val(&self.untimed[..]) + self.entries.as_ref().map_or(0, runs)
    }

    pub fn is_full(&self) -> bool {
        self.untimed.len() >= HELD_RENEWALS
    }

    /// What has to be written before the end of the file, once this is full.
    pub fn take_overflow(&mut self) -> Option<FileEnd> {
        let untimed = self.take_untimed();
        (!untimed.is_empty()).then(|| FileEnd {
            source: self.source.clone(),
            entries: None,
            untimed,
            holds_renewals: false,
        })
    }

    /// What has to be written at the end of the file. An ordinary import has nothing.
    pub fn take_rest(&mut self) -> Option<FileEnd> {
        let entries = self.entries.take().filter(|_| self.may_need_listing);
        let untimed = self.take_untimed();
        (entries.is_some() || !untimed.is_empty()).then(|| FileEnd {
            source: self.source.clone(),
            entries,
            untimed,
            holds_renewals: self.more_files_follow,
        })
    }

    /// The untimed records so far, or none if all were new and so have the latest turns already.
    fn take_untimed(&mut self) -> Vec<i64> {
        let untimed = mem::take(&mut self.untimed);
        if mem::take(&mut self.may_need_renewals) {
            untimed
        } else {
            Vec::new()
        }
    }
}
