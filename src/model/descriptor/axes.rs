//! The storage rules that go by what each dimension means: batch, channels, depth, height, width.
//!
//! They give the shapes that Graph Engine (GE) gives. For a kernel, the batch is the output
//! channels, and the channels are the input channels of one group.

use super::{
    TensorFormat,
    extent::{CUBE, UNKNOWN, bad_shape, blocks, product},
};
use crate::model::Invalid;

/// FRACTAL_Z_C04 pads the input channels to this many.
const PADDED_CHANNELS: i64 = 4;
/// An LSTM's weights have this many gates side by side.
const GATES: i64 = 4;

/// A tensor's extents by meaning. An axis that it lacks has the extent 1.
pub struct Axes {
    /// How many axes the origin format names.
    rank: usize,
    batch: i64,
    channels: i64,
    depth: i64,
    height: i64,
    width: i64,
}

impl Axes {
    /// Reads a shape whose dimensions `letters` names, as "NHWC" does.
    pub fn new(letters: &str, shape: &[i64]) -> Self {
        let extent = |letter: char| match letters.find(letter) {
            Some(index) if index < shape.len() => shape[index],
            _ => 1,
        };
        Self {
            rank: letters.len(),
            batch: extent('N'),
            channels: extent('C'),
            depth: extent('D'),
            height: extent('H'),
            width: extent('W'),
        }
    }

    /// The shape in `format`, whose C0 is `block`, if there is a rule for it.
    pub fn stored_as(&self, format: TensorFormat, block: i64) -> Result<Option<Vec<i64>>, Invalid> {
        let Self {
            batch,
            depth,
            height,
            width,
            ..
        } = *self;
        let channel_blocks = blocks(self.channels, block);
        let batch_blocks = blocks(batch, CUBE);
        let stored = match (format.name(), self.rank) {
            ("NC1HWC0" | "NC1HWC0_C04", 4) => vec![batch, channel_blocks, height, width, block],
            ("NDC1HWC0", 4 | 5) => vec![batch, depth, channel_blocks, height, width, block],
            ("C1HWNCoC0", 4) => vec![channel_blocks, height, width, batch_blocks, block, block],
            // This is for depthwise kernels, whose channels are counted by N.
            ("C1HWC0", 4) => vec![blocks(batch, block), height, width, block],
            ("FRACTAL_Z", 4) | ("FRACTAL_Z_3D", 5) => self.fractal_z(format.groups(), block)?,
            ("FRACTAL_Z_C04", 4) => {
                let inputs = product(&[PADDED_CHANNELS, height, width])?;
                vec![blocks(inputs, block), batch_blocks, CUBE, block]
            }
            ("FRACTAL_Z_3D_TRANSPOSE", 5) => {
                let merged = product(&[depth, height, width, batch_blocks])?;
                vec![merged, channel_blocks, CUBE, block]
            }
            ("FRACTAL_Z_WINO", 4) => {
                let area = product(&[height, width])?;
                vec![channel_blocks, batch_blocks, 2, area, CUBE / 2, block]
            }
            ("FRACTAL_ZN_LSTM", 4) => self.lstm()?,
            _ => return Ok(self.permuted(format)),
        };
        Ok(Some(stored))
    }

    fn permuted(&self, format: TensorFormat) -> Option<Vec<i64>> {
        let letters = format.axes().filter(|axes| axes.len() == self.rank)?;
        let extent = |letter| match letter {
            'N' => Some(self.batch),
            'C' => Some(self.channels),
            'D' => Some(self.depth),
            'H' => Some(self.height),
            'W' => Some(self.width),
            _ => None,
        };
        letters.chars().map(extent).collect()
    }

    /// FRACTAL_Z and its 3-D form. Several groups are merged into one, so that they fill blocks.
    fn fractal_z(&self, groups: i64, block: i64) -> Result<Vec<i64>, Invalid> {
        let window = [self.depth, self.height, self.width];
        let is_known = self.channels != UNKNOWN && !window.contains(&UNKNOWN);
        let (mut inputs, mut outputs, mut merged_groups) = (self.channels, self.batch, 1);
        // GE ignores the groups if an extent is unknown, or if they outnumber the outputs.
        if is_known && groups > 1 && self.batch >= groups {
            let group_outputs = self.batch / groups;
            let filling = copies_to_fill(inputs, block).max(copies_to_fill(group_outputs, CUBE));
            let merged = if inputs == 0 { 0 } else { filling.min(groups) };
            inputs = product(&[inputs, merged])?;
            outputs = group_outputs * merged;
            merged_groups = blocks(groups, merged.max(1));
        }
        let [depth, height, width] = window;
        let outer = product(&[merged_groups, blocks(inputs, block), depth, height, width])?;
        Ok(vec![outer, blocks(outputs, CUBE), CUBE, block])
    }

    /// N is the hidden size once for each gate, and C is the input size plus the hidden size.
    fn lstm(&self) -> Result<Vec<i64>, Invalid> {
        if self.batch == UNKNOWN || self.channels == UNKNOWN {
            return Ok(vec![UNKNOWN, UNKNOWN, CUBE, CUBE]);
        }
        let hidden = self.batch / GATES;
        if self.channels < hidden {
            return Err(bad_shape(format!(
                "has {} channels, but FRACTAL_ZN_LSTM needs at least N/4, which is {hidden}",
                self.channels
            )));
        }
        let hidden_blocks = blocks(hidden, CUBE);
        let rows = blocks(self.channels - hidden, CUBE) + hidden_blocks;
        Ok(vec![rows, GATES * hidden_blocks, CUBE, CUBE])
    }
}

/// The fewest copies of an extent that fill whole blocks.
///
/// A block size is a power of two, and so is this. The larger of two results thus serves both.
fn copies_to_fill(extent: i64, block: i64) -> i64 {
    block >> extent.trailing_zeros().min(block.trailing_zeros())
}
