//! `tunedb snapshot`: names a revision, or lists or deletes the names.

use serde_json::{Value, json};

use super::{Backend, Exit, args::At, json, output, pages};
use crate::wire::pb;

/// Name a revision, so that builds can be pinned to it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb snapshot create release-1.4
  tunedb best --workload 3fa9 --at release-1.4
  tunedb snapshot delete release-1.4")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Name the latest revision, or the one given by --at
    Create {
        /// What to call it
        name: String,
        #[command(flatten)]
        at: At,
    },
    /// Delete a snapshot, so that `purge` can delete the records that it shows
    Delete {
        /// The snapshot
        name: String,
    },
    /// List snapshots (the default)
    List,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let client = backend.connect().await?;
    let snapshots = match args.action.unwrap_or(Action::List) {
        Action::Create { name, at } => {
            let request = pb::CreateSnapshotRequest {
                name,
                at: at.revision,
            };
            let reply = client.catalog().create_snapshot(request).await?;
            Vec::from_iter(reply.into_inner().snapshot)
        }
        Action::Delete { name } => {
            let request = pb::DeleteSnapshotRequest { name };
            let reply = client.catalog().delete_snapshot(request).await?;
            Vec::from_iter(reply.into_inner().snapshot)
        }
        Action::List => pages::all(&client, pb::ListSnapshotsRequest::default()).await?,
    };
    if as_json {
        json::print_each(snapshots.iter().map(to_json))?;
    } else {
        output::table(&["NAME", "REVISION>", "MADE"], snapshots.iter().map(row))?;
    }
    Ok(Exit::Done)
}

fn to_json(snapshot: &pb::Snapshot) -> Value {
    json!({
        "name": snapshot.name,
        "revision": snapshot.revision,
        "create_time": snapshot.create_time,
    })
}

fn row(snapshot: &pb::Snapshot) -> Vec<String> {
    vec![
        snapshot.name.clone(),
        snapshot.revision().to_string(),
        output::date(snapshot.create_time),
    ]
}
