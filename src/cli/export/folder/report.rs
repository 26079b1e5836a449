//! What a folder's export prints. Standard output is for a shell to run, or else is JSON.

use std::{
    io::{self, Write},
    path::{self, Component, Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::staging::Committed;
use crate::{
    cli::{args, json, output},
    tuners::layout,
    wire::pb,
};

#[derive(Serialize)]
pub struct Report {
    folder: String,
    records: u64,
    revision: Option<u64>,
    files: Vec<WrittenFile>,
    removed: Vec<String>,
    variables: IndexMap<String, String>,
    advice: Vec<String>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct WrittenFile {
    /// From the folder.
    path: String,
    records: u64,
    borrowed: Vec<Borrowed>,
}

#[derive(Serialize)]
struct Borrowed {
    device: Option<String>,
    records: u64,
}

impl WrittenFile {
    pub fn new(path: String, end: pb::ExportedFile) -> Self {
        let borrowed = end.borrowed.into_iter().map(|lent| Borrowed {
            device: Some(lent.device).filter(|name| !name.is_empty()),
            records: lent.records,
        });
        Self {
            path,
            records: end.records,
            borrowed: borrowed.collect(),
        }
    }
}

impl Report {
    pub fn new(
        folder: &Path,
        mut files: Vec<WrittenFile>,
        last_piece: pb::ExportLogResponse,
    ) -> Result<Self> {
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let mut report = Self {
            folder: absolute(folder)?.to_string_lossy().into(),
            records: last_piece.records,
            revision: last_piece.revision,
            files,
            removed: Vec::new(),
            variables: IndexMap::new(),
            advice: last_piece.advice,
            warnings: last_piece.warnings,
        };
        for variable in last_piece.variables {
            report.add_variable(variable)?;
        }
        Ok(report)
    }

    fn add_variable(&mut self, variable: pb::ExportVariable) -> Result<()> {
        let pb::ExportVariable { name, paths, value } = variable;
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        ensure!(
            !name.is_empty() && name.chars().all(is_in_name),
            "the server named the variable {name:?}, which is no name"
        );
        let mut values = Vec::from_iter(paths.is_empty().then_some(value));
        for path in paths {
            if path.is_empty() {
                values.push(self.folder.clone());
                continue;
            }
            layout::check_inside(&path).map_err(|cause| anyhow!(cause))?;
            values.push(Path::new(&self.folder).join(path).to_string_lossy().into());
        }
        if values.len() > 1 && values.iter().any(|path| path.contains(':')) {
            let warning = format!("{name} is a list with colons, so its paths must not have one");
            self.warnings.push(warning);
        }
        self.variables.insert(name, values.join(":"));
        Ok(())
    }

    pub fn add(&mut self, committed: Committed) {
        self.removed = committed.removed;
        if let Some(cause) = committed.not_in_one_step {
            self.warnings.push(format!(
                "the folder's files were replaced one by one, and not all in one step, \
                 since {cause}"
            ));
        }
    }

    pub fn print(&self, as_json: bool) -> Result<()> {
        if as_json {
            return Ok(json::print(self)?);
        }
        self.warnings.iter().for_each(output::warning);
        for file in self.files.iter().filter(|file| !file.borrowed.is_empty()) {
            let lent = |borrowed: &Borrowed| {
                let device = borrowed
                    .device
                    .as_deref()
                    .unwrap_or("a device with no name");
                format!(
                    "{} from {device}",
                    output::count(borrowed.records, "config")
                )
            };
            let loans = file.borrowed.iter().map(lent).join(", ");
            output::note(format_args!("borrowed for {}: {loans}", file.path));
        }
        for path in &self.removed {
            output::note(format_args!(
                "removed {path}: each of its configs is banned or has failed"
            ));
        }
        let records = output::count(self.records, "record");
        let files = output::count(self.files.len() as u64, "file");
        let folder = &self.folder;
        output::note(format_args!("exported {records} to {files} in {folder}"));
        self.advice.iter().for_each(output::note);

        for (name, value) in &self.variables {
            writeln!(io::stdout(), "export {name}={}", shlex::try_quote(value)?)?;
        }
        Ok(())
    }
}

/// Links are kept, since one such as `current` may be meant to move.
fn absolute(folder: &Path) -> io::Result<PathBuf> {
    let path: PathBuf = path::absolute(folder)?.components().collect();
    let parts = path.components().collect_vec();
    // A path through the working folder would stop working when that is removed.
    let last_up = parts.iter().rposition(|part| *part == Component::ParentDir);
    let (start, rest) = parts.split_at(last_up.map_or(1, |position| position + 1));
    let mut path = args::resolved(&PathBuf::from_iter(start));
    path.extend(rest);
    Ok(path)
}
