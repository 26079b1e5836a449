//! `tunedb best --batch`: answers a file of queries line for line, all at one revision.
//!
//! A line that cannot be read is answered as a miss, so that the output stays in step with the
//! input. Blank lines and comments get no answer.

use std::{
    collections::VecDeque,
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, anyhow, ensure};

use super::{
    answer::AnswerJson,
    overrides::Overrides,
    query::{self, QueryFlags},
};
use crate::{
    cli::{
        Backend, Exit, args, json,
        output::{self, or_dash},
    },
    client::Client,
    model::limits::BATCH_QUERIES,
    text::{
        decode::{decode, without_mark},
        display::percent,
        words::enum_word,
    },
    wire::{
        pb::{self, best_result::Result as BestResult},
        status::is_purged,
    },
};

const TITLES: [&str; 8] = [
    "LINE>", "MATCH", "TIME>", "MARGIN>", "DEVICE", "RECORD", "CAVEATS", "NOTE",
];

struct QueryLine {
    number: u64,
    request: anyhow::Result<pb::GetBestRequest>,
}

pub async fn run(
    path: &Path,
    defaults: &QueryFlags,
    at: String,
    backend: &Backend,
    as_json: bool,
) -> anyhow::Result<Exit> {
    let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut overrides = Overrides::default();
    let lines = parse_lines(&text, defaults, &mut overrides);
    overrides.warn(path);

    let queries = lines.iter().filter_map(|line| line.request.as_ref().ok());
    let mut results = Results {
        client: backend.connect().await?,
        is_pinned: !at.trim().is_empty(),
        at,
        unanswered: queries.collect(),
        received: VecDeque::new(),
    };

    let mut rows = Vec::new();
    let mut any_missed = false;
    for line in &lines {
        let result = match &line.request {
            Ok(_) => results.next().await?,
            Err(error) => BestResult::Error(output::explain(error)),
        };
        let answer = match result {
            BestResult::Answer(answer) => answer,
            BestResult::Error(cause) => {
                let reason = format!("{}:{}: {cause}", path.display(), line.number);
                output::note(&reason);
                pb::GetBestResponse {
                    reason,
                    ..Default::default()
                }
            }
        };
        any_missed |= !answer.found();
        if as_json {
            json::print(&AnswerJson::from(&answer))?;
        } else {
            rows.push(row(line.number, &answer));
        }
    }
    if !as_json {
        output::table(&TITLES, rows)?;
    }
    Ok(Exit::incomplete_if(any_missed))
}

fn read(path: &Path) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    if args::is_standard_stream(path) {
        decode(io::stdin()).read_to_end(&mut bytes)?;
    } else {
        decode(File::open(path)?).read_to_end(&mut bytes)?;
    }
    ensure!(
        !bytes.contains(&0),
        "it is binary, or UTF-16 with no byte-order mark; save it as UTF-8"
    );
    String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|&byte| byte == b'\n').count();
        anyhow!("line {line} is not UTF-8")
    })
}

fn parse_lines(text: &str, defaults: &QueryFlags, overrides: &mut Overrides) -> Vec<QueryLine> {
    let text = without_mark(text).replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim();
        if !line.is_empty() && !line.starts_with('#') {
            let request = query::parse_line(line).map(|query| {
                overrides.note(number, &query.flags, defaults);
                query.into_request(defaults)
            });
            lines.push(QueryLine { number, request });
        }
    }
    lines
}

/// The server's results in the order of the queries, fetched as many at a time as a call allows.
struct Results<'a> {
    client: Client,
    /// After the first call it is that call's revision, so that later calls read the same data.
    at: String,
    /// Whether the user named the revision.
    is_pinned: bool,
    unanswered: VecDeque<&'a pb::GetBestRequest>,
    received: VecDeque<pb::BestResult>,
}

impl Results<'_> {
    async fn next(&mut self) -> anyhow::Result<BestResult> {
        if self.received.is_empty() {
            self.fetch_more().await?;
        }
        let result = self.received.pop_front().and_then(|item| item.result);
        result.context("the server left a query unanswered")
    }

    async fn fetch_more(&mut self) -> anyhow::Result<()> {
        let batch = self.unanswered.iter().take(BATCH_QUERIES);
        let mut request = pb::BatchGetBestRequest {
            queries: batch.map(|&query| query.clone()).collect(),
            at: self.at.clone(),
        };
        let reply = match self.client.records().batch_get_best(request.clone()).await {
            Err(status) if !self.is_pinned && is_purged(&status) => {
                output::warning("a purge has run meanwhile, so the rest is of a later revision");
                request.at.clear();
                self.client.records().batch_get_best(request).await?
            }
            reply => reply?,
        };
        let reply = reply.into_inner();
        self.at = reply.revision().to_string();
        // A large reply stops short of the batch's end. The rest is asked again.
        let answered = reply.results.len().min(self.unanswered.len());
        self.unanswered.drain(..answered);
        self.received = reply.results.into();
        Ok(())
    }
}

fn row(line_number: u64, answer: &pb::GetBestResponse) -> Vec<String> {
    let kind = enum_word(answer.r#match().as_str_name()).unwrap_or_else(|| "miss".into());
    let winner = answer.record.as_ref();
    vec![
        line_number.to_string(),
        kind,
        winner.map_or("-".into(), output::record_time),
        answer.margin.map_or("-".into(), percent),
        winner.map_or("-".into(), |winner| or_dash(&winner.device)),
        winner.map_or("-".into(), |winner| winner.id.clone()),
        or_dash(&answer.caveats.join(",")),
        answer.reason.clone(),
    ]
}
