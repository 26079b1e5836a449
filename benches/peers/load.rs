//! Callers that send ready-made requests and leave replies undecoded, since they share the cores with the server.

use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::{Buf, BufMut, Bytes};
use http::uri::PathAndQuery;
use tonic::{
    Status,
    client::Grpc,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    transport::Endpoint,
};

pub const NO_OP: &str = "/grpc.health.v1.Health/Check";
pub const GET_BEST: &str = "/tunedb.v1.RecordService/GetBest";
pub const LIST: &str = "/tunedb.v1.RecordService/ListRecords";
pub const SUBMIT: &str = "/tunedb.v1.RecordService/SubmitRecords";

pub struct Load<'a> {
    pub method: &'static str,
    /// What each caller sends. One that runs out stops them all, unless they repeat.
    pub requests: &'a [Vec<Bytes>],
    pub repeat: bool,
    pub connections: usize,
    pub seconds: f64,
    /// Looks at one reply in every few, so that a figure cannot come from misses or refusals.
    pub check: fn(Bytes) -> bool,
}

pub struct Outcome {
    pub calls_per_second: f64,
    sorted_seconds: Vec<f64>,
}

impl Outcome {
    pub fn percentile_ms(&self, percent: usize) -> f64 {
        1e3 * self.sorted_seconds[self.sorted_seconds.len() * percent / 100]
    }
}

impl Load<'_> {
    pub fn run(&self, address: &str) -> Result<Outcome> {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async {
                let mut channels = Vec::new();
                for _ in 0..self.connections {
                    channels.push(
                        Endpoint::from_shared(format!("http://{address}"))?
                            .connect()
                            .await?,
                    );
                }
                let started = Instant::now();
                let deadline =
                    std::cell::Cell::new(started + Duration::from_secs_f64(self.seconds));
                let callers = self.requests.iter().zip(channels.iter().cycle()).map(
                    async |(requests, channel)| {
                        let (mut client, mut times) = (Grpc::new(channel.clone()), Vec::new());
                        for request in requests.iter().cycle().take(if self.repeat {
                            usize::MAX
                        } else {
                            requests.len()
                        }) {
                            let sent = Instant::now();
                            if sent >= deadline.get() {
                                break;
                            }
                            client.ready().await?;
                            let path = PathAndQuery::from_static(self.method);
                            let reply = client
                                .unary(tonic::Request::new(request.clone()), path, Raw)
                                .await?
                                .into_inner();
                            anyhow::ensure!(
                                times.len() % 64 != 0 || (self.check)(reply),
                                "{} gave a wrong reply",
                                self.method
                            );
                            times.push(sent.elapsed().as_secs_f64());
                        }
                        deadline.set(started);
                        Ok(times)
                    },
                );
                let mut sorted_seconds =
                    futures_util::future::try_join_all(callers).await?.concat();
                let calls_per_second =
                    sorted_seconds.len() as f64 / started.elapsed().as_secs_f64();
                sorted_seconds.sort_by(f64::total_cmp);
                Ok(Outcome {
                    calls_per_second,
                    sorted_seconds,
                })
            })
    }
}

struct Raw;

impl Codec for Raw {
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

impl Encoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn encode(&mut self, item: Bytes, out: &mut EncodeBuf) -> Result<(), Status> {
        out.put(item);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, bytes: &mut DecodeBuf) -> Result<Option<Bytes>, Status> {
        Ok(Some(bytes.copy_to_bytes(bytes.remaining())))
    }
}
