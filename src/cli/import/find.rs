//! Finds the files that the paths on the command line stand for. It sends none of them.

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Context;
use walkdir::{DirEntry, WalkDir};

use super::pairs::PairFinder;
use crate::{
    cli::args::{is_standard_stream, resolved},
    tuners::{folder, unread::UnreadKind},
};

#[derive(Clone)]
pub struct InputFile {
    /// The file that holds the records, or `-` for standard input.
    pub path: PathBuf,
    /// The second file, for a format that has two.
    pub companion: Option<PathBuf>,
    /// The size of both files. It is not known for a pipe.
    pub bytes: Option<u64>,
    /// Whether it was found in a folder and not named, so that it may be any kind of file.
    pub in_folder: bool,
}

impl InputFile {
    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn stdin(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            companion: None,
            bytes: None,
            in_folder: false,
        }
    }

    /// Either file of a pair stands for the pair.
    fn at(path: PathBuf, in_folder: bool, pairs: &mut PairFinder) -> Self {
        let (path, companion) = match pairs.pair_with(&path) {
            Some((data, companion)) => (data, Some(companion)),
            None => (path, None),
        };
        let paths = companion.iter().chain([&path]);
        let bytes = paths.map(|path| size_of_file(path)).sum();
        Self {
            path,
            companion,
            bytes,
            in_folder,
        }
    }
}

/// What a search of the paths found.
#[derive(Default)]
pub struct Listing {
    /// In the order of the paths, and by name within a folder, but for those whose format goes by
    /// time. Each pair is listed once.
    pub files: Vec<InputFile>,
    /// The name of each backup or temporary copy that was found in a folder.
    pub leftovers: Vec<String>,
    /// The files in a folder whose paths show what they are. A cache has thousands, so they are
    /// not opened.
    pub unread: Vec<(String, UnreadKind)>,
    /// The name of each path that could not be searched, and why not.
    pub unreadable: Vec<(String, io::Error)>,
    pairs: PairFinder,
}

impl Listing {
    pub fn of(paths: &[PathBuf]) -> Self {
        let mut listing = Self {
            pairs: PairFinder::new(paths),
            ..Self::default()
        };
        for path in paths {
            if is_standard_stream(path) {
                listing.files.push(InputFile::stdin(path));
            } else {
                listing.search(path);
            }
        }
        // A pair is found twice, once through each of its files.
        let mut pairs_seen = HashSet::new();
        listing
            .files
            .retain(|file| file.companion.is_none() || pairs_seen.insert(file.path.clone()));
        listing.order_by_time();
        listing
    }

    /// Sorts the files whose format goes by time, the oldest first. The others stay where they are.
    fn order_by_time(&mut self) {
        let is_timed = |file: &&mut InputFile| folder::is_ordered_by_time(&file.name());
        let slots: Vec<&mut InputFile> = self.files.iter_mut().filter(is_timed).collect();
        let mut sorted: Vec<InputFile> = slots.iter().map(|file| InputFile::clone(file)).collect();
        sorted.sort_by_cached_key(|file| modified_at(&file.path));
        for (slot, file) in slots.into_iter().zip(sorted) {
            *slot = file;
        }
    }

    fn search(&mut self, path: &Path) {
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        let is_wanted = |entry: &DirEntry| was_named(entry) || !is_hidden(entry);
        for entry in walk.into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) => self.add(entry),
                Err(error) => self.add_error(path, error),
            }
        }
    }

    fn add(&mut self, entry: DirEntry) {
        let kind = entry.file_type();
        let was_named = was_named(&entry);
        // A pipe or a device is read only if it was named.
        let is_readable = kind.is_file() || (was_named && !kind.is_dir());
        if !is_readable {
            return;
        }
        let in_folder = !was_named;
        let name = entry.path().display().to_string();
        if in_folder && folder::is_leftover(&name) {
            self.leftovers.push(name);
        } else if in_folder && let Some(kind) = folder::unread_kind(&name) {
            self.unread.push((name, kind));
        } else {
            let file = InputFile::at(entry.into_path(), in_folder, &mut self.pairs);
            self.files.push(file);
        }
    }

    fn add_error(&mut self, searched: &Path, error: walkdir::Error) {
        let name = error.path().unwrap_or(searched).display().to_string();
        // A link that leads in a circle or to nothing hides no records, so it is not reported.
        if let Some(error) = error.into_io_error()
            && error.kind() != io::ErrorKind::NotFound
        {
            self.unreadable.push((name, error));
        }
    }
}

pub fn check_exist(paths: &[PathBuf]) -> anyhow::Result<()> {
    for path in paths.iter().filter(|path| !is_standard_stream(path)) {
        path.metadata()
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(())
}

/// Whether the file is part of a SQLite database that is open.
///
/// Such a file must not be read. If this process has the database open, then opening and closing
/// the file a second time would release SQLite's locks on it.
pub fn is_open_database(path: &Path) -> bool {
    let path = resolved(path);
    let path = path.to_string_lossy();
    let database = path
        .strip_suffix("-wal")
        .or(path.strip_suffix("-shm"))
        .unwrap_or(&path);
    Path::new(&format!("{database}-shm")).exists()
}

/// Whether the entry is the path that was searched, and not something inside it.
fn was_named(entry: &DirEntry) -> bool {
    entry.depth() == 0
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn modified_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn size_of_file(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}
