//! What an export changes in a folder that exists, and how to do that one file at a time.

use std::{
    collections::BTreeSet,
    fs::{self, Metadata},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use crate::cli::atomic::cannot_write;

pub struct Changes<'a> {
    /// The folder that has the export's files.
    pub new: &'a Path,
    pub list: Vec<Change<'a>>,
}

pub struct Change<'a> {
    /// The file's path in the folder.
    pub name: &'a str,
    pub is_removal: bool,
}

/// A step that was taken, as it is undone.
enum Step {
    MadeFolder(PathBuf),
    MadeFile(PathBuf),
    Replaced { path: PathBuf, backup: PathBuf },
}

impl<'a> Changes<'a> {
    /// A file that is already as it should be is no change.
    pub fn find(
        folder: &Path,
        new: &'a Path,
        files: &'a [String],
        withdrawn: &'a BTreeSet<String>,
    ) -> Result<Self> {
        let mut list = Vec::new();
        for name in files {
            let (old, staged) = (folder.join(name), new.join(name));
            if let Some(metadata) = old_file(folder, name)?.filter(Metadata::is_file) {
                if has_same_bytes(&old, &metadata, &staged).unwrap_or(false) {
                    continue;
                }
                fs::set_permissions(staged, metadata.permissions())?;
            }
            let is_removal = false;
            list.push(Change { name, is_removal });
        }
        for name in withdrawn {
            if old_file(folder, name)?.is_some() {
                let is_removal = true;
                list.push(Change { name, is_removal });
            }
        }
        Ok(Self { new, list })
    }

    pub fn written(&self) -> impl Iterator<Item = &'a str> + Clone {
        let written = self.list.iter().filter(|change| !change.is_removal);
        written.map(|change| change.name)
    }

    pub fn removed(&self) -> impl Iterator<Item = &'a str> {
        let removed = self.list.iter().filter(|change| change.is_removal);
        removed.map(|change| change.name)
    }

    /// Moves the files into place, each in one step. After an error all is as it was.
    ///
    /// `place_of` gives the path that a file's name stands for.
    pub fn make(&self, place_of: impl Fn(&str) -> PathBuf, backups: &Path) -> Result<()> {
        fs::create_dir(backups)?;
        let mut steps = Vec::new();
        for (number, change) in self.list.iter().enumerate() {
            let backup = backups.join(number.to_string());
            if let Err(error) = self.make_one(change, place_of(change.name), backup, &mut steps) {
                steps.into_iter().rev().for_each(Step::undo);
                return Err(error).with_context(|| cannot_write(change.name.as_ref()));
            }
        }
        Ok(())
    }

    fn make_one(
        &self,
        change: &Change,
        path: PathBuf,
        backup: PathBuf,
        steps: &mut Vec<Step>,
    ) -> io::Result<()> {
        let above = path.ancestors().skip(1);
        let missing: Vec<&Path> = above.take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs::create_dir(folder)?;
            steps.push(Step::MadeFolder(folder.to_owned()));
        }

        let was_there = path.symlink_metadata().is_ok();
        if was_there && fs::hard_link(&path, &backup).is_err() {
            fs::copy(&path, &backup)?;
        }
        if change.is_removal {
            fs::remove_file(&path)?;
        } else {
            fs::rename(self.new.join(change.name), &path)?;
        }
        steps.push(if was_there {
            Step::Replaced { path, backup }
        } else {
            Step::MadeFile(path)
        });
        Ok(())
    }
}

impl Step {
    fn undo(self) {
        let undone = match self {
            Self::MadeFolder(path) => fs::remove_dir(path),
            Self::MadeFile(path) => fs::remove_file(path),
            Self::Replaced { path, backup } => fs::rename(backup, path),
        };
        // The error that led here is the one to report.
        undone.ok();
    }
}

/// What the folder has under a file's name. It refuses a way there that could lead elsewhere.
fn old_file(folder: &Path, name: &str) -> Result<Option<Metadata>> {
    for (end, _) in name.match_indices('/') {
        let way = &name[..end];
        let Some(metadata) = metadata_of(&folder.join(way))? else {
            return Ok(None);
        };
        ensure!(
            !metadata.is_symlink(),
            "{way} is a link, so {name} is not inside the folder"
        );
        ensure!(metadata.is_dir(), "{way} is not a folder");
    }
    let metadata = metadata_of(&folder.join(name))?;
    let is_folder = metadata.as_ref().is_some_and(Metadata::is_dir);
    ensure!(!is_folder, "{name} is a folder");
    Ok(metadata)
}

fn metadata_of(path: &Path) -> io::Result<Option<Metadata>> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

fn has_same_bytes(old: &Path, of_old: &Metadata, new: &Path) -> io::Result<bool> {
    Ok(of_old.len() == new.metadata()?.len() && fs::read(old)? == fs::read(new)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_takes_back_the_changes_before_it() {
        let area = tempfile::tempdir().unwrap();
        let [folder, new] = ["folder", "new"].map(|name| area.path().join(name));
        fs::create_dir_all(&folder).unwrap();
        fs::create_dir_all(new.join("deep")).unwrap();
        fs::write(folder.join("a"), "old").unwrap();
        fs::write(new.join("a"), "new").unwrap();
        fs::write(new.join("deep/b"), "new").unwrap();
        let files = ["a", "deep/b", "lost"].map(String::from);
        let withdrawn = BTreeSet::new();
        let changes = Changes::find(&folder, &new, &files, &withdrawn).unwrap();

        let made = changes.make(|name| folder.join(name), &area.path().join("backups"));

        assert_eq!(made.unwrap_err().to_string(), "cannot write lost");
        assert_eq!(fs::read_to_string(folder.join("a")).unwrap(), "old");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    }
}
