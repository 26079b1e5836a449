//! TLS for both ports, from PEM files.

use std::{io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use axum::serve::Listener;
use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig, crypto,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
    server::TlsStream,
};

use crate::client::pem;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Tls(ServerConfig);

impl Tls {
    /// With `client_ca`, only clients with a certificate that it signed can connect.
    pub fn load(certificate: &Path, key: &Path, client_ca: Option<&Path>) -> anyhow::Result<Self> {
        #[expect(
            deprecated,
            reason = "tonic and sqlx are built with ring; a second provider would double the code"
        )]
        let provider = Arc::new(crypto::ring::default_provider());
        let builder = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let builder = match client_ca {
            None => builder.with_no_client_auth(),
            Some(path) => {
                let mut roots = RootCertStore::empty();
                let (usable, _) = roots.add_parsable_certificates(certificates(path)?);
                ensure!(usable > 0, "{} holds no valid certificate", path.display());
                builder.with_client_cert_verifier(
                    WebPkiClientVerifier::builder_with_provider(roots.into(), provider).build()?,
                )
            }
        };
        let private_key = PrivateKeyDer::from_pem_slice(&pem::read_key(key)?)?;
        let config = builder
            .with_single_cert(certificates(certificate)?, private_key)
            .with_context(|| {
                format!(
                    "cannot use the key {} with {}",
                    key.display(),
                    certificate.display()
                )
            })?;
        Ok(Self(config))
    }

    /// `protocol` is the one to offer in ALPN.
    pub(super) fn listener(&self, tcp: TcpListener, protocol: &str) -> TlsListener {
        let mut config = self.0.clone();
        config.alpn_protocols = vec![protocol.into()];
        TlsListener {
            tcp,
            acceptor: Arc::new(config).into(),
            handshakes: JoinSet::new(),
        }
    }
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    Ok(CertificateDer::pem_slice_iter(&pem::read_certificates(path)?).collect::<Result<_, _>>()?)
}

/// Handshakes run side by side, so a slow client holds up no other.
pub(super) struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<(io::Result<TlsStream<TcpStream>>, SocketAddr)>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    stream.set_nodelay(true).ok();
                    let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
                    self.handshakes.spawn(async move { (handshake.await.unwrap_or_else(|late| Err(late.into())), peer) });
                }
                Some(Ok((handshake, peer))) = self.handshakes.join_next() => match handshake {
                    Ok(stream) => return (stream, peer),
                    Err(error) => tracing::debug!(%peer, "a TLS handshake failed: {error}"),
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
