use base64::{Engine, engine::general_purpose::STANDARD};
use prost::Message;
use tonic::{Code, Request, Streaming};

use super::*;
use crate::support::*;

/// Starts any method with one empty request.
async fn call(server: &Server, path: &str, secret: &str) -> Result<Streaming<()>, Code> {
    start(server, path, secret, futures_util::stream::iter([()])).await
}

async fn start(
    server: &Server,
    path: &str,
    secret: &str,
    requests: impl futures_util::Stream<Item: Message + 'static> + Send + 'static,
) -> Result<Streaming<()>, Code> {
    let mut request = Request::new(requests);
    if !secret.is_empty() {
        request
            .metadata_mut()
            .insert("authorization", format!("Bearer {secret}").parse().unwrap());
    }
    let mut client = tonic::client::Grpc::new(server.channel.clone());
    client.ready().await.unwrap();
    let reply = client
        .streaming(
            request,
            path.parse().unwrap(),
            tonic_prost::ProstCodec::default(),
        )
        .await;
    reply
        .map(tonic::Response::into_inner)
        .map_err(|status| status.code())
}

const INFO: &str = "/tunedb.v1.CatalogService/GetServerInfo";

#[tokio::test]
async fn every_method_in_the_descriptors_asks_for_a_token_of_its_role() {
    let db = Db::new();
    let secrets = ["read", "write", "admin"].map(|role| token(&db, role).1);
    let server = db.serve(&[]).await;
    let descriptors: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));
    let files = prost_types::FileDescriptorSet::decode(descriptors)
        .unwrap()
        .file;
    let mut walked = 0;
    for service in files.iter().flat_map(|file| &file.service) {
        for method in &service.method {
            let path = format!("/tunedb.v1.{}/{}", service.name(), method.name());
            for secret in ["", "tunedb_0000"] {
                assert_eq!(
                    call(&server, &path, secret).await.err(),
                    Some(Code::Unauthenticated),
                    "{path}"
                );
            }
            // The role follows from the method's verb, so this is no copy of the server's table.
            let is = |verbs: &[&str]| verbs.iter().any(|verb| method.name().starts_with(verb));
            let reads = is(&[
                "Get", "BatchGet", "List", "Find", "Export", "Watch", "Describe", "Suggest",
                "Stream",
            ]);
            let needs = if service.name() == "AdminService" || is(&["Retract", "Restore"]) {
                2
            } else {
                !reads as usize
            };
            for (role, secret) in secrets.iter().enumerate() {
                let code = call(&server, &path, secret).await.err();
                assert_eq!(
                    code == Some(Code::PermissionDenied),
                    role < needs,
                    "{path} gave role {role} {code:?}"
                );
                assert!(
                    !matches!(code, Some(Code::Unauthenticated | Code::Unimplemented)),
                    "{path}: {code:?}"
                );
            }
            walked += 1;
        }
    }
    assert!(walked >= 23, "only {walked} methods were found");
    for path in [
        "/grpc.health.v1.Health/Check",
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ] {
        assert_eq!(call(&server, path, "").await.err(), None, "{path}");
    }
}

