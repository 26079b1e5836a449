//! A file is not taken for another kind because of a few words in it or in its name.

use serde_json::json;

use super::*;
use crate::support::*;

fn one_log_line() -> String {
    let log = read(text(&repo("examples/gpus.log")));
    format!("{}\n", log.lines().next().unwrap())
}

#[test]
fn a_record_may_hold_the_words_of_a_file_that_is_not_read() {
    let own = json!({
        "tunedb": 1, "tuner": "mine", "key": 1, "costs": [1],
        "config": {"shape_key": {"kernel_name": "k"}},
    });
    for line in [
        "AutotuneChoicesStats:GemmTunableOp_Half_TN,tn_1_2_3,Default,0.1".into(),
        "AUTOTUNETunableOp_Half_TN,mm(,Default,0.1".into(),
        own.to_string(),
    ] {
        let db = Db::new();
        let file = db.write("results", format!("{line}\n"));
        assert_eq!(counts(&db.import(&[&file, "--device", "box"])), [1, 0, 0]);
    }
}

#[test]
fn a_folders_python_programs_are_skipped_whatever_lists_they_hold() {
    let db = Db::new();
    db.write("work/tune.log", one_log_line());
    db.write(
        "work/sizes.py",
        "SIZES = (\n    [\"1\", \"2\", \"4\"],\n)\n",
    );
    db.write("work/nested.py", "NESTED = [\n    [1, [[2, 3]]],\n]\n");
    db.write(
        "work/tuned_gemm.py",
        "def run(\n    a, m, n, k, dtype\n):\n    pass\n",
    );

    let report = db.import(&["work"]);
    assert_eq!(counts(&report), [1, 0, 0]);
    assert_eq!(report["skipped"].as_array().unwrap().len(), 3);
}

#[test]
fn a_title_with_aiters_columns_hides_no_later_refusal() {
    let db = Db::new();
    let title = "shapes: x, M, N, K, \"big";
    let torn = "torn\", \"float32\"], 1, 2]}";
    let file = db.write("tune.log", format!("{title}\n{}{torn}\n", one_log_line()));

    let report = db.json(&["import", &file]).exits(3).one();
    assert_eq!(
        column(report["problems"].as_array().unwrap(), "line"),
        [1, 3]
    );
}

#[test]
fn a_log_that_is_named_like_a_table_is_no_backup() {
    let db = Db::new();
    db.write("logs/model=resnet,device=t4.jsonl", one_log_line());
    assert_eq!(counts(&db.import(&["logs"])), [1, 0, 0]);
}
