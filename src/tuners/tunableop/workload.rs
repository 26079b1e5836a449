//! What a TunableOp key says about its workload.
//!
//! A key is `[op, params]`, as in `["GemmTunableOp_Half_TN", "tn_4096_1_4096"]`. The params are
//! `TRANSPOSES_m_n_k`, and go on with `_B_size` if the GEMM is batched.

use crate::{
    model::{Invalid, Tensor, Workload},
    text::{FormatError, lenient_json::parse},
};

pub const TUNER: &str = "tunableop";
/// Every op's name has this, and then the names of its types.
pub const OP_MARK: &str = "TunableOp_";
/// A tensor's size where the params have `*`.
const ANY_SIZE: i64 = -1;
/// PyTorch's name for each type, and tunedb's.
const DTYPES: [(&str, &str); 16] = [
    ("Half", "float16"),
    ("BFloat16", "bfloat16"),
    ("float", "float32"),
    // These two are faster ways to multiply operands that are stored as floats.
    ("tf32", "float32"),
    ("bfx9", "float32"),
    ("double", "float64"),
    ("c10::complex<float>", "complex64"),
    ("c10::complex<double>", "complex128"),
    ("Float8_e4m3fn", "float8_e4m3fn"),
    ("Float8_e4m3fnuz", "float8_e4m3fnuz"),
    ("Float8_e5m2", "float8_e5m2"),
    ("Float8_e5m2fnuz", "float8_e5m2fnuz"),
    ("Float8_e5m3fnu", "float8_e5m3fnu"),
    ("Float8_e8m0fnu", "float8_e8m0fnu"),
    // A byte holds two, but the BLAS call's sizes count single numbers.
    ("Float4_e2m1fn_x2", "float4_e2m1fn"),
    // PyTorch's word for a type that it has no name for.
    ("unknown", ""),
];

pub fn op_and_params(workload: &Workload) -> Result<(String, String), FormatError> {
    parse("key, which must be [op, params]", workload.key.json())
}

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let key = op_and_params(&workload);
    let tensors = key.ok().and_then(|(op, params)| operands(&op, &params));
    match tensors {
        Some(tensors) => workload.with_tensors(tensors),
        None => Ok(workload),
    }
}

/// A GEMM's operands, as the BLAS call has them: A is m by k and B is k by n, after transposing.
fn operands(op: &str, params: &str) -> Option<Vec<Tensor>> {
    let (_, type_names) = op.split_once(OP_MARK)?;
    let dtypes = operand_dtypes(type_names);
    let params: Vec<&str> = params.split('_').collect();
    let [_transposes, m, n, k, ref rest @ ..] = params[..] else {
        return None;
    };
    let batch = match rest {
        ["B", size, ..] => Some(*size),
        _ => None,
    };

    let mut tensors = Vec::new();
    let operands = [("A", [m, k]), ("B", [k, n]), ("C", [m, n])];
    for ((name, sizes), dtype) in operands.into_iter().zip(dtypes) {
        let shape = batch.into_iter().chain(sizes).map(parse_size);
        tensors.push(Tensor {
            name: name.into(),
            shape: shape.collect::<Option<_>>()?,
            dtype: dtype.into(),
            layout: String::new(),
        });
    }
    Some(tensors)
}

/// The types of A, B and C. An op names one type for all, or one for each, and then its transposes.
///
/// From a name that is not known on they are empty, since it is not clear where that name ends.
fn operand_dtypes(mut names: &str) -> [&'static str; 3] {
    if let Some(only) = only_dtype(names) {
        return [only; 3];
    }
    let mut dtypes = [""; 3];
    for dtype in &mut dtypes {
        if let Some(split) = split_first_dtype(names) {
            (*dtype, names) = split;
        }
    }
    dtypes
}

/// The type in a text such as `Half_TN`, which names just one.
fn only_dtype(names: &str) -> Option<&'static str> {
    let (dtype, rest) = split_first_dtype(names)?;
    (!rest.contains('_')).then_some(dtype)
}

/// The type that `names` starts with, and the names after it.
fn split_first_dtype(names: &str) -> Option<(&'static str, &str)> {
    DTYPES.iter().find_map(|(name, dtype)| {
        let rest = match names.strip_prefix(name)? {
            "" => "",
            more => more.strip_prefix('_')?,
        };
        Some((*dtype, rest))
    })
}

fn parse_size(text: &str) -> Option<i64> {
    match text {
        "*" => Some(ANY_SIZE),
        digits => digits.parse().ok(),
    }
}
