//! The columns that hold a [`Need`]. `misses` and `jobs` have the same ones.

use std::sync::Arc;

use sqlx::FromRow;

use crate::{
    model::{Key, Rules, Workload, WorkloadId, fleet::Need},
    store::{
        Error, Result,
        sql::{
            Column, SqlText, columns, device_name, folded_device_name, stored_device, stored_target,
        },
    },
};

/// The columns of a [`NeedRow`].
pub(super) const NEED_COLUMNS: SqlText =
    SqlText("workload, tuner, key_json, variant, name, target, device, toolchain, code");

#[derive(FromRow)]
pub(super) struct NeedRow {
    workload: WorkloadId,
    tuner: String,
    key_json: String,
    variant: String,
    name: String,
    target: String,
    device: String,
    toolchain: String,
    code: String,
}

impl NeedRow {
    /// Its workload has no family and no tensors, because these tables keep neither.
    pub fn into_need(self, rules: &Rules) -> Result<Need> {
        let key = Key::parse(&self.key_json).map_err(Error::damaged)?;
        let workload = Workload {
            id: self.workload,
            spelling_ids: WorkloadId::of_spellings(&self.tuner, &key, &self.variant),
            tuner: self.tuner,
            key,
            variant: self.variant,
            name: self.name,
            family: String::new(),
            tensors: Vec::new(),
        };
        Ok(Need {
            workload: Arc::new(workload),
            target: stored_target(&self.target)?,
            device: stored_device(&self.device)?.map(|device| rules.device(&device)),
            toolchain: self.toolchain,
            code: self.code,
        })
    }
}

pub(super) fn need_columns(need: &Need) -> [Column<'static>; 11] {
    let workload = &need.workload;
    let device = need.device.as_ref();
    columns![
        need = need.id(),
        workload = workload.id,
        tuner = &workload.tuner,
        key_json = workload.key.json(),
        variant = &workload.variant,
        name = &workload.name,
        target = need.target.text(),
        device = device_name(device),
        device_folded = folded_device_name(device),
        toolchain = &need.toolchain,
        code = &need.code,
    ]
}
