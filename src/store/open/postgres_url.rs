//! Turns a `postgres://` URL and the `PG*` variables into options that check all that they ask.
//!
//! The driver passes over what it does not know, and some of its modes check less than libpq's.
//! So each setting is honoured, known to do no harm when ignored, or refused.

use std::{env, path::Path};

use sqlx::{any::AnyConnectOptions, postgres::PgSslMode};

use crate::store::{Error, Location, Result};

/// As a file of authorities, it holds none.
pub const NO_AUTHORITIES: &str = "/dev/null";

const MODE_NAMES: [&str; 2] = ["sslmode", "ssl-mode"];
const AUTHORITY_NAMES: [&str; 3] = ["sslrootcert", "ssl-root-cert", "ssl-ca"];

/// The other parameters that the driver honours.
const HONOURED: &str = "host hostaddr port dbname user password application_name options \
    sslcert ssl-cert sslkey ssl-key statement-cache-capacity";

/// Parameters of libpq that make a connection no safer, and so are ignored.
const IGNORED: &str = "connect_timeout keepalives keepalives_idle keepalives_interval \
    keepalives_count tcp_user_timeout client_encoding fallback_application_name passfile \
    sslpassword sslsni sslcompression sslnegotiation gssdelegation gsslib krbsrvname \
    load_balance_hosts target_session_attrs max_protocol_version ssl requiressl";

/// What libpq can insist on and the driver cannot: the parameter, its variable, and the values
/// that hold anyway.
const DEMANDS: [(&str, &str, &[&str]); 11] = [
    (
        "channel_binding",
        "PGCHANNELBINDING",
        &["disable", "prefer"],
    ),
    ("gssencmode", "PGGSSENCMODE", &["disable", "prefer"]),
    ("min_protocol_version", "PGMINPROTOCOLVERSION", &["3.0"]),
    ("require_auth", "PGREQUIREAUTH", &[]),
    ("requirepeer", "PGREQUIREPEER", &[]),
    // A service's entry may hold any of the others.
    ("service", "PGSERVICE", &[]),
    ("sslcertmode", "PGSSLCERTMODE", &["allow"]),
    ("sslcrl", "PGSSLCRL", &[]),
    ("sslcrldir", "PGSSLCRLDIR", &[]),
    (
        "ssl_max_protocol_version",
        "PGSSLMAXPROTOCOLVERSION",
        &["TLSv1.3"],
    ),
    (
        "ssl_min_protocol_version",
        "PGSSLMINPROTOCOLVERSION",
        &["TLSv1", "TLSv1.1", "TLSv1.2"],
    ),
];

/// Gives an environment variable's value.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Who may have signed the server's certificate.
#[derive(Debug, PartialEq)]
enum Authority {
    Unnamed,
    System,
    File,
}

struct Settings<'a> {
    options: AnyConnectOptions,
    parameters: Vec<(String, String)>,
    variables: Variables<'a>,
}

impl Location {
    /// Whether the system's authorities must be hidden from the driver before this is opened.
    ///
    /// The driver adds a named authority to the system's, and only `SSL_CERT_FILE` empties those.
    pub fn names_an_authority(&self) -> bool {
        let Self::Postgres(url) = self else {
            return false;
        };
        let resolved = resolve(url, &from_environment);
        matches!(resolved, Ok((_, Authority::File)))
    }
}

pub(super) fn connect_options(url: &str) -> Result<AnyConnectOptions> {
    let (options, authority) = resolve(url, &from_environment).map_err(Error::Setup)?;
    let is_system_hidden = env::var_os("SSL_CERT_DIR").is_none()
        && env::var_os("SSL_CERT_FILE").is_some_and(|file| file == NO_AUTHORITIES);
    if authority == Authority::File && !is_system_hidden {
        let why = "this command cannot trust only the authority that sslrootcert names";
        return Err(Error::Setup(why.into()));
    }
    Ok(options)
}

