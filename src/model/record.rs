//! One trial, from what a tuner said about it to what is stored.
//!
//! Status and rank are settled here, once, so no query has to know a tuner's placeholder times.

use std::{fmt, str::FromStr, sync::Arc};

use super::{
    ConfigId, Device, Digest, Invalid, Machine, Setup, WorkloadId, checked_text, config, excerpt,
    limits::{COSTS, ERROR_TEXT_BYTES, NAME_BYTES, RECORD_BYTES, SOURCE_BYTES},
};

/// Tuners write this many seconds, or more, in place of a failed trial's time.
const PLACEHOLDER_SECONDS: f64 = 1e9;

/// In order of merit. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    Timed = 0,
    Untimed = 1,
    Failed = 2,
}

/// What the tuner itself said about a trial, beyond its error number.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Verdict {
    /// Rank it by the mean of its costs.
    #[default]
    Mean,
    /// Rank it by these seconds, the tuner's own figure.
    RankBy(f64),
    /// It won, but the format keeps no time.
    Untimed,
    Failed,
}

/// A trial's own values, exactly as they came. Times are seconds.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Trial {
    /// JSON text. Where it is a slice of `original`, it takes no extra space on disk.
    pub config: String,
    pub costs: Vec<f64>,
    pub verdict: Verdict,
    pub error_no: i32,
    pub error_text: String,
    pub trial_time: Option<f64>,
    pub timestamp: Option<f64>,
    /// The tuner's own text for this record, with no line ending; empty if it came as fields.
    pub original: String,
}

impl Trial {
    /// The seconds that it ranks by; only a timed trial has them.
    pub fn mean_cost(&self) -> Option<f64> {
        let is_time = |cost: &f64| *cost > 0.0 && *cost < PLACEHOLDER_SECONDS;
        let cost = match self.verdict {
            Verdict::Mean => self.costs.iter().sum::<f64>() / self.costs.len() as f64,
            Verdict::RankBy(cost) => cost,
            Verdict::Untimed | Verdict::Failed => return None,
        };
        Some(cost)
            .filter(|cost| self.error_no == 0 && is_time(cost) && self.costs.iter().all(is_time))
    }

    pub fn status(&self) -> Status {
        match self.mean_cost() {
            Some(_) => Status::Timed,
            None if self.verdict == Verdict::Untimed && self.error_no == 0 => Status::Untimed,
            None => Status::Failed,
        }
    }

    /// Keeps the end of a long text, where a traceback names its cause.
    pub fn set_error_text(&mut self, text: &str) {
        self.error_text =
            text[text.ceil_char_boundary(text.len().saturating_sub(ERROR_TEXT_BYTES))..].into();
    }

    /// The numbers that count towards identity. A failure's costs do not: each protocol spells them its own way.
    fn identity_numbers(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(32 + 8 * self.costs.len());
        bytes.push(self.status() as u8);
        bytes.extend(self.error_no.to_le_bytes());
        let mean_cost = self.mean_cost();
        for number in [self.trial_time, self.timestamp, mean_cost] {
            let known = number.filter(|number| !number.is_nan());
            bytes.push(known.is_some().into());
            // Adding zero turns -0 into 0.
            bytes.extend((known.unwrap_or(0.0) + 0.0).to_le_bytes());
        }
        if mean_cost.is_some() {
            bytes.extend(self.costs.iter().flat_map(|cost| cost.to_le_bytes()));
        }
        bytes
    }
}

/// A checked trial with its identity, ready to store.
#[derive(Debug, Clone)]
pub struct Measurement {
    pub setup: Arc<Setup>,
    pub trial: Trial,
    pub config_id: ConfigId,
    pub id: RecordId,
}

impl Measurement {
    pub fn new(setup: Arc<Setup>, mut trial: Trial) -> Result<Self, Invalid> {
        Invalid::check_limit("line", trial.original.len(), RECORD_BYTES, "bytes")?;
        Invalid::check_limit("costs", trial.costs.len(), COSTS, "items")?;
        if trial.error_text.len() > ERROR_TEXT_BYTES {
            let text = std::mem::take(&mut trial.error_text);
            trial.set_error_text(&text);
        }
        let workload = &setup.workload;
        let config = config::canonical(&workload.tuner, &trial.config)?;
        let hash = Digest::new("record/1")
            .field(setup.values())
            .field(&config)
            .field(trial.identity_numbers());
        let id = RecordId {
            hash: hash.finish_u64(),
            workload: workload.id,
        };
        Ok(Self {
            config_id: ConfigId::of_canonical(&workload.tuner, &config),
            id,
            setup,
            trial,
        })
    }
}

/// Printed as 32 hex digits: a hash of the record's values, then its workload's id, by which the store finds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId {
    pub hash: u64,
    pub workload: WorkloadId,
}

impl fmt::Display for RecordId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}{}", self.hash, self.workload)
    }
}

