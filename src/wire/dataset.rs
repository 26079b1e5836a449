//! Requests for data sets, and the messages that carry them.

use std::{iter, sync::Arc};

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

const MAX_ROWS: usize = i32::MAX as usize;

pub fn query(request: &pb::StreamDatasetRequest) -> Result<DatasetQuery, Invalid> {
    let float = match enum_value("dtype", request.dtype)? {
        pb::DataType::Unspecified | pb::DataType::Float => FloatType::F32,
        pb::DataType::Double => FloatType::F64,
        other => {
            let cause = format!(
                "is {}, but must be DATA_TYPE_FLOAT or DATA_TYPE_DOUBLE",
                other.as_str_name()
            );
            return Err(Invalid::new("dtype", cause));
        }
    };
    let label = match enum_value("label", request.label)? {
        pb::Label::Unspecified => None,
        pb::Label::Throughput => Some(LabelKind::Throughput),
        pb::Label::Relative => Some(LabelKind::Relative),
    };
    Ok(DatasetQuery {
        records: record_query(request.filter.as_ref())?,
        options: DatasetOptions {
            label,
            balance_groups: request.balance_groups,
            sparse: request.sparse,
            float,
        },
        seed: request.seed,
        steps: steps(request)?,
    })
}

fn steps(request: &pb::StreamDatasetRequest) -> Result<Vec<OrderStep>, Invalid> {
    let (order, rows) = (
        enum_value("order", request.order)?,
        Some(request.rows).filter(|rows| *rows > 0),
    );
    let is_stored = matches!(order, pb::RowOrder::Unspecified | pb::RowOrder::Stored);
    Invalid::check_limit("rows", request.rows as usize, MAX_ROWS, "rows")?;
    Invalid::check_limit("steps", request.steps.len(), PAGE_ITEMS, "steps")?;
    if request.steps.is_empty() {
        return Ok(match order {
            pb::RowOrder::Shuffled => vec![OrderStep::Shuffle(request.seed), OrderStep::Next(rows)],
            pb::RowOrder::Random => vec![OrderStep::Random(rows)],
            pb::RowOrder::Unspecified | pb::RowOrder::Stored => vec![OrderStep::Next(rows)],
        });
    }
    if rows.is_some() || !is_stored {
        return Err(Invalid::new("steps", "cannot go with order or rows"));
    }
    let step = |step: &pb::OrderStep| match step.step {
        Some(order_step::Step::Next(count)) => Ok(OrderStep::Next(Some(count))),
        Some(order_step::Step::Random(count)) => Ok(OrderStep::Random(Some(count))),
        Some(order_step::Step::Shuffle(seed)) => Ok(OrderStep::Shuffle(seed)),
        None => Err(Invalid::new(
            "steps",
            "each needs one of next, random and shuffle",
        )),
    };
    let steps: Vec<OrderStep> = request.steps.iter().map(step).collect::<Result<_, _>>()?;
    let total = steps
        .iter()
        .fold(0_u64, |total, step| total.saturating_add(step.count(0)));
    Invalid::check_limit("steps", total as usize, MAX_ROWS, "rows")?;
    Ok(steps)
}

fn dtype(schema: &DatasetSchema) -> i32 {
    i32::from(match schema.options.float {
        FloatType::F32 => pb::DataType::Float,
        FloatType::F64 => pb::DataType::Double,
    })
}

/// The header, then the groups.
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
        dtype: dtype(&schema),
        sparse: schema.options.sparse,
        label: i32::from(match schema.label {
            LabelKind::Throughput => pb::Label::Throughput,
            LabelKind::Relative => pb::Label::Relative,
        }),
    };
    let mut sent = 0;
    let pages = iter::from_fn(move || {
        let groups = fill_page(schema.groups[sent..].iter().map(Into::into), usize::MAX);
        sent += groups.len();
        (!groups.is_empty()).then_some(Part::Groups(pb::DatasetGroups { groups }))
    });
    iter::once(Part::Header(header))
        .chain(pages)
        .map(|part| pb::StreamDatasetResponse { part: Some(part) })
}

pub fn rows(batch: RowBatch, schema: &DatasetSchema) -> pb::StreamDatasetResponse {
    let RowBatch {
        rows,
        values,
        columns,
        lengths,
        labels,
        weights,
        groups,
        indices,
    } = batch;
    let (count, dtype) = (rows as u32, dtype(schema));
    let rows = pb::DatasetRows {
        count,
        dtype,
        values,
        columns,
        lengths,
        labels,
        weights,
        groups,
        indices,
    };
    pb::StreamDatasetResponse {
        part: Some(Part::Rows(rows)),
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
            rows: group.rows,
            best_cost: group.best_cost,
        }
    }
}
