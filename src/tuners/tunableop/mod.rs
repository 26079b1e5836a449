//! PyTorch's TunableOp, which picks a BLAS library's solution for each GEMM.

mod csv;
mod read;
mod row;
mod torn;
mod untuned;
mod workload;
mod write;

use super::{
    format::FormatRef,
    tuner::{Needs, Tuner},
    untuned::UntunedWriter,
};
use crate::model::{Invalid, Workload};

pub struct Tunableop;

impl Tuner for Tunableop {
    fn name(&self) -> &'static str {
        workload::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&csv::ResultsCsv]
    }

    fn needs(&self) -> Needs {
        Needs {
            same_toolchain: true,
            ..Needs::default()
        }
    }

    fn describe(&self, workload: Workload) -> Result<Workload, Invalid> {
        workload::describe(workload)
    }

    fn untuned_writer(&self) -> Option<UntunedWriter> {
        Some(untuned::write)
    }
}
