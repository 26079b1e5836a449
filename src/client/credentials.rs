//! How a client proves who it is, and checks who the server is. No error repeats a secret.

use std::path::PathBuf;

use anyhow::ensure;
use http::HeaderValue;
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

use super::pem;
use crate::model::Secret;

#[derive(Default)]
pub struct Credentials {
    pub token: Option<Secret>,
    /// Trusted instead of the system's authorities.
    pub ca_certificate: Option<PathBuf>,
    /// A client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Credentials {
    pub(super) fn has_certificates(&self) -> bool {
        self.ca_certificate.is_some() || self.identity.is_some()
    }

    pub(super) fn tls_config(&self) -> anyhow::Result<ClientTlsConfig> {
        let mut config = ClientTlsConfig::new();
        if let Some(path) = &self.ca_certificate {
            let authority = pem::read_certificates(path)?;
            config = config.ca_certificate(Certificate::from_pem(authority));
        } else {
            config = config.with_native_roots();
        }
        if let Some((certificate_path, key_path)) = &self.identity {
            let certificate = pem::read_certificates(certificate_path)?;
            let key = pem::read_key(key_path)?;
            config = config.identity(Identity::from_pem(certificate, key));
        }
        Ok(config)
    }

    /// The value of the `authorization` header, if there is a token.
    pub(super) fn authorization(&self) -> anyhow::Result<Option<HeaderValue>> {
        let token = self.token.as_ref().map_or("", Secret::reveal);
        if token.is_empty() {
            return Ok(None);
        }
        ensure!(
            token.bytes().all(|byte| byte.is_ascii_graphic()),
            "the token holds a character that no token has"
        );
        let mut header = HeaderValue::try_from(format!("Bearer {token}"))?;
        header.set_sensitive(true);
        Ok(Some(header))
    }
}
