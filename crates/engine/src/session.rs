//! Sessions. `MPI_Init` opens one more of them, the world model, which has predefined communicators.

use std::sync::Arc;
use std::thread::JoinHandle;

use board::State;

use crate::protocol::Core;
use crate::protocol::contexts::{SELF, WORLD};
use crate::protocol::slots::{Phase, Work, flag};
use crate::wait::{Goal, Wait};
use crate::{Class, Comm, Engine, Error, Group, Outcome, RequestId, Result};

pub(crate) const WORLD_MODEL: u32 = 0;

#[derive(Default)]
pub(crate) struct Sessions {
    open: usize,
    last_id: u32,
    world_used: bool,
    progress_thread: Option<(RequestId, JoinHandle<()>)>,
}

/// Clones are the same session. It stays open until one of them is closed.
#[derive(Clone)]
pub struct Session {
    engine: Arc<Engine>,
    id: u32,
}

impl Session {
    pub fn open(engine: &Arc<Engine>) -> Result<Self> {
        let mut sessions = engine.sessions.lock().unwrap();
        sessions.last_id += 1;
        Self::admit(engine, sessions.last_id, &mut sessions)
    }

    /// Opens the world model, once for each process, and gives its world and self communicators.
    pub fn open_world(engine: &Arc<Engine>) -> Result<(Self, Comm, Comm)> {
        let mut sessions = engine.sessions.lock().unwrap();
        if std::mem::replace(&mut sessions.world_used, true) {
            return Err(Error::new(
                Class::Other,
                "MPI is initialised once in a process; use sessions to start again",
            ));
        }
        let session = Self::admit(engine, WORLD_MODEL, &mut sessions)?;
        let world = Comm::predefined(&session, WORLD, engine.world_group(), "MPI_COMM_WORLD");
        let own = Comm::predefined(&session, SELF, Group::range(engine.me(), 1), "MPI_COMM_SELF");
        Ok((session, world, own))
    }

    fn admit(engine: &Arc<Engine>, id: u32, sessions: &mut Sessions) -> Result<Self> {
        if sessions.open == 0 {
            sessions.progress_thread =
                settings::PROGRESS_THREAD.is_on().then(|| engine.start_progress_thread()).transpose()?;
            engine.job().launcher.sessions_open(true);
        }
        sessions.open += 1;
        Ok(Self { engine: engine.clone(), id })
    }

    #[inline]
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Tells this process's sessions apart.
    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn is_world_model(&self) -> bool {
        self.id == WORLD_MODEL
    }

    /// Closes the session, once. This is no barrier: it waits only until each outgoing message is
    /// in memory that outlives this process, has been received, or has no receiver left.
    pub fn close(&self, call: &'static str) {
        let engine = &self.engine;
        let mut core = engine.lock();
        if core.audit.is_some() {
            core.audit_requests(call, self.id);
        }
        core.contexts.of_session(self.id).into_iter().for_each(|id| core.close_context(id));
        drop(core);
        self.finish_transfers(call);
        let last = engine.sessions.lock().unwrap().open == 1;
        self.leave_network(call, last);
        if self.is_world_model() {
            engine.job().board.mark(engine.me(), State::Finalized);
            engine.job().launcher.announce(State::Finalized);
        }
        let mut sessions = engine.sessions.lock().unwrap();
        sessions.open -= 1;
        if sessions.open == 0 {
            engine.job().launcher.sessions_open(false);
            if let Some((stop, thread)) = sessions.progress_thread.take() {
                engine.complete(stop, Outcome::EMPTY);
                let _ = thread.join();
            }
        }
    }

    fn finish_transfers(&self, call: &'static str) {
        let in_flight = |core: &Core, id: RequestId| {
            let slot = &core.slots[id];
            let unmatched =
                (slot.work == Work::Receive && slot.phase == Phase::Waiting) || slot.has(flag::REFUSED);
            slot.phase < Phase::Done && slot.work != Work::External && slot.session == self.id && !unmatched
        };
        loop {
            let mut core = self.engine.lock();
            let (busy, idle): (Vec<_>, Vec<_>) = core.slots.ids().partition(|&id| in_flight(&core, id));
            // A receive that is still posted must not be filled once the program has moved on.
            let posted =
                |core: &Core, id| core.slots[id].work == Work::Receive && core.slots[id].session == self.id;
            let mut claimed = false;
            for id in idle.into_iter().filter(|_| busy.is_empty()) {
                if posted(&core, id) {
                    core.cancel(id);
                    claimed |= core.slots[id].phase == Phase::Waiting;
                }
            }
            drop(core);
            if busy.is_empty() && !claimed {
                return;
            }
            self.engine.progress();
            for id in busy {
                let wait = Wait { call, goal: Goal::One { id, owned: true } };
                let _ = self.engine.wait_until(&wait, |core| (!in_flight(core, id)).then_some(()));
            }
        }
    }

    fn leave_network(&self, call: &'static str, last: bool) {
        let mut core = self.engine.lock();
        if core.links.network.is_none() {
            return;
        }
        let mut awaited = core.say_goodbye(self.id);
        let must_drain = last || !self.is_world_model();
        let peers = 0..if must_drain { core.links.peers.len() as u32 } else { 0 };
        let mut undrained: Vec<_> = peers.filter(|&peer| core.links.known(peer).is_some()).collect();
        drop(core);
        let _ = self.engine.wait_until(&Wait { call, goal: Goal::Drained }, |core| {
            awaited.retain(|&peer| {
                core.departure(peer, self.id).is_none()
                    && (!core.links.peer(peer).welcomed || core.is_backlogged(peer))
            });
            // A rank that has finalized reads no more, so what is queued for it never drains.
            undrained.retain(|&peer| {
                core.departure(peer, self.id).is_none()
                    && (core.is_backlogged(peer) || !core.links.is_drained(peer))
            });
            (awaited.is_empty() && undrained.is_empty()).then_some(())
        });
    }
}
