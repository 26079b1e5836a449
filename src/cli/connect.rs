//! Where a command works: on a server, or on a database with the service in this process.

use std::sync::OnceLock;

use clap::{ArgMatches, error::ErrorKind, parser::ValueSource};

use crate::{
    client::Client,
    grpc,
    service::{DEFAULT_CACHE_MIB, Service},
    store::{Location, OpenMode, Store},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Backend {
    /// Work on this server instead of a database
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
    #[arg(skip)]
    service: OnceLock<Service>,
}

impl Backend {
    /// A flag beats the other one's variable; both flags together are a mistake.
    pub fn prefer_flags(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let typed = |name| matches.value_source(name) == Some(ValueSource::CommandLine);
        if typed("server") && (typed("db") || matches.subcommand_name() == Some("serve")) {
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, "--server cannot go with --db or with `serve`"));
        }
        self.server.take_if(|server| typed("db") || server.is_empty());
        Ok(())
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
            Some(address) => Client::connect(address).await?,
            None => Client::in_process(grpc::routes(self.service(mode, DEFAULT_CACHE_MIB).await?)),
        })
    }
}
