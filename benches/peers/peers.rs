//! The other systems, each with durable commits. All rates are records a second.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};

use crate::{
    Bench,
    process::{Running, run},
    writes::CLIENTS,
};

/// Runs one of the scripts beside this file in an environment that `scripts/bench` made.
fn python(environment: &str, script: &str) -> Result<Command> {
    let tools =
        PathBuf::from(std::env::var_os("TUNEDB_TOOLS").context("run this through scripts/bench")?);
    let mut command = Command::new(tools.join(environment).join("bin/python"));
    command.arg(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("benches/peers")
            .join(script),
    );
    Ok(command)
}

fn last_number(text: &str) -> Result<f64> {
    Ok(text.lines().last().context("no output")?.trim().parse()?)
}

fn free_port() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0")?
        .local_addr()?
        .port()
        .to_string())
}

/// The seconds that AutoTVM takes to load a log and answer a batch of queries, leaving out its own start-up.
pub fn autotvm(log: &Path, queries: &Path) -> Result<f64> {
    last_number(
        &run(python("py-autotvm", "autotvm_load.py")?
            .arg(log)
            .arg(queries))?
        .stdout,
    )
}

pub fn optuna(bench: &Bench) -> Result<f64> {
    let mut command = python("bench-optuna", "optuna_proxy.py")?;
    last_number(
        &run(command
            .arg(bench.path("optuna.sqlite"))
            .arg(free_port()?)
            .arg(CLIENTS.to_string()))?
        .stdout,
    )
}

/// `ZADD` of a record's bytes from Redis's own C client, which is its best case.
pub fn redis(bench: &Bench, pipeline: usize, record_bytes: usize) -> Result<f64> {
    let (port, folder) = (free_port()?, tempfile::tempdir_in(bench.path(""))?);
    let mut command = Command::new("redis-server");
    command.args([
        "--bind",
        "127.0.0.1",
        "--port",
        &port,
        "--save",
        "",
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
    ]);
    // A rewrite in the background would take a core from it.
    command
        .args(["--auto-aof-rewrite-percentage", "0", "--dir"])
        .arg(folder.path());
    let mut server = Running(
        command
            .stdout(Stdio::piped())
            .spawn()
            .context("redis-server")?,
    );
    let mut log = BufReader::new(server.0.stdout.take().context("no stdout")?)
        .lines()
        .map_while(Result::ok);
    log.find(|line| line.contains("Ready to accept"))
        .context("Redis did not start")?;

    let calls = if pipeline == 1 { "80000" } else { "500000" };
    let mut command = Command::new("redis-benchmark");
    command.args([
        "-h",
        "127.0.0.1",
        "-p",
        &port,
        "-c",
        &CLIENTS.to_string(),
        "-P",
        &pipeline.to_string(),
        "-n",
        calls,
    ]);
    command.args([
        "-r",
        "1000000000",
        "--csv",
        "ZADD",
        "records",
        "__rand_int__",
        &format!("__rand_int__{}", "x".repeat(record_bytes - 12)),
    ]);
    let csv = run(&mut command)?.stdout;
    Ok(csv
        .lines()
        .last()
        .and_then(|line| line.split("\",\"").nth(1))
        .context("no rate")?
        .parse()?)
}

pub fn psql(url: &str, sql: &str) -> Result<String> {
    Ok(run(Command::new("psql").args([
        url,
        "--no-psqlrc",
        "-qAt",
        "-v",
        "ON_ERROR_STOP=1",
        "-c",
        sql,
    ]))?
    .stdout)
}

pub fn new_postgres_database(server: &str) -> Result<String> {
    let name = format!("bench_{}", std::process::id());
    psql(
        &format!("{server}/postgres"),
        &format!("CREATE DATABASE {name}"),
    )?;
    Ok(format!("{server}/{name}"))
}

/// Inserts rows like those in tunedb's table at `url` into a copy of that table, 64 to a transaction.
/// They are made inside the server, so none crosses a socket.
pub fn pgbench(bench: &Bench, url: &str) -> Result<f64> {
    let body = psql(url, "SELECT CAST(avg(length(body)) AS INT) FROM records")?;
    psql(
        url,
        "CREATE TABLE peer (LIKE records INCLUDING ALL); CREATE SEQUENCE peer_seq CACHE 64",
    )?;
    psql(url, "CHECKPOINT")?;
    let script = format!(
        "INSERT INTO peer SELECT seq, task, random() * 9e18, random() * 9e18, task, seq / 64, 0, random(), random() * 1e9,
             1, 0, CAST(repeat('x', {body}) AS BYTEA)
         FROM (SELECT seq, seq / 16000 * 16 + :client_id AS task
               FROM (SELECT nextval('peer_seq') AS seq FROM generate_series(1, 64)) numbers) tasks;"
    );
    fs::write(bench.path("insert.sql"), script)?;
    let mut command = Command::new("pgbench");
    command
        .args([
            "-n",
            "-M",
            "prepared",
            "-T",
            "5",
            "-c",
            &CLIENTS.to_string(),
            "-f",
        ])
        .arg(bench.path("insert.sql"))
        .arg(url);
    let report = run(&mut command)?.stdout;
    let rate = report
        .lines()
        .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next())
        .context("no rate")?;
    Ok(64.0 * rate.parse::<f64>()?)
}
