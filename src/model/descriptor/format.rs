//! Tensor formats: what the dimensions mean, and which TVM layouts order elements in the same way.

use std::fmt;

use super::DataType;
use crate::model::{Invalid, excerpt};

/// A spelling's index is its number in Graph Engine (GE). GE has no spelling for 28.
const SPELLINGS: [&str; 55] = [
    "NCHW",
    "NHWC",
    "ND",
    "NC1HWC0",
    "FRACTAL_Z",
    "NC1C0HWPAD",
    "NHWC1C0",
    "FSR_NCHW",
    "FRACTAL_DECONV",
    "C1HWNC0",
    "FRACTAL_DECONV_TRANSPOSE",
    "FRACTAL_DECONV_SP_STRIDE_TRANS",
    "NC1HWC0_C04",
    "FRACTAL_Z_C04",
    "CHWN",
    "DECONV_SP_STRIDE8_TRANS",
    "HWCN",
    "NC1KHKWHWC0",
    "BN_WEIGHT",
    "FILTER_HWCK",
    "LOOKUP_LOOKUPS",
    "LOOKUP_KEYS",
    "LOOKUP_VALUE",
    "LOOKUP_OUTPUT",
    "LOOKUP_HITS",
    "C1HWNCoC0",
    "MD",
    "NDHWC",
    "RESERVED",
    "FRACTAL_NZ",
    "NCDHW",
    "DHWCN",
    "NDC1HWC0",
    "FRACTAL_Z_3D",
    "CN",
    "NC",
    "DHWNC",
    "FRACTAL_Z_3D_TRANSPOSE",
    "FRACTAL_ZN_LSTM",
    "FRACTAL_Z_G",
    "FORMAT_RESERVED",
    "ALL",
    "NULL",
    "ND_RNN_BIAS",
    "FRACTAL_ZN_RNN",
    "NYUV",
    "NYUV_A",
    "NCL",
    "FRACTAL_Z_WINO",
    "C1HWC0",
    "FRACTAL_NZ_C0_16",
    "FRACTAL_NZ_C0_32",
    "FRACTAL_NZ_C0_2",
    "FRACTAL_NZ_C0_4",
    "FRACTAL_NZ_C0_8",
];
/// The formats without blocks. Each letter of the name is one dimension.
const PLAIN_FORMATS: [&str; 11] = [
    "NCHW", "NHWC", "HWCN", "CHWN", "NCDHW", "NDHWC", "DHWCN", "DHWNC", "NC", "CN", "NCL",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TensorFormat {
    /// The index of its spelling.
    primary: u8,
    /// The group count, or 0.
    groups: u16,
    /// If it is not 0, the innermost block has 2^(code - 1) elements, whatever their type.
    block_code: u8,
}

impl TensorFormat {
    pub const NCHW: Self = Self::numbered(0);
    pub const ND: Self = Self::numbered(2);
    const NC1HWC0: Self = Self::numbered(3);
    const NC1HWC0_C04: Self = Self::numbered(12);
    /// What GE itself makes of a format that it does not know.
    pub const RESERVED: Self = Self::numbered(40);

    const fn numbered(primary: u8) -> Self {
        Self {
            primary,
            groups: 0,
            block_code: 0,
        }
    }

    fn named(name: &str) -> Option<Self> {
        let is_named = |spelling: &str| spelling.eq_ignore_ascii_case(name);
        if is_named("RESERVED") || is_named("UNDEFINED") {
            return Some(Self::RESERVED);
        }
        let index = SPELLINGS.into_iter().position(is_named)?;
        Some(Self::numbered(index as u8))
    }

    /// Reads `NAME` or `NAME:GROUPS`, in any letter case.
    pub fn parse(field: &str, text: &str) -> Result<Self, Invalid> {
        let trimmed = text.trim();
        let (name, groups) = trimmed.split_once(':').unwrap_or((trimmed, "0"));
        if let Some(format) = Self::named(name)
            && let Ok(groups) = groups.parse()
        {
            return Ok(Self { groups, ..format });
        }
        let known = "such as ND, NCHW, NHWC, HWCN, NC1HWC0, FRACTAL_Z or FRACTAL_NZ";
        let cause = format!("{} is not a format; use one {known}", excerpt(text));
        Err(Invalid::new(field, cause))
    }

    /// The format that orders elements as a TVM layout does, if there is one and the shape fits it.
    pub(super) fn of_tvm(layout: &str, shape: &[i64], dtype: DataType) -> Option<Self> {
        let name = match layout {
            "" => return Some(Self::ND),
            "NCHW" | "NHWC" | "HWCN" | "NCDHW" | "NDHWC" => layout,
            "OIHW" => "NCHW",
            "OHWI" => "NHWC",
            "HWIO" => "HWCN",
            _ => return Self::of_blocked_tvm(layout, shape, dtype),
        };
        if name.len() != shape.len() {
            return None;
        }
        Self::named(name)
    }

    /// Reads a layout such as `NCHW16c`, whose fifth dimension is a block of 16 channels.
    fn of_blocked_tvm(layout: &str, shape: &[i64], dtype: DataType) -> Option<Self> {
        let digits = layout.strip_prefix("NCHW")?.strip_suffix('c')?;
        let block: i64 = digits.parse().ok()?;
        if shape.len() != 5 || shape[4] != block {
            return None;
        }
        if block == 4 {
            return Some(Self::NC1HWC0_C04);
        }
        if block == dtype.block() {
            return Some(Self::NC1HWC0);
        }
        let block_code = (1..16).find(|code| 1 << (code - 1) == block)?;
        Some(Self {
            block_code,
            ..Self::NC1HWC0
        })
    }

    /// The spelling without the group count.
    pub fn name(self) -> &'static str {
        SPELLINGS[usize::from(self.primary)]
    }

    pub(super) fn is_grouped(self) -> bool {
        self.groups > 1
    }

    /// The number that `format_for_int` holds.
    pub fn number(self) -> i64 {
        i64::from(self.primary) | i64::from(self.groups) << 8 | i64::from(self.block_code) << 24
    }

    /// A letter for each dimension, if the format is one without blocks.
    pub fn axes(self) -> Option<&'static str> {
        let name = self.name();
        PLAIN_FORMATS.contains(&name).then_some(name)
    }

    /// The number of dimensions, if the format fixes it.
    pub fn rank(self) -> Option<usize> {
        match self.name() {
            "FRACTAL_Z" | "FRACTAL_Z_3D" => Some(4),
            "NC1HWC0" | "NC1HWC0_C04" => Some(5),
            "NDC1HWC0" => Some(6),
            _ => self.axes().map(str::len),
        }
    }
}

