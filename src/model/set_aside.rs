//! Records that are stored and visible, but that the rules keep from winning.

use std::collections::HashMap;

/// Why a record does not count in its place.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SetAside {
    Banned,
    /// The last trials of its config failed.
    Failing,
    /// Its config has been tried under another toolchain since, or it is a winner that a later
    /// one has replaced.
    Outdated,
}

/// By the `seq` of each record that is set aside.
pub type SetAsideRecords = HashMap<i64, SetAside>;
