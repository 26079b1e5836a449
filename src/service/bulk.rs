//! Runs exports, datasets, lists and other large reads apart from lookups.
//!
//! Bulk work has threads of its own and connections of its own. However much of it there is, it
//! waits only behind other bulk work.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::LazyLock,
    task::{Context, Poll},
    thread,
};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

use super::Result;
use crate::store::as_bulk_work;

/// With two, one long computation does not stop all the rest. Each more holds memory of its own.
const FEWEST_THREADS: usize = 2;
const MOST_THREADS: usize = 4;

static THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    Builder::new_multi_thread()
        .worker_threads(cores.clamp(FEWEST_THREADS, MOST_THREADS))
        .thread_name("bulk")
        .build()
        .expect("a runtime with no drivers needs only its threads")
});

/// Runs `work` as bulk work. If the caller goes away, the work stops.
///
/// It is for reads: the call's author does not go with it.
pub async fn run<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    let mut work = InRuntime {
        work: Some(Box::pin(as_bulk_work(work))),
        runtime: Handle::current(),
    };
    let task = THREADS.spawn(poll_fn(move |context| work.poll(context)));
    Ok(AbortOnDropHandle::new(task).await?)
}

/// Work that borrows only threads. Its sockets, timers and tasks belong to the caller's runtime.
struct InRuntime<F> {
    /// `None` only while it is being dropped.
    work: Option<Pin<Box<F>>>,
    runtime: Handle,
}

impl<F: Future> InRuntime<F> {
    fn poll(&mut self, context: &mut Context) -> Poll<F::Output> {
        let _entered = self.runtime.enter();
        let work = self.work.as_mut();
        work.map_or(Poll::Pending, |work| work.as_mut().poll(context))
    }
}

impl<F> Drop for InRuntime<F> {
    /// Dropping a connection starts a task, which needs the runtime's timers.
    fn drop(&mut self) {
        let _entered = self.runtime.enter();
        self.work = None;
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, sync::mpsc};

    use tokio::sync::oneshot;

    use super::*;

    /// The test's runtime has one thread, so work that ran on it would never be released.
    #[tokio::test]
    async fn work_that_keeps_its_thread_busy_holds_up_no_other_call() {
        let (started, has_started) = oneshot::channel();
        let (release, released) = mpsc::channel();
        let busy = run(async move {
            started.send(()).unwrap();
            released.recv().unwrap()
        });
        let other_call = async {
            has_started.await.unwrap();
            release.send(7).unwrap();
        };

        assert_eq!(tokio::join!(busy, other_call).0.unwrap(), 7);
    }

    #[tokio::test]
    async fn work_stops_when_its_caller_goes() {
        let (started, has_started) = oneshot::channel();
        let (held, dropped) = oneshot::channel::<()>();
        let endless = run(async move {
            let _held = held;
            started.send(()).unwrap();
            pending::<()>().await;
        });
        tokio::select! {
            _ = endless => unreachable!(),
            _ = has_started => {}
        }

        assert!(dropped.await.is_err());
    }
}
