//! Long changes. Each operation takes its own change back, so that every round does the same work.

use anyhow::{Result, ensure};
use itertools::{Itertools, iproduct};

use crate::{
    axes::{
        content::{
            self, HOME, SECOND, SPARE, Trial,
            Workload::{Deep, Shallow},
        },
        database::Database,
        fill,
        turns::{Clock, Turns},
    },
    v1::{self as pb, purge_records_request::Unwanted},
};

const IMPORTED_WORKLOADS: usize = 20;
const IMPORTED_CONFIGS: usize = 100;
const IMPORTED: u64 = (IMPORTED_WORKLOADS * IMPORTED_CONFIGS) as u64;

pub async fn measure(turns: &mut Turns) {
    let of_device = pb::RecordFilter {
        device: content::device(SECOND),
        toolchain: content::toolchain(1),
        ..Default::default()
    };
    for (name, filter) in [("a workload", Deep(3).filter()), ("an old run", of_device)] {
        let retract = format!("`RetractRecords`: {name}");
        let restore = format!("`RestoreRecords`: {name}");
        turns
            .write(&[&retract, &restore], async |db, clock| {
                retract_and_restore(db, clock, filter.clone()).await
            })
            .await;
    }
    let rows = ["`RelabelRecords`", "`RevertRevision`"];
    turns.write(&rows, relabel_and_revert).await;
    let row = "`RevertRevision`: half of all, dry run";
    turns.read(row, plan_revert).await;
    let row = "`PurgeRecords`: all old, dry run";
    turns.read(row, plan_purge).await;

    let import = format!("`ImportLog` of {IMPORTED}");
    let rows = [&import, "`RetractRecords`: that file", "`PurgeRecords`: it"];
    turns.write(&rows, import_and_purge).await;
}

/// Gives the number of records.
async fn retract(db: &Database, clock: &mut Clock, filter: pb::RecordFilter) -> Result<u64> {
    let request = pb::RetractRecordsRequest {
        filter: Some(filter),
        reason: "the clock was throttled".into(),
        dry_run: false,
    };
    let reply = clock
        .call(db.api.records().retract_records(request))
        .await?;
    db.come_to_rest().await;
    Ok(reply.retracted())
}

async fn retract_and_restore(
    db: &Database,
    clock: &mut Clock,
    filter: pb::RecordFilter,
) -> Result<()> {
    let retracted = retract(db, clock, filter.clone()).await?;
    let request = pb::RestoreRecordsRequest {
        filter: Some(filter),
        dry_run: false,
    };
    let reply = clock
        .call(db.api.records().restore_records(request))
        .await?;
    ensure!(retracted > 0 && reply.restored() == retracted);
    Ok(())
}

async fn relabel_and_revert(db: &Database, clock: &mut Clock) -> Result<()> {
    let request = pb::RelabelRecordsRequest {
        filter: Some(pb::RecordFilter {
            device: content::device(HOME),
            ..Deep(2).filter()
        }),
        device: content::device(SPARE),
        dry_run: false,
    };
    let moved = clock
        .call(db.api.records().relabel_records(request))
        .await?;
    ensure!(moved.relabelled() > db.sizes.records as u64);
    db.come_to_rest().await;

    let request = pb::RevertRevisionRequest {
        revision: moved.revision,
        ..Default::default()
    };
    let reverted = clock.call(db.api.admin().revert_revision(request)).await?;
    ensure!(reverted.relabelled == moved.relabelled);
    Ok(())
}

async fn plan_revert(db: &Database) -> Result<()> {
    let request = pb::RevertRevisionRequest {
        revision: Some(1),
        last_revision: Some(db.sizes.revisions as u64 / 2),
        dry_run: true,
        ..Default::default()
    };
    let reply = db.api.admin().revert_revision(request).await?.into_inner();
    ensure!(reply.retracted() > 0);
    Ok(())
}

async fn plan_purge(db: &Database) -> Result<()> {
    let request = pb::PurgeRecordsRequest {
        unwanted: Some(Unwanted::OlderThan(86_400.0)),
        keep_top: 3,
        dry_run: true,
        filter: None,
    };
    let reply = db.api.admin().purge_records(request).await?.into_inner();
    ensure!(reply.purged() > 0 && reply.kept_as_best() > 0);
    Ok(())
}

async fn import_and_purge(db: &Database, clock: &mut Clock) -> Result<()> {
    let source = db.fresh_number();
    let line = |(number, config)| {
        let trial = Trial::latest(Shallow(number), SPARE, config);
        db.fresh_line(trial, source)
    };
    let trials = iproduct!(0..IMPORTED_WORKLOADS, 0..IMPORTED_CONFIGS);
    let lines = trials.map(line).collect_vec();
    clock.time(fill::import(&db.api, &lines)).await?;
    db.come_to_rest().await;

    let filter = pb::RecordFilter {
        source: format!("{source}.log"),
        ..Default::default()
    };
    ensure!(retract(db, clock, filter).await? == IMPORTED);

    let request = pb::PurgeRecordsRequest {
        unwanted: Some(Unwanted::Retracted(true)),
        ..Default::default()
    };
    let reply = clock.call(db.api.admin().purge_records(request)).await?;
    ensure!(reply.purged() == IMPORTED);
    Ok(())
}
