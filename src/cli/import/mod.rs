//! `tunedb import`.

mod find;
mod follow;
mod report;
mod upload;

use std::path::PathBuf;

use report::Report;
use upload::Uploader;

use super::{Backend, Exit, args, json, output};
use crate::{
    client::Client,
    grpc,
    service::{DEFAULT_CACHE_MIB, Service},
    store::{Location, OpenError, OpenMode, Store},
    tuners::Format,
    wire::pb::{self, workload_ref::By},
};

/// Store the records in tuning files
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb import conv2d.log.gz
  tunedb import logs/ --device jetson-nano --dry-run
  tunedb import results_T4.json --workload '[\"convolution\", [4096, 4096]]' --device A100
  tunedb import --follow tuning.log --device rpi4 --server tuning-box:50051
  ssh board cat tuning.log | tunedb import - --source board/tuning.log")]
pub struct Args {
    /// Files, folders to search, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Refuse the records of any other format's tuner [default: detected]
    #[arg(long, ignore_case = true, value_parser = super::export::format_parser())]
    format: Option<Format>,
    /// A label for the hardware that measured them
    #[arg(long)]
    device: Option<String>,
    /// The target, for records that state none
    #[arg(long)]
    target: Option<String>,
    /// The workload, for files that name none: its key as JSON, or the id of a stored one
    #[arg(long, value_name = "W", value_parser = args::workload)]
    workload: Option<By>,
    /// The module equality that MetaSchedule tuned with, which its files do not state [default: structural]
    #[arg(long, value_name = "MODE")]
    variant: Option<String>,
    /// The name to store standard input's records under
    #[arg(long, value_name = "NAME", default_value = "stdin")]
    source: String,
    /// Report what would happen, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Keep importing what is added to the files and folders, until Ctrl-C
    #[arg(long, conflicts_with = "dry_run")]
    follow: bool,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    if args.follow {
        anyhow::ensure!(
            !args.paths.iter().any(|path| find::is_stdin(path)),
            "--follow needs a file or a folder, not -"
        );
    } else {
        find::check_exist(&args.paths)?;
    }
    if !args.dry_run {
        return import(args, &backend.existing_or_new().await?, as_json).await;
    }
    match backend.existing().await {
        // A dry run must not create the database, so an empty one stands in for it.
        Err(error) if matches!(error.downcast_ref(), Some(OpenError::Missing(_))) => {
            let folder = tempfile::tempdir()?;
            let store = Store::open(
                &Location::File(folder.path().join("empty.sqlite")),
                OpenMode::Create,
            )
            .await?;
            let service = Service::start(store, DEFAULT_CACHE_MIB).await?;
            let exit = import(args, &Client::in_process(grpc::routes(&service)), as_json).await;
            service.stop().await;
            exit
        }
        client => import(args, &client?, as_json).await,
    }
}

async fn import(args: Args, client: &Client, as_json: bool) -> anyhow::Result<Exit> {
    let settings = pb::ImportLogRequest {
        source: args.source,
        format: args.format.map_or("", Format::name).into(),
        device: args.device.unwrap_or_default(),
        target: args.target.unwrap_or_default(),
        key_json: key_json(args.workload, client).await?,
        variant: args.variant.unwrap_or_default(),
        dry_run: args.dry_run,
        ..Default::default()
    };
    let uploader = Uploader::new(client, settings);
    let mut report = if args.follow {
        follow::run(&args.paths, &uploader).await?
    } else {
        once(&args.paths, uploader).await?
    };
    report.dry_run = args.dry_run;
    if as_json {
        json::print(&report)?;
    } else {
        report.show_news();
        output::line(report.summary())?;
    }
    Ok(Exit::unless(report.refused > 0))
}

/// Imports with no options, as `serve --import` does, and reports on stderr.
pub async fn at_start(paths: &[PathBuf], client: &Client) -> anyhow::Result<()> {
    find::check_exist(paths)?;
    let mut report = once(
        paths,
        Uploader::new(client, pb::ImportLogRequest::default()),
    )
    .await?;
    report.show_news();
    output::note(report.summary());
    Ok(())
}

async fn key_json(workload: Option<By>, client: &Client) -> anyhow::Result<String> {
    Ok(match workload {
        None => String::new(),
        Some(By::KeyJson(key)) => key,
        Some(id) => {
            let request = pb::GetWorkloadRequest {
                workload: Some(args::workload_ref(id, None)),
                ..Default::default()
            };
            client
                .catalog()
                .get_workload(request)
                .await?
                .into_inner()
                .workload
                .unwrap_or_default()
                .key_json
        }
    })
}

async fn once(paths: &[PathBuf], uploader: Uploader<'_>) -> anyhow::Result<Report> {
    let (files, unreadable) = find::files(paths);
    let uploader =
        uploader.with_progress(output::progress(files.iter().map(|file| file.bytes).sum()));
    let mut report = Report::default();
    unreadable
        .into_iter()
        .for_each(|(name, error)| report.add_unreadable(name, &error));
    for file in &files {
        match uploader.send(file, upload::Part::WHOLE).await {
            Ok((response, _)) => report.add(file, response),
            // One file that cannot be read need not keep the rest of a folder out.
            Err(upload::Failure::File(error)) if file.in_folder => {
                report.add_unreadable(file.name(), &error)
            }
            Err(failure) => return Err(failure.about(file)),
        }
    }
    Ok(report)
}
