//! Runs tunedb and its peers as child processes, and measures their time and memory.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};

const MEMORY_POLL: Duration = Duration::from_millis(20);

/// A command of the binary under test. `TUNEDB_BIN` can name another binary.
pub fn tunedb(subcommand: &str, database: impl AsRef<OsStr>) -> Command {
    let binary = env::var_os("TUNEDB_BIN").unwrap_or(env!("CARGO_BIN_EXE_tunedb").into());
    let mut command = Command::new(binary);
    command
        .arg(subcommand)
        .arg("--db")
        .arg(database)
        .env("TUNEDB_LOG", "error");
    command
}

pub struct Ran {
    pub seconds: f64,
    pub peak_mb: f64,
    pub stdout: String,
}

/// The most memory that a process has had resident. Linux only.
fn peak_mb(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kib: f64 = value.split_whitespace().next()?.parse().ok()?;
    Some(kib * 1024.0 / 1e6)
}

/// Polls a process's peak memory until the sender of `running` is dropped.
///
/// The figure cannot be read afterwards, since it goes away with the process.
fn watch_memory(pid: u32, running: Receiver<()>) -> f64 {
    let mut peak = f64::NAN;
    while running.recv_timeout(MEMORY_POLL) == Err(RecvTimeoutError::Timeout) {
        peak = peak_mb(pid).unwrap_or(peak);
    }
    peak
}

/// Runs a command to its end. It is an error if the command fails.
pub fn run(command: &mut Command) -> Result<Ran> {
    let started = Instant::now();
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("{command:?}"))?;
    let pid = child.id();
    let (while_running, running) = mpsc::channel();
    let watcher = thread::spawn(move || watch_memory(pid, running));
    let output = child.wait_with_output()?;
    let seconds = started.elapsed().as_secs_f64();
    drop(while_running);
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(Ran {
        seconds,
        peak_mb: watcher.join().unwrap_or(f64::NAN),
        stdout: String::from_utf8(output.stdout)?,
    })
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Measures `count` times, and gives the median.
pub fn median_of(count: usize, measure: impl Fn() -> Result<f64>) -> Result<f64> {
    let samples = (0..count).map(|_| measure()).collect::<Result<_>>()?;
    Ok(median(samples))
}

/// A process that is ended when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        kill_process(Pid::from_child(&self.0), Signal::TERM).ok();
        self.0.wait().ok();
    }
}

pub struct Server {
    pub address: String,
    pub http: String,
    pub startup_seconds: f64,
    process: Running,
}

impl Server {
    pub fn start(database: impl AsRef<OsStr>, flags: &[&str]) -> Result<Self> {
        let started = Instant::now();
        let mut command = tunedb("serve", database);
        command
            .args(["--listen", "127.0.0.1:0"])
            .args(flags)
            .stdout(Stdio::piped());
        let mut process = Running(command.spawn()?);
        let stdout = process.0.stdout.take().context("no stdout")?;
        let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
        let mut wait_for = |prefix| {
            lines
                .find_map(|line| line.strip_prefix(prefix).map(String::from))
                .context("no server")
        };
        let address = wait_for("listening on ")?;
        let http = wait_for("dashboard on http://")?;
        Ok(Self {
            address,
            http,
            startup_seconds: started.elapsed().as_secs_f64(),
            process,
        })
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    pub fn peak_mb(&self) -> f64 {
        peak_mb(self.process.0.id()).unwrap_or(f64::NAN)
    }

    /// Whether any of its threads is running or waiting for the disk. Linux only.
    pub fn is_busy(&self) -> bool {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.0.id()));
        threads.into_iter().flatten().flatten().any(|thread| {
            // The state follows the thread's name, which is in parentheses.
            let stat = fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
            stat.contains(") R ") || stat.contains(") D ")
        })
    }
}
