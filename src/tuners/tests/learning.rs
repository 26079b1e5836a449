//! What each tuner tells the learning code: knobs, features and the work of a workload.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{learning::knobs::Feature, model::Key, tuners};

fn features(tuner: &str, config: &Value) -> Option<Vec<Feature>> {
    tuners::named(tuner).knobs().features(config)
}

/// The features that are not 0, each as `name:value`.
fn shown(tuner: &str, config: &Value) -> String {
    let features = features(tuner, config).unwrap();
    let not_zero = features.iter().filter(|feature| feature.value != 0.0);
    not_zero
        .map(|Feature { name, value }| format!("{name}:{value}"))
        .join(" ")
}

#[test]
fn autotvm_has_its_own_knob_features() {
    let config = json!({"index": 1, "entity": [
        ["x", "sp", [-1, 8]],
        ["r", "re", [1, 0]],
        ["a", "an", ["vec", "fuse"]],
        ["u", "ot", true],
    ]});
    let expected = "x.0:-1 x.1:8 r.0:1 a.0=vec:1 a.1=fuse:1 u:1";
    assert_eq!(shown("autotvm", &config), expected);
    // Each of the two annotated loops has eleven one-hot features.
    assert_eq!(features("autotvm", &config).unwrap().len(), 2 + 2 + 22 + 1);
}

#[test]
fn autotvm_has_no_features_for_a_word_that_it_does_not_know() {
    let annotation = json!([["a", "an", ["tensorize"]]]);
    let option = json!([["o", "ot", "wide"]]);
    assert_eq!(features("autotvm", &annotation), None);
    assert_eq!(features("autotvm", &option), None);
}

#[test]
fn by_default_the_features_are_the_members() {
    let config = json!({"kwargs": {"BLOCK": 64}, "order": "row", "maxnreg": null});
    assert_eq!(shown("triton", &config), "kwargs.BLOCK:64 order=row:1");
}

#[test]
fn the_features_of_a_trace_are_its_decisions() {
    let instructions = json!([
        ["SamplePerfectTile", [], [2, 64], []],
        ["SampleCategorical", [], [[0, 16, 64]], []],
    ]);
    let trace = json!([instructions, [[0, [32, 4]], [1, 2]]]);
    let expected = "SamplePerfectTile_0.0:32 SamplePerfectTile_0.1:4 SampleCategorical_0:64";
    assert_eq!(shown("meta_schedule", &trace), expected);
}

#[test]
fn the_features_of_auto_scheduler_are_the_steps_that_it_varies() {
    let steps = json!([
        ["SP", 2, 0, 64, [4], 1],
        ["SP", 2, 4, 64, [8], 1],
        ["PR", 2, 0, "unroll$16"],
        ["CI", 1],
    ]);
    let expected = "split_0.0:4 split_1.0:8 unroll_0:16";
    assert_eq!(shown("auto_scheduler", &steps), expected);
}

#[test]
fn a_config_that_chooses_nothing_is_empty() {
    let is_empty = |tuner, config: Value| tuners::named(tuner).knobs().is_empty(&config);
    assert!(is_empty("autotvm", json!({"index": 0, "entity": []})));
    assert!(is_empty("meta_schedule", json!([[], []])));
    assert!(is_empty("mine", json!({})));
    assert!(!is_empty("mine", json!(0)));
    assert!(!is_empty("tunableop", json!("Default")));
}

#[test]
fn no_tuner_panics_on_a_config_of_another_layout() {
    let configs = [
        json!(null),
        json!("text"),
        json!({"entity": 3, "index": []}),
        json!({"entity": [["x", "sp"], ["y", "sp", []], ["z", "sp", [2, 4]], 7]}),
        json!([["SP"], ["SP", 1, 2, null, [0]], ["SP", 1, 2, null, [4]], {"0": "SP"}]),
        json!([0, [[9, [2, 4]], [0], {"1": [2, 4]}, "x"]]),
    ];
    for tuner in tuners::all() {
        for mut config in configs.clone() {
            let reader = tuner.knobs();
            assert_eq!(reader.choices(&config).len(), reader.knobs(&config).len());
            reader.features(&config);
            reader.is_empty(&config);
            if let Some(syntax) = tuner.splits() {
                let splits = syntax.read(&config);
                syntax.write(&mut config, &splits);
                assert_eq!(syntax.read(&config).len(), splits.len());
            }
        }
    }
}

fn tensor(shape: &[i64]) -> Value {
    json!(["TENSOR", shape, "float32"])
}

/// The floating-point operations of an AutoTVM task.
fn flop(key: Value) -> Option<f64> {
    let key = Key::parse(&key.to_string()).unwrap();
    let workload = tuners::workload("autotvm", key, "").unwrap();
    tuners::named("autotvm").labelling(&workload).flop
}

#[test]
fn a_convolutions_flop_is_twice_its_products() {
    let data = tensor(&[2, 8, 14, 14]);
    let kernel = tensor(&[4, 8, 3, 3]);
    let convolution = |strides: Value, padding: Value, dilation: Value| {
        flop(json!([
            "conv2d_nchw.cuda",
            data,
            kernel,
            strides,
            padding,
            dilation
        ]))
    };
    // Each position of both images of the batch reads all 288 weights.
    let with_output = |side: f64| Some(2.0 * 2.0 * side * side * 288.0);

    let strided = convolution(json!(2), json!("SAME"), json!(1));
    assert_eq!(strided, with_output(7.0));
    let dilated = convolution(json!(1), json!("VALID"), json!(2));
    assert_eq!(dilated, with_output(10.0));
    let padded_at_one_end = convolution(json!([1, 1]), json!([0, 0, 1, 1]), json!([1, 1]));
    assert_eq!(padded_at_one_end, with_output(13.0));
    let zero_stride = convolution(json!(0), json!(1), json!(1));
    assert_eq!(zero_stride, None);

    let task = "conv2d_transpose_nchw.cuda";
    let flipped = tensor(&[8, 4, 3, 3]);
    let transposed = flop(json!([task, data, flipped, 2, 1, "float32", [1, 1]]));
    assert_eq!(transposed, with_output(28.0));
}

#[test]
fn a_matrix_products_flop_is_twice_its_products() {
    let dense = json!(["dense.mali", tensor(&[3, 5]), tensor(&[7, 5]), null]);
    let batched = json!(["batch_matmul.cuda", tensor(&[2, 3, 5]), tensor(&[2, 7, 5])]);
    assert_eq!(flop(dense), Some(210.0));
    assert_eq!(flop(batched), Some(420.0));
}

#[test]
fn an_unknown_operator_has_no_flop() {
    let key = json!(["mine", tensor(&[2, 8, 14, 14]), tensor(&[4, 8, 3, 3])]);
    assert_eq!(flop(key), None);
}
