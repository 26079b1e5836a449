use prost::Message;
use serde_json::json;

use super::*;
use crate::v1::attr_def;

#[tokio::test]
async fn near_best_records_show_what_can_be_frozen() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let knobs = |tile: [i64; 2], unroll: i64, lanes: i64| {
            json!([
                ["tile", "sp", tile],
                ["unroll", "ot", unroll],
                ["lanes", "ot", lanes]
            ])
        };
        server
            .submit([
                dense(8, knobs([2, 4], i64::MIN, 0), 1.0),
                dense(8, knobs([-1, 4], i64::MIN, 1), 1.04),
                dense(8, knobs([-1, 2], i64::MAX, 2), 1.5),
                dense(16, knobs([-1, 4], i64::MIN, 0), 9.0),
                dense(16, json!([["tile", "sp", [-1, 8]], ["odd", "ot", 0]]), 0.0),
            ])
            .await;
        let profile = |flags: &[&str]| db.json(&[&["profile"], flags].concat()).exits(0).one();
        let states = |profile: &Value| column(profile["knobs"].as_array().unwrap(), "/state");

        let near = profile(&["--name", "dense", "--device", "box"]);
        assert_eq!(
            column(near["knobs"].as_array().unwrap(), "/name"),
            ["lanes", "odd", "tile", "unroll"]
        );
        assert_eq!(
            states(&near),
            ["generic", "uninitialized", "specialized", "specialized"]
        );
        assert_eq!(
            (&near["knobs"][2]["value"], &near["knobs"][3]["value"]),
            (&json!([-1, 4]), &json!(i64::MIN))
        );
        assert_eq!(
            ["watched", "space", "frozen_space"].map(|name| near[name].as_f64().unwrap()),
            [3.0, 18.0, 3.0]
        );
        assert_eq!(
            column(near["tensors"].as_array().unwrap(), "/shape"),
            [json!([-1, 64]), json!([32, 64])]
        );
        let bytes = hex::decode(near["tensors"][0]["descriptor_hex"].as_str().unwrap()).unwrap();
        let range = pb::TensorDescriptor::decode(&*bytes)
            .unwrap()
            .attr
            .remove("shape_range")
            .unwrap()
            .value;
        let Some(attr_def::Value::ListListInt(range)) = range else {
            panic!("{range:?}")
        };
        assert_eq!(
            Vec::from_iter(range.list_list_i.into_iter().map(|bounds| bounds.list_i)),
            [[8, 16], [64, 64]]
        );

        let best = profile(&["--within", "0", "--disable", "tile"]);
        assert_eq!(
            states(&best),
            ["specialized", "uninitialized", "disabled", "specialized"]
        );
        assert_eq!(
            (
                &best["knobs"][0]["value"],
                &best["knobs"][2]["observations"]
            ),
            (&json!(0), &json!(0))
        );
        assert_eq!(
            states(&profile(&["--every-record"])),
            ["generic", "specialized", "generic", "generic"]
        );
        let table = db.run(&["profile", "--disable", "data.1"]).exits(0).stdout;
        for text in [
            "uninitialized",
            "specialized to [-1,4]",
            "generic",
            "disabled",
            "8 to 16",
            "from 18 configs to 3",
        ] {
            assert!(table.contains(text), "{text} is not in {table}");
        }

        db.run(&["retract", "--device", "box", "--reason", "test"])
            .exits(0);
        assert!(db.run(&["profile"]).exits(3).stderr.contains("no records"));
        assert_eq!(profile(&["--at", "1"]), near);
        assert!(
            db.run(&["profile", "--within=-1"])
                .exits(1)
                .stderr
                .contains("within: ")
        );
    }
}
