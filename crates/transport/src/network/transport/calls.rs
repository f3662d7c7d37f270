//! The engine's calls.

use std::os::fd::{AsRawFd, RawFd};

use os::{Span, window};

use super::table::Transport;
use crate::network::record::{self, Control, encode};
use crate::network::{Event, Network, Path, Sink, Traffic};
use crate::process::{ProcessId, Ticket};

impl Network for Transport {
    fn name(&self) -> &str {
        if self.context.config.host_only { "unix" } else { "tcp" }
    }

    fn address(&self) -> Vec<u8> {
        encode(&self.connector.local.address)
    }

    fn frame_limit(&self) -> usize {
        record::FRAME_LIMIT
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        assert!(len <= self.frame_limit(), "a frame of {len} bytes is too long");
        let index = self.reach(to);
        let peer = &mut self.peers[index];
        peer.frames.reserve(&mut peer.outbox.records, len)
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        let index = self.index[&to];
        let Some(peer) = Some(&mut self.peers[index]).filter(|peer| !peer.is_lost) else { return };
        self.traffic.staged_bytes += peer.frames.commit(&mut peer.outbox.records);
        (peer.outbox.owed, peer.is_hurried) = (peer.outbox.records.len(), false);
        if may_batch
            && !self.agenda.has_sleeper
            && peer.frames.is_in_burst(&peer.outbox.records, self.agenda.polls)
        {
            self.agenda.listed.insert(index);
        } else {
            self.write(index);
        }
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        self.index.get(&to).is_none_or(|&index| self.peers[index].outbox.owed == 0)
    }

    fn poll(&mut self, sink: Sink) -> bool {
        self.progress(sink)
    }

    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        let (index, spans) = (self.reach(to), window(spans, 0, usize::MAX));
        self.exposed.insert(token, (index, spans));
        Some(Ticket::from_slice(&encode(&token)))
    }

    fn withdraw(&mut self, token: u32) {
        let Some((index, ..)) = self.exposed.remove(&token) else { return };
        if self.peers[index].outbox.transfers.iter().any(|transfer| transfer.0 == token) {
            self.lose(index, Some("a message to it was withdrawn half sent".to_owned()));
        }
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        let Ok(exposed) = postcard::from_bytes(ticket) else { return false };
        let (index, spans) = (self.reach(from), window(spans, 0, usize::MAX));
        let (peer, len) = (&mut self.peers[index], spans.iter().map(|span| span.len).sum());
        if peer.is_lost {
            return false;
        } else if len == 0 {
            self.context.report(Event::Fetched(from, token));
        } else {
            peer.inbox.fetches.push_back((token, spans));
            peer.outbox.push(&Control::Request(exposed, len));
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
        (!has_work).then(|| self.context.epoll.as_raw_fd())
    }

    fn end_sleep(&mut self) {
        self.agenda.has_sleeper = false;
    }

    fn is_drained(&mut self, to: ProcessId) -> bool {
        let Some(&index) = self.index.get(&to) else { return true };
        let (is_flushed, peer) = (self.is_flushed(to), &mut self.peers[index]);
        let is_acknowledged = peer.socket.as_ref().is_none_or(|socket| socket.is_acknowledged());
        // Unasked, a kernel holds its acknowledgement back for 40 ms or more.
        if is_flushed && !is_acknowledged && !std::mem::replace(&mut peer.is_hurried, true) {
            peer.outbox.push(&Control::Hurry);
        }
        self.write(index);
        is_flushed && is_acknowledged
    }

    fn path_to(&mut self, peer: ProcessId) -> Option<Path> {
        let socket = self.peers[*self.index.get(&peer)?].socket.as_ref()?;
        let ip = socket.own_ip();
        let interface = self.connector.local.interfaces.iter().find(|it| Some(it.ip) == ip);
        let (transport, adapter) = interface.map_or(("unix", "none"), |it| ("tcp", &it.name));
        Some(Path {
            transport: transport.into(),
            adapter: adapter.into(),
            is_encrypted: socket.is_encrypted(),
        })
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }
}
