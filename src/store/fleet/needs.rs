//! The columns that hold a [`Need`]. `misses` and `jobs` have the same ones.

use std::sync::Arc;

use sqlx::FromRow;

use crate::{
    model::{Rules, fleet::Need},
    store::{
        Result,
        sql::{
            Column, SqlText, columns, device_name, folded_device_name, stored_device, stored_target,
        },
        workloads::BareWorkloadRow,
    },
};

/// The columns of a [`NeedRow`].
pub(super) const NEED_COLUMNS: SqlText =
    SqlText("workload, tuner, key_json, variant, name, target, device, toolchain, code");

#[derive(FromRow)]
pub(super) struct NeedRow {
    #[sqlx(flatten)]
    workload: BareWorkloadRow,
    target: String,
    device: String,
    toolchain: String,
    code: String,
}

impl NeedRow {
    pub fn into_need(self, rules: &Rules) -> Result<Need> {
        Ok(Need {
            workload: Arc::new(self.workload.into_workload()?),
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
