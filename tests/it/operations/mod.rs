//! Running tunedb for a team: access, TLS, metrics, several servers, and what happens when parts fail.

mod access;
mod copy;
mod faults;
mod metrics;
mod replicas;
mod tls;

use std::{
    fs::File,
    time::{Duration, Instant},
};

use crate::support::{Db, Ran, Server};

const LOG: &str = "autotvm/tuned.json.log";

/// Makes a token on the database itself, and gives its id and its secret.
fn token(db: &Db, role: &str) -> (String, String) {
    let made = db.json(&["token", "create", "--role", role]).exits(0).one();
    (
        made["id"].as_str().unwrap().into(),
        made["secret"].as_str().unwrap().into(),
    )
}

/// Runs a command on a server, with `--json`.
fn on(db: &Db, server: &str, args: &[&str]) -> Ran {
    db.json(&[args, &["--server", server]].concat())
}

/// Starts a server that writes its log, at `level`, to the file `log` in the database's folder.
async fn serve_with_log(db: &Db, level: &str, flags: &[&str]) -> Server {
    let mut command = db.command(&["serve", "--listen", "127.0.0.1:0"]);
    Server::start(
        command
            .args(flags)
            .env("TUNEDB_LOG", level)
            .stderr(File::create(db.path("log")).unwrap()),
    )
    .await
}

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(
            started.elapsed() < Duration::from_secs(90),
            "it never came about that {what}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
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
