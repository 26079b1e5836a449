//! The commands that the Python package implements. This process becomes the Python that runs one.
//!
//! Everything after a command's name reaches Python as it was typed. Common options before the name
//! are passed on in the form that the command honours.

mod installation;

use std::{
    env,
    ffi::{OsStr, OsString},
    os::unix::process::CommandExt,
    process::Command,
};

use anyhow::anyhow;
use clap::{
    Arg, ArgMatches, CommandFactory, FromArgMatches, error::ErrorKind, parser::ValueSource,
    value_parser,
};
use installation::Installation;

use super::{Backend, Cli};

struct PythonCommand {
    name: &'static str,
    about: &'static str,
    example: &'static str,
    /// Its `--server` chooses among the spool's servers, which `TUNEDB_SERVER` does not.
    filters_by_server: bool,
    takes_database: bool,
}

static COMMANDS: [PythonCommand; 5] = [
    PythonCommand {
        name: "run",
        about: "Run a command with every tuner in it connected to tunedb",
        example: "tunedb run -- python train.py",
        filters_by_server: false,
        takes_database: true,
    },
    PythonCommand {
        name: "worker",
        about: "Lease tuning jobs, tune them and report",
        example: "tunedb worker --server tuning-box:50051 --until-idle",
        filters_by_server: false,
        takes_database: false,
    },
    PythonCommand {
        name: "device",
        about: "Print the name of this machine's CPU or GPU, for use as a device label",
        example: "tunedb device gpu",
        filters_by_server: false,
        takes_database: false,
    },
    PythonCommand {
        name: "spool",
        about: "Show the records that wait on this machine to be sent",
        example: "tunedb spool --json",
        filters_by_server: true,
        takes_database: false,
    },
    PythonCommand {
        name: "drain",
        about: "Send the records that wait on this machine",
        example: "tunedb drain --to new-box:50051",
        filters_by_server: true,
        takes_database: false,
    },
];

/// Does what `python -m tunedb` does, but searches the working folder last and not first.
///
/// So no file there can stand in for the package, and a worker still finds a tuning function there.
/// Python's own `-P` needs version 3.11, and `-I` would hide a package that is in `PYTHONPATH`.
/// The text must not hold ` -m pip `: pyenv would see that, and stay as Python's parent.
const START: &str = r#"import sys
here = [sys.path.pop(0)] if sys.path[0] == "" else []
import importlib.util, runpy
try:
    if not importlib.util.find_spec("tunedb.__main__"):
        raise ImportError("No module named 'tunedb.__main__'")
except ImportError as error:
    sys.exit(
        "error: `tunedb {0}` needs the Python package, which {1} cannot import ({2}); "
        "install tunedb's wheel, or python/ of its checkout, with that Python's pip"
        .format(sys.argv[1], sys.executable, error)
    )
sys.path += here
runpy.run_module("tunedb", run_name="__main__", alter_sys=True)"#;

/// The commands as help and completions list them. [`HandOver::parse`] takes their calls.
pub fn listed_commands() -> impl Iterator<Item = clap::Command> {
    COMMANDS.iter().map(|command| {
        let PythonCommand { name, example, .. } = command;
        let after_help = format!(
            "Example:\n  {example}\n\n\
             The Python package runs this command. `tunedb {name} --help` lists its own options."
        );
        clap::Command::new(name)
            .about(command.about)
            .after_help(after_help)
    })
}

/// A call of one of the commands.
pub struct HandOver {
    command: &'static PythonCommand,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
}

impl HandOver {
    /// Gives `None` if this process's arguments are for the usual parser to take or to refuse.
    pub fn parse() -> Result<Option<Self>, clap::Error> {
        let parser = parser_up_to_the_name();
        let Ok(matches) = parser.clone().try_get_matches() else {
            return Ok(None);
        };
        let Some((name, after_the_name)) = matches.subcommand() else {
            return Ok(None);
        };
        let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
            return Ok(None);
        };
        Backend::from_arg_matches(&matches)?.resolve_flags(&matches)?;

        let mut hand_over = Self {
            command,
            arguments: Vec::new(),
            variables: Vec::new(),
        };
        for option in parser.get_arguments() {
            if let Some(value) = typed_value(&matches, option) {
                hand_over.pass_on(option, value)?;
            }
        }
        let untouched = after_the_name.get_many::<OsString>("").unwrap_or_default();
        hand_over.arguments.extend(untouched.cloned());
        Ok(Some(hand_over))
    }

    /// Passes on a common option that was typed before the command's name.
    fn pass_on(&mut self, option: &Arg, value: &OsStr) -> Result<(), clap::Error> {
        let id = option.get_id().as_str();
        if id == "db" && !self.command.takes_database {
            let message = format!("--db cannot go with `{}`", self.command.name);
            return Err(clap::Error::raw(ErrorKind::ArgumentConflict, message));
        }
        match option.get_env() {
            _ if id == "server" && self.command.filters_by_server => {
                self.arguments.extend(["--server".into(), value.into()]);
            }
            Some(variable) => self.variables.push((variable.into(), value.into())),
            // Only switches, such as `--json`, have no variable.
            None => self.arguments.push(format!("--{id}").into()),
        }
        Ok(())
    }

    /// Replaces this process with Python. It returns only if that fails.
    pub fn exec(self) -> anyhow::Error {
        let installation = match Installation::of_this_binary() {
            Ok(installation) => installation,
            Err(error) => return error,
        };
        let mut python = Command::new(&installation.python);
        python
            .args(["-c", START, self.command.name])
            .args(&self.arguments)
            .env("TUNEDB_BIN", &installation.binary);
        if let Some(path) = installation.python_path(env::var_os("PYTHONPATH")) {
            python.env("PYTHONPATH", path);
        }
        for (name, value) in &self.variables {
            python.env(name, value);
            // A typed `--db` beats a server that the environment names.
            if name == "TUNEDB_DB" {
                python.env_remove("TUNEDB_SERVER");
            }
        }
        let error = python.exec();
        anyhow!(
            "`tunedb {}` needs Python 3.8 or later with the tunedb package, \
             but {} cannot be run: {error}",
            self.command.name,
            installation.python.display()
        )
    }
}

/// Reads the common options, and keeps everything from the first command's name on as it is.
///
/// The usual parser cannot: it takes common options after a name too, and drops a `--`.
fn parser_up_to_the_name() -> clap::Command {
    let usual_parser = Cli::command();
    let common_options = usual_parser.get_arguments().cloned();
    clap::Command::new("tunedb")
        .args(common_options.map(|option| option.global(false)))
        .disable_help_flag(true)
        .allow_external_subcommands(true)
        .external_subcommand_value_parser(value_parser!(OsString))
}

fn typed_value<'a>(matches: &'a ArgMatches, option: &Arg) -> Option<&'a OsStr> {
    let id = option.get_id().as_str();
    if matches.value_source(id) != Some(ValueSource::CommandLine) {
        return None;
    }
    matches.get_raw(id)?.next()
}
