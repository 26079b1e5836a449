//! Reads that go through much of the database.

use anyhow::{Result, ensure};

use super::total;
use crate::{
    axes::{
        content::{self, HOME, NEWCOMER, SECOND, SNAPSHOT, TUNER, Workload::Deep},
        database::Database,
        storage::Engine,
        turns::Turns,
    },
    v1::{self as pb, Axis, Policy, Rank, stream_dataset_response::Part},
};

pub async fn measure(turns: &mut Turns, engine: &Engine) {
    exports(turns).await;
    comparisons(turns).await;
    turns.read("`StreamDataset`", dataset).await;
    turns.read("`GetProfile`", profile).await;

    let of_workload = async |db: &Database| {
        let request = pb::WatchBestRequest {
            workload: Deep(0).reference(),
            ..Default::default()
        };
        replay(db, request, db.sizes.revisions).await
    };
    let row = "`WatchBest`: replay of a workload";
    turns.read(row, of_workload).await;
    let of_all = async |db: &Database| {
        replay(db, pb::WatchBestRequest::default(), db.sizes.revisions / 20).await
    };
    let row = "`WatchBest`: replay of the first 5%";
    turns.read(row, of_all).await;

    turns.read("`CheckDatabase`", check).await;
    // PostgreSQL is backed up with its own tools.
    if matches!(engine, Engine::Sqlite) {
        turns.read("`Backup`", backup).await;
    }
}

async fn exports(turns: &mut Turns) {
    let all = pb::ExportLogRequest {
        format: "tunedb".into(),
        ..Default::default()
    };
    let everything = async |db: &Database| {
        ensure!(export(db, all.clone()).await? == db.stored.records);
        Ok(())
    };
    turns.read("`ExportLog`: all", everything).await;

    let of = |narrow: fn(&mut pb::RecordFilter)| {
        let mut request = all.clone();
        narrow(request.filter.insert(pb::RecordFilter::default()));
        request
    };
    let best = |request| pb::ExportLogRequest {
        best: true,
        ..request
    };
    let at_home = of(|filter| filter.device = content::device(HOME));
    let stable = pb::ExportLogRequest {
        rank: Rank::Stable.into(),
        ..best(at_home.clone())
    };
    let folder = pb::ExportLogRequest {
        format: TUNER.into(),
        folder: true,
        ..at_home
    };
    for (name, request) in [
        ("a workload", of(|filter| *filter = Deep(0).filter())),
        ("a worker", of(|filter| filter.worker = content::worker(0))),
        (
            "a source folder",
            of(|filter| filter.source = content::folder(2)),
        ),
        ("best", best(all.clone())),
        ("best, rank stable", stable),
        ("Triton's folder", folder),
    ] {
        let some = async |db: &Database| {
            ensure!(export(db, request.clone()).await? > 0);
            Ok(())
        };
        turns.read(&format!("`ExportLog`: {name}"), some).await;
    }
}

pub async fn closest_export(turns: &mut Turns) {
    let request = pb::ExportLogRequest {
        format: "tunedb".into(),
        best: true,
        policy: Policy::Closest.into(),
        filter: Some(pb::RecordFilter {
            device: content::device(NEWCOMER),
            ..Default::default()
        }),
        ..Default::default()
    };
    let borrow = async |db: &Database| {
        ensure!(export(db, request.clone()).await? > db.sizes.workloads as u64);
        Ok(())
    };
    turns.read("`ExportLog`: best, closest", borrow).await;
}

/// Gives the number of records.
async fn export(db: &Database, request: pb::ExportLogRequest) -> Result<u64> {
    let stream = db.api.records().export_log(request).await?;
    total(stream, |piece| piece.records).await
}

async fn comparisons(turns: &mut Turns) {
    for (name, axis, [before, after]) in [
        (
            "snapshots",
            Axis::At,
            [SNAPSHOT, "latest"].map(String::from),
        ),
        (
            "toolchains",
            Axis::Toolchain,
            [1, 0].map(content::toolchain),
        ),
        ("devices", Axis::Device, [HOME, SECOND].map(content::device)),
        ("codes", Axis::Code, [1, 0].map(|age| Deep(0).code(age))),
        ("sources", Axis::Source, [1, 0].map(content::folder)),
    ] {
        let request = pb::CompareWinnersRequest {
            axis: axis.into(),
            before,
            after,
            ..Default::default()
        };
        let compare = async |db: &Database| {
            let stream = db.api.catalog().compare_winners(request.clone()).await?;
            let compared = total(stream, |piece| piece.summary.unwrap_or_default().compared);
            ensure!(compared.await? > 0);
            Ok(())
        };
        let row = format!("`CompareWinners`: {name}");
        turns.read(&row, compare).await;
    }
}

async fn dataset(db: &Database) -> Result<()> {
    let request = pb::StreamDatasetRequest::default();
    let stream = db.api.learning().stream_dataset(request).await?;
    let rows = total(stream, |piece| match piece.part {
        Some(Part::Rows(rows)) => rows.count.into(),
        _ => 0,
    });
    // Times that a later toolchain has replaced are left out, but no trial of a long search is.
    ensure!(rows.await? >= (content::DEEP_WORKLOADS * db.sizes.records) as u64);
    Ok(())
}

async fn profile(db: &Database) -> Result<()> {
    let request = pb::GetProfileRequest::default();
    let reply = db.api.learning().get_profile(request).await?.into_inner();
    let records: u64 = reply.operators.iter().map(|one| one.records).sum();
    ensure!(records == db.stored.records);
    Ok(())
}

async fn replay(db: &Database, mut request: pb::WatchBestRequest, until: usize) -> Result<()> {
    request.after = "0".into();
    request.until = until.to_string();
    let stream = db.api.records().watch_best(request).await?;
    ensure!(total(stream, |message| message.change.is_some().into()).await? > 0);
    Ok(())
}

async fn check(db: &Database) -> Result<()> {
    let request = pb::CheckDatabaseRequest::default();
    let reply = db.api.admin().check_database(request).await?.into_inner();
    ensure!(reply.problem_count() == 0, "{:?}", reply.problems);
    ensure!(reply.records() == db.stored.records);
    Ok(())
}

async fn backup(db: &Database) -> Result<()> {
    let stream = db.api.admin().backup(pb::BackupRequest::default()).await?;
    ensure!(total(stream, |piece| piece.data.len() as u64).await? > db.stored.records);
    Ok(())
}
