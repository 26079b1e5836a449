//! Where a command works: on a server, or on a database with the service in this process.

use std::{path::PathBuf, sync::OnceLock};

use clap::{ArgMatches, error::ErrorKind, parser::ValueSource};

use crate::{
    client::{Client, Credentials},
    grpc,
    model::Secret,
    service::{DEFAULT_CACHE_MIB, Service},
    store::{Location, OpenMode, Store},
};

pub const USUAL_ADDRESS: &str = "127.0.0.1:50051";

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Backend {
    /// Work on this server instead of a database; with several, comma-separated, on any that answers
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
    #[arg(skip)]
    service: OnceLock<Service>,
}

impl Backend {
    /// A flag beats the other one's variable; both flags together are a mistake.
    pub fn prefer_flags(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let typed = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
        if typed("server") && (typed("db") || matches.subcommand_name() == Some("serve")) {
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
        self.server
            .take_if(|server| typed("db") || server.is_empty());
        Ok(())
    }

    /// For a command that works on servers only.
    pub fn servers(&self) -> &str {
        self.server.as_deref().unwrap_or(USUAL_ADDRESS)
    }

    /// For a command that works on a database only.
    pub fn database(&self) -> anyhow::Result<&Location> {
        anyhow::ensure!(
            self.server.is_none(),
            "this works on the database itself, not through a server; give --db"
        );
        Ok(&self.db)
    }

    pub fn credentials(&self) -> Credentials {
        let identity = self.client_cert.clone().zip(self.client_key.clone());
        Credentials {
            token: self.token.clone(),
            ca_certificate: self.ca_cert.clone(),
            identity,
        }
    }

    /// For commands that need something to be stored already. It never creates a database.
    pub async fn existing(&self) -> anyhow::Result<Client> {
        self.client(OpenMode::Existing).await
    }

    pub async fn existing_or_new(&self) -> anyhow::Result<Client> {
        self.client(OpenMode::Create).await
    }

    /// Starts the service on the database. [`Self::close`] stops it.
    pub async fn service(&self, mode: OpenMode, cache_mib: u64) -> anyhow::Result<&Service> {
        if let Some(service) = self.service.get() {
            return Ok(service);
        }
        let service = Service::start(Store::open(&self.db, mode).await?, cache_mib).await?;
        tracing::info!(database = %self.db, "opened");
        Ok(self.service.get_or_init(|| service))
    }

    pub async fn close(&self) {
        if let Some(service) = self.service.get() {
            service.stop().await;
        }
    }

    async fn client(&self, mode: OpenMode) -> anyhow::Result<Client> {
        Ok(match &self.server {
            Some(addresses) => Client::connect(addresses, &self.credentials()).await?,
            None => Client::in_process(grpc::routes(self.service(mode, DEFAULT_CACHE_MIB).await?)),
        })
    }
}
