//! The pages of suites, comparisons, sources and toolchains. None of them counts a miss.

use super::*;

fn layer(size: u32) -> String {
    format!(r#"["layer", {size}]"#)
}

#[tokio::test]
async fn a_suite_is_shown_on_each_device_and_counts_no_miss() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let entry = |size, count| {
            format!(
                r#"{{"tuner": "mine", "workload": {}, "count": {count}}}"#,
                layer(size)
            )
        };
        let file = site
            .db
            .write_new([entry(1, 3), entry(2, 1), entry(3, 1)].join("\n"));
        site.run_remotely(&["suite", "create", "My net/1", "--file", &file]);
        site.shows("/", &["Suite My net/1: 3 of 3 untuned No device has"], &[]);

        let trials = [
            on("big", &layer(1), 1, 0.1),
            on("big", &layer(2), 1, 0.2),
            on("pi", &layer(1), 1, 0.4),
        ];
        site.server.submit(trials).await;
        site.shows("/", &["1 of 3 untuned That is on big"], &[]);
        site.server.submit([on("big", &layer(3), 1, 0.5)]).await;
        site.shows("/", &[], &["untuned"]);

        let suite = site.link("/suites", "My net/1");
        let totals = ["1.000 s", "1.200 s without 2 untuned of 3 workloads"];
        assert_eq!(site.column(&suite, 3), totals);
        let on_big = site.link(&suite, "big");
        assert_eq!(site.column(&on_big, 3), ["50.0%", "30.0%", "20.0%"]);
        site.shows(
            &on_big,
            &["3 tuned 0 untuned 1.000 s in all"],
            &["jobs create"],
        );
        site.shows(
            &site.link(&suite, "with big"),
            &["4.000× +900.0 ms in 3 calls", "2 only before"],
            &[],
        );

        let on_pi = site.link(&suite, "pi");
        assert_eq!(site.column(&on_pi, 2), ["untuned", "untuned", "400.0 ms"]);
        assert_eq!(site.run_remotely(&["misses", "--json"]).lines().len(), 0);
        site.run_offered(&on_pi, "jobs create", &[]).exits(0);
        assert_eq!(
            site.column("/fleet/jobs?sort=workload", 2),
            ["layer 2", "layer 3"]
        );
    }
}

#[tokio::test]
async fn a_comparison_has_its_figures_its_chart_its_rows_and_its_check() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let trials = [
            under("cc 1", 1, &layer(1), 1, 0.1),
            under("cc 1", 1, &layer(2), 1, 0.4),
            under("cc 1", 1, &layer(3), 1, 3.0),
            under("cc 1", 1, &layer(4), 1, 1.0),
            under("-cc 2", 2, &layer(1), 2, 0.2),
            under("-cc 2", 2, &layer(2), 1, 0.2),
            under("-cc 2", 2, &layer(3), 1, 3.125),
        ];
        site.server.submit(trials).await;

        let path = "/compare?axis=toolchain&before=cc+1&after=-cc+2";
        let figures = "1.014× mean ratio of 3 workloads 3.525 s in all, from 3.500 s \
                       1 over 5.0% slower 1 over 5.0% faster 1 with another winner 1 only before";
        site.shows(path, &[figures, "2.00× layer 1", "0.50× layer 2"], &[]);
        let changes = ["slower another winner", "same", "faster", "only before"];
        assert_eq!(site.column(path, 6), changes);
        assert_eq!(site.column(&site.link(path, "Time added"), 0)[0], "layer 3");
        assert_eq!(site.column(&site.link(path, "5.0% faster"), 0), ["layer 2"]);

        let strict = format!("{path}&threshold=1");
        site.shows(&strict, &["2 over 1.0% slower"], &[]);
        let check = site.run_offered(&strict, "compare", &[]).exits(3);
        assert_eq!(check.lines().last().unwrap()["slower"], 2);

        let (status, page) = get(&site.url, "/compare?axis=device&before=a&after=typo", "");
        assert!(status == 404 && page.contains(r#"value="typo""#), "{page}");
    }
}

#[tokio::test]
async fn a_search_finds_sources_and_suites_and_they_lead_to_their_workloads() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let line = |size, toolchain| {
            let record = serde_json::json!({
                "tunedb": 1, "tuner": "mine", "key": ["layer", size], "label": "a",
                "toolchain": toolchain, "config": {"tile": 1}, "costs": [0.1], "timestamp": 1,
            });
            format!("{record}\n")
        };
        let first = site
            .db
            .write("logs/vgg.jsonl", line(1, "cc 1") + &line(2, "cc 1"));
        // Its first entry is a duplicate, which stays the other file's record.
        let second = site
            .db
            .write("logs/ResNet18.jsonl", line(2, "cc 1") + &line(3, "cc 2"));
        for file in [&first, &second] {
            site.run_remotely(&["import", file]);
        }
        site.run_remotely(&["suite", "create", "resnet18-int8", "--source", &second]);

        for path in ["/?q=resnet18", "/workloads?q=resnet18"] {
            let found = [
                "Suites resnet18-int8 2 workloads",
                "Sources logs/ResNet18.jsonl",
            ];
            site.shows(path, &found, &["vgg", "Nothing matches"]);
            assert_eq!(
                site.column(&site.link(path, "ResNet18.jsonl"), 0),
                ["layer 2", "layer 3"]
            );
        }
        site.shows("/?q=resnet50", &["Nothing matches"], &[]);
        assert_eq!(site.column("/sources?q=RESNET", 4), ["1 and 1 shared"]);

        assert_eq!(
            site.column("/toolchains?sort=workloads", 0),
            ["cc 2", "cc 1"]
        );
        assert_eq!(
            site.column(&site.link("/toolchains", "cc 2"), 0),
            ["layer 3"]
        );
    }
}
