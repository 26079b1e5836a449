//! Changes many files of a folder in what is one step for whoever opens them by their paths.
//!
//! 1. A stand-in is made of hard links: to the export's files, and to all others in the folder.
//! 2. The two are swapped. That is the one step.
//! 3. The real folder, now out of sight, is changed file by file.
//! 4. They are swapped back, which changes no file.
//!
//! The last two keep the folder itself, which may be a shell's working folder or be mounted in a
//! container, and which may have owners and access lists that a copy would lose.

use std::{
    collections::HashSet,
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{MetadataExt, PermissionsExt, chown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::changes::Changes;

/// The name of the stand-in, in the scratch folder.
pub const STAND_IN: &str = "stand-in";
const BACKUPS: &str = "old";
/// A folder with more entries is not stood in for, since that would take minutes.
const MOST_ENTRIES: usize = 1_000_000;
const OWNER_MAY_DO_ALL: u32 = 0o700;

struct StandIn {
    /// The files that it was made with. Any other was written while it stood in.
    inodes: HashSet<u64>,
    _lock: File,
}

/// Waits until no other export is changing the folder.
pub fn lock(folder: &Path) -> io::Result<File> {
    loop {
        let locked = File::open(folder)?;
        // Not every file system has locks.
        let is_locked = locked.lock().is_ok();
        // What was opened may have been another export's stand-in.
        if !is_locked || locked.metadata()?.ino() == folder.metadata()?.ino() {
            return Ok(locked);
        }
    }
}

/// Makes the changes. If that cannot be done in one step it goes file by file, and gives the cause.
pub fn apply(changes: &Changes, folder: &Path, scratch: &mut TempDir) -> Result<Option<io::Error>> {
    let backups = scratch.path().join(BACKUPS);
    let file_by_file = || changes.make(|name| folder.join(name), &backups);
    if changes.list.len() <= 1 {
        return file_by_file().map(|()| None);
    }

    let start = shared_start(changes, folder);
    let real = folder.join(start);
    let aside = scratch.path().join(STAND_IN);
    let place_aside = |name: &str| aside.join(&name[start.len()..]);
    let swapped = if aside.starts_with(&real) {
        let cause = "it is a mount point, or the folder above it cannot be written";
        Err(io::Error::other(cause))
    } else {
        StandIn::make(changes, &real, &aside, place_aside)
            .and_then(|stand_in| exchange(&aside, &real).map(|()| stand_in))
    };
    let stand_in = match swapped {
        Ok(stand_in) => stand_in,
        Err(cause) => return file_by_file().map(|()| Some(cause)),
    };

    // For as long as the real folder is in the scratch folder, that must not be removed.
    scratch.disable_cleanup(true);
    let made = changes.make(place_aside, &backups);
    let left_aside = || format!("files that belong in it are left in {}", aside.display());
    exchange(&aside, &real).with_context(left_aside)?;
    stand_in.hand_over(&aside, &real).with_context(left_aside)?;
    scratch.disable_cleanup(false);
    made.map(|()| None)
}

/// The deepest folder that exists and has all the changes, as the start of their names.
fn shared_start<'a>(changes: &Changes<'a>, folder: &Path) -> &'a str {
    let first = changes.list[0].name;
    let starts = first.rmatch_indices('/').map(|(end, _)| &first[..=end]);
    let has_all = |start: &&str| changes.list.iter().all(|one| one.name.starts_with(start));
    let mut starts = starts.filter(has_all);
    starts
        .find(|start| folder.join(start).is_dir())
        .unwrap_or_default()
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    let swapped = renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE);
    swapped.map_err(|error| io::Error::other(format!("it cannot be swapped: {error}")))
}

impl StandIn {
    fn make(
        changes: &Changes,
        real: &Path,
        aside: &Path,
        place_aside: impl Fn(&str) -> PathBuf,
    ) -> io::Result<Self> {
        let mut inodes = link_all(real, aside)?;
        for change in &changes.list {
            let path = place_aside(change.name);
            if path.symlink_metadata().is_ok() {
                fs::remove_file(&path)?;
            }
            if !change.is_removal {
                fs::create_dir_all(path.with_file_name(""))?;
                fs::hard_link(changes.new.join(change.name), &path)?;
                inodes.insert(path.metadata()?.ino());
            }
        }
        Ok(Self {
            inodes,
            _lock: lock(aside)?,
        })
    }

