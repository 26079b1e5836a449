//! `DescribeTensor` and `tunedb describe` give the storage shapes that Graph Engine (GE) gives.
//!
//! A case is the origin format, storage format, type, origin shape and stored shape, and then C0
//! if it is chosen.

use itertools::Itertools;
use serde_json::json;

use crate::{support::*, v1 as pb};

/// Shapes that the unit tests of GE's shape transfer expect (`Ascend/metadef`, `hicann/ge`).
const FROM_GES_TESTS: &str = "
    NCHW   NC1HWC0_C04             int8     8,512,5,5     8,128,5,5,4
    NCHW   NC1HWC0_C04             int16    -1,33,-1,5    -1,9,-1,5,4
    NCHW   FRACTAL_Z_C04           float16  48,3,5,5      7,3,16,16
    NCHW   FRACTAL_Z_C04           int8     48,3,5,5      4,3,16,32
    NCHW   FRACTAL_Z_C04           float16  48,-1,5,5     7,3,16,16
    NCHW   FRACTAL_Z_C04           float16  48,3,-1,5     -1,3,16,16
    NCHW   C1HWNCoC0               float32  18,512,5,5    32,5,5,2,16,16
    HWCN   C1HWNCoC0               int4     5,5,512,18    8,5,5,2,64,64
    NCHW   FRACTAL_Z:16            float16  48,512,5,5    12800,3,16,16
    HWCN   FRACTAL_Z:16            DT_UINT1 5,5,512,48    800,3,16,256
    NCHW   FRACTAL_Z:16            float16  48,512,-1,5   -1,3,16,16
    NCHW   FRACTAL_Z:16            float16  -1,512,5,5    800,-1,16,16
    NCDHW  FRACTAL_Z_3D:16         int8     48,512,3,5,5  19200,3,16,32
    NCDHW  FRACTAL_Z_3D_TRANSPOSE  int8     90,512,3,5,5  450,16,16,32
    ND     FRACTAL_ZN_LSTM         int8     48,80,5,5     6,4,16,16
    ND     FRACTAL_NZ_C0_16        int8     1,18,34       1,3,2,16,16
    ND     FRACTAL_NZ_C0_16        float16  -2            -2
    ND     FRACTAL_NZ_C0_32        float16  34            1,3,16,32
    NCHW   FRACTAL_NZ_C0_32        float16  8,1000        32,1,16,32
    NCHW   FRACTAL_NZ              float16  8,1000        63,1,16,16
    NCHW   NCHW                    int64    5,6           5,6
    ND     NCDHW                   int32    3,4,5,6       3,4,5,6";

/// Shapes that were worked out from GE's rules, where its tests have no case.
const FROM_GES_RULES: &str = "
    NCHW   FRACTAL_Z:4               float16  32,8,3,3      18,1,16,16
    NCHW   FRACTAL_Z:4               int8     32,8,3,3      9,2,16,32
    NCHW   FRACTAL_Z:4               float16  64,3,3,3      9,4,16,16
    NCHW   FRACTAL_Z:40              float16  40,1,3,3      27,1,16,16
    NCHW   FRACTAL_Z:4               float16  2,17,3,3      18,1,16,16
    NCHW   FRACTAL_Z:4               float16  32,0,3,3      0,0,16,16
    ND     FRACTAL_Z:4               float16  18,34         2,3,16,16
    DHWCN  FRACTAL_Z_3D:4            float16  2,3,3,8,32    36,1,16,16
    NCDHW  FRACTAL_Z_3D_TRANSPOSE:4  float16  32,8,2,3,3    36,1,16,16
    NCHW   FRACTAL_Z_WINO            float16  18,33,4,4     3,2,2,16,8,16
    NCHW   C1HWC0                    float16  33,1,3,3      3,3,3,16
    ND     FRACTAL_NZ_C0_2           float32  18,33         17,2,16,2
    ND     FRACTAL_NZ_C0_4           float32  18,33         9,2,16,4
    ND     FRACTAL_NZ_C0_8           float32  -1,33         5,-1,16,8
    NHWC   ND                        float16  5,6,7         5,6,7
    NCHW   FRACTAL_Z                 float16  18,34         2,3,16,16
    NCHW   FRACTAL_NZ                float16  2,3,4,18,34   2,3,4,3,2,16,16
    CHWN   FRACTAL_NZ                float16  18,34         3,2,16,16
    NCHW   NC1HWC0                   float32  1,17,7,7      1,3,7,7,8       8
    NCHW   NC1HWC0_C04               float32  1,3,7,7       1,1,7,7,4       4
    NCHW   FRACTAL_Z:4               float32  64,8,3,3      36,1,16,8       8
    NCHW   FRACTAL_Z_C04             float32  48,3,5,5      13,3,16,8       8
    ND     FRACTAL_NZ                float32  18,34         5,2,16,8        8
    FORMAT_NCHW  format_nc1hwc0  DATA_TYPE_FLOAT16  1,1,224,224  1,1,224,224,16";

fn extents(text: &str) -> Vec<i64> {
    let extents = text.split(',').map(|extent| extent.parse().unwrap());
    extents.collect()
}

#[tokio::test]
async fn the_server_and_the_command_give_ges_shapes() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let cases = FROM_GES_TESTS.trim().lines();
    for case in cases.chain(FROM_GES_RULES.trim().lines()) {
        let words = case.split_whitespace().collect_vec();
        let [origin_format, format, dtype, shape, stored, ref c0 @ ..] = words[..] else {
            panic!("{case} has too few words");
        };
        let request = pb::DescribeTensorRequest {
            origin_shape: extents(shape),
            origin_format: origin_format.into(),
            format: format.into(),
            dtype: dtype.into(),
            c0: c0.first().map_or(0, |c0| c0.parse().unwrap()),
            ..Default::default()
        };
        let reply = server.catalog().describe_tensor(request).await.expect(case);
        assert_eq!(reply.get_ref().shape, extents(stored), "{case}");

        let mut arguments = vec!["describe", "--origin-shape", shape, "--dtype", dtype];
        arguments.extend(["--origin-format", origin_format, "--format", format]);
        arguments.extend(c0.iter().flat_map(|c0| ["--c0", *c0]));
        let shown = db.json(&arguments).exits(0).one();
        assert_eq!(shown["shape"], json!(extents(stored)), "{case}");
    }
}

#[tokio::test]
async fn the_groups_and_a_chosen_c0_are_in_the_formats_number() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let request = pb::DescribeTensorRequest {
        origin_shape: vec![64, 8, 3, 3],
        origin_format: "FORMAT_NCHW".into(),
        format: "FORMAT_FRACTAL_Z:4".into(),
        dtype: "DATA_TYPE_FLOAT".into(),
        c0: 8,
        ..Default::default()
    };
    let reply = server.catalog().describe_tensor(request).await.unwrap();
    let reply = reply.into_inner();
    assert_eq!(reply.byte_size, Some(64 * 8 * 3 * 3 * 4));

    let descriptor = reply.tensor_descriptor.unwrap();
    assert_eq!(descriptor.layout, "FRACTAL_Z:4");
    let number = |name: &str| descriptor.attr[name].value.clone().unwrap();
    // From the left: the code of C0 = 2^(4 - 1), the groups, and FRACTAL_Z.
    assert_eq!(
        number("format_for_int"),
        pb::attr_def::Value::I(0x0400_0404)
    );
    assert_eq!(number("origin_format_for_int"), pb::attr_def::Value::I(0));
}
