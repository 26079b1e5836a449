//! Runs the commands that the docs show, with the real grpcurl.
//!
//! Every block fenced as `sh` is run, in its page's order, against a server that has imported `examples`.
//! Blocks that install, build or start something are fenced as `bash`, and only their flags are checked.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::*;

const POSTGRES: &str = "postgres://tunedb@db.internal/tunedb";

fn has_grpcurl() -> bool {
    let found = Command::new("grpcurl").arg("-version").output().is_ok();
    if !found {
        skip("grpcurl is not on PATH; scripts/test installs it");
    }
    found
}

fn blocks(page: &Path, fence: &str) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(fence)?.strip_prefix('\n'))
        .collect()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(repo("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files.filter(|page| page.extension().is_some_and(|extension| extension == "md"))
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
    bash.args([
        "-euxo",
        "pipefail",
        "-c",
        &script.replace("127.0.0.1:50051", &server.address),
    ]);
    Ran::of(
        bash.current_dir(db.path(""))
            .env("PATH", path)
            .env_remove("TUNEDB_DB")
            .env_remove("TUNEDB_SERVER"),
        b"",
    )
}

#[tokio::test]
async fn the_readme_works_as_pasted_and_again_after_a_restart() {
    if !has_grpcurl() {
        return;
    }
    let (db, script) = (checkout(), blocks(&repo("README.md"), "sh"));
    for (flags, outcome) in [
        (&["--import", "examples"][..], "OUTCOME_ADDED"),
        (&[], "OUTCOME_DUPLICATE"),
    ] {
        let mut server = db.serve(flags).await;
        let hint = std::iter::repeat_with(|| server.line())
            .take(5)
            .find(|line| line.starts_with("grpcurl "))
            .unwrap();
        assert!(
            run(&hint, &db, &server)
                .exits(0)
                .stdout
                .contains(r#""found": true"#),
            "{hint}"
        );

        let printed = run(&script, &db, &server).exits(0).stdout;
        for expected in [
            "tunedb.v1.CatalogService",
            "May be left out when that leaves one choice",
            outcome,
            r#"{\"tile\": 32}"#,
        ] {
            assert!(printed.contains(expected), "{expected} is not in {printed}");
        }
        assert_eq!(printed.matches(r#""match": "MATCH_EXACT""#).count(), 2);

        let error = run(
            "grpcurl -plaintext -d '{}' 127.0.0.1:50051 tunedb.v1.RecordService/GetBest",
            &db,
            &server,
        )
        .stderr;
        assert!(
            error.contains("InvalidArgument") && error.contains(r#""field": "workload""#),
            "{error}"
        );
        assert!(server.stop().await.success());
    }
}

#[tokio::test]
async fn every_page_works_as_pasted() {
    if !has_grpcurl() {
        return;
    }
    for page in pages() {
        let mut script = blocks(&page, "sh");
        if script.contains(POSTGRES) {
            let Some(url) = fresh_postgres().await else {
                continue;
            };
            script = script.replace(POSTGRES, &url);
        }
        let db = checkout();
        let server = db.serve(&["--import", "examples"]).await;
        let ran = run(&script, &db, &server);
        assert!(
            ran.code == 0 && !ran.stdout.contains("OUTCOME_REFUSED"),
            "{}:
{}",
            page.display(),
            ran.stderr
        );
    }
}

#[test]
fn the_commands_that_are_not_run_have_real_flags() {
    let script: String = pages().map(|page| blocks(&page, "bash")).collect();
    let commands: Vec<_> = script
        .lines()
        .filter_map(|line| shlex::split(line.strip_prefix("tunedb ")?))
        .collect();
    assert!(!commands.is_empty());
    // Help is given only if everything before it parses.
    commands
        .iter()
        .for_each(|words| _ = Ran::of(tunedb().args(words).arg("--help"), b"").exits(0));
}

#[test]
fn the_api_page_has_a_line_for_each_call() {
    let script = blocks(&repo("docs/api.md"), "sh");
    for file in fs::read_dir(repo("proto/tunedb/v1")).unwrap() {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        for (call, _) in text
            .lines()
            .filter_map(|line| line.trim().strip_prefix("rpc ")?.split_once('('))
        {
            assert!(script.contains(&format!("Service/{call} ")), "{call}");
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages().chain([repo("README.md")]) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
            };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
