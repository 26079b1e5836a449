//! What the dashboard's pages say, on both engines. `python/tests/browser` uses them in a real browser.

use crate::{
    support::*,
    v1::{self as pb, RecordFields, fleet_service_client::FleetServiceClient},
};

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
        let page = self.page(path);
        let texts = page
            .split('<')
            .filter(|part| !part.starts_with("option"))
            .filter_map(|part| part.split_once('>'));
        texts
            .flat_map(|(_, text)| text.split_whitespace())
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    fn shows(&self, path: &str, wanted: &[&str], unwanted: &[&str]) {
        let text = self.text(path);
        wanted
            .iter()
            .for_each(|words| assert!(text.contains(words), "{path} lacks {words:?}: {text}"));
        unwanted
            .iter()
            .for_each(|words| assert!(!text.contains(words), "{path} has {words:?}: {text}"));
    }

    /// The text of each page of a list.
    fn pages(&self, path: &str) -> Vec<String> {
        let next = |path: &String| {
            Some(
                self.page(path)
                    .split_once(r#"rel="next" href=""#)?
                    .1
                    .split('"')
                    .next()?
                    .replace("&amp;", "&"),
            )
        };
        std::iter::successors(Some(path.to_owned()), next)
            .map(|path| self.text(&path))
            .collect()
    }

    fn gemm(&self) -> String {
        format!(
            "/workloads/{}",
            self.db.json(&["workloads", "gemm"]).one()["id"]
                .as_str()
                .unwrap()
        )
    }
}

fn on(device: &str, key: &str, tile: u64, cost: f64) -> pb::SubmitItem {
    fields(RecordFields {
        device: device.into(),
        workload: workload(key),
        ..trial(tile, cost)
    })
}

#[tokio::test]
async fn coverage_counts_workloads_that_are_tuned_failed_or_missed() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let (large, fft) = (r#"["gemm", [1, 128]]"#, r#"["FFT_50%", 8]"#);
        let trials = [
            on("a", GEMM, 1, 0.1),
            on("A", GEMM, 2, 0.0),
            on("a", large, 1, 0.2),
            on("b", large, 3, 0.0),
        ];
        site.server
            .submit(trials.into_iter().chain([on("", fft, 1, 0.3)]))
            .await;
        let no_tuner = workload(r#"["gemm", 7]"#).map(|named| pb::WorkloadRef {
            tuner: String::new(),
            ..named
        });
        for request in [
            query("llvm", "c"),
            query("cuda", "c"),
            pb::GetBestRequest {
                workload: no_tuner,
                ..query("", "c")
            },
        ] {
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
        let id = site.db.json(&["workloads", "fft"]).one()["id"]
            .as_str()
            .unwrap()
            .to_owned();
        site.shows(
            &format!("/workloads?q={}", &id[..6]),
            &["FFT_50%"],
            &["gemm"],
        );

        site.db
            .run(&["retract", "--device", "b", "--reason", "broken"])
            .exits(0);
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
        site.server
            .submit(
                early
                    .chain(late)
                    .chain(failures)
                    .chain([on("early", GEMM, 3, 1.01)]),
            )
            .await;

        let early = [
            "Levelled off The 30 trials after trial 4",
            "1.000 s best 2 timings 2.000 s 2.0× slower 1 timing",
            "tile 3 2 4 1 5",
            "needs 96 KiB 2 no usable time 1",
            "2 of 34 trials are within 5% of the best. They agree on these, which could be frozen: tile = 3",
        ];
        site.shows(
            &format!("{}?device=EARLY", site.gemm()),
            &early,
            &["Still improving"],
        );
        site.shows(
            &site.gemm(),
            &[
                "Levelled off",
                "Still improving It came within 2% of its best only at trial 30",
            ],
            &[],
        );
        site.db
            .run(&["retract", "--name", "gemm", "--reason", "broken"])
            .exits(0);
        let id = site.db.json(&["records", "--retracted"]).lines()[0]["workload_id"]
            .as_str()
            .unwrap()
            .to_owned();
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
        site.server
            .submit((start..start + 8000).map(|tile| on("a", GEMM, tile, 1e5 - tile as f64)))
            .await;
    }
    let wanted = [
        "Only the fastest 30,000 of 32,000 records",
        "68001 s best",
        "of the fastest 1,000 trials",
    ];
    site.shows(&site.gemm(), &wanted, &[]);
}

