//! Each revision records its time, its token and its kind of write.

use std::time::UNIX_EPOCH;

use super::{LOG, make_token, run_on};
use crate::support::*;

#[tokio::test]
async fn a_revision_records_who_made_it_how_and_when() {
    let now = || UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    for db in Db::on_both_engines().await {
        let started = now().floor();
        let writer = make_token(&db, "write");
        let admin = make_token(&db, "admin");
        let server = db.serve(&[]).await;
        let run_with = |secret: &str, args: &[&str]| {
            run_on(&db, &server.address, &[args, &["--token", secret]].concat()).exits(0);
        };

        let all = ["--tuner", "autotvm"];
        run_with(&writer.secret, &["import", &data(LOG)]);
        // Neither of these makes a revision.
        run_with(&admin.secret, &["import", &data(LOG)]);
        run_with(&admin.secret, &["retract", all[0], all[1], "--dry-run"]);
        run_with(&admin.secret, &["retract", all[0], all[1], "--reason", "x"]);
        db.run(&["restore", all[0], all[1]]).exits(0);
        run_with(
            &writer.secret,
            &["relabel", all[0], all[1], "--device", "b"],
        );
        let ban = ["ban", "--name", "conv", "--config", "{}", "--reason", "x"];
        run_with(&admin.secret, &ban);
        run_with(&admin.secret, &["devices", "alias", "b", "c"]);

        let query = "SELECT revision, token_id, action, time FROM revisions ORDER BY revision";
        let rows = db.rows::<(i64, String, String, f64)>(query).await;
        let logged = rows.iter().map(|row| (row.0, &*row.1, &*row.2));
        let wanted = [
            (1, &*writer.id, "import"),
            (2, &*admin.id, "retract"),
            (3, "", "restore"),
            (4, &*writer.id, "relabel"),
            (5, &*admin.id, "ban"),
            (6, &*admin.id, "alias"),
        ];
        assert_eq!(Vec::from_iter(logged), wanted);
        let mut times = vec![started];
        times.extend(rows.iter().map(|row| row.3));
        times.push(now().ceil());
        assert!(times.is_sorted(), "{times:?}");
    }
}
