//! The queue's promises, on a real SQLite file.
//!
//! To have several writes waiting at once, a test queues them before it starts the writer.

use std::{
    future,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Ingested, Queue, WriterState, WriterTask, writing_as};
use crate::{
    model::{Filter, limits::QUEUED_BYTES},
    service::{Error, freshness::Freshness, metrics::Metrics},
    store::{
        self, AmendOutcome, Amending, Amendment, Author, ChangeInProgress, Commit, IngestOutcome,
        Location, NewRecord, Store,
        tests::{open, trial},
    },
};

const FILE_NAME: &str = "test.sqlite";

struct Fixture {
    store: Store,
    freshness: Arc<Freshness>,
    queue: Queue,
    task: Option<WriterTask>,
    stopping: CancellationToken,
    tasks: TaskTracker,
    folder: TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let store = open(Location::File(folder.path().join(FILE_NAME))).await;
        let freshness = Arc::new(Freshness::new(&store, 0));
        let (queue, task) = Queue::new(&store, &freshness, &Arc::new(Metrics::default()));
        Self {
            store,
            freshness,
            queue,
            task: Some(task),
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
            folder,
        }
    }

    fn start_writer(&mut self) {
        let task = self.task.take().unwrap();
        task.start(self.stopping.clone(), &self.tasks).unwrap();
    }

    async fn stop_writer(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Queues a record for each cost. Equal costs make equal records.
    fn ingest(&self, costs: &[f64]) -> impl Future<Output = Ingested> + use<> {
        self.queue.ingest(records(costs), false, None)
    }
}

fn records(costs: &[f64]) -> Vec<NewRecord> {
    costs.iter().map(|cost| trial(*cost).build()).collect()
}

/// Spells a reply as, for example, `added duplicate at 2`.
fn spell(ingested: Ingested) -> String {
    let Ok((outcomes, revision)) = ingested else {
        return "failed".into();
    };
    let words = outcomes.iter().map(|outcome| match outcome {
        IngestOutcome::Added(_) => "added",
        IngestOutcome::Duplicate(_) => "duplicate",
        other => panic!("no test expects {other:?}"),
    });
    format!("{} at {revision}", itertools::join(words, " "))
}

async fn replies(batches: Vec<impl Future<Output = Ingested>>) -> Vec<String> {
    join_all(batches).await.into_iter().map(spell).collect()
}

#[tokio::test]
async fn waiting_batches_share_a_revision_and_each_gets_its_own_outcomes() {
    let mut fixture = Fixture::new().await;
    let batches = vec![
        fixture.ingest(&[1.0, 2.0]),
        fixture.ingest(&[2.0]),
        fixture.ingest(&[3.0, 1.0]),
    ];

    fixture.start_writer();

    assert_eq!(
        replies(batches).await,
        ["added added at 1", "duplicate at 1", "added duplicate at 1"]
    );
}

#[tokio::test]
async fn a_dry_run_keeps_its_turn_and_stores_nothing() {
    let mut fixture = Fixture::new().await;
    let before = fixture.ingest(&[1.0]);
    let dry_run = fixture.queue.ingest(records(&[1.0, 2.0]), true, None);
    let after = fixture.ingest(&[2.0]);

    fixture.start_writer();

    assert_eq!(spell(before.await), "added at 1");
    assert_eq!(spell(dry_run.await), "duplicate added at 1");
    assert_eq!(spell(after.await), "added at 2");
}

#[tokio::test]
async fn a_shared_revision_names_each_author_who_changed_something() {
    let mut fixture = Fixture::new().await;
    let sent: [(&str, &str, &[f64]); 5] = [
        ("ann", "submit", &[1.0, 2.0]),
        ("only duplicates", "submit", &[2.0, 1.0]),
        ("bob", "import", &[1.0, 3.0]),
        ("ann", "submit", &[4.0]),
        ("only duplicates", "import", &[4.0]),
    ];
    let mut batches = Vec::new();
    for (token_id, action, costs) in sent {
        let author = Author {
            token_id: token_id.into(),
            action: action.into(),
        };
        let queue = writing_as(author, async { fixture.queue.for_this_call() }).await;
        batches.push(queue.ingest(records(costs), false, None));
    }

    fixture.start_writer();
    join_all(batches).await;

    let options = SqliteConnectOptions::new().filename(fixture.folder.path().join(FILE_NAME));
    let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
    let query = "SELECT concat_ws(' ', revision, token_id, action) FROM revisions ORDER BY 1";
    let logged = sqlx::query_scalar::<_, String>(query).fetch_all(&mut connection);
    assert_eq!(logged.await.unwrap(), ["1 ann submit", "1 bob import"]);
}

