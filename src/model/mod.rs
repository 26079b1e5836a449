//! Checked types and the rules that relate them. Nothing here does I/O.

mod ban_scope;
mod config;
pub mod descriptor;
mod device;
mod digest;
mod filter;
pub mod fleet;
pub mod id_rules;
mod invalid;
pub mod json;
mod key;
pub mod limits;
mod machine;
pub mod memory;
mod page;
mod place;
mod rank;
mod record;
mod rewind;
mod rules;
mod runs;
mod search;
mod set_aside;
mod setup;
mod suite;
mod target;
mod token;
mod trial;
mod vendor;
mod version;
mod workload;

pub use ban_scope::{BanScope, WorkloadScope};
pub use config::ConfigId;
pub use device::Device;
pub use digest::Digest;
pub use filter::{
    DeviceFilter, Filter, FilterParts, RecordConditions, SeriesConditions, SourceConditions,
    TargetFilter, WorkloadConditions,
};
pub use invalid::{Invalid, checked_text, excerpt, last_line, shorten};
pub use key::{Key, LookupHash};
pub use machine::Machine;
pub use page::split_page;
pub use place::{Place, PlaceHash};
pub use rank::{Lead, RankKey, Recency, RecordRef, Repeats, Rival, SeriesBest, Stay, last_untimed};
pub use record::{Measurement, Record, RecordId, Source};
pub use rewind::Rewind;
pub use rules::{Alias, Ban, RuleBook, RuleChanges, Rules, Span};
pub use runs::{RunList, RunSet};
pub use search::Search;
pub use set_aside::{SetAside, SetAsideRecords};
pub use setup::{Context, ContextId, Setup, SetupParts};
pub use suite::{
    Appearance, Counting, RecordedWorkloads, RepeatedCount, Suite, SuiteEntries, SuiteEntry,
};
pub use target::Target;
pub use token::{Role, Secret, Token, TokenHash};
pub use trial::{Status, Trial, Verdict};
pub use vendor::Vendor;
pub use version::{ToolchainDistance, Version};
pub use workload::{Tensor, Workload, WorkloadId};

/// A counter that grows with each committed change. 0 is the empty database.
pub type Revision = i64;
