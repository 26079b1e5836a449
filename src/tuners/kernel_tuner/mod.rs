//! Kernel Tuner, whose results are its own cache file or the T4 interchange format.

pub mod cache;
pub mod t4;
