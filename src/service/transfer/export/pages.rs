//! The records of an export, a page at a time and in the order in which they are written.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    mem,
    ops::Range,
};

use itertools::Itertools;

use crate::{
    model::{RecordRef, RunList, RunSet},
    service::{Result, scan::PAGE},
    store::{ScanOrder, Selection, Store},
};

pub enum Pages {
    Scan(Scan),
    Listed(Listed),
}

/// Every record of a selection.
pub struct Scan {
    selection: Selection,
    /// `None` at the end.
    rest: Option<ScanOrder>,
    /// Whether a renewed record is written where it last arrived, and not where it first did.
    goes_by_turn: bool,
    /// The renewed records that wait for their turns.
    waiting: BTreeMap<i64, RecordRef>,
}

/// The records with some numbers, which may repeat, as far as a selection's filter chooses them.
pub struct Listed {
    selection: Selection,
    runs: VecDeque<Range<i64>>,
}

impl Pages {
    pub fn scan(selection: Selection, goes_by_turn: bool) -> Self {
        Self::Scan(Scan {
            selection,
            rest: Some(ScanOrder::STORED),
            goes_by_turn,
            waiting: BTreeMap::new(),
        })
    }

    pub fn listed(selection: Selection, records: &RunList) -> Self {
        let runs = records.runs().iter().cloned().collect();
        Self::Listed(Listed { selection, runs })
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        match self {
            // The nodes of a tree are about half full.
            Self::Scan(scan) => 2 * scan.waiting.len() * size_of::<(i64, RecordRef)>(),
            Self::Listed(listed) => listed.runs.capacity() * size_of::<Range<i64>>(),
        }
    }

    /// The next records. There are none only at the end.
    pub async fn next(&mut self, store: &Store) -> Result<Vec<RecordRef>> {
        match self {
            Self::Scan(scan) => scan.next(store).await,
            Self::Listed(listed) => listed.next(store).await,
        }
    }
}

impl Scan {
    async fn next(&mut self, store: &Store) -> Result<Vec<RecordRef>> {
        while let Some(order) = self.rest {
            let mut page = store.record_refs(&self.selection, order, PAGE).await?;
            self.rest = order.after_page(&page, PAGE);
            if self.goes_by_turn {
                page = self.in_turn(page);
            }
            if !page.is_empty() {
                return Ok(page);
            }
        }
        Ok(mem::take(&mut self.waiting).into_values().collect())
    }

    /// The records whose turns have come, once the scan has passed those of `page`.
    fn in_turn(&mut self, page: Vec<RecordRef>) -> Vec<RecordRef> {
        let passed = page.last().map_or(0, |record| record.seq);
        self.waiting
            .extend(page.into_iter().map(|record| (record.turn, record)));
        let later = self.waiting.split_off(&(passed + 1));
        mem::replace(&mut self.waiting, later)
            .into_values()
            .collect()
    }
}

impl Listed {
    async fn next(&mut self, store: &Store) -> Result<Vec<RecordRef>> {
        while !self.runs.is_empty() {
            let wanted = self.take_numbers();
            let selection = self.selection.among(RunSet::of([&wanted]));
            let chosen = store
                .record_refs(&selection, ScanOrder::STORED, PAGE)
                .await?;
            let by_seq: HashMap<i64, &RecordRef> =
                chosen.iter().map(|record| (record.seq, record)).collect();
            let in_order = wanted.numbers().filter_map(|seq| by_seq.get(&seq).copied());
            let page = in_order.copied().collect_vec();
            if !page.is_empty() {
                return Ok(page);
            }
        }
        Ok(Vec::new())
    }

    /// Takes up to a page of numbers from the front.
    fn take_numbers(&mut self) -> RunList {
        let mut taken = RunList::default();
        let mut room = PAGE as i64;
        while room > 0
            && let Some(run) = self.runs.pop_front()
        {
            let end = run.end.min(run.start + room);
            taken.push_run(run.start..end);
            room -= end - run.start;
            if end < run.end {
                self.runs.push_front(end..run.end);
            }
        }
        taken
    }
}
