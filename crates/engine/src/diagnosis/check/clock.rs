//! What each process can know of the others' receives from any source: a vector clock that only they advance.
//!
//! A sender tells a peer only what has changed since it last did, so a program with no wildcard sends nothing.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use crate::protocol::{Header, Kind, Protocol};
use crate::{PeerId, ProcessId};

/// So many entries fit a frame that no transport cuts.
const ENTRIES_IN_A_FRAME: usize = 16;
/// Of a peer's messages that are older than so many changes, nothing is known.
const REMEMBERED: usize = 64;

/// A job, a rank, and that process's time.
type Entry = [u64; 3];

#[derive(Default)]
pub struct Clock {
    /// For each process: its time, and the count of changes at which that was learnt.
    known: FxHashMap<ProcessId, (u64, u64)>,
    changes: u64,
    peers: FxHashMap<PeerId, Exchange>,
}

/// What was heard is kept with the count of messages that had arrived before, and holds for all later ones.
#[derive(Default)]
struct Exchange {
    changes_told: u64,
    unlearnt: VecDeque<(u64, Entry)>,
    own_times: VecDeque<(u64, u64)>,
}

impl Clock {
    /// Advances this process's time, and gives it.
    pub fn tick(&mut self, protocol: &Protocol) -> u64 {
        self.changes += 1;
        let own = self.known.entry(protocol.peers.process(protocol.peers.me)).or_default();
        *own = (own.0 + 1, self.changes);
        own.0
    }

    /// Comes before a message to `peer`.
    pub fn tell(&mut self, protocol: &mut Protocol, peer: PeerId) {
        if self.changes == 0 {
            return;
        }
        let told = std::mem::replace(&mut self.peers.entry(peer).or_default().changes_told, self.changes);
        let news = self.known.iter().take(if told == self.changes { 0 } else { usize::MAX });
        let news = news.filter(|(_, (_, learnt))| *learnt > told);
        let entries = Vec::from_iter(news.map(|(it, &(time, _))| [it.job, it.rank.into(), time]));
        for body in entries.chunks(ENTRIES_IN_A_FRAME).map(bytemuck::cast_slice) {
            match peer == protocol.peers.me {
                true => self.hear(protocol, peer, body),
                false => protocol.tell(peer, Header::new(Kind::Clock), body, None),
            }
        }
    }

    pub fn hear(&mut self, protocol: &Protocol, peer: PeerId, body: &[u8]) {
        let (me, exchange) = (protocol.peers.process(protocol.peers.me), self.peers.entry(peer).or_default());
        for entry @ [job, rank, time] in
            body.chunks_exact(size_of::<Entry>()).map(bytemuck::pod_read_unaligned::<Entry>)
        {
            if (job, rank) == (me.job, me.rank.into()) {
                (exchange.own_times.len() == REMEMBERED).then(|| exchange.own_times.pop_front());
                exchange.own_times.push_back((protocol.arrivals, time));
            } else {
                exchange.unlearnt.push_back((protocol.arrivals, entry));
            }
        }
    }

    pub fn has_news_from(&self, peer: PeerId) -> bool {
        self.peers.get(&peer).is_some_and(|exchange| !exchange.unlearnt.is_empty())
    }

    /// Takes in what the sender of a message knew.
    pub fn learn(&mut self, peer: PeerId, arrival: u64) {
        let Some(Exchange { unlearnt, .. }) = self.peers.get_mut(&peer) else { return };
        let count = unlearnt.partition_point(|&(before, _)| before < arrival);
        for (_, [job, rank, time]) in unlearnt.drain(..count) {
            let known = self.known.entry(ProcessId { job, rank: rank as u32 }).or_default();
            if time > known.0 {
                self.changes += 1;
                *known = (time, self.changes);
            }
        }
    }

    /// Whether a message may have been sent because of what this process did at `time`.
    pub fn follows(&self, peer: PeerId, arrival: u64, time: u64) -> bool {
        self.peers.get(&peer).is_some_and(|Exchange { own_times, .. }| {
            let latest = own_times.iter().rfind(|&&(before, _)| before < arrival);
            latest.map_or(own_times.len() == REMEMBERED, |&(_, known)| known >= time)
        })
    }
}
