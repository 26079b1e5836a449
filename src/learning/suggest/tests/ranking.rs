//! Which configs are suggested, and in what order.

use serde_json::json;

use super::{
    FAILED, configs, convolution, other_machine, own_shape, suggestions, timings, workload,
};
use crate::{
    learning::{suggest::Evidence, timings::Timings},
    model::Workload,
};

/// Trials of tiles on a machine that takes one second for the tile `peak`, and longer for others.
fn peaked(workload: &Workload, peak: i32, tiles: impl IntoIterator<Item = i32>) -> Timings {
    let trial = |tile: i32| {
        let cost = 1.0 + f64::from((tile - peak).pow(2)) / 20.0;
        (json!({"tile": tile}), cost)
    };
    timings(workload, tiles.into_iter().map(trial))
}

#[test]
fn own_trials_show_which_machine_to_follow() {
    let gemm = workload("mine", json!("gemm"));
    for peak in [5, 25] {
        let own = peaked(&gemm, peak, [0, 12, 18, 29]);
        let evidence = Evidence {
            tried: own.records().map(|record| record.config_id).collect(),
            own,
            machines: vec![
                other_machine(peaked(&gemm, 5, 0..30)),
                other_machine(peaked(&gemm, 25, 0..30)),
            ],
            ..Evidence::default()
        };

        assert_eq!(configs(&gemm, &evidence, 1), [json!({"tile": peak})]);
        let predicted = suggestions(&gemm, &evidence, 1)[0].predicted_cost.unwrap();
        assert!((0.7..1.4).contains(&predicted), "{predicted}");
        let all = configs(&gemm, &evidence, 100);
        assert_eq!(all.len(), 26, "what was tried is left out");
    }
}

#[test]
fn a_config_that_fails_somewhere_comes_after_one_that_never_does() {
    let gemm = workload("mine", json!("gemm"));
    let machine = |risky_cost| {
        let trials = [(json!("risky"), risky_cost), (json!("safe"), 1.2)];
        other_machine(timings(&gemm, trials))
    };
    let evidence = Evidence {
        machines: vec![machine(1.0), machine(FAILED)],
        ..Evidence::default()
    };

    assert_eq!(configs(&gemm, &evidence, 5), ["safe", "risky"]);
}

#[test]
fn of_configs_that_tie_the_one_stored_first_comes_first() {
    let gemm = workload("mine", json!("gemm"));
    let tied = || {
        let trials = ["first", "second", "third"].map(|config| (json!(config), 1.0));
        timings(&gemm, trials)
    };
    let from_a_machine = Evidence {
        machines: vec![other_machine(tied())],
        ..Evidence::default()
    };
    let from_a_shape = Evidence {
        shapes: vec![own_shape(tied(), 1.0)],
        ..Evidence::default()
    };

    for evidence in [from_a_machine, from_a_shape] {
        assert_eq!(configs(&gemm, &evidence, 3), ["first", "second", "third"]);
    }
}

#[test]
fn empty_and_failed_configs_are_never_lent() {
    let new_shape = convolution(8, 8, 8, 1);
    let old_shape = convolution(8, 16, 8, 1);
    let useless = |shape| {
        let empty = (json!({"index": 0, "entity": []}), 1.0);
        let failed = (json!([["unroll", "ot", 1]]), FAILED);
        timings(shape, [empty, failed])
    };
    let evidence = Evidence {
        machines: vec![other_machine(useless(&new_shape))],
        shapes: vec![own_shape(useless(&old_shape), 1.0)],
        ..Evidence::default()
    };

    assert!(configs(&new_shape, &evidence, 5).is_empty());
}

#[test]
fn the_list_draws_on_several_shapes_nearest_first() {
    let gemm = |size: i32| workload("mine", json!(["gemm", size]));
    // Ten configs, numbered from `size`, each only a little slower than the one before.
    let shape = |size: i32, distance| {
        let trials = (0..10).map(|rank| (json!(size + rank), 1.0 + f64::from(rank) / 1000.0));
        own_shape(timings(&gemm(size), trials), distance)
    };
    let evidence = Evidence {
        shapes: vec![shape(100, 1.0), shape(400, 2.0)],
        ..Evidence::default()
    };

    assert_eq!(configs(&gemm(50), &evidence, 4), [100, 400, 101, 401]);
}
