//! The store's promises. Each is written once and runs on both engines, in a fresh database.

mod history;
mod opening;
mod records;

use std::sync::Arc;

use super::{IngestOutcome, Location, NewRecord, OpenMode, ScanOrder, Store};
use crate::model::{
    Device, Filter, Key, Measurement, Record, Revision, Setup, SetupParts, Source, Target, Trial,
    Workload,
};

/// Expands to `sqlite::<name>` and `postgres::<name>`, so a failure names its engine.
macro_rules! on_both_engines {
    ($($name:ident),+ $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $name() {
                let folder = tempfile::tempdir().unwrap();
                let path = folder.path().join("a name with ?#% in it.sqlite");
                super::$name($crate::store::tests::open($crate::store::Location::File(path)).await).await;
            }
        )+}
        mod postgres {$(
            #[tokio::test]
            async fn $name() {
                let Some(url) = $crate::testing::fresh_postgres().await else { return };
                super::$name($crate::store::tests::open($crate::store::Location::Postgres(url)).await).await;
            }
        )+}
    };
}
pub(crate) use on_both_engines;

pub(crate) async fn open(location: Location) -> Store {
    Store::open(&location, OpenMode::Create).await.unwrap()
}

/// Builds an arrival, filling in whatever the test is not about.
#[derive(Clone)]
pub(crate) struct Builder {
    pub key: String,
    pub target: &'static str,
    pub label: &'static str,
    pub source: &'static str,
    pub trial: Trial,
}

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
    pub fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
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
        NewRecord {
            measurement: Measurement::new(Setup::new(parts).unwrap(), self.trial.clone()).unwrap(),
            label: Device::parse(self.label).unwrap(),
            source: Arc::new(Source::new(self.source, "").unwrap()),
            line: 7,
        }
    }
}

/// Stores trials, and gives the first letter of each outcome and the revision afterwards.
pub(crate) async fn ingest(store: &Store, trials: &[Builder]) -> (String, Revision) {
    let arrivals: Vec<_> = trials.iter().map(Builder::build).collect();
    let (outcomes, commit) = store
        .writer()
        .ingest(&arrivals.iter().collect::<Vec<_>>(), 100.0, false)
        .await
        .unwrap();
    let letter = |outcome: &IngestOutcome| format!("{outcome:?}").remove(0);
    (outcomes.iter().map(letter).collect(), commit.revision)
}

pub(super) async fn scan(
    store: &Store,
    filter: Filter,
    mut order: ScanOrder,
    revision: Revision,
) -> Vec<Record> {
    let selection = store.select(filter, revision).await.unwrap();
    let mut records = Vec::new();
    loop {
        // Tiny pages at first, so that every test crosses a page's edge.
        let page = store
            .record_refs(&selection, order, 2 + records.len())
            .await
            .unwrap();
        let whole = store.records(&page).await.unwrap();
        let Some(last) = whole.len().checked_sub(1) else {
            return records;
        };
        order = order.after(&page[last]);
        records.extend(whole);
    }
}

pub(super) async fn costs(store: &Store, filter: Filter, revision: Revision) -> Vec<f64> {
    scan(store, filter, ScanOrder::STORED, revision)
        .await
        .iter()
        .map(|record| record.trial.costs[0])
        .collect()
}
