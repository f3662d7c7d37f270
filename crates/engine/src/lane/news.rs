//! Tells the protocol what the launcher and lost connections say of other processes, once that cannot overtake
//! their messages.

use super::*;

/// How long the launcher gets to say what became of a process whose connection has ended.
const VERDICT_DELAY: Duration = Duration::from_secs(2);

impl LaneState {
    pub(super) fn has_news(&self) -> bool {
        self.news_seen != Some(self.doorbell.node_table.changes()) || !self.lost.is_empty()
    }

    /// Spares a process that has nothing left to wait for the work of following every other's departure.
    pub fn ignore_departures(&mut self, ignore: bool) {
        (self.ignores_departures, self.news_seen) = (ignore, None);
    }

    /// For a peer that has said goodbye, or whose connection has ended.
    pub(super) fn inquire(&mut self, peer: PeerId) {
        self.news_seen = None;
        self.unread.extend((peer < self.job.size).then_some(peer));
        let link = self.protocol.peers.entry(peer);
        let is_unexplained =
            peer < self.job.size && !link.said_goodbye && self.job.node_table.state(peer) < State::Exited;
        if link.lost.is_some() {
            let (since, launcher) = (Arc::new(OnceLock::new()), self.job.launcher.clone());
            self.lost.push((peer, since.clone()));
            // The launcher's time to explain this must not pass while it is paused.
            self.requests.defer(move || {
                is_unexplained.then(|| launcher.await_running());
                since.get_or_init(Instant::now);
            });
        }
    }

    /// Says whether anything has changed.
    #[cold]
    pub(super) fn read_news(&mut self) -> bool {
        let (before, changes) = (self.damage.changes, self.job.node_table.changes());
        let has_changed = self.news_seen.replace(changes) != Some(changes);
        if self.ignores_departures {
            return has_changed && self.job.node_table.release() != Release::NotYet;
        }
        match (has_changed, self.lane) {
            (false, _) => {}
            (true, 0) => {
                let moved =
                    self.job.node_table.marked_since(std::mem::replace(&mut self.states_read, changes));
                let ranks = moved.into_iter().flatten().chain(std::mem::take(&mut self.unread));
                ranks.for_each(|rank| self.read_state(rank));
            }
            (true, _) => self.peers.locals.clone().iter().for_each(|&rank| self.read_state(rank)),
        }
        for (peer, since) in std::mem::take(&mut self.lost) {
            let waited = since.get().map(Instant::elapsed).unwrap_or_default();
            if self.peers.state(peer) < State::Exited && !self.judge_lost(peer, waited) {
                self.lost.push((peer, since));
            }
        }
        if self.damage.changes != before {
            self.settle_all();
            self.repeat_revocations();
        }
        self.damage.changes != before
    }

    fn read_state(&mut self, rank: PeerId) {
        let state = self.job.node_table.state(rank);
        let is_talking = self.peers.known(rank).is_some_and(|peer| peer.talking && peer.lost.is_none());
        if is_talking && state == State::Exited {
            let process = self.peers.process(rank);
            self.links.network.iter_mut().for_each(|network| network.note_exit(process));
        }
        if rank == self.job.rank || state <= self.peers.state(rank) || (is_talking && state != State::Failed)
        {
            return;
        }
        if let Some(shm) = &mut self.links.shm
            && let Ok(local) = shm.locals.binary_search(&rank)
        {
            shm.endpoint.drain(local, |frame| _ = unseal(&mut self.protocol, &shm.direct, local, frame));
        }
        self.record(rank, state);
    }

    /// Says whether there is a verdict.
    fn judge_lost(&mut self, peer: PeerId, waited: Duration) -> bool {
        let (is_of_this_job, link) = (peer < self.job.size, self.protocol.peers.entry(peer));
        let verdict = if link.said_goodbye { State::Exited } else { State::Failed };
        // This launcher says nothing of other jobs, but theirs may be about to name a death.
        let delay = if is_of_this_job { VERDICT_DELAY } else { VERDICT_DELAY / 4 };
        let is_due = waited > delay || (!is_of_this_job && link.said_goodbye);
        // The launcher knows nothing of this, and no call may be there to carry the reason.
        if let Some(reason) = link.lost.as_ref().filter(|_| is_due && is_of_this_job && !link.said_goodbye) {
            let text = format!("rank {} has lost rank {peer}: {reason}", self.job.rank);
            self.report(Report::Warning(text));
        }
        is_due.then(|| self.record(peer, verdict)).is_some()
    }

    /// Takes another process's word for a departure.
    pub fn adopt_state(&mut self, peer: PeerId, state: State) {
        if self.peers.state(peer) < State::Exited {
            self.read_news();
            self.record(peer, state);
            self.settle_all();
        }
    }
}