#[tokio::test]
async fn the_latest_improvements_outlast_trials_that_gain_nothing() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        for (tile, device, cost) in [
            (1, "a", 0.5),
            (2, "a", 0.4),
            (3, "b", 0.9),
            (4, "a", 0.7),
            (5, "c", 0.0),
        ] {
            site.server.submit([on(device, GEMM, tile, cost)]).await;
        }
        let listed = "Revision gemm 64 b 900.0 ms first submitted 1970-01-01 3 gemm 64 a 500.0 ms 400.0 ms 25.0% faster";
        site.shows("/fleet", &[listed], &["700.0 ms", "64 c"]);
        site.db
            .run(&["retract", "--device", "b", "--reason", "broken"])
            .exits(0);
        site.shows("/fleet", &["400.0 ms"], &["900.0 ms"]);
    }
}

#[tokio::test]
async fn every_list_pages_without_gaps_and_can_be_searched() {
    for db in Db::on_both_engines().await {
        let site = Site::start(db, &[]).await;
        let keys: Vec<String> = (0..60)
            .map(|number| format!(r#"["op{number:02}x"]"#))
            .collect();
        site.server
            .submit(keys.iter().map(|key| on("a", key, 1, 0.1)))
            .await;
        let mut fleet = FleetServiceClient::new(site.server.channel.clone());
        for (number, key) in keys.iter().enumerate() {
            site.server
                .best(pb::GetBestRequest {
                    workload: workload(key),
                    ..query("llvm", "b")
                })
                .await;
            let worker = pb::RegisterWorkerRequest {
                name: format!("op{number:02}x"),
                ..Default::default()
            };
            fleet.register_worker(worker).await.unwrap();
        }
        site.db
            .run(&[
                "jobs",
                "create",
                "--from-misses",
                "--top",
                "99",
                "--server",
                &site.server.address,
            ])
            .exits(0);
        for path in [
            "/",
            "/workloads",
            "/fleet/workers",
            "/fleet/jobs",
            "/fleet/misses",
        ] {
            let pages = site.pages(&format!("{path}?q=op"));
            let times = |number| pages.concat().matches(&format!("op{number:02}x")).count();
            assert!(
                pages.len() == 2 && (0..60).all(|number| times(number) == 1),
                "{path}: {pages:?}"
            );
            site.shows(
                &format!("{path}?q=P07X"),
                &["op07x"],
                &["op08x", "Next page"],
            );
        }
        site.shows("/fleet/jobs?state=done", &["Nothing matches"], &[]);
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
    plain.shows(&plain.gemm(), &["tunedb best"], &["jobs create"]);
    assert_eq!(get(&plain.url, "/fleet/jobs", "").0, 404);
}

#[tokio::test]
async fn every_page_needs_a_token_once_there_is_one() {
    let db = Db::new();
    let secret = db
        .run(&["token", "create", "--role", "read"])
        .exits(0)
        .stdout;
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
        let statuses =
            ["", &format!("Bearer {}", secret.trim())].map(|header| get(&site.url, path, header).0);
        assert_eq!(statuses, [401, 200], "{path}");
    }
    assert_eq!(get(&site.url, "/workloads/abcd", "").0, 401);
}

#[tokio::test]
async fn an_open_dashboard_on_loopback_answers_only_to_its_own_names() {
    let site = Site::start(Db::new(), &[]).await;
    let statuses = ["LocalHost:8051", "127.0.0.1", "[::1]:80", "other.example"]
        .map(|host| get_as(host, &site.url, "/", "").0);
    assert_eq!(statuses, [200, 200, 200, 403]);
    let secret = site
        .db
        .run(&[
            "token",
            "create",
            "--role",
            "read",
            "--server",
            &site.server.address,
        ])
        .exits(0)
        .stdout;
    assert_eq!(
        get_as(
            "other.example",
            &site.url,
            "/",
            &format!("Bearer {}", secret.trim())
        )
        .0,
        200
    );
}
