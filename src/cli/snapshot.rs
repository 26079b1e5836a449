//! `tunedb snapshot`.

use super::{Backend, Exit, args::AtArg, json, output, pages};
use crate::wire::pb;

/// Name a revision, so that builds can be pinned to it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb snapshot create release-1.4
  tunedb best --workload 3fa9 --at release-1.4")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Name the latest revision, or the one given by --at
    Create {
        name: String,
        #[command(flatten)]
        at: AtArg,
    },
    /// List snapshots (the default)
    List,
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    let mut client = backend.existing().await?.catalog();
    let mut snapshots = Vec::new();
    if let Some(Action::Create { name, at }) = args.action {
        snapshots.extend(
            client
                .create_snapshot(pb::CreateSnapshotRequest { name, at: at.text })
                .await?
                .into_inner()
                .snapshot,
        );
    } else {
        pages::each(async |page_token| {
            let page = client
                .list_snapshots(pb::ListSnapshotsRequest {
                    page_size: 0,
                    page_token,
                })
                .await?
                .into_inner();
            snapshots.extend(page.snapshots);
            Ok(page.next_page_token)
        })
        .await?;
    }
    if as_json {
        for snapshot in &snapshots {
            json::print(
                &serde_json::json!({"name": snapshot.name, "revision": snapshot.revision, "create_time": snapshot.create_time}),
            )?;
        }
    } else {
        let row = |snapshot: &pb::Snapshot| {
            vec![
                snapshot.name.clone(),
                snapshot.revision().to_string(),
                output::date(snapshot.create_time),
            ]
        };
        output::table(&["NAME", "REVISION>", "MADE"], snapshots.iter().map(row))?;
    }
    Ok(Exit::Done)
}
