use serde_json::json;

use super::*;
use crate::v1::{GetBestRequest, Policy, RecordFields};

fn suggested(db: &Db, workload: &str, flags: &[&str]) -> Vec<Value> {
    db.json(&[&["suggest", "--workload", workload], flags].concat())
        .exits(0)
        .lines()
}

/// Trials of tiles on a device whose best tile is `peak`.
fn peaked(device: &str, peak: u64, tiles: impl IntoIterator<Item = u64>) -> Vec<RecordFields> {
    tiles
        .into_iter()
        .map(|tile| on(device, tile, 1.0 + tile.abs_diff(peak).pow(2) as f64 / 20.0))
        .collect()
}

#[tokio::test]
async fn a_new_device_learns_from_its_trials_and_repeats_none() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let foreign = RecordFields {
            target: "cuda".into(),
            ..on("gpu", 99, 0.001)
        };
        server
            .submit(
                [peaked("a", 5, 0..30), peaked("b", 25, 0..30), vec![foreign]]
                    .concat()
                    .into_iter()
                    .map(fields),
            )
            .await;
        let ask = |flags: &[&str]| {
            suggested(
                &db,
                GEMM,
                &[
                    &["--target", "llvm", "--device", "new", "--top", "99"],
                    flags,
                ]
                .concat(),
            )
        };
        let cold = ask(&[]);
        let mut first = column(&cold[..3], "/config/tile");
        first.sort_by_key(Value::as_u64);
        assert!(
            cold.len() == 30 && first[0] == 5 && first[2].as_u64() > Some(20),
            "{first:?}"
        );
        assert_eq!(
            (&cold[0]["origin"], &cold[0]["device_distance"]),
            (&json!("other_device"), &Value::Null)
        );

        server
            .submit(
                peaked("NEW", 25, [0, 12, 18, 29])
                    .into_iter()
                    .chain([on("new", 24, 0.0)])
                    .map(fields),
            )
            .await;
        let taught = ask(&[]);
        let tile = taught[0]["config"]["tile"].as_u64().unwrap();
        assert!(
            taught.len() == 25 && tile.abs_diff(25) <= 1,
            "{}",
            taught[0]
        );
        assert_eq!(
            (
                &taught[0]["record"]["device"],
                &taught[0]["device_distance"]
            ),
            (&json!("b"), &json!(0.0))
        );
        assert_eq!(ask(&["--at", "1"]), cold);

        db.run(&["retract", "--device", "b", "--reason", "overheated"])
            .exits(0);
        assert!(
            column(&ask(&[]), "/record/device")
                .iter()
                .all(|device| device == "a")
        );
        let vague = db
            .run(&["suggest", "--workload", GEMM, "--device", "other"])
            .exits(1);
        assert!(
            vague.stderr.contains("target: is required"),
            "{}",
            vague.stderr
        );
    }
}

#[tokio::test]
async fn closest_borrows_from_the_device_that_ranks_alike() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let elsewhere = |trial| RecordFields {
        workload: workload(r#"["softmax"]"#),
        ..trial
    };
    server
        .submit([on("gpu-1", 1, 0.1), on("other", 2, 0.5)].map(fields))
        .await;
    let trials = [
        peaked("gpu-1", 0, 0..9),
        peaked("other", 8, 0..9),
        peaked("gpu-2", 7, 0..9),
    ];
    server
        .submit(trials.concat().into_iter().map(elsewhere).map(fields))
        .await;
    let closest = |at: &str| GetBestRequest {
        policy: Policy::Closest.into(),
        at: at.into(),
        ..query("llvm", "gpu-2")
    };
    assert_eq!(
        tile(&server.best(closest("1")).await),
        Some(1),
        "with no measurements the name decides"
    );
    assert_eq!(tile(&server.best(closest("")).await), Some(2));
    assert_eq!(
        suggested(&db, GEMM, &["--device", "gpu-2"])[0]["config"]["tile"],
        2
    );
}

