//! `tunedb import`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use futures_util::StreamExt;
use indicatif::ProgressBar;
use serde::Serialize;
use tokio::{fs::File, io::AsyncReadExt, sync::mpsc};
use tokio_stream::wrappers::ReceiverStream;

use super::{Backend, Exit, args::source_name, json, output};
use crate::{client::Client, formats::Format, model::limits::CHUNK_BYTES, wire::pb};

/// How many problems are shown to people; `--json` has the rest.
const SHOWN_PROBLEMS: usize = 20;

/// Store the records in tuning files
#[derive(clap::Args, Default)]
#[command(after_help = "\
Examples:
  tunedb import conv2d.log
  tunedb import logs/ --device jetson-nano")]
pub struct Args {
    /// Files, or folders to search
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The files' format [default: detected]
    #[arg(long)]
    format: Option<Format>,
    /// A label for the hardware that measured them
    #[arg(long)]
    device: Option<String>,
    /// The target, for files that state none
    #[arg(long)]
    target: Option<String>,
    /// The workload's key as JSON, for files that name none
    #[arg(long, value_name = "W")]
    workload: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Report {
    added: u64,
    duplicates: u64,
    relabelled: u64,
    refused: u64,
    problems: Vec<Problem>,
    /// Files in a folder that are not tuning files.
    skipped: Vec<String>,
    warnings: Vec<String>,
    revision: u64,
}

#[derive(Serialize)]
struct Problem {
    file: String,
    line: u64,
    reason: String,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let files = find(&args.paths)?;
    let report = import(&files, &args, &backend.existing_or_new().await?).await?;
    if as_json {
        json::print(&report)?;
    } else {
        report.show_problems();
        output::line(report.summary())?;
    }
    Ok(Exit::unless(report.refused > 0))
}

/// Imports with no options, as `serve --import` does, and reports on stderr.
pub async fn at_start(paths: &[PathBuf], client: &Client) -> anyhow::Result<()> {
    let report = import(&find(paths)?, &Args::default(), client).await?;
    report.show_problems();
    output::note(report.summary());
    Ok(())
}

struct Found {
    path: PathBuf,
    bytes: u64,
    in_folder: bool,
}

fn find(paths: &[PathBuf]) -> anyhow::Result<Vec<Found>> {
    let mut files = Vec::new();
    for entry in paths.iter().flat_map(|path| walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name()) {
        let entry = entry.map_err(|error| anyhow::anyhow!("{error}"))?;
        if !entry.file_type().is_dir() {
            files.push(Found { bytes: entry.metadata()?.len(), in_folder: entry.depth() > 0, path: entry.into_path() });
        }
    }
    Ok(files)
}

async fn import(files: &[Found], args: &Args, client: &Client) -> anyhow::Result<Report> {
    let bar = output::progress(Some(files.iter().map(|file| file.bytes).sum()));
    let mut report = Report::default();
    for Found { path, in_folder, .. } in files {
        let name = path.display().to_string();
        bar.set_message(output::printable(&name));
        let response = send(path, args, client, &bar).await.with_context(|| name.clone())?;
        if response.unrecognized && *in_folder {
            report.skipped.push(name);
        } else {
            report.add(&name, response);
        }
    }
    Ok(report)
}

async fn send(path: &Path, args: &Args, client: &Client, bar: &ProgressBar) -> anyhow::Result<pb::ImportLogResponse> {
    let settings = pb::ImportLogRequest {
        source: source_name(path),
        format: args.format.map_or("", Format::name).into(),
        device: args.device.clone().unwrap_or_default(),
        target: args.target.clone().unwrap_or_default(),
        key_json: args.workload.clone().unwrap_or_default(),
        ..Default::default()
    };
    let (mut file, mut records) = (File::open(path).await?, client.records());
    let (chunks, queued) = mpsc::channel(1);
    let call = records.import_log(futures_util::stream::iter([settings]).chain(ReceiverStream::new(queued)));
    let read = async move {
        loop {
            let mut data = Vec::with_capacity(CHUNK_BYTES);
            let count = (&mut file).take(CHUNK_BYTES as u64).read_to_end(&mut data).await?;
            if count == 0 || chunks.send(pb::ImportLogRequest { data, ..Default::default() }).await.is_err() {
                return anyhow::Ok(());
            }
            bar.inc(count as u64);
        }
    };
    Ok(tokio::try_join!(async { Ok(call.await?.into_inner()) }, read)?.0)
}

impl Report {
    fn add(&mut self, file: &str, response: pb::ImportLogResponse) {
        self.added += response.added;
        self.duplicates += response.duplicates;
        self.relabelled += response.relabelled;
        self.refused += response.refused;
        self.revision = response.revision();
        let problem = |pb::Problem { line, reason }| Problem { file: file.into(), line, reason };
        self.problems.extend(response.problems.into_iter().map(problem));
        self.warnings.extend(response.warnings.iter().map(|warning| format!("{file}: {warning}")));
    }

    fn show_problems(&self) {
        self.warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        for Problem { file, line, reason } in self.problems.iter().take(SHOWN_PROBLEMS) {
            output::note(if *line > 0 { format!("{file}:{line}: {reason}") } else { format!("{file}: {reason}") });
        }
        if self.refused > SHOWN_PROBLEMS as u64 {
            output::note(format_args!("... and {} more; --json lists them", self.refused - SHOWN_PROBLEMS as u64));
        }
    }

    fn summary(&self) -> String {
        let Self { added, duplicates, relabelled, refused, skipped, .. } = self;
        let counts = format!("added {added}, duplicates {duplicates}, relabelled {relabelled}, refused {refused}");
        match skipped.len() as u64 {
            0 => counts,
            files => format!("{counts}; skipped {} of other kinds", output::count(files, "file")),
        }
    }
}