#[tokio::test]
async fn a_batch_that_the_database_refuses_does_not_fail_its_group() {
    let mut fixture = Fixture::new().await;
    let options = SqliteConnectOptions::new().filename(fixture.folder.path().join(FILE_NAME));
    let mut connection = SqliteConnection::connect_with(&options).await.unwrap();
    let refuse_one_cost = "CREATE TRIGGER refuse BEFORE INSERT ON records WHEN new.cost = 13
                           BEGIN SELECT raise(ABORT, 'refused'); END";
    sqlx::raw_sql(refuse_one_cost)
        .execute(&mut connection)
        .await
        .unwrap();
    let batches = vec![
        fixture.ingest(&[1.0]),
        fixture.ingest(&[2.0, 13.0]),
        fixture.ingest(&[2.0]),
    ];

    fixture.start_writer();

    assert_eq!(
        replies(batches).await,
        ["added at 1", "failed", "added at 2"]
    );
}

#[tokio::test]
async fn a_commit_is_marked_before_it_is_acknowledged() {
    let mut fixture = Fixture::new().await;
    let record = trial(1.0).build();
    let lookup = record.measurement.setup.workload.key.lookup_hash();
    fixture.start_writer();

    let ingested = fixture.queue.ingest(vec![record], false, None).await;

    assert_eq!(spell(ingested), "added at 1");
    assert_eq!(fixture.freshness.holds_until(lookup, 0), None);
    assert_eq!(fixture.freshness.seen(), 1);
}

#[tokio::test]
async fn a_write_runs_even_if_its_caller_has_gone() {
    let mut fixture = Fixture::new().await;
    drop(fixture.ingest(&[1.0]));

    fixture.start_writer();
    fixture.stop_writer().await;

    assert_eq!(fixture.store.head().await.unwrap(), 1);
    assert_eq!(fixture.freshness.seen(), 1);
}

#[tokio::test]
async fn stopping_finishes_the_waiting_writes_and_refuses_later_ones() {
    let mut fixture = Fixture::new().await;
    let dry_run = fixture.queue.ingest(records(&[1.0]), true, None);
    let batch = fixture.ingest(&[1.0]);
    fixture.stopping.cancel();

    fixture.start_writer();
    fixture.stop_writer().await;

    assert_eq!(spell(dry_run.await), "added at 0");
    assert_eq!(spell(batch.await), "added at 1");
    assert!(matches!(fixture.ingest(&[2.0]).await, Err(Error::Stopping)));
}

#[tokio::test]
async fn a_full_queue_refuses_until_its_writes_are_done() {
    let mut fixture = Fixture::new().await;
    let nearly_all = fixture.queue.reserve(QUEUED_BYTES - 1).unwrap();
    let large = fixture.queue.reserve(QUEUED_BYTES).unwrap();
    let batch = fixture.queue.ingest(records(&[1.0]), false, Some(large));

    let refusal = fixture.queue.reserve(1).err();
    assert!(matches!(refusal, Some(Error::Overloaded { .. })));
    assert_eq!(fixture.queue.queued_bytes(), 2 * QUEUED_BYTES - 1);

    drop(nearly_all);
    fixture.start_writer();
    batch.await.unwrap();
    fixture.stop_writer().await;
    assert_eq!(fixture.queue.queued_bytes(), 0);
}

#[tokio::test]
async fn a_write_is_run_again_while_the_database_is_busy() {
    let mut fixture = Fixture::new().await;
    fixture.start_writer();
    let attempts = [Err(store::Error::Busy), Err(store::Error::Busy), Ok("done")];
    let attempts = Mutex::new(attempts.into_iter());

    let written = fixture.queue.run_without_revision(attempts, |_, attempts| {
        let outcome = attempts.lock().unwrap().next().unwrap();
        future::ready(outcome).boxed()
    });

    assert_eq!(written.await.unwrap(), "done");
    assert_eq!(fixture.freshness.seen(), 0);
}

#[tokio::test]
async fn a_write_that_hangs_is_given_up_and_the_next_one_runs() {
    let mut fixture = Fixture::new().await;
    fixture.task.as_mut().unwrap().timeout = Duration::from_secs(2);
    fixture.start_writer();

    let hung = fixture
        .queue
        .run((), |_, ()| {
            future::pending::<store::Result<((), Commit)>>().boxed()
        })
        .await;

    assert!(matches!(
        hung,
        Err(Error::Store(store::Error::Unavailable(_)))
    ));
    assert_eq!(spell(fixture.ingest(&[1.0]).await), "added at 1");
}

/// Retracts the records that [`records`] makes.
fn retraction() -> Amending {
    let filter = Filter {
        source: "/logs/a.log".into(),
        ..Filter::default()
    };
    let reason = "a hot room".into();
    Amending::new(filter, Amendment::Retract { reason })
}

