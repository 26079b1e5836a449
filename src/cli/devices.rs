//! `tunedb devices`: lists the devices that have records, and joins or parts their names.

use serde_json::{Value, json};

use super::{Backend, Exit, args::At, json, output, pages};
use crate::{client::Client, model::limits::PAGE_ITEMS, wire::pb};

/// List devices and how many records each has, or join two names of one device
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tunedb devices --json
  tunedb devices alias NVIDIA_H200 h200")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    at: At,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make two names one device. No record changes, and earlier revisions keep their answers
    #[command(after_help = "Example:\n  tunedb devices alias NVIDIA_H200 h200")]
    Alias {
        /// The device, which lists go on showing under this name
        device: String,
        /// Its other name
        alias: String,
    },
    /// Make a name a device of its own again, with the records that were stored under it
    #[command(after_help = "Example:\n  tunedb devices unalias h200")]
    Unalias {
        /// The name to part from its aliases
        name: String,
    },
}

pub async fn run(args: Args, backend: &Backend, as_json: bool) -> anyhow::Result<Exit> {
    if args.action.is_some() && !args.at.revision.is_empty() {
        anyhow::bail!("--at is only for the list: an alias starts or ends at a new revision");
    }
    let client = backend.connect().await?;
    match args.action {
        None => list(&client, args.at, as_json).await?,
        Some(Action::Alias { device, alias }) => join(&client, device, alias, as_json).await?,
        Some(Action::Unalias { name }) => part(&client, name, as_json).await?,
    }
    Ok(Exit::Done)
}

async fn join(client: &Client, device: String, alias: String, as_json: bool) -> anyhow::Result<()> {
    let request = pb::AliasDevicesRequest { device, alias };
    let reply = client.catalog().alias_devices(request).await?.into_inner();
    if as_json {
        json::print(&json!({
            "device": reply.device,
            "aliases": reply.aliases,
            "changed": reply.changed,
            "revision": reply.revision,
        }))?;
    } else if reply.changed() {
        let aliases = reply.aliases.join(", ");
        let revision = reply.revision();
        output::line(format!(
            "{} is also called {aliases} (revision {revision})",
            reply.device
        ))?;
    } else {
        output::line("they are one device already")?;
    }
    Ok(())
}

async fn part(client: &Client, name: String, as_json: bool) -> anyhow::Result<()> {
    let request = pb::UnaliasDeviceRequest {
        device: name.clone(),
    };
    let reply = client.catalog().unalias_device(request).await?.into_inner();
    if as_json {
        json::print(&json!({
            "device": name,
            "changed": reply.changed,
            "revision": reply.revision,
        }))?;
    } else if reply.changed() {
        let revision = reply.revision();
        output::line(format!(
            "{name} is a device of its own (revision {revision})"
        ))?;
    } else {
        output::line(format!("{name} has no alias"))?;
    }
    Ok(())
}

async fn list(client: &Client, at: At, as_json: bool) -> anyhow::Result<()> {
    let request = pb::ListDevicesRequest {
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
        at: at.revision,
    };
    let devices = pages::all(client, request).await?;
    if as_json {
        json::print_each(devices.iter().map(to_json))?;
    } else {
        let titles = ["DEVICE", "RECORDS>", "FAILED>", "WORKLOADS>", "ALIASES"];
        output::table(&titles, devices.iter().map(row))?;
    }
    Ok(())
}

fn to_json(device: &pb::Device) -> Value {
    json!({
        "device": json::non_empty(&device.name),
        "records": device.records,
        "failures": device.failures,
        "workloads": device.workloads,
        "aliases": device.aliases,
    })
}

fn row(device: &pb::Device) -> Vec<String> {
    let name = json::non_empty(&device.name).unwrap_or("(unnamed)");
    vec![
        name.to_owned(),
        device.records.to_string(),
        device.failures.to_string(),
        device.workloads.to_string(),
        output::or_dash(&device.aliases.join(", ")),
    ]
}
