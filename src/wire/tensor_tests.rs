use serde_json::Value;

use super::*;
use crate::testing::{json_lines, repo};

fn request(
    shape: &[i64],
    origin_format: &str,
    format: &str,
    dtype: &str,
) -> pb::DescribeTensorRequest {
    let (origin_format, format, dtype) = (origin_format.into(), format.into(), dtype.into());
    pb::DescribeTensorRequest {
        origin_shape: shape.into(),
        origin_format,
        format,
        dtype,
        ..Default::default()
    }
}

#[test]
fn descriptors_match_ge_byte_for_byte() {
    let cases =
        json_lines(&std::fs::read_to_string(repo("tests/data/tensor-descriptors.jsonl")).unwrap());
    assert_eq!(cases.len(), 26);
    for case in cases {
        let (name, input) = (&case["name"], &case["input"]);
        let text = |member: &str| input[member].as_str().unwrap_or_default();
        let shape: Vec<i64> = serde_json::from_value(input["origin_shape"].clone()).unwrap();
        let attrs = input["attrs"].as_object().unwrap();
        let response = describe(pb::DescribeTensorRequest {
            origin_dtype: text("origin_dtype").into(),
            attrs_json: attrs
                .iter()
                .map(|(name, value)| (name.clone(), value.to_string()))
                .collect(),
            ..request(&shape, text("origin_format"), text("format"), text("dtype"))
        })
        .unwrap();
        assert_eq!(
            hex::encode(response.tensor_descriptor.unwrap().encode_to_vec()),
            case["hex"],
            "{name}"
        );
        assert_eq!(Value::from(response.shape), case["storage_shape"], "{name}");
        assert_eq!(response.byte_size, case["byte_size"].as_i64(), "{name}");
        assert_eq!(
            response.aligned_size,
            case["aligned_size"].as_i64(),
            "{name}"
        );
    }
}

#[test]
fn the_other_storage_rules_hold() {
    let shape = |shape: &[i64], origin, format| {
        describe(request(shape, origin, format, "float16"))
            .unwrap()
            .shape
    };
    assert_eq!(shape(&[2, 3, 4, 5], "nhwc", "chwn"), [5, 3, 4, 2]);
    assert_eq!(shape(&[2, 3, 4, 5], "ND", "NHWC"), [2, 3, 4, 5]);
    assert_eq!(shape(&[2, 17, 4, 5], "ND", "NC1HWC0"), [2, 2, 4, 5, 16]);
    assert_eq!(
        shape(&[2, 17, 4, 5], "NCHW", "NDC1HWC0"),
        [2, 1, 2, 4, 5, 16]
    );
    assert_eq!(
        shape(&[3, 4, 5, 17, 33], "DHWCN", "FRACTAL_Z_3D"),
        [120, 3, 16, 16]
    );
    assert_eq!(shape(&[], "NCHW", "NC1HWC0"), [0; 0]);
    assert_eq!(
        shape(&[i64::MAX, i64::MAX, 0], "", ""),
        [i64::MAX, i64::MAX, 0]
    );
}

