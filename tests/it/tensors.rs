//! Tensor descriptors are those of Graph Engine (GE), byte for byte.
//!
//! They are derived from flags or a request, read from a workload's key, or attached by a worker.

use std::fs;

use itertools::Itertools;
use prost::Message;
use serde_json::{Value, json};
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

/// Inputs, each with the descriptor that GE itself made of it.
fn cases() -> Vec<Value> {
    json_lines(&fs::read_to_string(data("tensor-descriptors.jsonl")).unwrap())
}

/// The flags of `describe` that give a case's input.
fn flags(input: &Value) -> Vec<String> {
    let shape = input["origin_shape"].as_array().unwrap().iter().join(",");
    let mut flags = vec!["--origin-shape".into(), shape];
    for name in ["origin_format", "origin_dtype", "format", "dtype"] {
        if let Some(value) = input[name].as_str() {
            flags.push(format!("--{}={value}", name.replace('_', "-")));
        }
    }
    for (name, value) in input["attrs"].as_object().unwrap() {
        flags.extend(["--attr".into(), format!("{name}={value}")]);
    }
    flags
}

/// A tensor with a case's shape and descriptor, and with a size, which only a worker would set.
fn tensor_from_ge(case: &Value) -> pb::Tensor {
    let bytes = hex::decode(case["hex"].as_str().unwrap()).unwrap();
    let mut descriptor = pb::TensorDescriptor::decode(bytes.as_slice()).unwrap();
    descriptor.size = 64;
    pb::Tensor {
        name: case["name"].to_string(),
        shape: descriptor.shape.clone().unwrap().dim,
        tensor_descriptor: Some(descriptor),
        ..Default::default()
    }
}

fn hex_of(descriptor: &Option<pb::TensorDescriptor>) -> String {
    hex::encode(descriptor.as_ref().unwrap().encode_to_vec())
}

/// The tensors that come with the best config of [`CONV`] at a revision.
async fn tensors_of_best(server: &Server, at: &str) -> Vec<pb::Tensor> {
    let request = pb::GetBestRequest {
        workload: conv(),
        include_tensors: true,
        at: at.into(),
        ..query("", "")
    };
    server.best(request).await.tensors
}

#[test]
fn the_command_matches_ge_and_needs_no_database() {
    let db = Db::new();
    for case in cases() {
        let mut command = db.command(&["describe", "--json"]);
        command.args(flags(&case["input"]));
        let answer = Ran::of(&mut command, b"").exits(0).one();
        let name = &case["name"];
        assert_eq!(answer["shape"], case["storage_shape"], "{name}");
        assert_eq!(answer["byte_size"], case["byte_size"], "{name}");
        assert_eq!(answer["descriptor_hex"], case["hex"], "{name}");
    }
    assert!(!db.path("tunedb.sqlite").exists());
}

#[test]
fn the_command_names_the_flag_at_fault() {
    let db = Db::new();
    for (flags, code, message) in [
        (
            "--origin-shape 3,5 --origin-format NCHW --format NHWC --dtype int8",
            1,
            "--origin-shape: [3, 5] has rank 2",
        ),
        (
            "--origin-shape 3,5 --format FRACTAL_NZ --dtype int8 --c0 12",
            1,
            "--c0: 12 is not a power of two",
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
        let mut arguments = vec!["describe"];
        arguments.extend(flags.split(' '));
        let ran = db.run(&arguments).exits(code);
        assert!(ran.stderr.contains(message), "{flags}: {}", ran.stderr);
    }
}

#[tokio::test]
async fn a_request_with_plain_attributes_matches_ge() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let twelve = prost_types::Value::from(vec![prost_types::Value::from(12.0)]);
    let request = pb::DescribeTensorRequest {
        origin_shape: vec![1, 1, 224, 224],
        origin_format: "NCHW".into(),
        origin_dtype: "DT_FLOAT".into(),
        format: "NC1HWC0".into(),
        dtype: "DT_FLOAT16".into(),
        attrs: [("input_size".into(), twelve)].into(),
        ..Default::default()
    };
    let mut catalog = server.catalog();
    let reply = catalog.describe_tensor(request.clone()).await.unwrap();
    assert_eq!(
        hex_of(&reply.get_ref().tensor_descriptor),
        cases()[0]["hex"]
    );

    let misspelt = pb::DescribeTensorRequest {
        format: "NCHW16c".into(),
        ..request
    };
    let error = catalog.describe_tensor(misspelt).await.unwrap_err();
    assert_eq!(error.code(), Code::InvalidArgument, "{error}");
    assert!(error.message().starts_with("format: "), "{error}");
}

