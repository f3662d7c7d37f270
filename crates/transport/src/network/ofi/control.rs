//! Meeting a peer, doubting the fabric's link to it, and parting from it.

use std::time::{Duration, Instant};

use super::fabric::Code;
use super::peer::{Peer, Route, Watch};
use super::shortage::{ADVICE, is_short_of_memory};
use super::slots::Purpose;
use super::wire::Note;
use super::{Ofi, PINGS};
use crate::ProcessId;
use crate::network::interface::{Network, random};

/// How long reads get to fail just after others have not, as when a whole host is cut off.
const GRACE: Duration = Duration::from_millis(250);

impl Ofi {
    /// The peer's index. A new peer is greeted.
    #[inline]
    pub(super) fn peer(&mut self, id: ProcessId) -> u32 {
        match self.index.get(&id) {
            Some(&index) => index,
            None => self.greet(id),
        }
    }

    fn greet(&mut self, id: ProcessId) -> u32 {
        let (index, pass) = (self.entry(id), u64::from_le_bytes(random()));
        self.passes.insert(pass, index);
        let greeting =
            Note::Greeting { pass, dialect: self.endpoint.offer.dialect(), name: self.endpoint.name.clone() };
        self.control.note(id, &greeting.encode());
        index
    }

    pub(super) fn entry(&mut self, id: ProcessId) -> u32 {
        *self.index.entry(id).or_insert_with(|| {
            self.peers.push(Peer::new(id, Route::Greeted));
            self.peers.len() as u32 - 1
        })
    }

    pub(super) fn take_note(&mut self, from: ProcessId, note: &[u8]) {
        let index = self.peer(from);
        let peer = &mut self.peers[index as usize];
        match (Note::decode(note), peer.route) {
            (Some(Note::Ping), _) => self.pings.push(from),
            (Some(Note::Pong), _) => {
                peer.refusal.iter_mut().for_each(|refusal| refusal.pongs += 1);
                if let Some(watch) = &mut peer.watch {
                    (watch.pongs, watch.awaits_pong) = (watch.pongs + 1, false);
                }
            }
            (Some(Note::Greeting { pass, dialect, name }), Route::Greeted) => {
                let ours = self.endpoint.offer.dialect();
                if dialect != ours {
                    return self.fall_back(index, &format!("one runs {ours}, and the other {dialect}"));
                }
                match self.endpoint.resolve(&name) {
                    Ok(handle) => {
                        (peer.route, peer.address) = (Route::Probing, Some((handle, pass)));
                        self.doubt(index);
                        self.post(index);
                    }
                    Err(code) => self.fail(index, code),
                }
            }
            // Its own rank has warned of that, if it has a faster fabric.
            (_, Route::Greeted) => {
                peer.route = Route::Control;
                self.post(index);
            }
            _ => {}
        }
    }

    fn fall_back(&mut self, index: u32, reason: &str) {
        let peer = &mut self.peers[index as usize];
        (peer.route, peer.watch) = (Route::Control, None);
        peer.numbers.stop_asking();
        self.warner
            .warn(format!("some ranks talk over TCP, since libfabric does not connect them: {reason}"));
        self.list(index);
    }

    /// Acts on an error of the provider's.
    pub(super) fn fail(&mut self, index: u32, code: Code) {
        let reason = format!("{} reports: {}", self.endpoint.offer.provider(), self.endpoint.explain(code));
        match self.peers[index as usize].route {
            Route::Greeted => self.fall_back(index, &reason),
            // It may just have exited, which its control connection will tell. Otherwise the watch ends this.
            Route::Probing | Route::Control | Route::Lost => {}
            Route::Fabric => self.endings.push((index, reason)),
        }
    }

    /// Asks a peer for an acknowledgement, and watches whether one comes.
    pub(super) fn doubt(&mut self, index: u32) {
        let peer = &mut self.peers[index as usize];
        peer.numbers.ask();
        if peer.watch.is_none() {
            peer.watch = Some(Watch { acknowledged: peer.numbers.acknowledged, ..Watch::default() });
            self.watched.push(index);
        }
        self.list(index);
    }

    pub(super) fn check_watched(&mut self) {
        for index in std::mem::take(&mut self.watched) {
            let peer = &mut self.peers[index as usize];
            let Some(watch) = &mut peer.watch else { continue };
            if peer.route == Route::Fabric && peer.numbers.unacknowledged() == 0 {
                peer.watch = None;
                continue;
            }
            if std::mem::replace(&mut watch.acknowledged, peer.numbers.acknowledged)
                != peer.numbers.acknowledged
            {
                watch.pongs = 0;
            }
            if watch.pongs < PINGS {
                if !std::mem::replace(&mut watch.awaits_pong, true) {
                    self.control.note(peer.id, &Note::Ping.encode());
                }
                self.watched.push(index);
                self.doubt(index);
                continue;
            }
            let (offer, route) = (&self.endpoint.offer, peer.route);
            let reason = format!("no packet gets through {} on {}", offer.provider(), offer.domain());
            if route == Route::Probing {
                self.fall_back(index, &reason)
            } else {
                self.endings.push((index, reason))
            }
        }
    }

    /// Stops all that touches the user's memory on a peer's behalf.
    pub(super) fn part(&mut self, index: u32) {
        let id = self.peers[index as usize].id;
        self.control.abandon(id);
        self.exposed.retain(|_, (peer, _)| *peer != index);
        self.await_reads(index);
        let peer = &mut self.peers[index as usize];
        *peer = Peer { sends: peer.sends, reads: peer.reads, ..Peer::new(id, Route::Lost) };
    }

    /// libfabric cannot cancel a read, so this is the one place that blocks. Reads from a dead process
    /// fail at once; only a software provider's reads from a silent host outlast the limit.
    fn await_reads(&mut self, index: u32) {
        let (start, reads) = (Instant::now(), self.peers[index as usize].reads);
        let ended = |this: &Self| {
            let purposes = this.completions.iter().map(|&(slot, _)| this.slots[slot].purpose);
            purposes.filter(|purpose| matches!(purpose, Purpose::Read { peer, .. } if *peer == index)).count()
        };
        let limit = if self.gave_up.is_some_and(|when| when.elapsed() < self.patience) {
            GRACE
        } else {
            self.patience
        };
        while ended(self) < reads {
            if start.elapsed() >= limit {
                self.gave_up = Some(Instant::now());
                return;
            }
            if !self.reap() {
                std::thread::sleep(Duration::from_micros(20));
            }
        }
    }
}

/// The pings that a peer must answer while its posts are refused, to show that it is not the cause.
const ANSWERS: u32 = 4;

impl Ofi {
    /// Gives up on peers whose posts are refused though nothing is under way that could make room.
    pub(super) fn check_refused(&mut self) {
        if self.slots.transmits >= self.endpoint.limits.transmits || !is_short_of_memory() {
            return;
        }
        for &index in &self.listed {
            let peer = &mut self.peers[index as usize];
            let Some(refusal) = peer.refusal.as_mut().filter(|_| peer.sends + peer.reads == 0) else {
                continue;
            };
            if refusal.pongs >= ANSWERS {
                let provider = self.endpoint.offer.provider();
                self.endings.push((index, format!("libfabric's {provider} is out of memory; {ADVICE}")));
            } else if refusal.pings <= refusal.pongs {
                refusal.pings += 1;
                self.control.note(peer.id, &Note::Ping.encode());
            }
        }
    }
}
