//! Makes the allocator give freed memory back, so that a limit on what is held bounds the process.
//!
//! Left to itself, glibc keeps blocks of up to 32 MiB once one that large has been freed, in each
//! of eight arenas for every core. A few large requests in turn would then hold all their memory.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn return_freed_memory() {
    /// A block this large is mapped on its own, and unmapped when it is freed.
    const LARGE_BLOCK_BYTES: i32 = 1 << 20;
    /// What an arena may keep free at its end.
    const KEPT_BYTES: i32 = 4 << 20;
    const ARENAS: i32 = 8;

    for (setting, value) in [
        (libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES),
        (libc::M_TRIM_THRESHOLD, KEPT_BYTES),
        (libc::M_ARENA_MAX, ARENAS),
    ] {
        // SAFETY: it takes two integers, and sets a parameter under the allocator's own lock.
        #[expect(unsafe_code, reason = "the standard library has no call for this")]
        unsafe {
            libc::mallopt(setting, value);
        }
    }
}

/// The settings are glibc's own.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_freed_memory() {}