#[tokio::test]
async fn a_running_server_follows_tokens_made_and_revoked_elsewhere() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let code = async |secret: &str| call(&server, INFO, secret).await.err();
        assert_eq!(
            (code("").await, code("left-over").await),
            (None, None),
            "it starts open"
        );

        let (first, first_secret) = token(&db, "read");
        eventually("it closes", async || {
            code("").await == Some(Code::Unauthenticated)
        })
        .await;
        let (_, second_secret) = token(&db, "admin");
        assert_eq!(
            code(&second_secret).await,
            None,
            "a new token works at once"
        );

        db.run(&["token", "revoke", &first.to_uppercase()]).exits(0);
        eventually("it is refused", async || {
            code(&first_secret).await == Some(Code::Unauthenticated)
        })
        .await;
        on(
            &db,
            &server.address,
            &["token", "revoke", &second_secret, "--token", &second_secret],
        )
        .exits(0);
        assert_eq!(
            code(&second_secret).await,
            Some(Code::Unauthenticated),
            "at once on its own server"
        );
        assert_eq!(
            code("").await,
            Some(Code::Unauthenticated),
            "revoking every token does not open it"
        );

        let listed = db.json(&["token", "list"]).exits(0).lines();
        assert_eq!(
            listed
                .iter()
                .map(|token| token["role"].as_str().unwrap())
                .collect::<Vec<_>>(),
            ["read", "admin"]
        );
        assert!(
            listed
                .iter()
                .all(|token| token["revoke_time"].is_number() && token.get("secret").is_none())
        );
        fails_with(
            db.run(&["token", "revoke", "0123456789ab"]),
            "there is no token 0123456789ab",
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn revoking_a_token_ends_its_open_stream() {
    use futures_util::{StreamExt, stream};
    let db = Db::new();
    let (id, secret) = token(&db, "write");
    let server = db.serve(&[]).await;
    // More than a batch of records and then silence, so that stored records show the call to be under way.
    let log = std::fs::read(data(LOG)).unwrap().repeat(80);
    let pieces: Vec<_> = log
        .chunks(1 << 20)
        .map(|data| crate::v1::ImportLogRequest {
            data: data.into(),
            ..Default::default()
        })
        .collect();
    let import = start(
        &server,
        "/tunedb.v1.RecordService/ImportLog",
        &secret,
        stream::iter(pieces).chain(stream::pending()),
    );
    let revoke = async {
        eventually("records arrive", async || {
            !db.json(&["workloads"]).lines().is_empty()
        })
        .await;
        db.run(&["token", "revoke", &id]).exits(0);
    };
    assert_eq!(
        tokio::join!(import, revoke).0.err(),
        Some(Code::Unauthenticated)
    );
}

#[tokio::test]
async fn records_remember_their_token_and_can_be_retracted_by_it() {
    let (db, elsewhere) = (Db::new(), Db::new());
    let ((writer_id, writer), (_, admin)) = (token(&db, "write"), token(&db, "admin"));
    let server = db.serve(&[]).await;
    let run = |secret: &str, args: &[&str]| {
        Ran::of(
            db.command(args)
                .args(["--json", "--server", &server.address])
                .env("TUNEDB_TOKEN", secret),
            b"",
        )
    };
    // A file that names its records' sources cannot name their token.
    elsewhere.import(&[&data(LOG)]);
    let exported = elsewhere.write(
        "all.jsonl",
        elsewhere
            .run(&["export", "--format", "tunedb"])
            .exits(0)
            .stdout,
    );
    fails_with(run("", &["import", &exported]), "needs a token");
    let added = run(&writer, &["import", &exported]).exits(0).one()["added"]
        .as_u64()
        .unwrap();
    let mut request = Request::new(batch([fields(trial(1, 1.0))]));
    request
        .metadata_mut()
        .insert("authorization", format!("bearer {writer}").parse().unwrap());
    server.records().submit_records(request).await.unwrap();
    let own = db.import(&[&data("autotvm/rules-1.log")])["added"]
        .as_u64()
        .unwrap();

    let records = run(&admin, &["records"]).exits(0).lines();
    let count = |id: serde_json::Value| {
        records
            .iter()
            .filter(|record| record["token_id"] == id)
            .count() as u64
    };
    assert_eq!(
        (count(writer_id.as_str().into()), count(().into())),
        (added + 1, own)
    );

    let retract = ["retract", "--token-id", &writer_id, "--reason", "leaked"];
    fails_with(run(&writer, &retract), "needs a token with the role admin");
    assert_eq!(run(&admin, &retract).exits(0).one()["retracted"], added + 1);
    assert_eq!(run(&admin, &["records"]).lines().len() as u64, own);
}

#[tokio::test]
async fn the_http_port_takes_a_token_as_a_password_or_as_a_bearer() {
    let db = Db::new();
    let mut server = db.serve(&[]).await;
    let url = http_url(&mut server);
    assert_eq!(get(&url, "/metrics", "").0, 200);

    let (_, secret) = token(&db, "read");
    eventually("it closes", async || get(&url, "/metrics", "").0 == 401).await;
    let basic = |login: &str| format!("Basic {}", STANDARD.encode(login));
    for path in ["/", "/metrics", "/no/such/page"] {
        for wrong in [
            "",
            "Bearer nothing",
            "Basic !!!",
            &basic("me:nothing"),
            &secret,
        ] {
            let (status, response) = get(&url, path, wrong);
            assert!(
                status == 401 && response.contains("www-authenticate: Basic"),
                "{path} {wrong}: {response}"
            );
        }
    }
    for right in [
        format!("Bearer {secret}"),
        basic(&format!("me:{secret}")),
        basic(&format!(":{secret}")),
    ] {
        assert_eq!(get(&url, "/metrics", &right).0, 200);
    }
    assert_eq!(get(&url, "/healthz", "").0, 200);
}

#[tokio::test]
async fn with_no_token_it_listens_beyond_loopback_only_if_told_to() {
    let db = Db::new();
    for flags in [
        ["--listen", "0.0.0.0:0", "--http", "off"],
        ["--listen", "127.0.0.1:0", "--http", "0.0.0.0:0"],
    ] {
        let ran = fails_with(db.run(&[&["serve"], &flags[..]].concat()), "--insecure");
        assert_eq!(ran.stdout, "");
    }
    drop(db.serve(&["--http", "0.0.0.0:0", "--insecure"]).await);
    token(&db, "read");
    drop(db.serve(&["--http", "0.0.0.0:0"]).await);
    let server = db.serve(&["--insecure"]).await;
    assert_eq!(
        call(&server, INFO, "").await.err(),
        Some(Code::Unauthenticated),
        "the flag does not undo tokens"
    );
}

#[tokio::test]
async fn a_secret_reaches_no_log_no_error_and_no_file() {
    let db = Db::new();
    let (_, admin) = token(&db, "admin");
    let mut server = serve_with_log(&db, "trace", &[]).await;
    let mut seen = Vec::new();
    let mut run = |secret: &str, args: &[&str]| {
        let mut command = db.command(args);
        let command = command
            .args(["--server", &server.address])
            .env("TUNEDB_TOKEN", secret)
            .env("TUNEDB_LOG", "trace");
        let ran = Ran::of(command, b"");
        seen.push(ran.stderr.clone());
        ran
    };
    let made = run(&admin, &["token", "create", "--role", "read"])
        .exits(0)
        .stdout
        .trim()
        .to_owned();
    run(&made, &["token", "list"]).exits(1);
    run(&admin, &["token", "revoke", &made]).exits(0);
    run(&admin, &["token", "revoke", &made[7..]]).exits(1);
    run(&made, &["workloads"]).exits(1);
    run(&format!("{made}\u{e9}"), &["workloads"]).exits(1);
    let help = run(&admin, &["workloads", "--help"]).exits(0).stdout;
    seen.extend([
        help,
        get(
            &http_url(&mut server),
            "/metrics",
            &format!("Bearer {admin}"),
        )
        .1,
    ]);
    assert!(server.stop().await.success());

    seen.extend(
        ["log", "tunedb.sqlite"]
            .map(|name| String::from_utf8_lossy(&std::fs::read(db.path(name)).unwrap()).into()),
    );
    assert!(seen.iter().any(|text| text.contains("revoked a token")));
    for secret in [&admin, &made] {
        assert_eq!(
            seen.iter().position(|text| text.contains(&secret[7..40])),
            None
        );
    }
}

#[test]
fn a_database_password_reaches_no_log_and_no_error() {
    // Bound and dropped, so nothing listens there.
    let place = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let db = Db::new();
    for url in [
        format!("postgres://me:hunter2@{place}/db"),
        format!("postgres://{place}/db?password=a&hunter2&sslpassword=hunter2"),
        format!("postgres://me:hunter2/#@{place}/db"),
        format!("postgress://me:hunter2@{place}/db"),
        format!("postgres:/me:hunter2@{place}/db"),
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
    let ran = fails_with(
        db.run(&[
            "workloads",
            "--server",
            &format!("postgres://me:hunter2@{place}"),
        ]),
        "goes in --db",
    );
    assert!(!ran.stderr.contains("hunter2"));
}
