//! Reads that have one reply: the first page of each list, suggestions and suites.

use anyhow::{Result, ensure};

use crate::{
    axes::{
        content::{
            self, HOME, NEWCOMER, SECOND, SUITE,
            Workload::{self, Deep, Shallow},
        },
        database::Database,
        turns::Turns,
    },
    v1 as pb,
};

/// What a list returns if it is not asked for another size.
const PAGE: usize = 100;

pub async fn measure(turns: &mut Turns) {
    let by_device = pb::RecordFilter {
        device: content::device(SECOND),
        ..Default::default()
    };
    let by_source = pb::RecordFilter {
        source: content::folder(0),
        ..Default::default()
    };
    for (name, filter, top) in [
        ("all", pb::RecordFilter::default(), 0),
        ("of a workload", Deep(0).filter(), 0),
        ("of a device", by_device, 0),
        ("of a folder", by_source, 0),
        ("top 100", Deep(0).filter(), PAGE as u32),
    ] {
        let row = format!("`ListRecords`: {name}");
        let list = async |db: &Database| records(db, filter.clone(), top).await;
        turns.read(&row, list).await;
    }
    turns.read("`ListWorkloads`, with best", workloads).await;
    turns.read("`GetWorkload`", workload).await;
    turns.read("`ListDevices`", devices).await;
    turns.read("`ListToolchains`", toolchains).await;
    turns.read("`ListSources`", sources).await;
    turns.read("`ListSnapshots`", snapshots).await;
    turns.read("`ListRevisions`", revisions).await;
    turns.read("`ListTokens`", tokens).await;
    turns.read("`GetServerInfo`", server_info).await;
    turns.read("`ListSuites`", suites).await;
    turns.read("`GetSuite`, all pages", suite).await;
    turns.read("`ListLeaders`", leaders).await;

    let new_device = async |db: &Database| suggest(db, Deep(0), NEWCOMER).await;
    turns.read("`SuggestConfigs`: new device", new_device).await;
    let new_shape = async |db: &Database| suggest(db, Shallow(1 << 20), HOME).await;
    turns.read("`SuggestConfigs`: new shape", new_shape).await;
}

async fn records(db: &Database, filter: pb::RecordFilter, top: u32) -> Result<()> {
    let request = pb::ListRecordsRequest {
        filter: Some(filter),
        top,
        ..Default::default()
    };
    let page = db.api.records().list_records(request).await?.into_inner();
    ensure!(page.records.len() == PAGE);
    Ok(())
}

async fn workloads(db: &Database) -> Result<()> {
    let request = pb::ListWorkloadsRequest {
        include_best: true,
        ..Default::default()
    };
    let page = db.api.catalog().list_workloads(request).await?.into_inner();
    let costs = page.workloads.iter().filter_map(|one| one.best_cost);
    ensure!(costs.count() == PAGE);
    Ok(())
}

async fn workload(db: &Database) -> Result<()> {
    let request = pb::GetWorkloadRequest {
        workload: Deep(0).reference(),
        ..Default::default()
    };
    let reply = db.api.catalog().get_workload(request).await?.into_inner();
    ensure!(reply.coverage.len() == PAGE);
    Ok(())
}

async fn devices(db: &Database) -> Result<()> {
    let request = pb::ListDevicesRequest::default();
    let page = db.api.catalog().list_devices(request).await?.into_inner();
    let records: u64 = page.devices.iter().map(|one| one.records).sum();
    ensure!(records == db.stored.records);
    Ok(())
}

async fn toolchains(db: &Database) -> Result<()> {
    let request = pb::ListToolchainsRequest::default();
    let page = db.api.catalog().list_toolchains(request).await?;
    ensure!(page.into_inner().toolchains.len() == db.sizes.toolchains);
    Ok(())
}

async fn sources(db: &Database) -> Result<()> {
    let request = pb::ListSourcesRequest::default();
    let page = db.api.catalog().list_sources(request).await?.into_inner();
    ensure!(page.sources.len() == PAGE);
    Ok(())
}

async fn snapshots(db: &Database) -> Result<()> {
    let request = pb::ListSnapshotsRequest::default();
    let page = db.api.catalog().list_snapshots(request).await?.into_inner();
    ensure!(page.snapshots.len() == 1);
    Ok(())
}

async fn revisions(db: &Database) -> Result<()> {
    let request = pb::ListRevisionsRequest::default();
    let page = db.api.admin().list_revisions(request).await?.into_inner();
    ensure!(page.entries.len() == PAGE);
    ensure!(page.entries[0].revision() == db.sizes.revisions as u64);
    Ok(())
}

async fn tokens(db: &Database) -> Result<()> {
    let request = pb::ListTokensRequest::default();
    let page = db.api.admin().list_tokens(request).await?.into_inner();
    ensure!(page.tokens.len() == 1);
    Ok(())
}

async fn server_info(db: &Database) -> Result<()> {
    let request = pb::GetServerInfoRequest::default();
    let reply = db.api.catalog().get_server_info(request).await?;
    ensure!(reply.into_inner().revision() == db.sizes.revisions as u64);
    Ok(())
}

async fn suites(db: &Database) -> Result<()> {
    let request = pb::ListSuitesRequest::default();
    let page = db.api.suites().list_suites(request).await?.into_inner();
    ensure!(page.suites.len() == 1);
    Ok(())
}

async fn suite(db: &Database) -> Result<()> {
    let mut request = pb::GetSuiteRequest {
        name: SUITE.into(),
        device: content::device(HOME),
        page_size: 1000,
        ..Default::default()
    };
    loop {
        let page = db.api.suites().get_suite(request.clone()).await?;
        let page = page.into_inner();
        if let Some(totals) = page.totals {
            ensure!(totals.tuned == db.sizes.workloads as u64);
            return Ok(());
        }
        request.page_token = page.next_page_token;
    }
}

async fn leaders(db: &Database) -> Result<()> {
    let request = pb::ListLeadersRequest::default();
    let page = db.api.learning().list_leaders(request).await?.into_inner();
    ensure!(!page.places.is_empty());
    Ok(())
}

async fn suggest(db: &Database, workload: Workload, device: usize) -> Result<()> {
    let request = pb::SuggestConfigsRequest {
        workload: workload.reference(),
        device: content::device(device),
        ..Default::default()
    };
    let reply = db.api.learning().suggest_configs(request).await?;
    let reply = reply.into_inner();
    ensure!(!reply.suggestions.is_empty(), "{}", reply.reason);
    Ok(())
}
