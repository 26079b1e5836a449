//! `import --follow`, on files that grow as a tuner's do.

use std::{
    fs::File,
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStderr, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::*;
use crate::support::*;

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
        json_lines(&std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap()).remove(0)
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

fn append(db: &Db, name: &str, text: &str) {
    File::options()
        .create(true)
        .append(true)
        .open(db.path(name))
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

#[test]
fn a_log_is_sent_by_whole_lines_from_before_it_exists_until_after_it_is_replaced() {
    let (db, log) = (Db::new(), read(data("awkward/lucky-outlier.log")));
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
    assert_eq!(
        db.json(&["records"])
            .lines()
            .iter()
            .map(|record| record["line"].clone())
            .collect::<Vec<_>>(),
        [1, 2, 4]
    );

    std::fs::rename(
        db.write("next.log", lines[3..].concat().trim_end()),
        db.path("run.log"),
    )
    .unwrap();
    following.wait_for("added 3");
    assert_eq!(counts(&following.stop()), [7, 0, 1]);
}

#[test]
fn files_with_a_header_or_a_companion_are_followed_in_a_folder() {
    let db = Db::new();
    let (cache, csv) = (
        read(data("kernel-tuner/cpu-closed.json")),
        read(data("awkward/tunableop-odd-rows.csv")),
    );
    let pair = ["workload", "tuning_record"].map(|name| format!("database_{name}.json"));
    let [module, records] = pair
        .clone()
        .map(|name| read(data(&format!("awkward/metaschedule-placeholder/{name}"))));
    let cuts = [
        (
            "cache.json",
            &*cache,
            cache.find("\"64,4\"").unwrap() + 30,
            "added 2",
        ),
        (
            "results.csv",
            csv.rsplit_once("Gemm").unwrap().0,
            csv.find("0.019").unwrap() + 4,
            "added 3",
        ),
        (
            &pair[1],
            &records,
            records.find('\n').unwrap() + 1,
            "added 1",
        ),
    ];
    db.write(&pair[0], module);
    let mut following = Following::start(&db, &[".", "--device", "box"]);

    for (name, text, cut, note) in cuts {
        append(&db, name, &text[..cut]);
        following.wait_for(&format!("{name}: {note}"));
        append(&db, name, &text[cut..]);
    }

    assert_eq!(counts(&following.stop()), [15, 0, 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_written_while_the_server_is_away_arrives_when_it_is_back() {
    let (db, log) = (Db::new(), read(data("awkward/two-devices.log")));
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