impl FromStr for RecordId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let bytes = hex::FromHex::from_hex(text.trim()).map_err(|_| {
            Invalid::new(
                "ids",
                format!(
                    "{} is not a record id, which is 32 hex digits",
                    excerpt(text)
                ),
            )
        })?;
        let number = u128::from_be_bytes(bytes);
        Ok(Self {
            hash: (number >> 64) as u64,
            workload: WorkloadId(number as u64),
        })
    }
}

/// Where records came from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Source {
    /// A file's path or a run's name.
    pub name: String,
    /// The worker that sent them; may be empty.
    pub worker: String,
    /// The token that they were sent with; may be empty. The server sets it, never the caller or a file.
    pub token_id: String,
}

impl Source {
    pub fn new(name: &str, worker: &str) -> Result<Self, Invalid> {
        Ok(Self {
            name: checked_text("source", name, SOURCE_BYTES)?.into(),
            worker: checked_text("worker", worker, NAME_BYTES)?.into(),
            token_id: String::new(),
        })
    }

    pub fn sent_with(mut self: Arc<Self>, token_id: &str) -> Arc<Self> {
        if self.token_id != token_id {
            Arc::make_mut(&mut self).token_id = token_id.into();
        }
        self
    }
}

/// A stored trial, as it stood at some revision.
#[derive(Debug, Clone)]
pub struct Record {
    /// Its place in the order in which records were first stored.
    pub seq: i64,
    pub id: RecordId,
    pub config_id: ConfigId,
    pub setup: Arc<Setup>,
    /// Its label, or else the setup's own device.
    pub device: Option<Device>,
    pub trial: Trial,
    pub source: Arc<Source>,
    /// From 1; 0 if it came from no file.
    pub line: u64,
}

impl Record {
    /// The hardware that it was measured on.
    pub fn machine(&self) -> Machine {
        Machine {
            target: self.setup.target.clone(),
            device: self.device.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Key, SetupParts, Target, Workload};

    fn trial(costs: &[f64]) -> Trial {
        Trial {
            config: r#"{"tile": 8}"#.into(),
            costs: costs.into(),
            timestamp: Some(1.5),
            ..Trial::default()
        }
    }

    fn id(target: &str, trial: Trial) -> RecordId {
        let workload = Workload::new("mine", Key::parse(r#"["gemm", 64]"#).unwrap(), "").unwrap();
        let parts = SetupParts {
            target: Target::parse(target).unwrap().into(),
            ..SetupParts::of(workload)
        };
        Measurement::new(Setup::new(parts).unwrap(), trial)
            .unwrap()
            .id
    }

    #[test]
    fn only_real_times_are_timed() {
        assert_eq!(trial(&[0.1, 0.3]).mean_cost(), Some(0.2));
        for costs in [
            &[][..],
            &[0.0],
            &[-1.0, 5.0],
            &[f64::NAN],
            &[f64::INFINITY],
            &[1e9, 0.1],
        ] {
            assert_eq!(trial(costs).status(), Status::Failed, "{costs:?}");
        }
        assert_eq!(
            Trial {
                error_no: 4,
                ..trial(&[0.1])
            }
            .status(),
            Status::Failed
        );
        assert_eq!(
            Trial {
                verdict: Verdict::Untimed,
                ..trial(&[])
            }
            .status(),
            Status::Untimed
        );
        assert_eq!(
            Trial {
                verdict: Verdict::RankBy(0.5),
                ..trial(&[0.1])
            }
            .mean_cost(),
            Some(0.5)
        );
    }

    #[test]
    fn identity_is_values_not_spellings() {
        let first = id("llvm -mcpu=znver3 -num-cores=4", trial(&[0.1]));
        let respelt = Trial {
            config: r#"{ "tile":8.0 }"#.into(),
            original: "line".into(),
            ..trial(&[0.1])
        };
        assert_eq!(
            first,
            id(
                r#"{"kind": "llvm", "num-cores": 4, "mcpu": "znver3"}"#,
                respelt
            )
        );
        assert_ne!(
            first,
            id(
                "llvm -mcpu=znver3 -num-cores=4",
                Trial {
                    timestamp: Some(2.5),
                    ..trial(&[0.1])
                }
            )
        );
        assert_ne!(
            first,
            id("llvm -mcpu=znver3 -num-cores=4 -model=a", trial(&[0.1]))
        );

        let failed = |costs, text: &str| Trial {
            error_no: 1,
            error_text: text.into(),
            ..trial(costs)
        };
        assert_eq!(
            id("llvm", failed(&[1e9], "")),
            id("llvm", failed(&[], "Traceback"))
        );
    }

    #[test]
    fn an_id_reads_back_from_its_text() {
        let id = id("llvm", trial(&[0.1]));
        assert_eq!(id.to_string().parse(), Ok(id));
        assert!("12ab".parse::<RecordId>().is_err());
    }
}
