//! Runs 200 workers against two servers of one database.
//!
//! The test keeps its own ledger of who holds what, and checks every lease against it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Mutex,
};

use fastrand::Rng;
use futures_util::future::join_all;

use super::*;
use crate::v1::finish_job_request::Ending;

const WORKERS: usize = 200;
const JOBS: usize = 240;
const DEVICES: [&str; 3] = ["a", "b", "c"];

/// The resources that a worker has or a job takes.
#[derive(Debug, Clone, Copy, Default)]
struct Size {
    millicores: u64,
    gpus: u64,
}

impl Size {
    fn amounts(self) -> BTreeMap<String, String> {
        amounts(&[
            ("cpu", &format!("{}m", self.millicores)),
            ("nvidia.com/gpu", &self.gpus.to_string()),
        ])
    }
}

struct SimulatedWorker {
    number: usize,
    name: String,
    device: &'static str,
    size: Size,
}

#[derive(Default)]
struct Ledger {
    job_sizes: HashMap<u64, Size>,
    /// The number of the worker that holds each running job.
    holders: HashMap<u64, usize>,
    /// What each worker's running jobs take together.
    in_use: HashMap<usize, Size>,
    done: Vec<u64>,
}

impl Ledger {
    /// Enters a new lease, and checks that the worker may have it.
    fn enter(&mut self, worker: &SimulatedWorker, job: &pb::Job) {
        let earlier_holder = self.holders.insert(job.id, worker.number);
        assert_eq!(earlier_holder, None, "job {} has two holders", job.id);
        assert_eq!(job.need.as_ref().unwrap().device, worker.device);

        let job_size = self.job_sizes[&job.id];
        let in_use = self.in_use.entry(worker.number).or_default();
        in_use.millicores += job_size.millicores;
        in_use.gpus += job_size.gpus;
        let SimulatedWorker { name, size, .. } = worker;
        assert!(
            in_use.millicores <= size.millicores && in_use.gpus <= size.gpus,
            "{name} has {size:?}, but was given {in_use:?}"
        );
    }
}

/// Gives the size of each job, by its id.
async fn create_jobs(servers: &[Fleet; 2], random: &mut Rng) -> HashMap<u64, Size> {
    let mut sizes = HashMap::new();
    for number in 0..JOBS {
        let size = Size {
            millicores: random.u64(500..=2000),
            gpus: random.u64(0..=1),
        };
        let terms = pb::JobTerms {
            resources: size.amounts(),
            priority: random.i32(0..3),
            attempts: 100,
            trials: 1,
            time_limit: 0.0,
        };
        let request = pb::CreateJobRequest {
            terms: Some(terms),
            ..job(number, DEVICES[number % DEVICES.len()], &[])
        };
        let id = servers[number % 2].create_job(request).await;
        sizes.insert(id, size);
    }
    sizes
}

async fn register_workers(servers: &[Fleet; 2], random: &mut Rng) -> Vec<SimulatedWorker> {
    let mut workers = Vec::new();
    for number in 0..WORKERS {
        let simulated = SimulatedWorker {
            number,
            name: format!("w{number}"),
            device: DEVICES[number % DEVICES.len()],
            size: Size {
                millicores: 1000 * random.u64(1..=3),
                gpus: random.u64(0..=2),
            },
        };
        let request = pb::RegisterWorkerRequest {
            resources: simulated.size.amounts(),
            ..worker(&simulated.name, simulated.device, &[])
        };
        servers[number % 2].register(request).await;
        workers.push(simulated);
    }
    workers
}

/// Asks both servers for a job at once, and then ends each lease. It stops when it gets none.
async fn work(worker: &SimulatedWorker, servers: &[Fleet; 2], ledger: &Mutex<Ledger>) {
    let mut random = Rng::with_seed(worker.number as u64);
    let take_lease = async |server: &Fleet| {
        let lease = server.lease(&worker.name).await?;
        ledger.lock().unwrap().enter(worker, &lease.job);
        Some(lease)
    };
    loop {
        let replies = join_all(servers.iter().map(&take_lease)).await;
        let leases: Vec<Lease> = replies.into_iter().flatten().collect();
        if leases.is_empty() {
            return;
        }
        let own_server = &servers[worker.number % 2];
        let lost = own_server.heartbeat(&worker.name, &leases).await;
        assert_eq!(lost, Ok(Vec::new()));

        ledger.lock().unwrap().in_use.remove(&worker.number);
        for lease in leases {
            let ending = random_ending(&mut random);
            // Another worker may get the job before the reply comes, so the ledger goes first.
            ledger.lock().unwrap().holders.remove(&lease.job.id);
            let any_server = &servers[random.usize(..2)];
            let state = any_server.finish(&lease, ending).await.unwrap();
            if state == pb::JobState::Done {
                ledger.lock().unwrap().done.push(lease.job.id);
            }
        }
    }
}

fn random_ending(random: &mut Rng) -> Option<Ending> {
    match random.u8(..6) {
        0 => Some(Ending::Release(true)),
        1 => Some(Ending::Error("bad luck".into())),
        _ => None,
    }
}

#[tokio::test]
async fn no_job_has_two_holders_and_no_worker_more_than_it_has() {
    for db in Db::on_both_engines().await {
        let processes = [db.serve(&[]).await, db.serve(&[]).await];
        let servers = processes.each_ref().map(Fleet::of);
        let mut random = Rng::with_seed(7);
        let ledger = Mutex::new(Ledger {
            job_sizes: create_jobs(&servers, &mut random).await,
            ..Ledger::default()
        });
        let workers = register_workers(&servers, &mut random).await;

        // A job that has failed waits for another worker, and all of those may have stopped.
        let jobs_done = || ledger.lock().unwrap().done.len();
        for _round in 0..20 {
            if jobs_done() < JOBS {
                join_all(workers.iter().map(|worker| work(worker, &servers, &ledger))).await;
            }
        }

        let mut done = ledger.into_inner().unwrap().done;
        done.sort_unstable();
        let every_job: Vec<u64> = (1..=JOBS as u64).collect();
        assert_eq!(done, every_job, "each job is done exactly once");
        assert_eq!(db.json(&["jobs", "--state", "done"]).lines().len(), JOBS);
        assert_eq!(db.json(&["workers"]).lines().len(), WORKERS);
    }
}
