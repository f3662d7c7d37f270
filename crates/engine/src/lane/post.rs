//! The network as the watch of a job with no agents uses it. Its letters pass the protocol by: they are not
//! counted, need no greeting, and are no activity of the rank's.

use bootstrap::Post;

use super::*;

/// Bounds the time for which the watch keeps the lock.
const POLLS_PER_TURN: usize = 16;

impl Lane {
    fn with_network<T>(&self, rank: u32, action: impl FnOnce(&mut dyn Network, ProcessId) -> T) -> Option<T> {
        become_guest();
        let mut state = self.visit();
        let process = state.peers.process(rank);
        Some(action(&mut **state.links.network.as_mut()?, process))
    }
}

impl Post for Lane {
    fn send(&self, rank: u32, bytes: &[u8]) -> usize {
        let send = |network: &mut dyn Network, to| {
            let pieces = bytes.chunks(network.frame_limit() - LETTER.len());
            let commit = |piece: &[u8]| {
                let (mark, body) =
                    network.reserve(to, LETTER.len() + piece.len())?.split_at_mut(LETTER.len());
                mark.copy_from_slice(&LETTER);
                body.copy_from_slice(piece);
                network.commit(to, false);
                Some(piece.len())
            };
            pieces.map_while(commit).sum()
        };
        let sent = self.with_network(rank, send).unwrap_or_default();
        // Whoever sleeps on the network may now have a call to make.
        self.visit().doorbell.ring();
        sent
    }

    fn is_drained(&self, rank: u32) -> bool {
        self.with_network(rank, |network, to| network.is_drained(to)) != Some(false)
    }

    fn loss(&self, rank: u32) -> Option<String> {
        let state = self.visit();
        let is_given_up = state.peers.state(rank) >= State::Exited;
        state.peers.known(rank)?.lost.clone().or_else(|| is_given_up.then(|| "another rank has".to_owned()))
    }

    fn abandon(&self, rank: u32) {
        // The protocol abandons its own peers, once it has read their last frames.
        if self.visit().peers.known(rank).is_none() {
            self.with_network(rank, |network, peer| network.abandon(peer));
        }
    }

    fn poll(&self) {
        become_guest();
        (0..POLLS_PER_TURN).all(|_| Lane::poll(self, &mut self.visit(), Runner::Helper));
    }
}
