//! A PostgreSQL server that no other test uses, so that it can be stopped.

use std::{
    fs::{self, Permissions},
    io::{BufRead, BufReader},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use sqlx::{Connection, PgConnection};

use crate::support::{Ran, fresh_postgres, repo};

/// The server is removed when this is dropped.
pub struct OwnPostgres {
    pub url: String,
    script: Child,
    bin_folder: PathBuf,
    data_folder: PathBuf,
}

impl OwnPostgres {
    pub async fn start() -> Option<Self> {
        // Where the tests have no shared server, PostgreSQL may not be installed.
        fresh_postgres().await?;
        // The script keeps its server for as long as `cat` waits for input.
        let mut script = Command::new(repo("scripts/with-postgres"))
            .args(["sh", "-c", "echo $TUNEDB_TEST_POSTGRES; cat"])
            .env_remove("TUNEDB_TEST_POSTGRES")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap()).lines();
        let server_url = lines.next().unwrap().unwrap();
        let url = format!("{server_url}/postgres");

        let folders = "SELECT setting, current_setting('data_directory')
                       FROM pg_config WHERE name = 'BINDIR'";
        let mut connection = PgConnection::connect(&url).await.unwrap();
        let (bin_folder, data_folder): (String, String) = sqlx::query_as(folders)
            .fetch_one(&mut connection)
            .await
            .unwrap();
        Some(Self {
            url,
            script,
            bin_folder: bin_folder.into(),
            data_folder: data_folder.into(),
        })
    }

    /// Puts a file in the data folder, which only the server can read.
    pub fn add_file(&self, name: &str, contents: &str) {
        let path = self.data_folder.join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        let owner = self.data_folder.metadata().unwrap().uid();
        chown(&path, Some(owner), None).unwrap();
    }

    /// Runs `pg_ctl` as the owner of the data, and waits until it has had its effect.
    pub fn pg_ctl(&self, args: &[&str]) {
        let owner = self.data_folder.metadata().unwrap().uid();
        let mut command = Command::new(self.bin_folder.join("pg_ctl"));
        command
            .args(args)
            .args(["-w", "-D", ".", "-l", "../log"])
            .current_dir(&self.data_folder)
            .uid(owner);
        Ran::of(&mut command, b"").exits(0);
    }
}

impl Drop for OwnPostgres {
    fn drop(&mut self) {
        // Waiting closes the script's input, which ends it.
        self.script.wait().ok();
    }
}