#[tokio::test]
async fn a_workload_has_its_own_descriptors_until_a_worker_attaches_others() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let record = pb::RecordFields {
            workload: conv(),
            config_json: r#"[["tile", "sp", [-1, 2]]]"#.into(),
            ..trial(1, 0.1)
        };
        server.submit([fields(record)]).await;
        let own = db.json(&["describe", "--workload", CONV]).exits(0).lines();
        let summary = |tensor: &Value| {
            json!(["name", "layout", "ge_format", "byte_size"].map(|name| &tensor[name]))
        };
        assert_eq!(
            own.iter().map(summary).collect_vec(),
            [
                json!(["data", "NCHW", "NCHW", 784]),
                json!(["kernel", "IOHW", null, 576])
            ]
        );

        let mut attached = cases().iter().map(tensor_from_ge).collect_vec();
        attached.retain(|tensor| !tensor.shape.is_empty());
        let attach = pb::AttachTensorsRequest {
            workload: conv(),
            tensors: attached.clone(),
        };
        server.catalog().attach_tensors(attach).await.unwrap();
        server.stop().await;

        let server = db.serve(&[]).await;
        assert_eq!(tensors_of_best(&server, "").await, attached);
        let request = pb::GetWorkloadRequest {
            workload: conv(),
            at: String::new(),
        };
        let reply = server.catalog().get_workload(request).await.unwrap();
        assert_eq!(reply.into_inner().workload.unwrap().tensors, attached);

        let before = tensors_of_best(&server, "1").await;
        assert_eq!(
            hex_of(&before[0].tensor_descriptor),
            own[0]["descriptor_hex"]
        );
    }
}

/// Attaches tensors to [`CONV`], and gives them as the command line shows them.
async fn shown_once_attached(db: &Db, tensors: Vec<pb::Tensor>) -> Vec<Value> {
    let server = db.serve(&[]).await;
    let attach = pb::AttachTensorsRequest {
        workload: conv(),
        tensors,
    };
    server.catalog().attach_tensors(attach).await.unwrap();
    server.stop().await;
    let arguments = ["describe", "--workload", CONV, "--tuner", "autotvm"];
    db.json(&arguments).exits(0).lines()
}

#[tokio::test]
async fn a_descriptor_that_is_attached_alone_shows_its_shape_format_and_type() {
    let alone = |case| pb::Tensor {
        shape: Vec::new(),
        ..tensor_from_ge(case)
    };
    let cases = cases();
    let tensors = cases.iter().map(alone).collect_vec();
    for db in Db::on_both_engines().await {
        let shown = shown_once_attached(&db, tensors.clone()).await;
        assert_eq!(shown.len(), cases.len());
        assert_eq!(shown[0]["dtype"], "float16");
        for ((shown, case), sent) in shown.iter().zip(&cases).zip(&tensors) {
            let name = &case["name"];
            assert_eq!(shown["shape"], case["storage_shape"], "{name}");
            assert_eq!(shown["layout"], case["input"]["format"], "{name}");
            assert_eq!(shown["ge_format"], case["input"]["format"], "{name}");
            assert_eq!(shown["ge_dtype"], case["input"]["dtype"], "{name}");
            assert_eq!(shown["byte_size"], case["byte_size"], "{name}");
            assert_eq!(shown["descriptor_hex"], hex_of(&sent.tensor_descriptor));
        }
    }
}

#[tokio::test]
async fn a_shape_that_is_attached_alone_gets_the_descriptor_that_ge_would_write() {
    let case = &cases()[1];
    assert_eq!(case["name"], "plain NCHW");
    let typed = pb::Tensor {
        shape: serde_json::from_value(case["storage_shape"].clone()).unwrap(),
        dtype: case["input"]["dtype"].as_str().unwrap().into(),
        layout: "NCHW".into(),
        ..Default::default()
    };
    let untyped = pb::Tensor {
        shape: vec![64, 32],
        ..Default::default()
    };
    for db in Db::on_both_engines().await {
        let shown = shown_once_attached(&db, vec![typed.clone(), untyped.clone()]).await;
        assert_eq!(shown[0]["descriptor_hex"], case["hex"]);
        assert_eq!(shown[0]["byte_size"], case["byte_size"]);

        let bytes = hex::decode(shown[1]["descriptor_hex"].as_str().unwrap()).unwrap();
        let descriptor = pb::TensorDescriptor::decode(bytes.as_slice()).unwrap();
        assert_eq!(descriptor.dtype(), pb::DataType::Unspecified);
        assert_eq!(descriptor.layout, "ND");
        assert_eq!(descriptor.shape.unwrap().dim, [64, 32]);
        assert_eq!(shown[1]["byte_size"], Value::Null);
    }
}
