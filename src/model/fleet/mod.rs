//! Workers, what they have, and the jobs that they take.
//!
//! Nothing here reads a clock. Time is always passed in, as Unix seconds.

mod job;
mod need;
mod quantity;
mod resources;
mod worker;

pub use job::{Ending, Job, JobState, JobTerms};
pub use need::{Need, NeedId, NeedParts};
pub use quantity::Quantity;
pub use resources::Resources;
pub use worker::{Worker, sends_only_failures};
