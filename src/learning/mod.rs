//! What can be learnt from records: configs worth measuring, value profiles, tuning curves and training rows.
//! Nothing here does I/O.

pub mod causes;
pub mod curve;
pub mod dataset;
mod geometry;
pub mod knobs;
pub mod likeness;
pub mod nearness;
pub mod order;
mod portfolio;
pub mod profile;
mod refit;
mod regression;
pub mod suggest;
pub mod timings;
pub mod value_profile;

#[cfg(test)]
mod samples;
