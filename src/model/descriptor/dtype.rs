//! The element types of Graph Engine (GE), with both of its numberings and with TVM's names.

use crate::model::{Invalid, excerpt};

struct TypeRow {
    spelling: &'static str,
    cpp_number: i64,
    bits: u32,
    tvm_names: &'static [&'static str],
}

const fn row(
    spelling: &'static str,
    cpp_number: i64,
    bits: u32,
    tvm_names: &'static [&'static str],
) -> TypeRow {
    TypeRow {
        spelling,
        cpp_number,
        bits,
        tvm_names,
    }
}

/// A row's index is its type's number in the proto.
const TYPES: [TypeRow; 42] = [
    row("DT_UNDEFINED", 28, 0, &[]),
    row("DT_FLOAT", 0, 32, &["float32"]),
    row("DT_FLOAT16", 1, 16, &["float16"]),
    row("DT_INT8", 2, 8, &["int8"]),
    row("DT_UINT8", 4, 8, &["uint8"]),
    row("DT_INT16", 6, 16, &["int16"]),
    row("DT_UINT16", 7, 16, &["uint16"]),
    row("DT_INT32", 3, 32, &["int32"]),
    row("DT_INT64", 9, 64, &["int64"]),
    row("DT_UINT32", 8, 32, &["uint32"]),
    row("DT_UINT64", 10, 64, &["uint64"]),
    row("DT_BOOL", 12, 8, &["bool", "uint1"]),
    row("DT_DOUBLE", 11, 64, &["float64"]),
    row("DT_STRING", 13, 128, &[]),
    row("DT_DUAL_SUB_INT8", 14, 8, &[]),
    row("DT_DUAL_SUB_UINT8", 15, 8, &[]),
    row("DT_COMPLEX64", 16, 64, &[]),
    row("DT_COMPLEX128", 17, 128, &[]),
    row("DT_QINT8", 18, 8, &[]),
    row("DT_QINT16", 19, 16, &[]),
    row("DT_QINT32", 20, 32, &[]),
    row("DT_QUINT8", 21, 8, &[]),
    row("DT_QUINT16", 22, 16, &[]),
    row("DT_RESOURCE", 23, 64, &[]),
    row("DT_STRING_REF", 24, 128, &[]),
    row("DT_DUAL", 25, 40, &[]),
    row("DT_VARIANT", 26, 64, &[]),
    row("DT_BFLOAT16", 27, 16, &["bfloat16"]),
    row("DT_INT4", 29, 4, &["int4"]),
    row("DT_UINT1", 30, 1, &[]),
    row("DT_INT2", 31, 2, &["int2"]),
    row("DT_UINT2", 32, 2, &["uint2"]),
    row("DT_COMPLEX32", 33, 32, &[]),
    row("DT_HIFLOAT8", 34, 8, &[]),
    row("DT_FLOAT8_E5M2", 35, 8, &["float8_e5m2", "e5m2_float8"]),
    row("DT_FLOAT8_E4M3FN", 36, 8, &["float8_e4m3fn", "e4m3_float8"]),
    row("DT_FLOAT8_E8M0", 37, 8, &["float8_e8m0fnu"]),
    row("DT_FLOAT6_E3M2", 38, 6, &["float6_e3m2fn"]),
    row("DT_FLOAT6_E2M3", 39, 6, &["float6_e2m3fn"]),
    row("DT_FLOAT4_E2M1", 40, 4, &["float4_e2m1fn"]),
    row("DT_FLOAT4_E1M2", 41, 4, &[]),
    row("DT_HIFLOAT4", 42, 4, &[]),
];

/// An index into the table of types.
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
        if let Some(index) = TYPES.iter().position(|row| row.spelling == spelling) {
            return Ok(Self(index));
        }
        Self::of_tvm(&upper.to_ascii_lowercase()).ok_or_else(|| {
            let known = "such as DT_FLOAT, DT_FLOAT16, DT_BFLOAT16, DT_INT8 or DT_INT32";
            let cause = format!("{} is not a data type; use one {known}", excerpt(text));
            Invalid::new(field, cause)
        })
    }

    pub(super) fn of_tvm(name: &str) -> Option<Self> {
        let index = TYPES.iter().position(|row| row.tvm_names.contains(&name))?;
        Some(Self(index))
    }

    pub fn spelling(self) -> &'static str {
        TYPES[self.0].spelling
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
        TYPES[self.0].cpp_number
    }

    pub fn bits(self) -> Option<u32> {
        (self != Self::UNDEFINED).then_some(TYPES[self.0].bits)
    }

    /// How many elements the innermost block of a blocked format has. GE calls this C0.
    ///
    /// Each chip has its own table of these. This one is GE's reference table.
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
