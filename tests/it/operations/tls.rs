//! TLS on both ports, client certificates, and the errors for files that are wrong.

use std::{path::Path, process::Command, sync::Arc};

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore, crypto,
        pki_types::{CertificateDer, pem::PemObject},
    },
};

use super::{LOG, RECORDS_IN_LOG, fails_with, run_on};
use crate::support::*;

const TLS_FLAGS: [&str; 4] = ["--tls-cert", "server.pem", "--tls-key", "server.key"];

/// Writes `AUTHORITY.pem`, and `NAME.pem` and `NAME.key` for each name, all valid for 127.0.0.1.
pub(super) fn certify(db: &Db, authority: &str, names: &[&str]) {
    let authority_key = KeyPair::generate().unwrap();
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(DnType::CommonName, authority);
    let authority_certificate = params.self_signed(&authority_key).unwrap();
    db.write(&format!("{authority}.pem"), authority_certificate.pem());

    let issuer = Issuer::new(params, authority_key);
    for name in names {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        let pem = params.signed_by(&key, &issuer).unwrap().pem();
        let as_windows_saves_it = format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        db.write(&format!("{name}.pem"), as_windows_saves_it);
        db.write(&format!("{name}.key"), key.serialize_pem());
    }
}

fn connector_that_trusts(authority: &Path) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    let certificate = CertificateDer::from_pem_file(authority).unwrap();
    roots.add(certificate).unwrap();
    #[expect(
        deprecated,
        reason = "it is the provider that the binary is built with"
    )]
    let builder = ClientConfig::builder_with_provider(crypto::ring::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    TlsConnector::from(Arc::new(config))
}

/// The protocol and the status with which the server answers `GET /metrics`.
async fn metrics_status(url: &str, connector: TlsConnector) -> String {
    let address = url.strip_prefix("https://").unwrap();
    let socket = TcpStream::connect(address).await.unwrap();
    let server_name = "127.0.0.1".try_into().unwrap();
    let mut stream = connector.connect(server_name, socket).await.unwrap();
    let request = b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n";
    stream.write_all(request).await.unwrap();
    let mut status = vec![0; "HTTP/1.1 200".len()];
    stream.read_exact(&mut status).await.unwrap();
    String::from_utf8(status).unwrap()
}

#[tokio::test]
async fn both_ports_speak_tls_to_clients_that_trust_the_authority() {
    let db = Db::new();
    certify(&db, "ca", &["server"]);
    certify(&db, "other", &[]);
    let mut server = db.serve(&TLS_FLAGS).await;
    let url = http_url(&mut server);
    let run = |args: &[&str]| run_on(&db, &server.address, args);
    // A client that never finishes its handshake holds up no other.
    let _silent = TcpStream::connect(&server.address).await.unwrap();

    let import = run(&["import", &data(LOG), "--ca-cert", "ca.pem"]);
    assert_eq!(import.exits(0).one()["added"], RECORDS_IN_LOG);
    let https_address = format!("https://{}", server.address);
    let mut with_system_roots = db.command(&["health", "--server", &https_address]);
    Ran::of(with_system_roots.env("SSL_CERT_FILE", "ca.pem"), b"").exits(0);

    let without_tls = run(&["workloads"]);
    fails_with(without_tls, "https://");
    let wrong_authority = run(&["workloads", "--ca-cert", "other.pem"]);
    fails_with(wrong_authority, "--ca-cert names the authority");

    let connector = connector_that_trusts(&db.path("ca.pem"));
    assert_eq!(metrics_status(&url, connector).await, "HTTP/1.1 200");
}

#[tokio::test]
async fn a_server_can_insist_on_a_client_certificate() {
    let db = Db::new();
    certify(&db, "ca", &["server", "worker"]);
    certify(&db, "other", &["stranger"]);
    let server_flags = [&TLS_FLAGS[..], &["--tls-client-ca", "ca.pem"]].concat();
    let server = db.serve(&server_flags).await;
    let run = |flags: &[&str]| {
        let args = [&["workloads", "--ca-cert", "ca.pem"], flags].concat();
        run_on(&db, &server.address, &args)
    };
    let run_as = |name: &str| {
        let certificate = format!("{name}.pem");
        let key = format!("{name}.key");
        run(&["--client-cert", &certificate, "--client-key", &key])
    };

    run_as("worker").exits(0);
    fails_with(run_as("stranger"), "client certificate");
    fails_with(run(&[]), "client certificate");
    run(&["--client-cert", "worker.pem"]).exits(2);
}

#[test]
fn a_wrong_file_is_named() {
    let db = Db::new();
    certify(&db, "ca", &["server", "worker"]);
    let serve = |flags: &[&str]| db.run(&[&["serve", "--listen", "127.0.0.1:0"], flags].concat());
    let serve_with = |certificate, key| serve(&["--tls-cert", certificate, "--tls-key", key]);

    let two_keys = serve_with("server.key", "server.key");
    fails_with(two_keys, "server.key is not a certificate");
    let two_certificates = serve_with("server.pem", "server.pem");
    fails_with(two_certificates, "server.pem is not a private key");
    let mismatched = serve_with("server.pem", "worker.key");
    fails_with(mismatched, "cannot use the key worker.key with server.pem");
    let missing = serve_with("none.pem", "server.key");
    fails_with(missing, "cannot read none.pem");
    serve(&["--tls-client-ca", "ca.pem"]).exits(2);
}

fn openssl(db: &Db, line: &str) {
    let mut command = Command::new("openssl");
    command
        .current_dir(db.path(""))
        .args(line.split_whitespace());
    Ran::of(&mut command, b"").exits(0);
}

#[tokio::test]
async fn what_the_usual_openssl_lines_make_is_refused_with_a_cure_that_works() {
    if Command::new("openssl").arg("version").output().is_err() {
        return skip("openssl is not on the PATH");
    }
    let db = Db::new();
    let request = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout server.key \
                   -subj /CN=tunedb";
    let self_signed =
        format!("{request} -x509 -out server.pem -addext subjectAltName=IP:127.0.0.1");
    let list_workloads = async || {
        let server = db.serve(&TLS_FLAGS).await;
        run_on(
            &db,
            &server.address,
            &["workloads", "--ca-cert", "server.pem"],
        )
    };
    let cure = "-addext basicConstraints=critical,CA:FALSE";

    openssl(
        &db,
        &format!("{self_signed} -addext basicConstraints=CA:TRUE -config /dev/null"),
    );
    fails_with(list_workloads().await, cure);
    openssl(&db, &format!("{self_signed} {cure}"));
    list_workloads().await.exits(0);
}
