//! The kinds of row in TunableOp's CSV, and how PyTorch spells a row.

use super::workload::{OP_MARK, TUNER};
use crate::{
    model::excerpt,
    text::{FormatError, csv_row::SEPARATORS},
};

pub const FORMAT: &str = TUNER;
/// The first cell of a row that states a version which the results depend on.
pub const VALIDATOR: &str = "Validator";
/// The validator that names an AMD device, by its architecture.
pub const AMD_VALIDATOR: &str = "GCN_ARCH_NAME";
/// The validator that names an NVIDIA device, as in `9.0:NVIDIA H200`.
pub const NVIDIA_VALIDATOR: &str = "CUDA_DEVICE";
/// How the notes start that PyTorch adds to a row under `PYTORCH_TUNABLEOP_BLAS_LOG=1`.
pub const NOTES_START: &str = "BLAS_PARAMS:";
/// What a spreadsheet may put around a cell.
const PADDING: [char; 2] = ['"', ' '];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    Validator,
    Result,
    /// What a spreadsheet writes for a row with nothing in it, or to state its separator.
    Empty,
}

impl RowKind {
    /// Judges by the line's first cell.
    pub fn of(line: &str) -> Option<Self> {
        if line
            .chars()
            .all(|c| SEPARATORS.contains(&c) || PADDING.contains(&c))
        {
            return Some(Self::Empty);
        }
        let cells = line.trim_start_matches(PADDING).split_once(SEPARATORS);
        let (first, rest) = cells.unwrap_or((line, ""));
        let first = first.trim_end_matches(PADDING);
        if first == "sep=" && rest.is_empty() {
            Some(Self::Empty)
        } else if first.eq_ignore_ascii_case(VALIDATOR) && !rest.is_empty() {
            Some(Self::Validator)
        } else {
            is_op_name(first).then_some(Self::Result)
        }
    }
}

fn is_op_name(cell: &str) -> bool {
    let is_in_cpp_name = |c: char| c.is_ascii_alphanumeric() || "_:<>".contains(c);
    cell.chars().all(is_in_cpp_name) && cell.contains(OP_MARK)
}

/// Joins cells into a row. PyTorch splits at commas and knows no quotes, so a cell has neither.
pub fn join_cells(cells: &[&str]) -> Result<String, FormatError> {
    let is_forbidden = |c: char| c == ',' || c == '"' || c.is_control();
    match cells
        .iter()
        .find(|cell| cell.is_empty() || cell.contains(is_forbidden))
    {
        Some(cell) => Err(FormatError(format!(
            "the field {} is empty or has a comma, quote or control character",
            excerpt(cell)
        ))),
        None => Ok(cells.join(",")),
    }
}
