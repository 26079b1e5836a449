//! Tensor formats: what the dimensions mean, and which TVM layouts order elements in the same way.

use std::fmt;

use super::{
    DataType,
    extent::{CUBE, UNKNOWN, UNKNOWN_RANK},
    format_names::{self, SPELLINGS},
};
use crate::model::{Invalid, excerpt};

/// The formats without blocks. Each letter of the name is one dimension.
const PLAIN_FORMATS: [&str; 11] = [
    "NCHW", "NHWC", "HWCN", "CHWN", "NCDHW", "NDHWC", "DHWCN", "DHWNC", "NC", "CN", "NCL",
];
/// The largest code of a block size that the four bits in a format's number can hold.
const MAX_BLOCK_CODE: u8 = 15;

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
        format_names::number_of(name).map(Self::numbered)
    }

    /// Reads the number that `format_for_int` holds.
    pub fn of_number(number: i64) -> Option<Self> {
        let format = Self {
            primary: number as u8,
            groups: (number >> 8) as u16,
            block_code: (number >> 24) as u8 & MAX_BLOCK_CODE,
        };
        let is_known = usize::from(format.primary) < SPELLINGS.len();
        (is_known && format.number() == number).then_some(format)
    }

    /// Reads `NAME`, `NAME:GROUPS` or a format's number.
    pub fn parse(field: &str, text: &str) -> Result<Self, Invalid> {
        Self::of_text(text).ok_or_else(|| {
            let known = "such as ND, NCHW, NHWC, HWCN, NC1HWC0, FRACTAL_Z or FRACTAL_NZ";
            let cause = format!("{} is not a format; use one {known}", excerpt(text));
            Invalid::new(field, cause)
        })
    }

    /// What `parse` reads, for a caller to whom an unknown format is no error.
    pub fn of_text(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Ok(number) = text.parse() {
            return Self::of_number(number);
        }
        if let Some(format) = Self::named(text) {
            return Some(format);
        }
        let (name, groups) = text.rsplit_once(':')?;
        Some(Self {
            groups: groups.parse().ok()?,
            ..Self::named(name)?
        })
    }

    /// The format that orders elements as a TVM layout does, if there is one and the shape fits it.
    pub fn of_tvm(layout: &str, shape: &[i64], dtype: DataType) -> Option<Self> {
        match layout {
            "" => Some(Self::ND),
            "NCHW" | "NHWC" | "HWCN" | "NCDHW" | "NDHWC" | "OIHW" | "OHWI" | "HWIO" => {
                Self::named(layout).filter(|_| layout.len() == shape.len())
            }
            _ => Self::of_blocked_tvm(layout, shape, dtype),
        }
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
        Self::NC1HWC0.with_block(block).ok()
    }

    /// The same format with a chosen C0, or why it cannot have that one.
    pub fn with_block(self, block: i64) -> Result<Self, String> {
        if !self.has_blocks() {
            return Err(format!(
                "{self} has no blocks; choose a format such as NC1HWC0 or FRACTAL_NZ"
            ));
        }
        if let Some(fixed) = self.fixed_block().filter(|fixed| *fixed != block) {
            return Err(format!("is {block}, but this {self} has a C0 of {fixed}"));
        }
        let Some(block_code) = (1..=MAX_BLOCK_CODE).find(|code| block_of(*code) == block) else {
            let largest = block_of(MAX_BLOCK_CODE);
            return Err(format!(
                "{block} is not a power of two from 1 to {largest}, so GE cannot record it"
            ));
        };
        Ok(Self { block_code, ..self })
    }

    /// The same format with the C0 that a stored shape ends in, if the shape can be in this format.
    pub fn fitted_to(self, shape: &[i64], dtype: DataType) -> Option<Self> {
        let Some(&innermost) = shape.last() else {
            return Some(self);
        };
        if !self.has_blocks() || shape == UNKNOWN_RANK {
            return Some(self);
        }
        let has_rank = self.rank().is_none_or(|rank| rank == shape.len());
        // The smallest blocked tensor has two dimensions that count blocks, and two within a block.
        if !has_rank || shape.len() < 4 {
            return None;
        }
        if innermost == UNKNOWN || innermost == self.block(dtype) {
            return Some(self);
        }
        self.with_block(innermost).ok()
    }

    /// How many elements the innermost block has. GE calls this C0.
    pub(super) fn block(self, dtype: DataType) -> i64 {
        self.fixed_block().unwrap_or(dtype.block())
    }

    /// The C0 that holds whatever the element type. The name wins over a chosen one, as in GE.
    fn fixed_block(self) -> Option<i64> {
        match self.name() {
            "FRACTAL_NZ_C0_2" => Some(2),
            // FRACTAL_Z_C04 is not here: it pads the channels to 4, but has the usual blocks.
            "FRACTAL_NZ_C0_4" | "NC1HWC0_C04" => Some(4),
            "FRACTAL_NZ_C0_8" => Some(8),
            "FRACTAL_NZ_C0_16" | "FRACTAL_ZN_LSTM" => Some(CUBE),
            "FRACTAL_NZ_C0_32" => Some(32),
            _ => self.chosen_block(),
        }
    }

    pub(super) fn chosen_block(self) -> Option<i64> {
        (self.block_code != 0).then(|| block_of(self.block_code))
    }

    pub(super) fn has_blocks(self) -> bool {
        let name = self.name();
        name.contains("C0") || name.starts_with("FRACTAL")
    }

    /// Whether the two differ in nothing but a chosen C0.
    pub(super) fn is_spelt_as(self, other: Self) -> bool {
        self.primary == other.primary && self.groups == other.groups
    }

    /// The spelling without the group count.
    pub fn name(self) -> &'static str {
        SPELLINGS[usize::from(self.primary)]
    }

    /// The groups of a grouped convolution's kernel. Any other tensor is one group.
    pub(super) fn groups(self) -> i64 {
        i64::from(self.groups.max(1))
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

fn block_of(code: u8) -> i64 {
    1 << (code - 1)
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
            ("FORMAT_NHWC", 1),
            ("format_c1hwncoc0", 25),
            ("FORMAT_RESERVED", 40),
            ("FORMAT_HASHTABLE_LOOKUP_KEYS", 21),
            ("FORMAT_FRACTAL_ZZ", 28),
            ("ge::FORMAT_ND", 2),
            ("ge::FORMAT_FRACTAL_Z:4", 4 + (4 << 8)),
            ("Format.FORMAT_ND", 2),
            ("ACL_FORMAT_FRACTAL_NZ", 29),
            ("ACL_FRACTAL_Z_3D", 33),
            ("hwio", 16),
            ("29", 29),
            ("67108867", 67_108_867),
        ] {
            assert_eq!(parse(spelling).number(), number, "{spelling}");
        }
        assert_eq!(parse("fractal_z:4").to_string(), "FRACTAL_Z:4");
        for text in ["FORMAT_", "55", "-1", "268435459", "3:4", "FRACTAL_Z:65536"] {
            assert_eq!(TensorFormat::of_text(text), None, "{text}");
        }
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