    /// Moves the files that other programs wrote into it to the real folder.
    fn hand_over(&self, aside: &Path, real: &Path) -> io::Result<()> {
        for entry in WalkDir::new(aside) {
            let entry = entry?;
            if !entry.file_type().is_dir() && !self.inodes.contains(&entry.metadata()?.ino()) {
                let path = moved(entry.path(), aside, real)?;
                fs::create_dir_all(path.with_file_name(""))?;
                fs::rename(entry.path(), path)?;
            }
        }
        Ok(())
    }
}

/// Makes `copy` a folder that has the very files of `folder`, and gives their inodes.
fn link_all(folder: &Path, copy: &Path) -> io::Result<HashSet<u64>> {
    let mut inodes = HashSet::new();
    for (count, entry) in WalkDir::new(folder).into_iter().enumerate() {
        if count > MOST_ENTRIES {
            let cause = format!("it has over {MOST_ENTRIES} entries");
            return Err(io::Error::other(cause));
        }
        let linked = entry.map_err(io::Error::from).and_then(|entry| {
            let path = moved(entry.path(), folder, copy)?;
            link_one(entry.path(), &path, &mut inodes)
        });
        match linked {
            // A running tuner's temporary files come and go.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                let cause = format!("the files in it cannot be linked: {error}");
                return Err(io::Error::other(cause));
            }
            Ok(()) => {}
        }
    }
    Ok(inodes)
}

fn link_one(original: &Path, copy: &Path, inodes: &mut HashSet<u64>) -> io::Result<()> {
    let metadata = original.symlink_metadata()?;
    if !metadata.is_dir() {
        fs::hard_link(original, copy)?;
        inodes.insert(copy.symlink_metadata()?.ino());
        return Ok(());
    }
    fs::create_dir(copy)?;
    // Only root may give a folder away.
    chown(copy, Some(metadata.uid()), Some(metadata.gid())).ok();
    fs::set_permissions(
        copy,
        Permissions::from_mode(metadata.mode() | OWNER_MAY_DO_ALL),
    )
}

/// The path that has the same place in `to` as `path` has in `from`.
fn moved(path: &Path, from: &Path, to: &Path) -> io::Result<PathBuf> {
    Ok(to.join(path.strip_prefix(from).map_err(io::Error::other)?))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// That is where it is if the folder is a mount point.
    #[test]
    fn with_the_scratch_folder_inside_only_a_deeper_folder_is_swapped() {
        for (names, is_one_step) in [(["a/b", "a/c"], true), (["a/b", "c"], false)] {
            let folder = tempfile::tempdir().unwrap();
            let mut scratch = tempfile::tempdir_in(&folder).unwrap();
            let new = scratch.path().join("new");
            fs::create_dir_all(new.join("a")).unwrap();
            fs::create_dir(folder.path().join("a")).unwrap();
            let (files, withdrawn) = (names.map(String::from), BTreeSet::new());
            for name in &files {
                fs::write(new.join(name), name).unwrap();
            }
            let changes = Changes::find(folder.path(), &new, &files, &withdrawn).unwrap();

            let cause = apply(&changes, folder.path(), &mut scratch).unwrap();

            assert_eq!(cause.is_none(), is_one_step, "{cause:?}");
            for name in names {
                assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), name);
            }
        }
    }

    #[test]
    fn what_a_tuner_writes_into_the_stand_in_reaches_the_real_folder() {
        let area = tempfile::tempdir().unwrap();
        let [real, aside] = ["real", STAND_IN].map(|name| area.path().join(name));
        fs::create_dir(&real).unwrap();
        fs::write(real.join("temporary"), "").unwrap();
        let changes = Changes {
            new: area.path(),
            list: Vec::new(),
        };
        let stand_in = StandIn::make(&changes, &real, &aside, |name| aside.join(name)).unwrap();
        fs::remove_file(real.join("temporary")).unwrap();
        fs::create_dir(aside.join("kernel")).unwrap();
        fs::write(aside.join("kernel/binary"), "compiled").unwrap();

        stand_in.hand_over(&aside, &real).unwrap();

        assert_eq!(fs::read(real.join("kernel/binary")).unwrap(), b"compiled");
        assert!(!real.join("temporary").exists());
    }
}
