//! `tunedb export`: writes the bytes that the server sends to a file, a folder or standard output.

mod destination;
mod folder;
mod suite;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use destination::Destination;
pub use destination::is_folder;
use indicatif::ProgressBar;
use itertools::Itertools;
use tonic::{Code, Streaming};

use super::{
    Backend, Exit,
    args::{self, At, PolicyFlag, RankFlag},
    filters::Filters,
    output, spelling,
};
use crate::{
    tuners::{self, Format, FormatRef, layout},
    wire::pb,
};

/// Write records as a tuner's own file, or as a folder of its files
#[derive(clap::Args)]
#[command(after_help = examples())]
pub struct Args {
    /// The format to write
    #[arg(long, ignore_case = true, value_parser = format_parser())]
    format: FormatRef,
    /// Write only the best record of each workload on each device and target
    #[arg(long)]
    best: bool,
    /// How configs are ranked; implies --best [default: lowest]
    #[arg(long, ignore_case = true)]
    rank: Option<RankFlag>,
    /// Which records may win; implies --best. closest makes files for --device and --target
    /// [default: own]
    #[arg(long, ignore_case = true)]
    policy: Option<PolicyFlag>,
    #[arg(long, value_name = "NAME", help = dialect_help())]
    dialect: Option<String>,
    /// Leave out target options that newer TVMs refuse, such as -link-params
    #[arg(long)]
    drop_old_options: bool,
    #[arg(short, long, value_name = "PATH", help = output_help())]
    output: Option<PathBuf>,
    #[command(flatten)]
    at: At,
    #[command(flatten)]
    filters: Filters,
}

/// Each example uses the first format in the list that suits it.
fn examples() -> String {
    let first_format = |suits: fn(FormatRef) -> bool| {
        let found = tuners::formats().find(|format| suits(*format));
        found.map_or("FORMAT", Format::name)
    };
    let one_file = first_format(|format| !layout::names_its_files(format));
    let two_files = first_format(layout::has_companion);
    let many_files = first_format(layout::fills_folder);
    let any_tuner = first_format(|format| format.tuner().is_none());
    format!(
        "\
Examples:
  tunedb export --format {one_file} -o history.log
  tunedb export --format {one_file} --best --device jetson-nano -o best.log
  tunedb export --format {one_file} --rank median --policy closest --device rpi5 -o best.log
  tunedb export --format {two_files} --toolchain 0.27.0.post1 -o work_dir/
  eval \"$(tunedb export --format {many_files} --device NVIDIA_H200 -o tuned/)\"
  tunedb export --format {any_tuner} | gzip > everything.jsonl.gz"
    )
}

fn output_help() -> String {
    let with_own_names = tuners::formats().filter(|format| layout::names_its_files(*format));
    format!(
        "The file to replace, or a folder for the formats whose file names matter: {} \
         [default: standard output]",
        with_own_names.map(Format::name).join(", ")
    )
}

fn dialect_help() -> String {
    let with_dialects = tuners::formats().filter(|format| !format.dialects().is_empty());
    let listed = |format: FormatRef| format!("; for {format}: {}", format.dialects().join(", "));
    format!(
        "Another way to write the format{} [default: each record as it came]",
        with_dialects.map(listed).join("")
    )
}

/// Reads a format's name, and lists the names in `--help` and in completions.
pub fn format_parser() -> impl TypedValueParser<Value = FormatRef> {
    let names_of = |format: FormatRef| [&[format.name()], format.other_names()].concat();
    let names = tuners::formats().flat_map(names_of);
    PossibleValuesParser::new(names).try_map(|name| tuners::format_named(&name))
}

pub async fn run(args: Args, backend: &Backend, json: bool) -> Result<Exit> {
    let format = args.format;
    let path = args.output.filter(|path| !args::is_standard_stream(path));
    ensure!(
        path.is_some() || !layout::has_companion(format),
        "{format} is two files; name their folder with -o"
    );
    let client = backend.connect().await?;
    let filter = match args.policy {
        // The file may be for a toolchain that has no records yet.
        Some(PolicyFlag::Closest) => args.filters.into(),
        _ => spelling::completed(&client, args.filters).await?,
    };
    let request = pb::ExportLogRequest {
        format: format.name().into(),
        filter: Some(filter),
        best: args.best || args.rank.is_some() || args.policy.is_some(),
        rank: args.rank.map_or(0, |rank| rank as i32),
        policy: args.policy.map_or(0, |policy| policy as i32),
        drop_old_options: args.drop_old_options,
        at: args.at.revision,
        folder: false,
        dialect: args.dialect.unwrap_or_default(),
    };
    // Whatever is wrong with the request, the export's own error says it better.
    suite::warn_of_untuned(&client, &request).await.ok();

    if let Some(path) = path.as_deref().filter(|path| destination::is_folder(path))
        && layout::fills_folder(format)
    {
        let for_folder = pb::ExportLogRequest {
            folder: true,
            ..request.clone()
        };
        match client.records().export_log(for_folder).await {
            Err(refusal) if refusal.code() == Code::Unimplemented => output::warning(
                "the server is too old to fill a folder, so the records must fit one file",
            ),
            reply => {
                folder::write(reply?.into_inner(), path, json).await?;
                return Ok(Exit::Done);
            }
        }
    }

    let mut pieces = client.records().export_log(request).await?.into_inner();
    // Nothing is created before the first piece, so a refused export leaves no folder behind.
    let first_piece = pieces.message().await?.context("the server sent nothing")?;
    let mut destination = Destination::open(path.as_deref(), format)?;
    let last_piece = write_pieces(first_piece, pieces, &mut destination).await?;
    let path_in_folder = destination.commit(&last_piece.file_name)?;

    let written_to = path_in_folder.or(path);
    report(&last_piece, format, written_to.as_deref());
    Ok(Exit::Done)
}

/// Writes every piece and gives the last, which also sums up the export.
async fn write_pieces(
    mut piece: pb::ExportLogResponse,
    mut later_pieces: Streaming<pb::ExportLogResponse>,
    destination: &mut Destination,
) -> Result<pb::ExportLogResponse> {
    let bar = match destination {
        Destination::Stdout => ProgressBar::hidden(),
        _ => output::progress(None),
    };
    loop {
        destination.write(&piece)?;
        bar.inc((piece.data.len() + piece.companion.len()) as u64);
        match later_pieces.message().await? {
            Some(next) => piece = next,
            None => return Ok(piece),
        }
    }
}

fn report(last_piece: &pb::ExportLogResponse, format: FormatRef, written_to: Option<&Path>) {
    for warning in &last_piece.warnings {
        output::warning(warning);
    }

    let wanted_name = &last_piece.file_name;
    let name_matters = !wanted_name.is_empty() && !layout::has_companion(format);
    let has_wanted_name = written_to.is_some_and(|path| path.ends_with(wanted_name));
    if name_matters && !has_wanted_name {
        output::warning(format_args!(
            "the tuner looks for this file as {wanted_name}; -o FOLDER/ names it so"
        ));
    }

    let records = output::count(last_piece.records, "record");
    match written_to {
        Some(path) => output::note(format_args!("exported {records} to {}", path.display())),
        None => output::note(format_args!("exported {records}")),
    }
}
