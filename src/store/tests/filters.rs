//! A filter chooses the same records on both engines, however many series it fits.

use super::*;
use crate::model::{DeviceFilter, Status, TargetFilter};

on_both_engines!(
    filters_choose_the_same_records,
    a_name_is_found_in_any_letter_case,
    a_filter_over_many_series_is_tested_record_by_record,
    a_target_may_fit_more_spellings_than_a_statement_binds,
    more_sources_than_are_listed_are_tested_record_by_record,
);

async fn filters_choose_the_same_records(store: Store) {
    let trials = [
        trial(1.0),
        trial(2.0)
            .key(r#"["Conv_2d", 1]"#)
            .source("/logs/old/a.log")
            .label("V100"),
        trial(3.0)
            .key(r#"["convx2d", 1]"#)
            .target("llvm -mcpu=znver3")
            .source("/Logs/b.log"),
        trial(4.0).with(|trial| {
            trial.error_no = 1;
            trial.timestamp = None;
        }),
    ];
    ingest(&store, &trials).await;

    let v100 = DeviceFilter::Named(device("v100"));
    let unnamed = DeviceFilter::Unnamed;
    let llvm = Arc::new(Target::parse("llvm").unwrap());
    let any_llvm = Some(TargetFilter::Having(llvm.clone()));
    let plain_llvm = Some(TargetFilter::Exactly(llvm));
    let third_id = trials[2].build().measurement.id;
    let cases: [(Filter, &[f64]); _] = [
        (filter(|by| by.name = "CONV_".into()), &[2.0]),
        (filter(|by| by.tuner = "other".into()), &[]),
        (filter(|by| by.device = v100), &[2.0]),
        (filter(|by| by.device = unnamed), &[1.0, 3.0, 4.0]),
        (filter(|by| by.target = any_llvm), &[1.0, 2.0, 3.0, 4.0]),
        (filter(|by| by.target = plain_llvm), &[1.0, 2.0, 4.0]),
        (filter(|by| by.source = "/logs".into()), &[1.0, 2.0, 4.0]),
        (filter(|by| by.source = "old/a.log".into()), &[2.0]),
        (filter(|by| by.source = ".log".into()), &[]),
        (filter(|by| by.ids = vec![third_id]), &[3.0]),
        (filter(|by| by.status = Some(Status::Failed)), &[4.0]),
        (filter(|by| by.since = Some(STORED_AT)), &[4.0]),
        (filter(|by| by.until = Some(STORED_AT)), &[1.0, 2.0, 3.0]),
    ];
    for (filter, expected) in cases {
        let chosen = costs(&store, filter.clone(), 1).await;
        assert_eq!(chosen, expected, "{filter:?}");
    }
}

async fn a_name_is_found_in_any_letter_case(store: Store) {
    ingest(&store, &[trial(1.0), trial(2.0).key(r#"["Écho", 1]"#)]).await;
    for name in ["écho", "ÉCHO"] {
        let named = filter(|by| by.name = name.into());
        assert_eq!(costs(&store, named, 1).await, [2.0], "{name}");
    }
}

async fn a_filter_over_many_series_is_tested_record_by_record(store: Store) {
    let mut trials = Vec::new();
    let mut gemm_costs = Vec::new();
    for number in 1..=1400_u32 {
        let cost = f64::from(number);
        if number.is_multiple_of(4) {
            trials.push(trial(cost).key(&format!(r#"["conv", {number}]"#)));
        } else {
            trials.push(trial(cost).key(&format!(r#"["gemm", {number}]"#)));
            gemm_costs.push(cost);
        }
    }
    ingest(&store, &trials).await;

    let gemms = filter(|by| by.name = "gemm".into());
    assert_eq!(costs(&store, gemms, 1).await, gemm_costs);
}

async fn a_target_may_fit_more_spellings_than_a_statement_binds(store: Store) {
    const UNITS: usize = 8200;
    let unit = |number| trial(1.0).target(format!("cuda -model=unit{number}").leak());
    let mut trials: Vec<Builder> = (0..UNITS).map(unit).collect();
    trials.push(trial(2.0));
    ingest(&store, &trials).await;

    let cuda = TargetFilter::Having(Arc::new(Target::parse("cuda").unwrap()));
    let chosen = costs(&store, filter(|by| by.target = Some(cuda)), 1).await;
    assert_eq!(chosen, [1.0; UNITS]);
}

async fn more_sources_than_are_listed_are_tested_record_by_record(store: Store) {
    let folder_of = |number: u32| ["/a/runs", "/b/runs"][usize::from(number.is_multiple_of(10))];
    let in_own_file = |number: u32| {
        let source = format!("{}/{number}/tune.log", folder_of(number));
        trial(number.into()).source(source.leak())
    };
    ingest(&store, &Vec::from_iter((1..=1200).map(in_own_file))).await;

    let in_a = (1..=1200).filter(|&number| folder_of(number) == "/a/runs");
    let chosen = costs(&store, filter(|by| by.source = "/a".into()), 1).await;
    assert_eq!(chosen, Vec::from_iter(in_a.map(f64::from)));

    let chosen = costs(&store, filter(|by| by.source = "tune.log".into()), 1).await;
    assert_eq!(chosen.len(), 1200);
}
