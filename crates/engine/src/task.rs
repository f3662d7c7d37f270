//! Futures that run as requests, polled by whichever thread is in the engine.
//!
//! A future that wakes itself while it runs, as a user's progress function does, is *polling*: it
//! runs again at every turn, and no thread sleeps long while there is one.

use std::cell::Cell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use crate::wait::Ringer;
use crate::{ANY, Engine, Outcome, RequestId};

const IDLE: u8 = 0;
/// Set from when a task is queued until its poll has returned.
const BUSY: u8 = 1;
const WOKEN: u8 = 2;
/// A task that tests this often in one turn is waiting, perhaps for another task.
const TESTS_LIKE_A_WAIT: u32 = 1024;

pub(crate) type Body = Pin<Box<dyn Future<Output = Outcome> + Send>>;

struct Task {
    state: AtomicU8,
    body: Mutex<Option<Body>>,
    request: RequestId,
    tasks: Arc<Tasks>,
}

#[derive(Default)]
struct Queue {
    tasks: Mutex<VecDeque<Arc<Task>>>,
    len: AtomicUsize,
}

pub(crate) struct Tasks {
    woken: Queue,
    polling: Queue,
    ringer: Ringer,
}

thread_local! {
    /// Zero outside a task; inside, one more than the tests that it has made in this turn.
    static TESTS_IN_TASK: Cell<u32> = const { Cell::new(0) };
    static RUNNING: Cell<Option<RequestId>> = const { Cell::new(None) };
}

/// The request of the task whose code this thread is in.
pub(crate) fn running() -> Option<RequestId> {
    RUNNING.get()
}

impl Queue {
    fn push(&self, task: Arc<Task>) {
        let mut tasks = self.tasks.lock().unwrap();
        tasks.push_back(task);
        self.len.store(tasks.len(), Ordering::Relaxed);
    }

    fn pop(&self) -> Option<Arc<Task>> {
        let mut tasks = self.tasks.lock().unwrap();
        let task = tasks.pop_front();
        self.len.store(tasks.len(), Ordering::Relaxed);
        task
    }

    #[inline]
    fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }
}

impl Tasks {
    pub fn new(ringer: Ringer) -> Arc<Self> {
        Arc::new(Self { woken: Queue::default(), polling: Queue::default(), ringer })
    }

    #[inline]
    pub fn any_queued(&self) -> bool {
        self.woken.len() | self.polling.len() != 0
    }

    pub fn any_woken(&self) -> bool {
        self.woken.len() != 0
    }

    /// Whether code of the user's runs during waits.
    pub fn any_polling(&self) -> bool {
        self.polling.len() != 0
    }

    pub fn polling(&self) -> usize {
        self.polling.len()
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if self.state.fetch_or(BUSY | WOKEN, Ordering::AcqRel) == IDLE {
            let tasks = self.tasks.clone();
            tasks.woken.push(self);
            tasks.ringer.ring();
        }
    }
}

impl Engine {
    /// Runs a future as a request. Its first steps are taken at once.
    pub fn spawn(&self, future: impl Future<Output = Outcome> + Send + 'static) -> RequestId {
        let request = self.external_for_task();
        self.run_as(request, Box::pin(future));
        request
    }

    pub(crate) fn run_as(&self, request: RequestId, body: Body) {
        self.run_task(self.new_task(request, body));
    }

    /// Runs a future, from the next turn on, whose outcome completes an [`Self::external`] request.
    pub fn spawn_for(&self, request: RequestId, future: impl Future<Output = Outcome> + Send + 'static) {
        self.lock().slots.get(request).into_iter().for_each(|slot| slot.peer = ANY);
        self.tasks.polling.push(self.new_task(request, Box::pin(future)));
        self.tasks.ringer.ring();
    }

    fn new_task(&self, request: RequestId, body: Body) -> Arc<Task> {
        Arc::new(Task { state: BUSY.into(), body: Some(body).into(), request, tasks: self.tasks.clone() })
    }

    /// Gives each queued task one turn, and says whether any got anywhere. A task's own tests do
    /// not run the polling ones: with several such tasks the turns would multiply without end.
    #[inline(never)]
    pub(crate) fn run_tasks(&self, blocked: bool) -> bool {
        let mut moved = self.tasks.any_woken();
        let polling = self.tasks.polling.len();
        for _ in 0..self.tasks.woken.len() {
            self.tasks.woken.pop().map(|task| self.run_task(task));
        }
        let tests = TESTS_IN_TASK.get();
        TESTS_IN_TASK.set(tests.saturating_add(tests.min(1)));
        if polling != 0 && (blocked || tests == 0 || tests > TESTS_LIKE_A_WAIT) {
            for _ in 0..polling {
                moved |= self.tasks.polling.pop().is_some_and(|task| self.run_task(task));
            }
        }
        moved
    }

    /// Says whether the task has ended.
    fn run_task(&self, task: Arc<Task>) -> bool {
        task.state.swap(BUSY, Ordering::AcqRel);
        let waker = Waker::from(task.clone());
        let mut body = task.body.lock().unwrap();
        let outer = (TESTS_IN_TASK.replace(1), RUNNING.replace(Some(task.request)));
        let poll = body.as_mut().map(|body| body.as_mut().poll(&mut Context::from_waker(&waker)));
        TESTS_IN_TASK.set(outer.0);
        RUNNING.set(outer.1);
        if let Some(Poll::Ready(outcome)) = poll {
            // What the future holds is let go before its owner hears that it is done.
            *body = None;
            self.complete(task.request, outcome);
            return true;
        }
        drop(body);
        if task.state.compare_exchange(BUSY, IDLE, Ordering::AcqRel, Ordering::Acquire).is_err() {
            self.tasks.polling.push(task);
        }
        false
    }
}
