//! Notices a row that was cut short, and then ran into the next row that PyTorch appended.

use super::{row::VALIDATOR, workload::OP_MARK};
use crate::{model::excerpt, text::FormatError};

/// What stands before [`OP_MARK`] in the names of PyTorch's ops. Other ops are read too.
const OPS: [&str; 4] = ["Gemm", "GemmAndBias", "GemmStridedBatched", SCALED_OP];
const SCALED_OP: &str = "ScaledGemm";

pub fn check(cells: &[String]) -> Result<(), FormatError> {
    let Some((op, others)) = cells.split_first() else {
        return Ok(());
    };
    let torn_op = Some(op).filter(|op| is_torn_op(op));
    match torn_op.or_else(|| others.iter().find(|cell| has_start_of_row(cell))) {
        Some(cell) => Err(FormatError(format!(
            "incomplete: the row was cut in the field {}, or two rows ran together there",
            excerpt(cell)
        ))),
        None => Ok(()),
    }
}

fn has_start_of_row(text: &str) -> bool {
    text.contains(OP_MARK) || text.ends_with(VALIDATOR)
}

fn is_torn_op(cell: &str) -> bool {
    let Some((op, types)) = cell.split_once(OP_MARK) else {
        return false;
    };
    if has_start_of_row(types) {
        return true;
    }
    if op == SCALED_OP {
        // A scaled op names three types. With one, this is a `Gemm` after a cut `Scaled`.
        let one_type = types.rsplit_once('_').map(|(names, _transposes)| names);
        return matches!(one_type, Some("Half" | "BFloat16" | "float" | "double"));
    }
    if OPS.contains(&op) {
        return false;
    }
    let has_lost_its_start = OPS.iter().any(|known| known.ends_with(op));
    let mut cut_starts = OPS.iter().filter_map(|known| op.strip_suffix(known));
    has_lost_its_start || cut_starts.any(is_start_of_first_cell)
}

fn is_start_of_first_cell(text: &str) -> bool {
    let starts_op = |op: &&str| format!("{op}{OP_MARK}").starts_with(text);
    VALIDATOR.starts_with(text) || OPS.iter().any(starts_op)
}
