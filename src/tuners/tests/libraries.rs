//! What MIOpen's and FlashInfer's keys and configs say, for suggestions, profiles and datasets.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{harness::*, samples::*};
use crate::{
    model::{Key, Workload},
    tuners::{self, LineReader},
};

fn workload(tuner: &str, key: Value) -> Workload {
    tuners::workload(tuner, Key::parse(&key.to_string()).unwrap(), "").unwrap()
}

/// Its family, and then its tensors.
fn described(workload: &Workload) -> String {
    let tensors = workload.tensors.iter();
    let mut tensors = tensors.map(|one| format!("{}{}{:?}", one.name, one.dtype, one.shape));
    format!(
        "{} {}",
        workload.family,
        tensors.join(" ").replace(", ", ",")
    )
}

fn knobs(tuner: &str, config: Value) -> String {
    let knobs = tuners::named(tuner).knobs().knobs(&config);
    let mut shown = knobs
        .iter()
        .map(|knob| format!("{}={}", knob.name, knob.value));
    shown.join(" ")
}

#[test]
fn a_convolutions_tensors_are_those_of_the_forward_pass_in_their_layout() {
    for (key, expected) in [
        (
            "64-56-50-3x5-128-28-24-8-1x1-2x2-1x1-0-NCHW-FP16-F",
            "conv2d_forward xfloat16[8,64,56,50] wfloat16[128,64,3,5] yfloat16[8,128,28,24]",
        ),
        (
            "128-28-28-3x3-64-56-56-8-1x1-2x2-1x1-0-NHWC-NCHW-NHWC-FP32-B_g2",
            "conv2d_backward_data xfloat32[8,56,56,64] wfloat32[128,32,3,3] yfloat32[8,28,28,128]",
        ),
        (
            "32-4-16-24-1x3x3-48-4-14-22-1-0x0x0-1x1x1-1x1x1-0-NCDHW-INT8INT8INT32-F",
            "conv3d_forward xint8[1,32,4,16,24] wint8[48,32,1,3,3] yint32[1,48,4,14,22]",
        ),
        ("64-56-56-3x3-128-F", "miopen "),
        ("1-1-1-1x1-1-1-1-1-0x0-1x1-1x1-0-NCHW-FP32-F_g0", "miopen "),
    ] {
        assert_eq!(described(&workload("miopen", json!(key))), expected);
    }
}

#[test]
fn both_databases_spell_the_same_convolution() {
    for (of_times, of_parameters) in [
        (
            "64-56-50-3x5-128-28-24-8-1x1-2x2-1x1-0-NCHW-FP16-F_g4",
            "2x64x56x50x1x3x5x1x128x8x1x1x0x2x2x0x1x1x0x0x4xNCHWxFP16xF",
        ),
        (
            "32-5-16-24-2x3x3-48-3-14-22-1-0x0x0-1x1x1-2x1x1-0-NDHWC-NDHWC-NDHWC-BF16-F",
            "3x32x16x24x5x3x3x2x48x1x0x0x0x1x1x1x1x1x2x0x1xNDHWCxBF16xF",
        ),
        (
            "96-1-50-1x16-48-1-300-2-0x5-1x6-1x1-0-NCHW-BF16-W",
            "2x96x1x50x1x1x16x1x48x2x0x5x0x1x6x0x1x1x0x0x1xNCHWxBF16xW",
        ),
    ] {
        let timed = workload("miopen", json!(of_times));
        let tuned = workload("miopen", json!([of_parameters, "Solver"]));
        assert_eq!(timed.tensors.len(), 3);
        assert_eq!(tuned.tensors, timed.tensors, "{of_times}");
        assert_eq!(tuned.family, format!("{}:Solver", timed.family));
    }
}

#[test]
fn a_convolutions_flop_count_follows_from_its_key() {
    let key = json!("64-56-56-3x3-128-28-28-8-1x1-2x2-1x1-0-NCHW-FP16-F_g4");
    let labelling = tuners::named("miopen").labelling(&workload("miopen", key));
    assert_eq!(
        labelling.flop,
        Some(f64::from(2 * 8 * 128 * 28 * 28 * 16 * 9))
    );
}

