//! Runs 10,000 simulated workers against one server, for longer than their timeout.
//!
//! Each sends what `python/tunedb/_worker/loop.py` sends, at its pace. Unlike real workers they
//! share connections, and they share the machine with the server.

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs,
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::{
    task::{JoinSet, LocalSet},
    time::{sleep, sleep_until},
};
use tonic::transport::{Channel, Endpoint};

use crate::{
    Bench,
    process::Server,
    table::{Goal, figure, row},
    v1::{
        self as pb, fleet_service_client::FleetServiceClient,
        record_service_client::RecordServiceClient,
    },
};

const WORKERS: usize = 10_000;
const CONNECTIONS: usize = 500;
const DEVICE: &str = "box";
const TUNER: &str = "mine";

// The Python worker's defaults.
const TIMEOUT: Duration = Duration::from_secs(60);
const HEARTBEAT_EVERY: Duration = Duration::from_secs(15);
const POLL_EVERY: Duration = Duration::from_secs(2);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);

/// The workers start one after another over this time. The cores are measured afterwards.
const STARTING: Duration = HEARTBEAT_EVERY;
const MEASURED: Duration = Duration::from_secs(65);

pub struct Fleet {
    pub section: &'static str,
    work: &'static str,
    /// One worker in this many holds a lease. For each of the others, a job waits that fits nobody.
    busy_one_in: usize,
    idle_heartbeat_every: Duration,
}

pub const FLEETS: [Fleet; 3] = [
    Fleet {
        section: "workers",
        work: "10,000 workers hold leases",
        busy_one_in: 1,
        idle_heartbeat_every: HEARTBEAT_EVERY,
    },
    Fleet {
        section: "idle-workers",
        work: "1,000 workers hold leases, and 9,000 poll",
        busy_one_in: 10,
        idle_heartbeat_every: HEARTBEAT_EVERY,
    },
    Fleet {
        section: "old-workers",
        work: "The same with release 1's workers",
        busy_one_in: 10,
        idle_heartbeat_every: Duration::ZERO,
    },
];

#[derive(Default)]
struct Tally {
    calls: Cell<usize>,
    failed_calls: Cell<usize>,
    leases: Cell<usize>,
    lost_leases: Cell<usize>,
}

impl Tally {
    /// `None` if the call failed. The Python worker then tries again.
    fn count<T>(&self, reply: tonic::Result<tonic::Response<T>>) -> Option<T> {
        self.calls.update(|calls| calls + 1);
        if reply.is_err() {
            self.failed_calls.update(|calls| calls + 1);
        }
        reply.ok().map(tonic::Response::into_inner)
    }
}

impl Fleet {
    pub fn run(&'static self, bench: &Bench) -> Result<()> {
        let server = Server::start(bench.path(&format!("{}.sqlite", self.section)), &[])?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        LocalSet::new().block_on(&runtime, self.measure(&server))
    }

    async fn measure(&'static self, server: &Server) -> Result<()> {
        let endpoint = Endpoint::from_shared(format!("http://{}", server.address))?;
        let endpoint = endpoint.timeout(CALL_TIMEOUT);
        let channels: Vec<Channel> = (0..CONNECTIONS).map(|_| endpoint.connect_lazy()).collect();
        let creating = stream::iter(0..WORKERS).map(|number| self.add_job(&channels[0], number));
        creating.buffer_unordered(16).try_collect::<()>().await?;

        let tally = Rc::new(Tally::default());
        let started = Instant::now();
        let mut running = JoinSet::new();
        for (number, channel) in (0..WORKERS).zip(channels.iter().cycle()) {
            let worker = Worker {
                fleet: self,
                number,
                channel: channel.clone(),
                tally: tally.clone(),
                end: started + STARTING + MEASURED,
            };
            running.spawn_local(worker.live(started + STARTING * number as u32 / WORKERS as u32));
        }

        let counters = || -> Result<[f64; 3]> {
            let own = cpu_seconds(std::process::id())?;
            Ok([cpu_seconds(server.pid())?, own, tally.calls.get() as f64])
        };
        sleep_until((started + STARTING).into()).await;
        let (before, measuring) = (counters()?, Instant::now());
        sleep(MEASURED).await;
        let (after, seconds) = (counters()?, measuring.elapsed().as_secs_f64());
        let [cores, own_cores, calls] = [0, 1, 2].map(|at| (after[at] - before[at]) / seconds);
        running.join_all().await;

        let leases = tally.leases.get();
        let wanted = WORKERS / self.busy_one_in;
        ensure!(leases == wanted, "{leases} leases were given, not {wanted}");
        let lost = figure(tally.lost_leases.get() as f64, "leases lost");
        row(
            self.work,
            lost,
            figure(leases as f64, "held"),
            Goal::AtMost(0.0),
        );
        let failed = figure(tally.failed_calls.get() as f64, "calls failed");
        let made = figure(tally.calls.get() as f64, "made");
        row(self.work, failed, made, Goal::None);

        let room = thread::available_parallelism()?.get() as f64 - own_cores - 0.5;
        let used = format!(
            "cores, for {calls:.0} calls/s in {:.0} MB",
            server.peak_mb()
        );
        let room = figure(room, "left by the workers, less half a core");
        row(self.work, figure(cores, &used), room, Goal::AtMost(1.0));
        Ok(())
    }

