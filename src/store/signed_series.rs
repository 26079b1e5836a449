//! How a record's row says that it is retracted: the number in its `series` column is negated.
//!
//! So a statement that compares that column with a series' number sees only visible records, and
//! one index serves both kinds.
//!
//! A purged record has 0 there until its row is deleted, so no statement sees it as either kind.

use super::sql::{Sql, SqlText, sql};

/// The `series` column of `records` or `moves`: a record's series, and whether it is retracted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SignedSeries(i64);

impl SignedSeries {
    pub const PURGED: Self = Self(0);

    pub fn visible(series: i64) -> Self {
        Self(series)
    }

    pub fn retracted(series: i64) -> Self {
        Self(-series)
    }

    pub fn from_stored(number: i64) -> Self {
        Self(number)
    }

    pub fn to_stored(self) -> i64 {
        self.0
    }

    /// The number of the series, whether the record is retracted or not.
    pub fn seq(self) -> i64 {
        self.0.abs()
    }

    /// It also holds for [`Self::PURGED`], which counts in no series either.
    pub fn is_retracted(self) -> bool {
        self.0 <= 0
    }

    /// [`Self::seq`] in SQL.
    pub fn seq_in(column: SqlText) -> Sql {
        sql!("abs({column})", column)
    }

    /// [`Self::retracted`] in SQL.
    pub fn retracted_in(column: SqlText) -> Sql {
        sql!("-{column}", column)
    }

    /// Holds for [`Self::PURGED`]. It uses no index.
    pub fn is_purged_in(column: SqlText) -> Sql {
        sql!("({column} + 0 = 0)", column)
    }

    /// Holds for a retracted record, but not for a purged one.
    pub fn is_retracted_in(column: SqlText) -> Sql {
        sql!("{column} < 0", column)
    }

    /// Holds for a visible record. Most are, so `+ 0` keeps the engines from using the index.
    pub fn is_visible_in(column: SqlText) -> Sql {
        sql!("{column} + 0 > 0", column)
    }
}
