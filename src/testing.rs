//! The parts of the integration tests' support that unit tests need too.

#[path = "../tests/it/support/files.rs"]
mod files;
#[path = "../tests/it/support/postgres.rs"]
mod postgres;

pub use files::*;
pub use postgres::*;
