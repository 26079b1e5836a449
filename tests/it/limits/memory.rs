//! A call counts for the memory that it takes, however small it is on the wire.

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use prost::Message;
use prost_types::{ListValue, Value, value::Kind};
use tonic::{Code, codec::CompressionEncoding};

use super::{capped_server, raw::*};
use crate::{
    support::*,
    v1::{self as pb, Outcome, workload_ref::By},
};

#[tokio::test]
async fn a_request_is_refused_by_its_size_once_unpacked_and_decoded() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let call = |sent: Sent| sent.call(&server.channel, GET_BEST);

    let nested = call(Sent::gzipped(&lookup_with_many_objects(31 * MIB))).await;
    assert_eq!(nested.code(), Code::InvalidArgument, "{nested:?}");
    limits.assert_named("decoded_bytes", nested.message());

    let too_long = call(Sent::gzipped(&vec![0; limits.over("request_bytes")])).await;
    assert_eq!(too_long.code(), Code::ResourceExhausted, "{too_long:?}");
    limits.assert_named("request_bytes", too_long.message());

    assert!(peak_mib(&server) < 200, "{}", peak_mib(&server));
}

#[tokio::test]
async fn a_request_that_is_badly_framed_or_packed_is_refused() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    let lookup = query("", "").encode_to_vec();
    let packed = gzip(&lookup);
    let understated = [&packed[..packed.len() - 4], &1_u32.to_le_bytes()].concat();
    for (sent, cause) in [
        (Sent::gzipped(&lookup), ""),
        (Sent::with_flag(1, &understated), "not valid gzip"),
        (Sent::with_flag(1, &packed[..12]), "not valid gzip"),
        (Sent::with_flag(1, b""), "not valid gzip"),
        (Sent::with_flag(7, &lookup), "compression flag"),
        (Sent::with_flag(0, b"\x0a\x7f"), "not a valid protobuf"),
        (Sent::gzipped(&lookup).without_last_byte(), "in the middle"),
    ] {
        let status = sent.call(&server.channel, GET_BEST).await;
        assert_eq!(status.code() == Code::Ok, cause.is_empty(), "{status:?}");
        assert!(status.message().contains(cause), "{status:?}");
    }
}

#[tokio::test]
async fn a_call_that_needs_no_token_may_send_little() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    for path in [
        "/grpc.health.v1.Health/Check",
        "/grpc.health.v1.Health/Watch",
    ] {
        let sent = Sent::with_flag(0, &field(1, &[b'x'; 20_000]));
        let status = sent.call(&server.channel, path).await;
        assert!(status.message().contains("limit is 16384"), "{status:?}");
    }
}

#[tokio::test]
async fn compressed_requests_count_at_their_unpacked_size() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    server.submit([fields(trial(1, 0.1))]).await;
    let sent = Sent::gzipped(&suggestion_request(20 * MIB));

    let statuses = join_all((0..30).map(|_| sent.call(&server.channel, SUGGEST))).await;

    let is_refusal = |status: &&tonic::Status| status.code() == Code::Unavailable;
    let refusals: Vec<_> = statuses.iter().filter(is_refusal).collect();
    assert!((1..30).contains(&refusals.len()), "{statuses:?}");
    limits.assert_named("in_flight_bytes", refusals[0].message());
    assert!(peak_mib(&server) < 250, "{}", peak_mib(&server));
}

#[tokio::test]
async fn unfinished_first_messages_of_imports_count_and_lookups_still_get_in() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let unfinished = Sent::with_flag(0, &vec![0; 30 * MIB]);
    let unfinished = unfinished.without_last_byte().left_open();
    let start = |_| unfinished.call(&server.channel, IMPORT);
    let mut imports: FuturesUnordered<_> = (0..20).map(start).collect();

    // Three fit.
    while imports.len() > 3 {
        let status = imports.next().await.unwrap();
        assert_eq!(status.code(), Code::Unavailable, "{status:?}");
        limits.assert_named("in_flight_bytes", status.message());
    }

    server.submit([fields(trial(1, 0.1))]).await;
    assert_eq!(tile(&server.best(query("", "")).await), Some(1));
    assert!(peak_mib(&server) < 200, "{}", peak_mib(&server));
}

#[tokio::test]
async fn replies_that_nobody_reads_count() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    store_bulky_records(&server, 2).await;
    let list = Sent::message(&pb::ListRecordsRequest::default());
    let channel = channel_with_no_buffer(&server);

    // About a hundred fit.
    let unread = join_all((0..250).map(|_| list.start(&channel, LIST_RECORDS))).await;

    assert_eq!(server.best(query("", "")).await.found, Some(true));
    assert!(peak_mib(&server) < 220, "{}", peak_mib(&server));
    let statuses = join_all(unread.into_iter().map(final_status)).await;
    let failures = statuses.iter().filter(|status| status.code() != Code::Ok);
    assert!((140..250).contains(&failures.clone().count()));
    failures.for_each(|status| limits.assert_named("in_flight_bytes", status.message()));
}

/// A key of 40 numbers, as a protobuf value.
fn long_key() -> Option<pb::WorkloadRef> {
    let value = |kind| Value { kind: Some(kind) };
    let values = vec![value(Kind::NumberValue(3.0)); 40];
    Some(pb::WorkloadRef {
        by: Some(By::Key(value(Kind::ListValue(ListValue { values })))),
        ..workload(GEMM)?
    })
}

#[tokio::test]
async fn the_largest_real_requests_pass_also_as_gzip() {
    let db = Db::new();
    let (server, limits) = capped_server(&db).await;
    let most = |name| limits.over(name) - 1;
    let with_long_key = |tile| pb::RecordFields {
        workload: long_key(),
        ..trial(tile as u64, 0.1)
    };
    let with_most_costs = |tile| pb::RecordFields {
        costs: vec![0.25; most("record_costs")],
        ..trial(tile, 0.1)
    };
    let records = (0..most("batch_records")).map(with_long_key);
    let with_largest_module = pb::SubmitRecordsRequest {
        contexts: vec!["m".repeat(most("context_bytes"))],
        ..batch([fields(trial(99, 0.1))])
    };

    let mut client = server.records().send_compressed(CompressionEncoding::Gzip);
    for request in [
        batch(records.map(fields)),
        batch((0..8).map(with_most_costs).map(fields)),
        with_largest_module.clone(),
    ] {
        let added = vec![Outcome::Added; request.items.len()];
        let reply = client.submit_records(request).await.unwrap();
        assert_eq!(outcomes(reply.get_ref()), added);
    }
    let plain = server.records().submit_records(with_largest_module).await;
    assert_eq!(outcomes(plain.unwrap().get_ref()), [Outcome::Duplicate]);
}
