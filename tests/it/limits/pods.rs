//! A fleet of pods that starts at once is answered in full. `scripts/bench pods` times it.

use futures_util::future::join_all;
use rustix::process::{Resource, getrlimit, setrlimit};
use tonic::Status;

use crate::{
    support::*,
    v1::{
        self as pb, catalog_service_client::CatalogServiceClient,
        record_service_client::RecordServiceClient,
    },
};

const PODS: usize = 1000;

/// Makes the Triton adapter's kinds of call on a connection of its own, and gives the best tile.
async fn start_pod(address: &str, key: &str) -> Result<Option<u64>, Status> {
    let channel = channel_to(address);
    let mut catalog = CatalogServiceClient::new(channel.clone());
    let mut records = RecordServiceClient::new(channel);
    catalog.get_server_info(pb::GetServerInfoRequest {}).await?;
    records.list_bans(pb::ListBansRequest::default()).await?;

    let request = pb::FindMeasuredRequest {
        workload: workload(key),
        configs_json: vec![r#"{"tile": 8}"#.into()],
        ..Default::default()
    };
    let measured = records.find_measured(request).await?.into_inner();
    if !measured.results[0].tried() {
        let own = pb::RecordFields {
            workload: workload(key),
            ..trial(16, 1.0)
        };
        records.submit_records(batch([fields(own)])).await?;
    }
    let request = pb::GetBestRequest {
        workload: workload(key),
        ..query("llvm", "")
    };
    Ok(tile(records.get_best(request).await?.get_ref()))
}

#[tokio::test]
async fn none_of_a_thousand_pods_that_start_at_once_is_refused() {
    let mut open_files = getrlimit(Resource::Nofile);
    open_files.current = open_files.maximum;
    setrlimit(Resource::Nofile, open_files).unwrap();
    let db = Db::new();
    db.serve(&[]).await.submit([fields(trial(8, 1.0))]).await;
    let server = db.serve(&[]).await;

    let pods = (0..PODS).map(async |pod| {
        let (key, wanted) = match pod % 10 {
            0 => (format!("[{pod}]"), 16),
            _ => (GEMM.into(), 8),
        };
        assert_eq!(
            start_pod(&server.address, &key).await.unwrap(),
            Some(wanted)
        );
    });
    join_all(pods).await;
}
