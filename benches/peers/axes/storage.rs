//! Where a database is kept: in a SQLite file, or on the benchmark's PostgreSQL server.

use std::{env, ffi::OsString, process};

use anyhow::{Context, Result, bail};

use crate::{Bench, peers::psql};

pub enum Engine {
    Sqlite,
    Postgres { server_url: String },
}

impl Engine {
    pub fn chosen() -> Result<Self> {
        match env::var("TUNEDB_BENCH_ENGINE").as_deref() {
            Err(_) | Ok("" | "sqlite") => Ok(Self::Sqlite),
            Ok("postgres") => {
                let server_url = env::var("TUNEDB_TEST_POSTGRES")
                    .context("run this through scripts/bench, which starts PostgreSQL")?;
                Ok(Self::Postgres { server_url })
            }
            Ok(other) => bail!("the engines are sqlite and postgres, not {other}"),
        }
    }
}

/// An empty database. One on PostgreSQL is deleted when this is dropped.
pub enum Storage {
    File(OsString),
    Postgres { server_url: String, name: String },
}

impl Storage {
    pub fn new(bench: &Bench, engine: &Engine, name: &str) -> Result<Self> {
        let name = format!("axes_{name}_{}", process::id());
        let Engine::Postgres { server_url } = engine else {
            return Ok(Self::File(bench.path(&format!("{name}.sqlite")).into()));
        };
        administer(server_url, &format!("CREATE DATABASE {name}"))?;
        let server_url = server_url.clone();
        Ok(Self::Postgres { server_url, name })
    }

    /// The value for `--db`.
    pub fn location(&self) -> OsString {
        match self {
            Self::File(path) => path.clone(),
            Self::Postgres { server_url, name } => format!("{server_url}/{name}").into(),
        }
    }

    /// Does now what PostgreSQL would do by itself in the middle of a measurement.
    pub fn vacuum(&self) -> Result<()> {
        if let Self::Postgres { server_url, name } = self {
            psql(&format!("{server_url}/{name}"), "VACUUM ANALYZE")?;
        }
        Ok(())
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if let Self::Postgres { server_url, name } = self {
            administer(server_url, &format!("DROP DATABASE {name} WITH (FORCE)")).ok();
        }
    }
}

fn administer(server_url: &str, sql: &str) -> Result<String> {
    psql(&format!("{server_url}/postgres"), sql)
}
