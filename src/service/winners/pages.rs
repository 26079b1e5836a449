//! Gives the contenders of a selection a few workloads at a time, so that memory stays bounded.
//!
//! No rule looks beyond a workload and its other spellings, so each page can be judged alone.

use std::collections::{BTreeMap, VecDeque};

use itertools::Itertools;

use super::{
    Contenders,
    tally::{Tallies, tally_few_series, tally_outlined},
};
use crate::{
    model::{
        WorkloadId,
        memory::{READING, Workspace},
    },
    service::Result,
    store::{Selection, SeriesOutline, Store},
};

/// A page has about this many series at most, unless one workload has more.
const PAGE_SERIES: usize = 1000;
const PAGE_BYTES: i64 = 4 << 20;
/// Of the workloads that have several spellings, how many make a page.
const PAGE_SPELLINGS: usize = 100;

pub struct ContenderPages<'a> {
    store: &'a Store,
    selection: &'a Selection,
    stage: Stage,
    /// Series that are read next, in order of workload.
    outlined: VecDeque<SeriesOutline>,
    /// The spellings of a workload are stored apart, so they are put off until all are known.
    /// These are their ids, by the id that they share.
    respelt: BTreeMap<WorkloadId, Vec<WorkloadId>>,
    /// For the page that was given last.
    workspace: Option<Workspace>,
}

enum Stage {
    Start,
    /// The number of the last workload that has been outlined.
    After(i64),
    Respelt,
}

impl<'a> ContenderPages<'a> {
    pub fn new(store: &'a Store, selection: &'a Selection) -> Self {
        Self {
            store,
            selection,
            stage: Stage::Start,
            outlined: VecDeque::new(),
            respelt: BTreeMap::new(),
            workspace: None,
        }
    }

    /// The next page, in no promised order. The one before it must have been dropped.
    ///
    /// A page has a workspace for reading, so whoever works on it must not wait for another.
    pub async fn next(&mut self) -> Result<Option<Contenders>> {
        self.workspace = None;
        let Some(tallies) = self.next_tallies().await? else {
            return Ok(None);
        };
        let mut tallies = tallies.with_series(self.store).await?;
        if let Stage::After(_) = self.stage {
            tallies.retain(|(series, _)| {
                let workload = &series.setup.workload;
                if workload.has_other_spellings() {
                    let ids = self.respelt.entry(workload.joined_id()).or_default();
                    ids.push(workload.id);
                }
                !workload.has_other_spellings()
            });
        }
        let contenders = Contenders::of_tallies(self.store, tallies, self.selection).await?;
        Ok(Some(contenders))
    }

    async fn next_tallies(&mut self) -> Result<Option<Tallies>> {
        if let Stage::Start = self.stage {
            if let Some(tallies) = self.only_page().await? {
                self.stage = Stage::Respelt;
                return Ok(Some(tallies));
            }
            self.stage = Stage::After(0);
        }
        if let Stage::After(workload) = self.stage {
            if self.outlined.is_empty() {
                let page = self
                    .store
                    .series_after(self.selection, workload, PAGE_SERIES);
                self.outlined = page.await?.into();
            }
            if let Some(last) = self.outlined.back() {
                self.stage = Stage::After(last.workload);
                return self.page_of_outlined().await.map(Some);
            }
            self.stage = Stage::Respelt;
        }
        self.page_of_respelt().await
    }

    /// The whole selection, if it fits a page. Most do, and one scan is then the quickest way.
    async fn only_page(&mut self) -> Result<Option<Tallies>> {
        let few = tally_few_series(self.store, self.selection, PAGE_SERIES);
        let Some(tallies) = few.await? else {
            return Ok(None);
        };
        let bytes = self.store.series_bytes(tallies.series()).await?;
        if bytes as i64 > PAGE_BYTES {
            return Ok(None);
        }
        self.workspace = Some(READING.take(bytes).await);
        Ok(Some(tallies))
    }

    async fn page_of_outlined(&mut self) -> Result<Tallies> {
        let mut page: Vec<SeriesOutline> = Vec::new();
        let mut bytes = 0;
        while let Some(&series) = self.outlined.front() {
            let starts_workload = page
                .last()
                .is_some_and(|last| last.workload != series.workload);
            if starts_workload && bytes >= PAGE_BYTES {
                break;
            }
            bytes += series.bytes;
            page.extend(self.outlined.pop_front());
        }
        self.tally(&page).await
    }

    async fn page_of_respelt(&mut self) -> Result<Option<Tallies>> {
        let spellings = std::iter::from_fn(|| self.respelt.pop_first());
        let ids = spellings
            .take(PAGE_SPELLINGS)
            .flat_map(|(_, ids)| ids)
            .unique()
            .collect_vec();
        if ids.is_empty() {
            return Ok(None);
        }
        let page = self.store.series_of_workloads(self.selection, &ids);
        self.tally(&page.await?).await.map(Some)
    }

    async fn tally(&mut self, page: &[SeriesOutline]) -> Result<Tallies> {
        let bytes: i64 = page.iter().map(|series| series.bytes).sum();
        self.workspace = Some(READING.take(bytes as usize).await);
        tally_outlined(self.store, self.selection, page).await
    }
}
