//! The engine's calls.

use std::os::fd::RawFd;

use os::{Span, window};

use super::libfabric::{READ_BY_PEER, Verb};
use super::{packet::FRAME_LIMIT, table::Fabric};
use crate::network::rdma::{Rdma, Remote};
use crate::network::{Network, Path, Sink, Traffic, record::encode};
use crate::process::{ProcessId, Ticket};

impl Network for Fabric {
    fn name(&self) -> &str {
        &self.name
    }

    fn address(&self) -> Vec<u8> {
        encode(&self.card)
    }

    fn frame_limit(&self) -> usize {
        FRAME_LIMIT
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        assert!(len <= FRAME_LIMIT, "a frame of {len} bytes is too long");
        let index = self.entry(to);
        let channel = &mut self.channels[index];
        channel.frames.reserve(&mut channel.backlog, len)
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        let index = self.index[&to];
        let Some(channel) = Some(&mut self.channels[index]).filter(|it| !it.is_lost()) else { return };
        self.traffic.staged_bytes += channel.frames.commit(&mut channel.backlog);
        let may_wait = may_batch && !self.agenda.has_sleeper;
        if may_wait && channel.frames.is_in_burst(&channel.backlog, self.agenda.polls) {
            self.agenda.listed.insert(index);
        } else {
            self.post(index);
        }
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        let channel = self.index.get(&to).map(|&index| &self.channels[index]);
        channel.is_none_or(|it| it.is_lost() || it.backlog.len() + it.under_way.sends == 0)
    }

    fn poll(&mut self, sink: Sink) -> bool {
        self.progress(sink)
    }

    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        let (index, spans) = (self.entry(to), window(spans, 0, usize::MAX));
        let regions = self.regions(&spans, READ_BY_PEER).filter(|_| !self.channels[index].is_lost())?;
        let ticket = encode(&(token, regions.iter().map(|region| region.remote).collect::<Vec<_>>()));
        self.exposed.insert(token, (index, spans, regions));
        self.channels[index].exposed += 1;
        Some(Ticket::from_slice(&ticket))
    }

    fn withdraw(&mut self, token: u32) {
        self.exposed.remove(&token).inspect(|(index, ..)| self.channels[*index].exposed -= 1);
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        let Ok((_, sources)) = postcard::from_bytes::<(u32, Vec<Remote>)>(ticket) else { return false };
        let Some(reads) = self.cut(token, Verb::Read, &sources, spans) else { return false };
        self.traffic.fetched_bytes += spans.iter().map(|span| span.len as u64).sum::<u64>();
        self.enqueue(from, token, reads);
        true
    }

    fn abandon(&mut self, peer: ProcessId) {
        let index = self.entry(peer);
        self.lose(index, None);
    }

    /// It has waited for the acknowledgement of all that it meant to arrive.
    fn note_exit(&mut self, peer: ProcessId) {
        let index = self.entry(peer);
        self.agenda.endings.push((index, "it has exited".to_owned()));
    }

    fn prepare_sleep(&mut self) -> Option<RawFd> {
        self.descriptor_for_sleep()
    }

    fn end_sleep(&mut self) {
        self.agenda.has_sleeper = false;
    }

    fn is_drained(&mut self, to: ProcessId) -> bool {
        let Some(&index) = self.index.get(&to) else { return true };
        let (is_flushed, channel) = (self.is_flushed(to), &mut self.channels[index]);
        let is_acknowledged = channel.window.unacknowledged() == 0;
        if is_flushed && !is_acknowledged && channel.window.ask() {
            self.post(index);
        }
        is_flushed && is_acknowledged
    }

    fn path_to(&mut self, _: ProcessId) -> Option<Path> {
        let adapter = self.endpoint.as_ref()?.offer.domain.clone();
        Some(Path { transport: self.name.clone(), adapter, is_encrypted: false })
    }

    fn traffic(&self) -> Traffic {
        self.traffic
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        // A raw key would have to be mapped for each access.
        let has_plain_keys = self.beacon.as_ref().is_some_and(|it| it.remote.raw_key.is_none());
        (has_plain_keys && self.may_use_rdma()).then_some(self)
    }
}
