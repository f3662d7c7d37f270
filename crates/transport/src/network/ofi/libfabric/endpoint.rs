//! Posts sends, receives and reads, and keeps their memory in place until they complete.

use std::mem::{MaybeUninit, zeroed};

use os::{Span, valgrind::sending};

use super::abi::*;
use super::object::{Code, Region, Remote, call, checked};
use super::{domain::Domain, library::Offer, strict::Strict};

type Result<T, E = Code> = std::result::Result<T, E>;

/// The most that `ofi_rxm` sends in one go.
pub const PACKET_LIMIT: usize = 16 * 1024;
const BATCH: usize = 16;

/// One RDMA read, of the fetch with this token.
#[derive(Clone)]
pub struct Read {
    pub token: u32,
    pub source: Remote,
    pub target: Span,
    pub region: Option<std::sync::Arc<Region>>,
}

pub enum Completion<'a> {
    Packet(&'a [u8]),
    /// A send, or else this read, for the peer that it was posted for.
    Ended(usize, Option<Read>, Result<()>),
    /// An injected packet has failed. The provider does not say whose.
    Dropped,
}

/// One operation's context, and the packet that it gets on first need.
#[derive(Default)]
struct Slot {
    context: std::cell::UnsafeCell<fi_context2>,
    /// The peer of a send or a read that is under way.
    peer: Option<usize>,
    read: Option<Read>,
    /// Declared before the packet, which must outlive it.
    region: Option<Region>,
    packet: Vec<u8>,
}

pub struct Endpoint {
    /// Declared first, since closing it ends the operations.
    pub domain: Domain,
    strict: Option<Strict>,
    slots: Box<[Slot]>,
    /// The slots for sends and reads that are free, and those for receives that the provider does not have.
    free: Vec<usize>,
    unposted: Vec<usize>,
    pub offer: Offer,
}

impl Endpoint {
    pub fn open(mut offer: Offer, is_strict: bool) -> Result<Self, String> {
        let (what, library) = (offer.description.clone(), offer.library);
        let lax = format!("{what} cannot be made strict");
        let strict = if is_strict { Some(Strict::tighten(&mut offer).ok_or(lax)?) } else { None };
        let limits = offer.limits;
        let (receives, all) = (limits.receives, limits.receives + limits.transmits);
        if limits.has_unknown_demands() || receives == 0 || receives == all {
            return Err(format!("{what} has modes or limits that Campion cannot meet: {limits:x?}"));
        }
        let failed = |(step, code)| format!("{what} fails in {step}: {}", library.explain(code));
        let (domain, slots) = (Domain::open(&offer).map_err(failed)?, (0..all).map(|_| Slot::default()));
        offer.limits.narrow(&domain.endpoint);
        if offer.limits.packet < PACKET_LIMIT {
            return Err(format!(
                "{what} sends only {} bytes at once on {}",
                offer.limits.packet, offer.fabric
            ));
        }
        let (free, unposted) = ((receives..all).collect(), (0..receives).collect());
        let mut this = Self { domain, strict, slots: slots.collect(), free, unposted, offer };
        let Some(code) = this.post_receives().err().filter(|&it| it != FI_EAGAIN) else { return Ok(this) };
        Err(format!("{what} takes no receive buffers: {}; check `ulimit -l`", library.explain(code)))
    }

    /// Sends and reads that have not completed.
    pub fn under_way(&self) -> usize {
        self.offer.limits.transmits - self.free.len()
    }

    /// The most sends, or reads, that one peer has under way: a slow one must not take them all.
    pub fn share(&self) -> usize {
        (self.offer.limits.transmits / 8).max(2)
    }

    /// Gives a slot its packet if it has none, and the first `len` bytes of that.
    fn packet(&mut self, slot: usize, len: usize) -> Result<Span> {
        let slot = &mut self.slots[slot];
        if slot.packet.is_empty() {
            let mut packet = vec![0; PACKET_LIMIT];
            let span = Span { address: packet.as_mut_ptr() as usize, len: PACKET_LIMIT };
            (slot.region, slot.packet) = (self.domain.register(span, FI_SEND | FI_RECV)?, packet);
        }
        Ok(Span { address: slot.packet.as_mut_ptr() as usize, len })
    }

    /// The start, descriptor and context for a post that may go ahead. All but reads use the slot's own region.
    fn admit(&mut self, slot: usize, span: Span, region: Option<&Region>, access: u64) -> Result<[Any; 3]> {
        let (slot, fits) = (&self.slots[slot], span.len <= self.offer.limits.message);
        let region = if access == FI_READ { region } else { slot.region.as_ref() };
        if let Some(strict) = &mut self.strict {
            strict.admit(fits && region.is_some_and(|region| Strict::covers(region, span, access)))?;
        }
        // SAFETY: it is a memory region.
        let descriptor = region.map(|region| unsafe { (*region.object.fid.cast::<fid_mr>()).mem_desc });
        Ok([span.address as Any, descriptor.unwrap_or_default(), slot.context.get().cast()])
    }

