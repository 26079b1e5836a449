//! Lists of untuned shapes become misses, and misses become such lists.

use serde_json::json;

use super::*;
use crate::support::*;

const LIST: &str = "a8w8_blockscale_untuned_gemm.csv";
const DEVICE: [&str; 2] = ["--device", "gfx942_304"];
const MOST_MISSES: usize = 10_000;

fn listed(report: &Value) -> [u64; 2] {
    ["misses", "already_tuned"].map(|name| report[name].as_u64().unwrap())
}

fn misses(db: &Db) -> Vec<Value> {
    db.json(&["misses"]).exits(0).lines()
}

fn export(db: &Db, format: &str, flags: &[&str]) -> Ran {
    db.run(&[&["misses", "export", "--format", format], flags].concat())
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

fn long_list(db: &Db, n: usize, shapes: usize) -> String {
    let rows: String = (1..=shapes).map(|m| format!("{m},{n},64\n")).collect();
    db.write(&format!("{n}/{LIST}"), format!("M,N,K\n{rows}"))
}

#[tokio::test]
async fn a_shape_is_a_miss_until_it_is_tuned_however_often_it_is_listed() {
    for db in Db::on_both_engines().await {
        let list = data(&format!("aiter/{LIST}"));
        let import = [&["import", &list], &DEVICE[..]].concat();
        db.import(&[&data("aiter/a8w8_blockscale_tuned_gemm.csv")]);

        assert_eq!(listed(&db.import(&[&list, "--dry-run"])), [2, 1]);
        assert_eq!(misses(&db).len(), 0);
        assert_eq!(listed(&db.import(&import[1..])), [2, 1]);
        assert!(
            db.run(&import)
                .exits(0)
                .stdout
                .contains("misses 2, already tuned 1")
        );
        assert_eq!(column(&misses(&db), "count"), [1, 1]);

        // A lookup adds to the same miss, which then comes first.
        let key = json!(["a8w8_blockscale_tuned_gemm", {"K": 2048, "M": 512, "N": 640}]);
        db.best_of(
            &[json!({"workload": key, "tuner": "aiter", "device": DEVICE[1]})],
            &[],
        );
        db.import(&import[1..]);
        assert_eq!(column(&misses(&db), "count"), [2, 1]);
        export(&db, "aiter", &["-o", "todo/"]).exits(0);
        assert_eq!(
            read(db.path("todo").join(LIST)),
            "M,N,K\n512,640,2048\n32,640,2048\n"
        );
        assert_eq!(
            export(&db, "aiter", &["--top", "1"]).stdout,
            "M,N,K\n512,640,2048\n"
        );

        let tuned = "cu_num,M,N,K,kernelId,us\n304,512,640,2048,1,2.5\n304,32,640,2048,1,1.5\n";
        db.import(&[&db.write("a8w8_blockscale_tuned_gemm.csv", tuned)]);
        assert_eq!(listed(&db.import(&import[1..])), [0, 4]);
        export(&db, "aiter", &["-o", "later.csv"]).exits(3);
        assert!(!db.path("later.csv").exists());
    }
}

#[test]
fn a_list_is_for_its_own_rows_device_the_given_one_or_none() {
    let db = Db::new();
    db.import(&[
        &db.write(LIST, "cu_num,M,N,K\n80,1,8,8\n,2,8,8\n"),
        "--device",
        "box",
    ]);
    db.import(&[&db.write("bf16_untuned_batched_gemm.csv", "B,M,N,K\n4,3,8,8\n")]);

    for (device, list) in [
        ("gfx942_80", "M,N,K\n1,8,8\n"),
        ("box", "M,N,K\n2,8,8\n"),
        ("unknown", "B,M,N,K\n4,3,8,8\n"),
    ] {
        assert_eq!(
            export(&db, "aiter", &["--device", device]).exits(0).stdout,
            list
        );
    }
    assert!(
        export(&db, "aiter", &["-o", "one.csv"])
            .exits(1)
            .stderr
            .contains("several lists")
    );
    let report = db
        .json(&["misses", "export", "--format", "aiter", "-o", "all/"])
        .exits(0)
        .one();
    assert_eq!(report["files"].as_array().unwrap().len(), 2);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("2 devices")
    );
}

#[test]
fn pytorchs_list_goes_in_and_out_and_a_key_that_it_cannot_hold_is_left_out() {
    let db = Db::new();
    let results = "Validator,PT_VERSION,2.8.0\nValidator,GCN_ARCH_NAME,gfx942\n\
                   GemmTunableOp_Half_TN,tn_8_8_8,Default,0.5\n";
    db.import(&[&db.write("results.csv", results)]);
    let wanted = "GemmTunableOp_Half_TN,tn_16_8_8\nGemmTunableOp_float_NN,nn_4_4_4_ld_4_4_4\n";
    let list = db.write(
        "list.csv",
        format!("GemmTunableOp_Half_TN,tn_8_8_8\n{wanted}"),
    );
    assert_eq!(listed(&db.import(&[&list, "--device", "gfx942"])), [2, 1]);

    let odd = [
        json!(["GemmTunableOp_Half_TN", "a\nb"]),
        json!(["gemm", "8"]),
        json!(8),
    ];
    db.best_of(
        &odd.map(|key| json!({"workload": key, "tuner": "tunableop"})),
        &[],
    );
    let ran = export(&db, "tunableop", &["-o", "todo/"]).exits(0);
    assert!(
        ran.stderr.contains("3 of the misses are left out"),
        "{}",
        ran.stderr
    );
    let written = read(db.path("todo/tunableop_untuned0.csv"));
    assert_eq!(sorted_lines(&written), sorted_lines(wanted));

    // A solution's number belongs to one build, so under another all three are untuned.
    let rebuilt = [
        &list,
        "--device",
        "gfx942",
        "--toolchain",
        "PT_VERSION=2.9.0",
    ];
    assert_eq!(listed(&db.import(&rebuilt)), [3, 0]);
}

#[test]
fn a_list_is_kept_whole_up_to_the_limit_also_in_a_full_table() {
    let db = Db::new();
    let too_long = long_list(&db, 8, MOST_MISSES + 1);
    let report = db.json(&["import", &too_long]).exits(3).one();
    assert_eq!(report["misses"], MOST_MISSES);
    assert_problems(&report, &[(MOST_MISSES as u64 + 2, "at most 10000 misses")]);

    let later = long_list(&db, 16, 6000);
    let report = db.import(&[&later]);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("6000 other misses")
    );

    let written = export(&db, "aiter", &[]).exits(0).stdout;
    assert_eq!(written.matches(",16,64\n").count(), 6000);

    // A sweep of lookups then takes only the tenth that is kept for the latest misses.
    let lookup = |size| json!({"workload": ["swept", size], "tuner": "mine"});
    db.best_of(&Vec::from_iter((0..3000).map(lookup)), &[]);
    let written = export(&db, "aiter", &[]).exits(0).stdout;
    assert!(written.lines().count() > MOST_MISSES * 89 / 100);
}

#[tokio::test]
async fn a_server_with_no_fleet_says_that_it_skips_a_list() {
    let db = Db::new();
    let server = db.serve(&["--no-fleet"]).await;
    let list = data(&format!("aiter/{LIST}"));
    let report = db
        .json(&["import", &list, "--server", &server.address])
        .one();
    assert_eq!(listed(&report), [0, 0]);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .contains("counts no misses")
    );
}
