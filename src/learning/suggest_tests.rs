use serde_json::{Value, json};

use super::{super::samples::*, *};

fn donor(timings: Timings, shape_distance: f64, device_distance: Option<f64>) -> Donor {
    Donor {
        timings,
        shape_distance,
        device_distance,
        same_arch: false,
        is_own: device_distance == Some(0.0),
    }
}

fn evidence(own: Timings, devices: Vec<Donor>, shapes: Vec<Donor>) -> Evidence {
    Evidence {
        tried: own.records().map(|record| record.config_id).collect(),
        own,
        devices,
        shapes,
    }
}

fn configs(workload: &Workload, evidence: &Evidence, count: usize) -> Vec<Value> {
    suggest(workload, evidence, count)
        .iter()
        .map(|one| serde_json::from_str(&one.config).unwrap())
        .collect()
}

#[test]
fn own_trials_show_which_device_to_follow() {
    let gemm = workload("mine", json!("gemm"));
    let peaked = |peak: i32, tiles: &[i32]| {
        timings(
            &gemm,
            "",
            tiles.iter().map(|tile| {
                (
                    json!({"tile": tile}),
                    1.0 + f64::from((tile - peak).pow(2)) / 20.0,
                )
            }),
        )
    };
    let all: Vec<i32> = (0..30).collect();
    let known = || {
        [5, 25]
            .map(|peak| donor(peaked(peak, &all), 0.0, None))
            .into()
    };
    for peak in [5, 25] {
        let taught = evidence(peaked(peak, &[0, 12, 18, 29]), known(), Vec::new());
        assert_eq!(configs(&gemm, &taught, 1), [json!({"tile": peak})]);
        let predicted = suggest(&gemm, &taught, 1)[0].predicted_cost.unwrap();
        assert!((0.7..1.4).contains(&predicted), "{predicted}");
        assert_eq!(
            configs(&gemm, &taught, 100).len(),
            26,
            "what was tried is left out"
        );
    }
}

#[test]
fn a_config_that_fails_somewhere_comes_after_one_that_never_does() {
    let gemm = workload("mine", json!("gemm"));
    let device = |risky| {
        donor(
            timings(&gemm, "", [(json!("risky"), risky), (json!("safe"), 1.2)]),
            0.0,
            None,
        )
    };
    let found = configs(
        &gemm,
        &evidence(
            Timings::default(),
            vec![device(1.0), device(0.0)],
            Vec::new(),
        ),
        5,
    );
    assert_eq!(found, ["safe", "risky"]);
}

#[test]
fn empty_and_failed_configs_are_never_lent() {
    let (new, old) = (conv(8, 8, 8, 1), conv(8, 16, 8, 1));
    let useless = |shape| {
        timings(
            shape,
            "",
            [
                (json!({"index": 0, "entity": []}), 1.0),
                (json!([["u", "ot", 1]]), 0.0),
            ],
        )
    };
    let (devices, shapes) = (
        vec![donor(useless(&new), 0.0, None)],
        vec![donor(useless(&old), 1.0, Some(0.0))],
    );
    assert_eq!(
        configs(&new, &evidence(Timings::default(), devices, shapes), 5),
        [Value::Null; 0]
    );
}

#[test]
fn the_list_draws_on_several_shapes_nearest_first() {
    let gemm = |size| workload("mine", json!(["gemm", size]));
    let shape = |size: i32, distance| {
        let trials = (0..10).map(|place| (json!(size + place), 1.0 + f64::from(place) / 1000.0));
        donor(timings(&gemm(size), "", trials), distance, Some(0.0))
    };
    let shapes = vec![shape(100, 1.0), shape(400, 2.0)];
    assert_eq!(
        configs(
            &gemm(50),
            &evidence(Timings::default(), Vec::new(), shapes),
            4
        ),
        [100, 400, 101, 401]
    );
}
