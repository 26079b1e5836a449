//! Runs the other systems, each with durable commits. All rates are records a second.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    path::Path,
    process::{self, Command, Stdio},
};

use anyhow::{Context, Result};

use crate::{
    Bench,
    process::{Running, run},
    writes::CLIENTS,
};

/// How many rows pgbench inserts in one transaction.
const PGBENCH_ROWS: u32 = 64;

/// The seconds that AutoTVM takes to load a log and answer queries, without its own start-up.
pub fn autotvm(log: &Path, queries: &Path) -> Result<f64> {
    let mut command = python("py-autotvm", "autotvm_load.py")?;
    command.arg(log).arg(queries);
    number_printed_by(&mut command)
}

pub fn optuna(bench: &Bench) -> Result<f64> {
    let mut command = python("bench-optuna", "optuna_proxy.py")?;
    command
        .arg(bench.path("optuna.sqlite"))
        .arg(free_port()?)
        .arg(CLIENTS.to_string());
    number_printed_by(&mut command)
}

/// `ZADD` of a record's bytes from Redis's own C client, which is its best case.
pub fn redis(bench: &Bench, pipeline: usize, record_bytes: usize) -> Result<f64> {
    // `redis-benchmark` replaces this word with a random number of the same length.
    const RANDOM: &str = "__rand_int__";
    let port = free_port()?;
    let folder = tempfile::tempdir_in(bench.path(""))?;
    let _server = start_redis(&port, folder.path())?;

    let calls = if pipeline == 1 { "80000" } else { "500000" };
    let record = format!("{RANDOM}{}", "x".repeat(record_bytes - RANDOM.len()));
    let mut command = Command::new("redis-benchmark");
    command
        .args(["-h", "127.0.0.1", "-p", &port])
        .args(["-c", &CLIENTS.to_string(), "-P", &pipeline.to_string()])
        .args(["-n", calls, "-r", "1000000000", "--csv"])
        .args(["ZADD", "records", RANDOM, &record]);
    let csv = run(&mut command)?.stdout;
    let last_row = csv.lines().last().context("no output")?;
    let rate = last_row.split("\",\"").nth(1).context("no rate")?;
    Ok(rate.parse()?)
}

fn start_redis(port: &str, folder: &Path) -> Result<Running> {
    let mut command = Command::new("redis-server");
    command
        .args(["--bind", "127.0.0.1", "--port", port])
        .args(["--save", ""])
        .args(["--appendonly", "yes", "--appendfsync", "always"])
        // A rewrite in the background would take a core from it.
        .args(["--auto-aof-rewrite-percentage", "0"])
        .arg("--dir")
        .arg(folder)
        .stdout(Stdio::piped());
    let mut server = Running(command.spawn().context("redis-server")?);
    // The pipe is only borrowed, so that it stays open for the rest of the server's log.
    let log = BufReader::new(server.0.stdout.as_mut().context("no stdout")?);
    log.lines()
        .map_while(Result::ok)
        .find(|line| line.contains("Ready to accept"))
        .context("Redis did not start")?;
    Ok(server)
}

/// Runs SQL, and gives its bare output.
pub fn psql(url: &str, sql: &str) -> Result<String> {
    let mut command = Command::new("psql");
    command
        .args([url, "--no-psqlrc", "-qAt"])
        .args(["-v", "ON_ERROR_STOP=1", "-c", sql]);
    Ok(run(&mut command)?.stdout)
}

/// Makes an empty database on the server at this URL, and gives the database's URL.
pub fn new_postgres_database(server: &str) -> Result<String> {
    let name = format!("bench_{}", process::id());
    psql(
        &format!("{server}/postgres"),
        &format!("CREATE DATABASE {name}"),
    )?;
    Ok(format!("{server}/{name}"))
}

/// Inserts rows like those in tunedb's table at `url` into a copy of that table.
///
/// The rows are made inside the server, so none crosses a socket.
pub fn pgbench(bench: &Bench, url: &str) -> Result<f64> {
    let body_bytes = psql(url, "SELECT CAST(avg(length(body)) AS INT) FROM records")?;
    psql(url, "CREATE TABLE peer (LIKE records INCLUDING ALL)")?;
    psql(
        url,
        &format!("CREATE SEQUENCE peer_seq CACHE {PGBENCH_ROWS}"),
    )?;
    psql(url, "CHECKPOINT")?;
    let insert = format!(
        "INSERT INTO peer
         SELECT seq, task, random() * 9e18, random() * 9e18, task, seq / {PGBENCH_ROWS}, 0,
                random(), random() * 1e9, 1, 0, CAST(repeat('x', {body_bytes}) AS BYTEA)
         FROM (SELECT seq, seq / 16000 * 16 + :client_id AS task
               FROM (SELECT nextval('peer_seq') AS seq
                     FROM generate_series(1, {PGBENCH_ROWS})) numbers) tasks;"
    );
    let script = bench.path("insert.sql");
    fs::write(&script, insert)?;

    let mut command = Command::new("pgbench");
    command
        .args(["-n", "-M", "prepared", "-T", "5"])
        .args(["-c", &CLIENTS.to_string(), "-f"])
        .arg(script)
        .arg(url);
    let report = run(&mut command)?.stdout;
    let transactions_per_second: f64 = report
        .lines()
        .find_map(|line| line.strip_prefix("tps = ")?.split(' ').next())
        .context("no rate")?
        .parse()?;
    Ok(f64::from(PGBENCH_ROWS) * transactions_per_second)
}

/// A command that runs a script from this folder, in an environment that `scripts/bench` made.
pub fn python(environment: &str, script: &str) -> Result<Command> {
    let tools = env::var_os("TUNEDB_TOOLS").context("run this through scripts/bench")?;
    let interpreter = Path::new(&tools).join(environment).join("bin/python");
    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/peers");
    let mut command = Command::new(interpreter);
    command.arg(scripts.join(script));
    Ok(command)
}

/// Runs a command whose last line of output is a number.
fn number_printed_by(command: &mut Command) -> Result<f64> {
    let output = run(command)?.stdout;
    let last_line = output.lines().last().context("no output")?;
    Ok(last_line.trim().parse()?)
}

fn free_port() -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    Ok(listener.local_addr()?.port().to_string())
}
