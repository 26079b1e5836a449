//! `tunedb serve`: runs a server until a signal stops it.
//!
//! The first line on stdout is `listening on ADDR`, and it comes only once calls can be answered.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{bail, ensure};
use clap::builder::BoolishValueParser;
use rustix::process::Signal;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::{Backend, Exit, backend::DEFAULT_ADDRESS, import, logs::LogFormat, output, samples};
use crate::{
    client::Client,
    grpc,
    server::{Server, Tls, stop_on_signal},
    service::DEFAULT_CACHE_MIB,
    store::OpenMode,
    wire::pb,
};

/// Serve the gRPC API, and over HTTP the dashboard and metrics
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb serve --example
  tunedb serve --import logs/
  tunedb serve --db /var/lib/tunedb/tunedb.sqlite --listen 127.0.0.1:0
  tunedb serve --db postgres://tunedb@db/tunedb --listen 0.0.0.0:50051 \
--tls-cert cert.pem --tls-key key.pem

It prints `listening on ADDR` when it is ready, and stops cleanly on SIGTERM or Ctrl-C.
TUNEDB_LOG sets the log level, as in TUNEDB_LOG=debug.")]
pub struct Args {
    /// The address for gRPC; port 0 picks a free one
    #[arg(long, env = "TUNEDB_LISTEN", default_value = DEFAULT_ADDRESS, value_name = "ADDR")]
    listen: String,
    /// The address for HTTP, or `off` [default: 127.0.0.1:8051, or a free port if that is taken]
    #[arg(long, env = "TUNEDB_HTTP", value_name = "ADDR")]
    http: Option<String>,
    /// Listen beyond loopback although no token has been made, so that anyone there may do
    /// anything
    #[arg(long, env = "TUNEDB_INSECURE", value_parser = BoolishValueParser::new())]
    insecure: bool,
    /// Use TLS on both ports, with this certificate and its chain (PEM)
    #[arg(
        long,
        env = "TUNEDB_TLS_CERT",
        value_name = "PATH",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// That certificate's private key (PEM)
    #[arg(
        long,
        env = "TUNEDB_TLS_KEY",
        value_name = "PATH",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// Let in only clients with a certificate from this authority (PEM)
    #[arg(
        long,
        env = "TUNEDB_TLS_CLIENT_CA",
        value_name = "PATH",
        requires = "tls_cert"
    )]
    tls_client_ca: Option<PathBuf>,
    /// How the log on stderr is written
    #[arg(
        long,
        env = "TUNEDB_LOG_FORMAT",
        default_value = "text",
        ignore_case = true,
        value_name = "FORMAT"
    )]
    pub log_format: LogFormat,
    /// Import this file or folder first; may be repeated
    #[arg(long, value_name = "PATH", num_args = 1..)]
    import: Vec<PathBuf>,
    /// Serve built-in samples, from a temporary database unless --db or TUNEDB_DB names one
    #[arg(long)]
    pub example: bool,
    /// Memory for cached best answers; 0 reads the database for each
    #[arg(long, default_value_t = DEFAULT_CACHE_MIB, value_name = "MIB")]
    cache_mib: u64,
    /// Count no misses, and refuse the calls about workers and jobs
    #[arg(long)]
    no_fleet: bool,
}

/// What a client needs to get in.
#[derive(Clone, Copy)]
struct Protection {
    uses_tls: bool,
    needs_token: bool,
}

