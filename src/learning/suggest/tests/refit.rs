//! Splits are refitted to a new shape, as each tuner writes them.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{convolution, timings, workload};
use crate::{
    learning::suggest::refit::Refitter,
    model::{Tensor, Workload},
    tuners,
};

/// Learns from one config of each old shape, and refits the first.
///
/// It gives the new config, and whether every extent was found.
fn refit(new_shape: &Workload, old: &[(Workload, Value)]) -> (Value, bool) {
    let one_trial = |(shape, config): &(Workload, Value)| timings(shape, [(config.clone(), 1.0)]);
    let old_shapes = old.iter().map(one_trial).collect_vec();
    let syntax = tuners::named(&new_shape.tuner).splits().unwrap();
    let refitter = Refitter::learn(syntax, new_shape, &old_shapes);

    let (_, first_config) = &old[0];
    let refitted = refitter.refit(&first_config.to_string());
    let config = serde_json::from_str(&refitted.config).unwrap();
    (config, refitted.found_every_extent)
}

fn gemm(rows: i64, columns: i64) -> Workload {
    workload("autotvm", json!(["gemm", rows, columns]))
}

fn tile(sizes: [i64; 2]) -> Value {
    json!([["tile", "sp", sizes]])
}

#[test]
fn factors_follow_the_extent_that_they_split() {
    let config = |index: i64, filters: [i64; 3], width: [i64; 2]| {
        let knobs = json!([
            ["tile_f", "sp", filters],
            ["tile_x", "sp", width],
            ["unroll", "ot", true]
        ]);
        json!({"index": index, "entity": knobs})
    };
    let old = [(convolution(16, 64, 14, 1), config(5, [-1, 8, 4], [-1, 7]))];

    let doubled = refit(&convolution(16, 128, 28, 1), &old);
    assert_eq!(doubled, (config(-1, [-1, 8, 4], [-1, 7]), true));

    let indivisible = refit(&convolution(16, 24, 32, 2), &old);
    assert_eq!(indivisible, (config(-1, [-1, 6, 4], [-1, 8]), true));
}

#[test]
fn a_split_that_could_cut_either_loop_fits_both() {
    let square = [(gemm(64, 64), tile([4, 16]))];
    assert_eq!(refit(&gemm(48, 40), &square), (tile([-1, 8]), true));
}

#[test]
fn a_second_shape_tells_the_loops_apart() {
    let old = [(gemm(64, 64), tile([4, 16])), (gemm(32, 64), tile([4, 8]))];
    assert_eq!(refit(&gemm(48, 40), &old), (tile([3, 16]), true));
}

#[test]
fn a_split_that_fits_no_loop_is_left_as_it_is() {
    let old = [(gemm(64, 64), tile([-1, 7]))];
    assert_eq!(refit(&gemm(48, 40), &old), (tile([-1, 7]), false));
}

#[test]
fn a_trace_has_its_tiles_refitted_by_its_tensors() {
    let gemm = |rows: i64, columns: i64| {
        let tensor = Tensor {
            shape: vec![rows, columns],
            ..Tensor::default()
        };
        let hash = json!(format!("{rows}{columns}"));
        let workload = workload("meta_schedule", hash);
        workload.with_tensors(vec![tensor]).unwrap()
    };
    let trace = |rows: [i64; 2], columns: [i64; 2]| {
        json!([[["GetLoops"]], [[1, rows], [3, columns], [5, 2]]])
    };
    let old = [(gemm(64, 32), trace([4, 16], [4, 8]))];

    assert_eq!(refit(&gemm(96, 20), &old), (trace([6, 16], [4, 5]), true));
}

#[test]
fn auto_schedulers_splits_state_their_extent() {
    let gemm = |rows: i64, columns| workload("auto_scheduler", json!(["matmul", rows, columns]));
    let steps =
        |extent: i64, factors: [i64; 2]| json!([["SP", 2, 0, extent, factors, 1], ["AN", 2, 9, 2]]);
    let old = [(gemm(64, 32), steps(64, [4, 8]))];

    assert_eq!(refit(&gemm(36, 8), &old), (steps(36, [3, 6]), true));
}
