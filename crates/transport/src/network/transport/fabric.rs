//! Driving the peers' channels: meeting on the fabric, posting, polling, and doubting whether packets get through.

use super::{peer::Route, table::Transport};
use crate::network::ofi::libfabric::{Completion, TRY_AGAIN};
use crate::network::ofi::{MEMORY_ADVICE, is_short_of_memory, packet};
use crate::network::record::{Control, FabricAddress};
use crate::network::{Event, Sink};

/// Empty looks at the completion queue, in a row, that show it to be dry. A provider may spend
/// a look on a packet of its own.
const DRY_LOOKS: usize = 8;
/// Bounds the search for a peer's last packets while others keep sending.
const LOOK_LIMIT: usize = 4096;
/// A doubted channel has failed once the peer has answered this many pings, and no packet. Counting answers, not
/// seconds, keeps a peer that computes from being taken for unreachable.
pub const PINGS: u32 = 32;
/// The same while the provider refuses posts and memory is short.
const STARVED_PINGS: u32 = 4;
/// How long the reads from a lost peer get to fail.
const READ_LIMIT: std::time::Duration = std::time::Duration::from_secs(10);

impl Transport {
    /// Sends a first packet to a peer that has greeted us. One with no fabric has warned of that, if it should.
    pub(super) fn meet(&mut self, index: usize, address: Option<FabricAddress>) {
        let Some(peer) = Some(&mut self.peers[index]).filter(|it| it.route == Route::Probing) else { return };
        match self.fabric.as_ref().zip(address).map(|(fabric, address)| fabric.resolve(address)).transpose() {
            Ok(Some(address)) => peer.channel.address = Some(address),
            unusable => return self.fall_back(index, unusable.err()),
        }
        peer.suspect();
    }

    /// Sends the frames that wait for the fabric, and all later ones, on the socket.
    fn fall_back(&mut self, index: usize, reason: Option<String>) {
        let what = "some ranks talk over TCP, since libfabric does not connect them";
        reason.inspect(|reason| self.context.warn(format!("{what}: {reason}")));
        let peer = &mut self.peers[index];
        (peer.route, peer.channel.window.must_ask) = (Route::Socket, false);
        peer.outbox.records.push(&std::mem::take(&mut peer.channel.backlog));
        peer.outbox.owed = peer.outbox.records.len();
    }

    /// Posts all that can be posted for a peer, and lists it if it must try again.
    pub(super) fn post(&mut self, index: usize) -> bool {
        let (Some(fabric), peer) = (&mut self.fabric, &mut self.peers[index]) else { return false };
        let (channel, has_route) = (&mut peer.channel, peer.route == Route::Fabric);
        let before = (channel.backlog.len(), channel.reads);
        let packets = channel.post_packets(index, &mut fabric.endpoint, has_route);
        // SAFETY: a fetch does not end while any of its reads is under way.
        let reads = unsafe { channel.post_reads(index, &mut fabric.endpoint) };
        let moved = before != (channel.backlog.len(), channel.reads);
        fabric.idle_since.take_if(|_| moved);
        match packets.and(reads) {
            Err(TRY_AGAIN) => _ = self.agenda.listed.insert(index),
            Err(code) if has_route => self.agenda.endings.push((index, fabric.explain(code))),
            // A peer that is being probed may just have exited, which its socket will tell. Or else the pings end it.
            _ => {}
        }
        moved
    }

