//! Ends the waits that can never be met, because the ranks that they depend on have left.

use std::cell::OnceCell;
use std::time::Duration;

use board::State;

use super::Goal;
use crate::protocol::slots::{Phase, Work, flag};
use crate::protocol::{Core, Posting};
use crate::{ANY, Class, Engine, Error, RequestId, Result};

/// How long a wait for all goes on without progress once one of its requests has failed.
const PATIENCE: Duration = Duration::from_millis(500);

/// Whether a peer could still meet a request.
#[derive(PartialEq, Eq)]
enum Hope {
    Remains,
    /// No other process can, but this one could send to itself, or its own operation could give up.
    OnlyItself,
    None,
}

impl Core {
    fn hope_of_message(&self, peer: u32, context: u32, session: u32, me: u32) -> Hope {
        if peer != ANY {
            return if self.departure(peer, session).is_some() { Hope::None } else { Hope::Remains };
        }
        let Some(members) = self.contexts.members(context) else { return Hope::Remains };
        let mut others = members.addressed.peers().filter(|&peer| peer != me).peekable();
        if others.peek().is_none() || others.any(|peer| self.departure(peer, session).is_none()) {
            Hope::Remains
        } else if members.addressed.contains(me) {
            Hope::OnlyItself
        } else {
            Hope::None
        }
    }

    fn hope(&self, id: RequestId, me: u32) -> Hope {
        if self.slots.is_over(id) {
            return Hope::Remains;
        }
        let slot = &self.slots[id];
        match slot.work {
            Work::Send if slot.is_active() && slot.has(flag::REFUSED) => Hope::None,
            Work::Receive if slot.phase == Phase::Waiting => {
                self.hope_of_message(slot.peer, slot.context, slot.session, me)
            }
            Work::External if self.tests_in_vain(id) => Hope::OnlyItself,
            _ => Hope::Remains,
        }
    }

    fn hope_of_probe(&self, posting: &Posting, me: u32) -> Hope {
        self.hope_of_message(posting.peer, posting.context, posting.session, me)
    }

    /// Says whether the request has ended. An operation of the program's own must end itself.
    fn fail(&mut self, id: RequestId) -> bool {
        if self.slots[id].work == Work::External {
            self.fail_futile_tests(id);
            return false;
        }
        let stopped = self.slots[id].work == Work::Send || self.unpost(id);
        if stopped {
            self.end(id, Some(self.impossible(id)));
        }
        stopped
    }

    /// Ends a wait, but not its request, when a wildcard could have been matched by a rank that has died.
    fn check_wildcards(&self, goal: &Goal<'_>) -> Result<()> {
        let interruption = |id| self.interruption(id, Class::ProcFailedPending);
        let error = match *goal {
            Goal::One { id, owned: false } => interruption(id),
            Goal::All(set) | Goal::Any(set) => set.ids().find_map(interruption),
            _ => None,
        };
        error.map_or(Ok(()), Err)
    }

    fn probe_error(&self, posting: &Posting) -> Error {
        self.departure_error("probe", posting.context, posting.peer, posting.key.source(), posting.key.tag())
    }

    /// The error of a probe, blocking or not, for a rank that has died or on a revoked communicator.
    pub(crate) fn dead_source(&self, posting: &Posting) -> Option<Error> {
        if self.departures == 0 {
            return None;
        }
        let died = self.departure(posting.peer, posting.session) == Some(State::Failed);
        self.revocation(posting.context, posting.key.tag())
            .or_else(|| died.then(|| self.probe_error(posting)))
            .or_else(|| self.unacknowledged(Class::ProcFailed, posting.peer, posting.context))
    }
}

