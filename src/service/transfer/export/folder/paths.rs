//! The paths that a folder's files have taken. Only hashes are kept.

use std::collections::{HashMap, HashSet, hash_map::Entry};

use crate::{
    model::{Device, Digest, Record, RecordId, memory::table_bytes},
    service::{Error, Result},
    tuners::{SideFile, layout},
};

type PathHash = [u8; 16];

#[derive(Default)]
pub struct Paths {
    owners: HashMap<PathHash, Owner>,
    in_lower_case: HashSet<u64>,
    /// The first path that differs from an earlier one only in letter case.
    first_lookalike: Option<String>,
}

/// What has a path.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Folder,
    /// With a hash of its text.
    SideFile(PathHash),
    /// With the file's first record, and a hash of that record's device.
    Records {
        first: RecordId,
        device: u64,
    },
}

impl Owner {
    pub fn of(first: &Record) -> Self {
        let device = first.device.as_ref().map_or("", Device::folded);
        Self::Records {
            first: first.id,
            device: Digest::new("device").field(device).finish_u64(),
        }
    }
}

impl Paths {
    pub fn bytes(&self) -> usize {
        table_bytes::<(PathHash, Owner)>(self.owners.capacity())
            + table_bytes::<u64>(self.in_lower_case.capacity())
    }

    pub fn is_taken(&self, path: &str) -> bool {
        self.owners.contains_key(&hash_of(path))
    }

    /// Takes the path for a file of records, and says whether it was free.
    ///
    /// A path that is not free is an error, unless the file `may_give_way` to one of its device.
    pub fn claim(&mut self, path: &str, owner: Owner, may_give_way: bool) -> Result<bool> {
        let Some(earlier) = self.insert(path, owner)? else {
            return Ok(true);
        };
        let (
            Owner::Records { first, device },
            Owner::Records {
                first: other,
                device: other_device,
            },
        ) = (earlier, owner)
        else {
            return Err(clash(path));
        };
        let flags = if device != other_device {
            "--device"
        } else if may_give_way {
            return Ok(false);
        } else {
            "--toolchain, --code or --source"
        };
        Err(Error::Precondition(format!(
            "records {first} and {other} need different files, and both would be {path:?}; \
             choose one with {flags}"
        )))
    }

    /// Takes a side file's path, and says whether it was free. The same file may come again.
    pub fn claim_side_file(&mut self, file: &SideFile) -> Result<bool> {
        let owner = Owner::SideFile(hash_of(&file.text));
        match self.insert(&file.path, owner)? {
            Some(earlier) if earlier != owner => Err(clash(&file.path)),
            earlier => Ok(earlier.is_none()),
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.first_lookalike.as_ref().map(|path| {
            format!(
                "{path:?} differs from another file's path only in letter case, so the folder \
                 cannot be copied to a file system that ignores case"
            )
        })
    }

    /// Takes a path and the folders above it. If it has an owner already, it gives that one.
    fn insert(&mut self, path: &str, owner: Owner) -> Result<Option<Owner>> {
        layout::check_inside(path).map_err(Error::Precondition)?;
        for (end, _) in path.match_indices('/') {
            let folder = &path[..end];
            if *self.owners.entry(hash_of(folder)).or_insert(Owner::Folder) != Owner::Folder {
                return Err(clash(folder));
            }
        }
        match self.owners.entry(hash_of(path)) {
            Entry::Occupied(earlier) => return Ok(Some(*earlier.get())),
            Entry::Vacant(free) => free.insert(owner),
        };
        let in_lower_case = Digest::new("path").field(path.to_lowercase());
        if !self.in_lower_case.insert(in_lower_case.finish_u64()) {
            self.first_lookalike.get_or_insert_with(|| path.to_owned());
        }
        Ok(None)
    }
}

fn hash_of(text: &str) -> PathHash {
    Digest::new("path").field(text).finish()
}

fn clash(path: &str) -> Error {
    Error::Precondition(format!(
        "two different things would both be written as {path:?}; choose fewer records"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(paths: &mut Paths, path: &str, text: &str) -> Result<bool> {
        let (path, text) = (path.to_owned(), text.to_owned());
        paths.claim_side_file(&SideFile { path, text })
    }

    #[test]
    fn a_path_has_one_content_and_is_a_file_or_a_folder() {
        let paths = &mut Paths::default();
        assert!(claim(paths, "a/b", "one").unwrap());
        assert!(claim(paths, "a/c", "one").unwrap());
        assert!(!claim(paths, "a/b", "one").unwrap());
        for path in ["a/b", "a", "a/b/c"] {
            assert!(claim(paths, path, "two").is_err(), "{path}");
        }
        assert_eq!(paths.warning(), None);

        assert!(claim(paths, "A/b", "two").unwrap());
        assert!(paths.warning().unwrap().contains("\"A/b\""));
    }

    #[test]
    fn a_path_that_could_leave_the_folder_is_refused() {
        let long = "x".repeat(256);
        for path in [
            "",
            "/a",
            "a/",
            "a//b",
            "..",
            "a/../../b",
            "./a",
            "a\nb",
            "a\0",
            &long,
        ] {
            assert!(claim(&mut Paths::default(), path, "").is_err(), "{path:?}");
        }
    }
}
