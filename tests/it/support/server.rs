//! A server process, with default clients: each refuses a reply above 4 MiB.

use std::{
    io::{BufRead, BufReader},
    process::{Child, ChildStdout, Command, ExitStatus, Stdio},
};

use crate::v1::{
    self as pb, catalog_service_client::CatalogServiceClient,
    record_service_client::RecordServiceClient,
};
use rustix::process::{Pid, Signal, kill_process};
use tonic::transport::{Channel, Endpoint};

/// Dropping it kills the process with SIGKILL.
pub struct Server {
    pub address: String,
    pub channel: Channel,
    pub child: Child,
    stdout: BufReader<ChildStdout>,
}

pub fn channel_to(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}"))
        .unwrap()
        .connect_lazy()
}

impl Server {
    /// Starts `command`, and waits until it says that it listens.
    pub async fn start(command: &mut Command) -> Self {
        if command.get_envs().all(|(name, _)| name != "TUNEDB_LOG") {
            command.env("TUNEDB_LOG", "error");
        }
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let reading = tokio::task::spawn_blocking(move || (next_line(&mut stdout), stdout));
        let (line, stdout) = reading.await.unwrap();
        let address = line
            .strip_prefix("listening on ")
            .unwrap_or_else(|| panic!("the server said {line:?}"));
        Self {
            channel: channel_to(address),
            address: address.into(),
            child,
            stdout,
        }
    }

    /// The next line that it printed.
    pub fn line(&mut self) -> String {
        next_line(&mut self.stdout)
    }

    pub fn records(&self) -> RecordServiceClient<Channel> {
        RecordServiceClient::new(self.channel.clone())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Channel> {
        CatalogServiceClient::new(self.channel.clone())
    }

    pub async fn submit(
        &self,
        items: impl IntoIterator<Item = pb::SubmitItem>,
    ) -> pb::SubmitRecordsResponse {
        self.records()
            .submit_records(super::batch(items))
            .await
            .unwrap()
            .into_inner()
    }

    pub async fn best(&self, request: pb::GetBestRequest) -> pb::GetBestResponse {
        self.records().get_best(request).await.unwrap().into_inner()
    }

    /// Every page of a list.
    pub async fn list(&self, mut request: pb::ListRecordsRequest) -> Vec<pb::Record> {
        let mut records = Vec::new();
        loop {
            let page = self
                .records()
                .list_records(request.clone())
                .await
                .unwrap()
                .into_inner();
            records.extend(page.records);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return records;
            }
        }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sends SIGTERM, and waits for the end.
    pub async fn stop(mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        // Off the runtime, which has to go on answering the server's goodbyes.
        tokio::task::spawn_blocking(move || self.child.wait().unwrap())
            .await
            .unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn next_line(stdout: &mut impl BufRead) -> String {
    let mut line = String::new();
    stdout.read_line(&mut line).unwrap();
    line.trim().into()
}
