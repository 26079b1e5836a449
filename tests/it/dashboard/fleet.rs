//! The fleet's pages.

use super::*;

#[tokio::test]
async fn the_latest_improvements_outlast_trials_that_gain_nothing() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let trials = [
            on("a", GEMM, 1, 0.5),
            on("a", GEMM, 2, 0.4),
            on("b", GEMM, 3, 0.9),
            on("a", GEMM, 4, 0.7),
            on("c", GEMM, 5, 0.0),
        ];
        // Each is a revision of its own.
        for trial in trials {
            site.server.submit([trial]).await;
        }
        let listed = "Revision gemm 64 b 900.0 ms first submitted 1970-01-01 3 \
                      gemm 64 a 500.0 ms 400.0 ms 25.0% faster";
        site.shows("/fleet", &[listed], &["700.0 ms", "64 c"]);

        site.retract("--device", "b");
        site.shows("/fleet", &["400.0 ms"], &["900.0 ms"]);
    }
}

#[tokio::test]
async fn a_running_job_shows_its_progress_on_a_page_that_refreshes() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let refreshes = |path| site.page(path).contains(r#"http-equiv="refresh""#);
        let target = r#"{"kind": "llvm", "mtriple": "aarch64-linux-gnu", "mcpu": "cortex-a72"}"#;
        let job = [
            "jobs",
            "create",
            "--workload",
            GEMM,
            "--tuner",
            "mine",
            "--trials",
            "8",
        ];
        site.run_remotely(&[&job[..], &["--target", target, "--device", "pi"]].concat());
        assert!(!refreshes("/fleet"), "no worker can take the job");

        site.lease("rig", "pi").await;
        site.submit_from(
            "job-1",
            [
                on("pi", GEMM, 1, 0.1),
                on("pi", GEMM, 2, 0.2),
                on("pi", GEMM, 3, 0.0),
            ],
        )
        .await;
        let row =
            "running gemm 64 pi llvm -mcpu=cortex-a72 -mtriple=aarch64-linux-gnu 3 of 8 1 failed";
        site.shows("/fleet/jobs", &[row], &[]);
        assert!(
            site.page("/fleet")
                .contains(r#"<progress value="3" max="8""#)
        );
        assert!(refreshes("/fleet") && !refreshes("/fleet?refresh=off"));
        assert!(refreshes("/fleet/jobs?refresh=on") && !refreshes("/fleet/jobs"));
    }
}

#[tokio::test]
async fn only_a_doubtful_winner_offers_the_command_that_confirms_it() {
    let site = Site::start(Db::new(), &[]).await;
    site.server
        .submit([
            on("a", GEMM, 1, 0.1),
            on("a", GEMM, 2, 0.2),
            on("b", GEMM, 1, 0.3),
            on("b", GEMM, 1, 0.4),
        ])
        .await;
    let gemm = site.gemm_path();
    site.shows(
        &format!("{gemm}?device=b"),
        &["--tuner mine=MODULE:FUNCTION"],
        &["jobs confirm"],
    );

    let job = site.run_offered(&gemm, "jobs confirm", &[]).exits(0).one();
    assert_eq!(job["device"], "a");
    site.shows("/fleet/jobs", &["queued confirm", "3 rounds"], &[]);
}
