//! The server as a process: health, reflection, errors and stopping.

use prost::Message;
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};
use tonic_types::StatusExt;

use crate::{
    support::*,
    v1::{self as pb, GetBestRequest},
};

#[tokio::test]
async fn sigterm_turns_health_off_and_leaves_one_whole_file() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([fields(trial(1, 0.1))]).await;
    let service = "tunedb.v1.RecordService".to_owned();
    let mut health = HealthClient::new(server.channel.clone())
        .watch(HealthCheckRequest { service })
        .await
        .unwrap()
        .into_inner();
    assert_eq!(
        health.message().await.unwrap().unwrap().status(),
        ServingStatus::Serving
    );

    let watch = async move { health.message().await.unwrap().unwrap().status() };
    let (status, exit) = tokio::join!(watch, server.stop());
    assert_eq!((status, exit.code()), (ServingStatus::NotServing, Some(0)));
    assert!(!db.path("tunedb.sqlite-wal").exists());
    assert_eq!(db.json(&["records"]).lines().len(), 1);
}

#[tokio::test]
async fn both_versions_of_reflection_serve_the_comments() {
    macro_rules! describe {
        ($server:expr, $version:ident) => {{
            use tonic_reflection::pb::$version::{
                ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
                server_reflection_request::MessageRequest,
                server_reflection_response::MessageResponse,
            };
            let message_request = Some(MessageRequest::FileContainingSymbol(
                "tunedb.v1.RecordService".into(),
            ));
            let requests = tokio_stream::once(ServerReflectionRequest {
                message_request,
                ..Default::default()
            });
            let replies = ServerReflectionClient::new($server.channel.clone())
                .server_reflection_info(requests)
                .await;
            match replies
                .unwrap()
                .into_inner()
                .message()
                .await
                .unwrap()
                .unwrap()
                .message_response
            {
                Some(MessageResponse::FileDescriptorResponse(files)) => {
                    files.file_descriptor_proto[0].clone()
                }
                other => panic!("{other:?}"),
            }
        }};
    }
    let db = Db::new();
    let server = db.serve(&[]).await;
    for file in [describe!(server, v1), describe!(server, v1alpha)] {
        let comments = prost_types::FileDescriptorProto::decode(&*file)
            .unwrap()
            .source_code_info
            .unwrap()
            .location;
        assert!(
            comments
                .iter()
                .any(|comment| comment.leading_comments().contains("0 means 100"))
        );
    }
}

#[tokio::test]
async fn errors_have_the_right_code_and_name_the_field() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let best = async |request| server.records().get_best(request).await.unwrap_err();
    let list = async |request| server.records().list_records(request).await.unwrap_err();
    let base = || query("llvm", "");
    let bad_filter = Some(pb::RecordFilter {
        ids: vec!["zz".into()],
        ..Default::default()
    });
    let unknown = pb::GetWorkloadRequest {
        workload: workload(GEMM),
        at: String::new(),
    };
    let export = pb::ExportLogRequest {
        format: "csv".into(),
        ..Default::default()
    };
    let everything = pb::RelabelRecordsRequest {
        device: "a".into(),
        filter: Some(Default::default()),
        dry_run: false,
    };

    let cases = [
        (
            best(GetBestRequest::default()).await,
            Code::InvalidArgument,
            "workload: is required",
        ),
        (
            best(GetBestRequest {
                workload: workload("[1,"),
                ..base()
            })
            .await,
            Code::InvalidArgument,
            "workload.key_json: ",
        ),
        (
            best(query(&"x ".repeat(8000), "")).await,
            Code::InvalidArgument,
            "target: ",
        ),
        (
            best(GetBestRequest {
                policy: 9,
                ..base()
            })
            .await,
            Code::InvalidArgument,
            "policy: 9",
        ),
        (
            best(GetBestRequest {
                at: "7".into(),
                ..base()
            })
            .await,
            Code::OutOfRange,
            "at: revision 7",
        ),
        (
            best(GetBestRequest {
                at: "v1".into(),
                ..base()
            })
            .await,
            Code::NotFound,
            "at: there is no snapshot",
        ),
        (
            list(pb::ListRecordsRequest {
                page_size: -1,
                ..Default::default()
            })
            .await,
            Code::InvalidArgument,
            "page_size: ",
        ),
        (
            list(pb::ListRecordsRequest {
                top: 1,
                ..Default::default()
            })
            .await,
            Code::InvalidArgument,
            "top: ",
        ),
        (
            list(pb::ListRecordsRequest {
                filter: bad_filter,
                ..Default::default()
            })
            .await,
            Code::InvalidArgument,
            "filter.ids: ",
        ),
        (
            server.catalog().get_workload(unknown).await.unwrap_err(),
            Code::NotFound,
            "workload: ",
        ),
        (
            server.records().export_log(export).await.unwrap_err(),
            Code::InvalidArgument,
            "format: ",
        ),
        (
            server
                .records()
                .relabel_records(everything)
                .await
                .unwrap_err(),
            Code::InvalidArgument,
            "filter: is required",
        ),
    ];
    for (status, code, start) in cases {
        assert!(
            status.code() == code && status.message().starts_with(start),
            "{status:?}"
        );
        assert!(
            status.message().len() + status.details().len() < 4000,
            "Python's client would not show this"
        );
        assert_eq!(
            status.metadata().get("tunedb-reason").unwrap(),
            &status.get_details_error_info().unwrap().reason
        );
    }
}

#[tokio::test]
async fn workloads_and_devices_are_paged() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let on = |(number, device): (u64, &str)| {
            fields(pb::RecordFields {
                workload: workload(&format!("[\"op\", {number}]")),
                device: device.into(),
                ..trial(1, 0.1)
            })
        };
        server
            .submit((0..).zip(["b", "", "É", "A", "a"]).map(on))
            .await;

        let (mut keys, mut request) = (
            Vec::new(),
            pb::ListWorkloadsRequest {
                page_size: 2,
                ..Default::default()
            },
        );
        while keys.is_empty() || !request.page_token.is_empty() {
            let page = server
                .catalog()
                .list_workloads(request.clone())
                .await
                .unwrap()
                .into_inner();
            keys.extend(page.workloads.into_iter().map(|workload| workload.key_json));
            request.page_token = page.next_page_token;
        }
        assert_eq!(
            keys,
            (0..5)
                .map(|number| format!("[\"op\", {number}]"))
                .collect::<Vec<_>>()
        );

        let (mut devices, mut request) = (
            Vec::new(),
            pb::ListDevicesRequest {
                page_size: 1,
                ..Default::default()
            },
        );
        while devices.is_empty() || !request.page_token.is_empty() {
            let page = server
                .catalog()
                .list_devices(request.clone())
                .await
                .unwrap()
                .into_inner();
            devices.extend(
                page.devices
                    .into_iter()
                    .map(|device| format!("{}:{}", device.name, device.records)),
            );
            request.page_token = page.next_page_token;
        }
        assert_eq!(devices, [":1", "A:2", "b:1", "É:1"]);
    }
}
