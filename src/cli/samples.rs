//! What `tunedb serve --example` adds: the built-in samples, and a command that asks about them.

use std::{env, path::PathBuf};

use anyhow::{Context, ensure};
use futures_util::stream;

use super::output;
use crate::{client::Client, tuners::samples, wire::pb};

pub async fn store(client: &Client) -> anyhow::Result<()> {
    let mut records = 0;
    for sample in samples::ALL {
        let request = pb::ImportLogRequest {
            source: sample.path.into(),
            device: sample.device.into(),
            data: sample.data.into(),
            ..Default::default()
        };
        let reply = client.records().import_log(stream::iter([request])).await;
        let reply = reply.context(sample.path)?.into_inner();
        // A database that the user named may hold the same records under another label.
        if let Some(problem) = reply.problems.first() {
            output::warning(format_args!("{}: {}", sample.path, problem.reason));
        }
        records += reply.added + reply.duplicates;
    }
    ensure!(records > 0, "no sample could be stored");
    output::note(format_args!(
        "serving {}; the times on {} are invented",
        output::count(records, "sample record"),
        samples::MADE_UP_DEVICE
    ));
    Ok(())
}

/// A command that asks `server` for the best config of the record's workload.
pub fn best_command(record: &pb::Record, server: &str) -> anyhow::Result<String> {
    let program = own_name()?;
    let program = program.to_string_lossy();
    let mut words = vec![program.as_ref(), "best", "--server", server];
    words.extend(["--workload", &record.workload_id]);
    for (flag, value) in [
        ("--target", record.target.trim()),
        ("--device", &record.device),
    ] {
        if !value.is_empty() {
            words.extend([flag, value]);
        }
    }
    Ok(shlex::try_join(words)?)
}

/// `tunedb` if the shell found this program on `PATH`, and else a path that works in any folder.
fn own_name() -> anyhow::Result<PathBuf> {
    if env::args_os().next().is_some_and(|name| name == "tunedb") {
        return Ok("tunedb".into());
    }
    Ok(env::current_exe()?)
}
