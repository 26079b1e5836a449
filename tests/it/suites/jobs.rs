//! `jobs create --suite`.

use super::*;

fn queue(db: &Db, flags: &[&str]) -> Ran {
    db.json(&[&["jobs", "create", "--suite", "net"], flags].concat())
}

#[tokio::test]
async fn it_queues_what_is_untuned_on_the_device_once() {
    for db in Db::on_both_engines().await {
        partly_tuned(&db);

        let first = queue(&db, &["--device", "a", "--trials", "5"]).exits(0);
        let jobs = first.lines();
        // Size 5 has no record anywhere.
        assert_eq!(column(&jobs, "workload"), json!([["gemm", 4], ["gemm", 5]]));
        assert_eq!(column(&jobs, "device"), json!(["a", "a"]));
        assert_eq!(column(&jobs, "trials"), json!([5, 5]));
        assert_says(&first, "2 new jobs; 3 tuned already, 0 queued");

        let again = queue(&db, &["--device", "a"]).exits(0);
        assert_says(&again, "0 new jobs; 3 tuned already, 2 queued");
        assert_eq!(queue(&db, &["--device", "new"]).lines().len(), 5);
        assert_eq!(db.json(&["misses"]).stdout, "");
    }
}

#[test]
fn a_suite_of_many_pages_is_queued_whole() {
    let db = Db::new();
    let entries = (1..=300).map(|size| entry(size, 1)).collect_vec();
    create(&db, "net", &entries);
    let jobs = queue(&db, &["--device", "a"]).exits(0).lines();
    assert_eq!(column(&jobs, "workload"), column(&entries, "workload"));
}

#[test]
fn a_job_gets_the_entrys_target_and_code_unless_others_are_given() {
    let db = Db::new();
    let mut listed = entry(1, 1);
    (listed["target"], listed["code"]) = (json!("llvm -mcpu=znver3"), json!("v1"));
    create(&db, "net", &[listed]);

    let own = queue(&db, &["--device", "a"]);
    assert_says(&own, "give --target");
    assert_eq!(own.one()["target"], "llvm -mcpu=znver3");
    assert_eq!(own.one()["code"], "v1");
    let given = queue(&db, &["--device", "b", "--target", "cuda", "--code", "v2"]).one();
    assert_eq!([&given["target"], &given["code"]], ["cuda", "v2"]);
}

#[test]
fn a_workload_that_no_worker_could_tune_is_named_and_holds_up_no_other() {
    let db = Db::new();
    db.import(&[&data("meta-schedule"), "--device", "old"]);
    let mut entries = db.json(&["workloads"]).lines();
    entries.push(json!({"key": "12345", "tuner": "meta_schedule", "name": "lost"}));
    entries.push(json!({"workload": ["nobodys", 1]}));
    create(&db, "net", &entries);

    let ran = queue(&db, &["--device", "new"]).exits(3);
    assert_says(&ran, "lost: workload: the server lacks its module");
    assert_says(&ran, "nobodys: the suite names no tuner");
    // One of the three stored workloads has two targets. The others get their only one.
    assert_says(&ran, "C: target: is required");
    let jobs = ran.lines();
    assert_eq!(jobs.len(), 2);
    assert!(jobs.iter().all(|job| job["target"] != ""));

    let ambiguous = queue(&db, &["--device", "old"]).exits(3);
    assert_says(&ambiguous, "0 new jobs; 2 tuned already");
    let shown = db.run(&["suite", "show", "net", "--device", "old"]);
    assert_says(&shown, "an ambiguous workload counts as untuned");
}

#[test]
fn only_new_jobs_count_against_the_limit_on_open_ones() {
    let db = Db::new();
    let entries = (1..=10_000).map(|size| entry(size, 1)).collect_vec();
    create(&db, "net", &entries);
    let first = queue(&db, &["--device", "a"]).exits(0);
    assert_eq!(first.lines().len(), 10_000);

    let again = queue(&db, &["--device", "a"]).exits(0);
    assert_eq!(again.stdout, "");

    let too_many = queue(&db, &["--device", "b"]).exits(1);
    assert_says(&too_many, "at most 10000 jobs may be queued or running");
}
