//! The coverage table and the lists: searching, sorting and paging.

use super::*;

#[tokio::test]
async fn a_search_ignores_the_case_of_letters_outside_ascii() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let trial = on("Übungsrechner", r#"["Faltung", "Größe_Ω"]"#, 1, 0.1);
        site.server.submit([trial]).await;

        // These are Übungs, übungs and GRÖßE_ω.
        for word in ["%C3%9Cbungs", "%C3%BCbungs", "GR%C3%96%C3%9FE_%CF%89"] {
            site.shows(&format!("/workloads?q={word}"), &["Faltung"], &[]);
        }
        site.shows("/workloads?q=%C3%96bungs", &[], &["Faltung"]);
    }
}

#[tokio::test]
async fn coverage_counts_workloads_that_are_tuned_failed_or_missed() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let large = r#"["gemm", [1, 128]]"#;
        let fft = r#"["FFT_50%", 8]"#;
        let trials = [
            on("a", GEMM, 1, 0.1),
            on("A", GEMM, 2, 0.0),
            on("a", large, 1, 0.2),
            on("b", large, 3, 0.0),
            on("", fft, 1, 0.3),
        ];
        site.server.submit(trials).await;
        let mut no_tuner = workload(r#"["gemm", 7]"#).unwrap();
        no_tuner.tuner.clear();
        let lookup_with_no_tuner = pb::GetBestRequest {
            workload: Some(no_tuner),
            ..query("", "c")
        };
        for request in [query("llvm", "c"), query("cuda", "c"), lookup_with_no_tuner] {
            assert!(!site.server.best(request).await.found());
        }

        site.shows(
            "/",
            &[
                "5 records at revision 1",
                "Operator a b c no device gemm 2 ✕ 1 ? 2 FFT_50% 1",
            ],
            &[],
        );
        site.shows("/?q=1,+128", &["Operator a b gemm 1 ✕ 1"], &["FFT"]);
        site.shows("/?device=unknown", &["FFT_50% 1"], &["gemm"]);
        site.shows("/workloads?q=fft_50%25", &["FFT_50%"], &["gemm"]);
        site.shows("/workloads?q=g_mm", &["Nothing matches"], &[]);
        site.shows(
            "/workloads?state=failed",
            &["[1,128] mine 2 1 a 200.0 ms b only failed"],
            &["gemm 64"],
        );
        site.shows(
            "/fleet/misses?tuner=mine&operator=gemm&device=C",
            &["gemm 7", "gemm 64"],
            &[],
        );
        let by_id_prefix = format!("/workloads?q={}", &site.workload_id("fft")[..6]);
        site.shows(&by_id_prefix, &["FFT_50%"], &["gemm"]);

        site.retract("--device", "b");
        site.shows("/", &["gemm 2 ? 2"], &["✕ 1"]);
    }
}

/// Gives each list a row for each name: an operator, a workload, a miss, a worker and a job.
async fn fill_every_list(site: &Site, names: &[String]) {
    let keys: Vec<String> = names.iter().map(|name| format!(r#"["{name}"]"#)).collect();
    let trials = keys.iter().map(|key| on("a", key, 1, 0.1));
    site.server.submit(trials).await;

    let mut fleet = site.fleet();
    for (name, key) in names.iter().zip(&keys) {
        let on_other_device = pb::GetBestRequest {
            workload: workload(key),
            ..query("llvm", "b")
        };
        site.server.best(on_other_device).await;
        let worker = pb::RegisterWorkerRequest {
            name: name.clone(),
            ..Default::default()
        };
        fleet.register_worker(worker).await.unwrap();
    }
    site.run_remotely(&["jobs", "create", "--from-misses", "--top", "99"]);
}

#[tokio::test]
async fn every_list_pages_without_gaps_and_can_be_searched() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let names: Vec<String> = (0..60).map(|number| format!("op{number:02}x")).collect();
        fill_every_list(&site, &names).await;

        for path in [
            "/",
            "/workloads",
            "/winners",
            "/fleet/workers",
            "/fleet/jobs",
            "/fleet/misses",
        ] {
            let pages = site.pages(&format!("{path}?q=op"));
            assert_eq!(pages.len(), 2, "{path}: {pages:?}");
            let text = pages.concat();
            for name in &names {
                assert_eq!(text.matches(name).count(), 1, "{name} in {path}: {text}");
            }
            let search = format!("{path}?q=P07X");
            site.shows(&search, &["op07x"], &["op08x", "Next page"]);
        }
        site.shows("/fleet/jobs?state=done", &["Nothing matches"], &[]);

        site.shows(
            "/fleet/jobs",
            &["no live worker for mine has the device b"],
            &[],
        );
        let mut fleet = site.fleet();
        let name = names[7].clone();
        fleet
            .stop_worker(pb::StopWorkerRequest { name })
            .await
            .unwrap();
        site.shows("/fleet/workers?q=op07x", &["stopped"], &["silent"]);
    }
}

