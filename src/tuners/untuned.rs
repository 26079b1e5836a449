//! Lists of shapes that await tuning, which some tuners take as their input.

use indexmap::IndexSet;

use crate::{model::Workload, text::FormatError};

/// Lists the workloads in the order given. Their keys come from callers, and may be anything.
pub type UntunedWriter = fn(&[&Workload]) -> Result<UntunedLists, FormatError>;

#[derive(Debug, Default)]
pub struct UntunedLists {
    pub lists: Vec<UntunedList>,
    left_out: usize,
    first_cause: Option<String>,
}

/// One file.
#[derive(Debug)]
pub struct UntunedList {
    /// The name that the tuner gives such a file. It has no folders.
    pub file_name: String,
    pub header: Option<String>,
    /// One for each shape. Several workloads may have the same.
    pub lines: IndexSet<String>,
}

impl UntunedLists {
    /// Notes a workload whose key no list can hold.
    pub fn leave_out(&mut self, workload: &Workload, FormatError(cause): FormatError) {
        self.left_out += 1;
        self.first_cause
            .get_or_insert_with(|| format!("{}: {cause}", workload.id));
    }

    pub fn warning(&self) -> Option<String> {
        let cause = self.first_cause.as_ref()?;
        let count = self.left_out;
        Some(format!(
            "{count} of the misses are left out, such as {cause}"
        ))
    }
}

impl UntunedList {
    pub fn text(&self) -> String {
        let lines = self.header.iter().chain(&self.lines);
        lines.flat_map(|line| [line.as_str(), "\n"]).collect()
    }
}
