//! Reads the bans and aliases. They are few and seldom change, so all of them are kept in memory.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use sqlx::{AnyConnection, FromRow};

use super::{
    Error, Result, Store,
    feed::read_head,
    sql::{sql, stored_device, stored_key},
};
use crate::model::{Alias, Ban, BanScope, Device, Revision, RuleBook, Rules, Span, WorkloadScope};

/// The rule book that was read last.
#[derive(Default)]
pub(super) struct KnownRules(Mutex<Option<KnownBook>>);

#[derive(Clone)]
struct KnownBook {
    book: Arc<RuleBook>,
    /// The last revision that changed it.
    ruled: Revision,
    /// It is known to be complete up to this revision.
    complete_until: Revision,
}

/// What the table `head` says about the rules.
#[derive(Clone, Copy, FromRow)]
pub(super) struct RulesHead {
    release_1_until: Revision,
    ruled: Revision,
}

impl KnownRules {
    fn at(&self, revision: Revision) -> Option<Rules> {
        let known = self.lock();
        let known = known.as_ref()?;
        (revision <= known.complete_until).then(|| known.book.at(revision))
    }

    fn lock(&self) -> MutexGuard<'_, Option<KnownBook>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    /// What holds at a revision, which must be committed.
    pub async fn rules(&self, revision: Revision) -> Result<Rules> {
        match self.known_rules.at(revision) {
            Some(rules) => Ok(rules),
            None => self.rules_on(&mut *self.reader().await?, revision).await,
        }
    }

    /// Notes that a revision changed no ban or alias, which saves asking the database.
    pub fn note_same_rules(&self, revision: Revision) {
        if let Some(known) = self.known_rules.lock().as_mut()
            && known.complete_until == revision - 1
        {
            known.complete_until = revision;
        }
    }

    /// What holds at the latest revision.
    pub async fn latest_rules(&self) -> Result<Rules> {
        self.latest_rules_on(&mut *self.reader().await?).await
    }

    /// As [`Self::latest_rules`], on a connection that is not making a revision.
    pub(super) async fn latest_rules_on(&self, connection: &mut AnyConnection) -> Result<Rules> {
        let head = read_head(connection).await?;
        self.rules_on(connection, head).await
    }

    /// As [`Self::rules`], on a given connection.
    pub(super) async fn rules_on(
        &self,
        connection: &mut AnyConnection,
        revision: Revision,
    ) -> Result<Rules> {
        if let Some(rules) = self.known_rules.at(revision) {
            return Ok(rules);
        }
        let query = sql!("SELECT release_1_until, ruled FROM head");
        let head = query.fetch_one(connection).await?;
        self.rules_given(connection, head, revision).await
    }

    /// As [`Self::rules_on`], for a caller that has read `head` at that revision or later.
    pub(super) async fn rules_given(
        &self,
        connection: &mut AnyConnection,
        head: RulesHead,
        revision: Revision,
    ) -> Result<Rules> {
        let known = self.known_rules.lock().clone();
        let mut known = match known {
            Some(known) if known.ruled >= head.ruled => known,
            _ => KnownBook {
                book: Arc::new(read_book(connection, head).await?),
                ruled: head.ruled,
                complete_until: head.ruled,
            },
        };
        known.complete_until = known.complete_until.max(revision);
        let rules = known.book.at(revision);

        let mut kept = self.known_rules.lock();
        let is_newer = |kept: &KnownBook| known.complete_until > kept.complete_until;
        if kept.as_ref().is_none_or(is_newer) {
            *kept = Some(known);
        }
        Ok(rules)
    }
}

#[derive(FromRow)]
struct SpanRow {
    since: Revision,
    until: Option<Revision>,
}

#[derive(FromRow)]
struct BanRow {
    seq: i64,
    /// Empty if the ban is for a name.
    key_json: String,
    tuner: String,
    variant: Option<String>,
    name: String,
    config_json: String,
    reason: String,
    #[sqlx(flatten)]
    span: SpanRow,
}

#[derive(FromRow)]
struct AliasRow {
    seq: i64,
    device: String,
    alias: String,
    #[sqlx(flatten)]
    span: SpanRow,
}

/// Reads the book as it stood at `head.ruled`. Later rows may belong to a write that is still open.
async fn read_book(connection: &mut AnyConnection, head: RulesHead) -> Result<RuleBook> {
    let RulesHead {
        release_1_until,
        ruled,
    } = head;
    let span = |row: SpanRow| Span {
        since: row.since,
        until: row.until.filter(|&until| until <= ruled),
    };

    let query = sql!(
        "SELECT seq, key_json, tuner, variant, name, config_json, reason, since, until
         FROM bans WHERE since <= {ruled} ORDER BY seq",
        ruled,
    );
    let mut bans = Vec::new();
    for row in query.fetch_all::<BanRow>(connection).await? {
        let scope = if row.key_json.is_empty() {
            BanScope::Name(row.name)
        } else {
            BanScope::Workload(WorkloadScope {
                key: stored_key(&row.key_json)?,
                tuner: row.tuner,
                variant: row.variant,
            })
        };
        bans.push(Ban {
            seq: row.seq,
            scope,
            config_json: row.config_json,
            reason: row.reason,
            span: span(row.span),
        });
    }

    let query = sql!(
        "SELECT seq, device, alias, since, until FROM aliases
         WHERE since <= {ruled} ORDER BY seq",
        ruled,
    );
    let mut aliases = Vec::new();
    for row in query.fetch_all::<AliasRow>(connection).await? {
        aliases.push(Alias {
            seq: row.seq,
            device: named_device(&row.device)?,
            alias: named_device(&row.alias)?,
            span: span(row.span),
        });
    }
    Ok(RuleBook::new(release_1_until, bans, aliases))
}

fn named_device(name: &str) -> Result<Device> {
    stored_device(name)?.ok_or_else(|| Error::damaged("an alias names no device"))
}