#[tokio::test]
async fn a_column_sorts_the_whole_list_either_way() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        // They are stored in neither order, and fill more than a page.
        let names: Vec<String> = (0..60)
            .map(|step| format!("op{:02}x", step * 7 % 60))
            .collect();
        fill_every_list(&site, &names).await;
        let mut sorted = names.clone();
        sorted.sort();

        for (path, title, position) in [
            ("/workloads", "Workload", 0),
            ("/winners", "Workload", 0),
            ("/fleet/workers", "Worker", 0),
            ("/fleet/jobs", "Workload", 2),
            ("/fleet/misses", "Workload", 1),
        ] {
            let upward = site.link(path, title);
            assert_eq!(site.column(&upward, position), sorted, "{upward}");
            let mut downward = site.column(&site.link(&upward, title), position);
            downward.reverse();
            assert_eq!(downward, sorted, "{path}");
        }

        let last = r#"["op53x"]"#;
        let more = [
            on("a", last, 2, 0.05),
            on("a", last, 3, 0.0),
            on("c", r#"["op07x"]"#, 4, 0.0),
        ];
        site.server.submit(more).await;
        for (path, first) in [
            ("/workloads?sort=-records", "op53x"),
            ("/workloads?sort=-failed&device=c", "op07x"),
            ("/workloads?sort=-failed&device=a", "op53x"),
            ("/winners?sort=best", "op53x"),
            ("/winners?sort=-margin", "op53x"),
        ] {
            assert_eq!(site.column(path, 0)[0], first, "{path}");
        }
    }
}

#[tokio::test]
async fn a_list_that_is_too_long_to_sort_says_so() {
    let site = Site::start(Db::new(), &[]).await;
    let keys: Vec<String> = (0..2001).map(|size| format!(r#"["op", {size}]"#)).collect();
    site.server
        .submit(keys.iter().map(|key| on("a", key, 1, 0.1)))
        .await;
    let note = "Only the 2,000 workloads that changed last are sorted";
    site.shows("/winners?sort=workload", &[note, "Caveats op 1 a"], &[]);
    site.shows("/winners?sort=workload&q=199", &["op 199 a"], &[note]);

    let lookup = |key: &String| pb::GetBestRequest {
        workload: workload(key),
        ..query("llvm", "b")
    };
    for key in &keys[..1001] {
        site.server.best(lookup(key)).await;
    }
    let note = "Only the 1,000 most frequent misses are sorted";
    site.shows("/fleet/misses?sort=workload", &[note], &[]);
    site.shows("/fleet/misses", &[], &[note]);
}

#[tokio::test]
async fn snapshots_and_the_log_lead_to_what_changed() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        for tile in 1..=55 {
            site.submit_from("night", [on("a", GEMM, tile, 1.0 / tile as f64)])
                .await;
            if [1, 2].contains(&tile) {
                site.run_remotely(&["snapshot", "create", &format!("v{tile}")]);
            }
        }
        site.run_remotely(&[
            "retract",
            "--device",
            "a",
            "--reason",
            "the fan had stopped",
        ]);

        assert_eq!(site.column("/snapshots", 0), ["v2", "v1"]);
        site.shows(
            &site.link("/snapshots", "v1"),
            &["1.000 s 500.0 ms 0.500×"],
            &[],
        );

        let revisions: Vec<String> = (1..=56).rev().map(|number| format!("{number}")).collect();
        assert_eq!(site.column("/log", 0), revisions);
        site.shows("/log", &["added 1 record from night"], &[]);
        let changes = site.column("/log?action=retract", 4);
        assert_eq!(changes, ["retracted 55 records: the fan had stopped"]);
    }
}
