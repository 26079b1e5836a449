//! Helps with typed filters: completes a toolchain, and says why a filter chooses nothing.
//!
//! The API takes a filter's toolchain as it is written, since programs send theirs whole.

use std::mem::take;

use tonic::Code;

use super::{output, pages};
use crate::{client::Client, service::only_toolchain, wire::pb};

/// The filter, with the whole name of a toolchain that it gave a part of. It tells the user so.
pub async fn completed(
    client: &Client,
    filter: impl Into<pb::RecordFilter>,
) -> anyhow::Result<pb::RecordFilter> {
    let mut filter = filter.into();
    let typed = take(&mut filter.toolchain);
    let typed = typed.trim();
    let names = toolchains_named(client, typed).await?;
    let request = pb::ListToolchainsRequest {
        filter: Some(filter.clone()),
        name: typed.into(),
        ..Default::default()
    };
    let in_use = async {
        let mut counted = pages::all(client, request).await?;
        counted.retain(|toolchain| toolchain.records > 0);
        anyhow::Ok(counted.into_iter().map(|own| own.name).collect())
    };
    filter.toolchain = only_toolchain("toolchain", typed, names, in_use).await?;
    if filter.toolchain != typed {
        let whole = &filter.toolchain;
        output::note(format_args!("note: the toolchain is {whole:?}"));
    }
    Ok(filter)
}

/// As [`completed`], for a command whose flags are no filter.
pub async fn whole_toolchain(client: &Client, typed: &str, device: &str) -> anyhow::Result<String> {
    let filter = pb::RecordFilter {
        toolchain: typed.into(),
        device: device.into(),
        ..Default::default()
    };
    Ok(completed(client, filter).await?.toolchain)
}

/// The toolchain of this name if one was ever stored, or else those that have it as a part.
pub async fn toolchains_named(client: &Client, typed: &str) -> anyhow::Result<Vec<String>> {
    if typed.is_empty() {
        return Ok(Vec::new());
    }
    let request = pb::ListToolchainsRequest {
        name: typed.into(),
        ..Default::default()
    };
    match pages::all(client, request).await {
        Ok(found) => Ok(found.into_iter().map(|own| own.name).collect()),
        // An older server lists no toolchains, and takes only whole names.
        Err(status) if status.code() == Code::Unimplemented => Ok(Vec::new()),
        Err(status) => Err(status.into()),
    }
}

/// Why the request lists no record. `None` if it lists some, or the server is too old to say.
pub async fn why_empty(
    client: &Client,
    request: pb::ListRecordsRequest,
) -> anyhow::Result<Option<String>> {
    let request = pb::ListRecordsRequest {
        page_size: 1,
        explain_empty: true,
        ..request
    };
    let reply = client.records().list_records(request).await?.into_inner();
    Ok(Some(reply.reason).filter(|reason| !reason.is_empty()))
}

/// Tells the user that a list of `things` is empty, and why if that can be found.
pub async fn note_no_match(
    client: &Client,
    things: &str,
    filter: Option<pb::RecordFilter>,
    at: String,
) {
    let request = pb::ListRecordsRequest {
        filter,
        at,
        ..Default::default()
    };
    match why_empty(client, request).await {
        Ok(Some(reason)) => output::note(format_args!("no {things} match: {reason}")),
        _ => output::note(format_args!("no {things} match")),
    }
}
