//! tunedb stores kernel auto-tuning records and answers "which config is best here?" over gRPC.
//!
//! The stable interface is the gRPC API, whose messages and clients are in [`v1`], and the command line.

mod cli;
mod client;
mod descriptor;
mod formats;
mod grpc;
mod learning;
mod model;
mod pem;
mod server;
mod service;
mod store;
#[cfg(test)]
mod testing;
mod web;
mod wire;

pub use cli::main;
pub use wire::pb as v1;
