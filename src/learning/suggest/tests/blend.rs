//! A config is weighed over several near shapes.

use serde_json::{Value, json};

use super::{FAILED, UNTIMED, configs, other_machine, own_shape, suggestions, timings, workload};
use crate::{
    learning::suggest::{Donor, Evidence},
    model::Workload,
};

fn gemm(size: u32) -> Workload {
    workload("mine", json!(["gemm", size]))
}

/// A shape of the asking machine, with the cost of each config.
fn shape(size: u32, distance: f64, trials: &[(&str, f64)]) -> Donor {
    let trials = trials.iter().map(|&(config, cost)| (json!(config), cost));
    own_shape(timings(&gemm(size), trials), distance)
}

fn evidence(shapes: impl IntoIterator<Item = Donor>) -> Evidence {
    Evidence {
        shapes: Vec::from_iter(shapes),
        ..Evidence::default()
    }
}

fn order(shapes: impl IntoIterator<Item = Donor>) -> Vec<Value> {
    configs(&gemm(64), &evidence(shapes), 10)
}

const SMALL_WINS: &[(&str, f64)] = &[("small", 1.0), ("middle", 1.1), ("large", 2.0)];
const LARGE_WINS: &[(&str, f64)] = &[("small", 20.0), ("middle", 11.0), ("large", 10.0)];

#[test]
fn a_config_that_is_good_on_both_sides_beats_the_winner_of_each() {
    // A key that repeats its size multiplies every distance.
    for distance in [0.0, 0.1, 1.0, 15.0] {
        let smaller = shape(32, distance, SMALL_WINS);
        let larger = shape(128, distance, LARGE_WINS);
        assert_eq!(order([smaller, larger])[0], "middle", "{distance}");
    }
}

#[test]
fn many_far_shapes_do_not_outweigh_a_near_one() {
    for distance in [0.1, 1.0, 15.0] {
        let near = shape(32, distance, SMALL_WINS);
        let far = (500..520).map(|size| shape(size, 3.0 * distance, LARGE_WINS));
        let all = [near].into_iter().chain(far);
        assert_eq!(order(all)[0], "small", "{distance}");
    }
}

#[test]
fn a_failure_counts_on_a_near_shape_and_not_on_a_far_one() {
    let with_failure_at = |distance| {
        let ran = shape(32, 1.0, &[("risky", 1.0), ("safe", 1.5)]);
        let failures = [("risky", FAILED), ("broken", FAILED), ("safe", 1.0)];
        order([ran, shape(128, distance, &failures)])
    };
    assert_eq!(with_failure_at(1.0), ["safe", "risky"]);
    assert_eq!(with_failure_at(4.0), ["risky", "safe"]);
}

#[test]
fn a_config_that_a_shape_never_tried_is_less_certain_but_has_not_failed() {
    let with_rival_at = |cost| {
        let both = shape(32, 1.0, &[("lone", 1.0), ("rival", cost)]);
        order([both, shape(128, 1.0, &[("rival", 1.0)])])
    };
    assert_eq!(with_rival_at(1.01), ["rival", "lone"]);
    assert_eq!(with_rival_at(1.5), ["lone", "rival"]);
}

#[test]
fn a_config_that_only_a_far_shape_has_is_still_offered() {
    let near = shape(65, 0.01, &[("near", 1.0)]);
    let far = shape(4096, 6.0, &[("far", 1.0), ("slow", 3.0)]);
    assert_eq!(order([near, far]), ["near", "far", "slow"]);
}

#[test]
fn untimed_winners_keep_the_tuners_order_however_many_agree() {
    // The tuner's own choice comes first, although it is not the nearest by ratio.
    let chosen = shape(32, 1.0, &[("chosen", UNTIMED)]);
    let others = (100..105).map(|size| shape(size, 0.7, &[("common", UNTIMED)]));
    let all = [chosen].into_iter().chain(others);
    assert_eq!(order(all), ["chosen", "common"]);
}

#[test]
fn another_machine_weighs_less_and_the_askers_own_record_has_the_credit() {
    let own = shape(32, 1.0, SMALL_WINS);
    let foreign = Donor {
        shape_distance: 1.0,
        ..other_machine(shape(128, 1.0, LARGE_WINS).timings)
    };

    let list = suggestions(&gemm(64), &evidence([own, foreign]), 10);

    assert_eq!(list[0].config, r#""small""#);
    assert!(list.iter().all(|suggestion| suggestion.is_own));
}

#[test]
fn configs_that_are_refitted_to_the_same_one_are_weighed_as_one() {
    let dense = |rows: u32| workload("autotvm", json!(["dense", rows]));
    let config = |factor: u32, unroll: u32| {
        let knobs = json!([["tile", "sp", [-1, factor]], ["unroll", "ot", unroll]]);
        json!({"index": 0, "entity": knobs})
    };
    let shape = |rows, trials: &[(u32, u32, f64)]| {
        let trial = |&(factor, unroll, cost): &(u32, u32, f64)| (config(factor, unroll), cost);
        own_shape(timings(&dense(rows), trials.iter().map(trial)), 1.0)
    };
    // For 64 rows, the factors 7, 8 and 9 all become 8. The failure with 9 is not the last word.
    let fewer_rows = shape(28, &[(7, 1, 1.0), (7, 2, 1.1), (7, 3, 2.0)]);
    let trials = [(8, 3, 1.0), (8, 2, 1.1), (8, 1, 2.0), (9, 2, FAILED)];
    let more_rows = shape(144, &trials);

    let list = configs(&dense(64), &evidence([fewer_rows, more_rows]), 10);

    assert_eq!(list.len(), 3);
    assert_eq!(list[0]["entity"], config(8, 2)["entity"]);
}
