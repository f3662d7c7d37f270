//! The `Network` of a process that has a fabric: that for the peers on it, and sockets for the rest.

use std::os::fd::RawFd;

use os::Span;
use rustc_hash::FxHashSet;

use super::ofi::{Detour, Fabric};
use super::{Choice, Event, Network, Path, Sink, Traffic, socket::Address, transport::table::Transport};
use super::{rdma::Rdma, record::encode};
use crate::process::{ProcessId, Ticket};

pub struct Routes {
    fabric: Fabric,
    /// A job that forces the fabric has none until it meets another job.
    sockets: Option<Transport>,
    on_sockets: FxHashSet<ProcessId>,
}

impl Routes {
    pub fn open(fabric: Fabric) -> Result<Self, String> {
        let mut this = Self { fabric, sockets: None, on_sockets: FxHashSet::default() };
        (this.fabric.context.options.choice == Choice::Auto).then(|| this.listen()).transpose()?;
        Ok(this)
    }

    fn listen(&mut self) -> Result<(), String> {
        if self.sockets.is_none() {
            let context = &self.fabric.context;
            let sockets = Transport::open(context.config.clone(), context.options.clone())?;
            context.watch(&sockets.context.epoll)?;
            self.sockets = Some(sockets);
        }
        Ok(())
    }

    fn of(&mut self, peer: ProcessId) -> &mut dyn Network {
        match &mut self.sockets {
            Some(sockets) if self.on_sockets.contains(&peer) => sockets,
            _ => &mut self.fabric,
        }
    }

    /// Passes all that waits for a peer on to the sockets. A ticket of the fabric's starts with one of theirs.
    fn divert(&mut self, Detour { peer, reason, records, exposed }: Detour) {
        let (context, setting) = (&self.fabric.context, settings::TRANSPORT.name);
        let Some(sockets) = &mut self.sockets else {
            let reason = reason.unwrap_or_else(|| "it does not run libfabric".to_owned());
            return context.report(Event::Lost(peer, format!("{setting} is ofi, but {reason}")));
        };
        let what = "some ranks talk over TCP, since libfabric does not connect them";
        reason.inspect(|reason| context.warn(format!("{what}: {reason}")));
        self.on_sockets.insert(peer);
        // SAFETY: they were exposed under these tokens, and are withdrawn from both networks.
        exposed.iter().for_each(|(token, spans)| _ = unsafe { sockets.expose(peer, *token, spans) });
        sockets.take_over(peer, &records);
    }
}

impl Network for Routes {
    fn name(&self) -> &str {
        self.fabric.name()
    }

    /// A process that has no fabric reads only the first part.
    fn address(&self) -> Vec<u8> {
        let sockets = self.sockets.as_ref().map_or_else(|| encode(&Address::default()), Network::address);
        [sockets, self.fabric.address()].concat()
    }

    fn address_for_other_jobs(&mut self) -> Result<Vec<u8>, String> {
        self.listen().map(|()| self.address())
    }

    fn frame_limit(&self) -> usize {
        self.fabric.frame_limit()
    }

    fn reserve(&mut self, to: ProcessId, len: usize) -> Option<&mut [u8]> {
        self.of(to).reserve(to, len)
    }

    fn commit(&mut self, to: ProcessId, may_batch: bool) {
        self.of(to).commit(to, may_batch);
    }

    fn is_flushed(&self, to: ProcessId) -> bool {
        self.fabric.is_flushed(to) && self.sockets.as_ref().is_none_or(|sockets| sockets.is_flushed(to))
    }

    fn poll(&mut self, sink: Sink) -> bool {
        let (mut moved, mut callers) = (self.fabric.poll(sink), Vec::new());
        if let Some(sockets) = &mut self.sockets {
            moved |= sockets.poll(&mut |event| {
                if let Event::Frame(peer, _) | Event::Lost(peer, _) = event {
                    callers.extend(self.on_sockets.insert(peer).then_some(peer));
                }
                sink(event);
            });
        }
        callers.into_iter().for_each(|peer| self.fabric.leave_to_sockets(peer));
        while let Some(detour) = self.fabric.next_detour() {
            self.divert(detour);
            moved = true;
        }
        moved
    }

    unsafe fn expose(&mut self, to: ProcessId, token: u32, spans: &[Span]) -> Option<Ticket> {
        // SAFETY: as the caller promises.
        unsafe { self.of(to).expose(to, token, spans) }
    }

    fn withdraw(&mut self, token: u32) {
        self.fabric.withdraw(token);
        self.sockets.iter_mut().for_each(|sockets| sockets.withdraw(token));
    }

    unsafe fn fetch(&mut self, from: ProcessId, ticket: &[u8], token: u32, spans: &[Span]) -> bool {
        // SAFETY: as the caller promises.
        unsafe { self.of(from).fetch(from, ticket, token, spans) }
    }

    fn abandon(&mut self, peer: ProcessId) {
        self.fabric.abandon(peer);
        self.sockets.iter_mut().for_each(|sockets| sockets.abandon(peer));
    }

    fn note_exit(&mut self, peer: ProcessId) {
        self.of(peer).note_exit(peer);
    }

    fn prepare_sleep(&mut self) -> Option<RawFd> {
        let are_sockets_idle = self.sockets.as_mut().is_none_or(|sockets| sockets.prepare_sleep().is_some());
        self.fabric.prepare_sleep().filter(|_| are_sockets_idle)
    }

    fn end_sleep(&mut self) {
        self.fabric.end_sleep();
        self.sockets.iter_mut().for_each(Network::end_sleep);
    }

    fn is_drained(&mut self, to: ProcessId) -> bool {
        self.of(to).is_drained(to)
    }

    fn path_to(&mut self, peer: ProcessId) -> Option<Path> {
        self.of(peer).path_to(peer)
    }

    fn traffic(&self) -> Traffic {
        let [ours, theirs] =
            [self.fabric.traffic(), self.sockets.as_ref().map(Network::traffic).unwrap_or_default()];
        Traffic {
            staged_bytes: ours.staged_bytes + theirs.staged_bytes,
            fetched_bytes: ours.fetched_bytes + theirs.fetched_bytes,
            ..ours
        }
    }

    fn rdma(&mut self) -> Option<&mut dyn Rdma> {
        self.fabric.rdma()
    }
}
