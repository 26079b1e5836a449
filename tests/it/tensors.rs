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

/// A tensor with a case's descriptor, and with a size, which only a worker would set.
fn tensor_from_ge(case: &Value) -> pb::Tensor {
    let bytes = hex::decode(case["hex"].as_str().unwrap()).unwrap();
    let mut descriptor = pb::TensorDescriptor::decode(bytes.as_slice()).unwrap();
    descriptor.size = 64;
    pb::Tensor {
        name: case["name"].to_string(),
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

        let attached = cases().iter().map(tensor_from_ge).collect_vec();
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
