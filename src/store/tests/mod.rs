//! The store's promises. Each is written once and runs on both engines, in a fresh database.

mod filters;
mod history;
mod long_changes;
mod long_scans;
mod opening;
mod plans;
mod purges;
pub(crate) mod recording;
mod records;
mod renewals;
mod reverts;

use std::sync::Arc;

use super::{
    ChangeInProgress, IngestOutcome, Location, LongChange, NewRecord, OpenMode, ScanOrder, Store,
};
use crate::model::{
    Device, Filter, Key, Measurement, Record, Revision, Setup, SetupParts, Source, Target, Trial,
    Workload,
};

/// When [`ingest`] stores its records. One with no timestamp counts as measured then.
const STORED_AT: f64 = 100.0;

/// Expands to `sqlite::<name>` and `postgres::<name>`, so a failure names its engine.
macro_rules! on_both_engines {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $name() {
                let folder = tempfile::tempdir().unwrap();
                let path = folder.path().join("a name with ?#% in it.sqlite");
                let location = $crate::store::Location::File(path);
                super::$name($crate::store::tests::open(location).await).await;
            }
        )+}
        mod postgres {$(
            #[tokio::test]
            async fn $name() {
                let Some(url) = $crate::testing::fresh_postgres().await else { return };
                let location = $crate::store::Location::Postgres(url);
                super::$name($crate::store::tests::open(location).await).await;
            }
        )+}
    };
}
pub(crate) use on_both_engines;

pub(crate) async fn open(location: Location) -> Store {
    Store::open(&location, OpenMode::Create).await.unwrap()
}

pub(crate) async fn run_to_end<C: LongChange>(store: &Store, change: C) -> C::Outcome {
    let mut writer = store.writer();
    let mut run = ChangeInProgress::new(change);
    loop {
        if let Some((outcome, _)) = writer.advance(&mut run).await.unwrap() {
            return outcome;
        }
    }
}

/// Builds a new record, filling in whatever the test is not about.
#[derive(Clone)]
pub(crate) struct Builder {
    pub key: String,
    pub target: &'static str,
    pub label: &'static str,
    pub source: &'static str,
    pub trial: Trial,
}

/// A trial with this cost, whose config no other cost has.
pub(crate) fn trial(cost: f64) -> Builder {
    let config = format!(r#"{{"tile": {cost}}}"#);
    let trial = Trial {
        original: format!("a line with {config}."),
        config,
        costs: vec![cost],
        timestamp: Some(1.0),
        ..Trial::default()
    };
    Builder {
        key: r#"["gemm", 64]"#.into(),
        target: "llvm",
        label: "",
        source: "/logs/a.log",
        trial,
    }
}

impl Builder {
    pub fn key(self, key: &str) -> Self {
        let key = key.to_owned();
        Self { key, ..self }
    }

    pub fn target(self, target: &'static str) -> Self {
        Self { target, ..self }
    }

    pub fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    pub fn source(self, source: &'static str) -> Self {
        Self { source, ..self }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Trial)) -> Self {
        change(&mut self.trial);
        self
    }

    pub fn build(&self) -> NewRecord {
        let workload = Workload::new("mine", Key::parse(&self.key).unwrap(), "").unwrap();
        let parts = SetupParts {
            target: Target::parse(self.target).unwrap().into(),
            ..SetupParts::of(workload)
        };
        let setup = Setup::new(parts).unwrap();
        NewRecord {
            measurement: Measurement::new(setup, self.trial.clone()).unwrap(),
            label: Device::parse(self.label).unwrap(),
            source: Arc::new(Source::new(self.source, "").unwrap()),
            line: 7,
            is_in_file: false,
        }
    }
}

/// Stores trials. Gives a letter for the outcome of each, and the revision afterwards.
pub(crate) async fn ingest(store: &Store, trials: &[Builder]) -> (String, Revision) {
    let records: Vec<NewRecord> = trials.iter().map(Builder::build).collect();
    let records: Vec<&NewRecord> = records.iter().collect();
    let mut writer = store.writer();
    let (outcomes, commit) = writer.ingest(&records, STORED_AT, false).await.unwrap();

    let letter = |outcome: &IngestOutcome| match outcome {
        IngestOutcome::Added(_) => 'A',
        IngestOutcome::Duplicate(_) => 'D',
        IngestOutcome::Relabelled(_) => 'R',
        IngestOutcome::Conflict(..) => 'C',
    };
    (outcomes.iter().map(letter).collect(), commit.revision)
}

/// Every record that a filter chooses.
async fn scan(
    store: &Store,
    filter: Filter,
    mut order: ScanOrder,
    revision: Revision,
) -> Vec<Record> {
    let selection = store.select(filter, revision).await.unwrap();
    let mut records = Vec::new();
    loop {
        // The first pages are tiny, so that every test crosses a page's edge.
        let limit = 2 + records.len();
        let page = store.record_refs(&selection, order, limit).await.unwrap();
        if page.is_empty() {
            return records;
        }
        let whole = store.records(&page).await.unwrap();
        order = order.after(&page[whole.len() - 1]);
        records.extend(whole);
    }
}

fn costs_of(records: &[Record]) -> Vec<f64> {
    records.iter().map(|record| record.trial.costs[0]).collect()
}

/// The cost of each record that a filter chooses, in stored order.
async fn costs(store: &Store, filter: Filter, revision: Revision) -> Vec<f64> {
    costs_of(&scan(store, filter, ScanOrder::STORED, revision).await)
}

/// The default filter, changed by `narrow`.
fn filter(narrow: impl FnOnce(&mut Filter)) -> Filter {
    let mut filter = Filter::default();
    narrow(&mut filter);
    filter
}

fn device(name: &str) -> Device {
    Device::parse(name).unwrap().unwrap()
}