    /// The resource that the worker with this number has, and the one that its job needs.
    fn resources(&self, number: usize) -> [BTreeMap<String, String>; 2] {
        let is_busy = number.is_multiple_of(self.busy_one_in);
        let names = if is_busy { ["fpga"; 2] } else { ["dsp", "gpu"] };
        names.map(|name| [(name.into(), "1".into())].into())
    }

    async fn add_job(&self, channel: &Channel, number: usize) -> Result<()> {
        let [_, resources] = self.resources(number);
        let request = pb::CreateJobRequest {
            workload: Some(workload(format!(r#"["gemm", {number}]"#))),
            device: DEVICE.into(),
            terms: Some(pb::JobTerms {
                resources,
                ..Default::default()
            }),
            ..Default::default()
        };
        let mut client = FleetServiceClient::new(channel.clone());
        client.create_job(request).await?;
        Ok(())
    }
}

struct Worker {
    fleet: &'static Fleet,
    number: usize,
    channel: Channel,
    tally: Rc<Tally>,
    end: Instant,
}

impl Worker {
    async fn live(self, start: Instant) {
        sleep_until(start.into()).await;
        while !self.register().await && Instant::now() < self.end {
            sleep(POLL_EVERY).await;
        }
        let mut heartbeat_due = Instant::now();
        while Instant::now() < self.end {
            if Instant::now() >= heartbeat_due && self.heartbeat(Vec::new()).await.is_some() {
                heartbeat_due = Instant::now() + self.fleet.idle_heartbeat_every;
            }
            let expiry = Instant::now() + TIMEOUT;
            if let Some(pb::LeaseJobResponse {
                job: Some(job),
                lease_id,
                ..
            }) = self.poll().await
            {
                self.tally.leases.update(|leases| leases + 1);
                self.submit_trial(job).await;
                if !self.keep_lease(lease_id, expiry).await {
                    self.tally.lost_leases.update(|leases| leases + 1);
                }
                return;
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Whether a heartbeat after the end still finds the lease held.
    async fn keep_lease(&self, lease_id: String, mut expiry: Instant) -> bool {
        loop {
            let time_left = expiry.saturating_duration_since(Instant::now());
            if time_left < TIMEOUT / 100 {
                return false;
            }
            sleep(HEARTBEAT_EVERY.min(time_left / 2)).await;
            let sent_at = Instant::now();
            match self.heartbeat(vec![lease_id.clone()]).await {
                Some(reply) if !reply.lost_lease_ids.is_empty() => return false,
                Some(_) if sent_at >= self.end => return true,
                Some(_) => expiry = sent_at + TIMEOUT,
                None => {}
            }
        }
    }

    async fn register(&self) -> bool {
        let [resources, _] = self.fleet.resources(self.number);
        let request = pb::RegisterWorkerRequest {
            name: self.name(),
            device: DEVICE.into(),
            tuners: vec![TUNER.into()],
            resources,
            ..Default::default()
        };
        let reply = self.client().register_worker(request).await;
        self.tally.count(reply).is_some()
    }

    async fn heartbeat(&self, lease_ids: Vec<String>) -> Option<pb::HeartbeatResponse> {
        let worker = self.name();
        let request = pb::HeartbeatRequest { worker, lease_ids };
        self.tally.count(self.client().heartbeat(request).await)
    }

    async fn poll(&self) -> Option<pb::LeaseJobResponse> {
        let request = pb::LeaseJobRequest {
            worker: self.name(),
            request_id: format!("{:032x}", self.number),
        };
        self.tally.count(self.client().lease_job(request).await)
    }

    /// With a trial stored, each heartbeat has a budget to check.
    async fn submit_trial(&self, job: pb::Job) {
        let fields = pb::RecordFields {
            workload: job.need.map(|need| workload(need.key_json)),
            config_json: r#"{"tile": 8}"#.into(),
            costs: vec![1e-3],
            ..Default::default()
        };
        let request = pb::SubmitRecordsRequest {
            items: vec![pb::SubmitItem {
                record: Some(pb::submit_item::Record::Fields(fields)),
                ..Default::default()
            }],
            source: format!("job-{}", job.id),
            worker: self.name(),
            device: DEVICE.into(),
            ..Default::default()
        };
        let mut client = RecordServiceClient::new(self.channel.clone());
        self.tally.count(client.submit_records(request).await);
    }

    fn name(&self) -> String {
        format!("worker-{}", self.number)
    }

    fn client(&self) -> FleetServiceClient<Channel> {
        FleetServiceClient::new(self.channel.clone())
    }
}

fn workload(key_json: String) -> pb::WorkloadRef {
    pb::WorkloadRef {
        by: Some(pb::workload_ref::By::KeyJson(key_json)),
        tuner: TUNER.into(),
        variant: None,
    }
}

/// The time that a process has spent on the cores. Linux only.
fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("no process name")?;
    // These are its user time and its system time, in hundredths of a second.
    let ticks = after_name
        .split(' ')
        .skip(11)
        .take(2)
        .map(str::parse::<f64>);
    Ok(ticks.sum::<Result<f64, _>>()? / 100.0)
}
