//! Records the statements that a test causes, so that it can count them or ask for their plans.
//!
//! A recording belongs to a runtime. Each test has a runtime of its own, which the writer's thread
//! and bulk work enter too. So a recording has all of its test's statements, and no other test's.

use std::{
    mem,
    sync::{Arc, Mutex, Weak},
};

use tokio::runtime::{self, Handle};

use crate::store::sql::SqlValue;

type Statements = Mutex<Vec<Statement>>;

static RECORDINGS: Mutex<Vec<(runtime::Id, Weak<Statements>)>> = Mutex::new(Vec::new());

tokio::task_local! {
    static IN_BACKGROUND: ();
}

/// A statement as the engine got it.
#[derive(Debug, Clone)]
pub(crate) struct Statement {
    pub text: String,
    pub(super) values: Vec<SqlValue>,
    pub(super) stays_prepared: bool,
    in_background: bool,
}

/// Gathers every statement that is made by `sql!`, until it is dropped.
pub(crate) struct Recording(Arc<Statements>);

impl Recording {
    pub fn start() -> Self {
        let statements = Arc::default();
        let mut recordings = RECORDINGS.lock().unwrap();
        recordings.retain(|(_, statements)| statements.strong_count() > 0);
        recordings.push((Handle::current().id(), Arc::downgrade(&statements)));
        Self(statements)
    }

    /// The statements since the start or the last call, in the order in which they began.
    ///
    /// The polls of a service's background tasks are left out, since their number depends on time.
    /// A write that such a task has queued is not.
    pub fn take(&self) -> Vec<Statement> {
        self.take_where(|statement| !statement.in_background)
    }

    /// The statements that [`Self::take`] leaves out.
    pub fn take_polls(&self) -> Vec<Statement> {
        self.take_where(|statement| statement.in_background)
    }

    fn take_where(&self, is_wanted: impl Fn(&Statement) -> bool) -> Vec<Statement> {
        let mut statements = self.0.lock().unwrap();
        let (wanted, others) = mem::take(&mut *statements).into_iter().partition(is_wanted);
        *statements = others;
        wanted
    }
}

/// Marks the statements of `task` as polls.
pub(crate) fn in_background<F: Future>(task: F) -> impl Future<Output = F::Output> {
    IN_BACKGROUND.scope((), task)
}

/// Adds a statement to each recording of the current runtime.
pub(in crate::store) fn record(text: &str, values: &[SqlValue], stays_prepared: bool) {
    let runtime = Handle::current().id();
    for (owner, statements) in RECORDINGS.lock().unwrap().iter() {
        if *owner == runtime
            && let Some(statements) = statements.upgrade()
        {
            statements.lock().unwrap().push(Statement {
                text: text.to_owned(),
                values: values.to_vec(),
                stays_prepared,
                in_background: IN_BACKGROUND.try_with(|()| ()).is_ok(),
            });
        }
    }
}

mod tests {
    use std::thread;

    use super::*;
    use crate::{
        model::Role,
        service::{Service, bulk},
        store::{Store, tests::on_both_engines},
    };

    fn texts(recording: &Recording) -> Vec<String> {
        let statements = recording.take().into_iter();
        statements.map(|statement| statement.text).collect()
    }

    async fn the_writer_and_bulk_work_are_recorded_but_polls_are_apart(store: Store) {
        let service = Service::start(store.clone(), 1).await.unwrap();
        let recording = Recording::start();

        service.access.create_token("", Role::Read).await.unwrap();
        let is_insert = |text: &String| text.starts_with("INSERT INTO tokens");
        assert!(texts(&recording).iter().any(is_insert));

        while recording.take_polls().is_empty() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
        let read = bulk::run(async move { store.head().await }).await;
        read.unwrap().unwrap();
        assert_eq!(texts(&recording).len(), 1);
    }

    on_both_engines!(the_writer_and_bulk_work_are_recorded_but_polls_are_apart);

    #[tokio::test]
    async fn another_runtime_is_not_recorded() {
        let recording = Recording::start();
        let other_test = thread::spawn(|| {
            let runtime = runtime::Builder::new_current_thread().build().unwrap();
            runtime.block_on(async { record("theirs", &[], true) });
        });
        other_test.join().unwrap();
        record("ours", &[], true);

        assert_eq!(texts(&recording), ["ours"]);
    }
}
