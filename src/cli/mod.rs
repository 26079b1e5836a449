//! The command line, with a file or a folder for each command.
//!
//! Commands go through the API, whether to a server or to a service in this process, so they give
//! the same output either way. Only `serve` and `copy` work on a database directly.
//! The commands in [`python`] are not run here at all.

mod amend;
mod args;
mod atomic;
mod backend;
mod backup;
mod ban;
mod best;
mod check;
mod compare;
mod copy;
mod dataset;
mod describe;
mod devices;
mod export;
mod filters;
mod fleet;
mod health;
mod import;
mod json;
mod log;
mod logs;
mod output;
mod pages;
mod profile;
mod purge;
mod python;
mod records;
mod revert;
mod samples;
mod serve;
mod snapshot;
mod sources;
mod spelling;
mod suggest;
mod suite;
mod token;
mod toolchains;
mod trust;
mod watch;
mod workloads;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use backend::Backend;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use python::HandOver;
use tokio::runtime::Runtime;

const EXAMPLES: &str = "\
Examples:
  tunedb serve --example
  tunedb run -- python train.py
  tunedb import logs/ --device jetson-nano
  tunedb workloads --name conv2d
  tunedb best --workload 3fa9 --device jetson-nano
  tunedb serve

Exit status: 0 done, 1 error, 2 usage, 3 a miss, refused lines or a failed check.";

/// Stores kernel auto-tuning records, and answers which config is best
#[derive(Parser)]
#[command(name = "tunedb", version, after_help = EXAMPLES, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    backend: Backend,
    /// Print one JSON object a line instead of a table
    #[arg(long, global = true, help_heading = "Common options")]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Import(import::Args),
    Export(export::Args),
    Best(best::Args),
    Records(records::Args),
    Workloads(workloads::Args),
    Devices(devices::Args),
    Suite(suite::Args),
    Sources(sources::Args),
    Toolchains(toolchains::Args),
    Compare(compare::Args),
    Describe(describe::Args),
    Suggest(suggest::Args),
    Profile(profile::Args),
    Dataset(dataset::Args),
    Relabel(amend::RelabelArgs),
    Retract(amend::RetractArgs),
    Restore(amend::RestoreArgs),
    Log(log::Args),
    Revert(revert::Args),
    Purge(purge::Args),
    Ban(ban::BanArgs),
    Unban(ban::UnbanArgs),
    Bans(ban::ListArgs),
    Snapshot(snapshot::Args),
    Watch(watch::Args),
    Workers(fleet::workers::Args),
    Misses(fleet::misses::Args),
    Jobs(fleet::jobs::Args),
    Backup(backup::Args),
    Check(check::Args),
    Copy(copy::Args),
    Token(token::Args),
    Health(health::Args),
    /// Print a shell's completion script
    #[command(after_help = "\
Example:
  tunedb completions bash > ~/.local/share/bash-completion/completions/tunedb")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The exit status of a command that met no error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    /// A query missed, some of the input was refused, or a check failed.
    Incomplete = 3,
}

impl Exit {
    fn incomplete_if(is_incomplete: bool) -> Self {
        if is_incomplete {
            Self::Incomplete
        } else {
            Self::Done
        }
    }
}

