//! A client and a server of different releases never change more records than were meant.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use prost::{
    Message,
    bytes::{Buf, BufMut},
    encoding::{self, DecodeContext, WireType},
};
use tokio::net::TcpListener;
use tonic::{Code, Request, Response, Status, service::Routes, transport::server::TcpIncoming};
use tonic_prost::ProstCodec;

use super::{LOG, fails_with, run_on};
use crate::{support::*, v1 as pb};

/// A message that is sent as these bytes, and that ignores what it receives.
#[derive(Default)]
struct Raw(Vec<u8>);

impl Message for Raw {
    fn encode_raw(&self, buffer: &mut impl BufMut) {
        buffer.put_slice(&self.0);
    }

    fn merge_field(
        &mut self,
        number: u32,
        wire_type: WireType,
        buffer: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), prost::DecodeError> {
        encoding::skip_field(wire_type, number, buffer, context)
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

/// An encoded field that holds text or a message.
fn field(number: u32, value: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoded = Vec::new();
    encoding::bytes::encode(number, &value.as_ref().to_vec(), &mut encoded);
    encoded
}

async fn call(server: &Server, method: &str, request: Vec<u8>) -> Result<(), Status> {
    let path = format!("/tunedb.v1.RecordService/{method}");
    let mut client = tonic::client::Grpc::new(server.channel.clone());
    client.ready().await.unwrap();
    let codec = ProstCodec::<Raw, Raw>::default();
    let reply = client.unary(Request::new(Raw(request)), path.parse().unwrap(), codec);
    reply.await.map(drop)
}

#[tokio::test]
async fn a_change_with_an_unknown_field_is_refused_but_a_read_is_not() {
    let db = Db::new();
    let server = db.serve(&[]).await;
    server.submit([fields(trial(1, 1.0))]).await;
    let record = server.list(Default::default()).await.remove(0);

    let unknown = field(900, "from a later release");
    let id = field(1, &record.workload_id);
    let filter = field(1, &id);
    let with_unknown = |known: &[u8]| [known, &unknown].concat();
    let requests = [
        ("request", with_unknown(&field(1, &filter))),
        ("filter", field(1, with_unknown(&filter))),
        ("filter.workload", field(1, field(1, with_unknown(&id)))),
    ];
    // The second field is the device or the reason.
    let methods = [
        ("RelabelRecords", field(2, "box")),
        ("RetractRecords", field(2, "noisy")),
        ("RestoreRecords", Vec::new()),
    ];
    for (holder, request) in requests {
        for (method, rest) in &methods {
            let refusal = call(&server, method, [&request[..], rest].concat()).await;
            let refusal = refusal.unwrap_err();
            assert_eq!(refusal.code(), Code::InvalidArgument);
            let start = format!("{holder}: has the field number 900,");
            assert!(refusal.message().starts_with(&start), "{refusal}");
        }
        call(&server, "ListRecords", request).await.unwrap();
    }
    let ban = [field(1, with_unknown(&id)), field(3, "{}")].concat();
    for method in ["BanConfig", "UnbanConfig"] {
        let refusal = call(&server, method, ban.clone()).await.unwrap_err();
        assert!(refusal.message().contains("field number 900"), "{refusal}");
    }
    assert_eq!(server.list(Default::default()).await, [record]);

    let known = [field(1, filter), field(2, "noisy")].concat();
    call(&server, "RetractRecords", known).await.unwrap();
    assert_eq!(server.list(Default::default()).await, []);
}

/// Lists release 1's capabilities, gives other calls an empty reply, and notes each method.
#[derive(Clone, Default)]
struct OldServer {
    called: Arc<Mutex<Vec<String>>>,
}

impl OldServer {
    /// Gives its address.
    async fn start(&self) -> String {
        let server = self.clone();
        let service = tower::service_fn(move |request| server.clone().answer(request));
        let routes = Routes::from(axum::Router::new().fallback_service(service));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let router = tonic::transport::Server::builder().add_routes(routes);
        tokio::spawn(router.serve_with_incoming(TcpIncoming::from(listener)));
        address
    }

    async fn answer(
        self,
        request: axum::extract::Request,
    ) -> Result<http::Response<tonic::body::Body>, Infallible> {
        let method = request.uri().path().rsplit('/').next().unwrap().to_owned();
        let mut reply = pb::GetServerInfoResponse::default();
        if method == "GetServerInfo" {
            reply.capabilities.push("fleet".into());
        }
        self.called.lock().unwrap().push(method);
        let handler = tower::service_fn(move |_: Request<Raw>| {
            std::future::ready(Ok::<_, Status>(Response::new(reply.clone())))
        });
        let mut server = tonic::server::Grpc::new(ProstCodec::default());
        Ok(server.unary(handler, request).await)
    }

    fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.called.lock().unwrap())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_sends_an_old_server_no_field_that_it_would_ignore() {
    let db = Db::new();
    let old = OldServer::default();
    let address = old.start().await;

    let retract = ["retract", "--tuner", "autotvm", "--reason", "noisy"];
    run_on(&db, &address, &retract).exits(0);
    // Since nothing was retracted, the command also asks why.
    assert_eq!(old.take_calls(), ["RetractRecords", "ListRecords"]);

    let retract_code = [&retract[..], &["--code", "v1"]].concat();
    let log = data(LOG);
    let ban = [
        "ban", "--name", "conv", "--config", "{}", "--reason", "it hangs",
    ];
    let refused: [(&[&str], &str); 7] = [
        (&retract_code, "code"),
        (&["records", "--code", "v1"], "code"),
        (&["import", &log, "--toolchain", "gcc 13"], "code"),
        (&["best", "--workload", "[1]", "--rank", "stable"], "ranks"),
        (&["watch", "--rank", "median"], "ranks"),
        (&ban, "bans"),
        (&["devices", "alias", "a", "b"], "aliases"),
    ];
    for (command, capability) in refused {
        let lacks = format!("lacks the capability \"{capability}\"");
        fails_with(run_on(&db, &address, command), &lacks);
        assert_eq!(old.take_calls(), ["GetServerInfo"], "{command:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_checks_the_server_that_it_moves_on_to() {
    let db = Db::new();
    db.import(&[&data(LOG)]);
    let old = OldServer::default();
    let new = db.serve(&[]).await;
    let addresses = format!("{},{}", new.address, old.start().await);
    let retract = ["retract", "--code", "v1", "--reason", "noisy"];

    assert_eq!(run_on(&db, &addresses, &retract).one()["retracted"], 0);
    assert!(old.take_calls().is_empty());

    drop(new);
    fails_with(run_on(&db, &addresses, &retract), "is too old for `code`");
    assert_eq!(old.take_calls(), ["GetServerInfo"]);
}
