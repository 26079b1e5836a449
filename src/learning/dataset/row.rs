//! A dataset's rows before they are labelled, and the groups that they are in.

#[derive(Debug)]
pub struct TrainingRow {
    /// The position of its group among the dataset's.
    pub group: u32,
    /// Seconds, or `None` if the trial failed.
    pub cost: Option<f64>,
    /// Its features that are not 0, in the order of their columns.
    pub values: Vec<ColumnValue>,
}

#[derive(Debug, Clone, Copy)]
pub struct ColumnValue {
    pub column: u32,
    pub value: f64,
}

/// The rows of one place, whose times can therefore be compared.
#[derive(Debug, Default, Clone, Copy)]
pub struct RowGroup {
    pub rows: u64,
    /// The seconds of its best row, if that is timed.
    ///
    /// That row is the winner of the place, unless the winner has no features and so is no row.
    pub best_cost: Option<f64>,
}
