//! `tunedb serve`.

use std::{
    io::{self, Write},
    net::{Ipv4Addr, SocketAddr},
    path::PathBuf,
};

use anyhow::Context;

use super::{Backend, Exit, import, output};
use crate::{
    client::Client,
    grpc,
    server::{Server, stop_on_signal},
    service::DEFAULT_CACHE_MIB,
    store::OpenMode,
    wire::pb,
};

/// Serve the gRPC API
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb serve --import examples
  tunedb serve --db /var/lib/tunedb/tunedb.sqlite --listen 127.0.0.1:0

It prints `listening on ADDR` when it is ready, and stops cleanly on SIGTERM or Ctrl-C.
TUNEDB_LOG sets the log level, as in TUNEDB_LOG=debug.")]
pub struct Args {
    /// The address for gRPC; port 0 picks a free one
    #[arg(long, env = "TUNEDB_LISTEN", default_value = "127.0.0.1:50051", value_name = "ADDR")]
    listen: String,
    /// Import this file or folder first; may be repeated
    #[arg(long, value_name = "PATH", num_args = 1..)]
    import: Vec<PathBuf>,
    /// Memory for cached best answers; 0 reads the database for each
    #[arg(long, default_value_t = DEFAULT_CACHE_MIB, value_name = "MIB")]
    cache_mib: u64,
}

pub async fn run(args: Args, backend: &Backend) -> anyhow::Result<Exit> {
    let stop = stop_on_signal()?;
    // The port first, so that a clash shows before a long import.
    let server = Server::bind(&args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    let service = backend.service(OpenMode::Create, args.cache_mib).await?;
    let client = Client::in_process(grpc::routes(service));
    if !args.import.is_empty()
        && stop.run_until_cancelled(import::at_start(&args.import, &client)).await.transpose()?.is_none()
    {
        return Ok(Exit::Done);
    }

    let address = server.address()?;
    let example = output::printable(example_call(&client, address).await?);
    // Whoever started the server may stop reading after the first line.
    writeln!(io::stdout(), "listening on {address}\nTry it:\n  {example}").ok();
    server.run(service, stop).await?;
    Ok(Exit::Done)
}

/// A grpcurl line that gets an answer from what is stored.
async fn example_call(client: &Client, mut address: SocketAddr) -> anyhow::Result<String> {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let first_page = client.records().list_records(pb::ListRecordsRequest::default()).await?.into_inner();
    let Some(record) = first_page.records.iter().find(|record| record.mean_cost.is_some()) else {
        return Ok(format!("grpcurl -plaintext {address} list"));
    };
    let mut query = serde_json::json!({"workload": {"id": record.workload_id}});
    for (field, text) in [("target", record.target.trim()), ("device", &record.device)] {
        if !text.is_empty() {
            query[field] = text.into();
        }
    }
    let query = query.to_string().replace('\'', r"'\''");
    Ok(format!(
        "grpcurl -plaintext -d '{query}' {} tunedb.v1.RecordService/GetBest",
        shlex::try_quote(&address.to_string())?
    ))
}
