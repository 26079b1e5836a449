//! Runs the commands that the docs show, with the real grpcurl.
//!
//! Every block fenced as `sh` is run, in its page's order, against a server that has imported `examples`.
//! Blocks that install, build or start something are fenced as `bash`, and are not.

use std::{fs, path::Path, process::Command};

use crate::support::*;

fn has_grpcurl() -> bool {
    let found = Command::new("grpcurl").arg("-version").output().is_ok();
    if !found {
        skip("grpcurl is not on PATH; scripts/test installs it");
    }
    found
}

fn commands(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh\n")).collect()
}

/// A folder that looks like a checkout to the commands.
fn checkout() -> Db {
    let db = Db::new();
    std::os::unix::fs::symlink(repo("examples"), db.path("examples")).unwrap();
    db
}

/// Runs a script, which stops at the first command that fails.
fn run(script: &str, db: &Db, server: &Server) -> Ran {
    let binaries = Path::new(env!("CARGO_BIN_EXE_tunedb")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-euxo", "pipefail", "-c", &script.replace("127.0.0.1:50051", &server.address)]);
    Ran::of(bash.current_dir(db.path("")).env("PATH", path).env_remove("TUNEDB_DB").env_remove("TUNEDB_SERVER"), b"")
}

#[tokio::test]
async fn the_readme_works_as_pasted_and_again_after_a_restart() {
    if !has_grpcurl() {
        return;
    }
    let (db, script) = (checkout(), commands(&repo("README.md")));
    for (flags, outcome) in [(&["--import", "examples"][..], "OUTCOME_ADDED"), (&[], "OUTCOME_DUPLICATE")] {
        let mut server = db.serve(flags).await;
        let hint = std::iter::repeat_with(|| server.line()).take(5).find(|line| line.starts_with("grpcurl ")).unwrap();
        assert!(run(&hint, &db, &server).exits(0).stdout.contains(r#""found": true"#), "{hint}");

        let printed = run(&script, &db, &server).exits(0).stdout;
        for expected in
            ["tunedb.v1.CatalogService", "May be left out when that leaves one choice", outcome, r#"{\"tile\": 32}"#]
        {
            assert!(printed.contains(expected), "{expected} is not in {printed}");
        }
        assert_eq!(printed.matches(r#""match": "MATCH_EXACT""#).count(), 2);

        let error =
            run("grpcurl -plaintext -d '{}' 127.0.0.1:50051 tunedb.v1.RecordService/GetBest", &db, &server).stderr;
        assert!(error.contains("InvalidArgument") && error.contains(r#""field": "workload""#), "{error}");
        assert!(server.stop().await.success());
    }
}

#[tokio::test]
async fn every_page_works_as_pasted() {
    if !has_grpcurl() {
        return;
    }
    for page in fs::read_dir(repo("docs")).unwrap().map(|entry| entry.unwrap().path()) {
        if page.extension().is_some_and(|extension| extension == "md") && !commands(&page).is_empty() {
            let db = checkout();
            let server = db.serve(&["--import", "examples"]).await;
            let ran = run(&commands(&page), &db, &server);
            assert!(ran.code == 0 && !ran.stdout.contains("OUTCOME_REFUSED"), "{}:\n{}", page.display(), ran.stderr);
        }
    }
}
