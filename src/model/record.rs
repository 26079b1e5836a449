//! A trial on its way into the store, and once it is there.
//!
//! A record's id is a hash of its values, not of their spelling. A trial that is sent twice is
//! therefore recognized, even in another format.

use std::{fmt, mem, str::FromStr, sync::Arc};

use hex::FromHex;

use super::{
    ConfigId, Device, Digest, Invalid, Machine, Setup, Trial, WorkloadId, checked_text, config,
    excerpt,
    limits::{COSTS, ERROR_TEXT_BYTES, NAME_BYTES, RECORD_BYTES, SOURCE_BYTES},
};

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
            let text = mem::take(&mut trial.error_text);
            trial.set_error_text(&text);
        }
        let workload = &setup.workload;
        let config = config::canonical(&workload.tuner, &trial.config)?;
        let hash = Digest::new("record/1")
            .field(setup.identity())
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

/// A hash of a record's values, and its workload's id, by which the store finds it.
///
/// It is printed as 32 hex digits, with the hash first.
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
        let Ok(bytes) = FromHex::from_hex(text.trim()) else {
            let found = excerpt(text);
            let cause = format!("{found} is not a record id, which is 32 hex digits");
            return Err(Invalid::new("ids", cause));
        };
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
    /// The worker that sent them, if it gave its name.
    pub worker: String,
    /// The token that they were sent with, if any. Only the server sets it.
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

    /// The same source with this token. It is copied only if it had another.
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
    /// Its number in the order in which records were first stored.
    pub seq: i64,
    /// Its place in the order of arrival: `seq`, unless it is untimed and has come again since.
    pub turn: i64,
    pub id: RecordId,
    pub config_id: ConfigId,
    pub setup: Arc<Setup>,
    /// Its label, or else the setup's own device.
    pub device: Option<Device>,
    pub trial: Trial,
    pub source: Arc<Source>,
    /// Its line in its source, from 1. It is 0 if the record came from no file.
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
        let setup = Setup::new(parts).unwrap();
        Measurement::new(setup, trial).unwrap().id
    }

    #[test]
    fn identity_is_values_not_spellings() {
        let target = "llvm -mcpu=znver3 -num-cores=4";
        let first = id(target, trial(&[0.1]));

        let respelt_target = r#"{"kind": "llvm", "num-cores": 4, "mcpu": "znver3"}"#;
        let respelt = Trial {
            config: r#"{ "tile":8.0 }"#.into(),
            original: "line".into(),
            ..trial(&[0.1])
        };
        assert_eq!(first, id(respelt_target, respelt));

        let later = Trial {
            timestamp: Some(2.5),
            ..trial(&[0.1])
        };
        assert_ne!(first, id(target, later));
        assert_ne!(first, id(&format!("{target} -model=a"), trial(&[0.1])));
    }

    #[test]
    fn a_failures_costs_and_text_do_not_count() {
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
