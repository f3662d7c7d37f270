//! The sleep that ends `MPI_Finalize`, until every connected process has reached that call or died.
//!
//! It has two rounds. After the first, all of this job have reached it, and each rank says so to its partners
//! in other jobs. After the second, all have heard the same from theirs. Campion's launcher counts the ranks
//! itself, and takes the jobs that it has started together. Under any other, the ranks count over a tree.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use datatype::Buffer;
use node_table::{Release, State};
use rustc_hash::FxHashSet;

use crate::goal::{Goal, UNREPORTED};
use crate::ids::{COLLECTIVE, INTERNAL, WORLD_MODEL};
use crate::lane::LaneState;
use crate::protocol::{Message, WORLD};
use crate::request::{Posting, flag};
use crate::{ANY, Comm, Engine, Group, PeerId, Session};

const FAN_OUT: u32 = 8;
/// A process that misses its last message goes on when its sender exits, so that is not waited for long.
const DRAIN_LIMIT: Duration = Duration::from_secs(1);
const STILL_CONNECTED: &str =
    "MPI_Finalize waits for another job that is still connected; call MPI_Comm_disconnect to end without it";

/// The tags of the empty messages. The first two are followed by the same for the second round.
const SUBTREE_DONE: u32 = 0;
const ROUND_DONE: u32 = 2;
const JOB_DONE: u32 = 4;

pub(crate) struct Barrier<'a> {
    engine: &'a Engine,
    comm: Comm,
    /// With another session open, others may wait for this process, so deadlock reports must see it.
    call: Option<&'static str>,
    heard: FxHashSet<(PeerId, u32)>,
    /// Those that have reported a round, and not been told that it is over.
    reporters: Vec<(PeerId, u32)>,
    rounds_done: u32,
    told: Vec<PeerId>,
    /// When to say that it waits for another job, which may be a server that never ends.
    warn_at: Option<Instant>,
}

impl<'a> Barrier<'a> {
    /// `None` if the process has no context to spare.
    pub fn new(session: &'a Session, call: Option<&'static str>) -> Option<Self> {
        let engine = session.engine();
        let internal = Session { engine: engine.clone(), id: INTERNAL };
        let comm = Comm::rendezvous(&internal, Group::range(engine.me(), 1), "finalize").ok()?;
        let (heard, reporters, told) = Default::default();
        Some(Self { engine, comm, call, heard, reporters, rounds_done: 0, told, warn_at: None })
    }

    /// Tells former partners not to wait for this process, since they have finalized without disconnecting.
    pub fn excuse(mut self, partners: &[PeerId]) {
        self.tell(partners, JOB_DONE);
        self.flush();
    }

    /// `announce` tells the job that this rank has finalized, which it must not hear before it knows of the sleep.
    pub fn pass(mut self, announce: impl FnOnce()) {
        let (job, partners) = (self.engine.job(), &self.engine.connections.partners());
        let entry = &job.node_table.local_ranks()[job.local_rank()];
        entry.sleeps_finalized.store(true, Ordering::Release);
        // A rank that is killed in its sleep has finalized all the same.
        entry.in_session.fetch_and(self.call.is_some(), Ordering::Release);
        (!partners.is_empty()).then(|| job.launcher.awaits_other_jobs(true));
        announce();
        self.comm.lane().lock().ignore_departures(self.call.is_none());
        self.pass_round(Release::FromOwnJobs);
        if !partners.is_empty() && job.node_table.release() < Release::FromAll {
            self.tell(partners, JOB_DONE);
            let patience = Duration::from_secs(settings::LONG_WAIT_SECONDS.number());
            self.warn_at = Instant::now().checked_add(patience);
            partners.iter().for_each(|&partner| _ = self.hear(partner, &[JOB_DONE]));
            self.warn_at = None;
            self.drain();
            job.launcher.awaits_other_jobs(false);
        }
        self.pass_round(Release::FromAll);
        (!job.launcher.counts_finalized()).then(|| self.drain());
        self.comm.lane().lock().ignore_departures(false);
        entry.sleeps_finalized.store(false, Ordering::Release);
    }

    /// In the tree, a rank reports to its nearest ancestor that is still there, or else to the lowest such rank.
    fn pass_round(&mut self, release: Release) {
        let (job, me, round) = (self.engine.job(), self.engine.me(), self.rounds_done);
        if job.launcher.counts_finalized() {
            return self.until(|_, _| (job.node_table.release() >= release).then_some(()));
        }
        self.await_children(me);
        let ancestors = std::iter::successors(Some(me), |rank| Some(rank.checked_sub(1)? / FAN_OUT)).skip(1);
        let is_released = ancestors.chain(0..me).any(|above| {
            self.tell(&[above], SUBTREE_DONE + round);
            self.hear(above, &[ROUND_DONE + round])
        });
        if !is_released && me != 0 {
            self.await_children(0);
        }
        self.rounds_done += 1;
        self.collect(&mut self.engine.lanes.first.lock());
    }

