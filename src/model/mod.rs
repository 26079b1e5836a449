//! Checked types and the rules that relate them. Nothing here does I/O.

mod config;
mod device;
mod digest;
mod invalid;
pub mod json;
pub mod limits;
mod record;
mod setup;
mod target;
pub mod tuner;
mod workload;

pub use config::ConfigId;
pub use device::Device;
pub use digest::Digest;
pub use invalid::{Invalid, checked_text, excerpt, shorten};
pub use record::{Measurement, Record, RecordId, Source, Status, Trial, Verdict};
pub use setup::{Context, ContextId, Setup, SetupParts};
pub use target::Target;
pub use workload::{Key, LookupHash, Tensor, Workload, WorkloadId};
