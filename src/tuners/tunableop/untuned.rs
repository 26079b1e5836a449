//! Writes the list of shapes that PyTorch's `tune_gemm_in_file` tunes.

use indexmap::IndexSet;

use super::{
    row::{RowKind, join_cells},
    workload,
};
use crate::{
    model::Workload,
    text::FormatError,
    tuners::untuned::{UntunedList, UntunedLists},
};

/// PyTorch's name for the list of its first GPU.
const FILE_NAME: &str = "tunableop_untuned0.csv";

pub fn write(workloads: &[&Workload]) -> Result<UntunedLists, FormatError> {
    let mut written = UntunedLists::default();
    let mut lines = IndexSet::new();
    for workload in workloads {
        match line_of(workload) {
            Ok(line) => drop(lines.insert(line)),
            Err(error) => written.leave_out(workload, error),
        }
    }
    if !lines.is_empty() {
        written.lists.push(UntunedList {
            file_name: FILE_NAME.into(),
            header: None,
            lines,
        });
    }
    Ok(written)
}

fn line_of(workload: &Workload) -> Result<String, FormatError> {
    let (op, params) = workload::op_and_params(workload)?;
    let line = join_cells(&[&op, &params])?;
    if RowKind::of(&line) != Some(RowKind::Result) {
        return Err("the key does not start with the name of a tunable op".into());
    }
    Ok(line)
}
