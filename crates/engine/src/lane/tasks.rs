//! Futures that run as requests, polled by whichever thread is in the engine.
//!
//! A future that wakes itself while it runs, as a user's progress function does, is *polling*: it
//! runs again at every turn, and no thread sleeps long while there is one.

use std::cell::Cell;
use std::pin::Pin;

use async_task::{Builder, Runnable, ScheduleInfo, WithInfo};

use super::*;

/// A task that tests this often in one turn is waiting, perhaps for another task.
const TESTS_LIKE_A_WAIT: u32 = 1024;

pub type TaskBody = Pin<Box<dyn Future<Output = Outcome> + Send>>;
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

type Task = Runnable<RequestId>;

#[derive(Default)]
struct Queue {
    tasks: Mutex<VecDeque<Task>>,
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
    /// Left by a task's last poll. With no destructor, it serves calls from exit handlers too.
    static ENDED: Cell<Option<(Origin, ManuallyDrop<Outcome>)>> = const { Cell::new(None) };
}

/// The request of the task whose code this thread is in.
pub fn running_task() -> Option<RequestId> {
    RUNNING.get()
}

impl Queue {
    fn push(&self, task: Task) {
        let mut tasks = self.tasks.lock().unwrap();
        tasks.push_back(task);
        self.len.store(tasks.len(), Ordering::Relaxed);
    }

    fn pop(&self) -> Option<Task> {
        let mut tasks = self.tasks.lock().unwrap();
        let task = tasks.pop_front();
        self.len.store(tasks.len(), Ordering::Relaxed);
        task
    }

    fn len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }
}

impl Tasks {
    pub fn new(doorbell: Doorbell) -> Arc<Self> {
        let (woken, polling, alive, is_helped) = Default::default();
        Arc::new(Self { woken, polling, alive, is_helped, doorbell })
    }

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

    /// The task must then be run or queued.
    pub fn make(self: &Arc<Self>, request: RequestId, origin: Origin, body: TaskBody) -> Task {
        self.alive.fetch_add((origin == Origin::Library).into(), Ordering::Relaxed);
        let tasks = self.clone();
        let schedule =
            WithInfo(move |task, it: ScheduleInfo| tasks.queue(task, origin, it.woken_while_running));
        // What the future holds is let go before its owner hears that it is done.
        let body = async move {
            let outcome = body.await;
            ENDED.set(Some((origin, ManuallyDrop::new(outcome))));
        };
        let (task, handle) = Builder::new().metadata(request).spawn(|_| body, schedule);
        handle.detach();
        task
    }

    pub fn queue(&self, task: Task, origin: Origin, has_woken_itself: bool) {
        let is_polling = has_woken_itself && origin == Origin::Program;
        (if is_polling { &self.polling } else { &self.woken[origin as usize] }).push(task);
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
        let may_poll = runner != Runner::Helper && (tests == 0 || tests > TESTS_LIKE_A_WAIT);
        let turns = if runner == Runner::Waiter || may_poll { polling } else { 0 };
        (0..turns).filter_map(|_| self.polling.pop()).for_each(|task| moved |= self.run_task(task, finish));
        moved
    }

    /// Says whether the task has ended.
    pub fn run_task(&self, task: Task, finish: Finish<'_>) -> bool {
        let request = *task.metadata();
        let outer = (TESTS_IN_TASK.replace(1), RUNNING.replace(Some(request)));
        task.run();
        TESTS_IN_TASK.set(outer.0);
        RUNNING.set(outer.1);
        let Some((origin, outcome)) = ENDED.take() else { return false };
        self.alive.fetch_sub((origin == Origin::Library).into(), Ordering::Relaxed);
        finish(request, ManuallyDrop::into_inner(outcome));
        true
    }
}
