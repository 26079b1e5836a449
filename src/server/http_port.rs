//! Serves the dashboard, metrics and health, with limits on what a connection may hold.

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::connections::{Connections, Rules};
use crate::model::limits::HTTP_CONNECTIONS;

/// It bounds the head of a request. No page reads a body.
const BUFFER_BYTES: usize = 64 << 10;

/// Serves until `stop` is cancelled and the requests in progress have ended.
pub async fn serve(listener: impl Listener, site: Router, stop: &CancellationToken) {
    // hyper itself times the head of each request, the first and those after a pause.
    let rules = Rules::new(HTTP_CONNECTIONS, 0);
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(rules.greeting_timeout)
        .max_buf_size(BUFFER_BYTES);

    let mut connections = Connections::new(listener, rules);
    let tasks = TaskTracker::new();
    while let Some(connection) = stop.run_until_cancelled(connections.accept()).await {
        let site = TowerToHyperService::new(site.clone());
        let mut serving = Box::pin(builder.serve_connection(TokioIo::new(connection), site));
        let stop = stop.clone();
        tasks.spawn(async move {
            if stop.run_until_cancelled(&mut serving).await.is_none() {
                serving.as_mut().graceful_shutdown();
                serving.await.ok();
            }
        });
    }
    drop(connections);
    tasks.close();
    tasks.wait().await;
}
