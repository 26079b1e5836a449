//! Collects a folder's files where no tuner looks, and puts them in place once all have arrived.
//!
//! `docs/export.md` says what holds for each kind of folder. The Python client does the same.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempDir;

use super::{changes::Changes, swap};
use crate::{cli::atomic::cannot_write, tuners::layout};

const SCRATCH_START: &str = ".tunedb-export-";
/// The folder in the scratch folder that has the export's files.
const NEW: &str = "new";

/// If it is dropped without [`Self::commit`], the folder stays as it was.
pub struct Staging {
    /// Absolute, and with its links followed.
    folder: PathBuf,
    scratch: TempDir,
    /// It tells later exports that the scratch folder is in use.
    _lock: File,
    files: Vec<String>,
    withdrawn: BTreeSet<String>,
}

#[derive(Default)]
pub struct Committed {
    /// The withdrawn files that were there.
    pub removed: Vec<String>,
    /// Why the files were replaced one by one, if they were.
    pub not_in_one_step: Option<io::Error>,
}

impl Staging {
    pub fn open(folder: &Path) -> Result<Self> {
        let (existing, missing) = split_at_missing(folder).with_context(|| cannot_write(folder))?;
        ensure!(existing.is_dir(), "{} is not a folder", existing.display());
        let is_new = !missing.as_os_str().is_empty();
        let scratch = make_scratch(&existing, !is_new).with_context(|| cannot_write(folder))?;

        let lock = File::open(scratch.path())?;
        // Not every file system has locks. On such a one no leftover is removed either.
        lock.lock().ok();
        fs::create_dir(scratch.path().join(NEW))?;
        Ok(Self {
            folder: if is_new {
                existing.join(missing)
            } else {
                existing
            },
            scratch,
            _lock: lock,
            files: Vec::new(),
            withdrawn: BTreeSet::new(),
        })
    }

    pub fn create_file(&mut self, name: &str) -> Result<File> {
        layout::check_inside(name).map_err(|cause| anyhow!(cause))?;
        let path = self.scratch.path().join(NEW).join(name);
        let created = fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| File::create_new(&path))
            .map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => {
                    anyhow!("this file system takes another of the files for the same one")
                }
                _ => error.into(),
            });
        self.files.push(name.into());
        created.with_context(|| cannot_write(&self.folder.join(name)))
    }

    pub fn withdraw(&mut self, name: &str) -> Result<()> {
        layout::check_inside(name).map_err(|cause| anyhow!(cause))?;
        self.withdrawn.insert(name.into());
        Ok(())
    }

    pub fn commit(mut self) -> Result<Committed> {
        let context = cannot_write(&self.folder);
        self.put_in_place().context(context)
    }

    fn put_in_place(&mut self) -> Result<Committed> {
        let new = self.scratch.path().join(NEW);
        if !self.folder.exists() {
            sync_files(&new, self.files.iter().map(String::as_str))?;
            fs::create_dir_all(self.folder.with_file_name(""))?;
            let renamed = fs::rename(&new, &self.folder);
            // Another export may have made the folder just now.
            if renamed.is_ok() || !self.folder.is_dir() {
                renamed?;
                return Ok(Committed::default());
            }
        }

        let _lock = swap::lock(&self.folder)?;
        let changes = Changes::find(&self.folder, &new, &self.files, &self.withdrawn)?;
        sync_files(&new, changes.written())?;
        let not_in_one_step = swap::apply(&changes, &self.folder, &mut self.scratch)?;
        Ok(Committed {
            removed: changes.removed().map(String::from).collect(),
            not_in_one_step,
        })
    }
}

/// The longest start of the path that exists, with its links followed, and the rest.
fn split_at_missing(path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let path: PathBuf = path::absolute(path)?.components().collect();
    let is_there = |start: &&Path| start.symlink_metadata().is_ok();
    let existing = path.ancestors().find(is_there).unwrap_or(&path);
    let missing = path.strip_prefix(existing).map_err(io::Error::other)?;
    Ok((existing.canonicalize()?, missing.to_owned()))
}

/// A new folder from which files can be renamed into `folder`.
///
/// It lies inside, unless it `may_move_out` and a rename can take it beside. That rename fails on a
/// mount point, and under a folder that is not ours to write.
fn make_scratch(folder: &Path, may_move_out: bool) -> io::Result<TempDir> {
    let make_in = |home: &Path| {
        remove_leftovers(home);
        tempfile::Builder::new()
            .prefix(SCRATCH_START)
            .tempdir_in(home)
    };
    let inside = make_in(folder)?;
    let parent = folder.parent().filter(|_| may_move_out);
    match parent.map(make_in) {
        Some(Ok(beside)) if fs::rename(&inside, &beside).is_ok() => Ok(beside),
        _ => Ok(inside),
    }
}

/// Removes the scratch folders of exports that were killed.
fn remove_leftovers(home: &Path) {
    for entry in fs::read_dir(home).into_iter().flatten().flatten() {
        let path = entry.path();
        // One that has no files yet may not have its lock either. One that was killed during a swap
        // may hold the user's own folder.
        let may_go = entry
            .file_name()
            .to_string_lossy()
            .starts_with(SCRATCH_START)
            && path.join(NEW).is_dir()
            && !path.join(swap::STAND_IN).exists();
        if may_go
            && let Ok(folder) = File::open(&path)
            && folder.try_lock().is_ok()
        {
            fs::remove_dir_all(path).ok();
        }
    }
}

/// After a power cut, a file that was renamed before it was on disk could be empty.
fn sync_files<'a>(folder: &Path, names: impl Iterator<Item = &'a str> + Clone) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        /// For more files than this, it is quicker to sync their whole file system.
        const ONE_BY_ONE: usize = 2000;
        if names.clone().count() > ONE_BY_ONE {
            return Ok(rustix::fs::syncfs(File::open(folder)?)?);
        }
    }
    for name in names {
        File::open(folder.join(name))?.sync_all()?;
    }
    Ok(())
}
