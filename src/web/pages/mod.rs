//! A file for each page of the dashboard. A page shows what the service gives, and picks no winner.

pub mod compare;
pub mod fleet;
pub mod jobs;
pub mod log;
pub mod misses;
pub mod overview;
pub mod shapes;
pub mod snapshots;
pub mod sources;
pub mod suite;
pub mod suites;
pub mod toolchains;
pub mod trials;
pub mod winners;
pub mod workers;
pub mod workload;
pub mod workloads;

use super::layout::ErrorPage;
use crate::service::Error;

pub async fn missing() -> ErrorPage {
    Error::NotFound("There is no such page.".into()).into()
}
