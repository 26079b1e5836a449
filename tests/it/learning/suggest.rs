//! Suggestions from other devices and from other shapes.

use serde_json::json;

use super::*;
use crate::v1::{GetBestRequest, Policy, RecordFields};

fn suggested(db: &Db, workload: &str, flags: &[&str]) -> Vec<Value> {
    let command = [&["suggest", "--workload", workload], flags].concat();
    db.json(&command).exits(0).lines()
}

/// Checks that there are no suggestions, and how the command says so.
fn assert_none(db: &Db, workload: &str, flags: &[&str], exit_status: i32, message: &str) {
    let command = [&["suggest", "--workload", workload], flags].concat();
    let stderr = db.run(&command).exits(exit_status).stderr;
    assert!(stderr.contains(message), "{stderr}");
}

/// Trials of tiles on a device that takes one second for the tile `peak`, and longer for others.
fn peaked(device: &str, peak: u64, tiles: impl IntoIterator<Item = u64>) -> Vec<RecordFields> {
    let cost = |tile: u64| 1.0 + tile.abs_diff(peak).pow(2) as f64 / 20.0;
    let trial = |tile| trial_on(device, tile, cost(tile));
    tiles.into_iter().map(trial).collect()
}

#[tokio::test]
async fn a_new_device_learns_from_its_trials_and_repeats_none() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let of_another_kind = RecordFields {
            target: "cuda".into(),
            ..trial_on("gpu", 99, 0.001)
        };
        let known = [
            peaked("a", 5, 0..30),
            peaked("b", 25, 0..30),
            vec![of_another_kind],
        ];
        server.submit(known.concat().into_iter().map(fields)).await;
        let new_device = ["--target", "llvm", "--device", "new", "--top", "99"];
        let ask = |flags: &[&str]| suggested(&db, GEMM, &[&new_device, flags].concat());

        // With no trials, the first few suit both known devices.
        let untaught = ask(&[]);
        assert_eq!(untaught.len(), 30);
        let mut first_tiles = column(&untaught[..3], "/config/tile");
        first_tiles.sort_by_key(Value::as_u64);
        assert_eq!(first_tiles[0], 5, "{first_tiles:?}");
        assert!(first_tiles[2].as_u64() > Some(20), "{first_tiles:?}");
        assert_eq!(untaught[0]["origin"], "other_device");
        assert_eq!(untaught[0]["device_distance"], Value::Null);

        // Its trials show that it is like device b.
        let mut own = peaked("NEW", 25, [0, 12, 18, 29]);
        own.push(trial_on("new", 24, FAILED));
        server.submit(own.into_iter().map(fields)).await;
        let taught = ask(&[]);
        assert_eq!(taught.len(), 25);
        let first = &taught[0];
        let tile = first["config"]["tile"].as_u64().unwrap();
        assert!(tile.abs_diff(25) <= 1, "{first}");
        assert_eq!(first["record"]["device"], "b");
        assert_eq!(first["device_distance"], 0.0);
        assert_eq!(ask(&["--at", "1"]), untaught);

        retract_device(&db, "b");
        let lenders = column(&ask(&[]), "/record/device");
        assert!(lenders.iter().all(|device| device == "a"), "{lenders:?}");

        assert_none(&db, GEMM, &["--device", "other"], 1, "target: is required");
    }
}

#[tokio::test]
async fn closest_borrows_from_the_device_that_ranks_alike() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let winners = [trial_on("gpu-1", 1, 0.1), trial_on("other", 2, 0.5)];
    server.submit(winners.map(fields)).await;
    // On another workload, gpu-2 behaves like "other", and not like gpu-1.
    let of_softmax = |trial| {
        fields(RecordFields {
            workload: workload(r#"["softmax"]"#),
            ..trial
        })
    };
    let trials = [
        peaked("gpu-1", 0, 0..9),
        peaked("other", 8, 0..9),
        peaked("gpu-2", 7, 0..9),
    ];
    server
        .submit(trials.concat().into_iter().map(of_softmax))
        .await;
    let closest = |at: &str| GetBestRequest {
        policy: Policy::Closest.into(),
        at: at.into(),
        ..query("llvm", "gpu-2")
    };

    let before = server.best(closest("1")).await;
    let after = server.best(closest("")).await;
    let suggestions = suggested(&db, GEMM, &["--device", "gpu-2"]);

    assert_eq!(tile(&before), Some(1), "with no trials the name decides");
    assert_eq!(tile(&after), Some(2));
    assert_eq!(suggestions[0]["config"]["tile"], 2);
}

