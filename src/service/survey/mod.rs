//! What people ask of the whole database: what is tuned where, and whether more tuning is worth it.

mod matrix;
mod places;
mod progress;

pub use matrix::{Cell, Operator};
pub use places::{Place, Tried};
pub use progress::{NEAR_BEST, Progress};
