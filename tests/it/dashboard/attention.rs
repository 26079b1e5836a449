//! What the home page says needs attention, and whether its commands deal with that.

use super::*;

#[tokio::test]
async fn the_fleets_troubles_are_listed_until_their_commands_are_run() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        site.server.submit([on("a", GEMM, 1, 0.1)]).await;
        site.shows("/", &["Needs attention Nothing does."], &[]);

        site.server.best(query("llvm", "b")).await;
        site.shows("/", &["1 missed workload with no job"], &["Nothing does"]);
        site.shows("/?q=gemm", &["What is tuned where"], &["Needs attention"]);
        let once = [("--from-misses", "--from-misses --attempts 1")];
        site.run_offered("/", "jobs create", &once).exits(0);
        let waiting = [
            "1 job that no worker can take Job 1 waits because no worker is alive.",
            "python -m tunedb worker --device b --tuner",
        ];
        site.shows("/", &waiting, &["with no job"]);

        let lease = site.lease("rig", "b").await;
        let failure = pb::FinishJobRequest {
            id: 1,
            lease_id: lease.lease_id,
            ending: Some(pb::finish_job_request::Ending::Error(
                "out of memory".into(),
            )),
        };
        site.fleet().finish_job(failure).await.unwrap();
        let parked = "1 job parked Job 1 failed with: out of memory";
        site.shows("/", &[parked], &["with no job", "no worker can take"]);
        assert_eq!(site.column(&site.link("/", "1 job parked"), 0), ["1"]);
        site.run_offered("/", "jobs retry", &[]).exits(0);
        site.shows("/", &["Nothing does."], &[]);
    }
}

#[tokio::test]
async fn doubtful_winners_failures_and_unlabelled_records_are_listed() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let [close, clear, old, broken] =
            ["close", "clear", "old", "broken"].map(|name| format!(r#"["{name}"]"#));
        let trials = [
            on("a", &close, 1, 0.100),
            on("a", &close, 2, 0.101),
            on("a", &clear, 1, 0.1),
            on("a", &clear, 2, 0.2),
            under("cc 1", 1, &old, 1, 0.1),
            under("cc 2", 2, &old, 2, 0.2),
            on("a", &broken, 1, 0.0),
        ];
        site.server.submit(trials).await;
        site.submit_from("board.log", [on("", GEMM, 1, 0.1), on("", GEMM, 2, 0.2)])
            .await;

        for (headline, first_listed) in [
            ("1 winner from an old toolchain", "old"),
            ("1 winner that may be noise", "close"),
            ("1 workload with only failures", "broken"),
            (
                "2 records in unlabelled files or runs",
                "board.log Name its device",
            ),
        ] {
            let listed = site.column(&site.link("/", headline), 0);
            assert!(
                listed[0].starts_with(first_listed),
                "{headline}: {listed:?}"
            );
        }
        let job = site.run_offered("/", "jobs confirm", &[]).exits(0).one();
        assert_eq!(job["workload_name"], "old");

        site.run_offered("/sources", "relabel", &[("DEVICE", "pi")])
            .exits(0);
        site.shows("/sources", &["board.log mine pi 2 0"], &["Name its device"]);
        site.shows("/", &[], &["unlabelled"]);
    }
}
