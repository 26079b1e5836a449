//! Makes AutoTVM records from real ones.
//!
//! Each has a fresh shape, config or time, so that none is a duplicate.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    iter,
    ops::Range,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use itertools::Itertools;
use serde_json::{Value, json};

/// Trials of one workload in a row, as in a real tuning run.
pub const TRIALS: u64 = 1000;

/// How many tasks a scattered log goes round.
const SCATTERED_TASKS: u64 = 1500;

pub struct Logs {
    /// The real records, in a fixed random order.
    models: Vec<Value>,
}

/// A workload, and the parts of its lines that stay the same.
pub struct Task<'a> {
    model: &'a Value,
    /// Its lines up to the config's index.
    line_start: String,
    pub target: &'a str,
    pub key: Value,
}

impl Logs {
    pub fn new() -> Result<Self> {
        let mut files = Vec::new();
        for entry in fs::read_dir(model_folder())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "log") {
                files.push(path);
            }
        }
        files.sort();
        let mut models = Vec::new();
        for file in files {
            let text = fs::read_to_string(file)?;
            let records = text
                .lines()
                .filter_map(|line| serde_json::from_str(line).ok());
            models.extend(records.filter(can_be_a_model));
        }
        ensure!(!models.is_empty(), "no AutoTVM records to model on");
        Rng::with_seed(1).shuffle(&mut models);
        Ok(Self { models })
    }

    /// A real workload at a batch size that no other task has.
    pub fn task(&self, number: u64) -> Task<'_> {
        let model = &self.models[number as usize % self.models.len()];
        // An input is `[target, name, arguments, ...]`. A tensor is `["TENSOR", shape, dtype]`.
        let mut input = model["input"].clone();
        let first_shape = &mut input[2][0][1];
        first_shape[0] = json!(number + 1);
        let name = &input[1];
        let arguments = items(&input[2]);
        Task {
            model,
            line_start: format!(r#"{{"input": {}, "config": {{"index": "#, spaced(&input)),
            target: model["input"][0].as_str().unwrap_or_default(),
            key: iter::once(name).chain(arguments).cloned().collect(),
        }
    }

    /// The lines of all of one task's trials. They are the same at every call.
    pub fn trials(&self, number: u64) -> impl Iterator<Item = String> {
        let task = self.task(number);
        let mut random = Rng::with_seed(number);
        (0..TRIALS).map(move |_| task.line(&mut random))
    }

    /// Writes each task's trials together.
    pub fn write_clustered(&self, path: &Path, tasks: Range<u64>) -> Result<()> {
        write(path, tasks.flat_map(|number| self.trials(number)))
    }

    /// Writes `records` trials that go round many tasks, which is the worst case for any index.
    pub fn write_scattered(&self, path: &Path, records: usize, seed: u64) -> Result<()> {
        let tasks: Vec<_> = (0..SCATTERED_TASKS)
            .map(|number| self.task(number))
            .collect();
        // The seed is inverted so that it is not that of any task's own trials.
        let mut random = Rng::with_seed(!seed);
        let lines = tasks.iter().cycle().map(|task| task.line(&mut random));
        write(path, lines.take(records))
    }
}

impl Task<'_> {
    /// A trial with a random config and random times.
    pub fn line(&self, random: &mut Rng) -> String {
        let knobs = items(&self.model["config"]["entity"])
            .iter()
            .map(|knob| random_knob(knob, random))
            .join(", ");
        let costs = self.random_costs(random);
        let index = random.u32(..10_000_000);
        let trial_time = 1.0 + 9.0 * random.f64();
        let timestamp = 1.7e9 + 1e7 * random.f64();
        let version = &self.model["tvm_version"];
        [
            &self.line_start,
            &format!(r#"{index}, "code_hash": null, "entity": [{knobs}]}}, "#),
            &format!(r#""result": [[{costs}], 0, {trial_time}, {timestamp}], "#),
            &format!(r#""version": 0.2, "tvm_version": {version}}}"#),
        ]
        .into_iter()
        .join("")
    }

    /// As many costs as the model has. They are up to 21 times its cost, and 2% from each other.
    fn random_costs(&self, random: &mut Rng) -> String {
        let model_costs = &self.model["result"][0];
        let cost = model_costs[0].as_f64().unwrap_or(1e-3) * (1.0 + 20.0 * random.f64());
        items(model_costs)
            .iter()
            .map(|_| cost * (1.0 + random.f64() / 50.0))
            .join(", ")
    }
}

/// A knob is `[name, kind, value]`. A split gets random factors, and any other kind stays as it is.
fn random_knob(knob: &Value, random: &mut Rng) -> String {
    if knob[1] != "sp" {
        return spaced(knob);
    }
    let factors: String = (1..items(&knob[2]).len())
        .map(|_| format!(", {}", 1 << random.u32(..6)))
        .collect();
    format!(r#"[{}, "sp", [-1{factors}]]"#, knob[0])
}

fn model_folder() -> PathBuf {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tophub = checkout.join("../shared/data/tophub");
    if tophub.exists() {
        return tophub;
    }
    eprintln!(
        "../shared/data/tophub is missing: the records are modelled on examples/, and are shorter"
    );
    checkout.join("examples")
}

/// A model has no error, and its first argument is a tensor, whose batch size can be changed.
fn can_be_a_model(record: &Value) -> bool {
    let first_argument = &record["input"][2][0];
    let error_no = &record["result"][1];
    first_argument[0] == "TENSOR" && error_no == 0
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// JSON with Python's spacing in its arrays.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(spaced).join(", ")),
        other => other.to_string(),
    }
}

fn write(path: &Path, lines: impl Iterator<Item = String>) -> Result<()> {
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    for line in lines {
        writeln!(file, "{line}")?;
    }
    // Without this, the kernel would write the file out during a measurement.
    file.into_inner()?.sync_all()?;
    Ok(())
}
