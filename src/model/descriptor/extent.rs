//! Arithmetic on extents, which may be unknown and must not overflow.

use crate::model::Invalid;

/// An extent that is not known until run time.
pub const UNKNOWN: i64 = -1;
/// The shape of a tensor whose number of dimensions is not known.
pub const UNKNOWN_RANK: [i64; 1] = [-2];
/// The side of a fractal block that does not depend on the element type.
pub const CUBE: i64 = 16;

/// How many blocks it takes to hold an extent.
pub fn blocks(extent: i64, block: i64) -> i64 {
    if extent == UNKNOWN {
        return UNKNOWN;
    }
    (extent as u64).div_ceil(block as u64) as i64
}

pub fn product(extents: &[i64]) -> Result<i64, Invalid> {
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

pub fn bad_shape(cause: String) -> Invalid {
    Invalid::new("origin_shape", cause)
}

pub fn overflow() -> Invalid {
    let largest = i64::MAX;
    bad_shape(format!(
        "is too large: its size overflows {largest} (a 64-bit integer)"
    ))
}
