//! `tunedb misses export`: writes the misses as the lists of shapes that a tuner takes as input.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use itertools::Itertools;
use serde_json::json;

use crate::{
    cli::{
        Backend, Exit, args,
        atomic::{AtomicFile, cannot_write},
        export::is_folder,
        json, output,
    },
    tuners::{self, layout},
    wire::pb,
};

/// Write the misses as a tuner's list of shapes to tune
#[derive(clap::Args)]
#[command(after_help = examples())]
pub struct Args {
    /// The tuner's format
    #[arg(long, ignore_case = true, value_parser = PossibleValuesParser::new(format_names()))]
    format: String,
    /// Only those of the workloads with exactly this name
    #[arg(long)]
    name: Option<String>,
    /// Only the K most frequent
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// The file to replace, or a folder for the lists under their usual names
    /// [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

fn format_names() -> impl Iterator<Item = &'static str> {
    tuners::untuned_formats().map(|(format, _)| format.name())
}

fn examples() -> String {
    let example = |name| format!("  tunedb misses export --format {name} --device D -o untuned/");
    format!("Examples:\n{}", format_names().map(example).join("\n"))
}

pub async fn run(
    args: Args,
    device: Option<String>,
    backend: &Backend,
    as_json: bool,
) -> Result<Exit> {
    let path = args.output.filter(|path| !args::is_standard_stream(path));
    ensure!(
        path.is_some() || !as_json,
        "--json reports on the files that were written; name them with -o"
    );
    let request = pb::ExportMissesRequest {
        format: args.format,
        device: device.unwrap_or_default(),
        name: args.name.unwrap_or_default(),
        top: args.top.unwrap_or_default(),
    };
    let client = backend.connect().await?;
    let reply = client.fleet().export_misses(request).await?.into_inner();
    let written = write(&reply.lists, path.as_deref())?;

    let files = written.iter().zip(&reply.lists);
    if as_json {
        let file = |(path, list): (&PathBuf, &pb::MissList)| {
            let path = path.display().to_string();
            json!({ "path": path, "shapes": list.shapes })
        };
        let files = files.map(file).collect_vec();
        json::print(&json!({ "files": files, "warnings": reply.warnings }))?;
    } else {
        reply.warnings.iter().for_each(output::warning);
        for (path, list) in files {
            let shapes = output::count(list.shapes, "shape");
            output::note(format_args!("wrote {shapes} to {}", path.display()));
        }
        if reply.lists.is_empty() {
            output::note("no miss was chosen, so nothing was written");
        }
    }
    // A script must not go on to tune a list that is left from an earlier export.
    Ok(Exit::incomplete_if(reply.lists.is_empty()))
}

/// Gives the path of each list. With no `path` the list goes to standard output, and has none.
fn write(lists: &[pb::MissList], path: Option<&Path>) -> Result<Vec<PathBuf>> {
    let folder = path.filter(|path| is_folder(path));
    ensure!(
        folder.is_some() || lists.len() <= 1,
        "the misses make several lists ({}); give a folder with -o, or choose one with --name",
        lists.iter().map(|list| &list.file_name).join(", ")
    );
    let Some(path) = path else {
        for list in lists {
            io::stdout().write_all(list.text.as_bytes())?;
        }
        return Ok(Vec::new());
    };

    let mut files = Vec::new();
    for list in lists {
        let path = match folder {
            Some(folder) => path_in(folder, &list.file_name)?,
            None => path.to_owned(),
        };
        let mut file = AtomicFile::create(&path)?;
        file.write_all(list.text.as_bytes())
            .with_context(|| cannot_write(&path))?;
        files.push((path, file));
    }
    let commit = |(path, file): (PathBuf, AtomicFile)| file.commit().map(|()| path);
    files.into_iter().map(commit).collect()
}

/// The name comes from the server, so it must not be able to lead out of the folder.
fn path_in(folder: &Path, name: &str) -> Result<PathBuf> {
    layout::check_inside(name).map_err(anyhow::Error::msg)?;
    let path = folder.join(name);
    let parent = path.parent().unwrap_or(folder);
    fs::create_dir_all(parent).with_context(|| cannot_write(parent))?;
    Ok(path)
}
