//! Requests for the log, for a revert and for a check, and their replies.

use prost::Message;

use super::{page::PageKey, pb};
use crate::{
    model::{Alias, Ban, Invalid, Revision, Token, excerpt},
    service::revert_warnings,
    store::{
        CheckReport, LogEntry, LogFilter, LogKey, Period, RevertRequest, RevertScope, Reverted,
    },
};

/// How many of the bans that it made, and of those that it lifted, an entry lists.
const LISTED_BANS: usize = 10;

/// The first word of each method that makes revisions, and `upgrade`.
pub const ACTIONS: [&str; 13] = [
    "submit", "import", "relabel", "retract", "restore", "ban", "unban", "alias", "unalias",
    "attach", "revert", "purge", "upgrade",
];

/// The key of the log. Its revision is 0 on the first page.
#[derive(Clone, PartialEq, Message)]
pub struct EntryKey {
    #[prost(int64, tag = "3")]
    revision: i64,
    #[prost(string, tag = "20")]
    token_id: String,
    #[prost(string, tag = "21")]
    action: String,
}

impl EntryKey {
    pub fn of(entry: &LogEntry) -> Self {
        Self {
            revision: entry.key.revision,
            token_id: entry.key.token_id.clone(),
            action: entry.key.action.clone(),
        }
    }

    /// `None` on the first page.
    pub fn stored(&self) -> Option<LogKey> {
        (self.revision > 0).then(|| LogKey {
            revision: self.revision,
            token_id: self.token_id.clone(),
            action: self.action.clone(),
        })
    }
}

impl PageKey for EntryKey {
    fn is_valid(&self) -> bool {
        // PostgreSQL refuses text that holds NUL.
        !self.token_id.contains('\0') && !self.action.contains('\0')
    }
}

pub fn log_filter(request: pb::ListRevisionsRequest) -> Result<LogFilter, Invalid> {
    let pb::ListRevisionsRequest {
        page_size: _,
        page_token: _,
        token_id,
        action,
        first_revision,
        last_revision,
        since,
        until,
    } = request;
    if !action.is_empty() && !ACTIONS.contains(&action.as_str()) {
        let cause = format!("{} is none of {}", excerpt(&action), ACTIONS.join(", "));
        return Err(Invalid::new("action", cause));
    }
    let first = first_revision.map_or(0, revision);
    let last = last_revision.map_or(Revision::MAX, revision);
    Ok(LogFilter {
        revisions: first..=last,
        period: period(since, until)?,
        token_id: token_or_any(&token_id)?,
        action,
    })
}

/// What is to be undone, and whether it is a dry run.
pub fn revert_request(
    request: pb::RevertRevisionRequest,
) -> Result<(RevertRequest, bool), Invalid> {
    let pb::RevertRevisionRequest {
        revision: first,
        last_revision: last,
        token_id,
        since,
        until,
        all_tokens,
        dry_run,
    } = request;
    let token_id = token_or_any(&token_id)?;
    if all_tokens && !token_id.is_empty() {
        return Err(Invalid::new("all_tokens", "cannot go with a token_id"));
    }
    let revisions = match (first, last) {
        (None, None) if !token_id.is_empty() => None,
        (None, None) => return Err(Invalid::new("revision", "is required, or else a token_id")),
        (None, Some(_)) => return Err(Invalid::new("revision", "is required with last_revision")),
        (Some(0), _) => return Err(Invalid::new("revision", "is 0, but the first is 1")),
        (Some(_), _) if since.is_some() || until.is_some() => {
            return Err(Invalid::new("revision", "cannot go with since or until"));
        }
        (Some(first), Some(last)) if last < first => {
            let cause = format!("is {last}, which comes before the first, {first}");
            return Err(Invalid::new("last_revision", cause));
        }
        (Some(first), last) => Some(revision(first)..=revision(last.unwrap_or(first))),
    };
    let request = RevertRequest {
        revisions,
        period: period(since, until)?,
        token_id,
        all_tokens,
    };
    Ok((request, dry_run))
}

