//! Which record answers a query, and what a miss says.

use serde_json::json;

use crate::{
    support::*,
    v1::{self as pb, GetBestRequest, Match, Miss, Policy, RecordFields},
};

fn measured(tile: u64, cost: f64, target: &str, device: &str) -> pb::SubmitItem {
    fields(RecordFields {
        target: target.into(),
        device: device.into(),
        ..trial(tile, cost)
    })
}

fn closest(target: &str, device: &str) -> GetBestRequest {
    GetBestRequest {
        policy: Policy::Closest.into(),
        ..query(target, device)
    }
}

#[tokio::test]
async fn of_four_records_the_cheapest_wins() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        assert_eq!(
            server.best(query("llvm", "")).await.miss(),
            Miss::NeverTried
        );
        server
            .submit(
                [0.1, 0.3, 0.01, 0.4]
                    .into_iter()
                    .zip(1..)
                    .map(|(cost, tile)| fields(trial(tile, cost))),
            )
            .await;
        let answer = server.best(query("llvm", "")).await;
        assert_eq!(
            (
                tile(&answer),
                answer.r#match(),
                answer.measurements,
                answer.revision
            ),
            (Some(3), Match::Unnamed, 1, Some(1))
        );
        assert!(answer.reason.contains("any machine"), "{}", answer.reason);
    }
}

#[tokio::test]
async fn each_policy_goes_down_its_rows_in_order() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server
        .submit([
            measured(1, 0.9, "cuda -arch=sm_75 -model=t4", ""),
            measured(2, 0.8, "cuda -arch=sm_75 -libs=cublas", "T4"),
            measured(3, 0.7, "cuda -arch=sm_75", ""),
            measured(4, 0.6, "cuda -arch=sm_86", "rtx3080"),
            measured(5, 0.1, "cuda -arch=sm_90", "h100"),
            measured(6, 0.5, "llvm -mtriple=aarch64-linux-gnu", "pi"),
            measured(7, 0.01, "opencl -model=t4", ""),
        ])
        .await;
    let tvm = |target| GetBestRequest {
        policy: Policy::Tvm.into(),
        ..query(target, "")
    };
    let cases = [
        (
            query("cuda -keys=cuda,gpu -arch=sm_75 -thread_warp_size=32", "t4"),
            Match::Exact,
            Some(1),
        ),
        (query("cuda -model=T4", ""), Match::Device, Some(2)),
        (query("cuda -arch=sm_75", ""), Match::Unnamed, Some(3)),
        (query("", "h100"), Match::Exact, Some(5)),
        (query("cuda -arch=sm_86", "a10"), Match::Unspecified, None),
        (closest("cuda -arch=sm_86", "a10"), Match::Arch, Some(4)),
        (closest("cuda -arch=sm_87", "orin"), Match::Family, Some(4)),
        (
            closest("llvm -mcpu=cortex-a53", "odroid"),
            Match::Family,
            Some(6),
        ),
        (
            closest("llvm -mcpu=znver3", "ryzen"),
            Match::Unspecified,
            None,
        ),
        (tvm("cuda -model=t4"), Match::Model, Some(7)),
        (tvm("cuda -model=T4"), Match::Key, Some(5)),
        (tvm("llvm -model=h100"), Match::Key, Some(6)),
    ];
    for (request, matched, winner) in cases {
        let answer = server.best(request.clone()).await;
        assert_eq!(
            (answer.r#match(), tile(&answer)),
            (matched, winner),
            "{request:?}: {}",
            answer.reason
        );
    }
}

#[tokio::test]
async fn a_miss_says_why() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([measured(1, -1.0, "cuda", "v100")]).await;
    assert_eq!(
        server.best(query("cuda", "t4")).await.miss(),
        Miss::AllFailed
    );
    server
        .submit([
            measured(2, 0.1, "cuda", "a100"),
            measured(3, 0.1, "llvm", ""),
        ])
        .await;

    let cases = [
        (
            query("cuda", "v100"),
            Miss::AllFailed,
            "tried here, and every trial failed",
        ),
        (
            query("cuda", "t4"),
            Miss::OtherDevices,
            "tuned only on other devices: a100",
        ),
        (query("cuda", ""), Miss::OtherDevices, "a100"),
        (
            query("metal", "m1"),
            Miss::OtherTargets,
            r#""cuda" on a100"#,
        ),
        (
            query("", ""),
            Miss::Ambiguous,
            r#""cuda" on a100, "cuda" on v100, "llvm" on a device with no name"#,
        ),
        (
            query("llvm", "my box"),
            Miss::UnnamedOnly,
            "tunedb relabel --source=submitted --unnamed --device='my box'",
        ),
        (
            GetBestRequest {
                toolchain: "2".into(),
                ..query("cuda", "a100")
            },
            Miss::OtherToolchains,
            "other toolchains",
        ),
    ];
    for (request, miss, reason) in cases {
        let answer = server.best(request).await;
        assert!(
            (answer.found, answer.miss()) == (Some(false), miss) && answer.reason.contains(reason),
            "{answer:?}"
        );
        assert!(!answer.choices.is_empty());
    }

    // The command in the reason works when pasted, and the server notices it.
    let reason = server.best(query("llvm", "my box")).await.reason;
    let words = shlex::split(reason.split_once("tunedb ").unwrap().1).unwrap();
    let relabelled = db
        .json(&words.iter().map(String::as_str).collect::<Vec<_>>())
        .exits(0)
        .one();
    assert_eq!(relabelled["relabelled"], 1);
    let at = relabelled["revision"].to_string();
    assert_eq!(
        server
            .best(GetBestRequest {
                at,
                ..query("llvm", "my box")
            })
            .await
            .r#match(),
        Match::Exact
    );
}

