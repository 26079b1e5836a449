//! Turns a file's untuned shapes into misses. They are stored together, when the file has ended.

use std::{mem, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;

use super::ImportReport;
use crate::{
    model::{
        fleet::{Need, NeedId},
        limits::{MISS_BYTES, MISSES},
        memory::{KEPT, Share},
    },
    service::{Fleet, Result, now},
};

const LOOKED_UP_AT_ONCE: usize = 128;
/// The text of one list's misses. Their memory, and their rows, are then well within the limits.
const LIST_BYTES: usize = MISS_BYTES / 8;
/// About the memory of a need, beside its text. That is held as written and as compared.
const NEED_BYTES: usize = 1 << 10;

pub struct UntunedShapes {
    fleet: Arc<Fleet>,
    /// Each with its line. It is not yet known whether they miss.
    unchecked: Vec<(u64, Need)>,
    misses: IndexMap<NeedId, Need>,
    text_bytes: usize,
    memory: Share,
}

impl UntunedShapes {
    pub fn new(fleet: &Arc<Fleet>) -> Self {
        Self {
            fleet: fleet.clone(),
            unchecked: Vec::new(),
            misses: IndexMap::new(),
            text_bytes: 0,
            memory: KEPT.share(),
        }
    }

    pub async fn add(&mut self, line: u64, need: Need, report: &mut ImportReport) -> Result<()> {
        self.unchecked.push((line, need));
        if self.unchecked.len() >= LOOKED_UP_AT_ONCE {
            self.check(report).await?;
        }
        Ok(())
    }

    async fn check(&mut self, report: &mut ImportReport) -> Result<()> {
        let unchecked = mem::take(&mut self.unchecked);
        let needs = unchecked.iter().map(|(_, need)| need).collect_vec();
        let kinds = self.fleet.miss_kinds(&needs).await?;
        for ((line, need), kind) in unchecked.into_iter().zip(kinds) {
            if kind.is_none() {
                report.already_tuned += 1;
            } else if !self.misses.contains_key(&need.id()) {
                self.keep(line, need, report);
            }
        }
        let bytes = NEED_BYTES * self.misses.len() + 2 * self.text_bytes;
        Ok(self.memory.resize(bytes)?)
    }

    fn keep(&mut self, line: u64, need: Need, report: &mut ImportReport) {
        let text_bytes = self.text_bytes + need.text_bytes();
        if self.misses.len() >= MISSES || text_bytes > LIST_BYTES {
            let reason = format!(
                "a list can add at most {MISSES} misses and {LIST_BYTES} bytes; \
                 tune those, and import it again"
            );
            return report.refuse(line, &reason);
        }
        self.text_bytes = text_bytes;
        self.misses.insert(need.id(), need);
    }

    pub async fn finish(mut self, dry_run: bool, report: &mut ImportReport) -> Result<()> {
        if !self.unchecked.is_empty() {
            self.check(report).await?;
        }
        if self.misses.is_empty() {
            return Ok(());
        }
        if !self.fleet.is_on() {
            report.warn("skipped the shapes that await tuning, since this server counts no misses");
            return Ok(());
        }
        report.misses = self.misses.len() as u64;
        if dry_run {
            return Ok(());
        }
        let needs = self.misses.into_values().collect();
        let forgotten = self.fleet.store_listed(needs, now()).await?;
        if forgotten > 0 {
            report.warn(&format!(
                "{forgotten} other misses were forgotten, since at most {MISSES} are kept"
            ));
        }
        Ok(())
    }
}
