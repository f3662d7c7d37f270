//! Sleeping. One thread, the watcher, sleeps on the rank's doorbell and polls when it rings. The
//! others are parked, and each is woken only when its own request is done.

use std::os::fd::AsRawFd;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering, fence};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use board::{Board, Seat, Sleep};

use super::{Goal, Wait};
use crate::Engine;
use crate::engine::Locked;
use crate::protocol::Core;

/// Short, since a sender may have missed the bell being armed: see the transport's `may_sleep`.
const FIRST_SLEEP: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
/// While another thread polls, the watcher naps with the bell off, and senders make no system call.
const NAP: Duration = Duration::from_micros(200);

/// For naps of so many times that length, one thread may keep the others from their turn. They grow, since
/// each one's end takes the core from that thread.
const TURN: [u32; 3] = [1, 3, 5];

/// Rings this rank's own doorbell.
#[derive(Clone)]
pub(crate) struct Ringer {
    pub board: Board,
    pub seat: usize,
}

impl Ringer {
    #[inline]
    pub fn own_seat(&self) -> &Seat {
        &self.board.seats()[self.seat]
    }

    pub fn ring(&self) {
        self.board.ring(self.seat);
    }
}

/// A waiting thread, as its wakers see it.
pub(crate) struct Sleeper {
    thread: Thread,
    woken: AtomicBool,
    on_bell: AtomicBool,
    ringer: Arc<Ringer>,
}

impl Sleeper {
    pub fn new(engine: &Engine) -> Arc<Self> {
        Arc::new(Self {
            thread: thread::current(),
            woken: false.into(),
            on_bell: false.into(),
            ringer: engine.ringer.clone(),
        })
    }

    #[inline]
    pub fn take_wake(&self) -> bool {
        self.woken.load(Ordering::Relaxed) && self.woken.swap(false, Ordering::Acquire)
    }
}

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.woken.store(true, Ordering::SeqCst);
        if self.on_bell.load(Ordering::SeqCst) { self.ringer.ring() } else { self.thread.unpark() }
    }
}

/// Makes a parked thread the watcher, without saying that its goal is met.
struct Promotion(Thread);

impl Wake for Promotion {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

#[derive(Default)]
pub(crate) struct Sleepers {
    /// The first is the watcher.
    all: Vec<Arc<Sleeper>>,
    socket: Option<Arc<UnixDatagram>>,
}

impl Sleepers {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn woken_by(&self, waker: &Waker) -> Option<&Arc<Sleeper>> {
        self.all.iter().find(|sleeper| std::ptr::eq(Arc::as_ptr(sleeper).cast(), waker.data()))
    }

    pub fn wake_all(&self, woken: &mut Vec<Waker>) {
        woken.extend(self.all.iter().cloned().map(Waker::from));
    }
}

impl Core {
    /// Makes a sleeping thread look again, for work that no doorbell announces.
    pub(crate) fn rouse_watcher(&mut self) {
        let asleep = self.sleepers.all.first().filter(|watcher| watcher.on_bell.load(Ordering::Relaxed));
        self.slots.woken.extend(asleep.cloned().map(Waker::from));
    }
}

/// One wait's sleeps.
#[derive(Default)]
pub(super) struct Rest {
    sleeper: Option<Arc<Sleeper>>,
    quiet_since: Option<Instant>,
    polls_seen: u32,
}

impl Rest {
    #[inline]
    pub fn restart(&mut self) {
        self.quiet_since = None;
    }

    pub fn has_slept(&self) -> bool {
        self.sleeper.is_some()
    }

    pub fn quiet_time(&self) -> Duration {
        self.quiet_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    /// Ends the wait. If this thread was the watcher, the next one takes over.
    #[inline]
    pub fn leave(&mut self, core: &mut Core) {
        if let Some(sleeper) = self.sleeper.take() {
            Self::hand_over(&sleeper, core);
        }
    }

    #[inline(never)]
    fn hand_over(sleeper: &Arc<Sleeper>, core: &mut Core) {
        core.forget_held(sleeper);
        let all = &mut core.sleepers.all;
        let Some(place) = all.iter().position(|other| Arc::ptr_eq(other, sleeper)) else { return };
        all.remove(place);
        let next = all.first().filter(|_| place == 0).map(|next| Arc::new(Promotion(next.thread.clone())));
        core.slots.woken.extend(next.map(Waker::from));
    }
}

impl Engine {
    /// Sleeps once, until the goal or anything else may have changed. The goal is not met yet.
    #[inline(never)]
    pub(super) fn sleep(&self, mut core: Locked<'_>, wait: &Wait<'_>, rest: &mut Rest) {
        let first = rest.sleeper.is_none();
        let sleeper = rest.sleeper.get_or_insert_with(|| match wait.goal {
            Goal::Woken(sleeper) => sleeper.clone(),
            _ => Sleeper::new(self),
        });
        let sleeper = sleeper.clone();
        if first {
            core.sleepers.all.push(sleeper.clone());
            core.vigil.note_event();
        }
        let Some(mut core) = self.keep_vigil(core, Some(wait)) else { return };
        core.pass_turn();
        register(&mut core, &wait.goal, &sleeper);
        let quiet = rest.quiet_since.get_or_insert_with(Instant::now).elapsed();
        let mut limit = quiet.clamp(FIRST_SLEEP, LONGEST_SLEEP);
        let must_poll = self.tasks.any_polling() || matches!(wait.goal, Goal::Drained | Goal::Memory(_));
        if must_poll {
            limit = (quiet / 8).clamp(NAP / 4, FIRST_SLEEP);
        }
        // A wait inside a task may have this thread's outer wait as its watcher.
        let watches = core.sleepers.all[0].thread.id() == sleeper.thread.id();
        let others_poll = !first && self.core.is_shared() && core.polls.wrapping_sub(rest.polls_seen) > 8;
        if watches && !others_poll {
            self.sleep_on_bell(core, &sleeper, limit, &mut rest.polls_seen);
            if self.takes_turns() {
                self.claim_idle_turn(rest.polls_seen);
            }
            return;
        }
        rest.polls_seen = core.polls;
        if watches && self.takes_turns() && !must_poll {
            return self.watch_turns(core, &sleeper, &mut rest.polls_seen);
        }
        drop(core);
        if !sleeper.woken.load(Ordering::SeqCst) {
            thread::park_timeout(match (watches, must_poll) {
                (true, _) => NAP,
                (false, true) => limit,
                (false, false) => LONGEST_SLEEP,
            });
        }
    }

