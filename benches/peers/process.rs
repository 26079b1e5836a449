//! Runs tunedb and its peers as the processes that they are.

use std::{
    ffi::OsStr,
    fs,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::mpsc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

/// The binary under test; TUNEDB_BIN names another.
pub fn tunedb(subcommand: &str, database: impl AsRef<OsStr>) -> Command {
    let mut command =
        Command::new(std::env::var_os("TUNEDB_BIN").unwrap_or(env!("CARGO_BIN_EXE_tunedb").into()));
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
    let kib: f64 = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?
        .parse()
        .ok()?;
    Some(kib * 1024.0 / 1e6)
}

pub fn run(command: &mut Command) -> Result<Ran> {
    let started = Instant::now();
    let child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .with_context(|| format!("{command:?}"))?;
    let (pid, (running, ended)) = (child.id(), mpsc::channel::<()>());
    let watcher = std::thread::spawn(move || {
        let mut peak = f64::NAN;
        while ended.recv_timeout(Duration::from_millis(20)) == Err(mpsc::RecvTimeoutError::Timeout)
        {
            peak = peak_mb(pid).unwrap_or(peak);
        }
        peak
    });
    let output = child.wait_with_output()?;
    let seconds = started.elapsed().as_secs_f64();
    drop(running);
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

pub fn median(samples: impl IntoIterator<Item = Result<f64>>) -> Result<f64> {
    let mut samples = samples.into_iter().collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[samples.len() / 2])
}

/// A process that is ended when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.0),
            rustix::process::Signal::TERM,
        )
        .ok();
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
        let mut process = Running(
            command
                .args(["--listen", "127.0.0.1:0"])
                .args(flags)
                .stdout(Stdio::piped())
                .spawn()?,
        );
        let mut lines = BufReader::new(process.0.stdout.take().context("no stdout")?)
            .lines()
            .map_while(Result::ok);
        let mut after = |start| {
            lines
                .find_map(|line| Some(line.strip_prefix(start)?.to_owned()))
                .context("no server")
        };
        let (address, http) = (after("listening on ")?, after("dashboard on http://")?);
        Ok(Self {
            address,
            http,
            startup_seconds: started.elapsed().as_secs_f64(),
            process,
        })
    }

    pub fn peak_mb(&self) -> f64 {
        peak_mb(self.process.0.id()).unwrap_or(f64::NAN)
    }
}
