//! The convolution that a key stands for. The two databases spell the same problem differently.
//!
//! Sizes are in the order depth, height, width, whatever the layout. A backward key has the
//! gradient of the output as its input; here `x` and `y` are always those of the forward pass.

use std::{iter, mem};

use itertools::{Itertools, izip};
use serde_json::{Value, json};

use crate::model::Tensor;

/// MIOpen's name for each type, and tunedb's. A longer name comes before one that starts it.
const DTYPES: [(&str, &str); 10] = [
    ("FP32", "float32"),
    ("FP16", "float16"),
    ("BF16", "bfloat16"),
    ("FP64", "float64"),
    ("FP8", "float8"),
    ("BF8", "bfloat8"),
    ("INT8x4", "int8x4"),
    ("INT8", "int8"),
    ("INT32", "int32"),
    ("INT64", "int64"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Direction {
    Forward,
    BackwardData,
    BackwardWeights,
}

/// The input or the output.
#[derive(Debug, PartialEq)]
struct Image {
    channels: i64,
    size: Vec<i64>,
    layout: String,
    dtype: &'static str,
}

#[derive(Debug, PartialEq)]
pub struct Convolution {
    direction: Direction,
    batch: i64,
    groups: i64,
    x: Image,
    y: Image,
    filter: Vec<i64>,
    filter_layout: String,
    filter_dtype: &'static str,
    padding: Vec<i64>,
    stride: Vec<i64>,
    dilation: Vec<i64>,
}

impl Convolution {
    pub fn parse(key: &str) -> Option<Self> {
        let mut convolution = Self::of_times_key(key).or_else(|| Self::of_parameters_key(key))?;
        if convolution.direction != Direction::Forward {
            mem::swap(&mut convolution.x, &mut convolution.y);
        }
        (convolution.groups > 0).then_some(convolution)
    }

    /// Reads `64-56-56-3x3-128-28-28-8-1x1-2x2-1x1-0-NCHW-FP16-F_g2`.
    fn of_times_key(key: &str) -> Option<Self> {
        let (key, options) = key.split_once('_').unwrap_or((key, ""));
        let fields = key.split('-').collect_vec();
        // The filter is the first field with an `x`, and follows the channels and the size.
        let dimensions = fields.iter().position(|field| field.contains('x'))?;
        let dimensions = dimensions.checked_sub(1).filter(|n| matches!(n, 2 | 3))?;
        let (sizes, words) = fields.split_at_checked(2 * dimensions + 8)?;
        let [layouts @ .., dtypes, direction] = words else {
            return None;
        };
        let [in_layout, filter_layout, out_layout] = one_or_three(layouts)?;
        let [in_dtype, filter_dtype, out_dtype] = parse_dtypes(dtypes);

        let mut numbers = Numbers::parse(sizes.iter().flat_map(|field| field.split('x')))?;
        let in_channels = numbers.one()?;
        let in_size = numbers.several(dimensions)?;
        let filter = numbers.several(dimensions)?;
        let out_channels = numbers.one()?;
        let out_size = numbers.several(dimensions)?;
        let batch = numbers.one()?;
        let padding = numbers.several(dimensions)?;
        let stride = numbers.several(dimensions)?;
        let dilation = numbers.several(dimensions)?;
        let groups = options.split('_').find_map(|part| part.strip_prefix('g'));

        Some(Self {
            direction: Direction::parse(direction)?,
            batch,
            groups: groups.map_or(Some(1), parse_size)?,
            x: Image::new(in_channels, in_size, in_layout, in_dtype),
            y: Image::new(out_channels, out_size, out_layout, out_dtype),
            filter,
            filter_layout: filter_layout.into(),
            filter_dtype,
            padding,
            stride,
            dilation,
        })
    }

    /// Reads `2x64x56x56x1x3x3x1x128x8x1x1x0x2x2x0x1x1x0x0x2xNCHWxFP16xF`.
    ///
    /// It has a depth after each height and width, also in two dimensions, and no output size.
    fn of_parameters_key(key: &str) -> Option<Self> {
        let fields = key.split('x').collect_vec();
        let [sizes @ .., layout, dtypes, direction] = &fields[..] else {
            return None;
        };
        let direction = Direction::parse(direction)?;
        let [in_dtype, filter_dtype, out_dtype] = parse_dtypes(dtypes);

        let mut numbers = Numbers::parse(sizes.iter().copied())?;
        let dimensions = numbers.one().filter(|count| matches!(count, 2 | 3))? as usize;
        let in_channels = numbers.one()?;
        let in_size = numbers.depth_last(dimensions)?;
        let filter = numbers.depth_last(dimensions)?;
        let out_channels = numbers.one()?;
        let batch = numbers.one()?;
        let padding = numbers.depth_last(dimensions)?;
        let stride = numbers.depth_last(dimensions)?;
        let dilation = numbers.depth_last(dimensions)?;
        let _bias = numbers.one()?;
        let groups = numbers.one()?;

        let axes = izip!(&in_size, &filter, &padding, &stride, &dilation);
        let out_size = axes.map(|(&size, &filter, &padding, &stride, &dilation)| {
            let reach = dilation * (filter - 1) + 1;
            let other_size = match direction {
                Direction::Forward => (size + 2 * padding - reach).checked_div(stride)? + 1,
                // Several inputs give the same output under a stride. This is the smallest.
                _ => (size - 1) * stride + reach - 2 * padding,
            };
            (other_size > 0).then_some(other_size)
        });
        let out_size = out_size.collect::<Option<_>>()?;

        Some(Self {
            direction,
            batch,
            groups,
            x: Image::new(in_channels, in_size, layout, in_dtype),
            y: Image::new(out_channels, out_size, layout, out_dtype),
            filter,
            filter_layout: (*layout).into(),
            filter_dtype,
            padding,
            stride,
            dilation,
        })
    }

    /// Such as `conv2d_forward`.
    pub fn operator(&self) -> String {
        let direction = match self.direction {
            Direction::Forward => "forward",
            Direction::BackwardData => "backward_data",
            Direction::BackwardWeights => "backward_weights",
        };
        format!("conv{}d_{direction}", self.filter.len())
    }

    pub fn tensors(&self) -> Vec<Tensor> {
        let image = |name: &str, image: &Image| {
            let sizes = [self.batch, image.channels];
            tensor(name, sizes, &image.size, &image.layout, image.dtype)
        };
        let channels = [self.y.channels, self.x.channels / self.groups];
        let layout = &self.filter_layout;
        let filter = tensor("w", channels, &self.filter, layout, self.filter_dtype);
        vec![image("x", &self.x), filter, image("y", &self.y)]
    }

    /// What tells it from other convolutions. The output's size follows from the rest.
    pub fn sizes(&self) -> Value {
        json!({
            "batch": self.batch,
            "channels": [self.x.channels, self.y.channels],
            "dilation": self.dilation,
            "dtype": self.x.dtype,
            "filter": self.filter,
            "groups": self.groups,
            "layout": self.x.layout,
            "padding": self.padding,
            "size": self.x.size,
            "stride": self.stride,
        })
    }

    /// A multiplication and an addition for each weight that each output has.
    pub fn flop(&self) -> f64 {
        let counts = [self.batch, self.y.channels, self.x.channels / self.groups];
        let factors = counts.iter().chain(&self.y.size).chain(&self.filter);
        2.0 * factors.map(|&factor| factor as f64).product::<f64>()
    }
}

impl Direction {
    fn parse(letter: &str) -> Option<Self> {
        match letter {
            "F" => Some(Self::Forward),
            "B" => Some(Self::BackwardData),
            "W" => Some(Self::BackwardWeights),
            _ => None,
        }
    }
}

impl Image {
    fn new(channels: i64, size: Vec<i64>, layout: &str, dtype: &'static str) -> Self {
        Self {
            channels,
            size,
            layout: layout.into(),
            dtype,
        }
    }
}

/// A key's numbers, which are taken from the left.
struct Numbers(std::vec::IntoIter<i64>);

impl Numbers {
    fn parse<'a>(fields: impl Iterator<Item = &'a str>) -> Option<Self> {
        let numbers: Vec<i64> = fields.map(parse_size).collect::<Option<_>>()?;
        Some(Self(numbers.into_iter()))
    }

    fn one(&mut self) -> Option<i64> {
        self.0.next()
    }

    fn several(&mut self, count: usize) -> Option<Vec<i64>> {
        iter::repeat_with(|| self.one()).take(count).collect()
    }

    /// Takes a height, a width and a depth, and gives those that a convolution has.
    fn depth_last(&mut self, dimensions: usize) -> Option<Vec<i64>> {
        let (height, width, depth) = self.0.next_tuple()?;
        Some([depth, height, width][3 - dimensions..].to_vec())
    }
}

/// A size is under 2^31, so that a product of two cannot overflow.
fn parse_size(text: &str) -> Option<i64> {
    let size: i32 = text.parse().ok()?;
    (size >= 0).then_some(size.into())
}

/// A key states one value for the input, the filter and the output together, or one for each.
fn one_or_three<'a>(values: &[&'a str]) -> Option<[&'a str; 3]> {
    match *values {
        [only] => Some([only; 3]),
        _ => values.try_into().ok(),
    }
}

/// The types in `FP16` or `INT8INT8INT32`. They are empty if one is not known.
fn parse_dtypes(mut names: &str) -> [&'static str; 3] {
    let mut dtypes = Vec::new();
    while let Some((name, dtype)) = DTYPES.iter().find(|(name, _)| names.starts_with(name)) {
        dtypes.push(*dtype);
        names = &names[name.len()..];
    }
    let known = one_or_three(&dtypes).filter(|_| names.is_empty());
    known.unwrap_or_default()
}

/// A tensor whose sizes are in the order of its layout, if that is a plain one such as `NHWC`.
fn tensor(name: &str, outer: [i64; 2], size: &[i64], layout: &str, dtype: &str) -> Tensor {
    let axes = if size.len() == 3 { "NCDHW" } else { "NCHW" };
    let mut shape = [&outer[..], size].concat();
    if layout.bytes().sorted().eq(axes.bytes().sorted()) {
        let positions = layout.chars().filter_map(|axis| axes.find(axis));
        shape = positions.map(|position| shape[position]).collect();
    }
    Tensor {
        name: name.into(),
        shape,
        dtype: dtype.into(),
        layout: layout.into(),
    }
}
