//! Kernel Tuner, whose results are its own cache file or the T4 interchange format.

mod cache_read;
mod cache_write;
mod formats;
mod objectives;
mod scores;
mod t4_read;
mod t4_result;
mod t4_write;
mod time_unit;
mod trial;

use super::{format::FormatRef, tuner::Tuner};

pub struct KernelTuner;

impl Tuner for KernelTuner {
    fn name(&self) -> &'static str {
        trial::TUNER
    }

    fn formats(&self) -> &'static [FormatRef] {
        &[&formats::CacheFile, &formats::T4File]
    }
}
