//! The log, on stderr.

use std::{
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tracing_subscriber::EnvFilter;

static JSON: AtomicBool = AtomicBool::new(false);

/// If so, whatever else would go to stderr goes through the log, so that every line there parses.
pub fn are_json() -> bool {
    JSON.load(Relaxed)
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// A server logs in its `format`. Other commands have none, and are silent unless `TUNEDB_LOG` asks.
pub fn start(format: Option<Format>) {
    JSON.store(format == Some(Format::Json), Relaxed);
    let usual = if format.is_some() {
        "warn,tunedb=info"
    } else {
        "off"
    };
    let asked = std::env::var("TUNEDB_LOG")
        .ok()
        .filter(|level| !level.is_empty() && EnvFilter::try_new(level).is_ok());
    // These two quote what they parse: a database URL's parameters or a password file's lines, and request headers.
    let filter = format!(
        "{},sqlx_postgres::options=off,h2::hpack=off",
        asked.as_deref().unwrap_or(usual)
    );
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr);
    match format {
        Some(Format::Json) => log.json().flatten_event(true).init(),
        _ => log.with_ansi(io::stderr().is_terminal()).init(),
    }
}
