//! Running tunedb for a team: access, TLS, metrics, several servers, and parts that fail.

mod access;
mod copy;
mod faults;
mod health;
mod metrics;
mod read_only;
mod replicas;
mod revisions;
mod roles;
mod secrets;
mod tls;
mod upgrade;
mod versions;

use std::{
    fs::File,
    time::{Duration, Instant},
};

use futures_util::{Stream, stream};
use prost::Message;
use serde_json::Value;
use tokio::time::sleep;
use tonic::{Code, Request, client::Grpc};
use tonic_prost::ProstCodec;

use crate::support::{Db, Ran, Server};

const LOG: &str = "autotvm/tuned.json.log";
const RECORDS_IN_LOG: usize = 126;

const WAIT_TIMEOUT: Duration = Duration::from_secs(90);
const WAIT_STEP: Duration = Duration::from_millis(20);

struct NewToken {
    id: String,
    secret: String,
}

/// Makes a token on the database itself, and not through a server.
fn make_token(db: &Db, role: &str) -> NewToken {
    let made = db.json(&["token", "create", "--role", role]).exits(0).one();
    NewToken {
        id: made["id"].as_str().unwrap().into(),
        secret: made["secret"].as_str().unwrap().into(),
    }
}

/// Runs a command on a server, with `--json`.
fn run_on(db: &Db, address: &str, args: &[&str]) -> Ran {
    db.json(&[args, &["--server", address]].concat())
}

/// The code with which a method refuses one empty request, or `None` if it starts to reply.
async fn error_code(server: &Server, path: &str, secret: &str) -> Option<Code> {
    error_code_for(server, path, secret, stream::iter([()])).await
}

/// The same for any requests. An empty `secret` sends no token.
async fn error_code_for(
    server: &Server,
    path: &str,
    secret: &str,
    requests: impl Stream<Item: Message + 'static> + Send + 'static,
) -> Option<Code> {
    let mut request = Request::new(requests);
    if !secret.is_empty() {
        let header = format!("Bearer {secret}").parse().unwrap();
        request.metadata_mut().insert("authorization", header);
    }
    let mut client = Grpc::new(server.channel.clone());
    client.ready().await.unwrap();
    let codec = ProstCodec::<_, ()>::default();
    let reply = client
        .streaming(request, path.parse().unwrap(), codec)
        .await;
    reply.err().map(|status| status.code())
}

/// Starts a server that writes its log, at `level`, to the file `log` in the database's folder.
async fn serve_with_log(db: &Db, level: &str, flags: &[&str]) -> Server {
    let log = File::create(db.path("log")).unwrap();
    let mut command = db.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.args(flags).env("TUNEDB_LOG", level).stderr(log);
    Server::start(&mut command).await
}

/// Waits until `holds` is true. `what` says what is waited for, in case it never is.
async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(
            started.elapsed() < WAIT_TIMEOUT,
            "timed out waiting until {what}"
        );
        sleep(WAIT_STEP).await;
    }
}

/// What `tunedb health --json` says of a server.
fn health_of(db: &Db, server: &Server) -> Value {
    run_on(db, &server.address, &["health"]).one()
}

/// Waits until health names the fault, or for null until it is serving, and gives what it said.
async fn wait_for_fault(db: &Db, server: &Server, fault: Value) -> Value {
    let mut health = Value::Null;
    eventually(&format!("the fault is {fault}"), async || {
        health = health_of(db, server);
        health["fault"] == fault && health["serving"] == fault.is_null()
    })
    .await;
    health
}

/// A new database on PostgreSQL, if there is a server.
async fn postgres() -> Option<Db> {
    Db::on_both_engines().await.into_iter().nth(1)
}

#[track_caller]
fn fails_with(ran: Ran, words: &str) -> Ran {
    assert!(ran.stderr.contains(words), "{words:?} is not in {ran:?}");
    ran.exits(1)
}
