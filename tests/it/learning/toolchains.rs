//! A TunableOp solution is an index into a library, so each toolchain is a place of its own.

use super::*;

/// One shape on one device. The newer library's winner takes four times as long as the older's.
fn one_shape_under_two_libraries() -> Db {
    let db = Db::new();
    for (version, solution, millis) in [("4.2", "Gemm_9", 0.01), ("5.0", "Gemm_7", 0.04)] {
        let rows = format!(
            "Validator,GCN_ARCH_NAME,gfx942\n\
             Validator,ROCBLAS_VERSION,{version}\n\
             GemmTunableOp_Half_TN,tn_8_8_8,{solution},{millis}\n"
        );
        db.import(&[&db.write(&format!("{version}.csv"), rows)]);
    }
    db
}

#[test]
fn each_toolchain_is_a_group_of_a_dataset() {
    let db = one_shape_under_two_libraries();

    let report = db.json(&["dataset", "-o", "rows.csv"]).exits(0).one();

    assert_eq!(report["groups"], 2);
    let csv = std::fs::read_to_string(db.path("rows.csv")).unwrap();
    // The columns are the label, weight, group and index, then one for each solution.
    let rows: Vec<&str> = csv.lines().skip(1).collect();
    assert_eq!(rows, ["1,1,0,0,1,0", "1,1,1,1,0,1"]);
}

#[test]
fn a_profile_watches_the_winner_of_each_toolchain() {
    let db = one_shape_under_two_libraries();

    let profile = db.json(&["profile"]).exits(0).one();

    assert_eq!(profile["watched"], 2);
    assert_eq!(profile["knobs"][0]["state"], "generic");
}

#[tokio::test]
async fn other_tuners_compare_times_across_toolchains() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let under = |toolchain: &str, tile, cost| pb::RecordFields {
        toolchain: toolchain.into(),
        ..trial_on("box", tile, cost)
    };
    let trials = [under("old", 1, 1.0), under("new", 2, 4.0)];
    server.submit(trials.map(fields)).await;

    let report = db.json(&["dataset", "-o", "rows.csv"]).exits(0).one();
    let profile = db.json(&["profile"]).exits(0).one();

    assert_eq!(report["groups"], 1);
    assert_eq!(profile["watched"], 1);
}
