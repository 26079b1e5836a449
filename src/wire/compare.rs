//! A comparison's request, and its stream of replies.

use std::iter;

use prost::Message;

use super::{
    best::rank,
    filter::{enum_value, record_query},
    pb,
};
use crate::{
    model::{Invalid, limits::STREAM_WINDOW_BYTES},
    service::{
        self, At, Axis, Change, CompareQuery, ComparedRow, Comparison, ComparisonSummary,
        DEFAULT_THRESHOLD, SideWinner,
    },
};

/// A reply ends with the row that reaches this size.
const REPLY_BYTES: usize = STREAM_WINDOW_BYTES / 2;

pub fn query(request: pb::CompareWinnersRequest) -> Result<CompareQuery, Invalid> {
    let pb::CompareWinnersRequest {
        axis: axis_number,
        before,
        after,
        filter,
        threshold,
        rank: rank_number,
        at,
    } = request;
    let threshold = threshold.unwrap_or(DEFAULT_THRESHOLD);
    if !(threshold.is_finite() && threshold >= 0.0) {
        let cause = format!("is {threshold}, but must be a share of 0 or more, such as 0.05");
        return Err(Invalid::new("threshold", cause));
    }
    Ok(CompareQuery {
        axis: axis(axis_number)?,
        before,
        after,
        records: record_query(filter.as_ref())?,
        at: At::parse(&at)?,
        threshold,
        rank: rank(rank_number)?,
    })
}

fn axis(number: i32) -> Result<Axis, Invalid> {
    Ok(match enum_value("axis", number)? {
        pb::Axis::Unspecified => return Err(Invalid::new("axis", "is required")),
        pb::Axis::At => Axis::At,
        pb::Axis::Toolchain => Axis::Toolchain,
        pb::Axis::Device => Axis::Device,
        pb::Axis::Code => Axis::Code,
        pb::Axis::Source => Axis::Source,
    })
}

/// The summary, and then the rows. Each reply is read only when it is asked for.
pub fn replies(
    comparison: Comparison,
) -> impl Iterator<Item = service::Result<pb::CompareWinnersResponse>> {
    let first = pb::CompareWinnersResponse {
        summary: Some((&comparison.summary).into()),
        rows: Vec::new(),
    };
    let mut sent = 0;
    let rest = iter::from_fn(move || {
        (sent < comparison.row_count()).then(|| next_rows(&comparison, &mut sent))
    });
    iter::once(Ok(first)).chain(rest)
}

fn next_rows(
    comparison: &Comparison,
    sent: &mut usize,
) -> service::Result<pb::CompareWinnersResponse> {
    let mut reply = pb::CompareWinnersResponse::default();
    let mut bytes = 0;
    while *sent < comparison.row_count() && bytes < REPLY_BYTES {
        *sent += 1;
        let row = pb::ComparedWorkload::from(comparison.row(*sent - 1)?);
        bytes += row.encoded_len();
        reply.rows.push(row);
    }
    Ok(reply)
}

impl From<&ComparisonSummary> for pb::ComparisonSummary {
    fn from(summary: &ComparisonSummary) -> Self {
        Self {
            before_name: summary.before.clone(),
            after_name: summary.after.clone(),
            before_revision: Some(summary.before_revision as u64),
            after_revision: Some(summary.after_revision as u64),
            threshold: summary.threshold,
            compared: summary.compared,
            slower: summary.slower,
            faster: summary.faster,
            slower_within_noise: summary.slower_within_noise,
            faster_within_noise: summary.faster_within_noise,
            winners_changed: summary.winners_changed,
            only_before: summary.only_before,
            only_after: summary.only_after,
            untimed: summary.untimed,
            ratio: summary.ratio,
            total_before: summary.total_before,
            total_after: summary.total_after,
            warnings: summary.warnings.clone(),
        }
    }
}

impl From<ComparedRow> for pb::ComparedWorkload {
    fn from(row: ComparedRow) -> Self {
        let either = row.either();
        Self {
            workload_id: either.workload_id.clone(),
            tuner: either.tuner.clone(),
            workload_name: either.name.clone(),
            key_json: either.key_json.clone(),
            arguments: either.arguments.clone(),
            count: row.count,
            change: pb::Change::from(row.change).into(),
            before: row.before.map(Into::into),
            after: row.after.map(Into::into),
            ratio: row.ratio,
            noise: row.noise,
            within_noise: row.within_noise,
            winner_changed: row.winner_changed,
        }
    }
}

impl From<SideWinner> for pb::SideWinner {
    fn from(winner: SideWinner) -> Self {
        Self {
            record_id: winner.record_id,
            config_json: winner.config_json,
            cost: winner.cost,
            measurements: winner.measurements,
            spread: winner.spread,
            device: winner.device,
            target: winner.target,
            toolchain: winner.toolchain,
            code: winner.code,
        }
    }
}

impl From<Change> for pb::Change {
    fn from(change: Change) -> Self {
        match change {
            Change::Slower => Self::Slower,
            Change::Same => Self::Same,
            Change::Faster => Self::Faster,
            Change::OnlyBefore => Self::OnlyBefore,
            Change::Untimed => Self::Untimed,
            Change::OnlyAfter => Self::OnlyAfter,
        }
    }
}
