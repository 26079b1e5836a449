//! `tunedb revert` undoes a revision, or all that a token did.

use super::*;
use crate::v1 as pb;

fn devices(db: &Db) -> Value {
    rows(db, "devices", &["device", "records"])
}

#[tokio::test]
async fn all_that_a_leaked_token_did_is_taken_back_by_one_command() {
    for db in Db::on_both_engines().await {
        let file = store(&db, "board", 10..1340);
        store(&db, "", 2000..2010);
        let (id, secret) = make_token(&db, "write", "lab");
        let server = db.serve(&[]).await;
        let leaked = |command: &str| {
            let address = &server.address;
            run(
                &db,
                &format!("{command} --server {address} --token {secret}"),
            )
        };
        // This is the token's honest work, from before the leak.
        leaked(&format!("import {}", db.write_new(trials("lab", [5000]))));
        let state = |pin: &str| {
            let export = format!("export --format tunedb --source {file}{pin}");
            let records = run(&db, &format!("records{pin}")).stdout;
            let devices = run(&db, &format!("devices{pin}")).stdout;
            [records, devices, run(&db, &export).stdout]
        };
        let before = state("");

        leaked(&format!("import {}", db.write_new(trials("x", 2000..2010))));
        leaked("relabel --from-device board --device x");
        leaked("relabel --from-device x --device y");
        leaked("devices alias y board");
        // The file is sent again under its name, with junk in place of its entries.
        std::fs::write(&file, trials("board", 1..=3)).unwrap();
        leaked(&format!("import {file}"));
        let damaged = state("");
        assert!(damaged.iter().zip(&before).all(|(now, then)| now != then));

        let since = &run(&db, "log 4").one()["time"];
        let revert = format!("revert --token-id {id} --since {since}");
        let tried = run(&db, &format!("{revert} --dry-run")).one();
        assert_eq!(state(""), damaged);
        let done = run(&db, &revert).one();
        for report in [&tried, &done] {
            let counts = json!({"relabelled": 1340, "retracted": 3, "aliases": 1, "left": 0});
            assert_has(report, counts);
        }
        assert_eq!(state(""), before);
        assert_eq!(state(&format!(" --at {}", tried["revision"])), damaged);

        assert_has(&run(&db, &revert).one(), json!({"changed": false}));
        let logged = run(&db, "log --limit 1").one();
        assert_has(&logged, json!({"relabelled": 1340, "retracted": 3}));
        assert_sound(&db);
    }
}

#[tokio::test]
async fn what_a_later_revision_has_moved_is_left_and_counted() {
    for db in Db::on_both_engines().await {
        store(&db, "a", 1..=3);
        let later = store(&db, "a", 4..=5);
        run(&db, "relabel --from-device a --device b");
        run(&db, &format!("relabel --source {later} --device c"));

        let ran = db.json(&["revert", "3"]).exits(3);
        assert_has(&ran.one(), json!({"relabelled": 3, "left": 2}));
        assert!(ran.stderr.contains("2 of the changes were left"), "{ran:?}");
        assert_eq!(devices(&db), json!([["a", 3], ["c", 2]]));

        run(&db, "revert 4");
        let said = db.run(&["revert", "3"]).exits(0).stdout;
        assert_eq!(
            said,
            "undid revision 3 at revision 7: relabelled 2 records\n"
        );
        assert_eq!(devices(&db), json!([["a", 5]]));
    }
}

#[tokio::test]
async fn a_record_that_is_retracted_again_has_its_reason() {
    for db in Db::on_both_engines().await {
        store(&db, "a", [1]);
        store(&db, "b", [2]);
        run(&db, "retract --device a --reason fan");
        run(&db, "restore --device a");
        run(&db, "revert 4");
        run(&db, "revert 2");
        assert_eq!(
            rows(&db, "records --retracted", &["retraction_reason"]),
            json!([["fan"], ["reverted revision 2"]])
        );
    }
}

