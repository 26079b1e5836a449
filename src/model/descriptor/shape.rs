//! The storage shape that a format gives an origin shape, and its size.
//!
//! GE hands back a shape that it cannot convert unchanged. Here that is an error.

use super::{DataType, TensorFormat};
use crate::model::Invalid;

const MAX_RANK: usize = 64;
pub const UNKNOWN: i64 = -1;
pub const UNKNOWN_RANK: [i64; 1] = [-2];
/// The side of a fractal block that does not depend on the element type.
const CUBE: i64 = 16;

fn wrong(cause: String) -> Invalid {
    Invalid::new("origin_shape", cause)
}

fn overflow() -> Invalid {
    wrong(format!(
        "is too large: its size overflows {} (a 64-bit integer)",
        i64::MAX
    ))
}

fn check_rank(shape: &[i64], format: TensorFormat) -> Result<(), Invalid> {
    match format.rank() {
        Some(rank) if rank != shape.len() => Err(wrong(format!(
            "{shape:?} has rank {}, but {format} needs rank {rank}",
            shape.len()
        ))),
        _ => Ok(()),
    }
}

fn blocks(extent: i64, block: i64) -> i64 {
    if extent == UNKNOWN {
        UNKNOWN
    } else {
        extent / block + i64::from(extent % block != 0)
    }
}

fn product(extents: &[i64]) -> Result<i64, Invalid> {
    if extents.iter().any(|extent| *extent < 0) {
        return Ok(UNKNOWN);
    }
    if extents.contains(&0) {
        return Ok(0);
    }
    extents
        .iter()
        .try_fold(1_i64, |product, extent| product.checked_mul(*extent))
        .ok_or_else(overflow)
}

pub fn storage_shape(
    shape: &[i64],
    origin: TensorFormat,
    format: TensorFormat,
    dtype: DataType,
) -> Result<Vec<i64>, Invalid> {
    Invalid::check_limit("origin_shape", shape.len(), MAX_RANK, "dimensions")?;
    if shape.is_empty() || shape == UNKNOWN_RANK {
        return Ok(shape.into());
    }
    if let Some(extent) = shape.iter().find(|extent| **extent < UNKNOWN) {
        return Err(wrong(format!(
            "has the extent {extent}; use -1 for an unknown one, or -2 alone for any rank"
        )));
    }
    check_rank(shape, origin)?;
    if format == origin
        || format == TensorFormat::ND
        || (origin == TensorFormat::ND && format.axes().is_some())
    {
        check_rank(shape, format)?;
        return Ok(shape.into());
    }

    let no_rule = || {
        Invalid::new(
            "format",
            format!("there is no rule for storing {origin} as {format}"),
        )
    };
    // GE does not convert from CHWN, so any answer here would differ from what it stores.
    let convertible =
        origin == TensorFormat::ND || origin.axes().is_some_and(|axes| axes != "CHWN");
    if !convertible || format.is_grouped() {
        return Err(no_rule());
    }
    let c0 = dtype.block();
    match (format.name(), shape) {
        ("FRACTAL_NZ", [m]) => return Ok(vec![1, blocks(*m, CUBE), CUBE, c0]),
        ("FRACTAL_NZ", [batch @ .., m, k]) => {
            return Ok([batch, &[blocks(*k, c0), blocks(*m, CUBE), CUBE, c0]].concat());
        }
        ("FRACTAL_Z", [k, m]) => return Ok(vec![blocks(*k, c0), blocks(*m, CUBE), CUBE, c0]),
        _ => {}
    }

    let axes = origin.axes().unwrap_or("NCHW");
    let extent = |axis: char| {
        axes.find(axis)
            .and_then(|position| shape.get(position))
            .copied()
            .unwrap_or(1)
    };
    let [n, c, d, h, w] = ['N', 'C', 'D', 'H', 'W'].map(extent);
    let c1 = blocks(c, c0);
    let stored = match (format.name(), axes.len(), format.axes()) {
        ("NC1HWC0", 4, _) => vec![n, c1, h, w, c0],
        ("NDC1HWC0", 4 | 5, _) => vec![n, d, c1, h, w, c0],
        ("FRACTAL_Z", 4, _) | ("FRACTAL_Z_3D", 5, _) => {
            vec![product(&[d, c1, h, w])?, blocks(n, CUBE), CUBE, c0]
        }
        (_, rank, Some(permuted)) if permuted.len() == rank => {
            permuted.chars().map(extent).collect()
        }
        _ => return Err(no_rule()),
    };
    if axes.len() != shape.len() {
        return Err(wrong(format!(
            "{shape:?} has rank {}, but storing ND as {format} needs rank 4",
            shape.len()
        )));
    }
    Ok(stored)
}

/// Bytes that the elements take, if every extent and the element's size are known.
pub fn byte_size(shape: &[i64], dtype: DataType) -> Result<Option<i64>, Invalid> {
    let (Ok(elements), Some(bits)) = (u128::try_from(product(shape)?), dtype.bits()) else {
        return Ok(None);
    };
    (elements * u128::from(bits))
        .div_ceil(8)
        .try_into()
        .map(Some)
        .map_err(|_| overflow())
}

/// Bytes that GE allocates.
pub fn aligned_size(byte_size: i64) -> Result<i64, Invalid> {
    Ok(byte_size.checked_add(63).ok_or_else(overflow)? / 32 * 32)
}