impl Engine {
    /// Fails what can never complete, and says whether there was any.
    #[inline(never)]
    pub(super) fn review(&self, core: &mut Core, goal: &Goal<'_>, quiet: Duration) -> Result<bool> {
        if quiet > PATIENCE && self.job().launcher.patrol() {
            core.greet_awaited(if let Goal::Probe(posting) = goal { Some(posting) } else { None });
        }
        if let Goal::All(set) = *goal
            && quiet > PATIENCE
            && set.ids().any(|id| {
                core.slots.is_over(id) && core.slots.get(id).is_none_or(|slot| slot.error.is_some())
            })
        {
            return Err(Error::new(Class::Other, "a request has failed"));
        }
        if !core.damage.dead.is_empty() {
            if let Goal::All(set) | Goal::Any(set) = *goal
                && set.is_owned()
                && let Some(id) = set.ids().find(|&id| core.interruption(id, Class::ProcFailed).is_some())
            {
                return Ok(self.fail_if_impossible(core, id, true));
            }
            core.check_wildcards(goal)?;
        }
        if core.departures != 0 && quiet > PATIENCE {
            self.wake_hopeless_futures(core);
        }
        Ok(match *goal {
            _ if core.departures == 0 => false,
            Goal::One { id, owned } => self.fail_if_impossible(core, id, owned),
            Goal::All(set) => {
                let alone = OnceCell::new();
                let is_alone = |core: &Core| *alone.get_or_init(|| self.is_alone(core));
                set.ids().filter(|&id| self.fail_unless_hope(core, id, set.is_owned(), is_alone)).count() > 0
            }
            Goal::Any(set) => {
                let hopeless = set.ids().all(|id| core.hope(id, self.me()) != Hope::Remains);
                let owned = set.is_owned() && set.ids().all(|id| core.hope(id, self.me()) == Hope::None);
                hopeless && (owned || self.is_alone(core)) && set.ids().next().is_some_and(|id| core.fail(id))
            }
            Goal::Probe(posting) => self.check_probe(core, &posting).map(|()| false)?,
            Goal::Woken(_) | Goal::Drained | Goal::Memory(_) => false,
        })
    }

    /// A future asks whether its wait can end only when it is polled, and other threads may since have
    /// ended or become idle.
    fn wake_hopeless_futures(&self, core: &mut Core) {
        let me = self.me();
        let is_stuck = |&id: &RequestId| {
            core.slots[id].waker.is_some()
                && core.hope(id, me) == Hope::OnlyItself
                && !core.futile_tests_fail(id)
        };
        let stuck: Vec<_> = core.slots.ids().filter(is_stuck).collect();
        let has_stuck_probe =
            core.probes().any(|posting| core.hope_of_probe(posting, me) == Hope::OnlyItself);
        if (has_stuck_probe || !stuck.is_empty()) && self.is_alone(core) {
            stuck.into_iter().for_each(|id| core.slots.wake(id));
            if has_stuck_probe {
                core.repeat_probes();
            }
        }
    }

    /// For a test that has found nothing: see [`super::futile`]. The error is a probe's.
    #[inline]
    pub(crate) fn review_test(&self, core: &mut Core, goal: &Goal<'_>) -> Option<Error> {
        if core.departures == 0 { None } else { self.review_test_of(crate::task::running()?, core, goal) }
    }

    #[cold]
    fn review_test_of(&self, task: RequestId, core: &mut Core, goal: &Goal<'_>) -> Option<Error> {
        let (pending, probe): (Vec<_>, _) = match *goal {
            Goal::One { id, .. } => (vec![id], None),
            Goal::All(set) | Goal::Any(set) => {
                (set.ids().filter(|&id| !core.slots.is_over(id)).collect(), None)
            }
            Goal::Probe(posting) => (Vec::new(), Some(posting)),
            _ => return None,
        };
        let hopes = pending.iter().map(|&id| core.hope(id, self.me()));
        if hopes.chain(probe.map(|it| core.hope_of_probe(&it, self.me()))).any(|hope| hope == Hope::Remains) {
            core.note_hopeful_test(task);
            return None;
        }
        core.note_futile_test(task).then_some(())?;
        for id in pending {
            core.fail(id);
        }
        probe.map(|posting| core.probe_error(&posting))
    }

    pub(crate) fn fail_if_impossible(&self, core: &mut Core, id: RequestId, owned: bool) -> bool {
        self.fail_unless_hope(core, id, owned, |core| self.is_alone(core))
    }

    fn fail_unless_hope(
        &self,
        core: &mut Core,
        id: RequestId,
        owned: bool,
        is_alone: impl Fn(&Core) -> bool,
    ) -> bool {
        if owned
            && let Some(error) = core.interruption(id, Class::ProcFailed)
            && core.unpost(id)
        {
            core.end(id, Some(error));
            return true;
        }
        let hope = core.hope(id, self.me());
        hope != Hope::Remains && ((owned && hope == Hope::None) || is_alone(core)) && core.fail(id)
    }

    pub(crate) fn check_probe(&self, core: &Core, posting: &Posting) -> Result<()> {
        core.dead_source(posting).map_or(Ok(()), Err)?;
        match core.hope_of_probe(posting, self.me()) {
            Hope::Remains => Ok(()),
            Hope::OnlyItself if !self.is_alone(core) => Ok(()),
            _ => Err(core.probe_error(posting)),
        }
    }

    /// Whether nothing else in this process could cancel a request or send while this thread waits.
    fn is_alone(&self, core: &Core) -> bool {
        core.all_test_in_vain(self.tasks.polling()) && (!self.allows_threads() || os::idle::others_are_idle())
    }
}
