//! Finds the Python that this binary's wheel was installed for.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Context;

/// A script that the wheel puts beside the binary. Installers write their Python in its first line.
const MARKER: &str = "tunedb-python";

pub struct Installation {
    pub binary: PathBuf,
    /// A path, or a name to look for on `PATH`.
    pub python: PathBuf,
    /// The folder of a `pip install --target`, which Python does not search by itself.
    target_folder: Option<PathBuf>,
}

impl Installation {
    pub fn of_this_binary() -> anyhow::Result<Self> {
        // pipx and `uv tool` put only a link on PATH.
        let binary = env::current_exe()
            .and_then(fs::canonicalize)
            .context("cannot find this program's own file")?;
        let prefix = binary.ancestors().nth(2).unwrap_or(Path::new("/"));
        let marker = binary.with_file_name(MARKER);

        // A virtual environment comes first, since its marker is out of date once it is copied.
        let python = if prefix.join("pyvenv.cfg").is_file() {
            binary.with_file_name("python")
        } else {
            python_named_by(&marker).unwrap_or_else(|| "python3".into())
        };
        let is_target = marker.is_file() && prefix.join("tunedb/__main__.py").is_file();
        Ok(Self {
            python,
            target_folder: is_target.then(|| prefix.to_owned()),
            binary,
        })
    }

    /// What `PYTHONPATH` must become for the package to be found, if it must change.
    pub fn python_path(&self, current: Option<OsString>) -> Option<OsString> {
        let folder = self.target_folder.as_ref()?;
        // An empty entry would stand for the working folder.
        let current = current.filter(|path| !path.is_empty());
        let mut folders: Vec<PathBuf> = current.iter().flat_map(env::split_paths).collect();
        if folders.contains(folder) {
            return None;
        }
        folders.push(folder.clone());
        env::join_paths(folders).ok()
    }
}

/// The interpreter in the script's first line, if it is on this machine.
fn python_named_by(script: &Path) -> Option<PathBuf> {
    let text = fs::read(script).ok()?;
    let first_line = text.split(|&byte| byte == b'\n').next()?;
    let python = Path::new(OsStr::from_bytes(first_line.strip_prefix(b"#!")?));
    // For a path that the kernel could not take there, uv writes a shell script.
    let is_usable = python.is_absolute() && python != Path::new("/bin/sh") && python.is_file();
    is_usable.then(|| python.to_owned())
}
