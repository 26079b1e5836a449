//! tunedb stores kernel auto-tuning records and answers "which config is best here?" over gRPC.
//!
//! The stable interface is the gRPC API, whose messages and clients are in [`v1`], and the command line.

mod descriptor;
mod formats;
mod model;
mod store;
mod wire;

pub use wire::pb as v1;

#[cfg(test)]
mod testing;
