//! Prints the answer to one query, for people or as JSON.

use std::io;

use serde::Serialize;

use crate::{
    cli::{
        json::{self, RecordJson},
        output::{self, count, or_dash},
    },
    model::json::compact,
    text::{display::percent, words::enum_word},
    wire::pb,
};

#[derive(Serialize)]
pub struct AnswerJson<'a> {
    found: bool,
    r#match: Option<String>,
    revision: Option<u64>,
    record: Option<RecordJson<'a>>,
    measurements: u64,
    failures: u64,
    median_cost: Option<f64>,
    margin: Option<f64>,
    caveats: &'a [String],
    other_toolchain: bool,
    miss: Option<String>,
    reason: Option<&'a str>,
    choices: Vec<ChoiceJson<'a>>,
}

#[derive(Serialize)]
struct ChoiceJson<'a> {
    workload_id: &'a str,
    tuner: &'a str,
    variant: Option<&'a str>,
    target: &'a str,
    device: Option<&'a str>,
    toolchain: Option<&'a str>,
    code: Option<&'a str>,
}

impl<'a> From<&'a pb::GetBestResponse> for AnswerJson<'a> {
    fn from(answer: &'a pb::GetBestResponse) -> Self {
        Self {
            found: answer.found(),
            r#match: enum_word(answer.r#match().as_str_name()),
            revision: answer.revision,
            record: answer.record.as_ref().map(RecordJson::from),
            measurements: answer.measurements,
            failures: answer.failures,
            median_cost: answer.median_cost,
            margin: answer.margin,
            caveats: &answer.caveats,
            other_toolchain: answer.other_toolchain,
            miss: enum_word(answer.miss().as_str_name()),
            reason: json::non_empty(&answer.reason),
            choices: answer.choices.iter().map(ChoiceJson::from).collect(),
        }
    }
}

impl<'a> From<&'a pb::Choice> for ChoiceJson<'a> {
    fn from(choice: &'a pb::Choice) -> Self {
        Self {
            workload_id: &choice.workload_id,
            tuner: &choice.tuner,
            variant: json::non_empty(&choice.variant),
            target: &choice.target,
            device: json::non_empty(&choice.device),
            toolchain: json::non_empty(&choice.toolchain),
            code: json::non_empty(&choice.code),
        }
    }
}

pub fn show(answer: &pb::GetBestResponse) -> io::Result<()> {
    match &answer.record {
        Some(winner) => show_hit(answer, winner),
        None => show_miss(answer),
    }
}

fn show_hit(answer: &pb::GetBestResponse, winner: &pb::Record) -> io::Result<()> {
    let workload = format!("{} {}", winner.workload_id, winner.workload_name);
    let measured = winner.timestamp.map(output::date).unwrap_or_default();
    let fields = [
        ("workload", workload),
        ("match", match_with_reason(answer)),
        ("caveats", answer.caveats.join(", ")),
        ("time", time_with_evidence(answer, winner)),
        ("margin", margin_in_words(answer)),
        ("config", compact(&winner.config_json)),
        ("device", winner.device.clone()),
        ("target", winner.target.clone()),
        ("toolchain", winner.toolchain.clone()),
        ("code", winner.code.clone()),
        ("measured", measured),
        ("source", output::file_and_line(&winner.source, winner.line)),
        ("record", winner.id.clone()),
        ("revision", answer.revision().to_string()),
    ];
    output::fields(fields.into_iter().filter(|(_, value)| !value.is_empty()))
}

fn match_with_reason(answer: &pb::GetBestResponse) -> String {
    let kind = enum_word(answer.r#match().as_str_name()).unwrap_or_default();
    if answer.reason.is_empty() {
        kind
    } else {
        format!("{kind}: {}", answer.reason)
    }
}

/// Empty if there is no runner-up to compare with.
fn margin_in_words(answer: &pb::GetBestResponse) -> String {
    let in_words = |margin| format!("{} over the runner-up", percent(margin));
    answer.margin.map(in_words).unwrap_or_default()
}

/// The winner's time, and how often its config was measured.
fn time_with_evidence(answer: &pb::GetBestResponse, winner: &pb::Record) -> String {
    let mut time = output::record_time(winner);
    if let Some(median) = answer.median_cost {
        time += &format!(", median {}", output::duration(median));
    }
    let mut evidence = format!(
        "this config was timed {}",
        count(answer.measurements, "time")
    );
    if answer.failures > 0 {
        evidence += &format!(", and failed {}", count(answer.failures, "time"));
    }
    format!("{time} ({evidence})")
}

fn show_miss(answer: &pb::GetBestResponse) -> io::Result<()> {
    output::line(format_args!("no answer: {}", answer.reason))?;
    if answer.choices.is_empty() {
        return Ok(());
    }
    output::line("")?;
    let titles = ["WORKLOAD", "DEVICE", "TOOLCHAIN", "CODE", "TARGET"];
    output::table(&titles, answer.choices.iter().map(choice_row))
}

fn choice_row(choice: &pb::Choice) -> Vec<String> {
    vec![
        or_dash(&choice.workload_id),
        or_dash(&choice.device),
        or_dash(&choice.toolchain),
        or_dash(&choice.code),
        or_dash(&choice.target),
    ]
}
