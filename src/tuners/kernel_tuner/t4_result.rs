//! One result of a T4 file: whether it failed, which measurement is its time, and in what unit.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    objectives::{self, Score},
    time_unit::{TimeUnit, squeezed},
    trial::{self, ERROR_MEMBER, TIME, WRONG_RESULT},
};
use crate::{
    model::{Trial, excerpt},
    text::{
        FormatError,
        lenient_json::{Members, Number, parse},
        millis, python_json, timestamp,
    },
};

/// The `invalidity` of a result that did not fail.
pub const CORRECT: &str = "correct";
const INVALIDITIES: [&str; 6] = [
    CORRECT,
    "compile",
    "runtime",
    "timeout",
    WRONG_RESULT,
    "constraints",
];
/// A name for a kernel's time is one of these words, after one of [`TIME_QUALIFIERS`].
const TIME_WORDS: [&str; 3] = ["time", "duration", "latency"];
const TIME_QUALIFIERS: [&str; 9] = [
    "",
    "total",
    "kernel",
    "run",
    "exec",
    "execution",
    "elapsed",
    "wall",
    "mean",
];
/// How far a time may be from the mean of its runs, and still be that mean after rounding.
const ROUNDING: f64 = 0.01;

#[derive(Deserialize)]
struct T4Measurement<'a> {
    name: String,
    #[serde(borrow)]
    value: &'a RawValue,
    unit: Option<String>,
}

impl T4Measurement<'_> {
    fn unit(&self) -> &str {
        self.unit.as_deref().unwrap_or_default()
    }

    fn is_kernel_time(&self) -> bool {
        let name = squeezed(&self.name);
        let mut starts = TIME_WORDS.iter().filter_map(|word| name.strip_suffix(word));
        starts.any(|start| TIME_QUALIFIERS.contains(&start))
    }

    /// Whether it may be the kernel's time, going by its unit or by the end of its name.
    fn may_be_kernel_time(&self) -> bool {
        let name = squeezed(&self.name);
        let has_time_name = TIME_WORDS.iter().any(|word| name.ends_with(word));
        let has_time_unit = TimeUnit::find(self.unit()).is_some();
        (has_time_name || has_time_unit) && !name.contains("compil")
    }

    /// Its value, or the mean if that is a list of runs.
    fn number(&self) -> Result<f64, FormatError> {
        let json = self.value.get();
        if json.starts_with('[') {
            return Ok(mean(&Number::all(parse(&self.name, json)?)));
        }
        Ok(parse::<Number>(&self.name, json)?.0)
    }
}

/// The units of a result's numbers.
pub struct Units {
    /// Of its runs and overheads.
    pub times: TimeUnit,
    /// Of the measurement that is its time.
    value: TimeUnit,
}

pub struct T4Result<'a> {
    members: Members<'a>,
    times: Members<'a>,
    runs: Vec<f64>,
    measurements: Vec<T4Measurement<'a>>,
    pub objectives: Vec<String>,
}

impl<'a> T4Result<'a> {
    pub fn parse(json: &'a str) -> Result<Self, FormatError> {
        let members: Members = parse("result", json)?;
        let times = members
            .parse::<Option<Members>>("times")?
            .unwrap_or_default();
        let runs: Option<Vec<Number>> = times.parse("runtimes")?;
        let measurements: Option<Vec<T4Measurement>> = members.parse("measurements")?;
        Ok(Self {
            runs: Number::all(runs.unwrap_or_default()),
            measurements: measurements.unwrap_or_default(),
            objectives: objectives::names(members.get("objectives")),
            times,
            members,
        })
    }

    /// The name of the measurement that it ranks by.
    pub fn time_name(&self) -> &str {
        self.time().map_or(TIME, |time| &time.name)
    }

