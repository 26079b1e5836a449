//! Finds the files that the paths on the command line stand for. It sends none of them.

use std::{
    collections::HashSet,
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Context;
use walkdir::{DirEntry, WalkDir};

use super::{archive::Member, pairs::PairFinder, skipped::SkipKind};
use crate::{
    cli::args::{is_standard_stream, resolved},
    tuners::folder,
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
    /// Its content, if it is in an archive and the paths name no real files.
    pub member: Option<Member>,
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
            member: None,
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
            member: None,
        }
    }
}

/// What a search of the paths found.
#[derive(Default)]
pub struct Listing {
    /// In the order of the paths, and by name within a folder, but for those whose format goes by
    /// time. Each pair is listed once.
    pub files: Vec<InputFile>,
    /// What was found in a folder, and is not opened since its path shows what it is. A cache has
    /// thousands of such files.
    pub skipped: Vec<(String, SkipKind)>,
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
        listing.drop_shared_headers();
        listing.order_by_time();
        listing
    }

    /// A header that several files share goes with each of them, and not also alone.
    fn drop_shared_headers(&mut self) {
        let companions = self.files.iter().filter_map(|file| file.companion.clone());
        let companions: HashSet<PathBuf> = companions.collect();
        if !companions.is_empty() {
            self.files.retain(|file| {
                file.companion.is_some() || !companions.contains(&resolved(&file.path))
            });
        }
    }

    /// Sorts the files whose format goes by time, the oldest first. The others stay where they are.
    pub fn order_by_time(&mut self) {
        let is_timed = |file: &&mut InputFile| folder::is_ordered_by_time(&file.name());
        let slots: Vec<&mut InputFile> = self.files.iter_mut().filter(is_timed).collect();
        let mut sorted: Vec<InputFile> = slots.iter().map(|file| InputFile::clone(file)).collect();
        sorted.sort_by_cached_key(|file| match &file.member {
            Some(member) => member.modified,
            None => modified_at(&file.path),
        });
        for (slot, file) in slots.into_iter().zip(sorted) {
            *slot = file;
        }
    }

    fn search(&mut self, path: &Path) {
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        let mut entries = walk.into_iter();
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if !was_named(&entry) && is_hidden(entry.file_name()) => {
                    if entry.file_type().is_dir() {
                        entries.skip_current_dir();
                    }
                    self.skip(entry.path(), SkipKind::Hidden);
                }
                Ok(entry) => self.add(entry),
                Err(error) => self.add_error(path, error),
            }
        }
    }

    pub fn skip(&mut self, path: &Path, kind: SkipKind) {
        self.skipped.push((path.display().to_string(), kind));
    }

    fn add(&mut self, entry: DirEntry) {
        let kind = entry.file_type();
        let was_named = was_named(&entry);
        if kind.is_dir() {
            return;
        }
        let skip_kind = if was_named {
            None
        } else if kind.is_file() {
            SkipKind::of_path(entry.path())
        } else {
            // A pipe or a device is read only if it was named.
            Some(SkipKind::NotAFile)
        };
        match skip_kind {
            Some(kind) => self.skip(entry.path(), kind),
            None => {
                let file = InputFile::at(entry.into_path(), !was_named, &mut self.pairs);
                self.files.push(file);
            }
        }
    }

    fn add_error(&mut self, searched: &Path, error: walkdir::Error) {
        let name = error.path().unwrap_or(searched).display().to_string();
        match error.into_io_error() {
            Some(error) if error.kind() != io::ErrorKind::NotFound => {
                self.unreadable.push((name, error));
            }
            // It is a link that leads in a circle or to nothing.
            _ => self.skipped.push((name, SkipKind::NotAFile)),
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

pub fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

fn modified_at(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn size_of_file(path: &Path) -> Option<u64> {
    let metadata = path.metadata().ok()?;
    metadata.is_file().then_some(metadata.len())
}
