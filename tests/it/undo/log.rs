//! `tunedb log` says who changed what and when.

use super::*;
use crate::v1::{self as pb, admin_service_client::AdminServiceClient};

#[tokio::test]
async fn each_kind_of_write_is_listed_with_what_it_changed() {
    for db in Db::on_both_engines().await {
        let file = store(&db, "a", 1..=3);
        let (id, secret) = make_token(&db, "admin", "ops");
        let server = db.serve(&[]).await;
        let as_ops = |command: &str| {
            let address = &server.address;
            run(
                &db,
                &format!("{command} --server {address} --token {secret}"),
            )
        };
        as_ops("relabel --from-device a --device b");
        as_ops("retract --device b --reason fan");
        run(&db, "restore --device b");
        as_ops(r#"ban --name gemm --config {"tile":1} --reason wrong"#);
        run(&db, "devices alias b c");
        as_ops("revert 5");

        let log = as_ops("log").lines();
        let wanted = [
            json!({"action": "revert", "reverted": {"first": 5, "last": 5, "token_id": null}}),
            json!({"action": "alias", "token_id": null,
                   "aliased": [{"device": "b", "alias": "c"}]}),
            json!({"action": "ban", "unbanned": []}),
            json!({"action": "restore", "restored": 3, "added": 0}),
            json!({"action": "retract", "retracted": 3, "reason": "fan"}),
            json!({"relabelled": 3, "label": "b", "token_id": id, "token_name": "ops"}),
            json!({"revision": 1, "action": "import", "added": 3, "source": file}),
        ];
        assert_eq!(log.len(), wanted.len());
        for (entry, wanted) in log.iter().zip(wanted) {
            assert_has(entry, wanted);
        }
        let ban = json!({"name": "gemm", "config": {"tile": 1}, "reason": "wrong"});
        assert_has(&log[2]["banned"][0], ban.clone());
        assert_has(&log[0]["unbanned"][0], ban);

        let table = db.run(&["log"]).exits(0).stdout;
        for words in [
            "relabelled 3 records as b",
            "retracted 3 records: fan",
            "joined b and c",
            "undid revision 5; unbanned",
        ] {
            assert!(table.contains(words), "{words:?} is not in {table}");
        }

        let revisions = |flags: &str| {
            let entries = run(&db, &format!("log {flags}")).lines();
            Value::from_iter(entries.iter().map(|entry| entry["revision"].clone()))
        };
        let fourth = &log[3]["time"];
        for (flags, wanted) in [
            (format!("--token-id {id}"), json!([7, 5, 3, 2])),
            (format!("--token-id {id} --limit 2"), json!([7, 5])),
            ("--action retract".into(), json!([3])),
            ("2..4".into(), json!([4, 3, 2])),
            ("6".into(), json!([6])),
            ("8..99".into(), json!([])),
            (format!("--since {fourth}"), json!([7, 6, 5, 4])),
            (format!("--until {fourth}"), json!([3, 2, 1])),
        ] {
            assert_eq!(revisions(&flags), wanted, "{flags}");
        }
        fails_with(db.run(&["log", "--action", "retrakt"]), "none of submit, ");
        fails_with(db.run(&["log", "--token-id", "ops"]), "12 hex digits");
        db.run(&["log", "4..2"]).exits(2);
    }
}

#[tokio::test]
async fn pages_agree_while_revisions_are_made() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let submit = async |tile| server.submit([fields(trial(tile, 1.0))]).await;
        for tile in 1..=52 {
            submit(tile).await;
        }
        let table = db.run(&["log"]).exits(0);
        assert_eq!(table.stdout.lines().count(), 1 + 50);
        assert!(table.stderr.contains("older entries"), "{table:?}");

        let mut admin = AdminServiceClient::new(server.channel.clone());
        let mut request = pb::ListRevisionsRequest {
            page_size: 20,
            ..Default::default()
        };
        let mut listed = Vec::new();
        for tile in 53.. {
            let page = admin.list_revisions(request.clone()).await.unwrap();
            let page = page.into_inner();
            listed.extend(page.entries.iter().map(pb::LogEntry::revision));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
            submit(tile).await;
        }
        assert_eq!(listed, Vec::from_iter((1..=52).rev()));
    }
}
