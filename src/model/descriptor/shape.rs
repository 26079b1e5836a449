//! The shape that a tensor has once it is stored in a format, and its size.
//!
//! The rules are those of Graph Engine (GE), with one difference. Where GE cannot convert a shape
//! it gives the shape back unchanged, and here that is an error.

use super::{
    DataType, TensorFormat,
    axes::Axes,
    extent::{CUBE, UNKNOWN, UNKNOWN_RANK, bad_shape, blocks, overflow, product},
};
use crate::model::Invalid;

const MAX_RANK: usize = 64;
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

    let is_plain = |format: TensorFormat| format.axes().is_some();
    let only_names_axes = origin.name() == "ND" && is_plain(format);
    if format.is_spelt_as(TensorFormat::ND) || only_names_axes {
        return Ok(shape.into());
    }
    if format.is_spelt_as(origin) {
        check_blocked_shape(shape, format)?;
        return Ok(shape.into());
    }
    let has_stray_groups = format.groups() > 1 && !format.name().starts_with("FRACTAL_Z");
    if origin.has_blocks() || origin == TensorFormat::RESERVED || has_stray_groups {
        return Err(no_rule(origin, format));
    }
    let block = format.block(dtype);
    match matrix_shape(shape, format, block) {
        Some(stored) => Ok(stored),
        None => image_shape(shape, origin, format, block),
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
fn matrix_shape(shape: &[i64], format: TensorFormat, block: i64) -> Option<Vec<i64>> {
    let is_nz = format.name().starts_with("FRACTAL_NZ");
    let outer = match *shape {
        [rows] if is_nz => vec![1, blocks(rows, CUBE)],
        [ref batch @ .., rows, columns] if is_nz => {
            [batch, &[blocks(columns, block), blocks(rows, CUBE)]].concat()
        }
        [rows, columns] if format.name() == "FRACTAL_Z" => {
            vec![blocks(rows, block), blocks(columns, CUBE)]
        }
        _ => return None,
    };
    Some([outer, vec![CUBE, block]].concat())
}

/// The rules that go by what each dimension means, so the rank must fit the origin format.
fn image_shape(
    shape: &[i64],
    origin: TensorFormat,
    format: TensorFormat,
    block: i64,
) -> Result<Vec<i64>, Invalid> {
    let letters = match (origin.name(), origin.axes()) {
        // ND names no axes, and GE takes it for NCHW.
        ("ND", _) => "NCHW",
        // GE does not read CHWN's axes, so any answer here would differ from what it stores.
        ("CHWN", _) | (_, None) => return Err(no_rule(origin, format)),
        (_, Some(letters)) => letters,
    };
    let stored = Axes::new(letters, shape).stored_as(format, block)?;
    let stored = stored.ok_or_else(|| no_rule(origin, format))?;
    let (rank, needed) = (shape.len(), letters.len());
    if rank != needed {
        return Err(bad_shape(format!(
            "{shape:?} has rank {rank}, but {origin} needs rank {needed} to be stored as {format}"
        )));
    }
    Ok(stored)
}

/// Checks a shape that is given in its storage format. A format without blocks takes any rank,
/// since GE calls every tensor NCHW until it is told otherwise.
fn check_blocked_shape(shape: &[i64], format: TensorFormat) -> Result<(), Invalid> {
    if !format.has_blocks() {
        return Ok(());
    }
    let rank = shape.len();
    if let Some(needed) = format.rank().filter(|needed| *needed != rank) {
        return Err(bad_shape(format!(
            "{shape:?} has rank {rank}, but {format} needs rank {needed}"
        )));
    }
    let innermost = shape[rank - 1];
    match format.chosen_block() {
        Some(block) if innermost != block && innermost != UNKNOWN => Err(bad_shape(format!(
            "{shape:?} is already {format}, so it must end in the chosen C0 of {block}"
        ))),
        _ => Ok(()),
    }
}

fn no_rule(origin: TensorFormat, format: TensorFormat) -> Invalid {
    let cause = format!("there is no rule for storing {origin} as {format}");
    Invalid::new("format", cause)
}
