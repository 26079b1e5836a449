//! Calls that a generated client cannot make: half sent, oddly packed, or never read.

use std::{fs, io::Write};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use futures_util::{StreamExt, stream};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use prost::{Message, encoding::encode_varint};
use tonic::{
    Status,
    body::Body,
    transport::{Channel, Endpoint},
};
use tower::ServiceExt;

use crate::{support::*, v1 as pb};

pub const MIB: usize = 1 << 20;
pub const GET_BEST: &str = "/tunedb.v1.RecordService/GetBest";
pub const SUBMIT: &str = "/tunedb.v1.RecordService/SubmitRecords";
pub const IMPORT: &str = "/tunedb.v1.RecordService/ImportLog";
pub const EXPORT: &str = "/tunedb.v1.RecordService/ExportLog";
pub const LIST_RECORDS: &str = "/tunedb.v1.RecordService/ListRecords";
pub const SUGGEST: &str = "/tunedb.v1.LearningService/SuggestConfigs";

/// The bytes of a request.
#[derive(Clone)]
pub struct Sent {
    bytes: Bytes,
    is_finished: bool,
}

impl Sent {
    pub fn message(message: &impl Message) -> Self {
        Self::with_flag(0, &message.encode_to_vec())
    }

    pub fn gzipped(message: &[u8]) -> Self {
        Self::with_flag(1, &gzip(message))
    }

    pub fn with_flag(flag: u8, message: &[u8]) -> Self {
        let length = (message.len() as u32).to_be_bytes();
        Self {
            bytes: [&[flag], &length[..], message].concat().into(),
            is_finished: true,
        }
    }

    /// The client stays, but sends nothing more.
    pub fn left_open(mut self) -> Self {
        self.is_finished = false;
        self
    }

    pub fn without_last_byte(mut self) -> Self {
        self.bytes.truncate(self.bytes.len() - 1);
        self
    }

    /// Gives the response as soon as it begins.
    pub fn start(
        &self,
        channel: &Channel,
        path: &str,
    ) -> impl Future<Output = http::Response<Body>> + use<> {
        let frames = stream::iter([Ok::<_, Status>(Frame::data(self.bytes.clone()))]);
        let silence = stream::pending().take(usize::from(!self.is_finished));
        let is_packed = self.bytes[0] == 1;
        let request = http::Request::post(path)
            .header("content-type", "application/grpc")
            .header("grpc-encoding", if is_packed { "gzip" } else { "identity" })
            .body(Body::new(StreamBody::new(frames.chain(silence))));
        let response = channel.clone().oneshot(request.unwrap());
        async { response.await.unwrap() }
    }

    /// Gives the status that the call ends with.
    pub fn call(&self, channel: &Channel, path: &str) -> impl Future<Output = Status> + use<> {
        let response = self.start(channel, path);
        async { final_status(response.await).await }
    }
}

/// Reads a response to its end.
pub async fn final_status(response: http::Response<Body>) -> Status {
    if let Some(status) = Status::from_header_map(response.headers()) {
        return status;
    }
    let body = response.into_body().collect().await.unwrap();
    Status::from_header_map(body.trailers().unwrap()).unwrap()
}

/// A connection that takes next to nothing of a reply until it is read.
pub fn channel_with_no_buffer(server: &Server) -> Channel {
    Endpoint::from_shared(format!("http://{}", server.address))
        .unwrap()
        .initial_stream_window_size(2048)
        .connect_lazy()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An encoded field that holds text or a message.
pub fn field(number: u8, contents: &[u8]) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    encode_varint(contents.len() as u64, &mut bytes);
    bytes.extend_from_slice(contents);
    bytes
}

/// A `GetBestRequest` of about `bytes`, whose key is a list of objects with one empty member.
pub fn lookup_with_many_objects(bytes: usize) -> Vec<u8> {
    let item = field(1, &field(5, &field(1, b"")));
    let list = field(6, &item.repeat(bytes / item.len()));
    field(1, &field(2, &list))
}

/// A request for suggestions that comes with a module of `bytes`.
pub fn suggestion_request(bytes: usize) -> Vec<u8> {
    let request = pb::SuggestConfigsRequest {
        workload: workload(GEMM),
        device: "new".into(),
        context: "m".repeat(bytes),
        ..Default::default()
    };
    request.encode_to_vec()
}

pub fn export_request() -> pb::ExportLogRequest {
    pb::ExportLogRequest {
        format: "tunedb".into(),
        ..Default::default()
    }
}

/// Stores records of `GEMM` that take about `mib` in a list or an export.
pub async fn store_bulky_records(server: &Server, mib: u64) {
    let bulky = |tile| {
        let mut record = trial(tile, 0.5);
        record.config_json = format!(r#"{{"tile": {tile}, "pad": "{}"}}"#, "p".repeat(MIB / 16));
        fields(record)
    };
    server.submit((0..16 * mib).map(bulky)).await;
}

/// The most memory that the server has had at once.
pub fn peak_mib(server: &Server) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM"));
    let kib = line.unwrap().split_whitespace().nth(1).unwrap();
    kib.parse::<usize>().unwrap() / 1024
}
