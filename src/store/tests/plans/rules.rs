//! What a plan may do, in terms that suit both engines.

use std::fmt;

use itertools::Itertools;

/// The tables that may be read whole, and why. Every other table is taken to grow.
const SMALL_TABLES: [(&str, &str); 7] = [
    ("head", "it has one row"),
    ("_sqlx_migrations", "it has a row for each migration"),
    ("aliases", "a limit keeps them few, and they stay in memory"),
    ("bans", "a limit keeps them few, and they stay in memory"),
    ("suites", "a limit keeps them few"),
    ("snapshots", "people make them one at a time"),
    ("tokens", "people make them one at a time"),
];

/// Ranges that are short although one end is open, and why. The sign is that of the one bound.
const SHORT_RANGES: [(&str, &str); 7] = [
    ("changes.revision >", "it is what came after the revision"),
    ("moves.until >", "it is what came after the revision"),
    (
        "moves.record >",
        "it is skipped unless a record moved since",
    ),
    ("activity.minute <", "old rows are deleted as they are met"),
    ("misses.last_time <", "old rows are deleted as they are met"),
    ("jobs.id <", "old rows are deleted as they are met"),
    (
        "jobs.expire_time <",
        "late leases are ended as they are met",
    ),
];

/// Columns in which most rows of a table may have one value. Giving it does not bound a read.
const BROAD_COLUMNS: [&str; 6] = ["action", "state", "status", "suite", "token_id", "tuner"];

/// How a plan reads one table.
#[derive(Debug, Default)]
pub struct Read {
    pub table: String,
    /// The leading columns of the index, for as long as each must have given values.
    pub fixed: Vec<String>,
    /// The index's next column, if it has a bound.
    pub range: Option<Range>,
    /// Whether the engine first builds an index of the whole table.
    pub builds_index: bool,
    pub extent: Extent,
}

#[derive(Debug)]
pub struct Range {
    pub column: String,
    pub has_start: bool,
    pub has_end: bool,
}

/// How many of the rows that the index allows are read.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Extent {
    #[default]
    All,
    /// All, since they are sorted before a limit applies.
    AllToSort,
    UpToLimit,
    /// Only the first or the last few, with none passed over.
    OneEnd,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    WholeTable,
    OpenRange,
    SortedPage,
    AutomaticIndex,
}

impl Read {
    /// What is wrong with it, in an operation that goes through `paged_tables` a page at a time.
    pub fn fault(&self, paged_tables: &[&str]) -> Option<Fault> {
        if SMALL_TABLES.iter().any(|(table, _)| *table == self.table) {
            return None;
        }
        if self.builds_index {
            return Some(Fault::AutomaticIndex);
        }
        // A limit alone is no bound: a search for one row may pass over all the others.
        let is_page = self.extent == Extent::UpToLimit && paged_tables.contains(&&*self.table);
        if is_page || self.extent == Extent::OneEnd || self.is_bounded() {
            None
        } else if self.extent == Extent::AllToSort {
            Some(Fault::SortedPage)
        } else if self.columns().next().is_some() {
            Some(Fault::OpenRange)
        } else {
            Some(Fault::WholeTable)
        }
    }

    /// Whether it goes by an index that starts as `index` does, such as `records(series, status)`.
    pub fn seeks(&self, index: &str) -> bool {
        let (table, columns) = index.trim_end_matches(')').split_once('(').unwrap();
        let wanted = columns.split(", ").collect_vec();
        let has_columns = self.columns().collect_vec().starts_with(&wanted);
        self.table == table && has_columns && !self.builds_index
    }

    fn is_bounded(&self) -> bool {
        let is_narrow = |column: &String| !BROAD_COLUMNS.contains(&column.as_str());
        self.fixed.iter().any(is_narrow) || self.range.iter().any(|range| self.is_short(range))
    }

    fn is_short(&self, range: &Range) -> bool {
        let sign = if range.has_start { '>' } else { '<' };
        let name = format!("{}.{} {sign}", self.table, range.column);
        (range.has_start && range.has_end) || SHORT_RANGES.iter().any(|(short, _)| *short == name)
    }

    fn columns(&self) -> impl Iterator<Item = &str> {
        let ranged = self.range.iter().map(|range| &range.column);
        self.fixed.iter().chain(ranged).map(String::as_str)
    }
}

impl fmt::Display for Read {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}({})", self.table, self.columns().join(", "))
    }
}

/// An engine's plan for one statement.
#[derive(Default)]
pub struct Plan {
    pub reads: Vec<Read>,
    /// As the engine prints it.
    pub text: String,
}
