//! `tunedb import`: finds files and uploads their bytes. The server does all of the parsing.

mod archive;
mod find;
mod follow;
mod pairs;
mod pipe;
mod report;
mod skipped;
mod tail;
mod upload;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use find::{InputFile, Listing};
use report::ImportTotals;
use upload::{FilePart, UploadError, Uploaded, Uploader};

use super::{Backend, Exit, args, export::format_parser, json, output};
use crate::{
    client::Client,
    grpc,
    service::{DEFAULT_CACHE_MIB, Service},
    store::{Location, OpenError, OpenMode, Store},
    tuners::{Format, FormatRef, folder},
    wire::pb::{self, workload_ref::By},
};

/// Store the records in tuning files
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb import conv2d.log.gz
  tunedb import configs.tar.gz
  tunedb import logs/ --device jetson-nano --dry-run
  tunedb import results.json --workload '[\"convolution\", [4096, 4096]]' --device A100
  tunedb import cache.json --code 4f2a9c1 --toolchain 'cuda 12.8'
  tunedb import --follow tuning.log --device rpi4 --server tuning-box:50051
  ssh board cat tuning.log | tunedb import - --source board/tuning.log")]
pub struct Args {
    /// Files, folders to search, tar archives, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Read the files as this format, and refuse other tuners' records [default: detected]
    #[arg(long, ignore_case = true, value_parser = format_parser())]
    format: Option<FormatRef>,
    /// A label for the hardware that measured them
    #[arg(long)]
    device: Option<String>,
    /// The target, for records that state none
    #[arg(long)]
    target: Option<String>,
    /// The compiler or library versions, for records that state none
    #[arg(long)]
    toolchain: Option<String>,
    /// Which version of the kernel was measured, such as a commit, for records that state none
    #[arg(long)]
    code: Option<String>,
    /// The workload, for files that name none: its key as JSON, or the id of a stored one
    #[arg(long, value_name = "W", value_parser = args::parse_workload)]
    workload: Option<By>,
    /// For workloads that are modules: the module equality that they were tuned with, which files
    /// do not state [default: structural]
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

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> Result<Exit> {
    if args.follow {
        // The paths need not exist yet, since the tuner may start later.
        let reads_stdin = args.paths.iter().any(|path| args::is_standard_stream(path));
        ensure!(!reads_stdin, "--follow needs a file or a folder, not -");
    } else {
        find::check_exist(&args.paths)?;
    }
    let connection = if args.dry_run {
        backend.connect().await
    } else {
        connect_or_create(backend).await
    };
    match connection {
        Ok(client) => import(args, &client, backend.typed_flag(), as_json).await,
        Err(error) if args.dry_run && is_missing_database(&error) => {
            dry_run_without_database(args, as_json).await
        }
        Err(error) => Err(error),
    }
}

/// As the backend's own method, but it says so if it makes a database that may be a surprise.
pub async fn connect_or_create(backend: &Backend) -> Result<Client> {
    let new_database = missing_relative_database(backend);
    let client = backend.connect_or_create().await?;
    if let Some(path) = new_database {
        output::note(format_args!(
            "created the database {}; --db or TUNEDB_DB chooses another",
            args::resolved(path).display()
        ));
    }
    Ok(client)
}

/// A relative path, such as the default, means another database in each folder.
fn missing_relative_database(backend: &Backend) -> Option<&Path> {
    match backend.database().ok()? {
        Location::File(path) if path.is_relative() && !path.exists() => Some(path),
        _ => None,
    }
}

/// Imports with no options, as `serve --import` does, and reports on stderr.
pub async fn before_serving(paths: &[PathBuf], client: &Client) -> Result<()> {
    find::check_exist(paths)?;
    let uploader = Uploader::new(client, pb::ImportLogRequest::default());
    let mut report = import_once(paths, uploader).await?;
    report.show_new_problems();
    report.skipped.show();
    output::note(report.summary());
    Ok(())
}

fn is_missing_database(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(OpenError::Missing(_)))
}

/// A dry run must not create the database, so an empty, temporary one stands in for it.
async fn dry_run_without_database(args: Args, as_json: bool) -> Result<Exit> {
    let folder = tempfile::tempdir()?;
    let location = Location::File(folder.path().join("empty.sqlite"));
    let store = Store::open(&location, OpenMode::Create).await?;
    let service = Service::start(store, DEFAULT_CACHE_MIB).await?;
    let client = Client::in_process(grpc::routes(&service));
    let outcome = import(args, &client, None, as_json).await;
    service.stop().await;
    outcome
}

