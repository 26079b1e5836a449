//! Empty pages, bad requests, and who may read what.

use super::*;

#[tokio::test]
async fn empty_pages_say_what_to_do_and_bad_requests_what_is_wrong() {
    let site = Site::start(Db::new(), &[]).await;
    let import = format!(
        "tunedb import tuning.log --device my-gpu --server {}",
        site.server.address
    );
    for path in ["/", "/workloads", "/winners", "/sources", "/toolchains"] {
        site.shows(path, &[&import], &["Needs attention"]);
    }
    site.shows("/suites", &["tunedb suite create"], &[]);
    site.shows("/snapshots", &["tunedb snapshot create"], &[]);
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
        ("/workloads?sort=best", 400, "sort: cannot be"),
        ("/workloads?sort=tuner&page=-1", 400, "page: cannot be"),
        ("/workloads?source=%00", 400, "control character"),
        ("/toolchains?toolchain=%00", 400, "control character"),
        ("/winners?caveat=lucky", 400, "caveat: cannot be"),
        ("/log?page=1.%00.x", 400, "control character"),
        ("/log?page=x", 400, "page: cannot be"),
        ("/suite", 400, "name: is required"),
        ("/suite?name=net", 404, "net"),
        ("/compare?axis=day", 400, "axis: cannot be"),
        ("/compare?before=1&after=9", 400, "does not exist yet"),
        (
            "/compare?before=a&after=b&threshold=NaN",
            400,
            "threshold: cannot be",
        ),
        ("/fleet?refresh=1", 400, "refresh: cannot be"),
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
    plain.shows(&plain.gemm_path(), &["tunedb best"], &["tunedb jobs"]);
    plain.shows("/", &["Needs attention Nothing does."], &[]);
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
        "/winners",
        "/suites",
        "/compare",
        "/sources",
        "/toolchains",
        "/snapshots",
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
async fn the_log_needs_the_role_that_its_call_needs() {
    let db = Db::new();
    let [admin, write] = ["admin", "write"].map(|role| {
        let created = db.run(&["token", "create", "--role", role]).exits(0);
        format!("Bearer {}", created.stdout.trim())
    });
    let site = Site::start(db, &[]).await;
    assert_eq!(get(&site.url, "/log", "").0, 401);
    let (status, page) = get(&site.url, "/log", &write);
    assert!(status == 401 && page.contains("the role admin"), "{page}");
    assert_eq!(get(&site.url, "/log", &admin).0, 200);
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
