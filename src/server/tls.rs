//! TLS for both ports, from PEM files. A slow or failed handshake holds up no other client.

use std::{collections::VecDeque, io, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use axum::serve::Listener;
use itertools::Itertools;
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::timeout,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        crypto::{self, CryptoProvider},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::{WebPkiClientVerifier, danger::ClientCertVerifier},
    },
    server::TlsStream,
};

use crate::{client::pem, model::limits::TLS_HANDSHAKES};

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
            Some(path) => builder.with_client_cert_verifier(client_verifier(path, provider)?),
            None => builder.with_no_client_auth(),
        };
        let private_key = PrivateKeyDer::from_pem_slice(&pem::read_key(key)?)?;
        let config = builder.with_single_cert(certificates(certificate)?, private_key);
        let (key, certificate) = (key.display(), certificate.display());
        match config {
            Err(error) if error.to_string().contains("UnsupportedCertVersion") => bail!(
                "{certificate} is of X.509 version 1, so it names no host; sign it again with a \
                 subjectAltName, as `openssl x509 -req -copy_extensions copy` does"
            ),
            other => other
                .map(Self)
                .with_context(|| format!("cannot use the key {key} with {certificate}")),
        }
    }

    /// `protocol` is the one to offer in ALPN.
    pub(super) fn listener(&self, tcp: TcpListener, protocol: &str) -> TlsListener {
        let mut config = self.0.clone();
        config.alpn_protocols = vec![protocol.into()];
        TlsListener {
            tcp,
            acceptor: Arc::new(config).into(),
            handshakes: JoinSet::new(),
            started: VecDeque::new(),
        }
    }
}

fn client_verifier(
    authority: &Path,
    provider: Arc<CryptoProvider>,
) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    let (usable, _ignored) = roots.add_parsable_certificates(certificates(authority)?);
    ensure!(
        usable > 0,
        "{} holds no valid certificate",
        authority.display()
    );
    let builder = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider);
    Ok(builder.build()?)
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let text = pem::read_certificates(path)?;
    Ok(CertificateDer::pem_slice_iter(&text).try_collect()?)
}

/// Accepts connections once their handshakes, which run side by side, have ended.
pub(super) struct TlsListener {
    tcp: TcpListener,
    acceptor: TlsAcceptor,
    handshakes: JoinSet<(io::Result<TlsStream<TcpStream>>, SocketAddr)>,
    /// The oldest first. Some may have ended.
    started: VecDeque<AbortHandle>,
}

impl TlsListener {
    /// At the limit the oldest gives way, so that silent clients cannot keep a new one out.
    fn start_handshake(&mut self, stream: TcpStream, peer: SocketAddr) {
        self.started.retain(|handshake| !handshake.is_finished());
        if self.started.len() >= TLS_HANDSHAKES
            && let Some(oldest) = self.started.pop_front()
        {
            oldest.abort();
        }

        stream.set_nodelay(true).ok();
        let handshake = timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(stream));
        let started = self.handshakes.spawn(async move {
            let outcome = handshake.await.unwrap_or_else(|late| Err(late.into()));
            (outcome, peer)
        });
        self.started.push_back(started);
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    self.start_handshake(stream, peer);
                }
                Some(ended) = self.handshakes.join_next() => match ended {
                    Ok((Ok(stream), peer)) => return (stream, peer),
                    Ok((Err(error), peer)) => {
                        tracing::debug!(%peer, "a TLS handshake failed: {error}");
                    }
                    Err(_gave_way) => {}
                },
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