    pub(super) fn poll_fabric(&mut self, sink: Sink) -> bool {
        let Some(fabric) = &mut self.fabric else { return false };
        let mut failures = match fabric.endpoint.post_receives() {
            Ok(()) | Err(TRY_AGAIN) => Vec::new(),
            Err(code) => (0..self.peers.len()).map(|index| (index, code)).collect(),
        };
        let moved = fabric.endpoint.poll(|completion| match completion {
            Completion::Packet(packet) => {
                // A packet without a pass that we gave out is a stranger's.
                let Some((header, body)) = packet::split(packet) else { return };
                let Some(&index) = fabric.passes.get(&{ header.pass }) else { return };
                let Some(peer) = Some(&mut self.peers[index]).filter(|peer| !peer.is_lost()) else { return };
                self.agenda.endings.extend(peer.take(header, body, sink).err().map(|reason| (index, reason)));
                self.agenda.listed.insert(index);
            }
            Completion::Ended(index, read, result) => {
                let (peer, fetch) = (&mut self.peers[index], read.map(|read| read.token));
                *(if fetch.is_some() { &mut peer.channel.reads } else { &mut peer.channel.sends }) -= 1;
                if peer.is_lost() && peer.channel.reads == 0 {
                    peer.channel.abort(&self.context);
                } else if let Some(token) = fetch.filter(|&it| result.is_ok() && peer.channel.finish(it)) {
                    sink(Event::Fetched(peer.id, token));
                }
                failures.extend(result.err().map(|code| (index, code)));
            }
            Completion::Dropped => self.peers.iter_mut().for_each(|peer| peer.doubt = peer.doubt.or(Some(0))),
        });
        failures.retain(|&(index, _)| self.peers[index].route == Route::Fabric);
        self.agenda.endings.extend(failures.into_iter().map(|(index, code)| (index, fabric.explain(code))));
        fabric.idle_since.take_if(|_| moved);
        moved | (moved && self.write_listed())
    }

    /// What comes on a socket, its end included, can overtake packets.
    pub(super) fn drain_fabric(&mut self, sink: Sink) {
        (0..LOOK_LIMIT).find(|_| !(0..DRY_LOOKS).any(|_| self.poll_fabric(sink)));
    }

    /// Pings a doubted peer on its socket, and gives up on the fabric once it has answered often enough.
    pub(super) fn check_channel(&mut self, index: usize) {
        let (Some(fabric), peer) = (&self.fabric, &mut self.peers[index]) else { return };
        let (channel, endpoint, offer) = (&peer.channel, &fabric.endpoint, &fabric.endpoint.offer);
        let limit = self.context.options.patience.min(READ_LIMIT);
        if matches!(peer.route, Route::Lost(time) if channel.reads > 0 && time.elapsed() >= limit) {
            return self.close_fabric();
        }
        // Posts are refused, though nothing is under way that could make room.
        let is_refused = self.agenda.listed.contains(&index) && channel.sends + channel.reads == 0;
        let is_starved = is_refused && endpoint.under_way() < offer.limits.transmits && is_short_of_memory();
        let is_waiting = channel.window.must_ask || channel.window.unacknowledged() > 0;
        peer.doubt = if is_starved { peer.doubt.or(Some(0)) } else { peer.doubt.filter(|_| is_waiting) };
        let Some(pongs) = peer.doubt.filter(|_| peer.uses_packets()) else { return };
        let blocked = || format!("no packet gets through {}", offer.description);
        match peer.route {
            _ if is_starved && pongs >= STARVED_PINGS => {
                let reason = format!("libfabric's {} is out of memory; {MEMORY_ADVICE}", offer.provider);
                self.agenda.endings.push((index, reason));
            }
            Route::Probing if pongs >= PINGS => self.fall_back(index, Some(blocked())),
            _ if pongs >= PINGS => self.agenda.endings.push((index, blocked())),
            _ if std::mem::replace(&mut peer.awaits_pong, true) => {}
            _ => {
                peer.suspect();
                peer.outbox.push(&Control::Ping);
            }
        }
        self.write(index);
    }

    /// Only closing the endpoint ends a read that does not fail by itself. It cuts off all who are on the fabric.
    fn close_fabric(&mut self) {
        let reason = "libfabric had to be closed, to end a read from a lost peer";
        for index in 0..self.peers.len() {
            self.peers[index].channel.address.inspect(|_| self.lose(index, Some(reason.to_owned())));
        }
        // A region that is bound to the endpoint would keep it open.
        self.exposed.values_mut().for_each(|(.., regions)| regions.clear());
        self.fabric = None;
        self.peers.iter_mut().for_each(|peer| peer.channel.abort(&self.context));
    }
}
