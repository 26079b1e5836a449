//! The names of tensor formats: Graph Engine's (GE's) spellings, and the others that users meet.

use super::without_prefixes;

/// A spelling's index is its number in GE. GE has no spelling for 28.
pub const SPELLINGS: [&str; 55] = [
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

/// What C++, GE's Python package and AscendCL put before a name, in order.
const PREFIXES: [&str; 4] = ["GE::", "FORMAT.", "ACL_", "FORMAT_"];

/// The names that differ from GE's spelling by more than a prefix, with their numbers.
const OTHER_NAMES: [(&str, u8); 12] = [
    ("RESERVED", 40),
    ("UNDEFINED", 40),
    // GE's C++ enum.
    ("FRACTAL_DECONV_SP_STRIDE8_TRANS", 15),
    ("HASHTABLE_LOOKUP_LOOKUPS", 20),
    ("HASHTABLE_LOOKUP_KEYS", 21),
    ("HASHTABLE_LOOKUP_VALUE", 22),
    ("HASHTABLE_LOOKUP_OUTPUT", 23),
    ("HASHTABLE_LOOKUP_HITS", 24),
    ("FRACTAL_ZZ", 28),
    // TVM's kernel layouts, in which O is N and I is C.
    ("OIHW", 0),
    ("OHWI", 1),
    ("HWIO", 16),
];

/// The number of the format that has this name, in any letter case.
pub fn number_of(name: &str) -> Option<u8> {
    let name = without_prefixes(name, &PREFIXES);
    if let Some((_, number)) = OTHER_NAMES.iter().find(|(other, _)| *other == name) {
        return Some(*number);
    }
    let is_named = |spelling: &str| spelling.eq_ignore_ascii_case(&name);
    let index = SPELLINGS.into_iter().position(is_named)?;
    Some(index as u8)
}
