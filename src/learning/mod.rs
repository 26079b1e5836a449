//! What can be learnt from records: suggestions, profiles and training rows.
//!
//! This is arithmetic only. It does no I/O and knows no tuner. What it needs to know about one is
//! stated in [`knobs`], [`shape`] and [`splits`], and the caller passes in the tuner's answers.

pub mod causes;
pub mod dataset;
pub mod dimension;
pub mod knobs;
pub mod likeness;
pub mod noise;
pub mod order;
pub mod profile;
pub mod shape;
pub mod splits;
pub mod suggest;
pub mod timings;
pub mod value_profile;
