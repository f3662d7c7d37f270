//! Opening and closing sessions.

use std::sync::Arc;

use super::barrier::Barrier;
use super::pending::Owner;
use crate::check::Checker;
use crate::comm::{Reserved, digest};
use crate::engine::Sessions;
use crate::ids::WORLD_MODEL;
use crate::members::Members;
use crate::protocol::{SELF, WORLD};
use crate::{Comm, Engine, Group, Result, Session, State};

impl Session {
    pub fn open(engine: &Arc<Engine>) -> Result<Self> {
        let mut sessions = engine.sessions.lock().unwrap();
        sessions.last_id += 1;
        Self::admit(engine, sessions.last_id, &mut sessions)
    }

    /// Opens the world model, once for each process, and gives its world and self communicators.
    pub fn open_world(engine: &Arc<Engine>) -> Result<(Self, Comm, Comm)> {
        let mut sessions = engine.sessions.lock().unwrap();
        let is_first = !std::mem::replace(&mut sessions.world_used, true);
        ensure!(is_first, Other, "MPI is initialised once in a process; use sessions to start again");
        let session = Self::admit(engine, WORLD_MODEL, &mut sessions)?;
        let predefined = |id: u32, addressed: Group, name: &str| {
            let key = digest((id, engine.process(addressed.peer(0))));
            let members = Members { addressed, wire_id: id.into(), key, ..Members::default() };
            let context = Reserved { lane: engine.lanes.first.clone(), id };
            Comm::new(&session, context, Members { name: name.to_owned().into(), ..members }, None)
        };
        let world = predefined(WORLD, engine.world_group(), "MPI_COMM_WORLD");
        let own = predefined(SELF, Group::range(engine.me(), 1), "MPI_COMM_SELF");
        Ok((session, world, own))
    }

    fn admit(engine: &Arc<Engine>, id: u32, sessions: &mut Sessions) -> Result<Self> {
        if sessions.open == 0 {
            settings::PROGRESS_THREAD.is_on().then(|| engine.start_progress_thread()).transpose()?;
            engine.lanes.has_network().then(|| engine.lanes.summons.make());
            engine.job().launcher.sessions_open(true);
        }
        sessions.open += 1;
        Ok(Self { engine: engine.clone(), id })
    }

    /// Closes the session, once. This is no barrier: it waits only for the freed requests that can still be
    /// met, and until each outgoing message is in memory that outlives this process or has no receiver left.
    pub fn close(&self, call: &'static str) {
        self.end(call, false);
    }

    /// As [`Self::close`]. The world model then sleeps until every connected process has come as far or died,
    /// unless this one is to leave early.
    pub fn finalize(&self, call: &'static str) {
        let leaves_early = self.engine.sessions.lock().unwrap().leaves_early;
        self.end(call, self.is_world_model() && !leaves_early && settings::FINALIZE.text() != "leave");
    }

    /// Makes [`Self::finalize`] return without waiting for the other processes, or wait again.
    pub fn set_leaves_early(&self, leaves: bool) {
        self.engine.sessions.lock().unwrap().leaves_early = leaves;
    }

    fn end(&self, call: &'static str, sleeps: bool) {
        let (engine, job) = (&self.engine, self.engine.job());
        self.finish_operations(call);
        let last = engine.sessions.lock().unwrap().open == 1;
        let state = if self.is_world_model() { State::Finalized } else { State::Running };
        engine.leave_network(call, self.id, state, last || !self.is_world_model());
        match sleeps.then(|| Barrier::new(self, (!last).then_some(call))).flatten() {
            Some(barrier) => {
                barrier.pass(|| self.announce(state));
                job.launcher.note_all_finalized();
            }
            None => self.announce(state),
        }
        let mut sessions = engine.sessions.lock().unwrap();
        sessions.open -= 1;
        job.launcher.sessions_open(sessions.open > 0);
        if sessions.open == 0 {
            engine.stop_threads();
        }
    }

    fn finish_operations(&self, call: &'static str) {
        let (engine, owner) = (&self.engine, Owner::Session(self.id));
        if engine.is_checking() {
            // Messages that have come but were never looked for are left over too.
            let mut state = engine.lanes.first.lock();
            state.poll();
            Checker::find_uncompleted(&mut state, call, self.id);
        }
        engine.finish_freed_collectives(call, self.id);
        for mut state in engine.lanes.each().map(|lane| lane.lock()) {
            state.contexts.of_session(self.id).into_iter().for_each(|id| state.close_context(id));
        }
        engine.finish_transfers(call, owner);
        let freed = engine.freed_receives(owner);
        if self.is_world_model() && !freed.is_empty() {
            // Their senders may be waiting for this process, or have such receives from it.
            engine.leave_network(call, self.id, State::Finalizing, false);
            self.announce(State::Finalizing);
        }
        engine.await_matches(call, owner, freed);
        engine.cancel_receives(call, owner);
    }

    fn announce(&self, state: State) {
        let job = self.engine.job();
        job.node_table.mark(job.rank, state);
        job.launcher.announce(state);
    }
}
