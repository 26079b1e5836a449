//! The wall clock.

/// The time now, in Unix seconds.
pub fn now() -> f64 {
    std::time::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs_f64()
}