    /// Lets a thread that the bell has woken poll on, if no other does.
    fn claim_idle_turn(&self, polls_seen: u32) {
        let mut core = self.lock();
        if core.polls == polls_seen {
            self.take_turn(&mut core);
        }
    }

    /// Naps while another thread goes from wait to wait. It keeps off the lock, which that thread may
    /// hold when the end of a nap takes the core from it.
    fn watch_turns(&self, mut core: Locked<'_>, sleeper: &Sleeper, polls_seen: &mut u32) {
        let is_awake = || sleeper.woken.load(Ordering::SeqCst);
        core.begin_naps();
        drop(core);
        let neglected = TURN.into_iter().take_while(|_| !is_awake()).any(|length| {
            let waits = self.waits.load(Ordering::Relaxed);
            thread::park_timeout(length * NAP);
            !is_awake() && self.waits.load(Ordering::Relaxed) == waits
        });
        let mut core = self.lock();
        core.end_naps(neglected);
        if neglected {
            *polls_seen = core.polls;
        }
    }

    fn sleep_on_bell(&self, mut core: Locked<'_>, sleeper: &Sleeper, limit: Duration, polls_seen: &mut u32) {
        let Ringer { board, seat } = &*self.ringer;
        if core.links.network.is_some() && core.sleepers.socket.is_none() {
            core.sleepers.socket = board.doorbell_socket(*seat).ok().map(Arc::new);
        }
        let (socket, bell) = (core.sleepers.socket.clone(), &board.seats()[*seat].bell);
        // Senders have been leaving their fence out, however long this thread has waited.
        let limit = if self.job().crowded && !bell.may_be_armed() { limit.min(FIRST_SLEEP) } else { limit };
        sleeper.on_bell.store(true, Ordering::SeqCst);
        bell.arm(if socket.is_some() { Sleep::Socket } else { Sleep::Futex });
        let busy =
            core.poll() || core.look_for_adverts(Duration::ZERO) || core.has_copies() || core.has_tentative();
        let network = core.links.network.as_mut().map(|network| network.prepare_sleep());
        *polls_seen = core.polls;
        drop(core);
        fence(Ordering::SeqCst);
        self.ringer.own_seat().while_away(|| match (network, socket) {
            _ if busy || self.tasks.any_woken() || sleeper.woken.load(Ordering::SeqCst) => {}
            (None, _) => board.sleep(*seat, limit),
            (Some(None), _) => {}
            (Some(Some(network)), None) => os::thread::await_input([network], FIRST_SLEEP),
            (Some(Some(network)), Some(socket)) => {
                os::thread::await_input([network, socket.as_raw_fd()], limit);
                // A ring that is missed here makes the next sleep end at once, and is read then.
                while !(bell.is_armed() && limit <= FIRST_SLEEP) && socket.recv(&mut [0]).is_ok() {}
            }
        });
        if self.job().crowded {
            bell.doze()
        } else {
            bell.disarm()
        }
        sleeper.on_bell.store(false, Ordering::SeqCst);
    }
}

/// Has whichever thread meets the goal wake this one.
fn register(core: &mut Core, goal: &Goal<'_>, sleeper: &Arc<Sleeper>) {
    let waker = Waker::from(sleeper.clone());
    match *goal {
        Goal::Woken(_) => return,
        Goal::One { id, .. } => core.slots.notify(id, &waker),
        Goal::All(set) => {
            let pending = set.ids().find(|&id| !core.slots.is_over(id));
            pending.into_iter().for_each(|id| core.slots.notify(id, &waker));
        }
        Goal::Any(_) | Goal::Probe(_) | Goal::Drained | Goal::Memory(_) => core.slots.watch(&waker),
    }
    sleeper.woken.store(false, Ordering::Relaxed);
}
