//! tunedb stores kernel auto-tuning records and answers "which config is best here?" over gRPC.
//!
//! Programs use the command line, or the gRPC API through a client generated from `proto/`. This
//! library exports no generated types: each new field would break the code that builds them.

mod cli;
mod client;
mod grpc;
mod learning;
mod model;
mod server;
mod service;
mod store;
#[cfg(test)]
mod testing;
mod text;
mod tuners;
mod web;
mod wire;

pub use cli::main;