#[tokio::test]
async fn bans_that_one_revert_makes_again_are_listed_and_lifted_each_alone() {
    for db in Db::on_both_engines().await {
        let ban = |tile| format!(r#"--name gemm --config {{"tile":{tile}}}"#);
        store(&db, "a", 1..=3);
        run(&db, &format!("ban {} --reason one", ban(1)));
        run(&db, &format!("ban {} --reason two", ban(2)));
        assert_has(&run(&db, "revert 2..3").one(), json!({"bans": 2}));
        assert_has(&run(&db, "revert 4").one(), json!({"bans": 2}));

        let server = db.serve(&[]).await;
        let mut request = pb::ListBansRequest {
            page_size: 1,
            ..Default::default()
        };
        for reason in ["one", "two"] {
            let page = server.records().list_bans(request.clone()).await.unwrap();
            assert_eq!(page.get_ref().bans[0].reason, reason);
            request.page_token = page.into_inner().next_page_token;
        }
        run(&db, &format!("unban {}", ban(1)));
        assert_eq!(rows(&db, "bans", &["reason"]), json!([["two"]]));

        // Somebody has banned it anew, for a reason of their own.
        run(&db, &format!("ban {} --reason three", ban(1)));
        let ran = db.json(&["revert", "2"]).exits(3);
        assert_has(&ran.one(), json!({"changed": false, "left": 1}));
    }
}

#[tokio::test]
async fn a_cache_and_a_watch_follow_each_kind_of_revert() {
    let untimed = |tile| {
        fields(pb::RecordFields {
            untimed: true,
            costs: Vec::new(),
            device: "a".into(),
            ..trial(tile, 0.0)
        })
    };
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let on_server = |command: &str| run(&db, &format!("{command} --server {}", server.address));
        server.submit([untimed(1)]).await;
        server.submit([untimed(2)]).await;
        server.submit([untimed(1)]).await;
        on_server(r#"ban --name gemm --config {"tile":1} --reason wrong"#);

        let request = pb::WatchBestRequest {
            after: "4".into(),
            ..Default::default()
        };
        let watching = server.records().watch_best(request).await;
        let mut events = watching.unwrap().into_inner();
        assert_eq!(tile(&server.best(query("llvm", "a")).await), Some(2));
        for (reverted, winner) in [(4, 1), (3, 2), (2, 1)] {
            on_server(&format!("revert {reverted}"));
            assert_eq!(tile(&server.best(query("llvm", "a")).await), Some(winner));
            let change = loop {
                let event = events.message().await.unwrap().unwrap();
                if let Some(change) = event.change {
                    break change;
                }
            };
            let config = change.record.unwrap().config_json;
            assert_eq!(config, trial(winner, 0.0).config_json);
        }
        assert_sound(&db);
    }
}

#[tokio::test]
async fn what_cannot_be_undone_is_refused_by_name() {
    for db in Db::on_both_engines().await {
        store(&db, "a", [1]);
        let (id, secret) = make_token(&db, "write", "lab");
        let server = db.serve(&[]).await;
        let (file, address) = (db.write_new(trials("a", [2])), &server.address);
        run(
            &db,
            &format!("import {file} --server {address} --token {secret}"),
        );

        for (flags, words) in [
            ("3", "revision: 3 does not exist yet; the latest is 2"),
            ("18446744073709551615", "does not exist yet"),
            ("0", "revision: is 0"),
            ("1..2", &format!("several tokens share this (none, {id})")),
            (&format!("1 --token-id {id}"), "has no part"),
            ("--token-id 000000000000", "has no part"),
        ] {
            let command = Vec::from_iter(["revert"].into_iter().chain(flags.split(' ')));
            fails_with(db.run(&command), words);
        }
        db.run(&["revert"]).exits(2);
        assert_eq!(devices(&db), json!([["a", 2]]));
        run(&db, "revert 1..2 --all-tokens");
        assert_eq!(devices(&db), json!([]));
    }
}
