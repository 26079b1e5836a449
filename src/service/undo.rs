//! Shows who changed what, takes changes back, and verifies the database.

use itertools::Itertools;

use super::{Error, Result, bulk, slots::Slots, writes::Queue};
use crate::{
    model::{
        Revision,
        limits::{ALIASED_NAMES, BANS, CHECKS},
    },
    store::{
        CheckReport, Irreversible, LogEntry, LogFilter, LogKey, Revert, RevertRefusal,
        RevertRequest, Reverted, Store,
    },
};

pub struct Undo {
    store: Store,
    writes: Queue,
    checks: Slots,
}

impl Undo {
    pub fn new(store: &Store, writes: &Queue) -> Self {
        Self {
            store: store.clone(),
            writes: writes.clone(),
            checks: Slots::new("check", CHECKS),
        }
    }

    /// Up to `limit` entries of the log that are older than `after`, the newest first.
    pub async fn log(
        &self,
        filter: LogFilter,
        after: Option<LogKey>,
        limit: usize,
    ) -> Result<Vec<LogEntry>> {
        let store = self.store.clone();
        let reading = async move { store.log(&filter, after.as_ref(), limit).await };
        Ok(bulk::run(reading).await??)
    }

    /// Undoes the changes in one revision, and gives the latest revision afterwards.
    pub async fn revert(
        &self,
        request: RevertRequest,
        dry_run: bool,
    ) -> Result<(Reverted, Revision)> {
        let token_id = request.token_id.clone();
        let (outcome, revision) = if dry_run {
            let store = self.store.clone();
            bulk::run(async move { store.try_revert(request).await }).await??
        } else {
            self.writes.run_long(Revert::new(request)).await?
        };
        let reverted = outcome.map_err(|refusal| refused(refusal, &token_id))?;
        Ok((reverted, revision))
    }

    pub async fn check(&self) -> Result<CheckReport> {
        let _slot = self.checks.take()?;
        let store = self.store.clone();
        Ok(bulk::run(async move { store.check().await }).await??)
    }
}

/// What a revert has not undone, and why.
pub fn revert_warnings(reverted: &Reverted) -> Vec<String> {
    let counts = [
        (
            reverted.left,
            "left, because of later revisions; revert those first",
        ),
        (
            reverted.mixed_labels,
            "left, because another token gave labels in the same revision; \
             revert that revision for all tokens",
        ),
        (
            reverted.purged,
            "not undone, because the records have been purged",
        ),
    ];
    let mut warnings = Vec::new();
    for (count, why) in counts {
        if count > 0 {
            let verb = if count == 1 { "was" } else { "were" };
            warnings.push(format!("{count} of the changes {verb} {why}"));
        }
    }
    warnings.extend(reverted.irreversible.iter().map(why_irreversible));
    warnings
}

fn why_irreversible(Irreversible { revision, action }: &Irreversible) -> String {
    format!("the {action} in revision {revision} cannot be undone, except from a backup")
}

fn refused(refusal: RevertRefusal, token_id: &str) -> Error {
    let cause = match refusal {
        RevertRefusal::Future { asked, latest } => {
            return Error::FutureRevert { asked, latest };
        }
        RevertRefusal::NoPart => {
            return Error::NotFound(format!(
                "token_id: the token {token_id} has no part in those revisions; \
                 `tunedb log` shows who has"
            ));
        }
        RevertRefusal::Irreversible(irreversible) => why_irreversible(&irreversible),
        RevertRefusal::SeveralTokens(tokens) => {
            let shown = |id: &String| {
                if id.is_empty() {
                    "none".into()
                } else {
                    id.clone()
                }
            };
            format!(
                "several tokens share this ({}), so nothing was changed; undo the part of one with \
                 --token-id, or all of it with --all-tokens",
                tokens.iter().map(shown).join(", ")
            )
        }
        RevertRefusal::Purged => {
            "the records that this would change have been purged, and only a backup has them".into()
        }
        RevertRefusal::TooManyBans => {
            format!("this would exceed the limit of {BANS} bans; lift some first")
        }
        RevertRefusal::TooManyAliases => {
            format!("this would give more than {ALIASED_NAMES} names an alias; unalias some first")
        }
    };
    Error::Precondition(cause)
}