#[test]
fn vllm_gets_the_nearest_token_count() {
    let db = Db::new();
    let configs =
        r#"{"128": {"BLOCK_SIZE_M": 128}, "64": {"BLOCK_SIZE_M": 64}, "1": {"BLOCK_SIZE_M": 1}}"#;
    db.import(&[&db.write("E=8,N=64,device_name=H200.json", configs)]);

    // By ratio, 95 and 32 would go to the larger count. 96 is a tie, so the file's order decides.
    for (tokens, nearest) in [(95, 64), (32, 1), (96, 128), (99_999, 128)] {
        let key = format!(r#"["E=8,N=64", {tokens}]"#);
        let first = &suggested(&db, &key, &["--device", "h200"])[0];
        assert_eq!(first["config"]["BLOCK_SIZE_M"], nearest);
        assert_eq!(first["origin"], "other_shape");
    }
}

#[test]
fn a_tunableop_solution_stays_with_its_libraries() {
    let db = Db::new();
    for (version, solution) in [("2.5", "Gemm_Rocblas_5"), ("2.9", "Gemm_Rocblas_9")] {
        let rows = format!(
            "Validator,PT_VERSION,{version}\nGemmTunableOp_Half_TN,tn_64_8_64,{solution},0.1\n"
        );
        let file = db.write(&format!("{version}.csv"), rows);
        db.import(&[&file, "--device", "mi300"]);
    }
    let records = db.json(&["records"]).lines();
    let newer = records[1]["toolchain"].as_str().unwrap();
    let key = r#"["GemmTunableOp_Half_TN", "tn_64_16_64"]"#;

    let lent = suggested(&db, key, &["--device", "mi300", "--toolchain", newer]);
    assert_eq!(column(&lent, "/config"), ["Gemm_Rocblas_9"]);

    assert_none(&db, key, &[], 1, "toolchain: is required");
    let unknown = ["--toolchain", "PT_VERSION=3.0"];
    assert_none(&db, key, &unknown, 3, "under this toolchain");
}

/// A 3x3 convolution of a square image, padded so that stride 1 keeps the image's size.
struct Convolution {
    inputs: i64,
    outputs: i64,
    size: i64,
    stride: i64,
}

impl Convolution {
    fn new([inputs, outputs, size, stride]: [i64; 4]) -> Self {
        Self {
            inputs,
            outputs,
            size,
            stride,
        }
    }

    fn key(&self) -> String {
        let data = json!(["TENSOR", [1, self.inputs, self.size, self.size], "float32"]);
        let kernel = json!(["TENSOR", [self.outputs, self.inputs, 3, 3], "float32"]);
        let strides = [self.stride, self.stride];
        let padding = [1, 1, 1, 1];
        let dilation = [1, 1];
        let task = "conv2d_nchw.cuda";
        json!([task, data, kernel, strides, padding, dilation, "float32"]).to_string()
    }

    /// The extent of the loop that CUDA's template splits with this knob.
    fn extent(&self, knob: &str) -> i64 {
        match knob {
            "tile_f" => self.outputs,
            "tile_rc" => self.inputs,
            "tile_y" | "tile_x" => self.size / self.stride,
            "tile_ry" | "tile_rx" => 3,
            _ => panic!("the template has no split named {knob}"),
        }
    }
}

/// The name of each split in an AutoTVM config, and the product of all its factors but the outer.
fn split_products(config: &Value) -> Vec<(&str, i64)> {
    let mut products = Vec::new();
    for knob in config["entity"].as_array().unwrap() {
        if knob[1] == "sp" {
            let factors = &knob[2].as_array().unwrap()[1..];
            let product = factors
                .iter()
                .map(|factor| factor.as_i64().unwrap())
                .product();
            products.push((knob[0].as_str().unwrap(), product));
        }
    }
    products
}

#[test]
fn real_convolutions_lend_factors_that_divide_the_new_extents() {
    let Some(log) = shared("data/tophub/cuda_v0.10.log") else {
        return;
    };
    let db = Db::new();
    db.import(&[&text(&log)]);

    let unusual_shapes = [[72, 120, 30, 1], [100, 44, 46, 2], [3, 1000, 17, 1]];
    for convolution in unusual_shapes.map(Convolution::new) {
        let key = convolution.key();
        let suggestions = suggested(&db, &key, &["--target", "cuda -model=1080ti"]);
        assert_eq!(column(&suggestions, "/origin"), ["other_shape"; 10]);

        let mut largest = 0;
        for suggestion in &suggestions {
            for (knob, product) in split_products(&suggestion["config"]) {
                let extent = convolution.extent(knob);
                assert_eq!(extent % product, 0, "{knob} for {key}");
                largest = largest.max(product);
            }
        }
        assert!(largest >= 17, "factors of 1 would divide anything");
    }
}

#[test]
fn an_unknown_operator_is_a_miss_that_says_so() {
    let db = Db::new();
    db.import(&[&data("autotvm/tuned.json.log")]);

    assert_none(&db, r#"["fft", 8]"#, &[], 3, "no records of");
}
