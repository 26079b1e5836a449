//! Tensors that a worker has attached to a workload. At each revision, the latest ones count.

use super::{
    Commit, Result, Store, StoreWriter,
    sql::{Sql, sql},
};
use crate::model::{Revision, WorkloadId};

impl Store {
    /// The tensors that were last attached to a workload at or before `revision`.
    pub async fn attachment(
        &self,
        workload: WorkloadId,
        revision: Revision,
    ) -> Result<Option<Vec<u8>>> {
        let query = select_attachment(workload, revision);
        Ok(self.read_column(query).await?.pop())
    }
}

pub(super) fn select_attachment(workload: impl Into<Sql>, revision: Revision) -> Sql {
    sql!(
        "SELECT tensors FROM attachments WHERE workload = {workload} AND revision <= {revision}
         ORDER BY revision DESC LIMIT 1",
        workload = workload.into(),
        revision,
    )
}

impl StoreWriter {
    /// Attaches `tensors` to a workload, which need not have records yet.
    ///
    /// Attaching the same ones again, as a retry does, makes no revision.
    pub async fn attach(&mut self, workload: WorkloadId, tensors: &[u8]) -> Result<Commit> {
        let (mut write, mut pending) = self.begin_revision(0).await?;
        let insert = sql!(
            "INSERT INTO attachments (workload, revision, tensors)
             SELECT {workload}, {revision}, {tensors}
             WHERE NOT EXISTS (
                 SELECT 1 FROM (
                     SELECT tensors FROM attachments WHERE workload = {workload}
                     ORDER BY revision DESC LIMIT 1
                 ) latest
                 WHERE tensors = {tensors}
             )",
            workload,
            revision = pending.revision,
            tensors,
        );
        if insert.execute(&mut write.transaction).await? > 0 {
            pending.note_other_change();
        }
        write.commit_revision(pending).await
    }
}
