//! Fetching by RDMA reads, from the sender's buffers into the receiver's.
//!
//! Memory is registered for one transfer and released after it, so no registration outlives the
//! mapping that it was made for. Providers for which that is costly keep a cache of their own,
//! and watch for changes to the address space.

use std::collections::VecDeque;

use os::Span;

use super::Ofi;
use super::fabric::{Access, Code, Post, TRY_AGAIN};
use super::peer::{Fetch, Piece, Regions};
use super::slots::Purpose;
use super::wire::{Remote, put_remote};
use crate::network::interface::Event;
use crate::process::Ticket;

/// Cuts a transfer wherever a span ends on either side. `None` if the source is too short.
fn cut(targets: &[Span], sources: &[Remote], limit: usize) -> Option<VecDeque<Piece>> {
    let (mut pieces, mut sources) = (VecDeque::new(), sources.iter());
    let mut source = Remote { base: 0, key: 0, len: 0 };
    for (region, &Span { mut address, len }) in targets.iter().enumerate() {
        let end = address + len;
        while address < end {
            if source.len == 0 {
                source = *sources.next()?;
            }
            let len = (end - address).min(source.len).min(limit);
            pieces.push_back(Piece {
                target: Span { address, len },
                region,
                source: source.base,
                key: source.key,
            });
            address += len;
            source.base += len as u64;
            source.len -= len;
        }
    }
    Some(pieces)
}

impl Ofi {
    /// Registers spans for a peer to read, and adds them to the ticket.
    pub(super) fn register_source(&mut self, spans: &[Span], ticket: &mut Ticket) -> Option<Regions> {
        let mut regions = Regions::new();
        for &span in spans.iter().filter(|span| span.len > 0) {
            let region = self.endpoint.register(span, Access::ReadByPeer);
            let region = region.inspect_err(|&code| self.warn_of_copying(code)).ok()?;
            put_remote(ticket, Remote { base: region.base, key: region.key, len: span.len });
            regions.push(region);
        }
        Some(regions)
    }

    pub(super) fn start_reads(
        &mut self,
        index: u32,
        token: u32,
        targets: &[Span],
        sources: &[Remote],
    ) -> Option<()> {
        let unposted = cut(targets, sources, self.endpoint.limits.message)?;
        let mut regions = Regions::new();
        for &span in targets {
            let region = self.endpoint.register_local(span, Access::ReadInto);
            regions.extend(region.inspect_err(|&code| self.warn_of_copying(code)).ok()?);
        }
        let fetch = Fetch { token, unfinished: unposted.len(), unposted, regions };
        self.peers[index as usize].fetches.push_back(fetch);
        self.traffic.fetched_bytes += targets.iter().map(|span| span.len as u64).sum::<u64>();
        self.post(index);
        Some(())
    }

    fn warn_of_copying(&mut self, code: Code) {
        let reason = self.endpoint.explain(code);
        self.warner.warn(format!(
            "libfabric cannot register a buffer ({reason}), so its message is copied; check `ulimit -l`"
        ));
    }

    #[inline]
    pub(super) fn post_reads(&mut self, index: u32, moved: &mut bool) -> Result<(), Code> {
        let share = self.share();
        let peer = &mut self.peers[index as usize];
        let Some((handle, _)) = peer.address else { return Ok(()) };
        for fetch in &mut peer.fetches {
            while let Some(piece) = fetch.unposted.front() {
                if peer.reads >= share || self.slots.transmits >= self.endpoint.limits.transmits {
                    return Err(TRY_AGAIN);
                }
                let slot =
                    self.slots.take(Purpose::Read { peer: index, token: fetch.token }, &mut self.endpoint)?;
                let context = self.slots[slot].context();
                let post = Post { span: piece.target, region: fetch.regions.get(piece.region), context };
                // SAFETY: the caller of `fetch` keeps the target writable, and the fetch its regions.
                let posted = unsafe { self.endpoint.read(post, handle, piece.source, piece.key) };
                posted.inspect_err(|_| self.slots.release(slot))?;
                fetch.unposted.pop_front();
                peer.reads += 1;
                *moved = true;
            }
        }
        Ok(())
    }

    pub(super) fn finish_read(&mut self, index: u32, token: u32, sink: &mut dyn FnMut(Event<'_>)) {
        let peer = &mut self.peers[index as usize];
        let Some(at) = peer.fetches.iter().position(|fetch| fetch.token == token) else { return };
        peer.fetches[at].unfinished -= 1;
        if peer.fetches[at].unfinished == 0 {
            peer.fetches.remove(at);
            sink(Event::Fetched(peer.id, token));
        }
    }
}
