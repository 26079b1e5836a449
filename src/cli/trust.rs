//! Makes a connection to PostgreSQL trust only the authority that is named for it.
//!
//! The driver adds that authority to the system's, and has no setting to leave those out. But it
//! takes the system's from `SSL_CERT_FILE` if that is set. A command that opens a database makes no
//! other connection, so nothing else misses them.

use std::env;

use super::{Cli, Command};
use crate::store::{Location, NO_AUTHORITIES};

/// It must run before the process starts a second thread.
#[expect(unsafe_code, reason = "the driver has no other way to be told")]
pub fn hide_system_authorities_if_needed(cli: &Cli) {
    if !database_of(cli).is_some_and(Location::names_an_authority) {
        return;
    }
    // SAFETY: no other thread exists that could be reading the environment.
    unsafe {
        env::set_var("SSL_CERT_FILE", NO_AUTHORITIES);
        env::remove_var("SSL_CERT_DIR");
    }
}

/// The database that the command may reach over the network.
fn database_of(cli: &Cli) -> Option<&Location> {
    match &cli.command {
        Command::Serve(_) => Some(cli.backend.own_database()),
        Command::Copy(args) => Some(&args.to),
        Command::Health(_) => None,
        _ => cli.backend.database().ok(),
    }
}
