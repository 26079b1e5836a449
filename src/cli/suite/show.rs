//! `tunedb suite show`: a line for each workload of a suite, and then their total.

use anyhow::Result;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::{
    cli::{
        Exit,
        args::{At, PolicyFlag, RankFlag},
        ignore_broken_pipe,
        json::{self, RecordJson},
        output::{self, duration, or_dash},
    },
    client::Client,
    model::{limits::PAGE_ITEMS, shorten},
    text::{display::percent, words::enum_word},
    tuners,
    wire::pb,
};

const TITLES: [&str; 8] = [
    "WORKLOAD",
    "NAME",
    "COUNT>",
    "TIME>",
    "TOTAL>",
    "SHARE>",
    "NOTE",
    "ARGUMENTS",
];

#[derive(clap::Args)]
pub struct Args {
    /// The suite
    name: String,
    /// The hardware's label [default: the target's model]
    #[arg(long)]
    device: Option<String>,
    /// A TVM target [default: the one that the suite has for each workload, if any]
    #[arg(long)]
    target: Option<String>,
    /// Answer only from this toolchain
    #[arg(long)]
    toolchain: Option<String>,
    /// Answer only from this version of the kernels [default: as for --target]
    #[arg(long)]
    code: Option<String>,
    /// Which records may answer
    #[arg(long, ignore_case = true, default_value = "own")]
    policy: PolicyFlag,
    /// How configs are ranked
    #[arg(long, ignore_case = true, default_value = "lowest")]
    rank: RankFlag,
    #[command(flatten)]
    at: At,
    /// Exit with 3 if a workload is untuned, or if the suite is empty
    #[arg(long)]
    check: bool,
}

pub async fn run(args: Args, client: &Client, as_json: bool) -> Result<Exit> {
    let mut request = pb::GetSuiteRequest {
        name: args.name,
        target: args.target.unwrap_or_default(),
        device: args.device.unwrap_or_default(),
        toolchain: args.toolchain.unwrap_or_default(),
        code: args.code.unwrap_or_default(),
        policy: args.policy as i32,
        rank: args.rank as i32,
        at: args.at.revision,
        page_size: PAGE_ITEMS as i32,
        page_token: String::new(),
    };
    // A row needs the total for its share, so the table waits for the last page.
    let mut rows = Vec::new();
    let mut has_warned = false;
    let last_page = loop {
        let page = client.suites().get_suite(request.clone()).await?;
        let page = page.into_inner();
        for answer in &page.answers {
            if !has_warned && let Some(reason) = ambiguity(answer) {
                output::warning(format_args!(
                    "an ambiguous workload counts as untuned: {reason}"
                ));
                has_warned = true;
            }
            if as_json {
                ignore_broken_pipe(json::print(&AnswerJson::new(answer)))?;
            } else {
                rows.push(Row::new(answer));
            }
        }
        if page.next_page_token.is_empty() {
            break page;
        }
        request.page_token = page.next_page_token;
    };

    let totals = last_page.totals.unwrap_or_default();
    if as_json {
        ignore_broken_pipe(json::print(&TotalsJson::new(&totals, last_page.revision)))?;
    } else {
        ignore_broken_pipe(print_table(rows, &totals))?;
    }
    let is_all_tuned = totals.untuned == 0 && totals.tuned > 0;
    Ok(Exit::incomplete_if(args.check && !is_all_tuned))
}

/// Such a workload may well be tuned, so the user has to be told how to ask more exactly.
fn ambiguity(answer: &pb::SuiteAnswer) -> Option<&str> {
    let best = answer.best.as_ref()?;
    (best.miss() == pb::Miss::Ambiguous).then_some(best.reason.as_str())
}

/// These members are also a line of `suite create --file`, and of `best --batch`.
#[derive(Serialize)]
struct AnswerJson<'a> {
    workload_id: Option<&'a str>,
    count: u64,
    found: bool,
    cost: Option<f64>,
    workload: Option<Box<RawValue>>,
    tuner: Option<&'a str>,
    variant: Option<&'a str>,
    workload_name: &'a str,
    target: &'a str,
    code: Option<&'a str>,
    r#match: Option<String>,
    caveats: &'a [String],
    margin: Option<f64>,
    miss: Option<String>,
    reason: Option<&'a str>,
    record: Option<RecordJson<'a>>,
}