/// Stores more records than a long change moves in one transaction, as revision 1.
async fn fill(fixture: &Fixture) {
    let costs: Vec<f64> = (1..=4200).map(f64::from).collect();
    let records = records(&costs);
    let mut writer = fixture.store.writer();
    let stored = writer.ingest(&Vec::from_iter(&records), 0.0, false).await;
    stored.unwrap();
}

/// Sends urgent writes until one runs while a long change is half done. That one calls `then`.
async fn amid_long_change(fixture: &Fixture, then: impl Fn() + Clone + Send + Sync + 'static) {
    let options = SqliteConnectOptions::new().filename(fixture.folder.path().join(FILE_NAME));
    loop {
        let input = (options.clone(), then.clone());
        let head = fixture.queue.run_urgent(input, |_, (options, then)| {
            Box::pin(async move {
                let mut connection = SqliteConnection::connect_with(options).await?;
                let query = sqlx::query_as("SELECT revision, claim FROM head");
                let (revision, claim): (i64, i64) = query.fetch_one(&mut connection).await?;
                if claim != 0 {
                    then();
                }
                Ok((revision, claim))
            })
        });
        let (revision, claim) = head.await.unwrap();
        assert_eq!(revision, 1, "no urgent write ran during the change");
        if claim != 0 {
            return;
        }
    }
}

#[tokio::test]
async fn an_urgent_write_overtakes_a_full_bulk_lane() {
    let mut fixture = Fixture::new().await;
    let all_room = fixture.queue.reserve(QUEUED_BYTES).unwrap();
    let batch = fixture.queue.ingest(records(&[1.0]), false, Some(all_room));
    let (queue, store) = (fixture.queue.clone(), fixture.store.clone());
    let mut urgent = Box::pin(queue.run_urgent(store, |_, store| Box::pin(store.head())));
    assert!((&mut urgent).now_or_never().is_none());

    fixture.start_writer();

    assert_eq!(urgent.await.unwrap(), 0);
    assert_eq!(spell(batch.await), "added at 1");
}

#[tokio::test]
async fn urgent_writes_run_during_a_long_change_and_bulk_writes_after_it() {
    let mut fixture = Fixture::new().await;
    fill(&fixture).await;
    let queue = fixture.queue.clone();
    let mut change = Box::pin(queue.run_long(retraction()));
    assert!((&mut change).now_or_never().is_none());
    let batch = fixture.ingest(&[0.5]);

    fixture.start_writer();
    amid_long_change(&fixture, || {}).await;

    assert_eq!(change.await.unwrap(), (AmendOutcome::Changed(4200), 2));
    assert_eq!(spell(batch.await), "added at 3");
}

#[tokio::test]
async fn a_long_change_is_taken_back_when_its_caller_goes() {
    let mut fixture = Fixture::new().await;
    fill(&fixture).await;
    let queue = fixture.queue.clone();
    let mut change = Box::pin(async move { queue.run_long(retraction()).await });
    assert!((&mut change).now_or_never().is_none());
    let change = Arc::new(Mutex::new(Some(change)));

    fixture.start_writer();
    amid_long_change(&fixture, move || drop(change.lock().unwrap().take())).await;

    assert_eq!(spell(fixture.ingest(&[0.5]).await), "added at 2");
    assert_eq!(fixture.store.record_count().await.unwrap(), 4201);
}

#[tokio::test]
async fn a_write_takes_back_what_a_dead_process_left() {
    let mut fixture = Fixture::new().await;
    fill(&fixture).await;
    let mut run = ChangeInProgress::new(retraction());
    fixture.store.writer().advance(&mut run).await.unwrap();
    drop(run);

    fixture.start_writer();

    assert_eq!(spell(fixture.ingest(&[0.5]).await), "added at 2");
    assert_eq!(fixture.store.record_count().await.unwrap(), 4201);
}

#[tokio::test]
async fn the_writer_says_when_it_fails_and_when_it_has_died() {
    let mut fixture = Fixture::new().await;
    let mut state = fixture.queue.writer_state();
    fixture.start_writer();

    let failed = fixture
        .queue
        .run_urgent::<(), ()>((), |_, ()| future::ready(Err(store::Error::Full)).boxed());
    failed.await.unwrap_err();
    assert!(matches!(
        *state.borrow(),
        WriterState::Failing(store::Error::Full)
    ));

    fixture.ingest(&[1.0]).await.unwrap();
    assert!(matches!(*state.borrow(), WriterState::Working));

    let panicked = fixture
        .queue
        .run_urgent::<(), ()>((), |_, ()| panic!("a bug"));
    panicked.await.unwrap_err();
    let is_dead = |state: &WriterState| matches!(state, WriterState::Dead);
    state.wait_for(is_dead).await.unwrap();
}
