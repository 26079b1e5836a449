//! How each operation's time grows when one thing in the database is ten times as many.
//!
//! There is one database of the usual sizes, and one more for each axis. Three variables narrow or
//! move a run:
//!
//! - `TUNEDB_BENCH_AXES=devices,jobs` fills only these axes' databases.
//! - `TUNEDB_BENCH_OPERATIONS=export,lease` runs only the rows that have one of these words.
//! - `TUNEDB_BENCH_ENGINE=postgres` puts the databases on PostgreSQL.

mod content;
mod database;
mod fill;
mod operations;
mod report;
mod sizes;
mod storage;
mod turns;
mod watchers;

use std::{env, iter};

use anyhow::{Context, Result, ensure};

use self::{
    database::{Cache, Database},
    sizes::{AXES, Axis, USUAL},
    storage::{Engine, Storage},
    turns::Turns,
};
use crate::Bench;

pub fn measure(bench: &Bench) -> Result<()> {
    let axes = chosen_axes()?;
    let engine = Engine::chosen()?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(measure_along(bench, &axes, &engine))
}

async fn measure_along(bench: &Bench, axes: &[&'static Axis], engine: &Engine) -> Result<()> {
    let grown = axes.iter().map(|axis| (axis.name, axis.grown()));
    let mut databases = Vec::new();
    for (name, sizes) in iter::once(("usual", USUAL)).chain(grown) {
        let storage = Storage::new(bench, engine, name)?;
        let database = Database::filled(name, sizes, storage).await;
        databases.push(database.with_context(|| format!("filling the database `{name}`"))?);
    }

    report::header(axes, engine);
    let mut turns = Turns::new(databases, words_of("TUNEDB_BENCH_OPERATIONS"));
    turns.restart_servers(Cache::Off).await?;
    operations::without_cache(&mut turns).await;
    turns.restart_servers(Cache::On).await?;
    operations::with_cache(&mut turns, engine).await;
    turns.finish().await
}

fn chosen_axes() -> Result<Vec<&'static Axis>> {
    let chosen = words_of("TUNEDB_BENCH_AXES");
    let names = AXES.each_ref().map(|axis| axis.name);
    ensure!(
        chosen.iter().all(|name| names.contains(&name.as_str())),
        "the axes are {names:?}"
    );
    let is_chosen = |axis: &&Axis| chosen.is_empty() || chosen.iter().any(|name| name == axis.name);
    Ok(AXES.iter().filter(is_chosen).collect())
}

/// The items of a variable's list, in lower case.
fn words_of(variable: &str) -> Vec<String> {
    let list = env::var(variable).unwrap_or_default().to_lowercase();
    let words = list.split(',').map(str::trim);
    words
        .filter(|word| !word.is_empty())
        .map(String::from)
        .collect()
}
