//! A database in which release 1 took two spellings for two devices.
//!
//! Revision 1 has `["gemm", 64]` on `NVIDIA H200` (tile 8) and on `NVIDIA_H200` (tile 16, faster),
//! and `["gemm", 128]` on an AMD device. Revision 2 has a Triton cache file. `["gemm", 8]` was
//! missed twice with the space and once with the underscore, and has a job with the space.

use super::*;

const PINNED: [&str; 2] = ["--at", "2"];

/// The upgraded database, and a copy of it on PostgreSQL if there is a server.
async fn upgraded() -> Vec<Db> {
    let databases = Db::on_both_engines().await;
    let file = &databases[0];
    std::fs::copy(data("release-1-names.sqlite"), &file.location).unwrap();
    if let Some(postgres) = databases.get(1) {
        file.run(&["copy", "--to", &postgres.location]).exits(0);
    }
    databases
}

#[tokio::test]
async fn spellings_are_joined_from_the_upgrade_on() {
    for db in upgraded().await {
        let at = |command: &[&str], pin: &[&str], members: &[&str]| {
            rows(&db, &[command, pin].concat(), members)
        };
        assert_eq!(best_tile(&db, 64, "NVIDIA H200", &[]), Some(16));
        assert_eq!(best_tile(&db, 64, "NVIDIA H200", &PINNED), Some(8));

        let spaced = ["records", "--device", "nvidia h200"];
        assert_eq!(
            at(&spaced, &[], &["device"]),
            json!([["NVIDIA H200"], ["NVIDIA_H200"]])
        );
        assert_eq!(at(&spaced, &PINNED, &["device"]), json!([["NVIDIA H200"]]));

        let others = json!([["AMD_Instinct_MI300X"], ["gpu-a"], ["NVIDIA H200"]]);
        assert_eq!(at(&["devices"], &[], &["device"]), others);
        assert_eq!(
            at(&["devices"], &PINNED, &["device"])[3],
            json!(["NVIDIA_H200"])
        );

        let winners = ["export", "--format", "tunedb", "--best", "--tuner", "mine"];
        let exported = |pin: &[&str]| db.run(&[&winners, pin].concat()).exits(0).lines().len();
        assert_eq!((exported(&[]), exported(&PINNED)), (2, 3));
    }
}

#[tokio::test]
async fn release_1_revisions_know_no_vendors_and_no_code() {
    for db in upgraded().await {
        let closest = ["--policy", "closest"];
        assert_eq!(best_tile(&db, 128, "Tesla_T4", &closest), None);
        assert_eq!(
            best_tile(&db, 128, "Tesla_T4", &[closest, PINNED].concat()),
            Some(32)
        );

        let server = db.serve(&[]).await;
        for (at, code_letters) in [("", 52), ("2", 0)] {
            let request = crate::v1::ListRecordsRequest {
                at: at.into(),
                ..Default::default()
            };
            let triton = server.list(request).await.pop().unwrap();
            assert_eq!(triton.code.len(), code_letters, "at {at:?}");
        }
    }
}

#[tokio::test]
async fn release_1_misses_are_added_up_and_find_their_job() {
    for db in upgraded().await {
        let misses = ["misses", "--device", "NVIDIA_H200"];
        assert_eq!(
            rows(&db, &misses, &["device", "count", "job_id"]),
            json!([["NVIDIA H200", 3, 1]])
        );
    }
}
