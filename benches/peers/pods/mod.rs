//! Starts 1,000 simulated pods at once against a server that has just started.
//!
//! Each has a connection of its own, and makes the Triton adapter's calls for 200 kernels. It does
//! not stop to compile or to time a kernel, so the load is harder than that of real pods.

mod launch;

use std::{
    cell::Cell,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bytes::Bytes;
use futures_util::future::try_join_all;
use http::uri::PathAndQuery;
use prost::Message;
use rustix::process::{Resource, getrlimit, setrlimit};
use tonic::{
    Request,
    client::Grpc,
    transport::{Channel, Endpoint},
};

use self::launch::Launch;
use crate::{
    Bench,
    load::{GET_BEST, RawCodec, SUBMIT, on_this_thread},
    process::{Server, median_of},
    reads,
    table::{Goal, figure, row},
    v1 as pb,
};

const SERVER_INFO: &str = "/tunedb.v1.CatalogService/GetServerInfo";
const LIST_BANS: &str = "/tunedb.v1.RecordService/ListBans";
const FIND_MEASURED: &str = "/tunedb.v1.RecordService/FindMeasured";

const PODS: usize = 1000;
const KERNELS: usize = 200;
/// In one launch of this many, a pod has inputs of a length of its own, and so misses and tunes.
const LAUNCHES_PER_MISS: usize = 50;
const USUAL_TOKENS: usize = 4096;
/// The Python client's.
const TIMEOUT: Duration = Duration::from_secs(10);

/// What every pod sends alike for one kernel. It is encoded once, since pods share the cores.
struct Kernel {
    find_measured: Bytes,
    get_best: Bytes,
}

#[derive(Default)]
struct Totals {
    answered: Cell<u64>,
    /// Refused, or timed out.
    failed: Cell<u64>,
    slowest: Cell<Duration>,
}

struct Pod<'a> {
    number: usize,
    client: Grpc<Channel>,
    totals: &'a Totals,
}

impl<'a> Pod<'a> {
    /// As in the Python client, the first call makes the connection, within its own deadline.
    fn new(number: usize, server: &Server, totals: &'a Totals) -> Result<Self> {
        let endpoint = Endpoint::from_shared(format!("http://{}", server.address))?;
        Ok(Self {
            number,
            client: Grpc::new(endpoint.connect_lazy()),
            totals,
        })
    }

    async fn start(mut self, kernels: &[Kernel]) -> Result<()> {
        // The client learns the server's capabilities once for each connection.
        self.call(SERVER_INFO, Bytes::new()).await?;
        for (number, kernel) in kernels.iter().enumerate() {
            self.call(SERVER_INFO, Bytes::new()).await?;
            self.call(LIST_BANS, launch::list_bans()).await?;
            self.call(LIST_BANS, launch::list_bans()).await?;
            if (number + self.number).is_multiple_of(LAUNCHES_PER_MISS) {
                let tokens = USUAL_TOKENS + 1 + self.number;
                self.miss(Launch {
                    kernel: number,
                    tokens,
                })
                .await?;
            } else {
                self.hit(kernel).await?;
            }
        }
        Ok(())
    }

    async fn hit(&mut self, kernel: &Kernel) -> Result<()> {
        self.find_measured(kernel.find_measured.clone(), true)
            .await?;
        if let Some(reply) = self.call(GET_BEST, kernel.get_best.clone()).await?
            && self.checks_hits()
        {
            ensure!(pb::GetBestResponse::decode(reply)?.found(), "a pod missed");
        }
        Ok(())
    }

    async fn miss(&mut self, launch: Launch) -> Result<()> {
        self.find_measured(launch.find_measured(), false).await?;
        self.find_measured(launch.find_imported(), false).await?;
        self.submit(launch).await
    }

    async fn find_measured(&mut self, request: Bytes, is_tried: bool) -> Result<()> {
        if let Some(reply) = self.call(FIND_MEASURED, request).await?
            && (!is_tried || self.checks_hits())
        {
            let results = pb::FindMeasuredResponse::decode(reply)?.results;
            let is_right = !results.is_empty() && results.iter().all(|it| it.tried() == is_tried);
            ensure!(is_right, "a pod was told wrongly what had been tried");
        }
        Ok(())
    }

