//! The command line: a file for each command. Every command goes through the API, on a server or in this process.

mod amend;
mod args;
mod atomic;
mod backup;
mod best;
mod catalog;
mod connect;
mod copy;
mod dataset;
mod describe;
mod export;
mod fleet;
mod health;
mod import;
mod json;
mod logs;
mod output;
mod pages;
mod profile;
mod records;
mod serve;
mod snapshot;
mod suggest;
mod token;
mod watch;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use connect::Backend;

const EXAMPLES: &str = "\
Examples:
  tunedb import logs/ --device jetson-nano
  tunedb workloads --name conv2d
  tunedb best --workload 3fa9 --device jetson-nano
  tunedb serve

Exit status: 0 done, 1 error, 2 usage, 3 a miss or refused lines.";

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
    Workloads(catalog::WorkloadsArgs),
    Devices(catalog::DevicesArgs),
    Describe(describe::Args),
    Suggest(suggest::Args),
    Profile(profile::Args),
    Dataset(dataset::Args),
    Relabel(amend::RelabelArgs),
    Retract(amend::RetractArgs),
    Restore(amend::RestoreArgs),
    Snapshot(snapshot::Args),
    Watch(watch::Args),
    Workers(fleet::workers::Args),
    Misses(fleet::misses::Args),
    Jobs(fleet::jobs::Args),
    Backup(backup::Args),
    Copy(copy::Args),
    Token(token::Args),
    Health(health::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  tunedb completions bash > ~/.local/share/bash-completion/completions/tunedb"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// How a command that did its work ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done = 0,
    /// A query missed, or some of the input was refused.
    Incomplete = 3,
}

impl Exit {
    fn unless(incomplete: bool) -> Self {
        if incomplete {
            Self::Incomplete
        } else {
            Self::Done
        }
    }
}

/// Runs the `tunedb` command with this process's arguments.
pub fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let mut cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    cli.backend
        .prefer_flags(&matches)
        .unwrap_or_else(|error| error.format(&mut Cli::command()).exit());

    logs::start(if let Command::Serve(args) = &cli.command {
        Some(args.log_format)
    } else {
        None
    });

    let outcome = tokio::runtime::Runtime::new()
        .map_err(Into::into)
        .and_then(|runtime| {
            let outcome = runtime.block_on(async {
                let outcome = run(cli.command, &cli.backend, cli.json).await;
                cli.backend.close().await;
                outcome
            });
            // Dropping the runtime would wait for a thread that is blocked on standard input.
            runtime.shutdown_background();
            outcome
        });
    match outcome {
        Ok(exit) => ExitCode::from(exit as u8),
        // The reader, such as `head`, has all that it wants.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) if logs::are_json() => {
            tracing::error!("{}", output::explain(&error));
            ExitCode::FAILURE
        }
        Err(error) => {
            output::note(format_args!("error: {}", output::explain(&error)));
            ExitCode::FAILURE
        }
    }
}

async fn run(command: Command, backend: &Backend, json: bool) -> anyhow::Result<Exit> {
    match command {
        Command::Serve(args) => serve::run(args, backend).await,
        Command::Import(args) => import::run(args, backend, json).await,
        Command::Export(args) => export::run(args, backend).await,
        Command::Best(args) => best::run(args, backend, json).await,
        Command::Records(args) => records::run(args, backend, json).await,
        Command::Workloads(args) => catalog::workloads(args, backend, json).await,
        Command::Devices(args) => catalog::devices(args, backend, json).await,
        Command::Describe(args) => describe::run(args, backend, json).await,
        Command::Suggest(args) => suggest::run(args, backend, json).await,
        Command::Profile(args) => profile::run(args, backend, json).await,
        Command::Dataset(args) => dataset::run(args, backend, json).await,
        Command::Relabel(args) => amend::relabel(args, backend, json).await,
        Command::Retract(args) => amend::retract(args, backend, json).await,
        Command::Restore(args) => amend::restore(args, backend, json).await,
        Command::Snapshot(args) => snapshot::run(args, backend, json).await,
        Command::Watch(args) => watch::run(args, backend, json).await,
        Command::Workers(args) => fleet::workers::run(args, backend, json).await,
        Command::Misses(args) => fleet::misses::run(args, backend, json).await,
        Command::Jobs(args) => fleet::jobs::run(args, backend, json).await,
        Command::Backup(args) => backup::run(args, backend, json).await,
        Command::Copy(args) => copy::run(args, backend, json).await,
        Command::Token(args) => token::run(args, backend, json).await,
        Command::Health(_) => health::run(backend, json).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tunedb", &mut script);
            io::stdout().write_all(&script)?;
            Ok(Exit::Done)
        }
    }
}