#[test]
fn vllm_gets_the_nearest_token_count() {
    let db = Db::new();
    let configs =
        r#"{"128": {"BLOCK_SIZE_M": 128}, "64": {"BLOCK_SIZE_M": 64}, "1": {"BLOCK_SIZE_M": 1}}"#;
    db.import(&[&db.write("E=8,N=64,device_name=H200.json", configs)]);
    // 95 and 32 are nearer to the larger M by ratio. 96 is a tie, which goes to the first in the file.
    for (tokens, nearest) in [(95, 64), (32, 1), (96, 128), (99_999, 128)] {
        let first = &suggested(
            &db,
            &format!(r#"["E=8,N=64", {tokens}]"#),
            &["--device", "h200"],
        )[0];
        assert_eq!(
            (&first["config"]["BLOCK_SIZE_M"], &first["origin"]),
            (&json!(nearest), &json!("other_shape"))
        );
    }
}

#[test]
fn a_tunableop_solution_stays_with_its_libraries() {
    let db = Db::new();
    for (version, solution) in [("2.5", "Gemm_Rocblas_5"), ("2.9", "Gemm_Rocblas_9")] {
        let rows = format!(
            "Validator,PT_VERSION,{version}\nGemmTunableOp_Half_TN,tn_64_8_64,{solution},0.1\n"
        );
        db.import(&[
            &db.write(&format!("{version}.csv"), rows),
            "--device",
            "mi300",
        ]);
    }
    let key = r#"["GemmTunableOp_Half_TN", "tn_64_16_64"]"#;
    let toolchain = db.json(&["records"]).lines()[1]["toolchain"]
        .as_str()
        .unwrap()
        .to_owned();
    let lent = suggested(&db, key, &["--device", "mi300", "--toolchain", &toolchain]);
    assert_eq!(column(&lent, "/config"), ["Gemm_Rocblas_9"]);
    assert!(
        db.run(&["suggest", "--workload", key])
            .exits(1)
            .stderr
            .contains("toolchain: is required")
    );
    let none = db
        .run(&[
            "suggest",
            "--workload",
            key,
            "--toolchain",
            "PT_VERSION=3.0",
        ])
        .exits(3);
    assert!(
        none.stderr.contains("under this toolchain"),
        "{}",
        none.stderr
    );
}

#[test]
fn real_convolutions_lend_factors_that_divide_the_new_extents() {
    let Some(log) = shared("data/tophub/cuda_v0.10.log") else {
        return;
    };
    let db = Db::new();
    db.import(&[&text(&log)]);
    for (inputs, outputs, size, stride) in [(72, 120, 30, 1), (100, 44, 46, 2), (3, 1000, 17, 1)] {
        let (data, kernel) = (
            json!(["TENSOR", [1, inputs, size, size], "float32"]),
            json!(["TENSOR", [outputs, inputs, 3, 3], "float32"]),
        );
        let key = json!([
            "conv2d_nchw.cuda",
            data,
            kernel,
            [stride, stride],
            [1, 1, 1, 1],
            [1, 1],
            "float32"
        ]);
        let lines = suggested(&db, &key.to_string(), &["--target", "cuda -model=1080ti"]);
        assert_eq!(column(&lines, "/origin"), ["other_shape"; 10]);
        let extents = json!({"tile_f": outputs, "tile_y": size / stride, "tile_x": size / stride, "tile_rc": inputs, "tile_ry": 3, "tile_rx": 3});
        let knobs = lines
            .iter()
            .flat_map(|line| line["config"]["entity"].as_array().unwrap());
        let mut largest = 0;
        for knob in knobs.filter(|knob| knob[1] == "sp") {
            let product: i64 = knob[2].as_array().unwrap()[1..]
                .iter()
                .map(|factor| factor.as_i64().unwrap())
                .product();
            assert_eq!(
                extents[knob[0].as_str().unwrap()].as_i64().unwrap() % product,
                0,
                "{knob} for {key}"
            );
            largest = largest.max(product);
        }
        assert!(largest >= 17, "factors of 1 would divide anything");
    }
}

#[test]
fn an_unknown_operator_is_a_miss_that_says_so() {
    let db = Db::new();
    db.import(&[&data("autotvm/tuned.json.log")]);
    assert!(
        db.run(&["suggest", "--workload", r#"["fft", 8]"#])
            .exits(3)
            .stderr
            .contains("no records of")
    );
}
