//! Writers that never stop retrying, and the check that exactly their records were stored.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};
use tonic::{Code, Status, transport::Channel};

use super::is_serving;
use crate::{
    operations::eventually,
    support::*,
    v1::{self as pb, record_service_client::RecordServiceClient},
};

const WRITERS: u64 = 16;
const RECORDS_PER_BATCH: u64 = 4;
const CALL_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_DELAY: Duration = Duration::from_millis(50);

#[derive(Default)]
struct SharedState {
    batches_begun: AtomicU64,
    should_stop: AtomicBool,
}

pub struct Load {
    state: Arc<SharedState>,
    /// Each writer ends with the ids of the records that were acknowledged to it.
    writers: Vec<JoinHandle<Vec<String>>>,
}

impl Load {
    /// Starts half of the writers on each server, and waits until they are under way.
    pub async fn start(mut servers: [&Server; 2]) -> Self {
        let state = Arc::new(SharedState::default());
        let mut writers = Vec::new();
        for _ in 0..WRITERS {
            let channels = servers.map(|server| channel_to(&server.address));
            writers.push(tokio::spawn(write_until_stopped(channels, state.clone())));
            servers.rotate_left(1);
        }
        let load = Self { state, writers };
        load.wait_for_progress().await;
        load
    }

    /// Waits for more acknowledgements than can already have been on their way.
    pub async fn wait_for_progress(&self) {
        let goal = self.batches_begun() + 3 * WRITERS;
        eventually("writes go on", async || {
            let any_ended = self.writers.iter().any(JoinHandle::is_finished);
            assert!(!any_ended, "a writer failed");
            self.batches_begun() > goal
        })
        .await;
    }

    /// Each server must still take a write, and then hold exactly what was acknowledged.
    pub async fn stop_and_check(mut self, servers: &[&Server]) {
        self.state.should_stop.store(true, SeqCst);
        let mut acknowledged = Vec::new();
        for writer in self.writers.drain(..) {
            acknowledged.extend(writer.await.unwrap());
        }
        for server in servers {
            eventually("it is healthy", async || is_serving(server).await).await;
            acknowledged.extend(submit_batch(&mut [server.channel.clone()], &self.state).await);
        }
        let sent = RECORDS_PER_BATCH * self.batches_begun();
        assert_eq!(acknowledged.len() as u64, sent);

        acknowledged.sort();
        for server in servers {
            assert_holds_exactly(server, &acknowledged).await;
        }
    }

    fn batches_begun(&self) -> u64 {
        self.state.batches_begun.load(SeqCst)
    }
}

async fn assert_holds_exactly(server: &Server, sorted_ids: &[String]) {
    let request = pb::ListRecordsRequest {
        page_size: 1000,
        ..Default::default()
    };
    let records = server.list(request).await;
    let mut stored: Vec<String> = records.into_iter().map(|record| record.id).collect();
    stored.sort();
    // `assert_eq!` would print thousands of ids.
    assert!(
        stored == sorted_ids,
        "{} stored, {} acknowledged",
        stored.len(),
        sorted_ids.len()
    );

    let request = pb::ListWorkloadsRequest::default();
    let reply = server.catalog().list_workloads(request).await.unwrap();
    let counted = reply.into_inner().workloads[0].records;
    assert_eq!(counted, stored.len() as u64);
}

async fn write_until_stopped(mut channels: [Channel; 2], state: Arc<SharedState>) -> Vec<String> {
    let mut acknowledged = Vec::new();
    while !state.should_stop.load(SeqCst) {
        acknowledged.extend(submit_batch(&mut channels, &state).await);
    }
    acknowledged
}

/// Sends a new batch until it is acknowledged, to the next server after each failure.
async fn submit_batch(channels: &mut [Channel], state: &SharedState) -> Vec<String> {
    let first_tile = RECORDS_PER_BATCH * state.batches_begun.fetch_add(1, SeqCst);
    let tiles = first_tile..first_tile + RECORDS_PER_BATCH;
    let request = batch(tiles.map(|tile| fields(trial(tile, 1.0))));
    loop {
        let mut client = RecordServiceClient::new(channels[0].clone());
        match timeout(CALL_TIMEOUT, client.submit_records(request.clone())).await {
            Ok(Ok(reply)) => {
                let results = reply.into_inner().results;
                return results.into_iter().map(|result| result.record_id).collect();
            }
            Ok(Err(status)) => assert!(is_retryable(&status), "{status:?}"),
            Err(_timed_out) => {}
        }
        channels.rotate_left(1);
        sleep(RETRY_DELAY).await;
    }
}

/// A server may only ever say UNAVAILABLE. Any other code must come from a broken connection.
fn is_retryable(status: &Status) -> bool {
    // Only a status that tonic made up on this side has a source.
    let connection_broke = status.source().is_some();
    status.code() == Code::Unavailable || connection_broke
}
