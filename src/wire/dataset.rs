//! Requests for datasets, and the messages that carry them.

use std::{iter, sync::Arc};

use itertools::Itertools;

use super::{
    filter::{enum_value, record_query},
    page::fill_page,
    pb::{self, order_step, stream_dataset_response::Part},
    record::device_name,
};
use crate::{
    learning::{
        dataset::{DatasetOptions, DatasetSchema, FloatType, LabelKind, RowBatch, RowGroup},
        order::OrderStep,
    },
    model::{Invalid, Revision, limits::PAGE_ITEMS},
    service::DatasetQuery,
};

/// Readers number the rows with 32-bit integers.
const MAX_ROWS: usize = i32::MAX as usize;

pub fn query(request: &pb::StreamDatasetRequest) -> Result<DatasetQuery, Invalid> {
    let options = DatasetOptions {
        float: float_type(request.dtype)?,
        label: label_kind(request.label)?,
        balance_groups: request.balance_groups,
        sparse: request.sparse,
    };
    Ok(DatasetQuery {
        records: record_query(request.filter.as_ref())?,
        options,
        seed: request.seed,
        steps: steps(request)?,
    })
}

fn float_type(dtype: i32) -> Result<FloatType, Invalid> {
    match enum_value("dtype", dtype)? {
        pb::DataType::Unspecified | pb::DataType::Float => Ok(FloatType::F32),
        pb::DataType::Double => Ok(FloatType::F64),
        other => {
            let name = other.as_str_name();
            let cause = format!("is {name}, but must be DATA_TYPE_FLOAT or DATA_TYPE_DOUBLE");
            Err(Invalid::new("dtype", cause))
        }
    }
}

/// `None` leaves the choice to the service.
fn label_kind(label: i32) -> Result<Option<LabelKind>, Invalid> {
    Ok(match enum_value("label", label)? {
        pb::Label::Unspecified => None,
        pb::Label::Throughput => Some(LabelKind::Throughput),
        pb::Label::Relative => Some(LabelKind::Relative),
    })
}

/// A request gives either `steps`, or `order` and `rows`, which are short for some steps.
fn steps(request: &pb::StreamDatasetRequest) -> Result<Vec<OrderStep>, Invalid> {
    let order: pb::RowOrder = enum_value("order", request.order)?;
    Invalid::check_limit("rows", request.rows as usize, MAX_ROWS, "rows")?;
    Invalid::check_limit("steps", request.steps.len(), PAGE_ITEMS, "steps")?;
    if request.steps.is_empty() {
        return Ok(steps_of_order(order, request.rows, request.seed));
    }

    let is_default_order = matches!(order, pb::RowOrder::Unspecified | pb::RowOrder::Stored);
    if request.rows > 0 || !is_default_order {
        return Err(Invalid::new("steps", "cannot go with order or rows"));
    }
    let steps: Vec<OrderStep> = request.steps.iter().map(step).try_collect()?;
    // Each of these steps states its own count, so the size of the dataset does not matter.
    let counts = steps.iter().map(|step| step.count(0));
    let total = counts.fold(0, u64::saturating_add);
    Invalid::check_limit("steps", total as usize, MAX_ROWS, "rows")?;
    Ok(steps)
}

/// 0 rows means as many as there are.
fn steps_of_order(order: pb::RowOrder, rows: u64, seed: u32) -> Vec<OrderStep> {
    let rows = (rows > 0).then_some(rows);
    match order {
        pb::RowOrder::Unspecified | pb::RowOrder::Stored => vec![OrderStep::Next(rows)],
        pb::RowOrder::Shuffled => vec![OrderStep::Shuffle(seed), OrderStep::Next(rows)],
        pb::RowOrder::Random => vec![OrderStep::Random(rows)],
    }
}

fn step(message: &pb::OrderStep) -> Result<OrderStep, Invalid> {
    match message.step {
        Some(order_step::Step::Next(count)) => Ok(OrderStep::Next(Some(count))),
        Some(order_step::Step::Random(count)) => Ok(OrderStep::Random(Some(count))),
        Some(order_step::Step::Shuffle(seed)) => Ok(OrderStep::Shuffle(seed)),
        None => Err(Invalid::new(
            "steps",
            "each needs one of next, random and shuffle",
        )),
    }
}

/// The messages that come before any row: the header, and then the groups.
pub fn opening(
    schema: Arc<DatasetSchema>,
    rows: u64,
    revision: Revision,
) -> impl Iterator<Item = pb::StreamDatasetResponse> {
    let header = pb::DatasetHeader {
        revision: Some(revision as u64),
        rows,
        stored_rows: schema.rows.get().into(),
        skipped: schema.skipped,
        feature_names: schema.names.clone(),
        dtype: pb::DataType::from(schema.options.float).into(),
        sparse: schema.options.sparse,
        label: pb::Label::from(schema.label).into(),
    };
    let groups = pages_of_groups(schema).map(Part::Groups);
    iter::once(Part::Header(header)).chain(groups).map(response)
}

/// Each page is made only when it is to be sent.
fn pages_of_groups(schema: Arc<DatasetSchema>) -> impl Iterator<Item = pb::DatasetGroups> {
    let mut sent = 0;
    iter::from_fn(move || {
        let unsent = &schema.groups[sent..];
        if unsent.is_empty() {
            return None;
        }
        let groups = fill_page(unsent.iter().map(Into::into), unsent.len());
        sent += groups.len();
        Some(pb::DatasetGroups { groups })
    })
}

pub fn rows(batch: RowBatch, schema: &DatasetSchema) -> pb::StreamDatasetResponse {
    response(Part::Rows(pb::DatasetRows {
        count: batch.rows as u32,
        dtype: pb::DataType::from(schema.options.float).into(),
        values: batch.values,
        columns: batch.columns,
        lengths: batch.lengths,
        labels: batch.labels,
        weights: batch.weights,
        groups: batch.groups,
        indices: batch.indices,
    }))
}

fn response(part: Part) -> pb::StreamDatasetResponse {
    pb::StreamDatasetResponse { part: Some(part) }
}

impl From<FloatType> for pb::DataType {
    fn from(float: FloatType) -> Self {
        match float {
            FloatType::F32 => Self::Float,
            FloatType::F64 => Self::Double,
        }
    }
}

impl From<LabelKind> for pb::Label {
    fn from(label: LabelKind) -> Self {
        match label {
            LabelKind::Throughput => Self::Throughput,
            LabelKind::Relative => Self::Relative,
        }
    }
}

impl From<&RowGroup> for pb::DatasetGroup {
    fn from(group: &RowGroup) -> Self {
        let workload = &group.setup.workload;
        Self {
            workload_id: workload.id.to_string(),
            workload_name: workload.name.clone(),
            key_json: workload.key.json().into(),
            target: group.setup.target.text().into(),
            device: device_name(group.device.as_ref()),
            code: group.setup.code.clone(),
            rows: group.rows,
            best_cost: group.best_cost,
        }
    }
}
