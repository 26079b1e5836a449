//! The shape that a tensor has once it is stored in a format, and its size.
//!
//! The rules are those of Graph Engine (GE), with one difference. Where GE cannot convert a shape
//! it gives the shape back unchanged, and here that is an error.

use super::{DataType, TensorFormat};
use crate::model::Invalid;

const MAX_RANK: usize = 64;
/// An extent that is not known until run time.
const UNKNOWN: i64 = -1;
/// The shape of a tensor whose number of dimensions is not known.
const UNKNOWN_RANK: [i64; 1] = [-2];
/// The side of a fractal block that does not depend on the element type.
const CUBE: i64 = 16;
/// GE allocates whole multiples of this many bytes.
const ALIGNMENT: i64 = 32;

/// The shape of a tensor in `format`, given its `shape` in the `origin` format.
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
        return Err(bad_shape(format!(
            "has the extent {extent}; use -1 for an unknown one, or -2 alone for any rank"
        )));
    }
    check_rank(shape, origin)?;

    let only_names_axes = origin == TensorFormat::ND && format.axes().is_some();
    if format == origin || format == TensorFormat::ND || only_names_axes {
        check_rank(shape, format)?;
        return Ok(shape.into());
    }
    // GE does not convert from CHWN, so any answer here would differ from what it stores.
    let is_convertible =
        origin == TensorFormat::ND || origin.axes().is_some_and(|axes| axes != "CHWN");
    if !is_convertible || format.is_grouped() {
        return Err(no_rule(origin, format));
    }
    match matrix_shape(shape, format, dtype) {
        Some(stored) => Ok(stored),
        None => image_shape(shape, origin, format, dtype),
    }
}

/// Bytes that the elements take, if every extent and the element's size are known.
pub fn byte_size(shape: &[i64], dtype: DataType) -> Result<Option<i64>, Invalid> {
    let elements = product(shape)?;
    let Some(element_bits) = dtype.bits() else {
        return Ok(None);
    };
    if elements == UNKNOWN {
        return Ok(None);
    }
    let bits = elements as u128 * u128::from(element_bits);
    let bytes = i64::try_from(bits.div_ceil(8)).map_err(|_| overflow())?;
    Ok(Some(bytes))
}

/// Bytes that GE allocates: the size rounded up to the alignment, and one more step as padding.
pub fn aligned_size(byte_size: i64) -> Result<i64, Invalid> {
    let padded = byte_size
        .checked_add(2 * ALIGNMENT - 1)
        .ok_or_else(overflow)?;
    Ok(padded / ALIGNMENT * ALIGNMENT)
}

/// The rules that cut the last two dimensions into blocks, whatever those dimensions mean.
fn matrix_shape(shape: &[i64], format: TensorFormat, dtype: DataType) -> Option<Vec<i64>> {
    let block = dtype.block();
    let outer = match (format.name(), shape) {
        ("FRACTAL_NZ", &[rows]) => vec![1, blocks(rows, CUBE)],
        ("FRACTAL_NZ", &[ref batch @ .., rows, columns]) => {
            [batch, &[blocks(columns, block), blocks(rows, CUBE)]].concat()
        }
        ("FRACTAL_Z", &[rows, columns]) => vec![blocks(rows, block), blocks(columns, CUBE)],
        _ => return None,
    };
    Some([outer, vec![CUBE, block]].concat())
}

/// The rules that go by what each dimension means: batch, channels, depth, height or width.
fn image_shape(
    shape: &[i64],
    origin: TensorFormat,
    format: TensorFormat,
    dtype: DataType,
) -> Result<Vec<i64>, Invalid> {
    // ND names no axes, and GE takes it for NCHW.
    let axes = origin.axes().unwrap_or("NCHW");
    let extent = |axis: char| match axes.find(axis) {
        Some(index) if index < shape.len() => shape[index],
        _ => 1,
    };
    let [batch, channels, depth, height, width] = ['N', 'C', 'D', 'H', 'W'].map(extent);
    let block = dtype.block();
    let channel_blocks = blocks(channels, block);
    let stored = match (format.name(), axes.len()) {
        ("NC1HWC0", 4) => vec![batch, channel_blocks, height, width, block],
        ("NDC1HWC0", 4 | 5) => vec![batch, depth, channel_blocks, height, width, block],
        ("FRACTAL_Z", 4) | ("FRACTAL_Z_3D", 5) => {
            let merged = product(&[depth, channel_blocks, height, width])?;
            vec![merged, blocks(batch, CUBE), CUBE, block]
        }
        _ => match format.axes() {
            Some(reordered) if reordered.len() == axes.len() => {
                reordered.chars().map(extent).collect()
            }
            _ => return Err(no_rule(origin, format)),
        },
    };
    let rank = shape.len();
    if rank != axes.len() {
        return Err(bad_shape(format!(
            "{shape:?} has rank {rank}, but storing ND as {format} needs rank 4"
        )));
    }
    Ok(stored)
}

fn check_rank(shape: &[i64], format: TensorFormat) -> Result<(), Invalid> {
    let rank = shape.len();
    match format.rank() {
        Some(needed) if needed != rank => Err(bad_shape(format!(
            "{shape:?} has rank {rank}, but {format} needs rank {needed}"
        ))),
        _ => Ok(()),
    }
}

/// How many blocks it takes to hold an extent.
fn blocks(extent: i64, block: i64) -> i64 {
    if extent == UNKNOWN {
        return UNKNOWN;
    }
    (extent as u64).div_ceil(block as u64) as i64
}

fn product(extents: &[i64]) -> Result<i64, Invalid> {
    if extents.iter().any(|extent| *extent < 0) {
        return Ok(UNKNOWN);
    }
    // The other extents could overflow before the zero is reached.
    if extents.contains(&0) {
        return Ok(0);
    }
    extents
        .iter()
        .try_fold(1_i64, |product, extent| product.checked_mul(*extent))
        .ok_or_else(overflow)
}

fn bad_shape(cause: String) -> Invalid {
    Invalid::new("origin_shape", cause)
}

fn overflow() -> Invalid {
    let largest = i64::MAX;
    bad_shape(format!(
        "is too large: its size overflows {largest} (a 64-bit integer)"
    ))
}

fn no_rule(origin: TensorFormat, format: TensorFormat) -> Invalid {
    let cause = format!("there is no rule for storing {origin} as {format}");
    Invalid::new("format", cause)
}
