//! Policy `closest` borrows only within a vendor.

use super::*;

const CLOSEST: &[&str] = &["--policy", "closest"];

#[tokio::test]
async fn a_device_borrows_from_its_own_vendor_or_from_none_that_is_known() {
    for db in Db::on_both_engines().await {
        let amd = |size| (size, "AMD_Instinct_MI300X", 1, 0.1);
        let nvidia = |size| (size, "NVIDIA_L40S", 2, 0.2);
        let unknown = |size| (size, "Test rig", 3, 0.3);
        store(&db, &[amd(1), amd(2), nvidia(2)]);
        store(&db, &[unknown(3), amd(3), nvidia(3), amd(4), unknown(4)]);

        // The tile that the device borrows for each of the four sizes.
        let cases = [
            ("Tesla_T4", [None, Some(2), Some(2), Some(3)]),
            ("gfx942", [Some(1), Some(1), Some(1), Some(1)]),
            ("Ascend910B", [None, None, Some(3), Some(3)]),
            ("Test bench", [Some(1), None, Some(3), Some(3)]),
        ];
        for (device, wanted) in cases {
            let tiles = [1, 2, 3, 4].map(|size| best_tile(&db, size, device, CLOSEST));
            assert_eq!(tiles, wanted, "{device}");
        }
        let missed = best(&db, 1, "Tesla_T4", CLOSEST);
        assert_eq!(missed["miss"], "other_devices");
        assert!(missed["reason"].to_string().contains("vendor"), "{missed}");
    }
}

#[tokio::test]
async fn an_alias_tells_a_vendor_also_to_a_cached_answer() {
    for db in Db::on_both_engines().await {
        store(&db, &[(64, "MI300X", 1, 0.1), (64, "H100", 2, 0.2)]);
        let server = db.serve(&[]).await;
        let on_server = ["--server", &server.address];
        let closest = [&on_server, CLOSEST].concat();
        assert_eq!(best_tile(&db, 64, "rig-7", &closest), None);

        let alias = ["devices", "alias", "rig-7", "Tesla T4"];
        db.run(&[&alias[..], &on_server].concat()).exits(0);

        assert_eq!(best_tile(&db, 64, "rig-7", &closest), Some(2));
    }
}

#[test]
fn its_own_vendor_under_another_toolchain_lends_before_an_unknown_one() {
    let db = Db::new();
    for (device, tile, toolchain) in [("H100", 1, "triton 3.4"), ("rig-7", 2, "triton 3.5")] {
        let record = json!({
            "tunedb": 1, "tuner": "mine", "key": ["gemm", 64], "label": device,
            "toolchain": toolchain, "config": {"tile": tile}, "costs": [0.1],
        });
        db.import(&[&db.write_new(record.to_string())]);
    }
    let flags = [CLOSEST, &["--toolchain", "triton 3.5"]].concat();
    assert_eq!(best_tile(&db, 64, "H200", &flags), Some(1));
}
