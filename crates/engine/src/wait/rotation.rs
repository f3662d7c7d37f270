//! Threads that share a core and await a network run in rotation, each with a message on its way, since an
//! answer takes longer than a switch of threads.
//!
//! A system call costs more than a switch, too. So a thread leaves its small message to go with the next
//! one's, if that thread's own answer has come. Half of the threads' messages go together at most, so that
//! both ranks have work. Some waiter that is awake always remains to send them.

use std::time::{Duration, Instant};

use super::Goal;
use super::backoff::Backoff;
use crate::RequestId;
use crate::protocol::{Core, Route};

const LONGEST_DEFERRED: usize = 1024;
/// A message that waits this long has had a thread compute before it.
const COSTLY_DELAY: Duration = Duration::from_micros(200);

#[derive(Default)]
pub(crate) struct Rotation {
    /// What its threads wait for.
    awaited: Vec<RequestId>,
    /// How many messages are deferred, and since when.
    deferred: usize,
    since: Option<Instant>,
    habit: Backoff,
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

    #[inline(never)]
    pub(super) fn leave_rotation(&mut self, id: RequestId) {
        let awaited = &mut self.rotation.awaited;
        awaited.retain(|&other| other != id);
        if awaited.is_empty() || !self.sleepers.is_empty() {
            self.end_deferral();
        }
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
        if !is_last && self.rotation.deferred > 0 && self.is_another_due() {
            return false;
        }
        self.end_deferral();
        if is_first {
            self.links.network.iter_mut().for_each(|network| network.flush());
        }
        !is_first && self.poll()
    }

    /// Whether a blocking send may leave its message to another thread.
    #[inline]
    pub(crate) fn may_defer(&mut self, len: usize) -> bool {
        let is_early = 2 * (self.rotation.deferred + 1) <= self.rotation.awaited.len();
        let may =
            is_early && len <= LONGEST_DEFERRED && self.is_another_due() && self.rotation.habit.may_try();
        if may {
            self.rotation.deferred += 1;
            self.rotation.since.get_or_insert_with(Instant::now);
        }
        may
    }

    #[inline]
    pub(crate) fn end_deferral(&mut self) {
        let Some(since) = self.rotation.since.take() else { return };
        self.rotation.deferred = 0;
        self.links.network.iter_mut().for_each(|network| network.flush());
        if since.elapsed() > COSTLY_DELAY {
            self.rotation.habit.fail()
        } else {
            self.rotation.habit.succeed()
        }
    }
}
