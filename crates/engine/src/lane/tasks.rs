//! Futures that run as requests, polled by whichever thread is in the engine.
//!
//! A future that wakes itself while it runs, as a user's progress function does, is *polling*: it
//! runs again at every turn, and no thread sleeps long while there is one.

use std::cell::Cell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use super::doorbell::Doorbell;
use crate::request::RequestId;
use crate::status::Outcome;

const IDLE: u8 = 0;
/// Set from when a task is queued until its poll has returned.
const BUSY: u8 = 1;
const WOKEN: u8 = 2;
/// A task that tests this often in one turn is waiting, perhaps for another task.
const TESTS_LIKE_A_WAIT: u32 = 1024;

pub type Body = Pin<Box<dyn Future<Output = Outcome> + Send>>;
/// Takes a task's outcome.
pub type Finish<'a> = &'a dyn Fn(RequestId, Outcome);

/// Whose code a task runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Library,
    /// The helper thread leaves it alone.
    Program,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    Waiter,
    Tester,
    /// A thread that has come from another lane.
    Visitor,
    Helper,
}

struct Task {
    state: AtomicU8,
    origin: Origin,
    body: Mutex<Option<Body>>,
    request: RequestId,
    tasks: Arc<Tasks>,
}

#[derive(Default)]
struct Queue {
    tasks: Mutex<VecDeque<Arc<Task>>>,
    len: AtomicUsize,
}

pub struct Tasks {
    /// By origin.
    woken: [Queue; 2],
    polling: Queue,
    /// The library's tasks that have not ended.
    alive: AtomicUsize,
    /// The helper thread may have a task in hand, which is then in no queue.
    is_helped: AtomicBool,
    doorbell: Doorbell,
}

thread_local! {
    /// Zero outside a task; inside, one more than the tests that it has made in this turn.
    static TESTS_IN_TASK: Cell<u32> = const { Cell::new(0) };
    static RUNNING: Cell<Option<RequestId>> = const { Cell::new(None) };
}

/// The request of the task whose code this thread is in.
pub fn running_task() -> Option<RequestId> {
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
    pub fn new(doorbell: Doorbell) -> Arc<Self> {
        Arc::new(Self {
            woken: Default::default(),
            polling: Queue::default(),
            alive: 0.into(),
            is_helped: false.into(),
            doorbell,
        })
    }

    #[inline]
    pub fn any_queued(&self) -> bool {
        self.woken[0].len() | self.woken[1].len() | self.polling.len() != 0
    }

    pub fn any_woken(&self, runner: Runner) -> bool {
        self.queues_of(runner).iter().any(|queue| queue.len() != 0)
    }

    /// Whether a task can go on with no further message.
    pub fn any_runnable(&self) -> bool {
        let is_helped = || self.is_helped.load(Ordering::SeqCst);
        is_helped() || self.any_woken(Runner::Waiter) || is_helped()
    }

    fn queues_of(&self, runner: Runner) -> &[Queue] {
        &self.woken[..if runner == Runner::Helper { 1 } else { 2 }]
    }

    /// Whether any message could give the helper thread a task to run.
    pub fn any_alive(&self) -> bool {
        self.alive.load(Ordering::Relaxed) != 0
    }

    /// How many of the program's tasks run at every turn.
    pub fn polling(&self) -> usize {
        self.polling.len()
    }

    /// With `finish` the task takes its first steps at once, and otherwise at the next turn.
    pub fn start(
        self: &Arc<Self>,
        request: RequestId,
        origin: Origin,
        body: Body,
        finish: Option<Finish<'_>>,
    ) {
        self.alive.fetch_add((origin == Origin::Library).into(), Ordering::Relaxed);
        let task = Arc::new(Task {
            state: BUSY.into(),
            origin,
            body: Some(body).into(),
            request,
            tasks: self.clone(),
        });
        match finish {
            Some(finish) => _ = self.run_task(task, finish),
            None => self.requeue(task),
        }
    }

    fn requeue(&self, task: Arc<Task>) {
        (if task.origin == Origin::Program { &self.polling } else { &self.woken[0] }).push(task);
        self.doorbell.ring();
    }

    /// Gives each queued task one turn, and says whether any got anywhere. A task's own tests do
    /// not run the polling ones: with several such tasks the turns would multiply without end.
    #[inline(never)]
    pub fn run(&self, runner: Runner, finish: Finish<'_>) -> bool {
        let (mut moved, polling) = (self.any_woken(runner), self.polling.len());
        (runner == Runner::Helper).then(|| self.is_helped.store(true, Ordering::SeqCst));
        for queue in self.queues_of(runner) {
            (0..queue.len()).filter_map(|_| queue.pop()).for_each(|task| _ = self.run_task(task, finish));
        }
        (runner == Runner::Helper).then(|| self.is_helped.store(false, Ordering::SeqCst));
        let tests = TESTS_IN_TASK.get();
        TESTS_IN_TASK.set(tests.saturating_add(tests.min(1)));
        if runner == Runner::Waiter || (runner != Runner::Helper && (tests == 0 || tests > TESTS_LIKE_A_WAIT))
        {
            (0..polling)
                .filter_map(|_| self.polling.pop())
                .for_each(|task| moved |= self.run_task(task, finish));
        }
        moved
    }

    /// Says whether the task has ended.
    fn run_task(&self, task: Arc<Task>, finish: Finish<'_>) -> bool {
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
            self.alive.fetch_sub((task.origin == Origin::Library).into(), Ordering::Relaxed);
            finish(task.request, outcome);
            return true;
        }
        drop(body);
        if task.state.compare_exchange(BUSY, IDLE, Ordering::AcqRel, Ordering::Acquire).is_err() {
            self.requeue(task);
        }
        false
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if self.state.fetch_or(BUSY | WOKEN, Ordering::AcqRel) == IDLE {
            let tasks = self.tasks.clone();
            tasks.woken[self.origin as usize].push(self);
            tasks.doorbell.ring();
        }
    }
}
