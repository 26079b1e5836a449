//! Requests for datasets, and the messages that carry them.

use itertools::Itertools;

use super::{
    filter::{enum_value, record_query},
    pb::{self, order_step, stream_dataset_response::Part},
};
use crate::{
    learning::{
        dataset::{DatasetOptions, DatasetSchema, FloatType, LabelKind, RowBatch, RowGroup},
        order::OrderStep,
    },
    model::{Invalid, Revision, limits::PAGE_ITEMS},
    service::{DatasetPart, DatasetQuery, GroupName},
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

/// The first message.
pub fn header(schema: &DatasetSchema, rows: u64, revision: Revision) -> pb::StreamDatasetResponse {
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
    response(Part::Header(header))
}

pub fn part(part: DatasetPart, schema: &DatasetSchema) -> pb::StreamDatasetResponse {
    match part {
        DatasetPart::Groups(groups) => {
            let groups = groups.into_iter().map(group).collect();
            response(Part::Groups(pb::DatasetGroups { groups }))
        }
        DatasetPart::Rows(batch) => rows(batch, schema),
    }
}

fn rows(batch: RowBatch, schema: &DatasetSchema) -> pb::StreamDatasetResponse {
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

fn group((name, group): (GroupName, RowGroup)) -> pb::DatasetGroup {
    pb::DatasetGroup {
        workload_id: name.workload_id,
        workload_name: name.workload_name,
        key_json: name.key_json,
        target: name.target,
        device: name.device,
        code: name.code,
        rows: group.rows,
        best_cost: group.best_cost,
    }
}
