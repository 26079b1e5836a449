//! Turns records into training rows for a cost model.
//!
//! A row's label and width depend on the whole dataset, so there are two passes. In the first, a
//! [`DatasetBuilder`] turns each record into a [`TrainingRow`], which the caller keeps. It ends
//! with a [`DatasetSchema`], which in the second pass writes those rows into a [`RowBatch`].

mod batch;
mod builder;
mod columns;
mod labels;
mod row;

pub use batch::{DatasetOptions, DatasetSchema, FloatType, RowBatch};
pub use builder::DatasetBuilder;
pub use labels::{LabelKind, Labelling};
pub use row::{ColumnValue, RowGroup, TrainingRow};
