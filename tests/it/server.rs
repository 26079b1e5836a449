//! The server as a process: health, reflection, errors and stopping.

use prost::Message;
use prost_types::FileDescriptorProto;
use tonic::{Code, Status};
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
    let mut client = HealthClient::new(server.channel.clone());
    let watch = client.watch(HealthCheckRequest { service }).await;
    let mut reports = watch.unwrap().into_inner();
    let first = reports.message().await.unwrap().unwrap();
    assert_eq!(first.status(), ServingStatus::Serving);

    // The watch is dropped after one more report, since the server waits for open calls.
    let next_report = async move { reports.message().await.unwrap().unwrap() };
    let (last, exit) = tokio::join!(next_report, server.stop());
    assert_eq!(last.status(), ServingStatus::NotServing);
    assert_eq!(exit.code(), Some(0));
    assert!(!db.path("tunedb.sqlite-wal").exists());
    assert_eq!(db.json(&["records"]).lines().len(), 1);
}

/// Asks one version of reflection for the file that defines `RecordService`.
macro_rules! reflected_file {
    ($server:expr, $version:ident) => {{
        use tonic_reflection::pb::$version::{
            ServerReflectionRequest, server_reflection_client::ServerReflectionClient,
            server_reflection_request::MessageRequest, server_reflection_response::MessageResponse,
        };
        let symbol = "tunedb.v1.RecordService".to_owned();
        let requests = tokio_stream::once(ServerReflectionRequest {
            message_request: Some(MessageRequest::FileContainingSymbol(symbol)),
            ..Default::default()
        });
        let mut client = ServerReflectionClient::new($server.channel.clone());
        let call = client.server_reflection_info(requests).await;
        let reply = call.unwrap().into_inner().message().await.unwrap().unwrap();
        let Some(MessageResponse::FileDescriptorResponse(files)) = reply.message_response else {
            panic!("{reply:?}");
        };
        FileDescriptorProto::decode(&*files.file_descriptor_proto[0]).unwrap()
    }};
}

#[tokio::test]
async fn both_versions_of_reflection_serve_the_comments() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    for file in [
        reflected_file!(server, v1),
        reflected_file!(server, v1alpha),
    ] {
        let locations = file.source_code_info.unwrap().location;
        let mut comments = locations.iter().map(|location| location.leading_comments());
        assert!(comments.any(|comment| comment.contains("0 means 100")));
    }
}

/// Also checks what every error promises: that it is short, and that it gives its reason twice.
#[track_caller]
fn assert_error(status: Status, code: Code, start: &str) {
    assert_eq!(status.code(), code, "{status:?}");
    assert!(status.message().starts_with(start), "{status:?}");

    let bytes = status.message().len() + status.details().len();
    assert!(bytes < 4000, "Python's client would not show this");

    let details = status.get_details_error_info().unwrap();
    let reason = status.metadata().get("tunedb-reason").unwrap();
    assert_eq!(reason, &details.reason);
}

#[track_caller]
fn assert_invalid(status: Status, start: &str) {
    assert_error(status, Code::InvalidArgument, start);
}

#[tokio::test]
async fn errors_of_a_lookup_have_the_right_code_and_name_the_field() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let error_of = async |request| server.records().get_best(request).await.unwrap_err();

    let empty = GetBestRequest::default();
    assert_invalid(error_of(empty).await, "workload: is required");

    let torn_key = GetBestRequest {
        workload: workload("[1,"),
        ..query("llvm", "")
    };
    assert_invalid(error_of(torn_key).await, "workload.key_json: ");

    let long_target = query(&"x ".repeat(8000), "");
    assert_invalid(error_of(long_target).await, "target: ");

    let unknown_policy = GetBestRequest {
        policy: 9,
        ..query("llvm", "")
    };
    assert_invalid(error_of(unknown_policy).await, "policy: 9");

    let at = |at: &str| GetBestRequest {
        at: at.into(),
        ..query("llvm", "")
    };
    assert_error(error_of(at("7")).await, Code::OutOfRange, "at: revision 7");
    let no_snapshot = error_of(at("v1")).await;
    assert_error(no_snapshot, Code::NotFound, "at: there is no snapshot");
}