impl<'a> AnswerJson<'a> {
    fn new(answer: &'a pb::SuiteAnswer) -> Option<Self> {
        let (entry, best) = (answer.entry.as_ref()?, answer.best.as_ref()?);
        Some(Self {
            workload_id: json::non_empty(&entry.workload_id),
            count: entry.count,
            found: best.found(),
            cost: answer.cost,
            workload: json::raw(&entry.key_json),
            tuner: json::non_empty(&entry.tuner),
            variant: json::non_empty(&entry.variant),
            workload_name: &entry.workload_name,
            target: &entry.target,
            code: json::non_empty(&entry.code),
            r#match: enum_word(best.r#match().as_str_name()),
            caveats: &best.caveats,
            margin: best.margin,
            miss: enum_word(best.miss().as_str_name()),
            reason: json::non_empty(&best.reason),
            record: best.record.as_ref().map(RecordJson::from),
        })
    }
}

#[derive(Serialize)]
struct TotalsJson {
    tuned: u64,
    untuned: u64,
    untimed: u64,
    borrowed: u64,
    total_cost: Option<f64>,
    complete: bool,
    revision: Option<u64>,
}

impl TotalsJson {
    fn new(totals: &pb::SuiteTotals, revision: Option<u64>) -> Self {
        Self {
            tuned: totals.tuned,
            untuned: totals.untuned,
            untimed: totals.untimed,
            borrowed: totals.borrowed,
            total_cost: totals.total_cost,
            complete: totals.complete(),
            revision,
        }
    }
}

/// What the table needs of an answer.
struct Row {
    workload_id: String,
    name: String,
    count: u64,
    time: String,
    /// Count times cost.
    total: Option<f64>,
    note: String,
    arguments: String,
}

impl Row {
    fn new(answer: &pb::SuiteAnswer) -> Option<Self> {
        let (entry, best) = (answer.entry.as_ref()?, answer.best.as_ref()?);
        let time = match answer.cost {
            Some(cost) => duration(cost),
            None if best.found() => "untimed".into(),
            None => "untuned".into(),
        };
        let miss = enum_word(best.miss().as_str_name());
        let name = &entry.workload_name;
        let arguments = tuners::brief_arguments(name, &entry.key_json, std::iter::empty());
        Some(Self {
            workload_id: or_dash(&entry.workload_id),
            name: shorten(name, 40).into(),
            count: entry.count,
            time,
            total: answer.cost.map(|cost| cost * entry.count as f64),
            note: or_dash(&miss.unwrap_or_else(|| best.caveats.join(","))),
            arguments: shorten(&arguments, 60).into(),
        })
    }

    fn cells(self, whole: Option<f64>) -> Vec<String> {
        let share = self.total.zip(whole).map(|(total, whole)| total / whole);
        vec![
            self.workload_id,
            self.name,
            self.count.to_string(),
            self.time,
            self.total.map_or("-".into(), duration),
            share.map_or("-".into(), percent),
            self.note,
            self.arguments,
        ]
    }
}

fn print_table(rows: Vec<Option<Row>>, totals: &pb::SuiteTotals) -> Result<()> {
    if rows.is_empty() {
        return Ok(output::line("the suite is empty")?);
    }
    let rows = rows.into_iter().flatten();
    output::table(&TITLES, rows.map(|row| row.cells(totals.total_cost)))?;
    Ok(output::line(summary(totals))?)
}

fn summary(totals: &pb::SuiteTotals) -> String {
    let borrowed = match totals.borrowed {
        0 => String::new(),
        number => format!(" ({number} borrowed)"),
    };
    let time = match totals.total_cost.map(duration) {
        None => "no total, since no workload has a time".into(),
        Some(total) if totals.complete() => format!("total {total}"),
        Some(total) => format!("partial total {total}, without {}", totals.left_out),
    };
    format!(
        "{} tuned{borrowed}, {} untuned; {time}",
        totals.tuned, totals.untuned
    )
}
