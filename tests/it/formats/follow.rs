//! `import --follow`, on files that grow as a tuner's do.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Lines, Write},
    process::{Child, ChildStderr, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::*;
use crate::support::*;

/// A running `import --follow`, and what it says on standard error.
struct Following {
    child: Child,
    notes: Lines<BufReader<ChildStderr>>,
}

impl Following {
    fn start(db: &Db, args: &[&str]) -> Self {
        let mut command = db.command(&["import", "--follow", "--json"]);
        let mut child = command
            .args(args)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut following = Self {
            notes: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
        };
        following.wait_for("Ctrl-C stops");
        following
    }

    #[track_caller]
    fn wait_for(&mut self, part: &str) {
        assert!(
            self.notes.any(|note| note.unwrap().contains(part)),
            "it ended before it said {part:?}"
        );
    }

    fn stop(mut self) -> Value {
        kill_process(Pid::from_child(&self.child), Signal::INT).unwrap();
        let report = io::read_to_string(self.child.stdout.take().unwrap()).unwrap();
        json_lines(&report).remove(0)
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn append(db: &Db, name: &str, text: &str) {
    let file = File::options()
        .create(true)
        .append(true)
        .open(db.path(name));
    file.unwrap().write_all(text.as_bytes()).unwrap();
}

#[test]
fn a_log_is_sent_by_whole_lines_from_before_it_exists_until_after_it_is_replaced() {
    let db = Db::new();
    let log = read(awkward("lucky-outlier.log"));
    let lines: Vec<&str> = log.split_inclusive('\n').collect();
    let mut following = Following::start(&db, &["run.log"]);

    append(&db, "run.log", &[lines[0], &lines[1][..100]].concat());
    following.wait_for("added 1");
    append(
        &db,
        "run.log",
        &[&lines[1][100..], "junk\n", lines[2]].concat(),
    );
    following.wait_for("run.log:3: not a record");
    assert_eq!(column(&db.json(&["records"]).lines(), "line"), [1, 2, 4]);

    let replacement = db.write("next.log", lines[3..].concat().trim_end());
    fs::rename(replacement, db.path("run.log")).unwrap();
    following.wait_for("added 3");
    assert_eq!(counts(&following.stop()), [7, 0, 1]);
}

#[test]
fn files_with_a_header_or_a_companion_are_followed_in_a_folder() {
    let db = Db::new();
    let module = read(awkward("metaschedule-placeholder/database_workload.json"));
    db.write("database_workload.json", module);
    let mut following = Following::start(&db, &[".", "--device", "box"]);
    // Writes a file in two parts, and waits in between for the records of the first part.
    let mut write_in_parts = |name: &str, (start, rest): (&str, &str), added: u64| {
        append(&db, name, start);
        following.wait_for(&format!("{name}: added {added}"));
        append(&db, name, rest);
    };

    let cache = read(data("kernel-tuner/cpu-closed.json"));
    let in_third_entry = cache.find("\"64,4\"").unwrap() + 30;
    write_in_parts("cache.json", cache.split_at(in_third_entry), 2);

    let csv = read(awkward("tunableop-odd-rows.csv"));
    let (whole_rows, _torn_row) = csv.rsplit_once("Gemm").unwrap();
    let in_last_time = csv.find("0.019").unwrap() + 4;
    write_in_parts("results.csv", whole_rows.split_at(in_last_time), 3);

    let records = read(awkward(
        "metaschedule-placeholder/database_tuning_record.json",
    ));
    let after_first_line = records.find('\n').unwrap() + 1;
    write_in_parts(
        "database_tuning_record.json",
        records.split_at(after_first_line),
        1,
    );

    assert_eq!(counts(&following.stop()), [15, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_written_while_the_server_is_away_arrives_when_it_is_back() {
    let db = Db::new();
    let log = read(awkward("two-devices.log"));
    let (first, rest) = log.split_at(log.find('\n').unwrap() + 1);
    let server = db.serve(&[]).await;
    let address = server.address.clone();
    append(&db, "run.log", first);
    let mut following = Following::start(&db, &["run.log", "--server", &address]);
    following.wait_for("added 1");

    drop(server);
    append(&db, "run.log", rest);
    following.wait_for("trying again");
    let _server = Server::start(&mut db.command(&["serve", "--listen", &address])).await;

    following.wait_for("added 3");
    assert_eq!(counts(&following.stop()), [4, 0, 0]);
}
