//! Finds the other file of a format that has two: by its name, or else by what both files hold.

use std::{
    collections::HashMap,
    fs::{self, File},
    path::{Path, PathBuf},
};

use super::find::is_open_database;
use crate::{
    cli::args::resolved,
    tuners::{
        folder::{header_file, is_leftover},
        layout,
        pairs::{self, Half},
    },
};

/// A file of records, and its companion.
type Pair = (PathBuf, PathBuf);

#[derive(Default)]
pub struct PairFinder {
    /// The pairs among the files that the user named, which may be in different folders.
    named: Vec<Pair>,
    /// The pairs in each folder that was searched for them.
    by_folder: HashMap<PathBuf, Vec<Pair>>,
}

impl PairFinder {
    pub fn new(named_paths: &[PathBuf]) -> Self {
        // Records that have a companion under the matching name are never given another.
        let is_free = |path: &&PathBuf| match pair_by_name(path) {
            Some((data, _)) => !named_paths.contains(&data),
            None => true,
        };
        Self {
            named: pairs_by_content(named_paths.iter().filter(is_free).cloned()),
            by_folder: HashMap::new(),
        }
    }

    /// The file of records and its companion, if `path` is one of the two.
    pub fn pair_with(&mut self, path: &Path) -> Option<Pair> {
        find_pair(&self.named, path)
            .or_else(|| pair_by_name(path))
            .or_else(|| pair_with_header(path))
            .or_else(|| self.pair_in_folder(path))
    }

    fn pair_in_folder(&mut self, path: &Path) -> Option<Pair> {
        // Most files are half of no pair, and their folder need not be searched.
        half_at(path)?;
        let folder = path.with_file_name("");
        let entry = self.by_folder.entry(folder);
        let pairs = entry.or_insert_with_key(|folder| pairs_in(folder));
        find_pair(pairs, path)
    }
}

fn find_pair(pairs: &[Pair], path: &Path) -> Option<Pair> {
    let has_path = |(data, companion): &&Pair| data == path || companion == path;
    pairs.iter().find(has_path).cloned()
}

/// The pairs among those files of a folder that their names do not pair.
fn pairs_in(folder: &Path) -> Vec<Pair> {
    // The current folder's path is empty, and can be read only as `.`.
    let entries = fs::read_dir(folder.join("."))
        .into_iter()
        .flatten()
        .flatten();
    let names = entries.map(|entry| entry.file_name());
    let visible = names.filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    let paths = visible.map(|name| folder.join(name));
    let originals = paths.filter(|path| !is_leftover(&path.to_string_lossy()));
    pairs_by_content(originals.filter(|path| pair_by_name(path).is_none()))
}

fn pairs_by_content(paths: impl Iterator<Item = PathBuf>) -> Vec<Pair> {
    let (halves, paths): (Vec<Half>, Vec<PathBuf>) = paths
        .filter_map(|path| Some((half_at(&path)?, path)))
        .unzip();
    let to_paths =
        |(data, companion): (usize, usize)| (paths[data].clone(), paths[companion].clone());
    pairs::match_halves(&halves)
        .into_iter()
        .map(to_paths)
        .collect()
}

/// A file that cannot be read is no half. Its upload reports why.
fn half_at(path: &Path) -> Option<Half> {
    // Reading a pipe would use up its bytes.
    if !path.is_file() || is_open_database(path) {
        return None;
    }
    let name = path.file_name()?.to_string_lossy();
    Half::read(&name, &mut File::open(path).ok()?).ok()?
}

/// The file and the one that holds its header, if its format keeps that apart and it exists.
fn pair_with_header(path: &Path) -> Option<Pair> {
    let header = header_among(&resolved(path), Path::is_file)?;
    Some((path.to_owned(), resolved(&header)))
}

/// The file that holds this file's header, among files that need not be on a disk.
pub fn header_among(path: &Path, exists: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let name = header_file(&path.to_string_lossy())?;
    let folder = path.parent()?.parent()?;
    let spellings = [folder.join(name), folder.join(format!("{name}.gz"))];
    spellings.into_iter().find(|header| exists(header))
}

/// The file of records and its companion, if `path` has the name of one and the other exists.
fn pair_by_name(path: &Path) -> Option<Pair> {
    pair_among(path, Path::is_file)
}

/// As [`pair_by_name`], for files that need not be on a disk.
pub fn pair_among(path: &Path, exists: impl Fn(&Path) -> bool) -> Option<Pair> {
    let own_name = path.file_name()?.to_str()?;
    let existing = |name: String| {
        if name == own_name {
            return Some(path.to_owned());
        }
        Some(path.with_file_name(name)).filter(|other| exists(other))
    };
    let is_folder = false;
    let mut choices = layout::import_choices(own_name, is_folder).into_iter();
    choices.find_map(|choice| {
        let data = existing(choice.data?)?;
        let companion = existing(choice.companion?)?;
        Some((data, companion))
    })
}