    async fn submit(&mut self, launch: Launch) -> Result<()> {
        // The client asks for the capabilities again before each change.
        self.call(SERVER_INFO, Bytes::new()).await?;
        if let Some(reply) = self.call(SUBMIT, launch.submit(self.number)).await? {
            let results = pb::SubmitRecordsResponse::decode(reply)?.results;
            let is_added = |result: &pb::ItemResult| result.outcome() == pb::Outcome::Added;
            ensure!(results.iter().all(is_added), "not added: {results:?}");
        }
        Ok(())
    }

    /// As in the other benchmarks, few of the replies are decoded.
    fn checks_hits(&self) -> bool {
        self.number.is_multiple_of(64)
    }

    /// `None` if the call failed.
    async fn call(&mut self, method: &'static str, message: Bytes) -> Result<Option<Bytes>> {
        let mut request = Request::new(message);
        request.set_timeout(TIMEOUT);
        let started = Instant::now();
        self.client.ready().await?;
        let path = PathAndQuery::from_static(method);
        let reply = self.client.unary(request, path, RawCodec).await;

        let (totals, took) = (self.totals, started.elapsed());
        totals.slowest.update(|slowest| slowest.max(took));
        let reply = reply.ok().filter(|_| took <= TIMEOUT);
        let count = if reply.is_some() {
            &totals.answered
        } else {
            &totals.failed
        };
        count.update(|count| count + 1);
        Ok(reply.map(tonic::Response::into_inner))
    }
}

fn usual_launches() -> impl Iterator<Item = Launch> {
    (0..KERNELS).map(|kernel| Launch {
        kernel,
        tokens: USUAL_TOKENS,
    })
}

/// Stores what one earlier pod has tuned.
fn fill(database: &Path) -> Result<()> {
    let server = Server::start(database, &[])?;
    let totals = Totals::default();
    on_this_thread(async {
        let mut earlier = Pod::new(PODS, &server, &totals)?;
        for launch in usual_launches() {
            earlier.submit(launch).await?;
        }
        Ok(())
    })?;
    ensure!(totals.failed.get() == 0, "the kernels were not stored");
    Ok(())
}

pub fn start_at_once(bench: &Bench) -> Result<()> {
    let mut open_files = getrlimit(Resource::Nofile);
    open_files.current = open_files.maximum;
    setrlimit(Resource::Nofile, open_files)?;

    let database = bench.path("pods.sqlite");
    fill(&database)?;
    let requests = |launch: Launch| Kernel {
        find_measured: launch.find_measured(),
        get_best: launch.get_best(),
    };
    let kernels: Vec<Kernel> = usual_launches().map(requests).collect();

    let server = Server::start(&database, &[])?;
    let totals = Totals::default();
    let started = Instant::now();
    on_this_thread(async {
        let start = async |number| Pod::new(number, &server, &totals)?.start(&kernels).await;
        try_join_all((0..PODS).map(start)).await
    })?;
    let rate = totals.answered.get() as f64 / started.elapsed().as_secs_f64();

    let queries: Vec<Bytes> = kernels.into_iter().map(|it| it.get_best).collect();
    let callers = vec![queries; 64];
    let cached = median_of(5, || {
        Ok(reads::get_best(&server, &callers, 1.0)?.calls_per_second)
    })?;

    let work = format!("{PODS} pods start at once, {KERNELS} Triton kernels each");
    let (rate, cached) = (
        figure(rate, "calls/s"),
        figure(cached, "/s, cached `GetBest`"),
    );
    row(&work, rate, cached, Goal::AtLeast(0.5));
    let (failed, answered) = (totals.failed.get() as f64, totals.answered.get() as f64);
    let slowest = totals.slowest.get().as_secs_f64();
    row(
        "The same: calls that were refused or timed out",
        figure(failed, "calls"),
        figure(
            answered,
            &format!("answered, the slowest in {slowest:.1} s"),
        ),
        Goal::AtMost(0.0),
    );
    Ok(())
}
