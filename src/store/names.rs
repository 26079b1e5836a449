//! The distinct names that have ever been stored, for completing or correcting one that is typed.

use super::{
    Result, Store,
    conditions::contains,
    sql::{SqlText, sql},
};

/// A kind of name that a filter can ask for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredName {
    Source,
    Device,
    Toolchain,
    Code,
    Tuner,
    Workload,
    Worker,
}

impl StoredName {
    pub const ALL: [Self; 7] = [
        Self::Source,
        Self::Device,
        Self::Toolchain,
        Self::Code,
        Self::Tuner,
        Self::Workload,
        Self::Worker,
    ];

    pub fn noun(self) -> &'static str {
        match self {
            Self::Source => "source",
            Self::Device => "device",
            Self::Toolchain => "toolchain",
            Self::Code => "code",
            Self::Tuner => "tuner",
            Self::Workload => "workload name",
            Self::Worker => "worker",
        }
    }

    fn table_and_column(self) -> [SqlText; 2] {
        let names = match self {
            Self::Source => ["sources", "name"],
            Self::Device => ["series", "device"],
            Self::Toolchain => ["setups", "toolchain"],
            Self::Code => ["setups", "code"],
            Self::Tuner => ["workloads", "tuner"],
            Self::Workload => ["workloads", "name"],
            Self::Worker => ["sources", "worker"],
        };
        names.map(SqlText)
    }
}

impl Store {
    /// The first `limit` names that contain `part` in any letter case, whether in use or not.
    pub async fn names(&self, kind: StoredName, part: &str, limit: usize) -> Result<Vec<String>> {
        let [table, column] = kind.table_and_column();
        let query = sql!(
            "SELECT name FROM (SELECT DISTINCT {column} AS name FROM {table}) names
             WHERE name <> '' AND {has_part} ORDER BY name LIMIT {limit}",
            column,
            table,
            has_part = contains(SqlText("name"), part),
            limit,
        );
        self.read_column(query).await
    }
}
