//! Tests of whole files. What the store and the command line add to them is tested in `tests/it`.

mod damaged;
mod detection;
mod harness;
mod helion;
mod kernel_tuner;
mod learning;
mod libraries;
mod meaning;
mod pickles;
mod properties;
mod samples;
pub mod toy;
mod tunableop;
mod unread;
mod writing;
