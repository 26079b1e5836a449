//! Reads certificates and keys, for the client and the server.
//!
//! An error names the file and never quotes it, since it may hold a private key.

use std::{fs::File, io::Read, path::Path};

use anyhow::{Context, ensure};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::text::decode::decode;

/// Decodes the text first, since a Windows tool may have written a byte-order mark or UTF-16.
fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut text = Vec::new();
    File::open(path)
        .and_then(|file| decode(file).read_to_end(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text)
}

pub fn read_certificates(path: &Path) -> anyhow::Result<Vec<u8>> {
    let text = read(path)?;
    let found = CertificateDer::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>();
    ensure!(
        found.is_ok_and(|found| !found.is_empty()),
        "{} is not a certificate in PEM format",
        path.display()
    );
    Ok(text)
}

pub fn read_key(path: &Path) -> anyhow::Result<Vec<u8>> {
    let text = read(path)?;
    let is_key = PrivateKeyDer::from_pem_slice(&text).is_ok();
    ensure!(
        is_key,
        "{} is not a private key in PEM format with no passphrase",
        path.display()
    );
    Ok(text)
}
