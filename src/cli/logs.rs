//! Sets up the log, which goes to stderr. `TUNEDB_LOG` sets its level.
//!
//! At no level does it hold a password or a token.

use std::{
    env,
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use tracing_subscriber::EnvFilter;

/// These modules quote what they parse, which may be a secret. The first parses database URLs and
/// password files, and the second parses request headers.
const ALWAYS_OFF: &str = "sqlx_postgres::options=off,h2::hpack=off";

static ARE_JSON: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Whether the log is JSON. All else for stderr must then go through it, so that each line parses.
pub fn are_json() -> bool {
    ARE_JSON.load(Relaxed)
}

pub fn start_for_server(format: LogFormat) {
    start(format, "warn,tunedb=info");
}

/// Every command but `serve` is silent unless `TUNEDB_LOG` asks for more.
pub fn start_for_command() {
    start(LogFormat::Text, "off");
}

fn start(format: LogFormat, default_level: &str) {
    ARE_JSON.store(format == LogFormat::Json, Relaxed);
    let level = requested_level().unwrap_or_else(|| default_level.to_owned());
    let log = tracing_subscriber::fmt()
        .with_env_filter(format!("{level},{ALWAYS_OFF}"))
        .with_writer(io::stderr);
    match format {
        LogFormat::Json => log.json().flatten_event(true).init(),
        LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).init(),
    }
}

/// The value of `TUNEDB_LOG`, unless it is empty or does not parse.
fn requested_level() -> Option<String> {
    let level = env::var("TUNEDB_LOG").ok()?;
    let is_usable = !level.is_empty() && EnvFilter::try_new(&level).is_ok();
    is_usable.then_some(level)
}
