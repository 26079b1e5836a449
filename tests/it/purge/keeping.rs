//! What a purge for age leaves: each place's best, and the evidence against worse configs.

use super::*;

const OLD: [&str; 2] = ["--older-than", "1d"];

fn purge_but_top(db: &Db, count: &str) -> Value {
    purge(db, &[OLD[0], OLD[1], "--keep-top", count])
}

#[tokio::test]
async fn each_place_keeps_its_best_configs_that_can_win() {
    for db in Db::on_both_engines().await {
        let under = |toolchain: &str, timestamp: f64, line| {
            with(
                line,
                json!({"toolchain": toolchain, "timestamp": timestamp}),
            )
        };
        let elsewhere = |tile, cost| with(timed(tile, cost), json!({"label": "other"}));
        let lines = [
            // These three are the fastest, but banned, failing, and slow under the later toolchain.
            timed(1, 0.01),
            timed(2, 0.02),
            failed(2, 200.0),
            failed(2, 300.0),
            under("cc 1", 100.0, timed(3, 0.03)),
            under("cc 2", 200.0, timed(3, 0.9)),
            timed(4, 0.4),
            timed(5, 0.5),
            timed(6, 0.6),
            elsewhere(7, 7.0),
        ];
        import(&db, "log", lines);
        let ban = ["ban", "--workload", GEMM, "--config", r#"{"tile": 1}"#];
        db.run(&[&ban[..], &["--reason", "wrong"]].concat())
            .exits(0);

        let report = purge_but_top(&db, "2");

        assert_eq!([&report["purged"], &report["kept_as_best"]], [7, 3]);
        assert_eq!(tiles(&db, &[]), [4, 5, 7]);
    }
}

#[test]
fn the_winner_of_every_rank_stays_with_all_its_timings() {
    let db = Db::new();
    let timings = |tile, costs: [f64; 3]| costs.map(|cost| timed(tile, cost));
    import(&db, "holder", timings(1, [1.0, 1.001, 1.002]));
    import(&db, "near tie", timings(2, [0.99, 0.991, 0.992]));
    import(&db, "lucky", timings(3, [0.1, 5.0, 6.0]));
    import(&db, "slow", timings(4, [2.0, 2.1, 2.2]));
    let winners = || ["stable", "median", "lowest"].map(|rank| winner(&db, &["--rank", rank]));
    assert_eq!(winners(), [Some(1), Some(2), Some(3)]);

    assert_eq!(purge_but_top(&db, "1")["purged"], 3);

    assert_eq!(winners(), [Some(1), Some(2), Some(3)]);
}

/// In each case a snapshot keeps the first lines, and the later ones are what puts them out.
#[test]
fn what_stays_does_not_win_again() {
    let coded = |code: &str, line| with(line, json!({"code": code}));
    let later = |line| with(line, json!({"toolchain": "cc 2", "timestamp": 200.0}));
    let cases = [
        ("failures", vec![failed(1, 200.0), failed(1, 300.0)], 2),
        ("a later toolchain", vec![later(timed(1, 0.9))], 2),
        ("later code", vec![coded("v2", timed(3, 0.9))], 3),
    ];
    for (evidence, lines, wanted) in cases {
        let db = Db::new();
        import(&db, "first", [timed(1, 0.1), timed(2, 0.2)]);
        db.run(&["snapshot", "create", "first"]).exits(0);
        let needed = lines.len();
        import(&db, "later", [timed(9, 9.0)].into_iter().chain(lines));

        let report = purge(&db, &OLD);

        assert_eq!(report["purged"], 1, "{evidence}");
        assert_eq!(report["kept_for_snapshots"], 2, "{evidence}");
        assert_eq!(report["kept_as_evidence"], needed, "{evidence}");
        assert_eq!(winner(&db, &[]), Some(wanted), "{evidence}");
    }
}

#[test]
fn a_replaced_choice_does_not_outlive_the_one_that_replaced_it() {
    let db = Db::new();
    import(&db, "first", [untimed(1)]);
    import(&db, "second", [untimed(2)]);
    import(&db, "first", [untimed(1)]);

    let report = purge(&db, &["--older-than", "0s", "--source", "first"]);

    assert_eq!([&report["purged"], &report["kept_as_evidence"]], [0, 1]);
    assert_eq!(winner(&db, &[]), Some(1));
}

#[test]
fn a_device_does_not_forget_that_a_borrowed_config_fails_on_it() {
    let db = Db::new();
    let lent = |tile, cost| with(timed(tile, cost), json!({"label": "lender"}));
    let failures = [failed(1, 200.0), failed(1, 300.0), failed(9, 200.0)];
    import(&db, "own", failures);
    import(&db, "lent", [lent(1, 0.1), lent(2, 0.2)]);

    assert_eq!(purge_but_top(&db, "2")["purged"], 1);

    assert_eq!(winner(&db, &["--policy", "closest"]), Some(2));
}
