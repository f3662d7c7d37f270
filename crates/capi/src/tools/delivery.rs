//! Takes events to the tools that have registered for them.
//!
//! An event is noted under a lane's lock, perhaps by the helper thread, where no tool's code may run. So it waits
//! until one of the program's calls is about to return, and a callback is then free to call MPI.

use crate::abi::Handle;
use crate::args::Callback;
use crate::{ABI, attention, comm, lock, process};
use engine::{ANY, Listener, Passage, Step};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Events past so many in one call are dropped.
const ROOM: usize = 1 << 16;
const STEPS: usize = Step::Matched as usize + 1;

/// What a callback may be asked to be safe for, from the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Safety {
    None,
    MpiRestricted,
    Threads,
    Signals,
}

impl Safety {
    pub const ALL: [Self; 4] = [Self::None, Self::MpiRestricted, Self::Threads, Self::Signals];

    pub fn value(self) -> c_int {
        [
            ABI.MPI_T_CB_REQUIRE_NONE,
            ABI.MPI_T_CB_REQUIRE_MPI_RESTRICTED,
            ABI.MPI_T_CB_REQUIRE_THREAD_SAFE,
            ABI.MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE,
        ][self as usize]
    }

    fn required() -> Self {
        if process::engine().is_ok_and(|engine| engine.allows_threads()) { Self::Threads } else { Self::None }
    }
}

/// What a tool reads of an event.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Elements {
    pub integers: [c_int; 4],
    pub bytes: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Instance {
    step: Step,
    pub time: u64,
    pub elements: Elements,
}

#[derive(Default)]
struct Queue {
    instances: Vec<Instance>,
    dropped: [i64; STEPS],
}

/// A tool's function, and the data that it is given.
pub(super) type Hook = (Callback, usize);

#[derive(Default)]
pub(super) struct Hooks {
    pub by_safety: BTreeMap<Safety, Hook>,
    pub on_dropped: Option<Callback>,
    on_freed: Option<Hook>,
    is_freed: bool,
    /// The events that the tool has missed, and has not been told of.
    dropped: i64,
}

pub(super) struct Registration {
    handle: Handle,
    step: Step,
    pub hooks: Mutex<Hooks>,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { instances: Vec::new(), dropped: [0; STEPS] });
static REGISTRATIONS: Mutex<Vec<Arc<Registration>>> = Mutex::new(Vec::new());
/// A bit for each step that has a callback.
static WANTED: AtomicU8 = AtomicU8::new(0);
static HAS_NEWS: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<Option<(Handle, Instance)>> = const { Cell::new(None) };
}

/// For a registration or an instance. The numbers lie above those of predefined handles.
fn new_handle() -> Handle {
    static LAST: AtomicU32 = AtomicU32::new(0);
    Handle((1 << 30) + LAST.fetch_add(1, Relaxed) % (1 << 30))
}

/// Follows a change of the callbacks.
pub(super) fn review() {
    let all = lock(&REGISTRATIONS);
    let hooked = all.iter().filter(|it| !lock(&it.hooks).by_safety.is_empty());
    let wanted = hooked.fold(0, |steps, it| steps | 1 << it.step as u8);
    WANTED.store(wanted, Relaxed);
    let after_call = match process::engine() {
        Ok(engine) => {
            engine.set_listener((wanted != 0).then_some(Listener(note)));
            deliver
        }
        // Any call may be the one that starts the engine.
        Err(_) => review,
    };
    attention::set_after_call((wanted != 0).then_some(after_call));
}

fn note(Passage { step, comm, is_collective, message }: Passage) {
    if WANTED.load(Relaxed) >> step as u8 & 1 == 0 {
        return;
    }
    let comm = comm.and_then(comm::handle_of).unwrap_or(ABI.MPI_COMM_NULL).to_integer();
    let or = |number: u32, wildcard| if number == ANY { wildcard } else { number as c_int };
    let (peer, tag) = (or(message.source, ABI.MPI_ANY_SOURCE), or(message.tag, ABI.MPI_ANY_TAG));
    let elements = Elements { integers: [comm, peer, tag, is_collective.into()], bytes: message.len as i64 };
    let mut queue = lock(&QUEUE);
    if queue.instances.len() < ROOM {
        queue.instances.push(Instance { step, time: journal::now(), elements });
    } else {
        queue.dropped[step as usize] += 1;
    }
    HAS_NEWS.store(true, Relaxed);
}

