//! Profiles: which knobs and dimensions the near-best records agree on.

use prost::Message;
use serde_json::json;

use super::*;
use crate::v1::attr_def;

/// Two shapes, with three near-best records, a slow one and a failed one.
async fn submit_trials(db: &Db) {
    let knobs = |tile: [i64; 2], unroll: i64, lanes: i64| {
        json!([
            ["tile", "sp", tile],
            ["unroll", "ot", unroll],
            ["lanes", "ot", lanes]
        ])
    };
    let with_an_odd_knob = json!([["tile", "sp", [-1, 8]], ["odd", "ot", 0]]);
    let trials = [
        // Old logs spell out the outer factor, which must not count as another value.
        dense_trial(8, &knobs([2, 4], i64::MIN, 0), 1.0),
        dense_trial(8, &knobs([-1, 4], i64::MIN, 1), 1.04),
        dense_trial(8, &knobs([-1, 2], i64::MAX, 2), 1.5),
        dense_trial(16, &knobs([-1, 4], i64::MIN, 0), 9.0),
        dense_trial(16, &with_an_odd_knob, FAILED),
    ];
    let server = db.serve(&[]).await;
    server.submit(trials).await;
}

fn profile(db: &Db, flags: &[&str]) -> Value {
    db.json(&[&["profile"], flags].concat()).exits(0).one()
}

/// One member of each knob of a profile.
fn of_each_knob(profile: &Value, pointer: &str) -> Vec<Value> {
    column(profile["knobs"].as_array().unwrap(), pointer)
}

/// The lowest and highest extent of each dimension, from a tensor's descriptor.
fn shape_range(tensor: &Value) -> Vec<Vec<i64>> {
    let bytes = hex::decode(tensor["descriptor_hex"].as_str().unwrap()).unwrap();
    let mut descriptor = pb::TensorDescriptor::decode(&*bytes).unwrap();
    let attribute = descriptor.attr.remove("shape_range").unwrap();
    let Some(attr_def::Value::ListListInt(ranges)) = attribute.value else {
        panic!("{attribute:?} is not a list of ranges")
    };
    let ranges = ranges.list_list_i.into_iter();
    ranges.map(|range| range.list_i).collect()
}

#[tokio::test]
async fn near_best_records_show_what_can_be_frozen() {
    for db in Db::on_both_engines().await {
        submit_trials(&db).await;

        let near = profile(&db, &["--name", "dense", "--device", "box"]);

        let names = of_each_knob(&near, "/name");
        assert_eq!(names, ["lanes", "odd", "tile", "unroll"]);
        let states = of_each_knob(&near, "/state");
        assert_eq!(
            states,
            ["generic", "uninitialized", "specialized", "specialized"]
        );
        assert_eq!(near["knobs"][2]["value"], json!([-1, 4]));
        assert_eq!(near["knobs"][3]["value"], i64::MIN);
        assert_eq!(near["watched"], 3);
        assert_eq!(near["space"], 18.0);
        assert_eq!(near["frozen_space"], 3.0);

        let tensors = near["tensors"].as_array().unwrap();
        assert_eq!(
            column(tensors, "/shape"),
            [json!([-1, 64]), json!([32, 64])]
        );
        assert_eq!(shape_range(&tensors[0]), [[8, 16], [64, 64]]);
    }
}

#[tokio::test]
async fn flags_choose_the_records_and_knobs_to_watch() {
    for db in Db::on_both_engines().await {
        submit_trials(&db).await;

        let winners = profile(&db, &["--within", "0", "--disable", "tile"]);
        let states = of_each_knob(&winners, "/state");
        assert_eq!(
            states,
            ["specialized", "uninitialized", "disabled", "specialized"]
        );
        assert_eq!(winners["knobs"][0]["value"], 0);
        assert_eq!(winners["knobs"][2]["observations"], 0);

        let states = of_each_knob(&profile(&db, &["--every-record"]), "/state");
        assert_eq!(states, ["generic", "specialized", "generic", "generic"]);

        let refused = db.run(&["profile", "--within=-1"]).exits(1);
        assert!(refused.stderr.contains("within: "), "{}", refused.stderr);
    }
}

#[tokio::test]
async fn the_table_spells_out_every_state() {
    for db in Db::on_both_engines().await {
        submit_trials(&db).await;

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
    }
}

#[tokio::test]
async fn retracted_records_are_only_in_a_pinned_profile() {
    for db in Db::on_both_engines().await {
        submit_trials(&db).await;
        let before = profile(&db, &["--name", "dense", "--device", "box"]);

        retract_device(&db, "box");

        assert!(db.run(&["profile"]).exits(3).stderr.contains("no records"));
        assert_eq!(profile(&db, &["--at", "1"]), before);
    }
}
