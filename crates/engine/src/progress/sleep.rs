//! Sleeping. One thread, the watcher, sleeps on the rank's doorbell and polls when it rings. The
//! others are parked, and each is woken only when its own goal may be met.

use std::os::fd::AsRawFd;

use super::*;

/// A network has timers, so sleeps are bounded, and start short.
const SLEEPS: (Duration, Duration) = (Duration::from_millis(1), Duration::from_millis(250));
/// While another thread polls a lane, the watcher only looks this often whether it still does. So senders need
/// not ring.
const NAP: Duration = Duration::from_micros(200);
/// More polls than a sleeper makes between two sleeps.
const OWN_POLLS: u32 = 8;

pub type Ready<'a> = &'a mut dyn FnMut(&mut LaneState) -> bool;

/// What only a long or a traced wait has.
#[derive(Default)]
pub struct Rest {
    /// For [`Goal::Woken`] it is given, and otherwise made at the first sleep.
    pub sleeper: Option<Arc<Sleeper>>,
    pub has_slept: bool,
    pub quiet_since: Option<Instant>,
    polls_seen: [u32; LANES],
    /// For [`Goal::All`]: up to where each lane's requests are known to be done.
    places: [usize; LANES],
    pub changes_seen: u64,
    /// Reviews that have been put off since the last.
    pub unreviewed: usize,
    pub traced: Option<Option<journal::Call>>,
}

impl Rest {
    #[inline(never)]
    pub fn of<'a>(rest: &'a mut Option<Self>, sleeper: Option<&Arc<Sleeper>>) -> &'a mut Self {
        rest.get_or_insert_with(|| Self { sleeper: sleeper.cloned(), ..Self::default() })
    }

    pub fn quiet_time(&self) -> Duration {
        self.quiet_since.map(|since| since.elapsed()).unwrap_or_default()
    }

    pub fn limit(&mut self) -> Duration {
        self.quiet_since.get_or_insert_with(Instant::now).elapsed().clamp(SLEEPS.0, SLEEPS.1)
    }

    /// The lanes that have had no more than so many polls since the last call.
    pub fn unattended(&mut self, progress: &Progress, allowance: u32) -> u8 {
        progress.lanes.each().fold(0, |found, lane| {
            let seen = std::mem::replace(&mut self.polls_seen[lane.index], lane.polls());
            found | u8::from(lane.polls().wrapping_sub(seen) <= allowance) << lane.index
        })
    }
}

impl Progress {
    /// Sleeps once, until the goal or anything else may have changed. Says whether the goal was met instead.
    #[inline(never)]
    pub(super) fn sleep(&self, wait: &Wait<'_>, ready: Ready<'_>, rest: &mut Rest) -> bool {
        let sleeper = rest.sleeper.get_or_insert_with(|| Sleeper::new(&self.lanes.doorbell)).clone();
        let is_first = !std::mem::replace(&mut rest.has_slept, true);
        if is_first {
            self.sleepers.lock().unwrap().waiting.push(sleeper.clone());
            self.lanes.iter(wait.lanes).for_each(|lane| lane.note_event());
        }
        let (is_fresh, mut limit) = (rest.quiet_since.is_none(), rest.limit());
        if self.detector.look(Some(wait)) {
            return false;
        }
        if !matches!(wait.goal, Goal::Woken) {
            sleeper.woken.store(false, Ordering::SeqCst);
        }
        for lane in self.lanes.iter(wait.lanes) {
            let mut state = lane.lock();
            // A search may have put off its scan, and nothing announces what is done already.
            (is_first && matches!(wait.goal, Goal::Any(_))).then(|| state.requests.demand_scan());
            if ready(&mut state) {
                return true;
            }
            register(&mut state, &wait.goal, &mut rest.places[lane.index], &sleeper.clone().into());
        }
        if self.lanes.first.tasks.polling() > 0 || matches!(wait.goal, Goal::Polled | Goal::Memory(..)) {
            limit = (rest.quiet_time() / 8).clamp(NAP / 4, SLEEPS.0);
        }
        // A wait inside a task may have this thread's outer wait as its watcher.
        if self.sleepers.lock().unwrap().waiting[0].thread.id() != sleeper.thread.id() {
            (!sleeper.is_woken()).then(|| std::thread::park_timeout(limit));
            return false;
        }
        let (deadline, mut lanes) =
            (Instant::now() + limit, rest.unattended(self, if is_fresh { u32::MAX } else { OWN_POLLS }));
        loop {
            self.sleep_on_bell(&sleeper, lanes, limit, Runner::Waiter);
            for lane in self.lanes.iter(lanes) {
                lane.visit().end_sleep();
                (wait.lanes != 1 << lane.index && lane.progress(Runner::Visitor))
                    .then(|| rest.quiet_since.take());
            }
            if lanes & wait.lanes != 0 || sleeper.is_woken() || Instant::now() >= deadline {
                return false;
            }
            lanes = rest.unattended(self, OWN_POLLS);
        }
    }

