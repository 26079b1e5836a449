//! Workers, what they have, and the jobs that they take.
//!
//! Nothing here reads a clock. Time is always passed in, as Unix seconds.

mod job;
mod need;
mod quantity;
mod resources;
mod standing;
mod worker;

pub use job::{Confirmation, Ending, Job, JobKind, JobState, JobTerms, Progress, Wait, WaitCause};
pub use need::{Need, NeedId, NeedParts};
pub use quantity::Quantity;
pub use resources::Resources;
pub use standing::{SetAsideTimes, Standing};
pub use worker::{Worker, WorkerState, sends_only_failures};
