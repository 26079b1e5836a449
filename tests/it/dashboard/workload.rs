//! A workload's pages: its places, its trials, and its neighbours in shape.

use super::*;

#[tokio::test]
async fn a_workload_shows_each_devices_trials_configs_and_failures() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let failure = |tile, text: &str| pb::SubmitItem {
            error_text: text.into(),
            ..on("early", GEMM, tile, 0.0)
        };
        let early = (0..30).map(|tile| on("early", GEMM, tile, 1.0 + tile.abs_diff(3) as f64));
        let late = (0..30).map(|tile| on("late", GEMM, tile, 40.5 - tile as f64));
        let failures = [
            failure(40, "at 0x1f\nneeds 96 KiB"),
            failure(41, "needs 128 KiB"),
            failure(42, ""),
        ];
        let best_again = on("early", GEMM, 3, 1.01);
        let trials = early.chain(late).chain(failures).chain([best_again]);
        site.server.submit(trials).await;

        let gemm = site.gemm_path();
        let of_early = [
            "34 trials of 33 configs. The winner is trial 4.",
            "1.000 s best 2 timings 2.000 s 2.0× slower 1 timing",
            "tile 3 2 4 1 5",
            "needs 96 KiB 2 no usable time 1",
            "2 of 34 trials are within 5% of the best. \
             They agree on these, which could be frozen: tile = 3",
        ];
        let only_early = format!("{gemm}?device=EARLY");
        let of_late = "30 trials of 30 configs. The winner is trial 30.";
        site.shows(&only_early, &of_early, &[of_late]);
        site.shows(&gemm, &[of_early[0], of_late], &[]);
        site.shows(
            &format!("{gemm}?sort=-best"),
            &["Caveats late llvm 30 0 11.50 s 8.7% unconfirmed early"],
            &[],
        );

        site.retract("--name", "gemm");
        let retracted = site.db.json(&["records", "--retracted"]).lines();
        let id = retracted[0]["workload_id"].as_str().unwrap();
        site.shows(
            &format!("/workloads/{id}"),
            &["all its records are retracted"],
            &["The winner"],
        );
    }
}

#[tokio::test]
async fn a_very_long_run_is_drawn_from_its_fastest_trials_and_says_so() {
    let site = Site::start(Db::new(), &[]).await;
    for start in (0..32_000).step_by(8000) {
        let tiles = start..start + 8000;
        let trials = tiles.map(|tile| on("a", GEMM, tile, 1e5 - tile as f64));
        site.server.submit(trials).await;
    }
    let wanted = [
        "Only the fastest 30,000 of 32,000 records",
        "68001 s best",
        "of the fastest 1,000 trials",
    ];
    site.shows(&site.gemm_path(), &wanted, &[]);
    let trials = site.link(&site.gemm_path(), "List 32,000 trials");
    site.shows(&trials, &["Only the fastest 30,000 of 32,000 records"], &[]);
}

#[tokio::test]
async fn toolchains_are_told_apart_in_the_chart_and_in_both_tables() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let trials = [
            under("cc 2", 20, GEMM, 8, 0.030),
            under("cc 2", 21, GEMM, 16, 0.013),
            under("cc 1", 1, GEMM, 8, 0.010),
            under("cc 1", 2, GEMM, 32, 0.0),
        ];
        site.server.submit(trials).await;

        let gemm = site.gemm_path();
        let wanted = [
            "cc 1 cc 2 (winner) 4 1 13.00 ms 130.8% unconfirmed",
            "A pale dot",
        ];
        site.shows(&gemm, &wanted, &["1970-"]);
        let page = site.page(&gemm);
        for drawn in [
            "dots timed c0",
            "dots timed c1 replaced",
            "swatch c0",
            "swatch c1",
        ] {
            assert!(page.contains(drawn), "{drawn}: {page}");
        }
        let by_date = site.link(&gemm, "Draw by date");
        site.shows(
            &by_date,
            &["1970-01-11 1970-01-21 trials from 1970-01-02"],
            &[],
        );

        let trials = site.link(&gemm, "List 4 trials");
        let by_time = site.link(&trials, "Time");
        let times = [
            "10.00 ms",
            "13.00 ms winner",
            "30.00 ms 2.3× slower",
            "failed",
        ];
        assert_eq!(site.column(&by_time, 1), times);
        assert_eq!(site.column(&by_time, 3), ["cc 1", "cc 2", "cc 2", "cc 1"]);
        assert!(site.column(&by_time, 2)[0].ends_with("replaced by newer evidence"));
        // A trial with no time stays last when the order is turned round.
        assert_eq!(
            site.column(&site.link(&by_time, "Time"), 0),
            ["1", "2", "3", "4"]
        );
        assert_eq!(
            site.column(&site.link(&trials, "Measured"), 0),
            ["2", "1", "4", "3"]
        );
    }
}

#[tokio::test]
async fn a_list_says_what_differs_between_the_places_of_one_device() {
    let site = Site::start(Db::new(), &[]).await;
    let in_setting = |target: &str, code: &str, cost| {
        fields(RecordFields {
            device: "a".into(),
            target: target.into(),
            code: code.into(),
            ..trial(1, cost)
        })
    };
    site.server
        .submit([in_setting("llvm -mcpu=znver3", "v1", 0.1)])
        .await;
    site.server
        .submit([in_setting("llvm -mcpu=znver3", "v2", 0.2)])
        .await;
    site.server
        .submit([in_setting("llvm -mcpu=skylake", "v2", 0.3)])
        .await;
    let wanted = [
        "a 200.0 ms -mcpu=znver3 v2",
        "a 300.0 ms -mcpu=skylake v2",
        "a old code -mcpu=znver3 v1",
    ];
    site.shows("/workloads", &wanted, &["llvm"]);
}

