//! The writers, and the parts that can be broken.

use std::{
    error::Error,
    io::{BufRead, BufReader},
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::Duration,
};

use sqlx::{Connection, PgConnection};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinHandle,
};
use tonic::{Code, Status, transport::Channel};
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

use crate::{
    operations::eventually,
    support::*,
    v1::{self as pb, record_service_client::RecordServiceClient},
};

const WRITERS: usize = 16;
const BATCH: u64 = 4;

pub async fn is_serving(server: &Server) -> bool {
    let reply = HealthClient::new(server.channel.clone())
        .check(HealthCheckRequest::default())
        .await
        .unwrap();
    reply.into_inner().status() == ServingStatus::Serving
}

#[derive(Default)]
struct Progress {
    begun: AtomicU64,
    stop: AtomicBool,
}

/// Each writer gives the ids that were acknowledged to it.
pub struct Load {
    progress: Arc<Progress>,
    writers: Vec<JoinHandle<Vec<String>>>,
}

impl Load {
    pub async fn start(servers: [&Server; 2]) -> Self {
        let progress = Arc::new(Progress::default());
        let writer = |index| {
            let channels =
                [index, index + 1].map(|turn: usize| channel_to(&servers[turn % 2].address));
            tokio::spawn(write(channels, progress.clone()))
        };
        let load = Self {
            writers: (0..WRITERS).map(writer).collect(),
            progress,
        };
        load.goes_on().await;
        load
    }

    /// Waits for more acknowledgements than can have been on their way.
    pub async fn goes_on(&self) {
        let goal = self.progress.begun.load(SeqCst) + 3 * WRITERS as u64;
        eventually("writes go on", async || {
            assert!(
                !self.writers.iter().any(JoinHandle::is_finished),
                "a writer failed"
            );
            self.progress.begun.load(SeqCst) > goal
        })
        .await;
    }

    /// Stops the writers. Each server must then take a write, and hold exactly what was acknowledged.
    pub async fn check(self, servers: &[&Server]) {
        self.progress.stop.store(true, SeqCst);
        let mut acknowledged = Vec::new();
        for writer in self.writers {
            acknowledged.extend(writer.await.unwrap());
        }
        for server in servers {
            eventually("it is healthy", async || is_serving(server).await).await;
            acknowledged.extend(submit(&mut [server.channel.clone()], &self.progress).await);
        }
        acknowledged.sort();
        assert_eq!(
            acknowledged.len() as u64,
            BATCH * self.progress.begun.load(SeqCst)
        );
        for server in servers {
            let listed = server
                .list(pb::ListRecordsRequest {
                    page_size: 1000,
                    ..Default::default()
                })
                .await;
            let mut stored: Vec<String> = listed.into_iter().map(|record| record.id).collect();
            stored.sort();
            assert!(
                stored == acknowledged,
                "{} stored, {} acknowledged",
                stored.len(),
                acknowledged.len()
            );
            let counted = server
                .catalog()
                .list_workloads(pb::ListWorkloadsRequest::default())
                .await
                .unwrap();
            assert_eq!(
                counted.into_inner().workloads[0].records as usize,
                stored.len()
            );
        }
    }
}

async fn write(mut channels: [Channel; 2], progress: Arc<Progress>) -> Vec<String> {
    let mut acknowledged = Vec::new();
    while !progress.stop.load(SeqCst) {
        acknowledged.extend(submit(&mut channels, &progress).await);
    }
    acknowledged
}

/// Sends a new batch until it is acknowledged, to the next server after each failure.
async fn submit(channels: &mut [Channel], progress: &Progress) -> Vec<String> {
    let first = BATCH * progress.begun.fetch_add(1, SeqCst);
    let request = batch((first..first + BATCH).map(|tile| fields(trial(tile, 1.0))));
    loop {
        let mut client = RecordServiceClient::new(channels[0].clone());
        match tokio::time::timeout(
            Duration::from_secs(3),
            client.submit_records(request.clone()),
        )
        .await
        {
            Ok(Ok(reply)) => {
                return reply
                    .into_inner()
                    .results
                    .into_iter()
                    .map(|result| result.record_id)
                    .collect();
            }
            Ok(Err(status)) => assert!(is_retryable(&status), "{status:?}"),
            Err(_deadline) => {}
        }
        channels.rotate_left(1);
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Whatever a server says must be UNAVAILABLE. A status with a source is tonic's own word for a broken connection.
fn is_retryable(status: &Status) -> bool {
    status.code() == Code::Unavailable || status.source().is_some()
}

/// A PostgreSQL server that no other test uses. It is removed when this is dropped.
pub struct OwnPostgres {
    pub url: String,
    script: Child,
    bin: PathBuf,
    data: PathBuf,
}

impl OwnPostgres {
    pub async fn start() -> Option<Self> {
        // Where the tests have no shared server, PostgreSQL may not be installed.
        fresh_postgres().await?;
        let mut script = Command::new(repo("scripts/with-postgres"));
        script
            .args(["sh", "-c", "echo $TUNEDB_TEST_POSTGRES; cat"])
            .env_remove("TUNEDB_TEST_POSTGRES");
        let mut script = script
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let server = BufReader::new(script.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        let url = format!("{server}/postgres");
        let folders = "SELECT setting, current_setting('data_directory') FROM pg_config WHERE name = 'BINDIR'";
        let mut connection = PgConnection::connect(&url).await.unwrap();
        let (bin, data): (String, String) = sqlx::query_as(folders)
            .fetch_one(&mut connection)
            .await
            .unwrap();
        Some(Self {
            url,
            script,
            bin: bin.into(),
            data: data.into(),
        })
    }

    pub fn control(&self, args: &[&str]) {
        let owner = self.data.metadata().unwrap();
        let mut command = Command::new(self.bin.join("pg_ctl"));
        command
            .args(args)
            .args(["-w", "-D", ".", "-l", "../log"])
            .current_dir(&self.data)
            .uid(owner.uid());
        Ran::of(&mut command, b"").exits(0);
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends it.
        self.script.wait().ok();
    }
}

/// A way to PostgreSQL that can fall silent without closing anything, as when a host loses power.
pub struct Cable {
    pub url: String,
    is_cut: watch::Sender<bool>,
}

impl Cable {
    pub async fn to(url: &str) -> Self {
        let place = url.split(['@', '/']).nth_back(1).unwrap().to_owned();
        let (listener, is_cut) = (
            TcpListener::bind("127.0.0.1:0").await.unwrap(),
            watch::Sender::new(false),
        );
        let url = url.replace(&place, &listener.local_addr().unwrap().to_string());
        let cuts = is_cut.subscribe();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(carry(
                    near,
                    TcpStream::connect(&place).await.unwrap(),
                    cuts.clone(),
                ));
            }
        });
        Self { url, is_cut }
    }

    pub fn cut(&self) {
        self.is_cut.send_replace(true);
    }

    /// New connections work again. The old ones stay silent.
    pub fn replace(&self) {
        self.is_cut.send_replace(false);
    }
}

async fn carry(mut near: TcpStream, mut far: TcpStream, mut is_cut: watch::Receiver<bool>) {
    near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
    tokio::select! {
        biased;
        _ = is_cut.wait_for(|is_cut| *is_cut) => {}
        _ = tokio::io::copy_bidirectional(&mut near, &mut far) => return,
    }
    std::future::pending().await
}
