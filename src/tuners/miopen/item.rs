//! One solver's part of a line, `solver:values`, and the trial that it stands for.

use itertools::Itertools;

use super::file_name::Kind;
use crate::{
    model::{Trial, Verdict, excerpt},
    text::{FormatError, lenient_json::quoted, millis, python_json},
};

/// How the name of every algorithm starts.
const ALGORITHM_START: &str = "miopenConvolution";
const KEY_BYTES: usize = 512;

/// The key and the items of a line, if it starts as MIOpen's do.
pub fn split_line(line: &str) -> Option<(&str, &str)> {
    let is_in_key = |letter: char| letter.is_ascii_alphanumeric() || "_-.".contains(letter);
    let (key, rest) = line.split_at(line.find(|letter| !is_in_key(letter))?);
    let items = rest.trim_start().strip_prefix('=')?;
    (1..=KEY_BYTES).contains(&key.len()).then_some((key, items))
}

pub struct Item<'a> {
    pub solver: &'a str,
    /// Its config and its time, without its text.
    pub trial: Trial,
    /// As MIOpen would have written it.
    pub text: String,
    /// Its workspace and algorithm, as they follow a time. Empty for parameters.
    pub after_time: String,
}

impl<'a> Item<'a> {
    pub fn parse(text: &'a str, kind: Kind) -> Result<Self, FormatError> {
        let Some((name, values)) = text.split_once(':') else {
            return Err(format!("the item {} is not solver:values", excerpt(text)).into());
        };
        let (name, values) = (name.trim(), values.trim());
        let item = match kind {
            Kind::Times => Self::of_time(name, values),
            Kind::Parameters => Self::of_parameters(name, values),
        };
        let item = item.map_err(|cause| format!("{}: {}", excerpt(name), cause.0))?;

        let is_forbidden = |letter: char| letter.is_control() || " =\"".contains(letter);
        if item.solver.is_empty() || item.solver.contains(is_forbidden) {
            return Err(format!("{} is not a solver's name", excerpt(item.solver)).into());
        }
        // MIOpen writes none, so this is other text that has run into the line.
        if item.text.contains(char::is_control) {
            let solver = excerpt(item.solver);
            return Err(format!("{solver}: its values have a control character").into());
        }
        Ok(item)
    }

    /// Reads `solver:time,workspace,algorithm`, or the old `algorithm:solver,time,workspace,...`.
    fn of_time(name: &'a str, values: &'a str) -> Result<Self, FormatError> {
        let fields = values.split(',').map(str::trim).collect_vec();
        let is_old = name.starts_with(ALGORITHM_START);
        let (solver, time, workspace, last) = match fields[..] {
            [solver, time, workspace, last, ..] if is_old => (solver, time, workspace, last),
            [time, workspace, algorithm, ..] if !is_old => (name, time, workspace, algorithm),
            _ => return Err("incomplete: it needs a time, a workspace and an algorithm".into()),
        };
        let Ok(time) = time.parse::<f64>() else {
            return Err(format!("the time {} is not a number", excerpt(time)).into());
        };
        if workspace.parse::<u64>().is_err() {
            let found = excerpt(workspace);
            return Err(format!("the workspace {found} is not a number of bytes").into());
        }
        if last.is_empty() || last.starts_with(|first: char| first.is_ascii_digit()) {
            let found = excerpt(last);
            return Err(format!("{found} is not an algorithm; is there a decimal comma?").into());
        }
        if values.contains('=') {
            return Err("it runs into the start of another line".into());
        }

        // The workspace follows from the shape, so it stays out of the config. One solver is then
        // the same config for every shape, which suggestions and bans rely on.
        let trial = Trial {
            config: python_json::object([("solver", quoted(solver))]),
            costs: vec![millis::to_seconds(time)],
            ..Trial::default()
        };
        Ok(Self {
            solver,
            trial,
            text: format!("{name}:{}", fields.join(",")),
            after_time: format!("{workspace},{}", if is_old { name } else { last }),
        })
    }

    fn of_parameters(solver: &'a str, values: &str) -> Result<Self, FormatError> {
        if solver.starts_with(ALGORITHM_START) || values.contains(ALGORITHM_START) {
            return Err("it is a time, which belongs in a .ufdb.txt file".into());
        }
        let trial = Trial {
            config: python_json::object([("parameters", quoted(values))]),
            verdict: Verdict::Untimed,
            ..Trial::default()
        };
        Ok(Self {
            solver,
            trial,
            text: format!("{solver}:{values}"),
            after_time: String::new(),
        })
    }
}
