use super::*;
use crate::support::*;

#[tokio::test]
async fn a_copy_on_postgres_answers_as_the_file_did_at_every_revision() {
    let (file, Some(moved)) = (Db::new(), postgres().await) else {
        return;
    };
    file.import(&[&data(LOG)]);
    file.run(&["snapshot", "create", "first"]).exits(0);
    file.import(&[
        &data("autotvm/rules-1.log"),
        &data("meta-schedule"),
        &data("auto-scheduler"),
    ]);
    file.run(&["relabel", "--source", "tuned.json.log", "--device", "box"])
        .exits(0);
    file.run(&["retract", "--source", "rules-1.log", "--reason", "noisy"])
        .exits(0);
    let workload = file.json(&["workloads"]).lines()[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    file.run(&[
        "jobs",
        "create",
        "--workload",
        &workload,
        "--target",
        "llvm",
    ])
    .exits(0);
    let (_, secret) = token(&file, "write");
    file.run(&["token", "revoke", &token(&file, "read").0])
        .exits(0);

    let report = file.json(&["copy", "--to", &moved.location]).exits(0).one();
    assert!(
        report["rows"]["records"].as_u64().unwrap() > 256,
        "more than one statement's rows: {report}"
    );
    let same = |args: &[&str]| {
        let [before, after] = [&file, &moved].map(|db| db.json(args).exits(0).stdout);
        assert!(!before.is_empty() && before == after, "{args:?} differs");
    };
    for revision in (1..=report["revision"].as_u64().unwrap()).map(|revision| revision.to_string())
    {
        same(&["records", "--at", &revision]);
    }
    same(&["records", "--at", "first"]);
    same(&["records", "--retracted"]);
    same(&["export", "--format", "tunedb"]);
    for command in ["workloads", "devices", "snapshot", "token", "jobs"] {
        same(&[command]);
    }

    // It carries on where the file stopped.
    let server = moved.serve(&[]).await;
    let more = [data(LOG), data("autotvm/rules-2.log")];
    let imported = on(
        &moved,
        &server.address,
        &["import", &more[0], &more[1], "--token", &secret],
    )
    .exits(0)
    .one();
    assert_eq!(imported, file.import(&[&more[0], &more[1]]));
}

#[tokio::test]
async fn a_copy_overwrites_nothing() {
    let (file, Some(used)) = (Db::new(), postgres().await) else {
        return;
    };
    fails_with(
        file.run(&["copy", "--to", &used.location]),
        "there is no database",
    );
    file.import(&[&data(LOG)]);
    fails_with(
        file.run(&["copy", "--to", "other.sqlite"]),
        "only to a postgres:// URL",
    );
    token(&used, "admin");
    fails_with(
        file.run(&["copy", "--to", &used.location]),
        "is not empty: it has rows in `tokens`",
    );
    assert_eq!(
        (
            used.json(&["token"]).lines().len(),
            used.json(&["records"]).lines().len()
        ),
        (1, 0)
    );
}
