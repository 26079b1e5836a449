//! Which stored targets a filter accepts. SQL cannot compare targets, so they are listed for it.

use sqlx::{AnyConnection, FromRow};

use super::{
    Result,
    conditions::workload_conditions,
    series::SERIES_TABLES,
    sql::{Sql, sql, stored_target},
};
use crate::model::{Rules, TargetFilter, WorkloadConditions};

/// Up to this many spellings are bound in a statement. The engines limit bound values.
const BOUND_SPELLINGS: usize = 256;

#[derive(Debug, Clone)]
pub(super) enum AcceptedTargets {
    Spellings(Vec<String>),
    /// For each spelling, the number of one setup that has it.
    LikeSetups(Vec<i64>),
}

#[derive(FromRow)]
struct SpellingRow {
    target: String,
    setup: i64,
}

impl Default for AcceptedTargets {
    fn default() -> Self {
        Self::Spellings(Vec::new())
    }
}

impl AcceptedTargets {
    /// Of the spellings that the chosen workloads have, those that `wanted` accepts.
    pub async fn find(
        connection: &mut AnyConnection,
        workloads: WorkloadConditions<'_>,
        wanted: &TargetFilter,
        rules: &Rules,
    ) -> Result<Self> {
        let wanted = wanted.seen_by(rules);
        let query = sql!(
            "SELECT u.target, max(u.seq) AS setup FROM {SERIES_TABLES}
             WHERE {is_chosen} GROUP BY u.target",
            SERIES_TABLES,
            is_chosen = workload_conditions(workloads),
        );
        let mut accepted = Vec::new();
        for row in query.fetch_all::<SpellingRow>(connection).await? {
            if wanted.accepts(&stored_target(&row.target)?.seen_by(rules)) {
                accepted.push(row);
            }
        }
        if accepted.len() > BOUND_SPELLINGS {
            return Ok(Self::LikeSetups(
                accepted.iter().map(|row| row.setup).collect(),
            ));
        }
        Ok(Self::Spellings(
            accepted.into_iter().map(|row| row.target).collect(),
        ))
    }

    /// Holds if the setup `u` has one of them.
    pub fn condition(&self) -> Sql {
        match self {
            Self::Spellings(spellings) => {
                sql!("u.target IN {targets}", targets = Sql::list(spellings))
            }
            // IS TRUE makes PostgreSQL hash the spellings once, and not join them to each row.
            Self::LikeSetups(setups) => sql!(
                "(u.target IN (SELECT target FROM setups WHERE seq IN {setups})) IS TRUE",
                setups = Sql::list(setups.iter().copied()),
            ),
        }
    }
}