/// A number that is too large for a revision is as far in the future as any.
fn revision(number: u64) -> Revision {
    number.try_into().unwrap_or(Revision::MAX)
}

fn token_or_any(token_id: &str) -> Result<String, Invalid> {
    if token_id.is_empty() {
        return Ok(String::new());
    }
    Token::parse_id("token_id", token_id)
}

fn period(since: Option<f64>, until: Option<f64>) -> Result<Period, Invalid> {
    for (field, time) in [("since", since), ("until", until)] {
        if time.is_some_and(|time| !time.is_finite()) {
            return Err(Invalid::new(field, "must be a finite number of seconds"));
        }
    }
    Ok(Period { since, until })
}

impl From<&LogEntry> for pb::LogEntry {
    fn from(entry: &LogEntry) -> Self {
        let number = |number: i64| Some(number.cast_unsigned());
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        let bans = |bans: &[Ban]| bans.iter().take(LISTED_BANS).map(pb::Ban::from).collect();
        let aliases = |aliases: &[Alias]| aliases.iter().map(pb::DeviceAlias::from).collect();
        let reverted = entry.first_reverted.zip(entry.last_reverted);
        let reverted = reverted.map(|(first, last)| RevertScope {
            first,
            last,
            token_id: text(&entry.reverted_token_id),
        });
        Self {
            revision: number(entry.key.revision),
            time: entry.time,
            token_id: entry.key.token_id.clone(),
            token_name: text(&entry.token_name),
            action: entry.key.action.clone(),
            shared: Some(entry.other_tokens > 0),
            added: number(entry.added),
            relabelled: number(entry.changed.relabelled),
            retracted: number(entry.changed.retracted),
            restored: number(entry.changed.restored),
            renewed: number(entry.changed.renewed),
            purged: number(entry.purged.unwrap_or(0)),
            source: text(&entry.source),
            label: text(&entry.label),
            reason: text(&entry.reason),
            banned: bans(&entry.rules.banned),
            unbanned: bans(&entry.rules.unbanned),
            aliased: aliases(&entry.rules.aliased),
            unaliased: aliases(&entry.rules.unaliased),
            workload_id: text(&entry.attached_to.map(|id| id.to_string())),
            reverted: reverted.as_ref().map(Into::into),
        }
    }
}

impl From<&Alias> for pb::DeviceAlias {
    fn from(alias: &Alias) -> Self {
        Self {
            device: alias.device.name().into(),
            alias: alias.alias.name().into(),
        }
    }
}

impl From<&RevertScope> for pb::RevertedRevisions {
    fn from(scope: &RevertScope) -> Self {
        Self {
            first: Some(scope.first.cast_unsigned()),
            last: Some(scope.last.cast_unsigned()),
            token_id: scope.token_id.clone(),
        }
    }
}

pub fn revert_response(reverted: &Reverted, revision: Revision) -> pb::RevertRevisionResponse {
    let number = |number: i64| Some(number.cast_unsigned());
    pb::RevertRevisionResponse {
        revision: number(revision),
        changed: Some(reverted.changes_something()),
        reverted: Some((&reverted.scope).into()),
        retracted: number(reverted.records.retracted),
        restored: number(reverted.records.restored),
        relabelled: number(reverted.records.relabelled),
        renewed: number(reverted.records.renewed),
        bans: Some(reverted.bans as u64),
        aliases: Some(reverted.aliases as u64),
        tensors: Some(reverted.tensors as u64),
        files: Some(reverted.files as u64),
        left: number(reverted.left + reverted.mixed_labels),
        purged: number(reverted.purged),
        warnings: revert_warnings(reverted),
    }
}

impl From<CheckReport> for pb::CheckDatabaseResponse {
    fn from(report: CheckReport) -> Self {
        let problems = report.problems.into_iter();
        let problems = problems.map(|problem| pb::DatabaseProblem {
            table: problem.table.into(),
            reason: problem.message,
        });
        Self {
            problem_count: Some(report.problem_count),
            problems: problems.collect(),
            records: Some(report.records),
            revision: Some(report.revision.cast_unsigned()),
        }
    }
}
