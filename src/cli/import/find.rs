//! Which files the paths on the command line stand for.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use walkdir::{DirEntry, WalkDir};

use crate::tuners::layout;

#[derive(Clone)]
pub struct Found {
    pub path: PathBuf,
    /// MetaSchedule's workload file, if `path` is its record file.
    pub companion: Option<PathBuf>,
    /// Not known for a pipe.
    pub bytes: Option<u64>,
    /// If so, it may well be some other kind of file.
    pub in_folder: bool,
}

impl Found {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn at(path: PathBuf, in_folder: bool) -> Self {
        let (path, companion) = pair(&path).map_or((path, None), |(records, workloads)| {
            (records, Some(workloads))
        });
        let size = |path: &PathBuf| {
            path.metadata()
                .ok()
                .filter(|metadata| metadata.is_file())
                .map(|file| file.len())
        };
        Self {
            bytes: companion.iter().chain([&path]).map(size).sum(),
            path,
            companion,
            in_folder,
        }
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

pub fn check_exist(paths: &[PathBuf]) -> anyhow::Result<()> {
    for path in paths.iter().filter(|path| !is_stdin(path)) {
        path.metadata()
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(())
}

/// The files in order, each pair once, and then what could not be searched.
pub fn files(paths: &[PathBuf]) -> (Vec<Found>, Vec<(String, io::Error)>) {
    let (mut files, mut unreadable) = (Vec::new(), Vec::new());
    for path in paths {
        if is_stdin(path) {
            files.push(Found {
                path: path.clone(),
                companion: None,
                bytes: None,
                in_folder: false,
            });
            continue;
        }
        let is_wanted = |entry: &DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            match entry {
                // A pipe or a device is read only if it was named.
                Ok(entry)
                    if entry.file_type().is_file()
                        || (entry.depth() == 0 && !entry.file_type().is_dir()) =>
                {
                    let in_folder = entry.depth() > 0;
                    files.push(Found::at(entry.into_path(), in_folder));
                }
                Ok(_) => {}
                Err(error) => {
                    let name = error.path().unwrap_or(path).display().to_string();
                    // A link that leads nowhere, or back to where it is, hides no records.
                    let error = error
                        .into_io_error()
                        .filter(|error| error.kind() != io::ErrorKind::NotFound);
                    unreadable.extend(error.map(|error| (name, error)));
                }
            }
        }
    }
    let mut pairs = HashSet::new();
    files.retain(|file| file.companion.is_none() || pairs.insert(file.path.clone()));
    (files, unreadable)
}

/// The record file and the workload file, if `path` is one of them and both exist, with or without gzip.
fn pair(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let name = path.file_name()?.to_str()?;
    let existing = |wanted: Option<String>| match wanted? {
        wanted if wanted == name => Some(path.to_owned()),
        wanted => Some(path.with_file_name(wanted)).filter(|other| other.is_file()),
    };
    let mut choices = layout::import_choices(name, false).into_iter();
    choices.find_map(|choice| existing(choice.data).zip(existing(choice.companion)))
}

/// Whether it is part of a SQLite database that is open. If this process has it open, then opening and closing the
/// file again would release SQLite's locks on it.
pub fn is_open_database(path: &Path) -> bool {
    let path = path
        .canonicalize()
        .unwrap_or_else(|_| path.into())
        .to_string_lossy()
        .into_owned();
    let database = path
        .strip_suffix("-wal")
        .or(path.strip_suffix("-shm"))
        .unwrap_or(&path);
    Path::new(&format!("{database}-shm")).exists()
}
