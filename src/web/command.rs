//! Command lines for the reader to copy. They are quoted for a shell, and name this server as the
//! reader's machine can reach it.

use std::{borrow::Cow, net::SocketAddr};

use itertools::Itertools;

/// Where the gRPC port listens.
#[derive(Clone, Copy)]
pub struct ApiAddress {
    pub address: SocketAddr,
    pub uses_tls: bool,
}

pub struct Commands {
    /// The value of `--server`.
    server: String,
}

impl Commands {
    /// `host` is the name under which the reader's browser reached this machine.
    pub fn new(api: ApiAddress, host: Option<&str>) -> Self {
        // A certificate is issued for a name, and nobody can connect to 0.0.0.0.
        let needs_name = api.uses_tls || api.address.ip().is_unspecified();
        let address = match host {
            Some(host) if needs_name => format!("{host}:{}", api.address.port()),
            _ => api.address.to_string(),
        };
        let scheme = if api.uses_tls { "https://" } else { "" };
        Self {
            server: format!("{scheme}{address}"),
        }
    }

    /// As [`Self::line`], for a command that also takes `arguments`.
    pub fn with_arguments(
        &self,
        start: &str,
        arguments: &[&str],
        flags: &[(&str, &str)],
    ) -> String {
        let quoted = arguments.iter().map(|argument| quote(argument)).join(" ");
        // Only after `--` may an argument start with a dash.
        if arguments.iter().any(|argument| argument.starts_with('-')) {
            return format!("{} -- {quoted}", self.line(start, flags));
        }
        self.line(&format!("{start} {quoted}"), flags)
    }

    /// `tunedb`, then `start`, then each flag that has a value, and last `--server`.
    pub fn line(&self, start: &str, flags: &[(&str, &str)]) -> String {
        let mut words = vec![format!("tunedb {start}")];
        for (name, value) in flags {
            if !value.is_empty() {
                words.push(flag(name, value));
            }
        }
        words.push(flag("server", &self.server));
        words.join(" ")
    }
}

fn quote(value: &str) -> Cow<'_, str> {
    shlex::try_quote(value).unwrap_or_default()
}

fn flag(name: &str, value: &str) -> String {
    let quoted = quote(value);
    // After a space, a value that starts with a dash would be read as another flag.
    if value.starts_with('-') {
        format!("--{name}={quoted}")
    } else {
        format!("--{name} {quoted}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_the_server_as_its_reader_can_reach_it() {
        let server = |address: &str, uses_tls| {
            let address = address.parse().unwrap();
            Commands::new(ApiAddress { address, uses_tls }, Some("lab")).server
        };
        assert_eq!(server("10.0.0.7:50051", false), "10.0.0.7:50051");
        assert_eq!(server("0.0.0.0:50051", false), "lab:50051");
        assert_eq!(server("10.0.0.7:50051", true), "https://lab:50051");
    }
}
