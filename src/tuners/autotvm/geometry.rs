//! The loops of an AutoTVM task, as far as its key shows them: their extents and their work.
//!
//! A key comes from a user, so it may hold any numbers. Each is checked before it is used, and one
//! that is out of range gives `None` and never an overflow.

use serde_json::Value;

use crate::{
    model::{Tensor, Workload},
    tuners::tvm::knobs::items,
};

/// Every size is below this, so that the product of two fits in 64 bits.
const SIZE_LIMIT: i64 = 1 << 30;

// The positions of a convolution's arguments in its key, after its name and its two tensors.
const STRIDES: usize = 3;
const PADDING: usize = 4;
/// A transposed convolution has a data type here, and no dilation.
const DILATION: usize = 5;
/// Only a transposed convolution has it.
const OUTPUT_PADDING: usize = 6;

/// A 2-D convolution. Each pair is a height and a width.
struct Convolution {
    batch: i64,
    input_channels: i64,
    output_channels: i64,
    window: [i64; 2],
    image: [i64; 2],
    output: [i64; 2],
    /// How many weights are read for each position of the output.
    weights: f64,
}

/// The extents that a convolution's template might split, or `None` for any other task.
///
/// Their order is the same for every shape of one task.
pub fn convolution_extents(workload: &Workload) -> Option<Vec<i64>> {
    let convolution = Convolution::of(workload)?;
    let mut extents = vec![
        convolution.batch,
        convolution.input_channels,
        convolution.output_channels,
    ];
    extents.extend(convolution.window);
    if workload.name.contains("winograd") {
        extents.extend(convolution.winograd_extents()?);
    } else {
        extents.extend(convolution.output);
    }
    Some(extents)
}

/// The nominal floating-point operations of a convolution or a matrix product.
pub fn flop(workload: &Workload) -> Option<f64> {
    let [data, kernel, ..] = &*workload.tensors else {
        return None;
    };
    // Only the operators that are known have named tensors.
    if kernel.name != "kernel" {
        return None;
    }
    let products = if workload.name.contains("conv") {
        Convolution::of(workload)?.products()
    } else {
        matrix_products(data, kernel)?
    };
    // Each product is also added to a sum.
    Some(2.0 * products).filter(|flop| *flop > 0.0)
}

/// Each element of the data is multiplied once for each column of the result.
fn matrix_products(data: &Tensor, kernel: &Tensor) -> Option<f64> {
    match (data.shape.len(), &*kernel.shape) {
        (2, &[columns, _]) | (3, &[_, columns, _]) => Some(elements(data) * columns as f64),
        // A packed kernel has its columns in blocks.
        (4, &[blocks, _, block, _]) => Some(elements(data) * blocks as f64 * block as f64),
        _ => None,
    }
}

impl Convolution {
    fn of(workload: &Workload) -> Option<Self> {
        let [data, kernel] = &*workload.tensors else {
            return None;
        };
        let image = [extent(data, 'H')?, extent(data, 'W')?];
        let window = [extent(kernel, 'H')?, extent(kernel, 'W')?];

        let key: Value = serde_json::from_str(workload.key.json()).ok()?;
        let is_transposed = workload.name.contains("transpose");
        let output = |axis| output_extent(&key, is_transposed, axis, image[axis], window[axis]);

        let mut output_channels = extent(kernel, 'O')?;
        if workload.name.contains("depthwise") {
            // Its kernel's first two axes are the input channels and the outputs of each.
            output_channels *= extent(kernel, 'I')?;
        }
        Some(Self {
            batch: extent(data, 'N')?,
            input_channels: extent(data, 'C')?,
            output_channels,
            window,
            image,
            output: [output(0)?, output(1)?],
            weights: elements(kernel),
        })
    }

    fn products(&self) -> f64 {
        let [height, width] = self.output;
        (self.batch * height) as f64 * width as f64 * self.weights
    }

    /// Winograd's method loops over square tiles of the output, and over the input to one tile.
    ///
    /// The key does not give the tiles' size, so these are both extents for each usual size.
    fn winograd_extents(&self) -> Option<Vec<i64>> {
        // CUDA's template picks the size by the image's height.
        let cuda_tile = if self.image[0] % 8 == 0 { 4 } else { 2 };
        let mut extents = Vec::new();
        for tile in [2, 4, 6, cuda_tile] {
            let [rows, columns] = self.output.map(|extent| (extent + tile - 1) / tile);
            let tiles = (rows * columns).checked_mul(self.batch)?;
            let input_side = tile + self.window[0] - 1;
            extents.extend([tiles, input_side * input_side]);
        }
        Some(extents)
    }
}

/// The size of a convolution's output along one axis: 0 for the height, or 1 for the width.
fn output_extent(
    key: &Value,
    is_transposed: bool,
    axis: usize,
    image: i64,
    window: i64,
) -> Option<i64> {
    let stride = per_axis(&key[STRIDES], axis).filter(|stride| *stride > 0)?;
    let dilation = if is_transposed {
        1
    } else {
        per_axis(&key[DILATION], axis).unwrap_or(1)
    };
    // How much of the image the window spans, with the gaps that dilation leaves.
    let span = dilation * (window - 1) + 1;
    let padding = total_padding(&key[PADDING], axis, span)?;

    let extent = if is_transposed {
        let output_padding = per_axis(&key[OUTPUT_PADDING], axis).unwrap_or(0);
        (image - 1) * stride + span - padding + output_padding
    } else {
        (image + padding - span).div_euclid(stride) + 1
    };
    checked_extent(extent)
}

/// The padding at both ends of an axis together. In full, it is `[top, left, bottom, right]`.
fn total_padding(padding: &Value, axis: usize, span: i64) -> Option<i64> {
    match padding.as_str() {
        Some("SAME") => Some(span - 1),
        Some("VALID") => Some(0),
        _ => Some(per_axis(padding, axis)? + per_axis(padding, axis + 2)?),
    }
}

/// One item of an argument that repeats: `2` stands for `[2, 2]`, and `[1, 3]` for `[1, 3, 1, 3]`.
fn per_axis(argument: &Value, position: usize) -> Option<i64> {
    let item = match items(argument) {
        [] => argument,
        list => &list[position % list.len()],
    };
    item.as_i64().filter(|size| (0..SIZE_LIMIT).contains(size))
}

/// The whole extent of the axis with this capital letter in the tensor's layout.
///
/// A packed axis is cut into blocks, as `C` is in `NCHW8c`, and has its small letter too.
fn extent(tensor: &Tensor, axis: char) -> Option<i64> {
    let size_at = |wanted: char| {
        let mut letters = tensor.layout.chars().filter(char::is_ascii_alphabetic);
        let position = letters.position(|letter| letter == wanted)?;
        tensor.shape.get(position).copied()
    };
    let blocks = size_at(axis)?;
    let block = size_at(axis.to_ascii_lowercase()).unwrap_or(1);
    checked_extent(blocks.checked_mul(block)?)
}

fn checked_extent(extent: i64) -> Option<i64> {
    (1..SIZE_LIMIT).contains(&extent).then_some(extent)
}

fn elements(tensor: &Tensor) -> f64 {
    tensor.shape.iter().map(|&extent| extent as f64).product()
}
