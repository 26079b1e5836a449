//! Runs the commands that the docs show, with the real grpcurl, and follows their links.
//!
//! Every block fenced as `sh` is run, in its page's order, against a server that has imported
//! `examples`. Blocks that install, build or start something are fenced as `bash`, and only their
//! flags are checked.

use std::{
    env, fs, iter,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use crate::support::*;

/// The addresses that the docs show. The tests put those of their own servers in their place.
const SERVER_IN_DOCS: &str = "127.0.0.1:50051";
const POSTGRES_IN_DOCS: &str = "postgres://tunedb@db.internal/tunedb";

const PYTHON_COMMANDS: [&str; 5] = ["device", "drain", "run", "spool", "worker"];

fn has_grpcurl() -> bool {
    let found = Command::new("grpcurl").arg("-version").output().is_ok();
    if !found {
        skip("grpcurl is not on PATH; scripts/test installs it");
    }
    found
}

/// The page's code blocks of one language, joined into a script.
fn blocks(page: &Path, language: &str) -> String {
    let text = fs::read_to_string(page).unwrap();
    // Every second part lies between an opening and a closing fence.
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

fn files_in(folder: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(repo(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path())
}

/// The reference pages. `python/tests/dev/test_guides.py` runs the guides, which need tuners.
fn pages() -> impl Iterator<Item = PathBuf> {
    files_in("docs").filter(|file| file.extension().is_some_and(|extension| extension == "md"))
}

/// A folder that looks like a checkout to the commands.
fn checkout() -> Db {
    let db = Db::new();
    symlink(repo("examples"), db.path("examples")).unwrap();
    db
}

/// Runs a script, which stops at the first command that fails.
fn run(script: &str, db: &Db, server: &Server) -> Ran {
    let script = script.replace(SERVER_IN_DOCS, &server.address);
    let binaries = Path::new(env!("CARGO_BIN_EXE_tunedb")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), env::var("PATH").unwrap());
    let mut bash = Command::new("bash");
    bash.args(["-euxo", "pipefail", "-c", &script])
        .current_dir(db.path(""))
        .env("PATH", path)
        .env_remove("TUNEDB_DB")
        .env_remove("TUNEDB_SERVER");
    Ran::of(&mut bash, b"")
}

#[tokio::test]
async fn the_readme_works_as_pasted_and_again_after_a_restart() {
    if !has_grpcurl() {
        return;
    }
    let db = checkout();
    check_readme(&db, &["--import", "examples/gpus.log", "examples/x86.log"]).await;
    check_readme(&db, &[]).await;
}

/// Starts a server with `flags`, and runs its hint and then the README against it.
async fn check_readme(db: &Db, flags: &[&str]) {
    let mut server = db.serve(flags).await;
    let hint = iter::repeat_with(|| server.line())
        .take(5)
        .find(|line| line.starts_with("grpcurl "))
        .unwrap();
    let answer = run(&hint, db, &server).exits(0).stdout;
    assert!(answer.contains(r#""found": true"#), "{hint}");

    let script = blocks(&repo("README.md"), "sh");
    let printed = run(&script, db, &server).exits(0).stdout;
    for expected in [
        r#""match": "MATCH_EXACT""#,
        r#""caveats""#,
        "dense_small_batch.gpu",
    ] {
        assert!(printed.contains(expected), "{expected} is not in {printed}");
    }

    let empty_query =
        format!("grpcurl -plaintext -d '{{}}' {SERVER_IN_DOCS} tunedb.v1.RecordService/GetBest");
    let error = run(&empty_query, db, &server).stderr;
    assert!(error.contains("InvalidArgument"), "{error}");
    assert!(error.contains(r#""field": "workload""#), "{error}");
    assert!(server.stop().await.success());
}

#[tokio::test]
async fn every_page_works_as_pasted() {
    if !has_grpcurl() {
        return;
    }
    for page in pages() {
        let mut script = blocks(&page, "sh");
        if script.contains(POSTGRES_IN_DOCS) {
            let Some(url) = fresh_postgres().await else {
                continue;
            };
            script = script.replace(POSTGRES_IN_DOCS, &url);
        }
        let db = checkout();
        let server = db.serve(&["--import", "examples"]).await;
        let ran = run(&script, &db, &server);
        let worked = ran.code == 0 && !ran.stdout.contains("OUTCOME_REFUSED");
        assert!(worked, "{}:\n{}", page.display(), ran.stderr);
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
    for words in commands {
        // Python reads these commands' flags, and would hand `--help` to the program that it runs.
        let is_for_python = |word: &String| PYTHON_COMMANDS.contains(&word.as_str());
        if words.iter().any(is_for_python) {
            continue;
        }
        // Help is given only if everything before it parses.
        Ran::of(tunedb().args(words).arg("--help"), b"").exits(0);
    }
}

#[test]
fn the_api_page_has_a_line_for_each_call() {
    let script = blocks(&repo("docs/api.md"), "sh");
    for file in files_in("proto/tunedb/v1") {
        let proto = fs::read_to_string(file).unwrap();
        let declarations = proto
            .lines()
            .filter_map(|line| line.trim().strip_prefix("rpc "));
        for declaration in declarations {
            let (call, _) = declaration.split_once('(').unwrap();
            assert!(script.contains(&format!("Service/{call} ")), "{call}");
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let at_the_top = ["README.md", "CONTRIBUTING.md"].map(repo);
    for page in pages().chain(files_in("docs/guides")).chain(at_the_top) {
        let text = fs::read_to_string(&page).unwrap();
        for after_label in text.split("](").skip(1) {
            let link = after_label.split(')').next().unwrap();
            assert!(link_works(&page, link), "{}: {link}", page.display());
        }
    }
}

/// `link` is `FILE`, `FILE#ANCHOR`, or `#ANCHOR` for a heading of the page itself.
fn link_works(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() {
        page.to_owned()
    } else {
        page.with_file_name(file)
    };
    if anchor.is_empty() {
        return target.exists();
    }
    let text = fs::read_to_string(target).unwrap_or_default();
    text.lines().any(|line| anchor_of(line) == anchor)
}

fn anchor_of(heading: &str) -> String {
    let title = heading.trim_start_matches(['#', ' ']);
    title.to_lowercase().replace(' ', "-")
}

#[test]
fn the_compose_file_repeats_each_default_of_the_dockerfile() {
    let compose = fs::read_to_string(repo("docker-compose.yml")).unwrap();
    let dockerfile = fs::read_to_string(repo("Dockerfile")).unwrap();
    let arguments = dockerfile
        .lines()
        .filter_map(|line| line.strip_prefix("ARG "));
    let defaults: Vec<_> = arguments.filter_map(|text| text.split_once('=')).collect();
    assert!(!defaults.is_empty());
    for (name, default) in defaults {
        let line = format!("{name}: ${{{name}:-{default}}}");
        assert!(compose.contains(&line), "docker-compose.yml lacks {line}");
    }
}
