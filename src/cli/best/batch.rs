//! `tunedb best --batch`: a file of queries, answered line for line at one revision.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, bail, ensure};
use clap::ValueEnum;
use serde_json::value::RawValue;

use super::{Answer, Query};
use crate::{
    cli::{Backend, Exit, args, json, output, records},
    model::limits::BATCH_QUERIES,
    text::decode::decode,
    text::words::enum_word,
    wire::pb::{self, best_result::Result as Outcome, workload_ref::By},
};

pub async fn run(
    path: &Path,
    defaults: &Query,
    mut at: String,
    backend: &Backend,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let lines = (1..).zip(text.lines().map(str::trim));
    let lines = lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let queries: Vec<(u64, _)> = lines
        .map(|(number, line)| (number, parse(line, defaults.clone())))
        .collect();

    let mut client = backend.existing().await?.records();
    let (mut answered, mut rows, mut missed) = (Vec::new().into_iter(), Vec::new(), false);
    for (index, (number, query)) in queries.iter().enumerate() {
        if query.is_ok() && answered.len() == 0 {
            let next = queries[index..]
                .iter()
                .filter_map(|(_, query)| query.as_ref().ok())
                .take(BATCH_QUERIES);
            let reply = client
                .batch_get_best(pb::BatchGetBestRequest {
                    queries: next.cloned().collect(),
                    at,
                })
                .await?
                .into_inner();
            at = reply.revision().to_string();
            answered = reply.results.into_iter();
        }
        let outcome = match query {
            Ok(_) => answered
                .next()
                .and_then(|result| result.result)
                .context("the server left a query unanswered")?,
            Err(error) => Outcome::Error(output::explain(error)),
        };
        let answer = match outcome {
            Outcome::Answer(answer) => answer,
            Outcome::Error(cause) => {
                let reason = format!("{}:{number}: {cause}", path.display());
                output::note(&reason);
                pb::GetBestResponse {
                    reason,
                    ..Default::default()
                }
            }
        };
        missed |= !answer.found();
        if as_json {
            json::print(&Answer::from(&answer))?;
        } else {
            rows.push(row(*number, &answer));
        }
    }
    if !as_json {
        output::table(
            &["LINE>", "MATCH", "TIME>", "DEVICE", "RECORD", "NOTE"],
            rows,
        )?;
    }
    Ok(Exit::unless(missed))
}

fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        decode(io::stdin()).read_to_end(&mut bytes)?;
    } else {
        decode(File::open(path)?).read_to_end(&mut bytes)?;
    }
    ensure!(
        !bytes.contains(&0),
        "it is binary, or UTF-16 with no byte-order mark; save it as UTF-8"
    );
    String::from_utf8(bytes).context("it is not UTF-8")
}

fn parse(line: &str, mut query: Query) -> anyhow::Result<pb::GetBestRequest> {
    let members: BTreeMap<String, &RawValue> =
        serde_json::from_str(line).context("not one JSON object")?;
    let (mut workload, mut id, mut variant) = (None, None, None);
    for (name, value) in members
        .into_iter()
        .filter(|(_, value)| value.get() != "null")
    {
        let name = name.trim().to_lowercase();
        let text = || {
            serde_json::from_str::<String>(value.get())
                .with_context(|| format!("{name}: must be a string"))
        };
        match name.as_str() {
            // A string is read as the flag reads it, where it can be: as an id, or as a key's JSON text.
            "workload" => {
                let as_flag = text().ok().and_then(|text| match args::workload(&text) {
                    Ok(By::KeyJson(_)) if !text.starts_with(['[', '{', '"']) => None,
                    other => other.ok(),
                });
                workload = Some(as_flag.unwrap_or_else(|| By::KeyJson(value.get().into())));
            }
            "workload_id" => id = Some(By::Id(text()?)),
            "variant" => variant = Some(text()?),
            "tuner" => query.tuner = Some(text()?),
            "target" if value.get().starts_with('{') => query.target = Some(value.get().into()),
            "target" => query.target = Some(text()?),
            "device" => query.device = Some(text()?),
            "toolchain" => query.toolchain = Some(text()?),
            "policy" => query.policy = choice(&name, &text()?)?,
            "rank" => query.rank = choice(&name, &text()?)?,
            // Other commands' output, such as that of `misses`, can be fed in as it is.
            _ => {}
        }
    }
    let request = query.about(workload.or(id).context("workload: is required")?);
    Ok(pb::GetBestRequest {
        workload: request
            .workload
            .map(|named| pb::WorkloadRef { variant, ..named }),
        ..request
    })
}

fn choice<T: ValueEnum>(name: &str, text: &str) -> anyhow::Result<T> {
    let Ok(value) = T::from_str(text, true) else {
        let known: Vec<_> = T::value_variants()
            .iter()
            .filter_map(T::to_possible_value)
            .map(|value| value.get_name().to_owned())
            .collect();
        bail!("{name}: {text:?} is not one of {}", known.join(", "));
    };
    Ok(value)
}

fn row(line: u64, answer: &pb::GetBestResponse) -> Vec<String> {
    let matched = enum_word(answer.r#match().as_str_name()).unwrap_or_else(|| "miss".into());
    let cell = |cell: fn(&pb::Record) -> String| {
        output::or_dash(&answer.record.as_ref().map(cell).unwrap_or_default())
    };
    vec![
        line.to_string(),
        matched,
        cell(records::time),
        cell(|record| record.device.clone()),
        cell(|record| record.id.clone()),
        answer.reason.clone(),
    ]
}
