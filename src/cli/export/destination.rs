//! Where an export is written. [`layout`] chooses the files, and this opens and replaces them.
//!
//! No file is replaced before the export has arrived in full.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail};

use crate::{
    cli::atomic::{AtomicFile, folder_of},
    tuners::{FormatRef, layout},
    wire::pb,
};

pub enum Destination {
    Stdout,
    File(AtomicFile),
    Pair {
        data: AtomicFile,
        companion: AtomicFile,
    },
    /// The one file that a server sends if it is too old to fill a folder. It waits in memory,
    /// because its name is known only at its end.
    InFolder {
        folder: PathBuf,
        bytes: Vec<u8>,
    },
}

impl Destination {
    /// With no path it is standard output.
    pub fn open(path: Option<&Path>, format: FormatRef) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::Stdout);
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // The only path that a format refuses is a folder.
        let Ok(choice) = layout::export_choice(format, &name, is_folder(path)) else {
            bail!("{} is a folder; name the file to write", path.display());
        };
        let folder = if choice.inside {
            path.to_owned()
        } else {
            folder_of(path)
        };
        Ok(match (choice.data, choice.companion) {
            (Some(data), Some(companion)) => Self::Pair {
                data: create_with_folders(&folder.join(data))?,
                companion: AtomicFile::create(&folder.join(companion))?,
            },
            (Some(_), None) => Self::File(AtomicFile::create(path)?),
            (None, _) => Self::InFolder {
                folder,
                bytes: Vec::new(),
            },
        })
    }

    pub fn write(&mut self, piece: &pb::ExportLogResponse) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().write_all(&piece.data),
            Self::File(file) => file.write_all(&piece.data),
            Self::Pair { data, companion } => {
                data.write_all(&piece.data)?;
                companion.write_all(&piece.companion)
            }
            Self::InFolder { bytes, .. } => bytes.write_all(&piece.data),
        }
    }

    /// Puts the files in place. If the server's `file_name` chose the path, it gives that path.
    pub fn commit(self, file_name: &str) -> Result<Option<PathBuf>> {
        match self {
            Self::Stdout => io::stdout().flush()?,
            Self::File(file) => file.commit()?,
            Self::Pair { data, companion } => {
                // The records refer to the companion, so it goes first.
                companion.commit()?;
                data.commit()?;
            }
            Self::InFolder { folder, bytes } => {
                layout::check_inside(file_name).map_err(|cause| anyhow!(cause))?;
                let path = folder.join(file_name);
                let mut file = create_with_folders(&path)?;
                file.write_all(&bytes)?;
                file.commit()?;
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}

/// A path that ends in a slash is one, even if it does not exist.
pub fn is_folder(path: &Path) -> bool {
    path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

fn create_with_folders(path: &Path) -> Result<AtomicFile> {
    let folder = folder_of(path);
    fs::create_dir_all(&folder)
        .with_context(|| format!("cannot create the folder {}", folder.display()))?;
    AtomicFile::create(path)
}
