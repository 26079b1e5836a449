use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, crypto,
        pki_types::{CertificateDer, pem::PemObject},
    },
};

use super::*;
use crate::support::*;

const SERVE: [&str; 4] = ["--tls-cert", "server.pem", "--tls-key", "server.key"];

/// Writes `AUTHORITY.pem`, and `NAME.pem` and `NAME.key` for each name, all valid for 127.0.0.1.
fn certify(db: &Db, authority: &str, names: &[&str]) {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, authority);
    db.write(
        &format!("{authority}.pem"),
        params.self_signed(&key).unwrap().pem(),
    );
    let issuer = Issuer::new(params, key);
    for name in names {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()])
            .unwrap()
            .signed_by(&key, &issuer)
            .unwrap();
        db.write(
            &format!("{name}.pem"),
            format!("\u{feff}{}", certificate.pem().replace('\n', "\r\n")),
        );
        db.write(&format!("{name}.key"), key.serialize_pem());
    }
}

#[tokio::test]
async fn both_ports_speak_tls_to_clients_that_trust_the_authority() {
    let db = Db::new();
    certify(&db, "ca", &["server"]);
    certify(&db, "other", &[]);
    let mut server = db.serve(&SERVE).await;
    let (url, address) = (http_url(&mut server), &server.address);
    // A client that never finishes its handshake holds up no other.
    let _silent = std::net::TcpStream::connect(address).unwrap();

    assert_eq!(
        on(&db, address, &["import", &data(LOG), "--ca-cert", "ca.pem"])
            .exits(0)
            .one()["added"],
        126
    );
    let mut with_system_roots = db.command(&["health", "--server", &format!("https://{address}")]);
    Ran::of(with_system_roots.env("SSL_CERT_FILE", "ca.pem"), b"").exits(0);
    fails_with(on(&db, address, &["workloads"]), "https://");
    fails_with(
        on(&db, address, &["workloads", "--ca-cert", "other.pem"]),
        "--ca-cert names the authority",
    );

    let mut roots = RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_file(db.path("ca.pem")).unwrap())
        .unwrap();
    #[expect(
        deprecated,
        reason = "it is the provider that the binary is built with"
    )]
    let config = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    let stream = tokio::net::TcpStream::connect(url.strip_prefix("https://").unwrap())
        .await
        .unwrap();
    let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
    let mut stream = connector
        .connect("127.0.0.1".try_into().unwrap(), stream)
        .await
        .unwrap();
    stream
        .write_all(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        .await
        .unwrap();
    let mut status = [0; 12];
    stream.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
}

#[tokio::test]
async fn a_server_can_insist_on_a_client_certificate() {
    let db = Db::new();
    certify(&db, "ca", &["server", "worker"]);
    certify(&db, "other", &["stranger"]);
    let server = db
        .serve(&[&SERVE[..], &["--tls-client-ca", "ca.pem"]].concat())
        .await;
    let run = |flags: &[&str]| {
        on(
            &db,
            &server.address,
            &[&["workloads", "--ca-cert", "ca.pem"], flags].concat(),
        )
    };
    run(&["--client-cert", "worker.pem", "--client-key", "worker.key"]).exits(0);
    fails_with(
        run(&[
            "--client-cert",
            "stranger.pem",
            "--client-key",
            "stranger.key",
        ]),
        "client certificate",
    );
    fails_with(run(&[]), "client certificate");
    run(&["--client-cert", "worker.pem"]).exits(2);
}

#[test]
fn a_wrong_file_is_named() {
    let db = Db::new();
    certify(&db, "ca", &["server", "worker"]);
    for (certificate, key, words) in [
        (
            "server.key",
            "server.key",
            "server.key is not a certificate",
        ),
        (
            "server.pem",
            "server.pem",
            "server.pem is not a private key",
        ),
        (
            "server.pem",
            "worker.key",
            "cannot use the key worker.key with server.pem",
        ),
        ("none.pem", "server.key", "cannot read none.pem"),
    ] {
        fails_with(
            db.run(&[
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--tls-cert",
                certificate,
                "--tls-key",
                key,
            ]),
            words,
        );
    }
    db.run(&[
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--tls-client-ca",
        "ca.pem",
    ])
    .exits(2);
}