impl fmt::Display for TensorFormat {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.groups {
            0 => formatter.write_str(self.name()),
            groups => write!(formatter, "{}:{groups}", self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_have_ges_numbers() {
        let parse = |text| TensorFormat::parse("format", text).unwrap();
        for (spelling, number) in [
            ("nchw", 0),
            ("HWCN", 16),
            ("C1HWNCoC0", 25),
            ("FRACTAL_NZ", 29),
            ("RESERVED", 40),
            ("NCL", 47),
            ("FRACTAL_NZ_C0_8", 54),
            ("FRACTAL_Z:4", 4 + (4 << 8)),
        ] {
            assert_eq!(parse(spelling).number(), number, "{spelling}");
        }
        assert_eq!(parse("fractal_z:4").to_string(), "FRACTAL_Z:4");
    }

    #[test]
    fn a_tvm_layout_pairs_only_with_its_own_element_order() {
        let number = |layout, shape: &[i64], dtype| {
            let dtype = DataType::of_tvm(dtype).unwrap();
            TensorFormat::of_tvm(layout, shape, dtype).map(TensorFormat::number)
        };
        assert_eq!(number("HWIO", &[3, 3, 8, 8], "float32"), Some(16));
        assert_eq!(number("NCHW16c", &[1, 2, 7, 7, 16], "float32"), Some(3));
        assert_eq!(number("NCHW32c", &[1, 2, 7, 7, 32], "int8"), Some(3));
        assert_eq!(number("NCHW4c", &[1, 2, 7, 7, 4], "int8"), Some(12));
        assert_eq!(
            number("NCHW8c", &[1, 2, 7, 7, 8], "float32"),
            Some(67_108_867)
        );
        assert_eq!(number("NCHW3c", &[1, 1, 7, 7, 3], "float32"), None);
        assert_eq!(number("NCHW16c", &[1, 32, 7, 7], "float32"), None);
        assert_eq!(number("NCHW1n16c", &[1, 2, 7, 7, 1, 16], "int8"), None);
        assert_eq!(number("IOHW", &[8, 8, 3, 3], "float32"), None);
        assert_eq!(number("NCHW", &[8, 8], "float32"), None);
    }
}
