//! Element types, with both of GE's numberings and their TVM partners.

use crate::model::{Invalid, excerpt};

/// Spelling, C++ number, bits and TVM's names. A row's position is its number in the proto.
const TYPES: [(&str, i64, u32, &[&str]); 42] = [
    ("DT_UNDEFINED", 28, 0, &[]),
    ("DT_FLOAT", 0, 32, &["float32"]),
    ("DT_FLOAT16", 1, 16, &["float16"]),
    ("DT_INT8", 2, 8, &["int8"]),
    ("DT_UINT8", 4, 8, &["uint8"]),
    ("DT_INT16", 6, 16, &["int16"]),
    ("DT_UINT16", 7, 16, &["uint16"]),
    ("DT_INT32", 3, 32, &["int32"]),
    ("DT_INT64", 9, 64, &["int64"]),
    ("DT_UINT32", 8, 32, &["uint32"]),
    ("DT_UINT64", 10, 64, &["uint64"]),
    ("DT_BOOL", 12, 8, &["bool", "uint1"]),
    ("DT_DOUBLE", 11, 64, &["float64"]),
    ("DT_STRING", 13, 128, &[]),
    ("DT_DUAL_SUB_INT8", 14, 8, &[]),
    ("DT_DUAL_SUB_UINT8", 15, 8, &[]),
    ("DT_COMPLEX64", 16, 64, &[]),
    ("DT_COMPLEX128", 17, 128, &[]),
    ("DT_QINT8", 18, 8, &[]),
    ("DT_QINT16", 19, 16, &[]),
    ("DT_QINT32", 20, 32, &[]),
    ("DT_QUINT8", 21, 8, &[]),
    ("DT_QUINT16", 22, 16, &[]),
    ("DT_RESOURCE", 23, 64, &[]),
    ("DT_STRING_REF", 24, 128, &[]),
    ("DT_DUAL", 25, 40, &[]),
    ("DT_VARIANT", 26, 64, &[]),
    ("DT_BFLOAT16", 27, 16, &["bfloat16"]),
    ("DT_INT4", 29, 4, &["int4"]),
    ("DT_UINT1", 30, 1, &[]),
    ("DT_INT2", 31, 2, &["int2"]),
    ("DT_UINT2", 32, 2, &["uint2"]),
    ("DT_COMPLEX32", 33, 32, &[]),
    ("DT_HIFLOAT8", 34, 8, &[]),
    ("DT_FLOAT8_E5M2", 35, 8, &["float8_e5m2", "e5m2_float8"]),
    ("DT_FLOAT8_E4M3FN", 36, 8, &["float8_e4m3fn", "e4m3_float8"]),
    ("DT_FLOAT8_E8M0", 37, 8, &["float8_e8m0fnu"]),
    ("DT_FLOAT6_E3M2", 38, 6, &["float6_e3m2fn"]),
    ("DT_FLOAT6_E2M3", 39, 6, &["float6_e2m3fn"]),
    ("DT_FLOAT4_E2M1", 40, 4, &["float4_e2m1fn"]),
    ("DT_FLOAT4_E1M2", 41, 4, &[]),
    ("DT_HIFLOAT4", 42, 4, &[]),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DataType(usize);

impl DataType {
    pub const UNDEFINED: Self = Self(0);

    /// Reads GE's spelling, in any letter case, or TVM's.
    pub fn parse(field: &str, text: &str) -> Result<Self, Invalid> {
        let upper = text.trim().to_ascii_uppercase();
        let spelling = match upper.as_str() {
            "DT_FLOAT32" => "DT_FLOAT",
            "DT_BF16" => "DT_BFLOAT16",
            "RESERVED" => "DT_UNDEFINED",
            other => other,
        };
        let found = TYPES.iter().position(|row| row.0 == spelling).map(Self);
        found
            .or_else(|| Self::of_tvm(&upper.to_ascii_lowercase()))
            .ok_or_else(|| {
                let known = "such as DT_FLOAT, DT_FLOAT16, DT_BFLOAT16, DT_INT8 or DT_INT32";
                Invalid::new(
                    field,
                    format!("{} is not a data type; use one {known}", excerpt(text)),
                )
            })
    }

    pub fn of_tvm(name: &str) -> Option<Self> {
        TYPES.iter().position(|row| row.3.contains(&name)).map(Self)
    }

    pub fn spelling(self) -> &'static str {
        TYPES[self.0].0
    }

    /// The spelling, unless the type is undefined.
    pub fn defined_spelling(self) -> Option<&'static str> {
        (self != Self::UNDEFINED).then(|| self.spelling())
    }

    /// The number in a descriptor's `dtype` field.
    pub fn proto_number(self) -> i32 {
        self.0 as i32
    }

    /// The number in an attribute.
    pub fn cpp_number(self) -> i64 {
        TYPES[self.0].1
    }

    pub fn bits(self) -> Option<u32> {
        (self != Self::UNDEFINED).then_some(TYPES[self.0].2)
    }

    /// C0, the elements in the innermost block of a blocked format. It is a table per chip; this is GE's reference one.
    pub fn block(self) -> i64 {
        match self.spelling() {
            "DT_INT8" | "DT_UINT8" => 32,
            "DT_INT4" => 64,
            "DT_INT2" | "DT_UINT2" => 128,
            "DT_UINT1" => 256,
            _ => 16,
        }
    }
}