    /// The children of a rank that has gone answer for themselves.
    fn await_children(&mut self, parent: u32) {
        let (first, size) = (parent.saturating_mul(FAN_OUT).saturating_add(1), self.engine.job().size);
        let reports = [SUBTREE_DONE + self.rounds_done, SUBTREE_DONE + 1];
        for child in first..size.min(first.saturating_add(FAN_OUT)) {
            if child != self.engine.me() && !self.hear(child, &reports) {
                self.await_children(child);
            }
        }
    }

    fn tell(&mut self, peers: &[PeerId], tag: u32) {
        peers.iter().for_each(|&peer| self.send(&mut self.engine.lanes.first.lock(), peer, tag));
    }

    fn send(&mut self, state: &mut LaneState, peer: PeerId, tag: u32) {
        if !has_gone(state, peer) {
            state.tell_own_state(peer);
            let mut sending = self.comm.sending(COLLECTIVE, 0, tag, flag::DETACHED);
            sending.peer = peer;
            _ = state.start_send(&sending, &Buffer::empty(), None);
            self.told.push(peer);
        }
    }

    /// Waits for a message with one of the tags. Says no if the peer goes without sending one.
    fn hear(&mut self, peer: PeerId, tags: &[u32]) -> bool {
        // Where no launcher carries news, only a connection shows that a process has gone.
        self.comm.lane().lock().tell_own_state(peer);
        self.until(|this, state| {
            let has_left = has_gone(state, peer);
            if has_left {
                // What it sent before it went is read first.
                state.poll();
                this.collect(state);
            }
            let is_heard = tags.iter().any(|&tag| this.heard.contains(&(peer, tag)));
            (is_heard || has_left).then_some(is_heard)
        })
    }

    /// Takes the messages that have come, and answers the reports of the rounds that are over.
    fn collect(&mut self, state: &mut LaneState) {
        let anyone = self.comm.posting(COLLECTIVE, ANY, ANY);
        while let Some(Message { peer, key, .. }) = state.take_message(&anyone) {
            self.heard.insert((peer, key.tag()));
            self.reporters.extend((key.tag() < ROUND_DONE).then_some((peer, key.tag())));
        }
        let due: Vec<_> = self.reporters.extract_if(.., |&mut (_, round)| round < self.rounds_done).collect();
        due.into_iter().for_each(|(peer, round)| self.send(state, peer, ROUND_DONE + round));
    }

    fn until<T>(&mut self, mut ready: impl FnMut(&mut Self, &mut LaneState) -> Option<T>) -> T {
        let (engine, anyone) = (self.engine, self.comm.posting(COLLECTIVE, ANY, ANY));
        engine.await_value(&engine.lanes.first, self.call.unwrap_or(UNREPORTED), |state, _| {
            if self.warn_at.take_if(|at| *at <= Instant::now()).is_some() {
                state.report(bootstrap::Report::Warning(STILL_CONNECTED.to_owned()));
            }
            self.collect(state);
            let value = ready(self, state);
            let in_world = Posting { context: WORLD | COLLECTIVE, session: WORLD_MODEL, ..anyone };
            value.is_none().then(|| state.note_probe(&in_world));
            value
        })
    }

    fn drain(&mut self) {
        self.comm.lane().lock().say_goodbye(State::Finalized);
        self.flush();
    }

    fn flush(&mut self) {
        let (mut told, start) = (std::mem::take(&mut self.told), Instant::now());
        let wait = self.comm.wait_for(UNREPORTED, Goal::Polled);
        let _ = self.engine.wait_until(&wait, |state| {
            told.retain(|&peer| !has_gone(state, peer) && !state.is_drained(peer));
            (told.is_empty() || start.elapsed() > DRAIN_LIMIT).then_some(())
        });
    }
}

/// Whether a process has ended, or has finalized and is known not to wait.
fn has_gone(state: &LaneState, peer: PeerId) -> bool {
    let node_table = &state.job.node_table;
    let has_returned = |local_rank: usize| {
        node_table.state(peer) == State::Finalized
            && !node_table.local_ranks()[local_rank].sleeps_finalized.load(Ordering::Acquire)
    };
    state.peers.state(peer) >= State::Exited
        || (peer < state.job.size && node_table.state(peer) >= State::Exited)
        || state.job.local_rank_of(peer).is_some_and(has_returned)
        || state.peers.known(peer).is_some_and(|peer| peer.lost.is_some())
}
