//! `tunedb serve`.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::{bail, ensure};

use super::{Backend, Exit, connect::USUAL_ADDRESS, import, logs, output};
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
  tunedb serve --import examples
  tunedb serve --db /var/lib/tunedb/tunedb.sqlite --listen 127.0.0.1:0
  tunedb serve --db postgres://tunedb@db/tunedb --listen 0.0.0.0:50051 --tls-cert cert.pem --tls-key key.pem

It prints `listening on ADDR` when it is ready, and stops cleanly on SIGTERM or Ctrl-C.
TUNEDB_LOG sets the log level, as in TUNEDB_LOG=debug.")]
pub struct Args {
    /// The address for gRPC; port 0 picks a free one
    #[arg(long, env = "TUNEDB_LISTEN", default_value = USUAL_ADDRESS, value_name = "ADDR")]
    listen: String,
    /// The address for HTTP, or `off` [default: 127.0.0.1:8051, or a free port if that is taken]
    #[arg(long, env = "TUNEDB_HTTP", value_name = "ADDR")]
    http: Option<String>,
    /// Listen beyond loopback although no token has been made, so that anyone there may do anything
    #[arg(long, env = "TUNEDB_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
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
    pub log_format: logs::Format,
    /// Import this file or folder first; may be repeated
    #[arg(long, value_name = "PATH", num_args = 1..)]
    import: Vec<PathBuf>,
    /// Memory for cached best answers; 0 reads the database for each
    #[arg(long, default_value_t = DEFAULT_CACHE_MIB, value_name = "MIB")]
    cache_mib: u64,
    /// Count no misses, and refuse the calls about workers and jobs
    #[arg(long)]
    no_fleet: bool,
}

pub async fn run(args: Args, backend: &Backend) -> anyhow::Result<Exit> {
    let stop = stop_on_signal()?;
    let tls = args.tls_cert.as_deref().zip(args.tls_key.as_deref());
    let tls = tls
        .map(|(certificate, key)| Tls::load(certificate, key, args.tls_client_ca.as_deref()))
        .transpose()?;
    let uses_tls = tls.is_some();
    // The ports first, so that a clash shows before a long import.
    let server = Server::bind(&args.listen, args.http.as_deref(), tls).await?;
    let service = backend.service(OpenMode::Create, args.cache_mib).await?;
    if args.no_fleet {
        service.fleet.switch_off();
    }
    match server.exposed_address()? {
        Some(address) if service.access.is_open() => {
            ensure!(
                args.insecure,
                "no token has been made, so anyone who reaches {address} could change any record; \
                 make one with `tunedb token create --role admin`, or pass --insecure"
            );
            tracing::warn!(
                "no token has been made, so anyone who reaches {address} may do anything"
            );
        }
        Some(address) if !uses_tls => {
            tracing::warn!("tokens reach {address} in the clear; --tls-cert encrypts them")
        }
        _ => {}
    }
    let client = Client::in_process(grpc::routes(service));
    if !args.import.is_empty()
        && stop
            .run_until_cancelled(import::at_start(&args.import, &client))
            .await
            .transpose()?
            .is_none()
    {
        return Ok(Exit::Done);
    }

    let address = server.address()?;
    let flags = match (uses_tls, service.access.is_open()) {
        (false, true) => " -plaintext",
        (false, false) => r#" -plaintext -H "authorization: Bearer $TUNEDB_TOKEN""#,
        (true, true) => "",
        (true, false) => r#" -H "authorization: Bearer $TUNEDB_TOKEN""#,
    };
    let example = output::printable(example_call(&client, address, flags).await?);
    let scheme = if uses_tls { "https" } else { "http" };
    let http = server
        .http_address()?
        .map(|address| format!("dashboard on {scheme}://{address}\n"))
        .unwrap_or_default();
    // Whoever started the server may stop reading after the first line.
    write!(
        io::stdout(),
        "listening on {address}\nTry it:\n  {example}\n{http}"
    )
    .ok();
    tokio::select! {
        served = server.run(service, stop) => served?,
        () = service.health.database_went_back() => {
            bail!("the database is at an earlier revision than before, as after a restore; start the server again")
        }
    }
    Ok(Exit::Done)
}

/// A grpcurl line that gets an answer from what is stored.
async fn example_call(
    client: &Client,
    mut address: SocketAddr,
    flags: &str,
) -> anyhow::Result<String> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let first_page = client
        .records()
        .list_records(pb::ListRecordsRequest::default())
        .await?
        .into_inner();
    let Some(record) = first_page
        .records
        .iter()
        .find(|record| record.mean_cost.is_some())
    else {
        return Ok(format!("grpcurl{flags} {address} list"));
    };
    let mut query = serde_json::json!({"workload": {"id": record.workload_id}});
    for (field, text) in [("target", record.target.trim()), ("device", &record.device)] {
        if !text.is_empty() {
            query[field] = text.into();
        }
    }
    let query = query.to_string().replace('\'', r"'\''");
    Ok(format!(
        "grpcurl{flags} -d '{query}' {} tunedb.v1.RecordService/GetBest",
        shlex::try_quote(&address.to_string())?
    ))
}
