//! Writes the input of aiter's tuners: for each family, a table that has only the key columns.

use indexmap::IndexMap;

use super::{
    columns::{Row, STAGE, TAG},
    family::Family,
    workload::KeyCells,
    written_row::Header,
};
use crate::{
    model::Workload,
    text::FormatError,
    tuners::untuned::{UntunedList, UntunedLists},
};

pub fn write(workloads: &[&Workload]) -> Result<UntunedLists, FormatError> {
    let mut written = UntunedLists::default();
    let mut families: IndexMap<Family, Vec<Row>> = IndexMap::new();
    for workload in workloads {
        match KeyCells::of_workload(workload) {
            Ok(KeyCells { family, mut cells }) => {
                // The tuner takes a whole shape, and then tries each stage and the fallback.
                cells.retain(|name, _| name != STAGE && name != TAG);
                families.entry(family).or_default().push(cells);
            }
            Err(error) => written.leave_out(workload, error),
        }
    }

    for (family, rows) in families {
        let mut header = Header::default();
        rows.iter().for_each(|row| header.cover(row));
        let lines = rows.iter().map(|row| header.line_of(row, &family));
        written.lists.push(UntunedList {
            file_name: family.untuned_file(),
            header: Some(header.line(&family)?),
            lines: lines.collect::<Result<_, _>>()?,
        });
    }
    Ok(written)
}
