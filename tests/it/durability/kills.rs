//! Kills the server at random moments, under writers of every kind.
//!
//! Sixteen writers submit small batches. One administrator goes round through changes that take
//! several transactions each, and a reader keeps looking for one that shows in part.

use std::{
    cell::{Cell, RefCell},
    env,
    time::Instant,
};

use tokio::time::sleep;
use tonic::{Response, Status};

use super::*;
use crate::v1::{
    admin_service_client::AdminServiceClient, catalog_service_client::CatalogServiceClient,
    purge_records_request::Unwanted,
};

/// A block is more records than one transaction of a relabelling or a revert moves.
const BLOCK_RECORDS: u64 = 4200;
/// A block of junk is more records than one transaction of a purge hides, or deletes.
const JUNK_RECORDS: u64 = 2100;
/// The device of the block that is relabelled and reverted.
const HOME: &str = "home";
/// A kill comes within this time of the start, unless a long change needs more.
const SHORT_LIFE: Duration = Duration::from_millis(150);
/// After each change this many kills hit the small writers alone, who otherwise mostly wait.
const KILLS_BETWEEN_CHANGES: usize = 2;

/// What the tasks share. They all run on one thread.
struct Run {
    servers: watch::Sender<Channel>,
    done: CancellationToken,
    /// Whether the administrator is between two changes, and waits for nothing but kills.
    is_resting: watch::Sender<bool>,
    /// Whether the administrator is waiting for a change to be acknowledged.
    is_changing: Cell<bool>,
    /// The most time that the next server gets.
    life: Cell<Duration>,
    /// The ids of the first and the last record of each block that may still be there.
    ends: RefCell<Vec<[String; 2]>>,
    changes: Cell<u64>,
    killed_in_change: Cell<u64>,
    looks: Cell<u64>,
}

impl Run {
    /// Makes a call on the present server, and on each next one, until one answers it.
    async fn call<T>(&self, call: impl AsyncFn(Channel) -> Result<Response<T>, Status>) -> T {
        let mut servers = self.servers.subscribe();
        loop {
            let channel = servers.borrow_and_update().clone();
            match call(channel).await {
                Ok(reply) => return reply.into_inner(),
                Err(status) => assert_cut_off(&status),
            }
            servers.changed().await.unwrap();
        }
    }

    /// As [`Self::call`], for a change. It then lets some kills pass, which must not undo it.
    async fn change<T>(&self, call: impl AsyncFn(Channel) -> Result<Response<T>, Status>) -> T {
        self.life.set(SHORT_LIFE);
        self.is_changing.set(true);
        let reply = self.call(call).await;
        self.is_changing.set(false);
        self.changes.set(self.changes.get() + 1);

        self.is_resting.send_replace(true);
        let mut servers = self.servers.subscribe();
        for _ in 0..KILLS_BETWEEN_CHANGES {
            self.done.run_until_cancelled(servers.changed()).await;
        }
        self.life.set(SHORT_LIFE);
        self.is_resting.send_replace(false);
        reply
    }

    /// Stores a block whose source and device have this name, and notes its ends.
    async fn add_block(&self, name: &str, numbers: Range<u64>) {
        let request = block(name, numbers);
        let submit = async |to| records(to).submit_records(request.clone()).await;
        let results = self.change(submit).await.results;
        let ends = [results.first(), results.last()].map(|end| end.unwrap().record_id.clone());
        self.ends.borrow_mut().push(ends);
    }

    /// The records of a block's source, visible or retracted, have these devices.
    async fn assert_devices(&self, source: &str, retracted: bool, wanted: &[&str]) {
        let request = pb::ListRecordsRequest {
            filter: of_source(source),
            page_size: 1,
            retracted,
            ..Default::default()
        };
        let list = async |to| records(to).list_records(request.clone()).await;
        let found = self.call(list).await.records;
        let devices = found.iter().map(|record| &record.device).collect_vec();
        assert_eq!(devices, wanted, "of {source}, retracted: {retracted}");
    }

