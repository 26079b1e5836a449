//! Settles which changes a revert is about, or why it is refused.

use std::{fmt, ops::RangeInclusive};

use sqlx::{AnyConnection, FromRow};

use crate::{
    model::Revision,
    store::{
        Period, Result,
        log::is_by,
        sql::{Sql, SqlText, sql},
    },
};

/// The most tokens or revisions that a refusal or a warning names.
const NAMED: usize = 10;

/// What a caller asks to have undone.
#[derive(Debug, Clone)]
pub struct RevertRequest {
    /// `None` for all those of the token.
    pub revisions: Option<RangeInclusive<Revision>>,
    pub period: Period,
    /// Empty for every token's part.
    pub token_id: String,
    /// Whether the revisions may be those of several tokens.
    pub all_tokens: bool,
}

/// Why a revert changes nothing.
#[derive(Debug, PartialEq)]
pub enum RevertRefusal {
    Future {
        asked: Revision,
        latest: Revision,
    },
    /// The token has no part in the revisions.
    NoPart,
    Irreversible(Irreversible),
    /// The first few of the tokens that have a part in the revisions.
    SeveralTokens(Vec<String>),
    /// All that is left to undo needs records that have been purged.
    Purged,
    TooManyBans,
    TooManyAliases,
}

/// An upgrade or a purge.
#[derive(Debug, Clone, PartialEq, FromRow)]
pub struct Irreversible {
    pub revision: Revision,
    pub action: String,
}

/// The changes that a revert undoes: those of some revisions, or one token's part in them.
#[derive(Debug, Clone, Default)]
pub struct RevertScope {
    pub first: Revision,
    pub last: Revision,
    /// Empty for every token's part.
    pub token_id: String,
}

impl fmt::Display for RevertScope {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (first, last) = (self.first, self.last);
        if !self.token_id.is_empty() {
            write!(formatter, "the part of token {} in ", self.token_id)?;
        }
        if first == last {
            write!(formatter, "revision {first}")
        } else {
            write!(formatter, "revisions {first} to {last}")
        }
    }
}

/// What the log says about a scope.
#[derive(FromRow)]
pub(super) struct Logged {
    first: Option<Revision>,
    last: Option<Revision>,
    /// Its records have numbers above the first of these, and up to the second.
    #[sqlx(skip)]
    pub after_record: i64,
    pub last_record: i64,
    /// How many times it moved or renewed a record.
    pub record_changes: i64,
    /// How many of those gave a label that cannot be told from another token's.
    pub mixed_labels: i64,
    #[sqlx(skip)]
    pub irreversible: Vec<Irreversible>,
}

impl RevertRequest {
    pub(super) async fn settle(
        &self,
        connection: &mut AnyConnection,
        head: Revision,
    ) -> Result<std::result::Result<(RevertScope, Logged), RevertRefusal>> {
        let revisions = self.revisions.clone().unwrap_or(1..=head);
        if *revisions.end() > head {
            let (asked, latest) = (*revisions.end(), head);
            return Ok(Err(RevertRefusal::Future { asked, latest }));
        }
        let revisions = self.period.narrow(connection, revisions).await?;
        let mut scope = RevertScope {
            first: *revisions.start(),
            last: *revisions.end(),
            token_id: self.token_id.clone(),
        };

        let logged = scope.read_log(connection).await?;
        let (Some(first), Some(last)) = (logged.first, logged.last) else {
            return Ok(Err(RevertRefusal::NoPart));
        };
        (scope.first, scope.last) = (first, last);
        // One purge must not keep everything else that a token did from being undone.
        if let Some(irreversible) = logged.irreversible.first()
            && self.revisions.is_some()
        {
            return Ok(Err(RevertRefusal::Irreversible(irreversible.clone())));
        }
        if scope.token_id.is_empty() && !self.all_tokens {
            let tokens = scope.tokens(connection).await?;
            if tokens.len() > 1 {
                return Ok(Err(RevertRefusal::SeveralTokens(tokens)));
            }
        }
        Ok(Ok((scope, logged)))
    }
}

impl RevertScope {
    /// Whether it has what this token did in this revision.
    pub(super) fn has(&self, revision: Revision, token_id: &str) -> bool {
        let has_token = self.token_id.is_empty() || self.token_id == token_id;
        has_token && (self.first..=self.last).contains(&revision)
    }

