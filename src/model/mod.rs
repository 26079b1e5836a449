//! Checked types and the rules that relate them. Nothing here does I/O.

mod config;
pub mod descriptor;
mod device;
mod digest;
mod filter;
pub mod fleet;
mod invalid;
pub mod json;
pub mod limits;
mod record;
mod search;
mod setup;
mod target;
pub mod text;
mod token;
pub mod tuner;
mod workload;

pub use config::ConfigId;
pub use device::Device;
pub use digest::Digest;
pub use filter::{DeviceFilter, Filter, TargetFilter};
pub use invalid::{Invalid, checked_text, excerpt, shorten};
pub use record::{Measurement, Record, RecordId, Source, Status, Trial, Verdict};
pub use search::Search;
pub use setup::{Context, ContextId, Setup, SetupParts};
pub use target::Target;
pub use token::{Role, Secret, Token, TokenHash};
pub use workload::{Key, LookupHash, Tensor, Workload, WorkloadId};

/// A counter that grows with each committed change. 0 is the empty database.
pub type Revision = i64;