    async fn relabel_and_revert(&self, round: u64) {
        let request = pb::RelabelRecordsRequest {
            filter: of_source(HOME),
            device: format!("rig-{round}"),
            dry_run: false,
        };
        let relabel = async |to| records(to).relabel_records(request.clone()).await;
        assert_all_or_repeated(self.change(relabel).await.relabelled(), BLOCK_RECORDS);
        self.assert_devices(HOME, false, &[&request.device]).await;

        let request = pb::ListRevisionsRequest {
            action: "relabel".into(),
            page_size: 1,
            ..Default::default()
        };
        let log = async |to| admin(to).list_revisions(request.clone()).await;
        let entry = self.call(log).await.entries.remove(0);
        assert_eq!(entry.relabelled(), BLOCK_RECORDS);

        let request = pb::RevertRevisionRequest {
            revision: entry.revision,
            ..Default::default()
        };
        let revert = async |to| admin(to).revert_revision(request.clone()).await;
        assert_all_or_repeated(self.change(revert).await.relabelled(), BLOCK_RECORDS);
        self.assert_devices(HOME, false, &[HOME]).await;
    }

    /// The junk is retracted first in one round, and purged for its age in the next.
    async fn add_and_purge_junk(&self, round: u64) {
        let name = format!("junk-{round}");
        let numbers = batch_numbers(round + 2, JUNK_RECORDS);
        self.add_block(&name, numbers.clone()).await;
        self.assert_devices(&name, false, &[&name]).await;

        let mut unwanted = Unwanted::OlderThan(0.0);
        if round.is_multiple_of(2) {
            let request = pb::RetractRecordsRequest {
                filter: of_source(&name),
                reason: "junk".into(),
                dry_run: false,
            };
            let retract = async |to| records(to).retract_records(request.clone()).await;
            assert_all_or_repeated(self.change(retract).await.retracted(), JUNK_RECORDS);
            self.assert_devices(&name, true, &[&name]).await;
            unwanted = Unwanted::Retracted(true);
        }
        let request = pb::PurgeRecordsRequest {
            unwanted: Some(unwanted),
            filter: of_source(&name),
            ..Default::default()
        };
        let purge = async |to| admin(to).purge_records(request.clone()).await;
        let purged = self.change(purge).await;
        assert_all_or_repeated(purged.purged(), JUNK_RECORDS);
        assert_eq!(purged.warnings, [""; 0]);

        let request = block(&name, numbers.step_by(100));
        let resend = async |to| records(to).submit_records(request.clone()).await;
        assert!(!outcomes(&self.call(resend).await).contains(&Outcome::Added));
        self.assert_devices(&name, false, &[]).await;
        self.assert_devices(&name, true, &[]).await;
        self.ends.borrow_mut().pop();
    }

    /// Goes round until the kills are over, and gives the number of rounds.
    async fn administer(&self) -> u64 {
        self.add_block(HOME, 0..BLOCK_RECORDS).await;
        let mut rounds = 0;
        while rounds == 0 || !self.done.is_cancelled() {
            self.add_and_purge_junk(rounds).await;
            self.relabel_and_revert(rounds).await;
            rounds += 1;
        }
        rounds
    }

    /// Checks again and again that each block is whole, by the counts and by its two ends.
    async fn keep_looking(&self) {
        loop {
            let request = pb::ListDevicesRequest::default();
            let list = async |to| catalog(to).list_devices(request.clone()).await;
            for device in self.call(list).await.devices {
                let is_junk = device.name.starts_with("junk");
                let whole = if is_junk { JUNK_RECORDS } else { BLOCK_RECORDS };
                assert!(
                    device.name.is_empty() || device.records == whole,
                    "{device:?}"
                );
            }

            let blocks = self.ends.borrow().clone();
            for (ids, retracted) in blocks.into_iter().cartesian_product([false, true]) {
                let found = self.find(ids.into(), retracted).await;
                let is_whole = match &found[..] {
                    [first, last] => first.device == last.device,
                    others => others.is_empty(),
                };
                assert!(is_whole, "a change shows in part: {found:?}");
            }
            self.looks.set(self.looks.get() + 1);
            sleep(Duration::from_millis(10)).await;
        }
    }

    /// The records with these ids, at one revision.
    async fn find(&self, ids: Vec<String>, retracted: bool) -> Vec<pb::Record> {
        let request = pb::ListRecordsRequest {
            filter: Some(pb::RecordFilter {
                ids,
                ..Default::default()
            }),
            retracted,
            ..Default::default()
        };
        let list = async |to| match records(to).list_records(request.clone()).await {
            // A purge has overtaken the read.
            Err(status) if status.code() == Code::OutOfRange => Ok(Response::new(Vec::new())),
            reply => Ok(reply?.map(|page| page.records)),
        };
        self.call(list).await
    }

