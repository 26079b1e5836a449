//! Where a command works: on a server, or on a database with the service in this process.
//!
//! Either way the command gets a [`Client`], and need not know which it is.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{ArgMatches, error::ErrorKind, parser::ValueSource};
use tempfile::TempDir;
use tokio::sync::SetOnce;

use super::output;
use crate::{
    client::{Client, Credentials},
    grpc,
    model::Secret,
    service::{DEFAULT_CACHE_MIB, Service},
    store::{Location, OpenMode, Schema, Store},
};

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Backend {
    /// Work on this server instead of a database; with several, comma-separated, on any that
    /// answers
    #[arg(long, global = true, env = "TUNEDB_SERVER", value_name = "ADDR")]
    server: Option<String>,
    /// A SQLite file or a postgres:// URL; a server may be using it
    #[arg(
        long,
        global = true,
        env = "TUNEDB_DB",
        hide_env_values = true,
        default_value = "tunedb.sqlite",
        value_name = "PATH_OR_URL"
    )]
    db: Location,
    /// The token, for a server that asks for one; other users can see a flag, but not the variable
    #[arg(long, global = true, env = "TUNEDB_TOKEN", hide_env_values = true)]
    token: Option<Secret>,
    /// Use TLS, and trust this authority (PEM) instead of the system's
    #[arg(long, global = true, env = "TUNEDB_CA_CERT", value_name = "PATH")]
    ca_cert: Option<PathBuf>,
    /// Use TLS, and show the server this certificate (PEM)
    #[arg(long, global = true, env = "TUNEDB_CLIENT_CERT", value_name = "PATH")]
    client_cert: Option<PathBuf>,
    /// That certificate's private key (PEM)
    #[arg(long, global = true, env = "TUNEDB_CLIENT_KEY", value_name = "PATH")]
    client_key: Option<PathBuf>,
    /// The flag that chose the server or the file, if it was typed, as a shell reads it.
    #[arg(skip)]
    typed_flag: Option<String>,
    #[arg(skip)]
    service: SetOnce<Service>,
    #[arg(skip)]
    is_serve: bool,
    /// Whether neither `--db` nor its variable was given.
    #[arg(skip)]
    is_default_database: bool,
    /// The folder of a database that is deleted when the command ends.
    #[arg(skip)]
    temporary_folder: Option<TempDir>,
}

impl Backend {
    /// Decides between `--server` and `--db`, and refuses flags that do not go together.
    ///
    /// A `--db` that was typed beats `TUNEDB_SERVER`. Typing both flags is a mistake.
    pub fn resolve_flags(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let was_typed = |flag| matches.value_source(flag) == Some(ValueSource::CommandLine);
        self.is_serve = matches.subcommand_name() == Some("serve");
        self.is_default_database = matches.value_source("db") == Some(ValueSource::DefaultValue);
        if was_typed("server") && (was_typed("db") || self.is_serve) {
            return Err(clap::Error::raw(
                ErrorKind::ArgumentConflict,
                "--server cannot go with --db or with `serve`",
            ));
        }
        if self.client_cert.is_some() != self.client_key.is_some() {
            return Err(clap::Error::raw(
                ErrorKind::MissingRequiredArgument,
                "--client-cert and --client-key go together",
            ));
        }
        if was_typed("db") || self.server.as_deref() == Some("") {
            self.server = None;
        }
        // A URL may hold a password, so it is never shown.
        let typed = match (&self.server, &self.db) {
            (Some(server), _) if was_typed("server") => Some(("server", server.clone())),
            (None, Location::File(_)) if was_typed("db") => Some(("db", self.db.to_string())),
            _ => None,
        };
        self.typed_flag = typed
            .and_then(|(flag, value)| Some(format!("--{flag}={}", shlex::try_quote(&value).ok()?)));
        Ok(())
    }

    /// Uses a temporary database, unless the user has named one.
    pub fn replace_default_database(&mut self) -> anyhow::Result<()> {
        if self.is_default_database {
            let folder =
                TempDir::with_prefix("tunedb-").context("cannot make a temporary database")?;
            self.db = Location::File(folder.path().join("temporary.sqlite"));
            self.temporary_folder = Some(folder);
        }
        Ok(())
    }

    /// What a command that is shown to the user needs, to work where this one does.
    pub fn typed_flag(&self) -> Option<String> {
        self.typed_flag.clone()
    }

    /// The comma-separated addresses, for a command that works only on servers.
    pub fn servers(&self) -> Option<&str> {
        self.server.as_deref()
    }

    /// The database that `serve` opens, whatever `TUNEDB_SERVER` says.
    pub fn own_database(&self) -> &Location {
        &self.db
    }

    /// The database, for a command that cannot work through a server.
    pub fn database(&self) -> anyhow::Result<&Location> {
        ensure!(
            self.server.is_none(),
            "this works on the database itself, not through a server; give --db"
        );
        Ok(&self.db)
    }

    pub fn credentials(&self) -> Credentials {
        Credentials {
            token: self.token.clone(),
            ca_certificate: self.ca_cert.clone(),
            identity: self.client_cert.clone().zip(self.client_key.clone()),
        }
    }

    /// Connects to the server or opens the database. A missing database is an error.
    pub async fn connect(&self) -> anyhow::Result<Client> {
        self.client(OpenMode::Existing).await
    }

    /// Connects to the server or opens the database, which is created if it is missing.
    pub async fn connect_or_create(&self) -> anyhow::Result<Client> {
        self.client(OpenMode::Create).await
    }

    /// As [`Self::connect`], but an older database is not upgraded. Only a backup can work so.
    pub async fn connect_without_upgrade(&self) -> anyhow::Result<Client> {
        self.client(OpenMode::AsItIs).await
    }

    /// Starts the service on the database, unless it is running. [`Self::close`] stops it.
    pub async fn service(&self, mode: OpenMode, cache_mib: u64) -> anyhow::Result<&Service> {
        if let Some(service) = self.service.get() {
            return Ok(service);
        }
        let store = Store::open(&self.db, mode).await?;
        if let Schema::Upgraded { from, to } = store.schema() {
            output::note(format_args!(
                "upgraded {} from schema version {from} to {to}; older releases cannot open it",
                self.db
            ));
        }
        if let Some(caution) = store.caution() {
            output::warning(caution);
        }
        let service = Service::start(store, cache_mib).await?;
        tracing::info!(database = %self.db, "opened");
        self.service.set(service).ok();
        Ok(self.service.wait().await)
    }

    /// Ends if the database that this process has open is upgraded by a newer build, or replaced.
    pub async fn database_unusable(&self) -> anyhow::Error {
        let health = &self.service.wait().await.health;
        tokio::select! {
            error = health.database_upgraded() => error.into(),
            // A server stays, to answer lookups and to say what is wrong.
            error = health.database_replaced(), if !self.is_serve => error.into(),
        }
    }

    pub async fn close(&self) {
        if let Some(service) = self.service.get() {
            service.stop().await;
        }
    }

    async fn client(&self, mode: OpenMode) -> anyhow::Result<Client> {
        if let Some(addresses) = &self.server {
            return Client::connect(addresses, &self.credentials()).await;
        }
        let service = self.service(mode, DEFAULT_CACHE_MIB).await?;
        Ok(Client::in_process(grpc::routes(service)))
    }
}
