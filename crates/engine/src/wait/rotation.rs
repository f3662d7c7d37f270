//! Threads that share a core and await a network run in rotation, each with a message on its way, since an
//! answer takes longer than a switch of threads.
//!
//! A system call costs more than a switch, too. So a thread leaves its small message to go with the next
//! one's, if that thread's own answer has come. Half of the threads' messages go together at most, so that
//! both ranks have work. Some waiter that is awake always remains to send them, and the last
//! one to leave stays until they are out.

use std::time::{Duration, Instant};

use super::Goal;
use super::backoff::Backoff;
use crate::engine::Locked;
use crate::protocol::{Core, Route, Sending};
use crate::{Engine, RequestId};

const LONGEST_DEFERRED: usize = 1024;
/// A message that waits this long has had a thread compute before it.
const COSTLY_DELAY: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(crate) struct Rotation {
    /// What its threads wait for.
    awaited: Vec<RequestId>,
    /// The messages that are deferred, and since when.
    deferred: Vec<Sending>,
    since: Option<Instant>,
    /// Stand for those that the network could not take when they were due.
    stuck: Vec<RequestId>,
    habit: Backoff,
}

impl Engine {
    #[inline(never)]
    pub(super) fn leave_rotation(&self, mut core: Locked<'_>, call: &'static str, id: RequestId) {
        core.rotation.awaited.retain(|&other| other != id);
        let is_last = core.rotation.awaited.is_empty();
        if is_last || !core.sleepers.is_empty() {
            core.end_deferral();
        }
        let stuck = if is_last { std::mem::take(&mut core.rotation.stuck) } else { Vec::new() };
        drop(core);
        // Their sends have returned, so a failure is for the next call on that peer to report.
        stuck.into_iter().for_each(|id| drop(self.wait_owned(call, id)));
    }
}

impl Core {
    /// Gives the request, if it is one for which a thread runs in rotation.
    #[inline(never)]
    pub(super) fn join_rotation(&mut self, goal: &Goal<'_>) -> Option<RequestId> {
        let &Goal::One { id, .. } = goal else { return None };
        let peer = self.links.known(self.slots.get(id)?.peer)?;
        matches!(peer.route, Route::Network(_)).then(|| self.rotation.awaited.push(id))?;
        Some(id)
    }

    /// Whether a waiting thread has only to run, to go on.
    #[inline]
    fn is_another_due(&self) -> bool {
        self.rotation.awaited.iter().any(|&id| self.slots.is_over(id))
    }

    /// Takes the place of a poll. The answer to what a thread has just sent cannot be there on its `first`
    /// turn, and looking takes a system call.
    #[inline(never)]
    pub(super) fn poll_in_rotation(&mut self, is_first: bool, is_last: bool) -> bool {
        if !is_last && self.rotation.since.is_some() && self.is_another_due() {
            return false;
        }
        if is_first && self.rotation.since.is_none() {
            self.links.network.iter_mut().for_each(|network| network.flush());
        }
        self.end_deferral();
        !is_first && self.poll()
    }

    /// Whether a blocking send may leave its message to another thread. If so, it must.
    #[inline]
    pub(crate) fn defer(&mut self, sending: &Sending, len: usize) -> bool {
        let is_early = 2 * (self.rotation.deferred.len() + 1) <= self.rotation.awaited.len();
        let may =
            is_early && len <= LONGEST_DEFERRED && self.is_another_due() && self.rotation.habit.may_try();
        if may {
            self.rotation.deferred.push(*sending);
            self.rotation.since.get_or_insert_with(Instant::now);
        }
        may
    }

    #[inline]
    pub(crate) fn end_deferral(&mut self) {
        if let Some(since) = self.rotation.since.take() {
            self.send_deferred(since);
        }
    }

    #[inline(never)]
    fn send_deferred(&mut self, since: Instant) {
        self.links.network.iter_mut().for_each(|network| network.flush());
        let Self { rotation, slots, .. } = self;
        if since.elapsed() > COSTLY_DELAY {
            rotation.habit.fail()
        } else {
            rotation.habit.succeed()
        }
        let mut is_out = |id: &mut RequestId| slots.is_over(*id).then(|| slots.discard(*id)).is_some();
        rotation.stuck.retain_mut(|id| !is_out(id));
        while let Some(sending) = self.rotation.deferred.pop() {
            let id = self.await_flush(&sending, 0);
            self.rotation.stuck.extend(Some(id).filter(|&id| id != RequestId::SENT));
        }
    }
}
