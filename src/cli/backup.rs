//! `tunedb backup`: writes a copy of a SQLite database, whole or not at all.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use indicatif::HumanBytes;
use serde_json::json;

use super::{Backend, Exit, args, atomic::AtomicFile, json, output};
use crate::{client::Client, wire::pb};

/// Copy a SQLite database while it is in use
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb backup tunedb-monday.sqlite
  tunedb backup --server tunedb.internal:50051 copy.sqlite
  tunedb serve --db tunedb-monday.sqlite          # the copy is a database like any other")]
#[group(id = "destination", required = true, multiple = false)]
pub struct Args {
    /// The file to write
    path: Option<PathBuf>,
    /// The same, as a flag
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let path = args.path.or(args.output).unwrap_or_default();
    // Connecting comes first, so that this command's own database is open and fails the check.
    let client = backend.connect_without_upgrade().await?;
    ensure!(
        !has_write_ahead_log(&path),
        "{} is a database that is in use; write the copy elsewhere",
        path.display()
    );

    let mut file = AtomicFile::create(&path)?;
    let bytes = download(&client, &mut file).await?;
    file.commit()?;

    if as_json {
        json::print(&json!({"path": path.to_string_lossy(), "bytes": bytes}))?;
    } else {
        let size = HumanBytes(bytes);
        output::line(format_args!("wrote {} ({size})", path.display()))?;
    }
    Ok(Exit::Done)
}

/// An open database has such a log beside it, which would corrupt any file put in its place.
fn has_write_ahead_log(path: &Path) -> bool {
    let mut log = args::resolved(path).into_os_string();
    log.push("-wal");
    Path::new(&log).exists()
}

/// Writes the whole copy, and gives its size in bytes.
async fn download(client: &Client, file: &mut AtomicFile) -> anyhow::Result<u64> {
    let bar = output::progress(Some(0));
    let reply = client.admin().backup(pb::BackupRequest {}).await?;
    let mut pieces = reply.into_inner();
    let mut expected = 0;
    let mut written = 0;
    while let Some(piece) = pieces.message().await? {
        file.write_all(&piece.data)?;
        expected = piece.total_bytes;
        written += piece.data.len() as u64;
        bar.set_length(expected);
        bar.set_position(written);
    }
    ensure!(
        written == expected,
        "the copy was cut off after {written} bytes"
    );
    Ok(written)
}