/// Runs the callbacks for all that has happened so far, unless a thread is at it already.
pub(super) fn deliver() {
    static DELIVERING: Mutex<()> = Mutex::new(());
    let Some(_alone) = HAS_NEWS.load(Relaxed).then(|| DELIVERING.try_lock().ok()).flatten() else { return };
    HAS_NEWS.store(false, Relaxed);
    let Queue { instances, dropped } = std::mem::take(&mut *lock(&QUEUE));
    let (all, safety) = (lock(&REGISTRATIONS).clone(), Safety::required());
    for instance in instances {
        all.iter().filter(|it| it.step == instance.step).for_each(|it| it.raise(instance, safety));
    }
    for registration in all {
        registration.miss(dropped[registration.step as usize]);
        registration.report_dropped(safety);
        registration.let_go(safety);
    }
}

/// The event whose callback this thread is in.
pub(super) fn instance(handle: Handle) -> Option<Instance> {
    CURRENT.get().filter(|current| current.0 == handle).map(|current| current.1)
}

impl Hooks {
    /// The least safe callback that is safe enough.
    fn for_safety(&self, safety: Safety) -> Option<Hook> {
        self.by_safety.range(safety..).next().map(|(_, &hook)| hook)
    }
}

impl Registration {
    pub fn add(step: Step) -> Handle {
        let handle = new_handle();
        lock(&REGISTRATIONS).push(Arc::new(Self { handle, step, hooks: Mutex::default() }));
        handle
    }

    pub fn with<T>(handle: Handle, work: impl FnOnce(&mut Hooks) -> T) -> Option<T> {
        lock(&REGISTRATIONS).iter().find(|it| it.handle == handle).map(|it| work(&mut lock(&it.hooks)))
    }

    /// Frees those that are `chosen`. `on_freed` is called once no other callback of theirs is running.
    pub fn free(chosen: impl Fn(Handle) -> bool, on_freed: Option<Hook>) {
        deliver();
        let freed: Vec<_> = lock(&REGISTRATIONS).extract_if(.., |it| chosen(it.handle)).collect();
        for registration in freed {
            let mut hooks = lock(&registration.hooks);
            (hooks.is_freed, hooks.on_freed) = (true, on_freed);
            drop(hooks);
            registration.let_go(Safety::None);
        }
    }

    fn let_go(self: Arc<Self>, safety: Safety) {
        let Some(freed) = Arc::into_inner(self) else { return };
        freed.report_dropped(safety);
        let Some((function, data)) = lock(&freed.hooks).on_freed else { return };
        type Freed = extern "C" fn(usize, c_int, usize);
        // SAFETY: that is `MPI_T_event_free_cb_function`.
        unsafe { function.cast::<Freed>()(freed.handle.to_wide(), safety.value(), data) };
    }

    fn miss(&self, count: i64) {
        let mut hooks = lock(&self.hooks);
        hooks.dropped += if hooks.is_freed || hooks.by_safety.is_empty() { 0 } else { count };
    }

    fn raise(&self, instance: Instance, safety: Safety) {
        self.report_dropped(safety);
        let hook = Some(lock(&self.hooks)).filter(|it| !it.is_freed).and_then(|it| it.for_safety(safety));
        let Some((function, data)) = hook else { return self.miss(1) };
        let handle = new_handle();
        CURRENT.set(Some((handle, instance)));
        type Raised = extern "C" fn(usize, usize, c_int, usize);
        // SAFETY: that is `MPI_T_event_cb_function`.
        unsafe { function.cast::<Raised>()(handle.to_wide(), self.handle.to_wide(), safety.value(), data) };
        CURRENT.set(None);
    }

    /// The handler is taken to be as safe as the callbacks, so the count may have to wait for the handle to be freed.
    fn report_dropped(&self, safety: Safety) {
        let mut hooks = lock(&self.hooks);
        let (Some(function), Some((_, data)), 1..) =
            (hooks.on_dropped, hooks.for_safety(safety), hooks.dropped)
        else {
            return;
        };
        let count = std::mem::take(&mut hooks.dropped);
        drop(hooks);
        type Dropped = extern "C" fn(i64, usize, c_int, c_int, usize);
        // SAFETY: that is `MPI_T_event_dropped_cb_function`.
        unsafe { function.cast::<Dropped>()(count, self.handle.to_wide(), 0, safety.value(), data) };
    }
}
