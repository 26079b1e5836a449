//! `DescribeTensor`. It reads nothing stored, so the command line calls it with no database.

use crate::{
    model::{Invalid, descriptor::Descriptor},
    wire::{self, pb},
};

pub fn describe_tensor(
    request: pb::DescribeTensorRequest,
) -> Result<pb::DescribeTensorResponse, Invalid> {
    let query = wire::describe::query(request)?;
    let descriptor = Descriptor::derive(&query.origin, query.format, query.dtype, query.attrs)?;
    wire::describe::response(query.origin, descriptor)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use prost::Message;
    use serde_json::Value;

    use super::*;
    use crate::testing::{json_lines, repo};

    fn request(
        shape: &[i64],
        origin_format: &str,
        format: &str,
        dtype: &str,
    ) -> pb::DescribeTensorRequest {
        pb::DescribeTensorRequest {
            origin_shape: shape.into(),
            origin_format: origin_format.into(),
            format: format.into(),
            dtype: dtype.into(),
            ..Default::default()
        }
    }

    fn request_of_case(input: &Value) -> pb::DescribeTensorRequest {
        let text = |member: &str| input[member].as_str().unwrap_or_default();
        let shape: Vec<i64> = serde_json::from_value(input["origin_shape"].clone()).unwrap();
        let attrs = input["attrs"].as_object().unwrap().iter();
        let attrs_json = attrs.map(|(name, value)| (name.clone(), value.to_string()));
        pb::DescribeTensorRequest {
            origin_dtype: text("origin_dtype").into(),
            attrs_json: attrs_json.collect(),
            ..request(&shape, text("origin_format"), text("format"), text("dtype"))
        }
    }

    #[test]
    fn descriptors_match_ge_byte_for_byte() {
        let text = fs::read_to_string(repo("tests/data/tensor-descriptors.jsonl")).unwrap();
        let cases = json_lines(&text);
        assert_eq!(cases.len(), 26);
        for case in cases {
            let name = &case["name"];
            let reply = describe_tensor(request_of_case(&case["input"])).unwrap();
            let bytes = reply.tensor_descriptor.unwrap().encode_to_vec();

            assert_eq!(hex::encode(bytes), case["hex"], "{name}");
            assert_eq!(Value::from(reply.shape), case["storage_shape"], "{name}");
            assert_eq!(reply.byte_size, case["byte_size"].as_i64(), "{name}");
            assert_eq!(reply.aligned_size, case["aligned_size"].as_i64(), "{name}");
        }
    }

    #[track_caller]
    fn assert_stored(shape: &[i64], origin_format: &str, format: &str, stored: &[i64]) {
        let reply = describe_tensor(request(shape, origin_format, format, "float16"));
        assert_eq!(reply.unwrap().shape, stored);
    }

    #[test]
    fn the_other_storage_rules_hold() {
        assert_stored(&[2, 3, 4, 5], "nhwc", "chwn", &[5, 3, 4, 2]);
        assert_stored(&[2, 3, 4, 5], "ND", "NHWC", &[2, 3, 4, 5]);
        assert_stored(&[2, 17, 4, 5], "ND", "NC1HWC0", &[2, 2, 4, 5, 16]);
        assert_stored(&[2, 17, 4, 5], "NCHW", "NDC1HWC0", &[2, 1, 2, 4, 5, 16]);
        let filter_3d = [3, 4, 5, 17, 33];
        assert_stored(&filter_3d, "DHWCN", "FRACTAL_Z_3D", &[120, 3, 16, 16]);
        assert_stored(&[], "NCHW", "NC1HWC0", &[]);
        assert_stored(&[i64::MAX, i64::MAX, 0], "", "", &[i64::MAX, i64::MAX, 0]);
    }

    #[track_caller]
    fn assert_refused(request: pb::DescribeTensorRequest, field: &str, cause: &str) {
        let error = describe_tensor(request).unwrap_err();
        assert_eq!(error.field, field, "{error}");
        assert!(error.cause.contains(cause), "{error}, not {cause}");
    }

    #[test]
    fn a_bad_format_names_its_field_and_cause() {
        let formats = |origin, storage| request(&[1, 3, 8, 8], origin, storage, "DT_FLOAT");
        let cause = r#""NCHW16c" is not a format"#;
        assert_refused(formats("NCHW16c", ""), "origin_format", cause);
        assert_refused(formats("NCHW", "FRACTAL_Z:x"), "format", "is not a format");
        assert_refused(formats("CHWN", "NCHW"), "format", "no rule");
        assert_refused(formats("NCHW", "NCDHW"), "format", "no rule");
        assert_refused(formats("NCHW", "NC1HWC0:4"), "format", "no rule");
        assert_refused(formats("FRACTAL_Z", "FRACTAL_NZ"), "format", "no rule");
        assert_refused(formats("RESERVED", "FRACTAL_NZ"), "format", "no rule");
    }

    #[test]
    fn a_bad_type_names_its_field_and_cause() {
        let dtype = |dtype| request(&[1, 3, 8, 8], "NCHW", "", dtype);
        assert_refused(dtype("DT_REAL"), "dtype", r#""DT_REAL" is not a data type"#);
        assert_refused(dtype(""), "dtype", "is required");
    }

    #[test]
    fn a_bad_shape_names_its_field_and_cause() {
        let refused = |request, cause| assert_refused(request, "origin_shape", cause);
        let blocked = |origin| request(&[3, 5], origin, "NC1HWC0", "DT_FLOAT");
        refused(blocked("NCHW"), "has rank 2, but NCHW needs rank 4");
        refused(blocked("ND"), "needs rank 4");
        refused(blocked("NC1HWC0"), "needs rank 5");
        let lstm = request(&[48, 11, 1, 1], "ND", "FRACTAL_ZN_LSTM", "DT_FLOAT");
        refused(lstm, "needs at least N/4, which is 12");

        let plain = |shape: &[i64], dtype| request(shape, "ND", "", dtype);
        refused(plain(&[3, -2], "DT_FLOAT"), "has the extent -2");
        refused(plain(&[1; 65], "DT_FLOAT"), "the limit is 64");
        refused(plain(&[1 << 62], "DT_FLOAT"), "overflows");
        refused(plain(&[i64::MAX], "DT_INT8"), "overflows");

        let huge = [-1, 1 << 40, 1 << 40, 1];
        refused(request(&huge, "NCHW", "FRACTAL_Z", "DT_INT8"), "overflows");
        let odd = [4, i64::MAX, 1, 1];
        refused(request(&odd, "NCHW", "FRACTAL_Z:4", "DT_INT8"), "overflows");
        let wide = [-1, 3, 1 << 31, 1 << 31];
        refused(request(&wide, "NCHW", "FRACTAL_Z_C04", "int8"), "overflows");
    }

    #[test]
    fn a_c0_that_the_format_cannot_have_is_refused() {
        let with_c0 = |format, c0| pb::DescribeTensorRequest {
            c0,
            ..request(&[1, 3, 8, 8], "NCHW", format, "DT_FLOAT")
        };
        for c0 in [-8, 12, 32768] {
            assert_refused(with_c0("NC1HWC0", c0), "c0", "not a power of two");
        }
        assert_refused(with_c0("NHWC", 8), "c0", "NHWC has no blocks");
        assert_refused(with_c0("NC1HWC0_C04", 8), "c0", "has a C0 of 4");
        assert_refused(with_c0("FRACTAL_NZ_C0_32", 8), "c0", "has a C0 of 32");

        let already_blocked = pb::DescribeTensorRequest {
            c0: 8,
            ..request(&[1, 2, 7, 7, 16], "NC1HWC0", "", "DT_FLOAT")
        };
        assert_refused(already_blocked, "origin_shape", "must end in");
    }

    #[test]
    fn every_type_is_read_under_its_name_in_the_api() {
        let types = (1..).map_while(|number: i32| pb::DataType::try_from(number).ok());
        for dtype in types {
            let reply = describe_tensor(request(&[4], "", "", dtype.as_str_name()));
            assert_eq!(reply.unwrap().tensor_descriptor.unwrap().dtype(), dtype);
        }
    }

    #[test]
    fn mirrors_win_over_the_callers_attributes() {
        let plain = request(&[4], "", "", "DT_FLOAT");
        let mut clashing = plain.clone();
        for (name, text) in [("origin_shape", "[9]"), ("origin_data_type", "1")] {
            clashing.attrs_json.insert(name.into(), text.into());
        }
        assert_eq!(describe_tensor(clashing), describe_tensor(plain));
    }
}