#[tokio::test]
async fn a_key_that_two_tuners_have_needs_the_tuner() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let of = |tuner: &str| {
        workload(GEMM).map(|reference| pb::WorkloadRef {
            tuner: tuner.into(),
            ..reference
        })
    };
    let stored = server
        .submit([
            fields(trial(1, 0.2)),
            fields(RecordFields {
                workload: of("yours"),
                ..trial(2, 0.1)
            }),
        ])
        .await;

    let answer = server
        .best(GetBestRequest {
            workload: of(""),
            ..query("", "")
        })
        .await;
    assert_eq!(answer.miss(), Miss::Ambiguous);
    assert!(
        stored
            .results
            .iter()
            .all(|result| answer.reason.contains(&result.record_id[16..])),
        "{}",
        answer.reason
    );
    assert_eq!(
        tile(
            &server
                .best(GetBestRequest {
                    workload: of("Mine"),
                    ..query("", "")
                })
                .await
        ),
        Some(1)
    );
}

#[tokio::test]
async fn toolchains_are_borrowed_only_when_asked_and_never_for_tunableop() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    for (tuner, any, borrowed) in [("mine", Some(2), Some(2)), ("tunableop", None, None)] {
        let workload = workload(GEMM).map(|reference| pb::WorkloadRef {
            tuner: tuner.into(),
            ..reference
        });
        let under = |toolchain: &str, trial| {
            fields(RecordFields {
                workload: workload.clone(),
                toolchain: toolchain.into(),
                ..trial
            })
        };
        server
            .submit([under("1.0", trial(1, 0.2)), under("2.0", trial(2, 0.1))])
            .await;
        let ask = async |toolchain: &str, base| {
            server
                .best(GetBestRequest {
                    workload: workload.clone(),
                    toolchain: toolchain.into(),
                    ..base
                })
                .await
        };

        assert_eq!(tile(&ask("", query("", "")).await), any);
        assert_eq!(tile(&ask("1.0", closest("", "")).await), Some(1));
        assert_eq!(tile(&ask("3.0", query("", "")).await), None);
        let answer = ask("3.0", closest("", "")).await;
        assert_eq!(
            (tile(&answer), answer.other_toolchain),
            (borrowed, borrowed.is_some())
        );
    }
}

#[test]
fn one_lucky_timing_does_not_win_by_median() {
    let db = Db::new();
    db.import(&[&data("awkward/lucky-outlier.log")]);
    let query = [json!({"workload": db.json(&["workloads"]).one()["id"]})];
    let (lowest, median) = (
        &db.best_of(&query, &[])[0],
        &db.best_of(&query, &["--rank", "median"])[0],
    );
    assert_eq!(
        (
            &lowest["record"]["config"]["index"],
            &lowest["measurements"]
        ),
        (&json!(1), &json!(4))
    );
    assert_eq!(
        (
            &median["record"]["config"]["index"],
            &median["measurements"]
        ),
        (&json!(2), &json!(3))
    );
    assert_eq!(median["median_cost"], median["record"]["mean_cost"]);
}

#[tokio::test]
async fn a_bad_query_in_a_batch_costs_only_itself() {
    use pb::best_result::Result::{Answer, Error};
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([fields(trial(1, 0.1))]).await;
    let queries = vec![query("llvm -a=", ""), query("llvm", ""), query("cuda", "")];
    let reply = server
        .records()
        .batch_get_best(pb::BatchGetBestRequest {
            queries,
            at: String::new(),
        })
        .await
        .unwrap()
        .into_inner();
    let results: Vec<_> = reply
        .results
        .into_iter()
        .filter_map(|result| result.result)
        .collect();
    let [Error(error), Answer(hit), Answer(miss)] = &results[..] else {
        panic!("{results:?}")
    };
    assert!(error.starts_with("target: ") && hit.found() && !miss.found());
}