#[test]
fn a_databases_name_comes_back_with_its_operator_backend_and_build() {
    for name in [
        "gfx906_60.OpenCL.2_8_0_.ufdb.txt",
        "batchnorm_gfx90a68.HIP.3_3_0_a85ca8a54-dirty.ufdb.txt",
    ] {
        let line = "any-key=Solver:0.5,0,miopenBatchNormAlgo\n";
        let exported = export("miopen", &read_as(name, line).records());
        assert_eq!(
            (&*exported.summary.file_name, &*exported.data),
            (name, line)
        );
    }
}

#[test]
fn of_two_lines_of_parameters_for_one_key_the_first_counts() {
    let first = text(MIOPEN_PARAMETERS);
    let imported = read_as(
        MIOPEN_PARAMETERS,
        first.clone() + &first.replace("256", "512"),
    );
    assert_eq!(imported.ids(), sample(MIOPEN_PARAMETERS).ids());
    assert_one_warning(&imported.warnings, "skipped 4 items");
}

#[test]
fn either_database_under_the_others_name_is_refused() {
    for (name, other) in [(MIOPEN, MIOPEN_PARAMETERS), (MIOPEN_PARAMETERS, MIOPEN)] {
        let imported = read_as(name, text(other));
        assert!(imported.entries.is_empty() && !imported.refused.is_empty());
    }
}

#[test]
fn a_line_that_is_sent_alone_must_have_one_solver() {
    let file = text(MIOPEN);
    let line = file.lines().next().unwrap();
    let mut reader = LineReader::new(None, "");
    assert!(
        reader
            .read(line, None)
            .unwrap_err()
            .contains("holds 3 records")
    );
    assert!(reader.read(line.split(';').next().unwrap(), None).is_ok());
}

#[test]
fn a_flashinfer_key_has_its_inputs_whatever_its_extras() {
    for (key, expected) in [
        (
            "('mm', 'R', ((1, 8), (0,), (-1,)), (torch.int8,))",
            "mm:R input0[1,8] input2[-1]",
        ),
        ("('mm', 'R', ((4, 8),))", "mm:R input0[4,8]"),
        ("('mm', 'R', (), (<Mode.A: 1>, (2, 3)))", "mm:R "),
        ("('protocol', 'moe', 'any text')", "protocol:moe "),
    ] {
        assert_eq!(described(&workload("flashinfer", json!(key))), expected);
    }
}

#[test]
fn each_part_of_a_tactic_and_each_parameter_is_a_knob() {
    assert_eq!(
        knobs("flashinfer", json!({"runner": "R", "tactic": [16, [2, 5]]})),
        r#"runner="R" tactic.0=16 tactic.1=[2,5]"#
    );
    assert_eq!(
        knobs("miopen", json!({"parameters": "Conv<256, OddC>+1"})),
        r#"parameter00="Conv" parameter01=256 parameter02="OddC" parameter03=1"#
    );
}

#[test]
fn a_winner_with_no_real_time_is_still_a_winner() {
    let file = text("flashinfer/timed.json").replace("\"time_ms\": 0.25", "\"time_ms\": Infinity");
    let imported = read_as("cache.json", &file);
    let costs = imported
        .records()
        .iter()
        .map(|one| one.trial.mean_cost())
        .collect_vec();
    assert_eq!(costs, [None, Some(0.5001 / 1e3), None]);

    let exported = export("flashinfer", &imported.records());
    assert_eq!(exported.data.matches("Infinity").count(), 2);
    assert!(!exported.data.contains("_generation"));
}

#[test]
fn what_flashinfer_would_pass_over_is_warned_of() {
    for (from, to, warning) in [
        (
            "\"GemmRunner\",",
            "\"gemmrunner\",",
            "1 entries name another runner",
        ),
        ("\"('demo::gemm'", "\"'demo::gemm'", "not Python tuples"),
    ] {
        let imported = read_as(FLASHINFER, text(FLASHINFER).replace(from, to));
        assert_one_warning(&imported.warnings, warning);
    }
}
