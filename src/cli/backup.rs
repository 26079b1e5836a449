//! `tunedb backup`.

use std::{io::Write, path::PathBuf};

use anyhow::ensure;

use super::{Backend, Exit, atomic::AtomicFile, json, output};
use crate::wire::pb;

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
    let client = backend.existing().await?;
    // An open database has a WAL beside it, which would corrupt any file put in its place.
    let mut wal = path
        .canonicalize()
        .unwrap_or_else(|_| path.clone())
        .into_os_string();
    wal.push("-wal");
    ensure!(
        !PathBuf::from(wal).exists(),
        "{} is a database that is in use; write the copy elsewhere",
        path.display()
    );

    let (mut file, bar) = (AtomicFile::create(&path)?, output::progress(Some(0)));
    let mut pieces = client
        .admin()
        .backup(pb::BackupRequest {})
        .await?
        .into_inner();
    while let Some(piece) = pieces.message().await? {
        file.write_all(&piece.data)?;
        bar.set_length(piece.total_bytes);
        bar.inc(piece.data.len() as u64);
    }
    let bytes = bar.position();
    ensure!(
        Some(bytes) == bar.length(),
        "the copy was cut off after {bytes} bytes"
    );
    drop(bar);
    file.commit()?;
    if as_json {
        json::print(&serde_json::json!({"path": path.to_string_lossy(), "bytes": bytes}))?;
    } else {
        output::line(format_args!(
            "wrote {} ({})",
            path.display(),
            indicatif::HumanBytes(bytes)
        ))?;
    }
    Ok(Exit::Done)
}