#[tokio::test]
async fn errors_of_a_list_have_the_right_code_and_name_the_field() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let error_of = async |request| server.records().list_records(request).await.unwrap_err();

    let negative_size = pb::ListRecordsRequest {
        page_size: -1,
        ..Default::default()
    };
    assert_invalid(error_of(negative_size).await, "page_size: ");

    let top_of_all_workloads = pb::ListRecordsRequest {
        top: 1,
        ..Default::default()
    };
    assert_invalid(error_of(top_of_all_workloads).await, "top: ");

    let bad_id = pb::ListRecordsRequest {
        filter: Some(pb::RecordFilter {
            ids: vec!["zz".into()],
            ..Default::default()
        }),
        ..Default::default()
    };
    assert_invalid(error_of(bad_id).await, "filter.ids: ");
}

#[tokio::test]
async fn errors_of_other_calls_have_the_right_code_and_name_the_field() {
    let db = Db::new();
    let server = db.serve(&[]).await;

    let unknown_workload = pb::GetWorkloadRequest {
        workload: workload(GEMM),
        at: String::new(),
    };
    let reply = server.catalog().get_workload(unknown_workload).await;
    assert_error(reply.unwrap_err(), Code::NotFound, "workload: ");

    let unknown_format = pb::ExportLogRequest {
        format: "csv".into(),
        ..Default::default()
    };
    let reply = server.records().export_log(unknown_format).await;
    assert_invalid(reply.unwrap_err(), "format: ");

    let everything = pb::RelabelRecordsRequest {
        device: "a".into(),
        filter: Some(Default::default()),
        dry_run: false,
    };
    let reply = server.records().relabel_records(everything).await;
    assert_invalid(reply.unwrap_err(), "filter: is required");
}

/// The items of every page. `fetch` takes a page token, and gives a page and the next token.
async fn all_pages<T>(fetch: impl AsyncFn(String) -> (Vec<T>, String)) -> Vec<T> {
    let mut items = Vec::new();
    let mut token = String::new();
    loop {
        let (page, next_token) = fetch(token).await;
        items.extend(page);
        if next_token.is_empty() {
            return items;
        }
        token = next_token;
    }
}

#[tokio::test]
async fn workloads_and_devices_are_paged() {
    for db in Db::on_both_engines().await {
        let server = db.serve(&[]).await;
        let keys = [0, 1, 2, 3, 4].map(|number| format!(r#"["op", {number}]"#));
        let labels = ["b", "", "É", "A", "a"];
        let items = keys.iter().zip(labels).map(|(key, label)| {
            fields(pb::RecordFields {
                workload: workload(key),
                device: label.into(),
                ..trial(1, 0.1)
            })
        });
        server.submit(items).await;

        let workloads = all_pages(async |page_token| {
            let request = pb::ListWorkloadsRequest {
                page_size: 2,
                page_token,
                ..Default::default()
            };
            let reply = server.catalog().list_workloads(request).await;
            let page = reply.unwrap().into_inner();
            (page.workloads, page.next_page_token)
        })
        .await;
        let listed_keys: Vec<_> = workloads.into_iter().map(|one| one.key_json).collect();
        assert_eq!(listed_keys, keys);

        let devices = all_pages(async |page_token| {
            let request = pb::ListDevicesRequest {
                page_size: 1,
                page_token,
                ..Default::default()
            };
            let reply = server.catalog().list_devices(request).await;
            let page = reply.unwrap().into_inner();
            (page.devices, page.next_page_token)
        })
        .await;
        let counts: Vec<_> = devices
            .iter()
            .map(|one| (&*one.name, one.records))
            .collect();
        assert_eq!(counts, [("", 1), ("A", 2), ("b", 1), ("É", 1)]);
    }
}
