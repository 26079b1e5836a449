//! What the dashboard's pages say, on both engines.
//!
//! `python/tests/browser` uses the same pages in a real browser.

use crate::{
    support::*,
    v1::{self as pb, RecordFields, fleet_service_client::FleetServiceClient},
};

/// A server with its database, and the URL of its dashboard.
struct Site {
    db: Db,
    server: Server,
    url: String,
}

impl Site {
    async fn start(db: Db, flags: &[&str]) -> Self {
        let mut server = db.serve(flags).await;
        Self {
            url: http_url(&mut server),
            db,
            server,
        }
    }

    #[track_caller]
    fn page(&self, path: &str) -> String {
        let (status, page) = get(&self.url, path, "");
        assert_eq!(status, 200, "{path}: {page}");
        page
    }

    /// A page without its tags and drop-downs, and with single spaces.
    #[track_caller]
    fn text(&self, path: &str) -> String {
        visible_text(&self.page(path))
    }

    #[track_caller]
    fn shows(&self, path: &str, wanted: &[&str], unwanted: &[&str]) {
        let text = self.text(path);
        for words in wanted {
            assert!(text.contains(words), "{path} lacks {words:?}: {text}");
        }
        for words in unwanted {
            assert!(!text.contains(words), "{path} has {words:?}: {text}");
        }
    }

    /// The text of each page of a list.
    fn pages(&self, path: &str) -> Vec<String> {
        std::iter::successors(Some(path.to_owned()), |path| self.next_page(path))
            .map(|path| self.text(&path))
            .collect()
    }

    fn next_page(&self, path: &str) -> Option<String> {
        let page = self.page(path);
        let (_, from_link) = page.split_once(r#"rel="next" href=""#)?;
        let (link, _) = from_link.split_once('"')?;
        Some(link.replace("&amp;", "&"))
    }

    fn workload_id(&self, name: &str) -> String {
        let workload = self.db.json(&["workloads", name]).one();
        workload["id"].as_str().unwrap().to_owned()
    }

    fn gemm_path(&self) -> String {
        format!("/workloads/{}", self.workload_id("gemm"))
    }

    #[track_caller]
    fn retract(&self, flag: &str, value: &str) {
        let command = ["retract", flag, value, "--reason", "broken"];
        self.db.run(&command).exits(0);
    }

    /// Runs a command against the server, and not on its database.
    #[track_caller]
    fn run_remotely(&self, command: &[&str]) -> Ran {
        let command = [command, &["--server", &self.server.address]].concat();
        self.db.run(&command).exits(0)
    }
}

/// A trial on a device. With a cost of 0 it has failed.
fn on(device: &str, key: &str, tile: u64, cost: f64) -> pb::SubmitItem {
    fields(RecordFields {
        device: device.into(),
        workload: workload(key),
        ..trial(tile, cost)
    })
}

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

#[tokio::test]
async fn a_workload_shows_each_devices_outlook_configs_and_failures() {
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
            "Levelled off The 30 trials after trial 4",
            "1.000 s best 2 timings 2.000 s 2.0× slower 1 timing",
            "tile 3 2 4 1 5",
            "needs 96 KiB 2 no usable time 1",
            "2 of 34 trials are within 5% of the best. \
             They agree on these, which could be frozen: tile = 3",
        ];
        let only_early = format!("{gemm}?device=EARLY");
        site.shows(&only_early, &of_early, &["Still improving"]);
        let of_late = "Still improving It came within 2% of its best only at trial 30";
        site.shows(&gemm, &["Levelled off", of_late], &[]);

        site.retract("--name", "gemm");
        let retracted = site.db.json(&["records", "--retracted"]).lines();
        let id = retracted[0]["workload_id"].as_str().unwrap();
        site.shows(
            &format!("/workloads/{id}"),
            &["all its records are retracted"],
            &["Levelled"],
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
}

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

/// Gives each list a row for each name: an operator, a workload, a miss, a worker and a job.
async fn fill_every_list(site: &Site, names: &[String]) {
    let keys: Vec<String> = names.iter().map(|name| format!(r#"["{name}"]"#)).collect();
    let trials = keys.iter().map(|key| on("a", key, 1, 0.1));
    site.server.submit(trials).await;

    let mut fleet = FleetServiceClient::new(site.server.channel.clone());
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
        let mut fleet = FleetServiceClient::new(site.server.channel.clone());
        let name = names[7].clone();
        fleet
            .stop_worker(pb::StopWorkerRequest { name })
            .await
            .unwrap();
        site.shows("/fleet/workers?q=op07x", &["stopped"], &["silent"]);
    }
}

#[tokio::test]
async fn empty_pages_say_what_to_do_and_bad_requests_what_is_wrong() {
    let site = Site::start(Db::new(), &[]).await;
    let import = format!(
        "tunedb import tuning.log --device my-gpu --server {}",
        site.server.address
    );
    site.shows("/", &[&import], &[]);
    site.shows(
        "/fleet",
        &[
            "python -m tunedb worker",
            "jobs create --from-misses",
            "None yet",
        ],
        &[],
    );
    for (path, status, words) in [
        ("/nowhere", 404, "no such page"),
        ("/workloads/abcd", 404, "none is stored"),
        ("/workloads/xyz", 400, "not a workload id"),
        ("/workloads?page=x", 400, "page: cannot be"),
        ("/fleet/misses?page=1", 400, "page: cannot be"),
        ("/fleet/jobs?state=late", 400, "state: cannot be"),
        ("/fleet/workers?page=%00", 400, "control character"),
        ("/?q=a%00", 400, "control character"),
        (&format!("/?q={}", "a".repeat(300)), 400, "the limit is 256"),
    ] {
        let (found, page) = get(&site.url, path, "");
        assert!(found == status && page.contains(words), "{path}: {page}");
    }

    let plain = Site::start(Db::new(), &["--no-fleet"]).await;
    plain.server.submit([on("a", GEMM, 1, 0.1)]).await;
    plain.shows("/fleet", &["--no-fleet", "100.0 ms"], &["Most frequent"]);
    plain.shows(&plain.gemm_path(), &["tunedb best"], &["jobs create"]);
    assert_eq!(get(&plain.url, "/fleet/jobs", "").0, 404);
}

#[tokio::test]
async fn every_page_needs_a_token_once_there_is_one() {
    let db = Db::new();
    let created = db.run(&["token", "create", "--role", "read"]).exits(0);
    let bearer = format!("Bearer {}", created.stdout.trim());
    let site = Site::start(db, &[]).await;
    for path in [
        "/",
        "/workloads",
        "/fleet",
        "/fleet/workers",
        "/fleet/jobs",
        "/fleet/misses",
        "/style.css",
    ] {
        assert_eq!(get(&site.url, path, "").0, 401, "{path}");
        assert_eq!(get(&site.url, path, &bearer).0, 200, "{path}");
    }
    assert_eq!(get(&site.url, "/workloads/abcd", "").0, 401);
}

#[tokio::test]
async fn an_open_dashboard_on_loopback_answers_only_to_its_own_names() {
    let site = Site::start(Db::new(), &[]).await;
    let status_as = |host, authorization| get_as(host, &site.url, "/", authorization).0;
    for host in ["LocalHost:8051", "127.0.0.1", "[::1]:80"] {
        assert_eq!(status_as(host, ""), 200, "{host}");
    }
    assert_eq!(status_as("other.example", ""), 403);

    let created = site.run_remotely(&["token", "create", "--role", "read"]);
    let bearer = format!("Bearer {}", created.stdout.trim());
    assert_eq!(status_as("other.example", &bearer), 200);
}
