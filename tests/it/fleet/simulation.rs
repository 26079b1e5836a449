//! 200 workers on two servers of one database. They keep their own books, against which every lease is checked.

use std::{collections::HashMap, sync::Mutex};

use futures_util::future::join_all;

use super::*;

const WORKERS: usize = 200;
const JOBS: usize = 240;
const DEVICES: [&str; 3] = ["a", "b", "c"];

/// Thousandths of a core, and GPUs.
type Size = [u64; 2];

#[derive(Default)]
struct Books {
    holders: HashMap<u64, usize>,
    used: HashMap<usize, Size>,
    done: Vec<u64>,
}

fn spelt([cpu, gpus]: Size) -> std::collections::BTreeMap<String, String> {
    amounts(&[
        ("cpu", &format!("{cpu}m")),
        ("nvidia.com/gpu", &gpus.to_string()),
    ])
}

/// Leases through both servers at once, and then ends each lease; again until it gets nothing.
async fn work(
    me: usize,
    has: Size,
    servers: &[Fleet; 2],
    needs: &HashMap<u64, Size>,
    books: &Mutex<Books>,
) {
    let (name, mut random) = (format!("w{me}"), fastrand::Rng::with_seed(me as u64));
    let take = async |fleet| {
        let held = lease(fleet, &name).await?;
        let (job, mut books) = (&held.0, books.lock().unwrap());
        assert_eq!(
            books.holders.insert(job.id, me),
            None,
            "job {} has two holders",
            job.id
        );
        assert_eq!(job.need.as_ref().unwrap().device, DEVICES[me % 3]);
        let used = books.used.entry(me).or_default();
        *used = [0, 1].map(|kind| used[kind] + needs[&job.id][kind]);
        assert!(
            used[0] <= has[0] && used[1] <= has[1],
            "{name} has {has:?}, but was given {used:?}"
        );
        Some(held)
    };
    loop {
        let leases: Vec<_> = join_all(servers.iter().map(&take))
            .await
            .into_iter()
            .flatten()
            .collect();
        if leases.is_empty() {
            return;
        }
        let beat = pb::HeartbeatRequest {
            worker: name.clone(),
            lease_ids: leases.iter().map(|held| held.1.clone()).collect(),
        };
        assert!(
            servers[me % 2]
                .clone()
                .heartbeat(beat)
                .await
                .unwrap()
                .into_inner()
                .lost_lease_ids
                .is_empty()
        );
        books.lock().unwrap().used.remove(&me);
        for held in leases {
            let ending = match random.u8(..6) {
                0 => Some(Ending::Release(true)),
                1 => Some(Ending::Error("bad luck".into())),
                _ => None,
            };
            books.lock().unwrap().holders.remove(&held.0.id);
            if finish(&servers[random.usize(..2)], &held, ending)
                .await
                .unwrap()
                .state()
                == pb::JobState::Done
            {
                books.lock().unwrap().done.push(held.0.id);
            }
        }
    }
}

#[tokio::test]
async fn no_job_has_two_holders_and_no_worker_more_than_it_has() {
    for db in Db::on_both_engines().await {
        let running = [db.serve(&[]).await, db.serve(&[]).await];
        let (servers, mut random) = (running.each_ref().map(fleet), fastrand::Rng::with_seed(7));
        let mut needs = HashMap::new();
        for size in 0..JOBS {
            let need = [random.u64(500..=2000), random.u64(0..=1)];
            let terms = Some(pb::JobTerms {
                resources: spelt(need),
                priority: random.i32(0..3),
                attempts: 100,
                trials: 1,
            });
            let request = pb::CreateJobRequest {
                terms,
                ..job(size, DEVICES[size % 3], &[])
            };
            needs.insert(
                servers[size % 2]
                    .clone()
                    .create_job(request)
                    .await
                    .unwrap()
                    .into_inner()
                    .job
                    .unwrap()
                    .id,
                need,
            );
        }
        let sizes: Vec<Size> = (0..WORKERS)
            .map(|_| [1000 * random.u64(1..=3), random.u64(0..=2)])
            .collect();
        for (me, has) in sizes.iter().enumerate() {
            let request = pb::RegisterWorkerRequest {
                resources: spelt(*has),
                ..worker(&format!("w{me}"), DEVICES[me % 3], &[])
            };
            servers[me % 2]
                .clone()
                .register_worker(request)
                .await
                .unwrap();
        }

        let books = Mutex::default();
        join_all(
            sizes
                .iter()
                .enumerate()
                .map(|(me, has)| work(me, *has, &servers, &needs, &books)),
        )
        .await;

        let mut done = books.into_inner().unwrap().done;
        done.sort_unstable();
        assert_eq!(
            done,
            (1..=JOBS as u64).collect::<Vec<_>>(),
            "each job is done exactly once"
        );
        assert_eq!(db.json(&["jobs", "--state", "done"]).lines().len(), JOBS);
        assert_eq!(db.json(&["workers"]).lines().len(), WORKERS);
    }
}
