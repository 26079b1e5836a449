//! `suite create --source`, and which of its workloads count more than once.

use std::fs;

use super::*;

/// A line of an AutoTVM log.
fn log_line(size: u64, tile: u64) -> Value {
    json!({"input": ["llvm", "dense", [size], {}],
           "config": {"index": tile, "code_hash": null, "entity": [["tile", "ot", tile]]},
           "result": [[0.25], 0, 1.5, 1700000000.0], "version": 0.2, "tvm_version": "0.19.0"})
}

fn import_log(db: &Db, name: &str, lines: &[(u64, u64)]) {
    let lines = lines.iter().map(|&(size, tile)| log_line(size, tile));
    let path = db.write(name, as_lines(&lines.collect_vec()));
    db.import(&[&path, "--device", "box"]);
}

#[track_caller]
fn counts(db: &Db, flags: &[&str]) -> Value {
    db.run(&[&["suite", "create", "net", "--replace"], flags].concat())
        .exits(0);
    column(&show(db, "net", &["--device", "box"]).0, "count")
}

#[tokio::test]
async fn layers_count_and_trials_do_not() {
    for db in Db::on_both_engines().await {
        let trials = [(1, 1), (1, 2), (2, 1), (2, 2), (3, 1), (3, 2), (3, 2)];
        import_log(&db, "logs/trials.log", &trials);
        // Every one of these was first stored from the other file.
        let layers = [(1, 1), (2, 1), (2, 1), (2, 2), (3, 1), (3, 1)];
        import_log(&db, "logs/layers.log", &layers);

        for origin in ["--source", "--file"] {
            let of = |file, rule| counts(&db, &[origin, file, "--counts", rule]);
            assert_eq!(of("logs/trials.log", "auto"), json!([1, 1, 1]));
            assert_eq!(of("logs/trials.log", "entries"), json!([2, 2, 3]));
            assert_eq!(of("logs/layers.log", "one"), json!([1, 1, 1]));
            assert_eq!(of("logs/layers.log", "auto"), json!([1, 3, 2]));
            assert_eq!(show(&db, "net", &[]).1["total_cost"], 1.5);
        }
        assert_eq!(counts(&db, &["--source", "logs"]), json!([1, 1, 1]));

        // A file that was rewritten is taken as it is now.
        import_log(&db, "logs/layers.log", &[(1, 1), (1, 1), (4, 1)]);
        assert_eq!(counts(&db, &["--source", "layers.log"]), json!([2, 1]));
        let path = fs::canonicalize(db.path("logs/layers.log")).unwrap();
        assert_eq!(db.json(&["suite"]).one()["source"], text(&path));
    }
}

#[test]
fn a_source_with_no_record_makes_no_suite() {
    let db = Db::new();
    import_log(&db, "trials.log", &[(1, 1)]);
    let refused = db.run(&["suite", "create", "net", "--source", "trails.log"]);
    assert_says(&refused.exits(1), "trails.log");
    assert_eq!(db.json(&["suite", "list"]).stdout, "");
}

#[test]
fn a_real_networks_total_is_the_sum_of_its_fastest_trials() {
    let Some(log) = shared("data/autotvm-public/resnet18-i7-3770.log") else {
        return;
    };
    let db = Db::new();
    db.import(&[&text(&log), "--device", "box"]);

    let trials = json_lines(&fs::read_to_string(&log).unwrap());
    let timed = trials.iter().filter(|trial| trial["result"][1] == 0);
    let times = timed.map(|trial| {
        let costs = trial["result"][0].as_array().unwrap();
        let sum: f64 = costs.iter().map(|cost| cost.as_f64().unwrap()).sum();
        (trial["input"].to_string(), sum / costs.len() as f64)
    });
    let fastest = times
        .into_grouping_map()
        .reduce(|low, _, time| low.min(time));

    let each_once = json!(vec![1; fastest.len()]);
    assert_eq!(counts(&db, &["--source", &text(&log)]), each_once);
    let total = show(&db, "net", &["--device", "box"]).1["total_cost"].as_f64();
    let wanted: f64 = fastest.values().sum();
    assert!((total.unwrap() / wanted - 1.0).abs() < 1e-12);
}