fn from_environment(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// No error quotes the URL, since any part of it may belong to a password.
fn resolve(url: &str, variables: Variables) -> Resolved<(AnyConnectOptions, Authority)> {
    let mut settings = Settings::parse(url, variables)?;
    settings.check_one_host()?;
    settings.check_names()?;
    settings.check_demands()?;
    let authority = settings.settle_tls()?;
    Ok((settings.options, authority))
}

type Resolved<T> = std::result::Result<T, String>;

const ONE_HOST: &str = "a URL names one host; for failover, give a name or a proxy that follows \
    the primary";

impl<'a> Settings<'a> {
    fn parse(url: &str, variables: Variables<'a>) -> Resolved<Self> {
        let rest = url.strip_prefix("postgres://");
        let Some(rest) = rest.or_else(|| url.strip_prefix("postgresql://")) else {
            return Err("give a file's path or a postgres:// URL".into());
        };
        // The parser would drop all that follows, which may be the `sslmode`.
        if rest.contains('#') {
            return Err("write a # in the URL as %23".into());
        }
        let user_and_hosts = rest.split(['/', '?']).next().unwrap_or_default();
        let hosts = user_and_hosts.rsplit('@').next().unwrap_or_default();
        if hosts.contains(',') {
            return Err(ONE_HOST.into());
        }
        let options: AnyConnectOptions = url.parse().map_err(|error| format!("{error}"))?;
        let parameters = options.database_url.query_pairs().into_owned().collect();
        Ok(Self {
            options,
            parameters,
            variables,
        })
    }

    /// Of several, the last counts.
    fn parameter(&self, names: &[&str]) -> Option<String> {
        let mut latest_first = self.parameters.iter().rev();
        let (_, value) = latest_first.find(|(name, _)| names.contains(&name.as_str()))?;
        Some(value.clone())
    }

    /// A parameter beats its variable. An empty value counts as none.
    fn value(&self, names: &[&str], variable: &str) -> Option<String> {
        let value = self.parameter(names).or_else(|| (self.variables)(variable));
        value.filter(|value| !value.is_empty())
    }

    fn set(&mut self, name: &str, value: &str) {
        let url = &mut self.options.database_url;
        url.query_pairs_mut().append_pair(name, value);
    }

    fn check_one_host(&self) -> Resolved<()> {
        let hosts = match self.options.database_url.host_str() {
            Some(_) => self.parameter(&["host"]),
            None => self.value(&["host"], "PGHOST"),
        };
        if hosts.is_some_and(|hosts| hosts.contains(',')) {
            return Err(ONE_HOST.into());
        }
        Ok(())
    }

    fn check_names(&self) -> Resolved<()> {
        let names: Vec<&str> = self.parameters.iter().map(|(name, _)| &**name).collect();
        let Some(position) = names.iter().position(|name| !is_known(name)) else {
            return Ok(());
        };
        // A password with a ? or a & in it spills into the parameters.
        let query = self.options.database_url.query().unwrap_or_default();
        let follows_password = names[..position]
            .iter()
            .any(|name| name.contains("password"));
        if follows_password || query.contains('@') {
            return Err(format!(
                "the URL's parameter number {} is unknown; in a password, write & as %26 and ? \
                 as %3F",
                position + 1
            ));
        }
        Err(format!(
            "the URL's parameter {} is unknown",
            names[position]
        ))
    }

    fn check_demands(&self) -> Resolved<()> {
        for (name, variable, harmless) in DEMANDS {
            let Some(value) = self.value(&[name], variable) else {
                continue;
            };
            if !harmless.iter().any(|one| one.eq_ignore_ascii_case(&value)) {
                let is_in_url = self.parameter(&[name]).is_some();
                let setting = if is_in_url { name } else { variable };
                return Err(format!(
                    "tunedb cannot do what {setting} asks; remove it, and check the server with \
                     sslmode=verify-full"
                ));
            }
        }
        Ok(())
    }

    /// The mode that is asked for, also in the older spellings of `require`.
    fn asked_mode(&self) -> Resolved<Option<PgSslMode>> {
        let mode = self
            .value(&MODE_NAMES, "PGSSLMODE")
            .map(|mode| mode.parse());
        let mode = mode.transpose().map_err(|_| {
            "sslmode and PGSSLMODE take disable, allow, prefer, require, verify-ca or verify-full"
        })?;
        let older = self.value(&["ssl", "requiressl"], "PGREQUIRESSL");
        let is_required = older.is_some_and(|value| !["0", "false"].contains(&value.as_str()));
        Ok(match mode {
            Some(PgSslMode::VerifyCa | PgSslMode::VerifyFull) => mode,
            _ if is_required && self.parameter(&MODE_NAMES).is_none() => Some(PgSslMode::Require),
            _ => mode,
        })
    }

    /// The file of authorities that libpq uses when none is named.
    fn usual_authority_file(&self) -> Option<String> {
        let file = format!("{}/.postgresql/root.crt", (self.variables)("HOME")?);
        Path::new(&file).exists().then_some(file)
    }

    /// Adds the mode and the authority under which the driver checks at least what libpq would.
    fn settle_tls(&mut self) -> Resolved<Authority> {
        use PgSslMode::{Allow, Disable, Prefer, Require, VerifyCa, VerifyFull};

        let file = self.value(&AUTHORITY_NAMES, "PGSSLROOTCERT");
        let file = file.or_else(|| self.usual_authority_file());
        let authority = match file.as_deref() {
            None => Authority::Unnamed,
            Some("system") => Authority::System,
            Some(_) => Authority::File,
        };
        let is_named_in_url = self.parameter(&AUTHORITY_NAMES).is_some();
        let mode = match (self.asked_mode()?, &authority) {
            (Some(Disable | Allow | Prefer), Authority::System) => {
                return Err("sslrootcert=system needs sslmode=verify-full".into());
            }
            (_, Authority::System) | (Some(VerifyFull), _) => "verify-full",
            // The system's authorities sign for anyone, so their word means nothing without a name.
            (Some(VerifyCa), Authority::Unnamed) => "verify-full",
            (Some(Require | VerifyCa), Authority::File) => "verify-ca",
            (None, Authority::File) if is_named_in_url => "verify-ca",
            (Some(Require), Authority::Unnamed) => {
                self.set("sslmode", "require");
                return Ok(Authority::Unnamed);
            }
            (None | Some(Disable | Allow | Prefer), _) => return Ok(Authority::Unnamed),
        };
        self.set("sslmode", mode);
        match file {
            // Only the variable can hold the certificate itself, and the driver reads it there.
            Some(file) if file.contains("-----BEGIN") => {}
            Some(file) if authority == Authority::File => {
                if let Err(error) = Path::new(&file).metadata() {
                    return Err(format!("cannot read the file of sslrootcert: {error}"));
                }
                self.set("sslrootcert", &file);
            }
            _ => self.set("sslrootcert", NO_AUTHORITIES),
        }
        Ok(authority)
    }
}

fn is_known(name: &str) -> bool {
    let listed = HONOURED.split(' ').chain(IGNORED.split(' '));
    let mut known = listed
        .chain(MODE_NAMES)
        .chain(AUTHORITY_NAMES)
        .chain(DEMANDS.map(|(name, ..)| name));
    known.any(|one| one == name) || name.starts_with("options[")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The mode that the driver is given and whom it trusts, or the refusal.
    fn outcome(query: &str, variable: &str) -> String {
        let file = env!("CARGO_MANIFEST_PATH");
        let (query, variable) = (query.replace("FILE", file), variable.replace("FILE", file));
        let variables = |name: &str| Some(variable.strip_prefix(&format!("{name}="))?.to_owned());
        match resolve(&format!("postgres://me@db/tunedb?{query}"), &variables) {
            Ok((options, authority)) => {
                let pairs = options.database_url.query_pairs();
                let mode = pairs.filter(|(name, _)| name == "sslmode").last();
                format!(
                    "{} {authority:?}",
                    mode.map_or("-".into(), |(_, mode)| mode)
                )
            }
            Err(refusal) => refusal,
        }
    }

    #[test]
    fn the_driver_checks_no_less_than_is_asked() {
        for (query, variable, expected) in [
            ("", "", "- Unnamed"),
            ("", "PGSSLROOTCERT=FILE", "- Unnamed"),
            ("sslmode=require", "", "require Unnamed"),
            ("ssl=true", "", "require Unnamed"),
            ("", "PGREQUIRESSL=1", "require Unnamed"),
            ("sslmode=require", "PGSSLROOTCERT=FILE", "verify-ca File"),
            ("ssl-ca=FILE", "PGSSLMODE=require", "verify-ca File"),
            ("sslrootcert=FILE", "", "verify-ca File"),
            ("sslmode=disable&sslrootcert=FILE", "", "disable Unnamed"),
            ("sslmode=verify-ca", "", "verify-full Unnamed"),
            ("sslrootcert=system", "", "verify-full System"),
            ("connect_timeout=5&channel_binding=prefer", "", "- Unnamed"),
        ] {
            assert_eq!(outcome(query, variable), expected, "{query} {variable}");
        }
    }

    #[test]
    fn what_cannot_be_done_is_refused_by_name() {
        for (query, variable, expected) in [
            ("ssl_mode=verify-full", "", "parameter ssl_mode is unknown"),
            ("password=a&b", "", "parameter number 2 is unknown"),
            ("password=a#b&sslmode=require", "", "as %23"),
            ("channel_binding=require", "", "what channel_binding asks"),
            ("", "PGCHANNELBINDING=require", "what PGCHANNELBINDING asks"),
            ("", "PGSERVICE=lab", "what PGSERVICE asks"),
            ("", "PGSSLMODE=verify_full", "PGSSLMODE take"),
            ("sslmode=prefer&sslrootcert=system", "", "needs sslmode"),
            ("sslrootcert=FILE.none", "", "cannot read the file"),
            ("host=a,b", "", "names one host"),
        ] {
            let refusal = outcome(query, variable);
            assert!(refusal.contains(expected), "{query} {variable}: {refusal}");
        }
    }
}
