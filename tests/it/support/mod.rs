//! Runs the real binary: as commands on a fresh database, and as a server on loopback.

mod files;
mod http;
mod messages;
mod postgres;
mod server;
mod tables;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

pub use self::{files::*, http::*, messages::*, postgres::*, server::*};

/// The binary, cut off from the developer's own settings.
pub fn tunedb() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tunedb"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("TUNEDB_")) {
        command.env_remove(name);
    }
    command
}

/// A file under `tests/data`.
pub fn data(path: &str) -> String {
    text(&repo("tests/data").join(path))
}

pub fn text(path: &Path) -> String {
    path.to_str().unwrap().into()
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command, stdin: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(stdin).ok());
            child.wait_with_output().unwrap()
        });
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    #[track_caller]
    pub fn one(&self) -> Value {
        let mut lines = self.lines();
        assert_eq!(lines.len(), 1, "not one JSON line: {self:?}");
        lines.remove(0)
    }
}

/// A database that does not exist yet, and a folder that commands run in.
pub struct Db {
    pub location: String,
    folder: TempDir,
}

impl Db {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            location: text(&folder.path().join("tunedb.sqlite")),
            folder,
        }
    }

    /// One on SQLite, and one on PostgreSQL if there is a server.
    pub async fn on_both_engines() -> Vec<Self> {
        let mut databases = vec![Self::new()];
        if let Some(location) = fresh_postgres().await {
            databases.push(Self {
                location,
                ..Self::new()
            });
        }
        databases
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file in the folder, and gives its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        text(&path)
    }

    /// Writes a file under a new name. To import a rewritten file takes one more revision.
    pub fn write_new(&self, contents: impl AsRef<[u8]>) -> String {
        let mut names = (1..).map(|number| format!("file-{number}.jsonl"));
        let name = names.find(|name| !self.path(name).exists());
        self.write(&name.unwrap(), contents)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = tunedb();
        command
            .current_dir(self.folder.path())
            .env("TUNEDB_DB", &self.location)
            .args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args), b"")
    }

    /// Runs a command with `--json`, whatever its exit status.
    pub fn json(&self, args: &[&str]) -> Ran {
        Ran::of(self.command(args).arg("--json"), b"")
    }

    /// Imports, expects nothing to be refused, and gives the report.
    #[track_caller]
    pub fn import(&self, args: &[&str]) -> Value {
        self.json(&[&["import"], args].concat()).exits(0).one()
    }

    /// The answers of `best --batch`, one for each query.
    pub fn best_of(&self, queries: &[Value], flags: &[&str]) -> Vec<Value> {
        let batch: String = queries.iter().map(|query| format!("{query}\n")).collect();
        let mut command = self.command(&["best", "--batch", "-", "--json"]);
        let ran = Ran::of(command.args(flags), batch.as_bytes());
        assert_eq!(ran.stderr, "");
        let answers = ran.lines();
        assert_eq!(answers.len(), queries.len());
        answers
    }

    pub async fn serve(&self, flags: &[&str]) -> Server {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        Server::start(command.args(flags)).await
    }
}
