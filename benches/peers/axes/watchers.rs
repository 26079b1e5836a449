//! The watches that stay open on a server. Half follow the home device, and the others follow the
//! first deep workload.

use anyhow::{Context, Result};
use tokio::{sync::watch, task::JoinSet};
use tonic::Streaming;

use super::{
    content::{HOME, Workload, device},
    database::Api,
};
use crate::{process::Server, v1 as pb};

const WATCHES_PER_CONNECTION: usize = 100;

/// Dropping it ends the watches.
#[derive(Default)]
pub struct Watchers {
    /// For each watch, the revision of the last change that it has received.
    last_changes: Vec<watch::Receiver<u64>>,
    readers: JoinSet<()>,
}

impl Watchers {
    pub async fn open(server: &Server, secret: &str, count: usize) -> Result<Self> {
        let mut watchers = Self::default();
        for first in (0..count).step_by(WATCHES_PER_CONNECTION) {
            let api = Api::connect(server, secret).await?;
            for number in first..count.min(first + WATCHES_PER_CONNECTION) {
                let stream = api.records().watch_best(request(number)).await?;
                let (sender, last_change) = watch::channel(0);
                watchers.readers.spawn(read(stream.into_inner(), sender));
                watchers.last_changes.push(last_change);
            }
        }
        Ok(watchers)
    }

    /// Waits until every watch has received a change of this revision.
    pub async fn hear_of(&self, revision: u64) -> Result<()> {
        for mut last_change in self.last_changes.iter().cloned() {
            let heard = last_change.wait_for(|last| *last >= revision).await;
            heard.context("a watch has ended")?;
        }
        Ok(())
    }
}

fn request(number: usize) -> pb::WatchBestRequest {
    let mut request = pb::WatchBestRequest::default();
    if number.is_multiple_of(2) {
        request.device = device(HOME);
    } else {
        request.workload = Workload::Deep(0).reference();
    }
    request
}

async fn read(mut stream: Streaming<pb::WatchBestResponse>, last_change: watch::Sender<u64>) {
    while let Ok(Some(message)) = stream.message().await {
        if let Some(change) = message.change {
            last_change.send_replace(change.revision);
        }
    }
}
