//! Times an operation on every database in turns, so that a busy moment hits them all alike.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::timeout;
use tonic::{Response, Status};

use super::{
    database::{Cache, Database},
    report::{self, Bound},
};
use crate::process::median;

const USUAL_ROUNDS: usize = 3;
/// An operation gets more rounds until it has taken this long.
const LEAST_TIME: Duration = Duration::from_millis(600);
/// It gets fewer once it has taken this long. Such long runs vary little.
const MOST_TIME: Duration = Duration::from_secs(4);
const MOST_ROUNDS_OF_READS: usize = 15;
/// There are few, so that the databases stay near their sizes.
const MOST_ROUNDS_OF_WRITES: usize = 7;
/// A quick read is repeated for this long in each turn, since the first call wakes the server.
const TURN_OF_READS: Duration = Duration::from_millis(2);
const LONGEST_TURN: Duration = Duration::from_secs(60);

/// Times the steps of one run of an operation. What it does between them is not timed.
#[derive(Default)]
pub struct Clock {
    seconds: Vec<f64>,
}

impl Clock {
    pub async fn time<T>(&mut self, step: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let outcome = step.await;
        self.seconds.push(started.elapsed().as_secs_f64());
        outcome
    }

    /// Times one call, and gives its reply.
    pub async fn call<T>(
        &mut self,
        call: impl Future<Output = Result<Response<T>, Status>>,
    ) -> Result<T> {
        Ok(self.time(call).await?.into_inner())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    Writes,
}

pub struct Turns {
    /// The usual one is the first.
    databases: Vec<Database>,
    /// An operation runs if one of its rows has one of these words. With none, all run.
    words: Vec<String>,
    failures: usize,
    rows: usize,
}

impl Turns {
    pub fn new(databases: Vec<Database>, words: Vec<String>) -> Self {
        Self {
            databases,
            words,
            failures: 0,
            rows: 0,
        }
    }

    pub async fn restart_servers(&mut self, cache: Cache) -> Result<()> {
        for database in &mut self.databases {
            database.restart_server(cache).await?;
        }
        Ok(())
    }

    /// Times all of an operation that changes nothing, and is no lookup.
    pub async fn read(&mut self, row: &str, operation: impl AsyncFn(&Database) -> Result<()>) {
        self.read_within(Bound::Linear, row, operation).await;
    }

    pub async fn read_within(
        &mut self,
        bound: Bound,
        row: &str,
        operation: impl AsyncFn(&Database) -> Result<()>,
    ) {
        let timed =
            async |database: &Database, clock: &mut Clock| clock.time(operation(database)).await;
        self.measure(Effect::Reads, bound, &[row], timed).await;
    }

    /// Times the steps of an operation that changes the database. Each step has a row.
    pub async fn write(
        &mut self,
        rows: &[&str],
        operation: impl AsyncFn(&Database, &mut Clock) -> Result<()>,
    ) {
        self.write_within(Bound::Linear, rows, operation).await;
    }

    pub async fn write_within(
        &mut self,
        bound: Bound,
        rows: &[&str],
        operation: impl AsyncFn(&Database, &mut Clock) -> Result<()>,
    ) {
        self.measure(Effect::Writes, bound, rows, operation).await;
    }

    /// Prints the memory and stops the servers. It is an error if any operation has failed.
    pub async fn finish(self) -> Result<()> {
        report::footer(self.databases.iter().map(Database::peak_mb));
        for database in self.databases {
            database.close().await?;
        }
        ensure!(self.rows > 0, "no operation has one of {:?}", self.words);
        ensure!(self.failures == 0, "{} operations failed", self.failures);
        Ok(())
    }

    async fn measure(
        &mut self,
        effect: Effect,
        bound: Bound,
        rows: &[&str],
        operation: impl AsyncFn(&Database, &mut Clock) -> Result<()>,
    ) {
        if !rows.iter().any(|row| self.is_chosen(row)) {
            return;
        }
        self.rows += rows.len();
        let runs = match self.take_turns(effect, rows.len(), operation).await {
            Ok(runs) => runs,
            Err(error) => {
                // The other operations are still worth their figures.
                eprintln!("{}: {error:#}", rows[0]);
                rows.iter().for_each(|row| report::failed_row(row));
                self.failures += 1;
                return;
            }
        };
        for (step, row) in rows.iter().enumerate() {
            let of_step = |runs: &[Clock]| runs.iter().map(|run| run.seconds[step]).collect();
            let medians = runs.iter().map(|runs| median(of_step(runs)));
            let names = self.databases.iter().map(|database| database.name);
            report::row(row, bound, &names.zip(medians).collect::<Vec<_>>());
        }
    }

    fn is_chosen(&self, row: &str) -> bool {
        let row = row.to_lowercase();
        self.words.is_empty() || self.words.iter().any(|word| row.contains(word))
    }

    /// Gives each database's runs.
    async fn take_turns(
        &self,
        effect: Effect,
        steps: usize,
        operation: impl AsyncFn(&Database, &mut Clock) -> Result<()>,
    ) -> Result<Vec<Vec<Clock>>> {
        let most_rounds = match effect {
            Effect::Reads => MOST_ROUNDS_OF_READS,
            Effect::Writes => MOST_ROUNDS_OF_WRITES,
        };
        let mut all_runs: Vec<Vec<Clock>> = self.databases.iter().map(|_| Vec::new()).collect();
        let started = Instant::now();
        for round in 0..most_rounds {
            let allowed = if round < USUAL_ROUNDS {
                MOST_TIME
            } else {
                LEAST_TIME
            };
            if started.elapsed() > allowed {
                break;
            }
            for (database, runs) in self.databases.iter().zip(&mut all_runs) {
                let turn = timeout(LONGEST_TURN, turn(database, effect, steps, &operation)).await;
                let new_runs = turn.unwrap_or_else(|late| Err(late.into()));
                runs.extend(new_runs.with_context(|| format!("on `{}`", database.name))?);
            }
        }
        Ok(all_runs)
    }
}

async fn turn(
    database: &Database,
    effect: Effect,
    steps: usize,
    operation: &impl AsyncFn(&Database, &mut Clock) -> Result<()>,
) -> Result<Vec<Clock>> {
    let started = Instant::now();
    let mut runs = Vec::new();
    loop {
        let mut clock = Clock::default();
        operation(database, &mut clock).await?;
        ensure!(clock.seconds.len() == steps, "each row needs one step");
        runs.push(clock);
        if effect == Effect::Writes {
            database.come_to_rest().await;
            return Ok(runs);
        }
        if started.elapsed() > TURN_OF_READS {
            return Ok(runs);
        }
    }
}
