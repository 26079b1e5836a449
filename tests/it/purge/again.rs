//! What becomes of a purged record that is sent again.

use super::*;
use crate::v1::{self as pb, Outcome};

fn unstamped(tile: u64, label: &str) -> Value {
    with(timed(tile, 0.1), json!({"timestamp": null, "label": label}))
}

#[tokio::test]
async fn junk_stays_out_under_any_name_or_label() {
    for db in Db::on_both_engines().await {
        let junk = [timed(1, 0.1), unstamped(2, "box")];
        import(&db, "junk", junk.clone());
        retract(&db, "junk");
        purge(&db, &["--retracted"]);

        for label in [json!("box"), json!("other"), json!(null)] {
            let relabelled = junk.clone().map(|line| with(line, json!({"label": label})));
            let report = import(&db, "copy", relabelled);
            assert_eq!([&report["added"], &report["duplicates"]], [0, 2]);
            let warnings = report["warnings"].to_string();
            assert!(warnings.contains("2 purged records came again"), "{report}");
        }

        let report = import(&db, "junk", junk.into_iter().chain([timed(3, 0.3)]));
        assert_eq!(report["added"], 1);
        assert_eq!(tiles(&db, &[]), [3]);
        let export = ["export", "--format", "tunedb", "--source", "junk"];
        assert_eq!(db.run(&export).exits(0).lines().len(), 1);
    }
}

#[tokio::test]
async fn another_device_may_make_the_same_choice_and_gets_an_id_of_its_own() {
    let on = |label: &str| with(untimed(1), json!({"label": label}));
    let ids = |db: &Db| {
        let records = db.json(&["records"]).lines();
        records
            .iter()
            .map(|record| record["id"].clone())
            .collect_vec()
    };
    for db in Db::on_both_engines().await {
        import(&db, "first", [on("a")]);
        import(&db, "second", [on("b")]);
        import(&db, "third", [on("c")]);
        let before = ids(&db);
        retract(&db, "first");
        retract(&db, "second");
        purge(&db, &["--retracted"]);

        let report = import(&db, "all", ["a", "b", "c", "d"].map(on));

        assert_eq!([&report["added"], &report["duplicates"]], [1, 3]);
        let after = ids(&db);
        assert_eq!((after.len(), &after[0]), (2, &before[2]));
        assert!(!before.contains(&after[1]));
    }
}

#[tokio::test]
async fn an_old_choice_comes_back_from_a_tuner_but_not_from_its_file() {
    let db = Db::new();
    import(&db, "old", [untimed(1)]);
    import(&db, "new", [untimed(2)]);
    purge(&db, &["--older-than", "0s", "--keep-top", "1"]);

    assert_eq!(import(&db, "old", [untimed(1)])["added"], 0);
    assert_eq!(winner(&db, &[]), Some(2));

    let server = db.serve(&[]).await;
    let choice = fields(pb::RecordFields {
        device: "box".into(),
        untimed: true,
        costs: Vec::new(),
        timestamp: None,
        ..trial(1, 1.0)
    });
    let reply = server.submit([choice.clone(), choice]).await;
    assert_eq!(outcomes(&reply), [Outcome::Added, Outcome::Duplicate]);
    assert_eq!(winner(&db, &[]), Some(1));
}

#[tokio::test]
async fn a_server_stores_whole_records_of_a_setup_that_another_process_has_purged() {
    let log = data("meta-schedule/database_tuning_record.json");
    let records = std::fs::read_to_string(log).unwrap();
    let workloads = data("meta-schedule/database_workload.json");
    let workloads = std::fs::read_to_string(workloads).unwrap();
    let mut lines = records.lines().filter(|line| line.starts_with("[0,"));
    let (first, second) = (lines.next().unwrap(), lines.next().unwrap());

    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let import_through_server = |folder: &str, line: &str| {
            db.write(&format!("{folder}/database_workload.json"), &workloads);
            db.write(&format!("{folder}/database_tuning_record.json"), line);
            db.import(&[folder, "--server", &server.address])
        };
        import_through_server("junk", first);
        assert_eq!(count(&db, "SELECT count(*) FROM contexts").await, 1);
        retract(&db, "junk");
        purge(&db, &["--retracted"]);
        assert_eq!(count(&db, "SELECT count(*) FROM contexts").await, 0);
        let with_text = "SELECT count(*) FROM setups WHERE length(basis) > 0";
        assert_eq!(count(&db, with_text).await, 0);
        db.run(&["check"]).exits(0);

        assert_eq!(import_through_server("junk", first)["added"], 0);
        assert_eq!(import_through_server("good", second)["added"], 1);

        let export = ["export", "--format", "meta_schedule", "-o", "out/"];
        db.run(&export).exits(0);
        let written = |name| std::fs::read_to_string(db.path("out").join(name)).unwrap();
        assert_eq!(written("database_tuning_record.json").trim(), second);
        let module = written("database_workload.json");
        assert_eq!(module.lines().next(), workloads.lines().next());
    }
}