    /// Waits for the moment of the next kill. Each that interrupts the administrator doubles the
    /// next server's time, so kills hit every part of a change, and it ends at last.
    async fn wait_for_kill(&self, random: &mut Rng) {
        sleep(SHORT_LIFE.mul_f64(random.f64())).await;
        let more_time = (self.life.get() - SHORT_LIFE).mul_f64(random.f64());
        let mut is_resting = self.is_resting.subscribe();
        let acknowledged = is_resting.wait_for(|is_resting| *is_resting);
        if timeout(more_time, acknowledged).await.is_err() {
            self.life.set(2 * self.life.get());
        }
        if self.is_changing.get() {
            self.killed_in_change.set(self.killed_in_change.get() + 1);
        }
    }
}

fn records(channel: Channel) -> RecordServiceClient<Channel> {
    RecordServiceClient::new(channel)
}

fn catalog(channel: Channel) -> CatalogServiceClient<Channel> {
    CatalogServiceClient::new(channel)
}

fn admin(channel: Channel) -> AdminServiceClient<Channel> {
    AdminServiceClient::new(channel)
}

fn of_source(source: &str) -> Option<pb::RecordFilter> {
    Some(pb::RecordFilter {
        source: source.into(),
        workload: workload(GEMM),
        ..Default::default()
    })
}

/// Trials of `GEMM`, which the small writers leave alone.
fn block(name: &str, numbers: impl Iterator<Item = u64>) -> pb::SubmitRecordsRequest {
    pb::SubmitRecordsRequest {
        source: name.into(),
        device: name.into(),
        ..batch(numbers.map(|number| fields(trial(number, 1.0))))
    }
}

/// A change that went through just before a kill finds nothing to do when it is sent again.
#[track_caller]
fn assert_all_or_repeated(changed: u64, all: u64) {
    assert!(changed == all || changed == 0, "{changed} of {all} changed");
}

async fn kill_and_check(db: Db) {
    let kills: u32 = env::var("TUNEDB_TEST_KILLS").map_or(25, |kills| kills.parse().unwrap());
    let started = Instant::now();
    let mut server = db.serve(&[]).await;
    let run = Run {
        servers: watch::Sender::new(server.channel.clone()),
        done: CancellationToken::new(),
        is_resting: watch::Sender::new(false),
        is_changing: Cell::default(),
        life: Cell::new(SHORT_LIFE),
        ends: RefCell::default(),
        changes: Cell::default(),
        killed_in_change: Cell::default(),
        looks: Cell::default(),
    };

    let killer = async {
        let mut random = Rng::with_seed(1);
        for _ in 0..kills {
            run.wait_for_kill(&mut random).await;
            server.child.kill().unwrap();
            server.child.wait().unwrap();
            server = db.serve(&[]).await;
            run.servers.send_replace(server.channel.clone());
        }
        run.done.cancel();
    };
    let writers = retrying_writers(&run.servers, &run.done);
    let (acknowledged, rounds, ()) = tokio::select! {
        ended = futures_util::future::join3(writers, run.administer(), killer) => ended,
        () = run.keep_looking() => unreachable!(),
    };
    println!(
        "{kills} kills in {:.0?}, {} of them during a large change; acknowledged: {} records of \
         small batches, and {} large changes with {rounds} purges and {rounds} reverts; {} looks",
        started.elapsed(),
        run.killed_in_change.get(),
        acknowledged.len(),
        run.changes.get(),
        run.looks.get(),
    );
    assert!(run.looks.get() > 0);

    let count = "SELECT (SELECT count(*) FROM records), (SELECT count(*) FROM tombstones)";
    let (records, tombstones) = db.rows::<(i64, i64)>(count).await[0];
    assert_eq!(records as u64, acknowledged.len() as u64 + BLOCK_RECORDS);
    assert_eq!(tombstones as u64, rounds * JUNK_RECORDS);
    assert_serves_exactly(&server, acknowledged).await;
    db.run(&["check"]).exits(0);
}

/// `scripts/kill-test` runs this with 1,000 kills.
#[tokio::test]
async fn on_sqlite_nothing_is_lost_doubled_or_seen_in_part() {
    kill_and_check(Db::new()).await;
}

/// `scripts/kill-test postgres` runs this with 100 kills.
#[tokio::test]
async fn on_postgres_nothing_is_lost_doubled_or_seen_in_part() {
    if let Some(db) = Db::on_both_engines().await.into_iter().nth(1) {
        kill_and_check(db).await;
    }
}
