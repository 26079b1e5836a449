//! The element types of Graph Engine (GE), with both of its numberings and with TVM's names.

use super::without_prefixes;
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

/// What C++, GE's Python package, PyTorch, AscendCL and the API put before a name, in order.
const PREFIXES: [&str; 6] = ["GE::", "DATATYPE.", "TORCH.", "ACL_", "DATA_TYPE_", "DT_"];

/// An index into the table of types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DataType(usize);

impl DataType {
    pub const UNDEFINED: Self = Self(0);

    /// Reads any of a type's usual names, in any letter case.
    pub fn parse(field: &str, text: &str) -> Result<Self, Invalid> {
        Self::of_text(text).ok_or_else(|| {
            let known = "such as DT_FLOAT, DT_FLOAT16, DT_BFLOAT16, DT_INT8 or DT_INT32";
            let advice = match text.trim().parse::<i64>() {
                Ok(_) => "GE numbers types in two ways, so use a name",
                Err(_) => "use one",
            };
            let cause = format!("{} is not a data type; {advice} {known}", excerpt(text));
            Invalid::new(field, cause)
        })
    }

    /// What `parse` reads, for a caller to whom an unknown type is no error.
    pub fn of_text(text: &str) -> Option<Self> {
        // TVM's `uint1` is a bool and GE's is one bit, so the text is first tried as it stands.
        if let Some(dtype) = Self::of_ge_or_tvm(text) {
            return Some(dtype);
        }
        let name = without_prefixes(text.trim(), &PREFIXES);
        let name = match name.as_str() {
            "UNSPECIFIED" => "UNDEFINED",
            "HALF" | "FP16" => "FLOAT16",
            "FP32" => "FLOAT",
            "FP64" => "DOUBLE",
            other => other,
        };
        Self::of_ge_or_tvm(&format!("DT_{name}")).or_else(|| Self::of_ge_or_tvm(name))
    }

    /// Reads a spelling that GE or TVM itself reads, in any letter case.
    pub(super) fn of_ge_or_tvm(text: &str) -> Option<Self> {
        let upper = text.trim().to_ascii_uppercase();
        let spelling = match upper.as_str() {
            "DT_FLOAT32" => "DT_FLOAT",
            "DT_BF16" => "DT_BFLOAT16",
            "RESERVED" => "DT_UNDEFINED",
            other => other,
        };
        let index = TYPES.iter().position(|row| row.spelling == spelling);
        index
            .map(Self)
            .or_else(|| Self::of_tvm(&upper.to_ascii_lowercase()))
    }

    /// Reads a descriptor's `dtype` field.
    pub fn of_proto_number(number: i32) -> Option<Self> {
        let index = usize::try_from(number).ok()?;
        (index < TYPES.len()).then_some(Self(index))
    }

    /// Reads the attribute with which a descriptor overrides its `dtype` field.
    ///
    /// It can name only a few types. They have their C++ numbers, except for DT_DUAL.
    pub fn of_override(number: i64) -> Option<Self> {
        match number {
            13 => Self::of_ge_or_tvm("DT_DUAL"),
            14..=22 | 33 => {
                let index = TYPES.iter().position(|row| row.cpp_number == number);
                index.map(Self)
            }
            _ => None,
        }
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

    /// The name that tuners use: TVM's if it has one, or else GE's. An undefined type has none.
    pub fn tuner_spelling(self) -> Option<&'static str> {
        let tvm_name = TYPES[self.0].tvm_names.first().copied();
        tvm_name.or(self.defined_spelling())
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

    /// How many elements the innermost block has, unless the format says. GE calls this C0.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_is_read_under_each_of_its_names() {
        for (names, spelling) in [
            (
                "DATA_TYPE_FLOAT16 data_type_float16 dt_float16",
                "DT_FLOAT16",
            ),
            (
                "ge::DT_FLOAT16 DataType.DT_FLOAT16 ACL_FLOAT16",
                "DT_FLOAT16",
            ),
            ("FLOAT16 fp16 half torch.float16 torch.half", "DT_FLOAT16"),
            ("float float32 fp32 DT_FLOAT32 ACL_FLOAT", "DT_FLOAT"),
            ("double fp64 torch.float64", "DT_DOUBLE"),
            ("bf16 DATA_TYPE_BF16 ACL_BF16 bfloat16", "DT_BFLOAT16"),
            ("complex64", "DT_COMPLEX64"),
            ("DATA_TYPE_UNSPECIFIED ACL_DT_UNDEFINED", "DT_UNDEFINED"),
            ("uint1 bool", "DT_BOOL"),
            ("DT_UINT1 DATA_TYPE_UINT1 ACL_UINT1", "DT_UINT1"),
        ] {
            for name in names.split(' ') {
                let dtype = DataType::parse("dtype", name).unwrap();
                assert_eq!(dtype.spelling(), spelling, "{name}");
            }
        }
    }

    #[test]
    fn a_name_that_could_mean_two_types_is_refused() {
        for name in ["int", "fp8", "DT_", "float32x4"] {
            assert_eq!(DataType::of_text(name), None, "{name}");
        }
        let error = DataType::parse("dtype", "1").unwrap_err();
        assert!(error.cause.contains("two ways"), "{error}");
    }
}
