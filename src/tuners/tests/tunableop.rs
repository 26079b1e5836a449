//! TunableOp's rows mean here what they mean to PyTorch.

use super::{
    harness::{Imported, check_round_trips, export},
    samples::{assert_refused, read_as},
};
use crate::model::Status;

const VALIDATORS: &str = "Validator,PT_VERSION,2.8.0\nValidator,GCN_ARCH_NAME,gfx942\n";
const SHAPE: &str = "GemmTunableOp_Half_TN,tn_96_48_32";
const NOTES: &str = "BLAS_PARAMS: - { function: matmul, M: 96, N: 48, K: 32 }";

fn read_rows(rows: &str) -> Imported {
    read_as("results.csv", format!("{VALIDATORS}{rows}\n"))
}

#[test]
fn an_nvidia_card_is_the_device_and_no_part_of_the_toolchain() {
    for card in ["9.0:NVIDIA H200", "12.0:NVIDIA H200", "NVIDIA H200"] {
        let file = format!(
            "Validator,CUDA_DEVICE,{card}\nValidator,PT_VERSION,2.14.1\n{SHAPE},Default,0.5\n"
        );
        let records = read_as("results.csv", &file).records();
        assert_eq!(records[0].device.as_ref().unwrap().name(), "NVIDIA H200");
        assert_eq!(records[0].setup.toolchain, "PT_VERSION=2.14.1");
        assert_eq!(export("tunableop", &records).data, file);
    }
}

#[test]
fn fields_after_the_time_change_nothing_and_are_exported() {
    for time in ["0.012", "12", "1.2e-05", "0"] {
        let plain = read_rows(&format!("{SHAPE},Default,{time}"));
        for notes in [NOTES, "BLAS_PARAMS:", "checked,twice"] {
            let row = format!("{SHAPE},Default,{time},{notes}");
            let imported = read_rows(&row);
            assert_eq!(imported.ids(), plain.ids(), "{row}");
            let exported = export("tunableop", &imported.records());
            assert_eq!(exported.data, format!("{VALIDATORS}{row}\n"));
            check_round_trips(&imported);
        }
    }
}

#[test]
fn a_decimal_comma_is_not_taken_for_another_field() {
    for rest in ["0,012", "1,2e-05", &format!("3,5,{NOTES}")] {
        let imported = read_rows(&format!("{SHAPE},Default,{rest}"));
        assert_refused(&imported, &[(3, "decimal comma")]);
    }
}

#[test]
fn a_time_of_zero_is_no_time() {
    for (time, status) in [
        ("0", Status::Untimed),
        ("0.000000", Status::Untimed),
        ("0e+00", Status::Untimed),
        ("-1", Status::Failed),
        ("inf", Status::Failed),
    ] {
        let record = read_rows(&format!("{SHAPE},Default,{time}")).first();
        assert_eq!(record.trial.status(), status, "{time}");
    }
}

#[test]
fn a_list_of_untuned_shapes_is_read_under_any_name() {
    let list = format!("{SHAPE}\n{SHAPE},{NOTES}\n{SHAPE},BLAS_PARAMS: unknown\n");
    let imported = read_as("later.txt", list);
    assert_eq!(imported.entries.len(), 0);
    assert_refused(&imported, &[]);
    assert_eq!(imported.unrecognized, None);
    let tuned = read_rows(&format!("{SHAPE},Default,0.5")).first();
    let listed = imported.untuned.iter().map(|setup| setup.workload.id);
    itertools::assert_equal(listed, [tuned.setup.workload.id; 3]);
}

#[test]
fn among_results_a_row_with_no_solution_is_refused() {
    assert_refused(&read_rows(SHAPE), &[(3, "no solution")]);
    let with_notes = read_rows(&format!("{SHAPE},BLAS_PARAMS: unknown"));
    assert_refused(&with_notes, &[(3, "no solution")]);
    let no_validators = read_as("a.csv", format!("{SHAPE},Default,0.5\n{SHAPE}\n"));
    assert_refused(&no_validators, &[(2, "no solution")]);
}

#[test]
fn a_row_that_was_cut_anywhere_and_ran_into_the_next_is_refused() {
    let next_rows = [
        format!("{SHAPE},Default,0.01"),
        format!("{SHAPE},Default"),
        "GemmAndBiasTunableOp_float_NN,nn_1_2_3,Default,0.01".into(),
    ];
    for cut_row in [
        format!("{SHAPE},Gemm_Rocblas_7,0.5,{NOTES}"),
        "GemmStridedBatchedTunableOp_float_NN,nn_1_2_3_B_4,Default,2".into(),
        "ScaledGemmTunableOp_Float8_e5m2_Float8_e5m2_Half_TN,tn_1_2_3,Default,2".into(),
        "Validator,HIP_VERSION,700".into(),
    ] {
        for next_row in &next_rows {
            for end in 1..=cut_row.len() {
                let line = format!("{}{next_row}", &cut_row[..end]);
                let imported = read_rows(&line);
                assert_eq!(
                    (imported.entries.len(), imported.refused.len()),
                    (0, 1),
                    "{line}"
                );
            }
        }
    }
}

#[test]
fn an_op_that_lost_its_start_or_ran_into_a_validator_is_refused() {
    for line in [
        "mmTunableOp_Half_TN,tn_8_8_8,Default,0.01",
        "GemmTunableOp_HaValidator,PT_VERSION,2.8.0",
    ] {
        assert_refused(&read_rows(line), &[(3, "incomplete")]);
    }
}

#[test]
fn every_whole_op_is_read_also_one_that_is_not_known() {
    for op in [
        "GemmAndBiasTunableOp_BFloat16_TN",
        "GemmTunableOp_c10::complex<float>_NN",
        "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN",
        "GroupedGemmTunableOp_Half_TN",
    ] {
        let record = read_rows(&format!("{op},tn_8_8_8,Default,0.01")).first();
        assert_eq!(record.setup.workload.name, op);
    }
}

#[test]
fn each_operand_has_the_type_that_the_op_names_for_it() {
    let (e4m3, e2m1) = ("float8_e4m3fn", "float4_e2m1fn");
    for (op, types, expected) in [
        ("Gemm", "Half", ["float16"; 3]),
        ("Gemm", "tf32", ["float32"; 3]),
        ("GemmAndBias", "bfx9", ["float32"; 3]),
        ("Gemm", "c10::complex<float>", ["complex64"; 3]),
        ("Gemm", "c10::complex<double>", ["complex128"; 3]),
        ("Gemm", "float128", [""; 3]),
        (
            "ScaledGemm",
            "Float8_e4m3fn_Float4_e2m1fn_x2_BFloat16",
            [e4m3, e2m1, "bfloat16"],
        ),
        (
            "ScaledGemm",
            "Float8_e5m3fnu_Float8_e8m0fnu_Float8_e5m2fnuz",
            ["float8_e5m3fnu", "float8_e8m0fnu", "float8_e5m2fnuz"],
        ),
        (
            "ScaledGemm",
            "Float8_e4m3fn_unknown_Half",
            [e4m3, "", "float16"],
        ),
        (
            "ScaledGemm",
            "Float8_e4m3fn_Float2_e1m0_Half",
            [e4m3, "", ""],
        ),
    ] {
        let record = read_rows(&format!("{op}TunableOp_{types}_TN,tn_8_8_8,Default,0.01")).first();
        let tensors = &record.setup.workload.tensors;
        let dtypes: Vec<&str> = tensors.iter().map(|tensor| tensor.dtype.as_str()).collect();
        assert_eq!(dtypes, expected, "{types}");
    }
}
