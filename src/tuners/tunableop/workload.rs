//! What a TunableOp key says about its workload.
//!
//! A key is `[op, params]`, as in `["GemmTunableOp_Half_TN", "tn_4096_1_4096"]`. The params are
//! `TRANSPOSES_m_n_k`, and go on with `_B_size` if the GEMM is batched.

use crate::model::{Invalid, Tensor, Workload};

pub const TUNER: &str = "tunableop";
/// Every op's name has this, and then the names of its types.
pub const OP_MARK: &str = "TunableOp_";
/// A tensor's size where the params have `*`.
const ANY_SIZE: i64 = -1;
/// PyTorch's name for each type, and tunedb's. A name comes before any that is a start of it.
const DTYPES: [(&str, &str); 8] = [
    ("Half", "float16"),
    ("BFloat16", "bfloat16"),
    ("float", "float32"),
    ("double", "float64"),
    ("Float8_e4m3fnuz", "float8_e4m3fnuz"),
    ("Float8_e4m3fn", "float8_e4m3fn"),
    ("Float8_e5m2fnuz", "float8_e5m2fnuz"),
    ("Float8_e5m2", "float8_e5m2"),
];

pub fn describe(workload: Workload) -> Result<Workload, Invalid> {
    let key = serde_json::from_str::<(String, String)>(workload.key.json());
    let tensors = key.ok().and_then(|(op, params)| operands(&op, &params));
    match tensors {
        Some(tensors) => workload.with_tensors(tensors),
        None => Ok(workload),
    }
}

/// A GEMM's operands, as the BLAS call has them: A is m by k and B is k by n, after transposing.
fn operands(op: &str, params: &str) -> Option<Vec<Tensor>> {
    let (_, type_names) = op.split_once(OP_MARK)?;
    let dtypes = leading_dtypes(type_names);
    let params: Vec<&str> = params.split('_').collect();
    let [_transposes, m, n, k, ref rest @ ..] = params[..] else {
        return None;
    };
    let batch = match rest {
        ["B", size, ..] => Some(*size),
        _ => None,
    };

    let mut tensors = Vec::new();
    for (name, sizes) in [("A", [m, k]), ("B", [k, n]), ("C", [m, n])] {
        // An op names one type for all its operands, or one for each.
        let dtype = match dtypes[..] {
            [only] => only,
            _ => dtypes.get(tensors.len()).copied().unwrap_or_default(),
        };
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

fn leading_dtypes(mut names: &str) -> Vec<&'static str> {
    let mut dtypes = Vec::new();
    while let Some((name, dtype)) = DTYPES.iter().find(|(name, _)| names.starts_with(name)) {
        names = names[name.len()..].trim_start_matches('_');
        dtypes.push(*dtype);
    }
    dtypes
}

fn parse_size(text: &str) -> Option<i64> {
    match text {
        "*" => Some(ANY_SIZE),
        digits => digits.parse().ok(),
    }
}
