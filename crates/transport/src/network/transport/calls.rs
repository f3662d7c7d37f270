//! The engine's calls.

use std::os::fd::{AsRawFd, RawFd};

use os::{Span, window};

use super::{peer::Route, table::Transport};
use crate::network::ofi::libfabric::{READ_BY_PEER, READ_INTO, Remote};
use crate::network::ofi::{Channel, cut, packet};
use crate::network::record::{self, Control, FRAME, HEADER, encode};
use crate::network::{Event, Network, Sink, Traffic};
use crate::process::{ProcessId, Ticket};

/// Frames are refused while this many bytes wait for one peer.
const QUEUE_LIMIT: usize = 256 * 1024;

impl Network for Transport {
    fn name(&self) -> &str {
        self.fabric.as_ref().map_or(if self.context.config.host_only { "unix" } else { "tcp" }, |it| &it.name)
    }

    fn address(&self) -> Vec<u8> {
        encode(&self.connector.local.address)
    }

    fn frame_limit(&self) -> usize {
        if self.fabric.is_some() { packet::FRAME_LIMIT } else { record::FRAME_LIMIT }
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        assert!(len <= self.frame_limit(), "a frame of {len} bytes is too long");
        let index = self.reach(to);
        self.peers[index].reserved = len;
        let queue = Some(self.peers[index].queue()).filter(|queue| queue.len() < QUEUE_LIMIT)?;
        let (header, frame) = queue.room(HEADER + len).split_at_mut(HEADER);
        header.copy_from_slice(&record::header(FRAME, len));
        Some(frame)
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        let index = self.index[&to];
        let Some(peer) = Some(&mut self.peers[index]).filter(|peer| !peer.is_lost()) else { return };
        let len = peer.reserved;
        peer.queue().extend(HEADER + len);
        (peer.outbox.owed, peer.is_hurried) = (peer.outbox.records.len(), false);
        self.traffic.staged_bytes += len as u64;
        if may_batch && !self.agenda.has_sleeper && peer.is_in_burst(self.agenda.polls) {
            self.agenda.listed.insert(index);
        } else {
            self.write(index);
        }
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        let Some(peer) = self.index.get(&to).map(|&index| &self.peers[index]) else { return true };
        let Channel { backlog, sends, .. } = &peer.channel;
        if peer.uses_packets() { backlog.is_empty() && *sends == 0 } else { peer.outbox.owed == 0 }
    }

    fn poll(&mut self, sink: Sink) -> bool {
        self.progress(sink)
    }

    /// The route may not be known yet, so the ticket serves for both the socket and the fabric.
    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        let (index, spans) = (self.reach(to), window(spans, 0, usize::MAX));
        let fabric = self.fabric.as_ref().filter(|_| self.peers[index].uses_packets());
        let regions = fabric.map_or(Some(vec![]), |it| it.register(&spans, READ_BY_PEER, &self.context))?;
        let ticket = encode(&(token, regions.iter().map(|region| region.remote).collect::<Vec<_>>()));
        self.exposed.insert(token, (index, spans, regions));
        Some(Ticket::from_slice(&ticket))
    }

    fn withdraw(&mut self, token: u32) {
        let Some((index, ..)) = self.exposed.remove(&token) else { return };
        if self.peers[index].outbox.transfers.iter().any(|transfer| transfer.0 == token) {
            self.lose(index, Some("a message to it was withdrawn half sent".to_owned()));
        }
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        let Ok((exposed, sources)) = postcard::from_bytes::<(u32, Vec<Remote>)>(ticket) else { return false };
        let (index, spans) = (self.reach(from), window(spans, 0, usize::MAX));
        let (peer, len) = (&mut self.peers[index], spans.iter().map(|span| span.len).sum());
        match &self.fabric {
            _ if peer.is_lost() => return false,
            _ if len == 0 => self.context.report(Event::Fetched(from, token)),
            Some(fabric) if fabric.may_read && peer.route == Route::Fabric && !sources.is_empty() => {
                let regions = fabric.register(&spans, READ_INTO, &self.context);
                let plan = |it| cut(token, &sources, &spans, it, fabric.endpoint.offer.limits.message);
                let Some(reads) = regions.and_then(plan) else { return false };
                peer.channel.fetches.insert(token, reads.len());
                peer.channel.unposted.extend(reads);
            }
            _ => {
                peer.inbox.fetches.push_back((token, spans));
                peer.outbox.push(&Control::Request(exposed, len));
            }
        }
        self.traffic.fetched_bytes += len as u64;
        self.write(index);
        true
    }

    fn abandon(&mut self, peer: ProcessId) {
        let index = self.entry(peer);
        self.lose(index, None);
    }

    fn prepare_sleep(&mut self) -> Option<RawFd> {
        (self.agenda.has_sleeper, self.agenda.next_look) = (true, None);
        self.end_streak();
        let mut has_work = self.write_listed() | self.attend_alarms(std::time::Instant::now());
        has_work |= !self.agenda.endings.is_empty() || !self.context.events.lock().unwrap().is_empty();
        let has_refusal = self.agenda.listed.iter().any(|&index| self.peers[index].route == Route::Fabric);
        let is_idle = !has_work && self.fabric.as_mut().is_none_or(|it| it.may_sleep(has_refusal));
        is_idle.then(|| self.context.epoll.as_raw_fd())
    }

    fn end_sleep(&mut self) {
        self.agenda.has_sleeper = false;
    }

    fn is_drained(&mut self, to: ProcessId) -> bool {
        let Some(&index) = self.index.get(&to) else { return true };
        let (is_flushed, peer) = (self.is_flushed(to), &mut self.peers[index]);
        let is_acknowledged = match peer.route {
            Route::Fabric => peer.channel.window.unacknowledged() == 0,
            Route::Socket => peer.socket.as_ref().is_none_or(|socket| socket.is_acknowledged()),
            Route::Probing | Route::Lost(_) => true,
        };
        // Unasked, a kernel holds its acknowledgement back for 40 ms or more, and a channel for good.
        if is_flushed && !is_acknowledged && !std::mem::replace(&mut peer.is_hurried, true) {
            match peer.route {
                Route::Fabric => peer.channel.window.must_ask = true,
                _ => peer.outbox.push(&Control::Hurry),
            }
        }
        self.write(index);
        is_flushed && is_acknowledged
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}