    /// Sleeps until there is work on some lanes, unless there is some now, which it says.
    pub(super) fn sleep_on_bell(&self, me: &Arc<Sleeper>, lanes: u8, limit: Duration, by: Runner) -> bool {
        if lanes == 0 {
            (!me.is_woken()).then(|| std::thread::park_timeout(limit.min(NAP)));
            return false;
        }
        let (doorbell, is_helper) = (&self.lanes.doorbell, by == Runner::Helper);
        let Some(mut socket) = take_bell(&self.bell, &self.sleepers, is_helper) else { return true };
        if socket.is_none() && self.lanes.has_network() {
            *socket = doorbell.node_table.doorbell_socket(doorbell.local).ok();
        }
        let is_deep = || is_helper && !self.lanes.each().any(|lane| lane.tasks.any_alive());
        let (was_deep, mut readiness) = (is_deep(), Readiness::default());
        let word = me.arm(if socket.is_some() { Sleep::Socket } else { Sleep::Futex }, was_deep);
        let alarm = is_helper.then(|| Waker::from(me.clone()));
        self.lanes.iter(lanes).for_each(|lane| lane.prepare_sleep(&mut readiness, alarm.as_ref()));
        fence(Ordering::SeqCst);
        let has_work = readiness.has_work
            || was_deep != is_deep()
            || self.lanes.iter(lanes).any(|it| it.tasks.any_woken(by));
        // Without its socket the bell cannot be heard beside a network.
        let is_deaf = readiness.must_poll_network || (readiness.network.is_some() && socket.is_none());
        let may_miss = readiness.is_unsettled || is_deaf || lanes != self.lanes.all();
        let limit = if may_miss { limit.min(NAP) } else { limit };
        match &*socket {
            _ if has_work || me.is_woken() || (readiness.must_poll_network && !is_helper) => {}
            None => doorbell.node_table.sleep(doorbell.local, word, limit),
            Some(socket) => {
                let [_, has_rung] =
                    os::thread::await_input([readiness.network.unwrap_or(-1), socket.as_raw_fd()], limit);
                has_rung.then(|| socket.recv(&mut [0]));
            }
        }
        me.disarm();
        has_work
    }
}

/// Has whichever thread meets the goal wake this one.
fn register(state: &mut LaneState, goal: &Goal<'_>, place: &mut usize, waker: &Waker) {
    let requests = &mut state.requests;
    match *goal {
        Goal::Woken => {}
        Goal::One { id, .. } => requests.notify(id, waker),
        Goal::All(set) => {
            let pending = (*place..set.count())
                .find_map(|at| Some((at, set.request(at).filter(|&id| !requests.is_over(id))?)));
            *place = pending.map_or(set.count(), |(at, _)| at);
            pending.inspect(|&(_, id)| requests.notify(id, waker));
        }
        Goal::Any(_) | Goal::Probe(_) | Goal::Polled | Goal::Memory(..) => requests.watch(waker),
    }
}
