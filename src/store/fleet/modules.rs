//! The modules that hold workloads' code, which a worker needs before it can tune one.

use std::collections::HashMap;

use sqlx::FromRow;

use super::FleetTransaction;
use crate::{
    model::{ContextId, WorkloadId},
    store::{
        Error, Result,
        catalog::has_records_at_head,
        series::SERIES_TABLES,
        sql::{Sql, sql},
    },
};

#[derive(Debug, Clone)]
pub struct StoredModule {
    pub context: ContextId,
    /// The workload's name, which its key alone does not give.
    pub name: String,
}

#[derive(FromRow)]
struct ModuleRow {
    workload: WorkloadId,
    context: Vec<u8>,
    name: String,
}

impl FleetTransaction<'_> {
    /// The module of each workload that has one.
    ///
    /// It is the one that was uploaded, or else the first that came with the workload's records.
    pub async fn modules(
        &mut self,
        workloads: &[WorkloadId],
    ) -> Result<HashMap<WorkloadId, StoredModule>> {
        let query = sql!(
            "SELECT w.id AS workload, u.context, w.name, u.seq AS preference
             FROM {SERIES_TABLES}
             WHERE length(u.context) > 0 AND {has_records} AND w.id IN {workloads}
             UNION ALL
             SELECT workload, context, name, 0 FROM modules WHERE workload IN {workloads}
             ORDER BY preference",
            SERIES_TABLES,
            has_records = has_records_at_head(),
            workloads = Sql::list(workloads.iter().copied()),
        );
        let mut modules = HashMap::new();
        for row in self.read::<ModuleRow>(query).await? {
            let context = row.context.as_slice().try_into().map_err(Error::damaged)?;
            modules.entry(row.workload).or_insert(StoredModule {
                context: ContextId(context),
                name: row.name,
            });
        }
        Ok(modules)
    }

    /// Stores an uploaded module and its text. It replaces the workload's earlier upload.
    pub async fn save_module(
        &mut self,
        workload: WorkloadId,
        module: &StoredModule,
        text: &str,
    ) -> Result<()> {
        // The text can be megabytes, and a hole would copy it.
        let save_text = sql!(
            "INSERT INTO contexts (id, body) VALUES ({id}, ",
            id = module.context
        )
        .then(text.as_bytes())
        .then(sql!(") ON CONFLICT DO NOTHING"));
        self.execute(save_text).await?;

        let save_module = sql!(
            "INSERT INTO modules (workload, context, name) VALUES ({workload}, {context}, {name})
             ON CONFLICT (workload) DO UPDATE SET context = excluded.context, name = excluded.name",
            workload,
            context = module.context,
            name = &module.name,
        );
        self.execute(save_module).await
    }
}
