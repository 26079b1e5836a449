//! The metadata with which a health check's reply says why. gRPC's own message has only a status.

/// One word for what is wrong, such as `disk_full`.
pub const FAULT_HEADER: &str = "tunedb-fault";
/// The same as a sentence.
pub const CAUSE_HEADER: &str = "tunedb-cause";
/// Why the database takes no writes, if it is set up so.
pub const READ_ONLY_HEADER: &str = "tunedb-read-only";
