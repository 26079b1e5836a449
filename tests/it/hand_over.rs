//! The commands that hand over to Python, with a real Python and a package that shows what it got.
//!
//! `python/tests/dev/test_wheel.py` covers the real package, in each kind of installation.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt, process::Command};

use serde_json::{Value, json};

use crate::support::*;

const SHOWING_MAIN: &str = "\
import json, os, sys
arguments = [os.fsencode(word).decode('latin-1') for word in sys.argv[1:]]
print(json.dumps({'arguments': arguments, 'variables': dict(os.environ), 'pid': os.getpid()}))
";

/// `tunedb WORDS`, in a folder of its own, with the package that shows.
fn command(db: &Db, words: &str) -> Command {
    db.write("packages/tunedb/__init__.py", "");
    db.write("packages/tunedb/__main__.py", SHOWING_MAIN);
    let mut command = tunedb();
    command
        .current_dir(db.path(""))
        .env("PYTHONPATH", db.path("packages"))
        .args(words.split(' '));
    command
}

#[track_caller]
fn shown(command: &mut Command) -> Value {
    Ran::of(command, b"").exits(0).one()
}

#[test]
fn all_after_the_name_is_untouched() {
    let db = Db::new();
    for words in [
        "run -- python -- --db x",
        "run --server a --db b --json -- x",
        "worker --help",
        "spool -h --version",
        "drain",
        "device --token t",
    ] {
        let got = shown(&mut command(&db, words));
        assert_eq!(
            got["arguments"],
            json!(words.split(' ').collect::<Vec<_>>())
        );
        assert_eq!(got["variables"]["TUNEDB_TOKEN"], Value::Null);
        assert_eq!(got["variables"]["TUNEDB_DB"], Value::Null);
    }

    let not_utf8 = OsStr::from_bytes(b"caf\xe9");
    let got = shown(command(&db, "run --").arg(not_utf8).arg(""));
    assert_eq!(got["arguments"], json!(["run", "--", "café", ""]));
}

#[test]
fn options_before_the_name_are_passed_on() {
    let db = Db::new();
    let words = "--server a:1 --token t --ca-cert ca --client-cert c --client-key k worker";
    let got = shown(&mut command(&db, words));
    assert_eq!(got["arguments"], json!(["worker"]));
    for (name, value) in [
        ("TUNEDB_SERVER", "a:1"),
        ("TUNEDB_TOKEN", "t"),
        ("TUNEDB_CA_CERT", "ca"),
        ("TUNEDB_CLIENT_CERT", "c"),
        ("TUNEDB_CLIENT_KEY", "k"),
    ] {
        assert_eq!(got["variables"][name], value);
    }

    let got = shown(&mut command(&db, "--json --server a:1 drain --refused"));
    let expected = json!(["drain", "--server", "a:1", "--json", "--refused"]);
    assert_eq!(got["arguments"], expected);

    let got = shown(command(&db, "spool").env("TUNEDB_SERVER", "a:1"));
    assert_eq!(
        got["arguments"],
        json!(["spool"]),
        "a variable is no filter"
    );
}

#[test]
fn a_typed_database_beats_the_servers_variable_or_is_refused() {
    let db = Db::new();
    // The value is also a command's name.
    let got = shown(command(&db, "--db spool run -- x").env("TUNEDB_SERVER", "a:1"));
    assert_eq!(got["arguments"], json!(["run", "--", "x"]));
    assert_eq!(got["variables"]["TUNEDB_DB"], "spool");
    assert_eq!(got["variables"]["TUNEDB_SERVER"], Value::Null);

    for words in ["--db a worker", "--db a --server b:1 run -- x"] {
        let error = Ran::of(&mut command(&db, words), b"").exits(2).stderr;
        assert!(error.contains("cannot go with"), "{error}");
    }
}

#[test]
fn python_is_the_same_process_and_keeps_the_systems_authorities() {
    let db = Db::new();
    let mut command = command(&db, "run -- x");
    command
        .env(
            "TUNEDB_DB",
            "postgres://127.0.0.1/x?sslmode=verify-full&sslrootcert=ca.pem",
        )
        .env("SSL_CERT_FILE", "mine.pem")
        .env("SSL_CERT_DIR", "mine");
    let child = command
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let pid = child.id();
    let got: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();

    assert_eq!(got["pid"], pid);
    assert_eq!(got["variables"]["SSL_CERT_FILE"], "mine.pem");
    assert_eq!(got["variables"]["SSL_CERT_DIR"], "mine");
    let binary = fs::canonicalize(env!("CARGO_BIN_EXE_tunedb")).unwrap();
    assert_eq!(got["variables"]["TUNEDB_BIN"], text(&binary));
}

#[test]
fn the_working_folder_is_searched_last() {
    let db = Db::new();
    for name in ["tunedb.py", "json.py", "runpy.py"] {
        db.write(name, "raise SystemExit('shadowed')");
    }
    db.write("my_tuner.py", "print('found')");
    let mut command = command(&db, "worker");
    db.write("packages/tunedb/__main__.py", "import json, my_tuner");

    assert_eq!(Ran::of(&mut command, b"").exits(0).stdout, "found\n");
}

#[test]
fn what_is_missing_is_named() {
    let db = Db::new();
    let mut without_python = command(&db, "spool");
    without_python.env("PATH", db.path(""));
    let error = Ran::of(&mut without_python, b"").exits(1).stderr;
    assert!(error.contains("python3 cannot be run"), "{error}");

    let mut without_a_dependency = command(&db, "spool");
    db.write("packages/tunedb/__init__.py", "import absent_module");
    let error = Ran::of(&mut without_a_dependency, b"").exits(1).stderr;
    assert!(error.starts_with("error: `tunedb spool` needs"), "{error}");
    assert!(error.contains("absent_module"), "{error}");
    assert!(error.contains("install tunedb's wheel"), "{error}");
}
