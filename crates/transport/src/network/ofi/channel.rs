//! What is kept for one peer on the fabric: frames that go in packets, and fetches by RDMA reads.

use os::Span;

use super::libfabric::{Code, Endpoint, Read, Region, Remote, TRY_AGAIN};
use super::packet::{Window, first_body};
use crate::network::{Event, context::Context, queue::Queue};

/// Cuts a fetch into reads, wherever a span ends on either side. `None` if the source is too short.
pub fn cut(token: u32, from: &[Remote], to: &[Span], regions: Vec<Region>, most: usize) -> Option<Vec<Read>> {
    let (mut reads, mut sources, mut source) = (Vec::new(), from.iter(), Remote::default());
    let mut regions = regions.into_iter().map(std::sync::Arc::new);
    for (mut target, region) in to.iter().map(|&target| (target, regions.next())) {
        while target.len > 0 {
            source = if source.len > 0 { source } else { *sources.next().filter(|it| it.len > 0)? };
            let len = target.len.min(source.len).min(most);
            reads.push(Read { token, source, target: Span { len, ..target }, region: region.clone() });
            target = Span { address: target.address + len, len: target.len - len };
            (source.base, source.len) = (source.base.checked_add(len as u64)?, source.len - len);
        }
    }
    Some(reads)
}

#[derive(Default)]
pub struct Channel {
    /// libfabric's handle for the peer, and the pass that it gave us.
    pub address: Option<(u64, u64)>,
    /// Frames that no packet has taken yet.
    pub backlog: Queue,
    pub window: Window,
    pub unposted: std::collections::VecDeque<Read>,
    /// For each fetch's token, how many of its reads have yet to succeed.
    pub fetches: rustc_hash::FxHashMap<u32, usize>,
    /// Those that have not completed.
    pub sends: usize,
    pub reads: usize,
}

impl Channel {
    /// Posts the packets that are due. Unless `all`, those are only the ones that ask or acknowledge.
    pub fn post_packets(&mut self, peer: usize, endpoint: &mut Endpoint, all: bool) -> Result<(), Code> {
        let Some((handle, pass)) = self.address else { return Ok(()) };
        loop {
            let body = if all && self.window.is_open() { first_body(&self.backlog) } else { &[] };
            let Some(header) = self.window.next(pass, !body.is_empty()) else { return Ok(()) };
            let peer = (self.sends < endpoint.share()).then_some(peer);
            self.sends += endpoint.send(handle, [bytemuck::bytes_of(&header), body], peer)?;
            self.window.note_sent(header, !body.is_empty());
            self.backlog.consume(body.len());
        }
    }

    /// # Safety
    /// The targets of the fetches stay writable until their reads have ended.
    pub unsafe fn post_reads(&mut self, peer: usize, endpoint: &mut Endpoint) -> Result<(), Code> {
        let Some((handle, _)) = self.address else { return Ok(()) };
        while let Some(read) = self.unposted.front() {
            (self.reads < endpoint.share()).then_some(()).ok_or(TRY_AGAIN)?;
            // SAFETY: as the caller promises.
            unsafe { endpoint.read(handle, peer, read.clone()) }?;
            self.unposted.pop_front();
            self.reads += 1;
        }
        Ok(())
    }

    /// Ends the fetches, once no adapter can write to their buffers any more.
    pub fn abort(&mut self, context: &Context) {
        self.fetches.drain().for_each(|(token, _)| context.report(Event::Aborted(token)));
    }

    /// Notes that a read has succeeded, and says whether it was the last of its fetch.
    pub fn finish(&mut self, token: u32) -> bool {
        self.fetches.entry(token).and_modify(|left| *left -= 1);
        self.fetches.get(&token) == Some(&0) && self.fetches.remove(&token).is_some()
    }
}
