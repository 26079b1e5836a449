//! What a server can do beyond release 1, by the names that `GetServerInfo` lists.

const CODE: &str = "code";
const RANKS: &str = "ranks";
const BANS: &str = "bans";
const ALIASES: &str = "aliases";
const STORAGE_OPTIONS: &str = "storage_options";

/// Every server of this release has these.
pub const ALWAYS: [&str; 5] = [CODE, RANKS, BANS, ALIASES, STORAGE_OPTIONS];
