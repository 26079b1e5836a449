//! What a browser asked for, and the links and commands that lead on from it.

use std::{collections::BTreeMap, convert::Infallible, net::SocketAddr, str::FromStr};

use axum::extract::{FromRequestParts, Query};
use http::{HeaderMap, header::HOST, request::Parts, uri::Authority};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::Site;
use crate::model::{
    Device, DeviceFilter, Invalid, Search, checked_text, excerpt, id_rules, limits::NAME_BYTES,
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
/// As in the API, this name stands for the records that name no device.
pub const NO_DEVICE: &str = "unknown";

/// Where the gRPC port listens.
#[derive(Clone, Copy)]
pub struct Api {
    pub address: SocketAddr,
    pub uses_tls: bool,
}

impl Api {
    /// The `--server` of someone whose browser reached this machine as `host`.
    fn seen_from(self, host: Option<&str>) -> String {
        let needs_name = self.uses_tls || self.address.ip().is_unspecified();
        let address = match host.filter(|_| needs_name) {
            Some(host) => format!("{host}:{}", self.address.port()),
            None => self.address.to_string(),
        };
        if self.uses_tls {
            format!("https://{address}")
        } else {
            address
        }
    }
}

/// A path and its parameters. It displays as a link.
#[derive(Clone)]
pub struct Url {
    path: String,
    parameters: BTreeMap<String, String>,
}

impl Url {
    pub fn new(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            parameters: BTreeMap::new(),
        }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.parameters.insert(name.into(), value.to_string());
        self
    }

    pub fn on(self, device: Option<&Device>) -> Self {
        self.with("device", device.map_or(NO_DEVICE, Device::name))
    }

    /// The same search, at the start of another list.
    pub fn at(self, path: &str) -> Self {
        Self {
            path: path.into(),
            ..self.with("page", "")
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Empty if it is not given.
    pub fn text(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", |value| value.trim())
    }

    pub fn name(&self, name: &str) -> Result<&str, Invalid> {
        checked_text(name, self.text(name), NAME_BYTES)
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let text = Some(self.text(name)).filter(|text| !text.is_empty());
        text.map(|text| text.parse().map_err(|_| self.wrong(name)))
            .transpose()
    }

    pub fn wrong(&self, name: &str) -> Invalid {
        Invalid::new(name, format!("cannot be {}", excerpt(self.text(name))))
    }

    /// The items of the page that `page` names, counted from 1, and the next page's number if there is one.
    pub fn page_of<'a, T>(
        &self,
        items: &'a [T],
        size: usize,
    ) -> Result<(&'a [T], Option<usize>), Invalid> {
        let pages = items.len().div_ceil(size).max(1);
        let page = self.parsed::<usize>("page")?.unwrap_or(1).clamp(1, pages);
        Ok((
            items.chunks(size).nth(page - 1).unwrap_or_default(),
            (page < pages).then_some(page + 1),
        ))
    }

    pub fn search(&self) -> Result<Search, Invalid> {
        let device = match self.text("device") {
            "" => DeviceFilter::Any,
            name => Device::parse(name)?.map_or(DeviceFilter::Unnamed, DeviceFilter::Named),
        };
        let (words, tuner) = (
            Search::words(self.text("q"))?,
            id_rules::checked_tuner_name(self.text("tuner"))?,
        );
        Ok(Search {
            words,
            tuner,
            operator: self.name("operator")?.into(),
            device,
        })
    }

    /// Whether it chooses some things and not others.
    pub fn is_narrowed(&self) -> bool {
        ["q", "tuner", "operator", "device", "state"]
            .iter()
            .any(|name| !self.text(name).is_empty())
    }
}

impl std::fmt::Display for Url {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.path)?;
        for (index, (name, value)) in self
            .parameters
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .enumerate()
        {
            let [name, value] = [name, value].map(|text| utf8_percent_encode(text, ESCAPED));
            write!(
                formatter,
                "{}{name}={value}",
                if index == 0 { '?' } else { '&' }
            )?;
        }
        Ok(())
    }
}

/// The name that the browser knows this machine by.
pub fn host(headers: &HeaderMap) -> Option<String> {
    Some(
        Authority::try_from(headers.get(HOST)?.as_bytes())
            .ok()?
            .host()
            .to_lowercase(),
    )
}

pub struct Visit {
    pub url: Url,
    server: String,
}

impl Visit {
    /// A command line for this server, quoted for a shell. Flags with no value are left out.
    pub fn command(&self, start: &str, flags: &[(&str, &str)]) -> String {
        let mut line = format!("tunedb {start}");
        for (flag, value) in flags
            .iter()
            .chain([&("server", &*self.server)])
            .filter(|(_, value)| !value.is_empty())
        {
            let joint = if value.starts_with('-') { '=' } else { ' ' };
            line += &format!(
                " --{flag}{joint}{}",
                shlex::try_quote(value).unwrap_or_default()
            );
        }
        line
    }
}

impl FromRequestParts<Site> for Visit {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, site: &Site) -> Result<Self, Infallible> {
        let parameters = Query::try_from_uri(&parts.uri)
            .map(|Query(parameters)| parameters)
            .unwrap_or_default();
        let url = Url {
            path: parts.uri.path().into(),
            parameters,
        };
        Ok(Self {
            url,
            server: site.api.seen_from(host(&parts.headers).as_deref()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_names_the_server_as_its_reader_can_reach_it() {
        let seen = |address: &str, uses_tls| {
            Api {
                address: address.parse().unwrap(),
                uses_tls,
            }
            .seen_from(Some("lab"))
        };
        assert_eq!(seen("10.0.0.7:50051", false), "10.0.0.7:50051");
        assert_eq!(seen("0.0.0.0:50051", false), "lab:50051");
        assert_eq!(seen("10.0.0.7:50051", true), "https://lab:50051");
    }
}
