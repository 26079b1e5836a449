//! A new Python process's first lookup, against importing only grpcio and protobuf.

use std::env;

use anyhow::{Context, Result};

use crate::{
    peers,
    process::run,
    table::{Goal, figure, row},
};

pub fn first_lookup() -> Result<()> {
    // This environment has the newest grpcio and protobuf. Its TVM is not imported.
    let mut command = peers::python("py-autotvm", "../python_start.py")?;
    if env::var_os("TUNEDB_BIN").is_none() {
        command.env("TUNEDB_BIN", env!("CARGO_BIN_EXE_tunedb"));
    }
    let output = run(&mut command)?.stdout;
    let mut last_lines = output.lines().rev();
    let peer: f64 = last_lines.next().context("no output")?.parse()?;
    let ours: f64 = last_lines.next().context("no time for tunedb")?.parse()?;
    row(
        "`import tunedb` and the first lookup, in a new process",
        figure(ours, "ms"),
        figure(peer, "ms to import grpcio and protobuf"),
        Goal::AtMost(1.3),
    );
    Ok(())
}