    fn time(&self) -> Option<&T4Measurement<'a>> {
        let all = || self.measurements.iter();
        let is_alone = self.measurements.len() == 1;
        let is_objective = |name| is_alone || self.objectives.contains(name);
        let objectives = || all().filter(|measured| is_objective(&measured.name));
        all()
            .find(|measured| measured.name == TIME)
            .or_else(|| {
                objectives()
                    .chain(all())
                    .find(|measured| measured.is_kernel_time())
            })
            .or_else(|| objectives().find(|measured| measured.may_be_kernel_time()))
    }

    /// Every measurement but its time.
    pub fn scores(&self) -> Vec<Score> {
        let time_name = self.time_name();
        let others = self
            .measurements
            .iter()
            .filter(|other| other.name != time_name);
        let score = |measured: &T4Measurement| Score {
            name: measured.name.clone(),
            json: measured.value.get().into(),
            unit: measured.unit().into(),
        };
        others.map(score).collect()
    }

    /// The unit that is stated nearest to a number counts, and `file_unit` is the farthest.
    pub fn units(&self, file_unit: TimeUnit) -> Result<Units, FormatError> {
        let result_unit = TimeUnit::stated_in(&self.members)?;
        let stated_for_times = TimeUnit::stated_in(&self.times)?
            .or(TimeUnit::of_member(&self.times, "unit")?)
            .or(result_unit);
        let mut times = stated_for_times.unwrap_or(file_unit);
        let Some(time) = self.time() else {
            return Ok(Units {
                times,
                value: times,
            });
        };
        let value = TimeUnit::parse(time.unit())?.unwrap_or(times);
        if stated_for_times.is_none() && self.runs_fit_better(value, times, time) {
            times = value;
        }
        Ok(Units { times, value })
    }

    /// Whether the runs are in the unit `own` of the time that sums them up, and not in `other`.
    ///
    /// Files do both. Units are far apart, so only one puts the fastest run near that time.
    fn runs_fit_better(&self, own: TimeUnit, other: TimeUnit, time: &T4Measurement) -> bool {
        let fastest = self.runs.iter().copied().reduce(f64::min);
        let (Some(fastest), Ok(time)) = (fastest, time.number()) else {
            return false;
        };
        let distance = |unit: TimeUnit| (unit.seconds(fastest) / own.seconds(time)).ln().abs();
        distance(own) < distance(other)
    }

    pub fn trial(&self, file_unit: TimeUnit) -> Result<Trial, FormatError> {
        let config: &RawValue = self.members.parse("configuration")?;
        parse::<Members>("configuration", config.get())?;
        let units = self.units(file_unit)?;
        let runs: Vec<f64> = self
            .runs
            .iter()
            .map(|run| units.times.seconds(*run))
            .collect();
        let outcome = match (self.failure_word()?, self.time()) {
            (Some(word), _) => trial::failed(word, runs),
            (None, Some(time)) => {
                let seconds = units.value.seconds(time.number()?);
                // Release 1 ranked these by their runs. Rounding must not change their ids.
                let ranks_by_runs = time.name != TIME
                    && units.times == file_unit
                    && (mean(&runs) / seconds - 1.0).abs() < ROUNDING;
                trial::succeeded((!ranks_by_runs).then_some(seconds), runs)
            }
            (None, None) if runs.is_empty() => self.outcome_without_time(),
            (None, None) => trial::succeeded(None, runs),
        };
        let timestamp: Option<String> = self.members.parse("timestamp")?;
        Ok(Trial {
            config: python_json::one_line(config.get()).into(),
            trial_time: millis::trial_time(self.overheads()?, |sum| units.times.seconds(sum)),
            timestamp: timestamp.as_deref().and_then(timestamp::parse),
            ..outcome
        })
    }

    /// With nothing measured at all, it is a winner that was exported without a time.
    fn outcome_without_time(&self) -> Trial {
        let scores = self.scores();
        if scores.is_empty() && objectives::other_than(TIME, &self.objectives).is_none() {
            return trial::succeeded(None, Vec::new());
        }
        trial::unranked(&self.objectives, &scores)
    }

    fn overheads(&self) -> Result<[Option<f64>; 3], FormatError> {
        let time = |name| {
            let time = self.times.parse::<Option<Number>>(name);
            time.map(|time| time.map(|number| number.0))
        };
        let compilation = time("compilation")?.or(time("compilation_time")?);
        Ok([compilation, time("validation")?, time("benchmark")?])
    }

    /// Why it failed. One sign of a failure is enough, since writers keep only some up to date.
    fn failure_word(&self) -> Result<Option<&'static str>, FormatError> {
        let invalidity = known_invalidity(&self.members.parse::<String>("invalidity")?)?;
        if invalidity != CORRECT {
            return Ok(Some(invalidity));
        }
        if !is_correct(self.members.get("correctness"))? {
            return Ok(Some(WRONG_RESULT));
        }
        let failure = |measured: &T4Measurement| {
            let json = measured.value.get();
            let is_marked = measured.name == ERROR_MEMBER && json != "null";
            trial::failure_word(json).or(is_marked.then_some(trial::OTHER_FAILURE.cache))
        };
        Ok(self.measurements.iter().find_map(failure))
    }
}

fn mean(numbers: &[f64]) -> f64 {
    numbers.iter().sum::<f64>() / numbers.len() as f64
}

/// Refuses any other word, so that a misspelt "correct" is never stored as a failure.
fn known_invalidity(text: &str) -> Result<&'static str, FormatError> {
    let word = text.trim().to_ascii_lowercase();
    let known = INVALIDITIES.into_iter().find(|known| *known == word);
    known.ok_or_else(|| {
        let words = INVALIDITIES.join(", ");
        format!("the invalidity {} is not one of {words}", excerpt(&word)).into()
    })
}

/// Whether a `correctness` lets the result count. One that was never checked does.
fn is_correct(correctness: Option<&RawValue>) -> Result<bool, FormatError> {
    let json = correctness.map_or("null", RawValue::get);
    match json.trim_matches('"').trim().to_ascii_lowercase().as_str() {
        "true" | "null" | "" => Ok(true),
        "false" => Ok(false),
        other => match other.parse::<f64>() {
            Ok(number) => Ok(number > 0.0),
            Err(_) => Err(format!("the correctness {} is not a number", excerpt(other)).into()),
        },
    }
}
