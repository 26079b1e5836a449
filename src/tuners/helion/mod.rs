//! Helion's autotuner, and its cache file `HASH.best_config`.
//!
//! A file holds the winner of one search. Helion's own has neither the kernel's name nor a time.
//! The Python adapter adds both in a note, which then says which record the file is.

mod cache_key;
mod file;
mod python_repr;
mod workload;
mod write;

use super::{format::FormatRef, tuner::Tuner};
use crate::model::{Invalid, Workload};

pub struct Helion;

impl Tuner for Helion {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&file::BestConfigFile]
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        workload::describe(workload)
    }

    /// A program may store single trials under this tuner's name, with keys of its own.
    fn replaces_winners(&self, workload: &Workload) -> bool {
        workload::has_own_key(workload)
    }
}
