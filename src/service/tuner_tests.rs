//! A tuner that is one file and one line of the list works through the whole service.

use std::sync::Arc;

use futures_util::stream;

use super::{
    At, BestQuery, ExportOptions, IdOrKey, ImportChunk, ImportOptions, ImportReport, Policy, Rank,
    RecordQuery, Service, Subject, SuggestQuery, WorkloadRef,
};
use crate::{
    model::{Device, Key, Source},
    store::{Store, tests::on_both_engines},
    tuners::{self, Hints},
};

/// A file of the tuner `toy`. Tile 16 is the best at size 64, and tile 128 at size 4096.
const TABLE: &str = "\
tile,seconds,toy_size
8,0.5,64
16,0.25,64
16,4,4096
128,2,4096
";

fn workload(size: u64) -> WorkloadRef {
    WorkloadRef {
        by: IdOrKey::Key(Key::parse(&format!(r#"["toy", {size}]"#)).unwrap()),
        tuner: "toy".into(),
        variant: None,
    }
}

/// Imports a file that was measured on the device `box`. Its format is detected.
async fn import(service: &Service, file: &str) -> ImportReport {
    let options = ImportOptions {
        source: Arc::new(Source::new("toy.csv", "").unwrap()),
        label: Device::parse("box").unwrap(),
        hints: Hints {
            has_label: true,
            ..Hints::default()
        },
        dry_run: false,
        more_files_follow: false,
        held_renewals: Vec::new(),
    };
    let chunk = ImportChunk {
        companion: Vec::new(),
        data: file.into(),
    };
    let report = service.transfer.import(options, stream::iter([Ok(chunk)]));
    report.await.unwrap()
}

/// The best config on `box`, if it has any for this size.
async fn best_config(service: &Service, size: u64) -> Option<String> {
    let query = BestQuery {
        workload: workload(size),
        target: Arc::default(),
        label: Device::parse("box").unwrap(),
        toolchain: String::new(),
        policy: Policy::Own,
        code: String::new(),
        rank: Rank::Lowest,
    };
    let answer = service.best.answer(&query, &At::Latest).await.unwrap();
    Some(answer.outcome.ok()?.record.trial.config.clone())
}

async fn first_suggestion(service: &Service, size: u64, device: &str) -> String {
    let query = SuggestQuery {
        subject: Subject {
            reference: workload(size),
            family: String::new(),
            tensors: Vec::new(),
            context: String::new(),
        },
        target: Arc::default(),
        label: Device::parse(device).unwrap(),
        toolchain: String::new(),
        code: String::new(),
        count: 4,
    };
    let suggestions = service.learning.suggest(query, &At::Latest).await.unwrap();
    suggestions.list[0].config.clone()
}

async fn export_winners(service: &Service) -> String {
    let options = ExportOptions {
        format: tuners::format_named("toy_table").unwrap(),
        query: RecordQuery::default(),
        best: Some(super::BestOptions {
            policy: super::Policy::Own,
            rank: super::Rank::Lowest,
        }),
        dialect: None,
        is_folder: false,
        drop_old_options: false,
        at: At::Latest,
    };
    let mut export = service.transfer.export(options).await.unwrap();
    let mut bytes = Vec::new();
    while let Some((chunk, rest)) = export.next().await.unwrap() {
        bytes.extend(chunk.data);
        export = rest;
    }
    String::from_utf8(bytes).unwrap()
}

async fn a_new_tuner_imports_answers_suggests_and_exports(store: Store) {
    let service = Service::start(store, 1).await.unwrap();

    let report = import(&service, TABLE).await;
    assert_eq!(report.added, 4, "{report:?}");

    assert_eq!(best_config(&service, 64).await.unwrap(), r#"{"tile": 16}"#);
    assert_eq!(best_config(&service, 5000).await, None);

    let for_new_shape = first_suggestion(&service, 5000, "box").await;
    assert_eq!(for_new_shape, r#"{"tile": 128}"#);
    let for_new_device = first_suggestion(&service, 64, "other-box").await;
    assert_eq!(for_new_device, r#"{"tile": 16}"#);

    let winners = export_winners(&service).await;
    assert_eq!(winners, "toy_size,tile,seconds\n64,16,0.25\n4096,128,2\n");
    assert_eq!(import(&service, &winners).await.duplicates, 2);

    service.stop().await;
}

on_both_engines!(a_new_tuner_imports_answers_suggests_and_exports);