/// Runs the `tunedb` command with this process's arguments.
pub fn main() -> ExitCode {
    // This comes before anything changes the environment, which a user's program would inherit.
    let hand_over = HandOver::parse().unwrap_or_else(|error| error.format(&mut parser()).exit());
    if let Some(hand_over) = hand_over {
        output::error(&hand_over.exec());
        return ExitCode::FAILURE;
    }

    let cli = parse_arguments().unwrap_or_else(|error| error.exit());
    trust::hide_system_authorities_if_needed(&cli);
    match &cli.command {
        Command::Serve(args) => logs::start_for_server(args.log_format),
        _ => logs::start_for_command(),
    }
    match run_in_runtime(cli) {
        Ok(exit) => ExitCode::from(exit as u8),
        // The reader of our output, such as `head`, has all that it wants.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            output::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn parser() -> clap::Command {
    Cli::command().subcommands(python::listed_commands())
}

fn parse_arguments() -> Result<Cli, clap::Error> {
    let matches = parser().try_get_matches()?;
    let mut cli = Cli::from_arg_matches(&matches)?;
    cli.backend
        .resolve_flags(&matches)
        .map_err(|error| error.format(&mut parser()))?;
    Ok(cli)
}

fn run_in_runtime(mut cli: Cli) -> anyhow::Result<Exit> {
    if matches!(&cli.command, Command::Serve(args) if args.example) {
        cli.backend.replace_default_database()?;
    }
    let runtime = Runtime::new()?;
    let outcome = runtime.block_on(async {
        let outcome = tokio::select! {
            outcome = run(cli.command, &cli.backend, cli.json) => outcome,
            error = cli.backend.database_unusable() => Err(error),
        };
        cli.backend.close().await;
        outcome
    });
    // Dropping the runtime would wait for a thread that is blocked on standard input.
    runtime.shutdown_background();
    outcome
}

/// For the output of a check. A reader that has seen enough, such as `head`, must not make it pass.
fn ignore_broken_pipe(printed: Result<(), impl Into<anyhow::Error>>) -> anyhow::Result<()> {
    match printed.map_err(Into::into) {
        Err(error) if is_broken_pipe(&error) => Ok(()),
        other => other,
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

async fn run(command: Command, backend: &Backend, json: bool) -> anyhow::Result<Exit> {
    match command {
        Command::Serve(args) => serve::run(args, backend).await,
        Command::Import(args) => import::run(args, backend, json).await,
        Command::Export(args) => export::run(args, backend, json).await,
        Command::Best(args) => best::run(args, backend, json).await,
        Command::Records(args) => records::run(args, backend, json).await,
        Command::Workloads(args) => workloads::run(args, backend, json).await,
        Command::Devices(args) => devices::run(args, backend, json).await,
        Command::Suite(args) => suite::run(args, backend, json).await,
        Command::Sources(args) => sources::run(args, backend, json).await,
        Command::Toolchains(args) => toolchains::run(args, backend, json).await,
        Command::Compare(args) => compare::run(args, backend, json).await,
        Command::Describe(args) => describe::run(args, backend, json).await,
        Command::Suggest(args) => suggest::run(args, backend, json).await,
        Command::Profile(args) => profile::run(args, backend, json).await,
        Command::Dataset(args) => dataset::run(args, backend, json).await,
        Command::Relabel(args) => amend::relabel(args, backend, json).await,
        Command::Retract(args) => amend::retract(args, backend, json).await,
        Command::Restore(args) => amend::restore(args, backend, json).await,
        Command::Log(args) => log::run(args, backend, json).await,
        Command::Revert(args) => revert::run(args, backend, json).await,
        Command::Purge(args) => purge::run(args, backend, json).await,
        Command::Ban(args) => ban::ban(args, backend, json).await,
        Command::Unban(args) => ban::unban(args, backend, json).await,
        Command::Bans(args) => ban::list(args, backend, json).await,
        Command::Snapshot(args) => snapshot::run(args, backend, json).await,
        Command::Watch(args) => watch::run(args, backend, json).await,
        Command::Workers(args) => fleet::workers::run(args, backend, json).await,
        Command::Misses(args) => fleet::misses::run(args, backend, json).await,
        Command::Jobs(args) => fleet::jobs::run(args, backend, json).await,
        Command::Backup(args) => backup::run(args, backend, json).await,
        Command::Check(_) => check::run(backend, json).await,
        Command::Copy(args) => copy::run(args, backend, json).await,
        Command::Token(args) => token::run(args, backend, json).await,
        Command::Health(_) => health::run(backend, json).await,
        Command::Completions { shell } => print_completions(shell),
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    // `generate` panics if a write fails, so it writes to memory and not to a pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut parser(), "tunedb", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Done)
}
