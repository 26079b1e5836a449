//! `tunedb export`.

use std::{
    fs,
    io::{self, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use itertools::Itertools;

use super::{Backend, Exit, args::At, atomic::AtomicFile, filters::Filters, output};
use crate::{
    tuners::{self, Format, FormatRef, layout},
    wire::pb,
};

/// Write records as a tuner's own file
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb export --format autotvm -o history.log
  tunedb export --format autotvm --best --device jetson-nano -o best.log
  tunedb export --format meta_schedule --toolchain 0.27.0.post1 -o work_dir/
  tunedb export --format tunedb | gzip > everything.jsonl.gz")]
pub struct Args {
    /// The format to write
    #[arg(long, ignore_case = true, value_parser = format_parser())]
    format: FormatRef,
    /// Write only the best record of each workload on each device and target
    #[arg(long)]
    best: bool,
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

fn output_help() -> String {
    let with_own_names = tuners::formats().filter(|format| layout::names_its_files(*format));
    format!(
        "The file to replace, or a folder for the formats whose file names matter: {} \
         [default: standard output]",
        with_own_names.map(Format::name).join(", ")
    )
}

/// Lists the names in `--help` and in completions.
pub fn format_parser() -> impl TypedValueParser<Value = FormatRef> {
    PossibleValuesParser::new(tuners::formats().map(Format::name))
        .try_map(|name| tuners::format_named(&name))
}

pub async fn run(args: Args, backend: &Backend) -> anyhow::Result<Exit> {
    let path = args.output.as_deref().filter(|path| *path != "-");
    ensure!(
        path.is_some() || !layout::has_companion(args.format),
        "{} is two files; name their folder with -o",
        args.format
    );
    let request = pb::ExportLogRequest {
        format: args.format.name().into(),
        filter: Some(args.filters.into()),
        best: args.best,
        drop_old_options: args.drop_old_options,
        at: args.at.revision,
    };
    let mut pieces = backend
        .connect()
        .await?
        .records()
        .export_log(request)
        .await?
        .into_inner();
    // Nothing is created before the first piece, so a choice that is refused at once leaves no folder behind.
    let mut piece = pieces.message().await?.context("the server sent nothing")?;
    let mut destination = Destination::open(path, args.format)?;
    let bar = if path.is_some() {
        output::progress(None)
    } else {
        indicatif::ProgressBar::hidden()
    };
    loop {
        destination.write(&piece)?;
        bar.inc((piece.data.len() + piece.companion.len()) as u64);
        let Some(next) = pieces.message().await? else {
            break;
        };
        piece = next;
    }
    drop(bar);
    let written = destination
        .commit(&piece.file_name)?
        .or(path.map(Path::to_owned));
    let has_own_name = written
        .as_ref()
        .is_some_and(|path| path.ends_with(&piece.file_name));
    if !has_own_name && !piece.file_name.is_empty() && !layout::has_companion(args.format) {
        piece.warnings.push(format!(
            "the tuner looks for this file as {}; -o FOLDER/ names it so",
            piece.file_name
        ));
    }
    piece
        .warnings
        .iter()
        .for_each(|warning| output::note(format_args!("warning: {warning}")));
    let place = written
        .map(|path| format!(" to {}", path.display()))
        .unwrap_or_default();
    output::note(format_args!(
        "exported {}{place}",
        output::count(piece.records, "record")
    ));
    Ok(Exit::Done)
}

enum Destination {
    Stdout,
    File(AtomicFile),
    Pair {
        records: AtomicFile,
        workloads: AtomicFile,
    },
    /// A small file whose name is known only at its end.
    InFolder {
        folder: PathBuf,
        bytes: Vec<u8>,
    },
}

impl Destination {
    fn open(path: Option<&Path>, format: FormatRef) -> anyhow::Result<Self> {
        let Some(path) = path else {
            return Ok(Self::Stdout);
        };
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // The only path that a format refuses is a folder.
        let Ok(choice) = layout::export_choice(format, &name, is_folder) else {
            bail!("{} is a folder; name the file to write", path.display());
        };
        let folder = if choice.inside {
            path.to_owned()
        } else {
            path.with_file_name("")
        };
        Ok(match (choice.data, choice.companion) {
            (Some(data), Some(companion)) => Self::Pair {
                records: create_with_folders(&folder.join(data))?,
                workloads: AtomicFile::create(&folder.join(companion))?,
            },
            (Some(_), None) => Self::File(AtomicFile::create(path)?),
            (None, _) => Self::InFolder {
                folder,
                bytes: Vec::new(),
            },
        })
    }

    fn write(&mut self, piece: &pb::ExportLogResponse) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().write_all(&piece.data),
            Self::File(file) => file.write_all(&piece.data),
            Self::Pair { records, workloads } => records
                .write_all(&piece.data)
                .and(workloads.write_all(&piece.companion)),
            Self::InFolder { bytes, .. } => bytes.write_all(&piece.data),
        }
    }

    /// Gives the path, if it was chosen here.
    fn commit(self, name: &str) -> anyhow::Result<Option<PathBuf>> {
        match self {
            Self::Stdout => io::stdout().flush()?,
            Self::File(file) => file.commit()?,
            Self::Pair { records, workloads } => {
                workloads.commit().and_then(|()| records.commit())?
            }
            Self::InFolder { folder, bytes } => {
                let stays_inside = Path::new(name)
                    .components()
                    .all(|part| matches!(part, Component::Normal(_)));
                ensure!(
                    stays_inside && !name.is_empty(),
                    "{name:?} is no name for a file; give one with -o"
                );
                let path = folder.join(name);
                let mut file = create_with_folders(&path)?;
                file.write_all(&bytes)?;
                return file.commit().map(|()| Some(path));
            }
        }
        Ok(None)
    }
}

fn create_with_folders(path: &Path) -> anyhow::Result<AtomicFile> {
    let folder = path.with_file_name("");
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    AtomicFile::create(path)
}
