//! One filled database with its server, and the clients that call it.

use std::{cell::Cell, time::Duration};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::{task::spawn_blocking, time::sleep};
use tonic::{
    Request, Status,
    metadata::{Ascii, MetadataValue},
    service::{Interceptor, interceptor::InterceptedService},
    transport::{Channel, Endpoint},
};

use super::{
    content::Trial,
    fill::{self, Stored},
    sizes::Sizes,
    storage::Storage,
    watchers::Watchers,
};
use crate::{
    process::{Server, run, tunedb},
    v1::{
        admin_service_client::AdminServiceClient, catalog_service_client::CatalogServiceClient,
        fleet_service_client::FleetServiceClient, learning_service_client::LearningServiceClient,
        record_service_client::RecordServiceClient, suite_service_client::SuiteServiceClient,
    },
};

/// Higher than the number of any trial that a database is filled with.
const FIRST_FRESH_NUMBER: usize = 1_000_000;
const REST_POLL: Duration = Duration::from_millis(1);
/// A server that is still busy after this many polls is not waited for.
const REST_POLLS: usize = 1000;

#[derive(Clone, Copy)]
pub enum Cache {
    On,
    Off,
}

pub struct Database {
    /// Its axis, or "usual".
    pub name: &'static str,
    pub sizes: Sizes,
    pub stored: Stored,
    pub api: Api,
    pub watchers: Watchers,
    pub secret: String,
    pub server: Server,
    /// That of the servers that have been stopped.
    earlier_peak_mb: f64,
    next_number: Cell<usize>,
    /// The last field, so that it is dropped after the server.
    storage: Storage,
}

impl Database {
    pub async fn filled(name: &'static str, sizes: Sizes, storage: Storage) -> Result<Self> {
        let secret = admin_secret(&storage)?;
        let server = Server::start(storage.location(), &[])?;
        let api = Api::connect(&server, &secret).await?;
        let stored = fill::everything(&api, &sizes).await?;
        storage.vacuum()?;
        Ok(Self {
            name,
            sizes,
            stored,
            api,
            watchers: Watchers::default(),
            secret,
            server,
            earlier_peak_mb: 0.0,
            next_number: Cell::new(FIRST_FRESH_NUMBER),
            storage,
        })
    }

    /// Puts a new server in the place of the old one, and opens the watches on it.
    pub async fn restart_server(&mut self, cache: Cache) -> Result<()> {
        let flags: &[&str] = match cache {
            Cache::On => &[],
            Cache::Off => &["--cache-mib", "0"],
        };
        self.earlier_peak_mb = self.peak_mb();
        let server = Server::start(self.storage.location(), flags)?;
        self.api = Api::connect(&server, &self.secret).await?;
        self.watchers = Watchers::open(&server, &self.secret, self.sizes.watchers).await?;
        stop(std::mem::replace(&mut self.server, server)).await
    }

    pub async fn close(self) -> Result<()> {
        drop(self.watchers);
        stop(self.server).await
    }

    /// The most memory that any of its servers has had, also while it was filled.
    pub fn peak_mb(&self) -> f64 {
        self.earlier_peak_mb.max(self.server.peak_mb())
    }

    /// Waits for the work that follows a write, such as telling the watchers. Otherwise it would
    /// take a core from the next database's turn.
    pub async fn come_to_rest(&self) {
        for _ in 0..REST_POLLS {
            sleep(REST_POLL).await;
            if !self.server.is_busy() {
                return;
            }
        }
    }

    /// A number that is higher at each call, for names and timestamps that have to be new.
    pub fn fresh_number(&self) -> usize {
        self.next_number.replace(self.next_number.get() + 1)
    }

    /// The line of a trial that is later than all before it.
    pub fn fresh_line(&self, trial: Trial, source: usize) -> String {
        let number = self.fresh_number();
        trial.line(number, trial.cost(number), source)
    }
}

/// A server waits for its clients to hang up, so they have to go on running meanwhile.
async fn stop(server: Server) -> Result<()> {
    Ok(spawn_blocking(|| drop(server)).await?)
}

/// Every call has a token, as on a team's server.
fn admin_secret(storage: &Storage) -> Result<String> {
    let flags = ["create", "--role", "admin", "--json"];
    let ran = run(tunedb("token", storage.location()).args(flags))?;
    let token: Value = serde_json::from_str(&ran.stdout)?;
    Ok(token["secret"].as_str().context("no secret")?.into())
}

#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let metadata = request.metadata_mut();
        metadata.insert("authorization", self.0.clone());
        Ok(request)
    }
}

type Connection = InterceptedService<Channel, Bearer>;

/// One connection to a server.
pub struct Api(Connection);

impl Api {
    pub async fn connect(server: &Server, secret: &str) -> Result<Self> {
        let endpoint = Endpoint::from_shared(format!("http://{}", server.address))?;
        let bearer = Bearer(format!("Bearer {secret}").parse()?);
        let channel = endpoint.connect().await?;
        Ok(Self(InterceptedService::new(channel, bearer)))
    }

    pub fn records(&self) -> RecordServiceClient<Connection> {
        RecordServiceClient::new(self.0.clone())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Connection> {
        CatalogServiceClient::new(self.0.clone())
    }

    pub fn learning(&self) -> LearningServiceClient<Connection> {
        LearningServiceClient::new(self.0.clone())
    }

    pub fn suites(&self) -> SuiteServiceClient<Connection> {
        SuiteServiceClient::new(self.0.clone())
    }

    pub fn fleet(&self) -> FleetServiceClient<Connection> {
        FleetServiceClient::new(self.0.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Connection> {
        AdminServiceClient::new(self.0.clone())
    }
}
