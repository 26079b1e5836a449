//! Puts a server under load from many gRPC callers, and times their calls.
//!
//! The callers share the cores with the server. So they send requests that are already encoded, and
//! decode few of the replies.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bytes::{Buf, BufMut, Bytes};
use futures_util::future::try_join_all;
use http::uri::PathAndQuery;
use tonic::{
    Request, Status,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    transport::{Channel, Endpoint},
};

pub const NO_OP: &str = "/grpc.health.v1.Health/Check";
pub const GET_BEST: &str = "/tunedb.v1.RecordService/GetBest";
pub const LIST: &str = "/tunedb.v1.RecordService/ListRecords";
pub const SUBMIT: &str = "/tunedb.v1.RecordService/SubmitRecords";

/// One reply in this many is checked.
const CHECK_EVERY: usize = 64;

pub struct Load<'a> {
    pub method: &'static str,
    /// What each caller sends. Unless they repeat, the first caller that runs out stops them all.
    pub requests: &'a [Vec<Bytes>],
    pub repeat: bool,
    pub connections: usize,
    pub seconds: f64,
    /// Whether a reply is right, so that a figure cannot come from misses or refusals.
    pub check: fn(Bytes) -> bool,
}

pub struct CallTimes {
    pub calls_per_second: f64,
    sorted_seconds: Vec<f64>,
}

impl CallTimes {
    pub fn mean_ms(&self) -> f64 {
        1e3 * self.sorted_seconds.iter().sum::<f64>() / self.sorted_seconds.len() as f64
    }

    pub fn percentile_ms(&self, percent: usize) -> f64 {
        1e3 * self.sorted_seconds[self.sorted_seconds.len() * percent / 100]
    }
}

/// Runs callers on one thread, which leaves the other cores to the server.
pub fn on_this_thread<T>(callers: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()?.block_on(callers)
}

impl Load<'_> {
    pub fn run(&self, address: &str) -> Result<CallTimes> {
        on_this_thread(self.run_callers(address))
    }

    async fn run_callers(&self, address: &str) -> Result<CallTimes> {
        let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
        let mut channels = Vec::new();
        for _ in 0..self.connections {
            channels.push(endpoint.connect().await?);
        }
        let started = Instant::now();
        let deadline = Cell::new(started + Duration::from_secs_f64(self.seconds));
        let callers = self
            .requests
            .iter()
            .zip(channels.iter().cycle())
            .map(|(requests, channel)| self.run_caller(requests, channel, &deadline));
        let mut seconds = try_join_all(callers).await?.concat();
        let calls_per_second = seconds.len() as f64 / started.elapsed().as_secs_f64();
        seconds.sort_by(f64::total_cmp);
        Ok(CallTimes {
            calls_per_second,
            sorted_seconds: seconds,
        })
    }

    /// Makes one call at a time until the deadline, and gives the seconds that each took.
    async fn run_caller(
        &self,
        requests: &[Bytes],
        channel: &Channel,
        deadline: &Cell<Instant>,
    ) -> Result<Vec<f64>> {
        let mut client = Grpc::new(channel.clone());
        let mut seconds = Vec::new();
        let calls = if self.repeat {
            usize::MAX
        } else {
            requests.len()
        };
        for (number, request) in requests.iter().cycle().take(calls).enumerate() {
            let sent = Instant::now();
            if sent >= deadline.get() {
                break;
            }
            client.ready().await?;
            let path = PathAndQuery::from_static(self.method);
            let reply = client
                .unary(Request::new(request.clone()), path, RawCodec)
                .await?;
            if number % CHECK_EVERY == 0 {
                let is_right = (self.check)(reply.into_inner());
                ensure!(is_right, "{} gave a wrong reply", self.method);
            }
            seconds.push(sent.elapsed().as_secs_f64());
        }
        // The other callers stop too, so that the whole run is under the full load.
        deadline.set(Instant::now());
        Ok(seconds)
    }
}

/// Sends and receives messages as the bytes that they are.
pub struct RawCodec;

impl Codec for RawCodec {
    type Encode = Bytes;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, out: &mut EncodeBuf) -> Result<(), Status> {
        out.put(item);
        Ok(())
    }
}

impl Decoder for RawCodec {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf) -> Result<Option<Bytes>, Status> {
        Ok(Some(bytes.copy_to_bytes(bytes.remaining())))
    }
}