    /// Holds if the column has one of its revisions, whoever made that.
    pub(super) fn spans(&self, column: SqlText) -> Sql {
        let (first, last) = (self.first, self.last);
        sql!("{column} BETWEEN {first} AND {last}", column, first, last)
    }

    /// Holds if the column has one of its revisions. It suits changes that share no revision.
    pub(super) fn has_revision(&self, column: SqlText) -> Sql {
        self.has_entry(column, sql!("TRUE"))
    }

    /// Holds if it made the move `m`.
    ///
    /// A move does not say whose it is. So of a shared revision it has the moves only if no other
    /// token moved a record there.
    pub(super) fn has_move(&self) -> Sql {
        let made_the_moves = sql!(
            "v.relabelled + v.retracted + v.restored > 0 AND NOT {has_mixed_labels}",
            has_mixed_labels = self.has_mixed_labels(),
        );
        self.has_entry(SqlText("m.until"), made_the_moves)
    }

    /// Holds if the token `column` is its own.
    pub(super) fn has_token(&self, column: SqlText) -> Sql {
        let token_id = &self.token_id;
        let is_own = sql!("{column} = {token_id}", column, token_id);
        Sql::all((!token_id.is_empty()).then_some(is_own))
    }

    /// Holds if it has an entry `v`, for the revision in the column, that meets `condition`.
    fn has_entry(&self, column: SqlText, condition: Sql) -> Sql {
        sql!(
            "{is_spanned} AND EXISTS (
                 SELECT 1 FROM revisions v WHERE v.revision = {column} AND {is_own} AND {condition}
             )",
            is_spanned = self.spans(column),
            column,
            is_own = is_by(&self.token_id),
            condition,
        )
    }

    /// Holds if a token outside the scope gave labels in the revision of the entry `v`.
    fn has_mixed_labels(&self) -> Sql {
        sql!(
            "EXISTS (
                 SELECT 1 FROM revisions other
                 WHERE other.revision = v.revision AND other.relabelled > 0 AND NOT ({is_own})
             )",
            is_own = self.has_token(SqlText("other.token_id")),
        )
    }

    /// Holds if it has the entry `v`.
    fn entries(&self) -> Sql {
        Sql::all([self.spans(SqlText("v.revision")), is_by(&self.token_id)])
    }

    async fn read_log(&self, connection: &mut AnyConnection) -> Result<Logged> {
        let query = sql!(
            "SELECT min(revision) AS first, max(revision) AS last,
                    coalesce(max(last_record) FILTER (WHERE added > 0), 0) AS last_record,
                    CAST(coalesce(sum(relabelled + retracted + restored + renewed), 0) AS BIGINT)
                        AS record_changes,
                    CAST(coalesce(sum(relabelled) FILTER (
                        WHERE relabelled > 0 AND {has_mixed_labels}
                    ), 0) AS BIGINT) AS mixed_labels
             FROM revisions v WHERE {is_own}",
            has_mixed_labels = self.has_mixed_labels(),
            is_own = self.entries(),
        );
        let mut logged: Logged = query.plan_afresh().fetch_one(connection).await?;

        let query = sql!(
            "SELECT last_record FROM revisions WHERE revision < {first} AND added > 0
             ORDER BY revision DESC LIMIT 1",
            first = logged.first.unwrap_or(0),
        );
        logged.after_record = query.fetch_column(connection).await?.pop().unwrap_or(0);

        let query = sql!(
            "SELECT revision, action FROM revisions v
             WHERE {is_own} AND action IN ('upgrade', 'purge') ORDER BY revision LIMIT {NAMED}",
            is_own = self.entries(),
            NAMED,
        );
        logged.irreversible = query.plan_afresh().fetch_all(connection).await?;
        Ok(logged)
    }

    async fn tokens(&self, connection: &mut AnyConnection) -> Result<Vec<String>> {
        let query = sql!(
            "SELECT DISTINCT token_id FROM revisions v WHERE {is_own}
             ORDER BY token_id LIMIT {NAMED}",
            is_own = self.entries(),
            NAMED,
        );
        query.plan_afresh().fetch_column(connection).await
    }
}
