//! Makes AutoTVM records from real ones, with fresh shapes, configs and times, so that none is a duplicate.

use std::{
    fmt::Write as _,
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Range,
    path::Path,
};

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};

/// Trials of one workload in a row, as in a real tuning run.
pub const TRIALS: u64 = 1000;

pub struct Logs {
    models: Vec<Value>,
}

/// A workload, and the parts of its lines that stay the same.
pub struct Task<'a> {
    model: &'a Value,
    start: String,
    pub target: &'a str,
    pub key: Value,
}

/// JSON with Python's spacing.
fn spaced(value: &Value) -> String {
    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(spaced).collect::<Vec<_>>().join(", ")
        ),
        other => other.to_string(),
    }
}

impl Logs {
    pub fn new() -> Result<Self> {
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut folder = checkout.join("../shared/data/tophub");
        if !folder.exists() {
            eprintln!(
                "../shared/data/tophub is missing: the records are modelled on examples/, and are shorter"
            );
            folder = checkout.join("examples");
        }
        let mut files = fs::read_dir(folder)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        files.sort();
        let mut models = Vec::new();
        for file in files
            .iter()
            .filter(|file| file.extension().is_some_and(|extension| extension == "log"))
        {
            let text = fs::read_to_string(file)?;
            let records = text
                .lines()
                .filter_map(|line| serde_json::from_str::<Value>(line).ok());
            models.extend(
                records.filter(|record| {
                    record["input"][2][0][0] == "TENSOR" && record["result"][1] == 0
                }),
            );
        }
        ensure!(!models.is_empty(), "no AutoTVM records to model on");
        Rng::with_seed(1).shuffle(&mut models);
        Ok(Self { models })
    }

    /// A real workload at a batch size that no other task has.
    pub fn task(&self, number: u64) -> Task<'_> {
        let model = &self.models[number as usize % self.models.len()];
        let mut input = model["input"].clone();
        input[2][0][1][0] = json!(number + 1);
        let key = [input[1].clone()]
            .into_iter()
            .chain(input[2].as_array().into_iter().flatten().cloned())
            .collect();
        let start = format!(r#"{{"input": {}, "config": {{"index": "#, spaced(&input));
        Task {
            model,
            start,
            target: model["input"][0].as_str().unwrap_or_default(),
            key,
        }
    }

    /// Writes each task's trials together. Returns the number of bytes.
    pub fn write_clustered(&self, path: &Path, tasks: Range<u64>) -> Result<u64> {
        write(
            path,
            tasks.flat_map(|number| {
                let (task, mut random) = (self.task(number), Rng::with_seed(number));
                (0..TRIALS).map(move |_| task.line(&mut random))
            }),
        )
    }

    /// Writes `records` trials that go round 1,500 tasks, which is the worst case for any index.
    pub fn write_scattered(&self, path: &Path, records: usize, seed: u64) -> Result<u64> {
        let (tasks, mut random) = (
            (0..1500)
                .map(|number| self.task(number))
                .collect::<Vec<_>>(),
            Rng::with_seed(!seed),
        );
        write(
            path,
            tasks
                .iter()
                .cycle()
                .take(records)
                .map(|task| task.line(&mut random)),
        )
    }
}

fn write(path: &Path, lines: impl Iterator<Item = String>) -> Result<u64> {
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    for line in lines {
        writeln!(file, "{line}")?;
    }
    let file = file.into_inner()?;
    // Or the kernel would be writing it out during a measurement.
    file.sync_all()?;
    Ok(file.metadata()?.len())
}

impl Task<'_> {
    pub fn line(&self, random: &mut Rng) -> String {
        let items = |value: &'_ Value| value.as_array().map_or(0, Vec::len);
        let (entity, result) = (&self.model["config"]["entity"], &self.model["result"]);
        let knobs = (0..items(entity)).map(|index| &entity[index]).map(|knob| {
            if knob[1] != "sp" {
                return spaced(knob);
            }
            let factors: String = (1..items(&knob[2]))
                .map(|_| format!(", {}", 1 << random.u32(..6)))
                .collect();
            format!(r#"[{}, "sp", [-1{factors}]]"#, knob[0])
        });
        let knobs = knobs.collect::<Vec<_>>().join(", ");
        let cost = result[0][0].as_f64().unwrap_or(1e-3) * (1.0 + 20.0 * random.f64());
        let costs: Vec<String> = (0..items(&result[0]))
            .map(|_| (cost * (1.0 + random.f64() / 50.0)).to_string())
            .collect();

        let mut line = format!(
            r#"{}{}, "code_hash": null, "entity": [{knobs}]}}, "#,
            self.start,
            random.u32(..10_000_000)
        );
        let (took, when) = (1.0 + 9.0 * random.f64(), 1.7e9 + 1e7 * random.f64());
        let version = &self.model["tvm_version"];
        write!(
            line,
            r#""result": [[{}], 0, {took}, {when}], "version": 0.2, "tvm_version": {version}}}"#,
            costs.join(", ")
        )
        .ok();
        line
    }
}