    /// Posts the receive buffers that the provider does not have.
    pub fn post_receives(&mut self) -> Result<()> {
        while let Some(&slot) = self.unposted.last() {
            let span = self.packet(slot, PACKET_LIMIT)?;
            let [start, memory, context] = self.admit(slot, span, None, FI_RECV)?;
            let (endpoint, from) = (&self.domain.endpoint, FI_ADDR_UNSPEC);
            // SAFETY: the slot is left alone until the receive has completed.
            checked(unsafe { call!(endpoint, fid_ep.msg.recv(start, span.len, memory, from, context)) })?;
            self.unposted.pop();
        }
        Ok(())
    }

    /// Sends a packet, and says how many completions will follow. With no `peer` to report it for, it can only be injected.
    pub fn send(&mut self, to: u64, [head, body]: [&[u8]; 2], peer: Option<usize>) -> Result<usize> {
        let len = head.len() + body.len();
        if len <= self.offer.limits.inject {
            self.strict.as_mut().map_or(Ok(()), |strict| strict.admit(true))?;
            let (endpoint, packet) = (&self.domain.endpoint, [head, body].concat());
            // SAFETY: the provider has done with the packet when it returns.
            let inject = || unsafe { call!(endpoint, fid_ep.msg.inject(packet.as_ptr().cast(), len, to)) };
            return checked(sending(&[], inject)).map(|()| 0);
        }
        let slot = *peer.and(self.free.last()).ok_or(FI_EAGAIN)?;
        // If no more memory can be registered, a slot that has its packet may come back.
        let span = self.packet(slot, len).map_err(|it| if self.under_way() > 0 { FI_EAGAIN } else { it })?;
        self.slots[slot].packet[..head.len()].copy_from_slice(head);
        self.slots[slot].packet[head.len()..len].copy_from_slice(body);
        let [start, memory, context] = self.admit(slot, span, None, FI_SEND)?;
        let endpoint = &self.domain.endpoint;
        // SAFETY: the slot is not free again until the send has completed.
        let send = || unsafe { call!(endpoint, fid_ep.msg.send(start, len, memory, to, context)) };
        checked(sending(&[], send))?;
        self.slots[slot].peer = self.free.pop().and(peer);
        Ok(1)
    }

    /// # Safety
    /// The target stays writable until the read completes or the endpoint is dropped.
    pub unsafe fn read(&mut self, from: u64, peer: usize, read: Read) -> Result<()> {
        let (slot, Remote { base, key, .. }) = (*self.free.last().ok_or(FI_EAGAIN)?, read.source);
        let [start, memory, context] = self.admit(slot, read.target, read.region.as_deref(), FI_READ)?;
        let (endpoint, len) = (&self.domain.endpoint, read.target.len);
        // SAFETY: as the caller promises.
        checked(unsafe { call!(endpoint, fid_ep.rma.read(start, len, memory, from, base, key, context)) })?;
        (self.slots[slot].peer, self.slots[slot].read) = (self.free.pop().and(Some(peer)), Some(read));
        Ok(())
    }

    /// Drives the provider, and hands over some completions. Says whether there were any.
    pub fn poll(&mut self, mut sink: impl FnMut(Completion<'_>)) -> bool {
        let mut entries = [const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; BATCH];
        let (queue, room) = (&self.domain.queue, entries.as_mut_ptr().cast());
        // SAFETY: the queue has this format, and fills as many entries as it returns. Later
        // releases have a longer error entry, for which the second is the room.
        unsafe {
            // A provider in software does its sending here.
            let count = sending(&[], || call!(queue, fid_cq.ops.read(room, BATCH)));
            if count == -FI_EAVAIL as isize {
                let mut room: [fi_cq_err_entry; 2] = zeroed();
                if call!(queue, fid_cq.ops.readerr(room.as_mut_ptr(), 0)) > 0 {
                    self.complete(room[0].op_context, Err(room[0].err.abs()), &mut sink);
                }
                return true;
            }
            let entries = &mut entries[..count.max(0) as usize];
            // No provider promises the order of completions.
            self.strict.is_some().then(|| entries.reverse());
            for entry in entries.iter().map(|entry| entry.assume_init_ref()) {
                self.complete(entry.op_context, Ok(entry.len), &mut sink);
            }
            count > 0
        }
    }

    fn complete(&mut self, context: Any, result: Result<usize>, sink: &mut impl FnMut(Completion<'_>)) {
        let index = (context as usize).wrapping_sub(self.slots.as_ptr() as usize) / size_of::<Slot>();
        let Some(slot) = self.slots.get_mut(index) else {
            return result.err().into_iter().for_each(|_| sink(Completion::Dropped));
        };
        if let Some(peer) = slot.peer.take() {
            self.free.push(index);
            return sink(Completion::Ended(peer, slot.read.take(), result.map(drop)));
        }
        // A stranger's packet may be too long. If one of a peer's has failed, its sender is told.
        if let Some(packet) = result.ok().and_then(|len| slot.packet.get(..len)) {
            os::valgrind::define(Span { address: packet.as_ptr() as usize, len: packet.len() });
            sink(Completion::Packet(packet));
        }
        self.unposted.push(index);
    }
}