pub async fn run(args: Args, backend: &Backend) -> anyhow::Result<Exit> {
    let stop = stop_on_signal()?;
    // With a handler, a write past the limit on a file's size fails instead of killing the server.
    let _too_large = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
    let tls = load_tls(&args)?;
    let uses_tls = tls.is_some();
    // The ports are bound first, so that a clash shows before a long import.
    let server = Server::bind(&args.listen, args.http.as_deref(), tls).await?;
    // An upgrade may take long, and is rolled back if it is cut off.
    let opening = backend.service(OpenMode::Create, args.cache_mib);
    let Some(service) = stop.run_until_cancelled(opening).await.transpose()? else {
        return Ok(Exit::Done);
    };
    if let Some(cause) = service.health.read_only_cause() {
        tracing::warn!("the database is read-only, so writes are refused: {cause}");
    }
    if args.no_fleet {
        service.fleet.switch_off();
    }
    let protection = || Protection {
        uses_tls,
        needs_token: !service.access.is_open(),
    };
    if let Some(address) = server.exposed_address()? {
        check_exposure(address, protection(), args.insecure)?;
    }

    let client = Client::in_process(grpc::routes(service));
    if args.example {
        samples::store(&client).await?;
    }
    if !args.import.is_empty() {
        let import = import::before_serving(&args.import, &client);
        match stop.run_until_cancelled(import).await {
            Some(outcome) => outcome?,
            None => return Ok(Exit::Done),
        }
    }

    let record = first_timed_record(&client).await?;
    let address = reachable(server.address()?);
    let call_to_try = match record {
        Some(record) if args.example => {
            let scheme = if uses_tls { "https://" } else { "" };
            samples::best_command(&record, &format!("{scheme}{address}"))?
        }
        record => grpcurl_call(record.as_ref(), address, protection())?,
    };
    announce(&server, &call_to_try, protection())?;
    tokio::select! {
        served = server.run(service, stop) => served?,
        never = service.health.keep_checking() => never,
        () = service.health.database_went_back() => bail!(
            "the database is at an earlier revision than before, as after a restore; \
             start the server again"
        ),
    }
    Ok(Exit::Done)
}

fn load_tls(args: &Args) -> anyhow::Result<Option<Tls>> {
    let (Some(certificate), Some(key)) = (&args.tls_cert, &args.tls_key) else {
        return Ok(None);
    };
    let tls = Tls::load(certificate, key, args.tls_client_ca.as_deref())?;
    Ok(Some(tls))
}

/// Refuses, or warns about, an address beyond loopback that is not well protected.
fn check_exposure(
    address: SocketAddr,
    protection: Protection,
    allow_insecure: bool,
) -> anyhow::Result<()> {
    if !protection.needs_token {
        ensure!(
            allow_insecure,
            "no token has been made, so anyone who reaches {address} could change any record; \
             make one with `tunedb token create --role admin`, or pass --insecure"
        );
        tracing::warn!("no token has been made, so anyone who reaches {address} may do anything");
    } else if !protection.uses_tls {
        tracing::warn!("tokens reach {address} in the clear; --tls-cert encrypts them");
    }
    Ok(())
}

/// Prints where the server listens, and a call to try.
fn announce(server: &Server, call_to_try: &str, protection: Protection) -> anyhow::Result<()> {
    let address = server.address()?;
    let call_to_try = output::printable(call_to_try);
    let mut text = format!("listening on {address}\nTry it:\n  {call_to_try}\n");
    if let Some(http_address) = server.http_address()? {
        let scheme = if protection.uses_tls { "https" } else { "http" };
        text += &format!("dashboard on {scheme}://{http_address}\n");
    }
    // Whoever started the server may stop reading after the first line, which is no error.
    io::stdout().write_all(text.as_bytes()).ok();
    Ok(())
}

/// The address by which a client on this machine reaches a server that listens on `address`.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    address
}

/// A record whose workload has a best config, if the first page of records has one.
async fn first_timed_record(client: &Client) -> anyhow::Result<Option<pb::Record>> {
    let request = pb::ListRecordsRequest::default();
    let page = client.records().list_records(request).await?.into_inner();
    let mut records = page.records.into_iter();
    Ok(records.find(|record| record.mean_cost.is_some()))
}

/// A grpcurl line that asks about the record's workload, or lists the services if there is none.
fn grpcurl_call(
    record: Option<&pb::Record>,
    address: SocketAddr,
    protection: Protection,
) -> anyhow::Result<String> {
    let mut grpcurl = String::from("grpcurl");
    if !protection.uses_tls {
        grpcurl += " -plaintext";
    }
    if protection.needs_token {
        grpcurl += r#" -H "authorization: Bearer $TUNEDB_TOKEN""#;
    }

    let Some(record) = record else {
        return Ok(format!("{grpcurl} {address} list"));
    };
    let query = best_query(record).replace('\'', r"'\''");
    let address = address.to_string();
    let address = shlex::try_quote(&address)?;
    Ok(format!(
        "{grpcurl} -d '{query}' {address} tunedb.v1.RecordService/GetBest"
    ))
}

/// A `GetBest` request about the record's workload, as JSON.
fn best_query(record: &pb::Record) -> String {
    let mut query = json!({"workload": {"id": record.workload_id}});
    let target = record.target.trim();
    if !target.is_empty() {
        query["target"] = target.into();
    }
    if !record.device.is_empty() {
        query["device"] = record.device.as_str().into();
    }
    query.to_string()
}