#[test]
fn a_bad_request_names_its_field_and_cause() {
    let nchw = [1, 3, 8, 8];
    for (request, field, cause) in [
        (
            request(&nchw, "NCHW16c", "", "DT_FLOAT"),
            "origin_format",
            r#""NCHW16c" is not a format"#,
        ),
        (
            request(&nchw, "NCHW", "FRACTAL_Z:x", "DT_FLOAT"),
            "format",
            "is not a format",
        ),
        (
            request(&nchw, "NCHW", "", "DT_REAL"),
            "dtype",
            r#""DT_REAL" is not a data type"#,
        ),
        (request(&nchw, "NCHW", "", ""), "dtype", "is required"),
        (
            request(&[3, 5], "NCHW", "NC1HWC0", "DT_FLOAT"),
            "origin_shape",
            "has rank 2, but NCHW needs rank 4",
        ),
        (
            request(&[3, 5], "ND", "NC1HWC0", "DT_FLOAT"),
            "origin_shape",
            "needs rank 4",
        ),
        (
            request(&[3, -2], "ND", "", "DT_FLOAT"),
            "origin_shape",
            "has the extent -2",
        ),
        (
            request(&[1; 65], "ND", "", "DT_FLOAT"),
            "origin_shape",
            "the limit is 64",
        ),
        (
            request(&nchw, "CHWN", "NCHW", "DT_FLOAT"),
            "format",
            "no rule",
        ),
        (
            request(&nchw, "NCHW", "NCDHW", "DT_FLOAT"),
            "format",
            "no rule",
        ),
        (
            request(&nchw, "NCHW", "FRACTAL_Z:4", "DT_FLOAT"),
            "format",
            "no rule",
        ),
        (
            request(&[1 << 62], "ND", "", "DT_FLOAT"),
            "origin_shape",
            "overflows",
        ),
        (
            request(&[i64::MAX], "ND", "", "DT_INT8"),
            "origin_shape",
            "overflows",
        ),
        (
            request(&[-1, 1 << 40, 1 << 40, 1], "NCHW", "FRACTAL_Z", "DT_INT8"),
            "origin_shape",
            "overflows",
        ),
    ] {
        let error = describe(request).unwrap_err();
        assert!(
            error.field == field && error.cause.contains(cause),
            "{error}, not {field}: {cause}"
        );
    }
}

#[test]
fn mirrors_win_over_the_callers_attributes() {
    let plain = request(&[4], "", "", "DT_FLOAT");
    let attrs_json = [("origin_shape", "[9]"), ("origin_data_type", "1")]
        .map(|(name, text)| (name.into(), text.into()));
    assert_eq!(
        describe(pb::DescribeTensorRequest {
            attrs_json: attrs_json.into(),
            ..plain.clone()
        }),
        describe(plain)
    );
}

#[test]
fn what_ge_lacks_keeps_its_spelling_and_is_not_guessed() {
    let tensor = |dtype: &str, layout: &str| {
        let (dtype, layout) = (dtype.into(), layout.into());
        described(&model::Tensor {
            name: "kernel".into(),
            shape: vec![8, 4, 3, 3],
            dtype,
            layout,
        })
    };
    let known = tensor("float32", "OIHW");
    assert_eq!(
        (&*known.layout, &*known.ge_format, &*known.ge_dtype),
        ("OIHW", "NCHW", "DT_FLOAT")
    );
    assert_eq!(known.byte_size, Some(1152));

    let odd = tensor("float32x4", "IOHW");
    assert_eq!(
        (&*odd.layout, &*odd.dtype, &*odd.ge_format, &*odd.ge_dtype),
        ("IOHW", "float32x4", "", "")
    );
    assert_eq!(odd.byte_size, None);
    let descriptor = odd.tensor_descriptor.unwrap();
    assert_eq!(
        (&*descriptor.layout, descriptor.dtype()),
        ("FORMAT_RESERVED", pb::DataType::Unspecified)
    );
}

#[test]
fn parts_that_we_do_not_read_pass_through() {
    // Attribute "a" holds a descriptor that holds attribute "a", 500 deep; then comes an empty attr_groups.
    let field = |tag: u32, body: Vec<u8>| {
        let mut bytes = Vec::new();
        prost::encoding::bytes::encode(tag, &body, &mut bytes);
        bytes
    };
    let nest = |inner, _| {
        field(
            5,
            [field(1, b"a".into()), field(2, field(11, inner))].concat(),
        )
    };
    let bytes = [(0..500).fold(Vec::new(), nest), field(6, Vec::new())].concat();
    assert_eq!(
        pb::TensorDescriptor::decode(&*bytes)
            .unwrap()
            .encode_to_vec(),
        bytes
    );
}
