//! Tokens and database passwords are never written anywhere, even at the most detailed log level.

use std::{fs, net::TcpListener};

use super::{fails_with, make_token, serve_with_log};
use crate::support::*;

/// What every token starts with, which is no secret.
const TOKEN_PREFIX: &str = "tunedb_";

#[tokio::test]
async fn a_secret_reaches_no_log_no_error_and_no_file() {
    let db = Db::new();
    let admin = make_token(&db, "admin").secret;
    let mut server = serve_with_log(&db, "trace", &[]).await;
    let mut outputs = Vec::new();
    let mut run = |secret: &str, args: &[&str]| {
        let mut command = db.command(args);
        command
            .args(["--server", &server.address])
            .env("TUNEDB_TOKEN", secret)
            .env("TUNEDB_LOG", "trace");
        let ran = Ran::of(&mut command, b"");
        outputs.push(ran.stderr.clone());
        ran
    };

    let created = run(&admin, &["token", "create", "--role", "read"]).exits(0);
    let reader = created.stdout.trim();
    let reader_without_prefix = &reader[TOKEN_PREFIX.len()..];
    run(reader, &["token", "list"]).exits(1);
    run(&admin, &["token", "revoke", reader]).exits(0);
    run(&admin, &["token", "revoke", reader_without_prefix]).exits(1);
    run(reader, &["workloads"]).exits(1);
    run(&format!("{reader}\u{e9}"), &["workloads"]).exits(1);
    let help = run(&admin, &["workloads", "--help"]).exits(0).stdout;
    outputs.push(help);

    let url = http_url(&mut server);
    let (_, metrics) = get(&url, "/metrics", &format!("Bearer {admin}"));
    outputs.push(metrics);
    assert!(server.stop().await.success());
    for file in ["log", "tunedb.sqlite"] {
        let bytes = fs::read(db.path(file)).unwrap();
        outputs.push(String::from_utf8_lossy(&bytes).into_owned());
    }

    assert!(outputs.iter().any(|text| text.contains("revoked a token")));
    for secret in [admin.as_str(), reader] {
        let part_of_secret = &secret[TOKEN_PREFIX.len()..40];
        let leak = outputs
            .iter()
            .position(|text| text.contains(part_of_secret));
        assert_eq!(leak, None);
    }
}

#[test]
fn a_database_password_reaches_no_log_and_no_error() {
    // The port is bound and then freed, so nothing listens there.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    drop(listener);

    let db = Db::new();
    for url in [
        format!("postgres://me:hunter2@{address}/db"),
        format!("postgres://{address}/db?password=a&hunter2&sslpassword=hunter2"),
        format!("postgres://me:hunter2/#@{address}/db"),
        format!("postgress://me:hunter2@{address}/db"),
        format!("postgres:/me:hunter2@{address}/db"),
        "host=localhost password=hunter2".into(),
    ] {
        for args in [
            &["serve", "--listen", "127.0.0.1:0", "--db", &url][..],
            &["copy", "--to", &url],
        ] {
            let ran = Ran::of(db.command(args).env("TUNEDB_LOG", "trace"), b"").exits(1);
            assert!(!format!("{ran:?}").contains("hunter2"), "{ran:?}");
        }
    }

    let url = format!("postgres://me:hunter2@{address}");
    let wrong_flag = fails_with(db.run(&["workloads", "--server", &url]), "goes in --db");
    assert!(!wrong_flag.stderr.contains("hunter2"));
}