#[tokio::test]
async fn time_is_drawn_against_each_dimension_in_which_alone_a_workload_differs() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let product = |m: u32, k: u32, dtype| format!(r#"["mm", [{m}, {k}], [{m}, 8], "{dtype}"]"#);
        let trials = [
            on("a", &product(8, 64, "f16"), 1, 0.008),
            on("a", &product(128, 64, "f16"), 1, 0.128),
            on("a", &product(16, 64, "f16"), 1, 0.016),
            on("b", &product(16, 64, "f16"), 1, 0.5),
            on("a", &product(8, 256, "f16"), 1, 0.256),
            on("a", &product(32, 256, "f16"), 1, 9.0),
            on("a", &product(4, 64, "f32"), 1, 9.0),
            on("a", r#"["other", [2, 64], [2, 8], "f16"]"#, 1, 9.0),
        ];
        site.server.submit(trials).await;

        let shapes = site.link(&site.link("/workloads", "mm"), "Time against shape");
        let dimensions = "[ 8 ,64] [ 8 ,8] f16 3 workloads [8, 64 ] [8,8] f16 2 workloads";
        site.shows(&shapes, &[dimensions], &["9.000 s"]);
        assert_eq!(site.column(&shapes, 0), ["8", "16", "16", "128"]);
        assert_eq!(site.page(&shapes).matches(r#"class="line""#).count(), 2);
        assert_eq!(site.column(&format!("{shapes}?device=b"), 5), ["500.0 ms"]);
        let along_k = site.link(&shapes, "2 workloads");
        assert_eq!(site.column(&along_k, 5), ["8.000 ms", "256.0 ms"]);

        let alone = format!("/workloads/{}/shapes", site.workload_id("other"));
        site.shows(&alone, &["No other workload of its family"], &[]);
    }
}

#[tokio::test]
async fn a_module_is_named_by_all_its_blocks_even_before_it_has_records() {
    let folder = repo("tests/data/meta-schedule");
    let tuned = Site::start(Db::new(), &[]).await;
    tuned.run_remotely(&["import", &text(&folder), "--device", "a"]);
    let named = tuned.column("/workloads?q=pad_temp", 0).remove(0);
    assert!(
        named.starts_with("conv2d_nchw + pad_temp") && named.contains("float32["),
        "{named}"
    );

    let untuned = Site::start(Db::new(), &[]).await;
    let modules = std::fs::read_to_string(folder.join("database_workload.json")).unwrap();
    let stored = tuned.db.json(&["workloads"]).lines().remove(0);
    for module in modules.lines() {
        let workload = pb::WorkloadRef {
            by: Some(pb::workload_ref::By::KeyJson(
                json_lines(module)[0][0].to_string(),
            )),
            tuner: "meta_schedule".into(),
            variant: stored["variant"].as_str().map(Into::into),
        };
        let lookup = pb::GetBestRequest {
            workload: Some(workload.clone()),
            ..query("llvm", "a")
        };
        untuned.server.best(lookup).await;
        let offer = pb::OfferModuleRequest {
            workload: Some(workload),
            module: module.into(),
        };
        untuned.fleet().offer_module(offer).await.unwrap();
    }
    let missed = untuned.column("/fleet/misses", 1);
    assert!(missed.contains(&named), "{named} is not among {missed:?}");
}

#[tokio::test]
async fn workloads_whose_tensors_leave_out_their_layout_are_not_drawn_as_one() {
    let site = Site::start(Db::new(), &[]).await;
    let key = |batch, layout| {
        format!("8-1-4-4-1x1x1-8-1-4-4-{batch}-0x0x0-1x1x1-1x1x1-0-{layout}-BF16-F")
    };
    let keys = [
        key(2, "NCDHW"),
        key(16, "NCDHW"),
        key(32, "NDHWC-NDHWC-NDHWC"),
    ];
    let trial = |key: &String| {
        let mut workload = workload(&format!("{key:?}")).unwrap();
        workload.tuner = "miopen".into();
        fields(RecordFields {
            workload: Some(workload),
            ..trial(1, 0.1)
        })
    };
    site.server.submit(keys.iter().map(trial)).await;
    site.shows("/workloads", &[&keys[0], &keys[2]], &[]);
    let shapes = site.link(&site.link("/workloads", "conv3d"), "Time against shape");
    assert_eq!(site.column(&shapes, 0), ["2", "16"]);
}

#[tokio::test]
async fn its_commands_name_the_code_and_the_lack_of_a_device() {
    let db = Db::new();
    let record = serde_json::json!({
        "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "target": "llvm", "code": "abc",
        "config": {"tile": 8}, "costs": [0.1],
    });
    db.import(&[&db.write_new(record.to_string())]);
    let id = db.json(&["workloads"]).one()["id"].take();
    let page = format!("/workloads/{}", id.as_str().unwrap());
    let site = Site::start(db, &[]).await;

    for command in ["jobs create", "jobs confirm"] {
        let job = site.run_offered(&page, command, &[]).exits(0).one();
        assert_eq!(job["code"], "abc", "{command}");
    }
}
