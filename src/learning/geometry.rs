//! The loops of an AutoTVM task, as far as its key gives them away: their extents and the work that they do.

use serde_json::Value;

use super::knobs::items;
use crate::model::{Tensor, Workload};

/// A 2-D convolution. Pairs are height, then width.
struct Convolution {
    batch: i64,
    inputs: i64,
    outputs: i64,
    kernel: [i64; 2],
    image: [i64; 2],
    output: [i64; 2],
    /// The weights that each output position reads.
    weights: f64,
}

/// An axis's extent, with its packed block multiplied out.
fn extent(tensor: &Tensor, axis: char) -> Option<i64> {
    let axes = || {
        tensor
            .layout
            .chars()
            .filter(char::is_ascii_alphabetic)
            .zip(&tensor.shape)
    };
    let outer = axes().find(|(letter, _)| *letter == axis)?.1;
    let block = axes()
        .find(|(letter, _)| *letter == axis.to_ascii_lowercase())
        .map_or(1, |(_, block)| *block);
    outer
        .checked_mul(block)
        .filter(|extent| (1..1 << 30).contains(extent))
}

fn elements(tensor: &Tensor) -> f64 {
    tensor.shape.iter().map(|extent| *extent as f64).product()
}

/// Item `index` of a list of small numbers that repeats, as `[h, w]` stands for `[h, w, h, w]`.
fn cyclic(value: &Value, index: usize) -> Option<i64> {
    let list = items(value);
    let number = if list.is_empty() {
        value
    } else {
        &list[index % list.len()]
    };
    number
        .as_i64()
        .filter(|number| (0..1 << 30).contains(number))
}

impl Convolution {
    fn of(workload: &Workload) -> Option<Self> {
        let [data, kernel] = &*workload.tensors else {
            return None;
        };
        let key: Value = serde_json::from_str(workload.key.json()).ok()?;
        let (strides, padding) = (key.get(3)?, key.get(4)?);
        let transposed = workload.name.contains("transpose");
        let pair = |tensor| Some([extent(tensor, 'H')?, extent(tensor, 'W')?]);
        let (image, window) = (pair(data)?, pair(kernel)?);
        let output = |axis: usize| {
            let stride = cyclic(strides, axis).filter(|stride| *stride > 0)?;
            let dilation = if transposed {
                1
            } else {
                cyclic(&key[5], axis).unwrap_or(1)
            };
            let reach = dilation * (window[axis] - 1) + 1;
            let padded = match padding.as_str() {
                Some("SAME") => reach - 1,
                Some("VALID") => 0,
                _ => cyclic(padding, axis)? + cyclic(padding, axis + 2)?,
            };
            let extent = match transposed {
                true => {
                    (image[axis] - 1) * stride + reach - padded + cyclic(&key[6], axis).unwrap_or(0)
                }
                false => (image[axis] + padded - reach).div_euclid(stride) + 1,
            };
            (1..1 << 30).contains(&extent).then_some(extent)
        };
        let depthwise = workload.name.contains("depthwise");
        Some(Self {
            batch: extent(data, 'N')?,
            inputs: extent(data, 'C')?,
            outputs: extent(kernel, 'O')? * if depthwise { extent(kernel, 'I')? } else { 1 },
            kernel: window,
            image,
            output: [output(0)?, output(1)?],
            weights: elements(kernel),
        })
    }
}

/// The extents that a convolution's template might split, in an order that is the same for every shape of one task.
pub fn convolution_extents(workload: &Workload) -> Option<Vec<i64>> {
    let Convolution {
        batch,
        inputs,
        outputs,
        kernel,
        image,
        output,
        ..
    } = Convolution::of(workload)?;
    let mut extents = vec![batch, inputs, outputs, kernel[0], kernel[1]];
    if workload.name.contains("winograd") {
        // These loop over tiles of the output. CUDA's template picks the tile's size by the image's height.
        for tile in [2, 4, 6, if image[0] % 8 == 0 { 4 } else { 2 }] {
            let [rows, columns] = output.map(|extent| (extent + tile - 1) / tile);
            extents.extend([
                (rows * columns).checked_mul(batch)?,
                (tile + kernel[0] - 1).pow(2),
            ]);
        }
    } else {
        extents.extend(output);
    }
    Some(extents)
}

/// The nominal floating-point operations of an AutoTVM convolution or matrix product.
pub fn flop(workload: &Workload) -> Option<f64> {
    let [data, kernel, ..] = &*workload.tensors else {
        return None;
    };
    if workload.tuner != "autotvm" || kernel.name != "kernel" {
        return None;
    }
    let products = match (&*data.shape, &*kernel.shape) {
        _ if workload.name.contains("conv") => {
            let Convolution {
                batch,
                output: [height, width],
                weights,
                ..
            } = Convolution::of(workload)?;
            (batch * height) as f64 * width as f64 * weights
        }
        ([_, _], [n, _]) | ([_, _, _], [_, n, _]) => elements(data) * *n as f64,
        ([_, _, _, _], [n, _, block, _]) => elements(data) * *n as f64 * *block as f64,
        _ => return None,
    };
    Some(2.0 * products).filter(|flop| *flop > 0.0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::samples::*, *};

    #[test]
    fn flop_is_twice_the_products() {
        let flop = |key| flop(&workload("autotvm", key));
        let (data, kernel) = (tensor(&[2, 8, 14, 14]), tensor(&[4, 8, 3, 3]));
        let at = |size: f64| Some(2.0 * 2.0 * size * size * 288.0);
        assert_eq!(
            flop(json!(["conv2d_nchw.cuda", data, kernel, 2, "SAME", 1])),
            at(7.0)
        );
        assert_eq!(
            flop(json!(["conv2d_nchw.cuda", data, kernel, 1, "VALID", 2])),
            at(10.0)
        );
        assert_eq!(
            flop(json!([
                "conv2d_nchw.cuda",
                data,
                kernel,
                [1, 1],
                [0, 0, 1, 1],
                [1, 1]
            ])),
            at(13.0)
        );
        let flipped = tensor(&[8, 4, 3, 3]);
        assert_eq!(
            flop(json!([
                "conv2d_transpose_nchw.cuda",
                data,
                flipped,
                2,
                1,
                "float32",
                [1, 1]
            ])),
            at(28.0)
        );
        assert_eq!(
            flop(json!([
                "dense.mali",
                tensor(&[3, 5]),
                tensor(&[7, 5]),
                null
            ])),
            Some(210.0)
        );
        assert_eq!(
            flop(json!([
                "batch_matmul.cuda",
                tensor(&[2, 3, 5]),
                tensor(&[2, 7, 5])
            ])),
            Some(420.0)
        );
        assert_eq!(
            flop(json!(["conv2d_nchw.cuda", data, kernel, 0, 1, 1])),
            None
        );
        assert_eq!(flop(json!(["mine", data, kernel])), None);
    }
}
