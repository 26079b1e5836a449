//! `tunedb export`.

use std::{
    io::{self, Write},
    path::PathBuf,
};

use super::{
    Backend, Exit,
    args::{AtArg, Filters},
    atomic::AtomicFile,
    output,
};
use crate::{formats::Format, wire::pb};

/// Write records as a tuner's own file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb export --format autotvm -o history.log
  tunedb export --format autotvm --best --device jetson-nano -o best.log")]
pub struct Args {
    /// The format to write, such as autotvm
    #[arg(long)]
    format: Format,
    /// Write only the best record of each workload on each device and target
    #[arg(long)]
    best: bool,
    /// Leave out target options that newer TVMs refuse, such as -link-params
    #[arg(long)]
    drop_old_options: bool,
    /// The file to replace [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    at: AtArg,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, backend: &Backend) -> anyhow::Result<Exit> {
    let request = pb::ExportLogRequest {
        format: args.format.name().into(),
        filter: Some(args.filters.into()),
        best: args.best,
        drop_old_options: args.drop_old_options,
        at: args.at.text,
    };
    let mut pieces = backend.existing().await?.records().export_log(request).await?.into_inner();
    let mut file = args.output.as_deref().map(AtomicFile::create).transpose()?;
    let bar = if file.is_some() { output::progress(None) } else { indicatif::ProgressBar::hidden() };
    let mut last = pb::ExportLogResponse::default();
    while let Some(piece) = pieces.message().await? {
        match &mut file {
            Some(file) => file.write_all(&piece.data)?,
            None => io::stdout().write_all(&piece.data)?,
        }
        bar.inc(piece.data.len() as u64);
        last = piece;
    }
    drop(bar);
    file.map(AtomicFile::commit).transpose()?;
    last.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    output::note(format_args!("exported {}", output::count(last.records, "record")));
    Ok(Exit::Done)
}
