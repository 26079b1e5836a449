//! Writes that add something: records, bans, aliases, tensors, snapshots, suites and tokens.

use anyhow::{Context, Result, ensure};

use super::total;
use crate::{
    axes::{
        content::{self, HOME, SECOND, Trial, Workload::Deep},
        database::Database,
        fill,
        turns::{Clock, Turns},
    },
    v1 as pb,
};

pub async fn measure(turns: &mut Turns) {
    for count in [1, 64] {
        let row = format!("`SubmitRecords` of {count}");
        let submit = async |db: &Database, clock: &mut Clock| submit(db, clock, count).await;
        turns.write(&[&row], submit).await;
    }
    let rows = ["`WatchBest`: a change reaches all"];
    turns.write(&rows, new_winner).await;
    let rows = ["`ImportLog` of one row", "`GetContext`"];
    turns.write(&rows, table_with_header).await;
    let rows = ["`BanConfig`", "`ListBans`", "`UnbanConfig`"];
    turns.write(&rows, ban).await;
    let rows = ["`AliasDevices`", "`UnaliasDevice`"];
    turns.write(&rows, alias).await;
    turns.write(&["`AttachTensors`"], attach).await;
    let rows = ["`CreateSnapshot`", "`DeleteSnapshot`"];
    turns.write(&rows, snapshot).await;
    let rows = [
        "`CreateSuite`: list",
        "`CreateSuite`: source",
        "`DeleteSuite`",
    ];
    turns.write(&rows, suite).await;
    turns
        .write(&["`CreateToken`", "`RevokeToken`"], token)
        .await;
}

/// Goes on with a long search.
async fn submit(db: &Database, clock: &mut Clock, count: usize) -> Result<()> {
    let line = |config| db.fresh_line(Trial::latest(Deep(1), HOME, config), 0);
    let lines = (0..count).map(line).collect();
    clock.time(fill::submit(&db.api, lines)).await?;
    Ok(())
}

/// From sending a faster record until the last watcher has heard of it.
async fn new_winner(db: &Database, clock: &mut Clock) -> Result<()> {
    let number = db.fresh_number();
    let faster_than_all = 1e-3 - 1e-10 * number as f64;
    let line = Trial::latest(Deep(0), HOME, number).line(number, faster_than_all, 0);
    let tell_all = async {
        let revision = fill::submit(&db.api, vec![line]).await?;
        db.watchers.hear_of(revision).await
    };
    clock.time(tell_all).await
}

/// Imports one of aiter's tables, whose header is its records' context.
async fn table_with_header(db: &Database, clock: &mut Clock) -> Result<()> {
    let rows = db.fresh_number();
    let source = format!("/tables/{rows}/a8w8_blockscale_tuned_gemm.csv");
    let table = format!(
        "gfx,cu_num,M,N,K,libtype,kernelId,splitK,us,kernelName,errRatio\n\
         gfx942,80,{rows},640,2048,ck,8,0,11.25,blockscale_16x64x256_v1,0.0\n"
    );
    let file = tokio_stream::once(pb::ImportLogRequest {
        source: source.clone(),
        data: table.into(),
        ..Default::default()
    });
    let report = clock.call(db.api.records().import_log(file)).await?;
    ensure!(report.added == 1, "{report:?}");

    let request = pb::ListRecordsRequest {
        filter: Some(pb::RecordFilter {
            source,
            ..Default::default()
        }),
        ..Default::default()
    };
    let mut page = db.api.records().list_records(request).await?.into_inner();
    let id = page.records.pop().context("no record")?.context_id;
    let bytes = clock.time(async {
        let request = pb::GetContextRequest { id };
        let stream = db.api.catalog().get_context(request).await?;
        total(stream, |piece| piece.data.len() as u64).await
    });
    ensure!(bytes.await? > 0);
    Ok(())
}

async fn ban(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut records = db.api.records();
    let request = pb::BanConfigRequest {
        workload: Deep(2).reference(),
        config_json: content::config(0),
        reason: "computes wrong results".into(),
        ..Default::default()
    };
    let reply = clock.call(records.ban_config(request)).await?;
    ensure!(reply.added() && reply.records() > 0);

    let request = pb::ListBansRequest::default();
    ensure!(clock.call(records.list_bans(request)).await?.bans.len() == 1);

    let request = pb::UnbanConfigRequest {
        workload: Deep(2).reference(),
        config_json: content::config(0),
        ..Default::default()
    };
    ensure!(clock.call(records.unban_config(request)).await?.lifted() == 1);
    Ok(())
}

async fn alias(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut catalog = db.api.catalog();
    let request = pb::AliasDevicesRequest {
        device: content::device(SECOND),
        alias: "rack-7".into(),
    };
    ensure!(clock.call(catalog.alias_devices(request)).await?.changed());
    db.come_to_rest().await;

    let device = "rack-7".into();
    let request = pb::UnaliasDeviceRequest { device };
    ensure!(clock.call(catalog.unalias_device(request)).await?.changed());
    Ok(())
}

async fn attach(db: &Database, clock: &mut Clock) -> Result<()> {
    let tensor = pb::Tensor {
        name: "query".into(),
        shape: vec![db.fresh_number() as i64, 1024],
        dtype: "float16".into(),
        ..Default::default()
    };
    let request = pb::AttachTensorsRequest {
        workload: Deep(0).reference(),
        tensors: vec![tensor],
    };
    let reply = clock.call(db.api.catalog().attach_tensors(request)).await?;
    ensure!(reply.workload_id == db.stored.deep_id);
    Ok(())
}

async fn snapshot(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut catalog = db.api.catalog();
    let request = pb::CreateSnapshotRequest {
        name: "nightly".into(),
        ..Default::default()
    };
    let created = clock.call(catalog.create_snapshot(request)).await?;
    let name = created.snapshot.context("no snapshot")?.name;

    let request = pb::DeleteSnapshotRequest { name };
    let deleted = clock.call(catalog.delete_snapshot(request)).await?;
    ensure!(deleted.snapshot.is_some());
    Ok(())
}

async fn suite(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut suites = db.api.suites();
    let name = String::from("candidate");
    let from_list = pb::CreateSuiteRequest {
        name: name.clone(),
        entries: fill::suite_entries(db.sizes.workloads),
        ..Default::default()
    };
    let from_source = pb::CreateSuiteRequest {
        name: name.clone(),
        source: content::folder(1),
        replace: true,
        ..Default::default()
    };
    for request in [from_list, from_source] {
        let suite = clock.call(suites.create_suite(request)).await?.suite;
        ensure!(suite.unwrap_or_default().workloads >= db.sizes.workloads as u64);
    }
    let request = pb::DeleteSuiteRequest { name };
    let deleted = clock.call(suites.delete_suite(request)).await?;
    ensure!(deleted.suite.is_some());
    Ok(())
}

async fn token(db: &Database, clock: &mut Clock) -> Result<()> {
    let mut admin = db.api.admin();
    let request = pb::CreateTokenRequest {
        role: pb::Role::Read.into(),
        ..Default::default()
    };
    let id = clock.call(admin.create_token(request)).await?.secret;

    let request = pb::RevokeTokenRequest { id };
    let token = clock.call(admin.revoke_token(request)).await?.token;
    ensure!(token.unwrap_or_default().revoke_time.is_some());
    Ok(())
}