async fn import(
    args: Args,
    client: &Client,
    backend_flag: Option<String>,
    as_json: bool,
) -> Result<Exit> {
    let key_json = match args.workload {
        Some(workload) => key_of(workload, client).await?,
        None => String::new(),
    };
    let settings = pb::ImportLogRequest {
        source: args.source,
        format: args.format.map_or("", Format::name).into(),
        device: args.device.unwrap_or_default(),
        target: args.target.unwrap_or_default(),
        toolchain: args.toolchain.unwrap_or_default(),
        code: args.code.unwrap_or_default(),
        key_json,
        variant: args.variant.unwrap_or_default(),
        dry_run: args.dry_run,
        ..Default::default()
    };
    let uploader = Uploader::new(client, settings).with_backend_flag(backend_flag);
    let mut report = if args.follow {
        follow::run(&args.paths, &uploader).await?
    } else {
        import_once(&args.paths, uploader).await?
    };
    report.dry_run = args.dry_run;
    if as_json {
        json::print(&report)?;
    } else {
        report.show_new_problems();
        report.skipped.show();
        output::line(report.summary())?;
    }
    // A follower may well be stopped before the tuner has written anything.
    let is_in_vain = report.has_stored_nothing() && !args.follow;
    if is_in_vain && report.refused == 0 {
        output::note("nothing was stored, since no records were found");
    }
    Ok(Exit::incomplete_if(report.refused > 0 || is_in_vain))
}

/// An import names its workload by key, so an id has to be looked up first.
async fn key_of(workload: By, client: &Client) -> Result<String> {
    if let By::KeyJson(key_json) = workload {
        return Ok(key_json);
    }
    let request = pb::GetWorkloadRequest {
        workload: Some(args::workload_ref(workload, None)),
        ..Default::default()
    };
    let reply = client.catalog().get_workload(request).await?.into_inner();
    Ok(reply.workload.unwrap_or_default().key_json)
}

/// Sends each file as it is now.
async fn import_once(paths: &[PathBuf], uploader: Uploader<'_>) -> Result<ImportTotals> {
    let listing = Listing::of(paths);
    let total_bytes = listing.files.iter().map(|file| file.bytes).sum();
    let mut uploader = uploader.with_progress(output::progress(total_bytes));
    let mut report = ImportTotals::default();
    let files = take_files(listing, &mut report);
    for file in &files {
        if paths.len() > 1 && folder::is_leftover(&file.name()) {
            report.warn_of_named_leftover(file);
        }
        if archive::is_archive(&file.path) {
            send_archive(file, &mut uploader, &mut report).await?;
        } else if files.len() == 1 {
            let sent = uploader.send(file, FilePart::WHOLE).await;
            count(sent, file, &mut report)?;
        } else {
            count(uploader.send_one_of_several(file).await, file, &mut report)?;
        }
    }
    if let Some(revision) = uploader.finish().await? {
        report.revision = revision;
    }
    Ok(report)
}

/// Gives the files to send, and reports the others.
fn take_files(listing: Listing, report: &mut ImportTotals) -> Vec<InputFile> {
    for (name, kind) in listing.skipped {
        report.skipped.add(name, kind);
    }
    for (name, error) in listing.unreadable {
        report.add_unreadable(name, &error);
    }
    listing.files
}

async fn send_archive(
    file: &InputFile,
    uploader: &mut Uploader<'_>,
    report: &mut ImportTotals,
) -> Result<()> {
    let path = file.path.clone();
    let listing = tokio::task::spawn_blocking(move || archive::read(&path)).await?;
    let listing = listing.with_context(|| format!("cannot read the archive {}", file.name()))?;
    let members = take_files(listing, report);
    let unpacked_bytes = members.iter().filter_map(|member| member.bytes).sum();
    uploader.note_unpacked(file.bytes.unwrap_or_default(), unpacked_bytes);
    for member in &members {
        count(uploader.send_one_of_several(member).await, member, report)?;
    }
    Ok(())
}

fn count(
    sent: Result<Uploaded, UploadError>,
    file: &InputFile,
    report: &mut ImportTotals,
) -> Result<()> {
    match sent {
        Ok(uploaded) => report.add(file, uploaded.response),
        // One file that cannot be read need not keep the rest of a folder out.
        Err(UploadError::File(error)) if file.in_folder => {
            report.add_unreadable(file.name(), &error);
        }
        Err(error) => return Err(error.about(file)),
    }
    Ok(())
}
