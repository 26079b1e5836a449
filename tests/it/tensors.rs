//! Tensor descriptors: derived from flags or a request, read from a workload's key, and attached by a worker.

use prost::Message;
use prost_types::{ListValue, Value as Wire};
use serde_json::json;
use tonic::Code;

use crate::{support::*, v1 as pb};

const CONV: &str = r#"["conv2d_transpose_nchw.cuda", ["TENSOR", [1, 8, 7, 7], "float16"],
    ["TENSOR", [8, 4, 3, 3], "float16"], [2, 2], [1, 1, 1, 1], "float16", [1, 1]]"#;

fn conv() -> Option<pb::WorkloadRef> {
    workload(CONV).map(|reference| pb::WorkloadRef {
        tuner: "autotvm".into(),
        ..reference
    })
}

fn cases() -> Vec<serde_json::Value> {
    json_lines(&std::fs::read_to_string(data("tensor-descriptors.jsonl")).unwrap())
}

#[test]
fn the_command_matches_ge_and_needs_no_database() {
    let db = Db::new();
    for case in cases() {
        let input = &case["input"];
        let extents: Vec<String> = input["origin_shape"]
            .as_array()
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect();
        let mut command = db.command(&["describe", "--json", "--origin-shape", &extents.join(",")]);
        for name in ["origin_format", "origin_dtype", "format", "dtype"] {
            command.args(
                input[name]
                    .as_str()
                    .map(|value| format!("--{}={value}", name.replace('_', "-"))),
            );
        }
        for (name, value) in input["attrs"].as_object().unwrap() {
            command.args(["--attr", &format!("{name}={value}")]);
        }
        let answer = Ran::of(&mut command, b"").exits(0).one();
        let found = ["shape", "byte_size", "descriptor_hex"].map(|name| &answer[name]);
        assert_eq!(
            found,
            ["storage_shape", "byte_size", "hex"].map(|name| &case[name]),
            "{}",
            case["name"]
        );
    }
    assert!(!db.path("tunedb.sqlite").exists());
}

#[test]
fn the_command_names_the_flag_at_fault() {
    let db = Db::new();
    for (flags, code, message) in [
        (
            "--origin-shape 3,5 --origin-format NCHW --dtype int8",
            1,
            "--origin-shape: [3, 5] has rank 2",
        ),
        (
            "--origin-shape 3 --origin-dtype DT_REAL",
            1,
            r#"--origin-dtype: "DT_REAL" is not a data type"#,
        ),
        (
            "--origin-shape 3 --dtype int8 --attr a=b",
            1,
            r#"--attr ["a"]: is not valid JSON"#,
        ),
        ("--origin-shape 3,,5 --dtype int8", 2, "is not an extent"),
        ("--workload 3f --dtype int8", 2, "cannot be used with"),
        ("--dtype int8", 2, "required"),
    ] {
        let ran = db
            .run(
                &["describe"]
                    .into_iter()
                    .chain(flags.split(' '))
                    .collect::<Vec<_>>(),
            )
            .exits(code);
        assert!(ran.stderr.contains(message), "{flags}: {}", ran.stderr);
    }
}

#[tokio::test]
async fn a_request_with_plain_attributes_matches_ge() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let twelve = Wire {
        kind: Some(prost_types::value::Kind::ListValue(ListValue {
            values: vec![12.0.into()],
        })),
    };
    let request = pb::DescribeTensorRequest {
        origin_shape: vec![1, 1, 224, 224],
        origin_format: "NCHW".into(),
        origin_dtype: "DT_FLOAT".into(),
        format: "NC1HWC0".into(),
        dtype: "DT_FLOAT16".into(),
        attrs: [("input_size".into(), twelve)].into(),
        ..Default::default()
    };
    let reply = server
        .catalog()
        .describe_tensor(request.clone())
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        hex::encode(reply.tensor_descriptor.unwrap().encode_to_vec()),
        cases()[0]["hex"]
    );

    let misspelt = pb::DescribeTensorRequest {
        format: "NCHW16c".into(),
        ..request
    };
    let error = server
        .catalog()
        .describe_tensor(misspelt)
        .await
        .unwrap_err();
    assert!(
        error.code() == Code::InvalidArgument && error.message().starts_with("format: "),
        "{error}"
    );
}

#[tokio::test]
async fn a_workload_has_its_own_descriptors_until_a_worker_attaches_others() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let config_json = r#"[["tile", "sp", [-1, 2]]]"#.into();
        server
            .submit([fields(pb::RecordFields {
                workload: conv(),
                config_json,
                ..trial(1, 0.1)
            })])
            .await;
        let lines = db.json(&["describe", "--workload", CONV]).exits(0).lines();
        let shown = lines.iter().map(|line| {
            json!([
                line["name"],
                line["layout"],
                line["ge_format"],
                line["byte_size"]
            ])
        });
        assert_eq!(
            Vec::from_iter(shown),
            [
                json!(["data", "NCHW", "NCHW", 784]),
                json!(["kernel", "IOHW", null, 576])
            ]
        );

        let from_ge = |case: &serde_json::Value| {
            let bytes = hex::decode(case["hex"].as_str().unwrap()).unwrap();
            let descriptor = pb::TensorDescriptor {
                size: 64,
                ..Message::decode(&*bytes).unwrap()
            };
            pb::Tensor {
                name: case["name"].to_string(),
                tensor_descriptor: Some(descriptor),
                ..Default::default()
            }
        };
        let tensors: Vec<pb::Tensor> = cases().iter().map(from_ge).collect();
        let attach = pb::AttachTensorsRequest {
            workload: conv(),
            tensors: tensors.clone(),
        };
        server.catalog().attach_tensors(attach).await.unwrap();
        server.stop().await;

        let server = db.serve(&[]).await;
        let best = |at: &str| pb::GetBestRequest {
            workload: conv(),
            include_tensors: true,
            at: at.into(),
            ..query("", "")
        };
        assert_eq!(server.best(best("")).await.tensors, tensors);
        let reply = server
            .catalog()
            .get_workload(pb::GetWorkloadRequest {
                workload: conv(),
                at: String::new(),
            })
            .await;
        assert_eq!(
            reply.unwrap().into_inner().workload.unwrap().tensors,
            tensors
        );
        let before = server.best(best("1")).await.tensors;
        assert_eq!(
            hex::encode(
                before[0]
                    .tensor_descriptor
                    .as_ref()
                    .unwrap()
                    .encode_to_vec()
            ),
            lines[0]["descriptor_hex"]
        );
    }
}
