//! Posts sends, receives and transfers, and keeps their memory in place until they complete.

use std::collections::VecDeque;
use std::mem::{MaybeUninit, zeroed};

use os::Span;
use rustc_hash::FxHashMap;

use super::abi::*;
use super::object::{Code, Object, Region, call, checked};
use super::transfer::{Local, Transfer, Verb, codes};
use super::{domain::Domain, library::Offer, strict::Strict};
use crate::network::rdma::{Atomic, Integer, RawKey, Remote};

type Result<T, E = Code> = std::result::Result<T, E>;

/// The most that `ofi_rxm` sends in one go.
pub const PACKET_LIMIT: usize = 16 * 1024;
const BATCH: usize = 16;

/// What has been posted for a peer.
pub enum Job {
    Send,
    /// A packet that could have been injected, and so is on its way already.
    Tracer,
    /// A read of a byte that nobody looks at.
    Probe,
    Transfer(Transfer),
}

pub enum Completion<'a> {
    Packet(&'a [u8]),
    /// With the number that the peer was given in the post, and the packet that the job had.
    Ended(usize, Job, Result<&'a [u8]>),
    /// The queue itself has failed, or has overrun and lost completions.
    Broken(Code),
}

/// One operation's context, and the packet that it gets on first need. Both stay in place if it moves.
#[derive(Default)]
struct Slot {
    context: Vec<fi_context2>,
    /// Declared before the packet, which must outlive it.
    region: Option<Region>,
    packet: Vec<u8>,
    /// The raw key that was mapped for its last operation.
    mapped: Option<u64>,
}

impl Slot {
    fn unmap(&mut self, domain: &Domain) {
        // SAFETY: a slot that can be reached is not posted.
        self.mapped.take().inspect(|&key| unsafe { RawKey::unmap(key, &domain.domain) });
    }
}

pub struct Endpoint {
    /// Declared first, since closing it ends the operations.
    pub domain: Domain,
    strict: Option<Strict>,
    /// By the addresses of their contexts. A receive has no job.
    posted: FxHashMap<usize, (Slot, Option<(usize, Job)>)>,
    free: Vec<Slot>,
    /// How many of `posted` are receives.
    receives: usize,
    pub offer: Offer,
}

impl Endpoint {
    pub fn open(mut offer: Offer, is_strict: bool) -> Result<Self, String> {
        let (what, library) = (offer.description.clone(), offer.library);
        let lax = format!("{what} cannot be made strict");
        let strict = if is_strict { Some(Strict::tighten(&mut offer).ok_or(lax)?) } else { None };
        let limits = offer.limits;
        if limits.has_unknown_demands() || limits.receives == 0 || limits.transmits == 0 {
            return Err(format!("{what} has modes or limits that Campion cannot meet: {limits:x?}"));
        }
        let failed = |(step, code)| format!("{what} fails in {step}: {}", library.explain(code));
        let domain = Domain::open(&offer).map_err(failed)?;
        offer.limits.narrow(&domain.endpoint);
        if offer.limits.packet < PACKET_LIMIT {
            return Err(format!(
                "{what} sends only {} bytes at once on {}",
                offer.limits.packet, offer.fabric
            ));
        }
        let mut this =
            Self { domain, strict, posted: Default::default(), free: Vec::new(), receives: 0, offer };
        let Some(code) = this.post_receives().err().filter(|&it| it != FI_EAGAIN) else { return Ok(this) };
        Err(format!("{what} takes no receive buffers: {}; check `ulimit -l`", library.explain(code)))
    }

    /// The jobs that have not ended.
    pub fn under_way(&self) -> usize {
        self.posted.len() - self.receives
    }

    /// Whether a peer that has so many jobs of a kind under way may have another. A slow one must not take all
    /// that there is room for, and however many are slow, each other peer can have one.
    pub fn has_room(&self, theirs: usize) -> bool {
        let all = self.offer.limits.transmits;
        theirs == 0 || (theirs < (all / 8).max(2) && self.under_way() < all)
    }

    pub fn can_inject(&self, len: usize) -> bool {
        len <= self.offer.limits.inject
    }

    /// The slot for the next post, and the first `len` bytes of its packet.
    fn prepare(&mut self, len: usize) -> Result<(&mut Slot, Span)> {
        // If no more memory can be registered, a slot that has its packet may come back.
        let may_wait = self.under_way() > 0;
        if self.free.is_empty() {
            self.free.push(Slot { context: vec![fi_context2::default()], ..Slot::default() });
        }
        let slot = self.free.last_mut().expect("it is not empty");
        if slot.packet.len() < len {
            let mut packet = vec![0; PACKET_LIMIT];
            let span = Span { address: packet.as_mut_ptr() as usize, len: PACKET_LIMIT };
            let region = self.domain.register(span, FI_SEND | FI_RECV | FI_READ | FI_WRITE);
            (slot.region, slot.packet) =
                (region.map_err(|it| if may_wait { FI_EAGAIN } else { it })?, packet);
        }
        let address = slot.packet.as_mut_ptr() as usize;
        Ok((slot, Span { address, len }))
    }

    /// The key for the prepared slot's operation.
    fn key_for(&mut self, remote: Remote) -> Result<u64> {
        let Some(raw_key) = remote.raw_key else { return Ok(remote.key) };
        let slot = self.free.last_mut().expect("a slot is prepared");
        slot.unmap(&self.domain);
        raw_key.map(&self.domain.domain).inspect(|&key| slot.mapped = Some(key))
    }

    /// Makes a post with the prepared slot, given the start and descriptor of `span`, and a context. The span is
    /// in the slot's packet, unless it has a region of its own, if need be.
    fn post(
        &mut self,
        (span, region, access): (Span, Option<Option<&Region>>, u64),
        call: impl FnOnce(&Object, [Any; 3]) -> isize,
    ) -> Result<&mut Option<(usize, Job)>> {
        let slot = self.free.last_mut().expect("a slot is prepared");
        let (region, context) = (region.unwrap_or(slot.region.as_ref()), slot.context.as_mut_ptr());
        if let Some(strict) = &mut self.strict {
            let fits = span.len <= self.offer.limits.message;
            strict.admit(fits && region.is_some_and(|region| Strict::covers(region, span, access)))?;
        }
        // SAFETY: it is a memory region.
        let descriptor = region.map(|region| unsafe { (*region.object.fid.cast::<fid_mr>()).mem_desc });
        let arguments = [span.address as Any, descriptor.unwrap_or_default(), context.cast()];
        checked(call(&self.domain.endpoint, arguments))?;
        let slot = self.free.pop().expect("a slot is prepared");
        Ok(&mut self.posted.entry(context as usize).or_insert((slot, None)).1)
    }

    /// Posts the receive buffers that the provider does not have.
    pub fn post_receives(&mut self) -> Result<()> {
        while self.receives < self.offer.limits.receives {
            let span = self.prepare(PACKET_LIMIT)?.1;
            // SAFETY: the slot is left alone until the receive has completed.
            self.post((span, None, FI_RECV), |endpoint, [start, memory, context]| unsafe {
                call!(endpoint, fid_ep.msg.recv(start, span.len, memory, FI_ADDR_UNSPEC, context))
            })?;
            self.receives += 1;
        }
        Ok(())
    }

    /// Sends a packet of which nothing more will be heard, unless it is too long. Not every provider checks that.
    pub fn inject(&mut self, to: u64, parts: [&[u8]; 2]) -> Result<()> {
        let (endpoint, packet) = (&self.domain.endpoint, parts.concat());
        self.can_inject(packet.len()).then_some(()).ok_or(FI_EINVAL)?;
        self.strict.as_mut().map_or(Ok(()), |strict| strict.admit(true))?;
        let (start, len) = (packet.as_ptr().cast(), packet.len());
        // SAFETY: the provider has done with the packet when it returns.
        checked(unsafe { call!(endpoint, fid_ep.msg.inject(start, len, to)) })
    }

    pub fn send(&mut self, to: u64, [head, body]: [&[u8]; 2], job: (usize, Job)) -> Result<()> {
        let (slot, span) = self.prepare(head.len() + body.len())?;
        slot.packet[..head.len()].copy_from_slice(head);
        slot.packet[head.len()..span.len].copy_from_slice(body);
        // SAFETY: the slot is not free again until the send has completed.
        *self.post((span, None, FI_SEND), |endpoint, [start, memory, context]| unsafe {
            call!(endpoint, fid_ep.msg.send(start, span.len, memory, to, context))
        })? = Some(job);
        Ok(())
    }

    pub fn probe(&mut self, to: u64, peer: usize, remote: Remote) -> Result<()> {
        let (span, base, key) = (self.prepare(1)?.1, remote.base, self.key_for(remote)?);
        // SAFETY: the slot is not free again until the read has completed.
        *self.post((span, None, FI_READ), |endpoint, [start, memory, context]| unsafe {
            call!(endpoint, fid_ep.rma.read(start, span.len, memory, to, base, key, context))
        })? = Some((peer, Job::Probe));
        Ok(())
    }

    /// The most integers in one atomic, if the provider has it.
    pub fn atomic_limit(&self, integer: Integer, operation: Atomic) -> Option<usize> {
        let (endpoint, [kind, code], mut most) = (&self.domain.endpoint, codes(integer, operation), 0);
        self.offer.limits.has_atomics.then_some(())?;
        // SAFETY: an endpoint with that capability has these queries.
        let valid = unsafe {
            match operation {
                Atomic::CompareAndSwap => {
                    call!(endpoint, fid_ep.atomic.compwritevalid(kind, code, &mut most))
                }
                _ => call!(endpoint, fid_ep.atomic.readwritevalid(kind, code, &mut most)),
            }
        };
        Some(if self.strict.is_some() { Strict::atomic_limit(operation, most) } else { most })
            .filter(|&most| valid == 0 && most > 0)
    }

    /// Posts the first of a queue. It ends only once it has taken effect at the peer.
    ///
    /// # Safety
    /// If it is direct, its span stays valid until it has ended or the endpoint is dropped.
    pub unsafe fn transfer(&mut self, to: u64, peer: usize, queue: &mut VecDeque<Transfer>) -> Result<()> {
        let Transfer { verb, remote: remote @ Remote { base, len, .. }, ref local, .. } = queue[0];
        let (span, region) = match local {
            Local::Direct(span, region) => self.prepare(0).map(|_| (*span, Some(region.as_deref())))?,
            Local::Staged { operands, .. } => {
                let room = if verb == Verb::Write { 0 } else { len };
                let (slot, span) = self.prepare(room + operands.len())?;
                slot.packet[room..span.len].copy_from_slice(operands);
                (span, None)
            }
        };
        let key = self.key_for(remote)?;
        let access = if verb == Verb::Write { FI_WRITE } else { FI_READ };
        // SAFETY: as the caller promises, or else all lies in the slot. Only with FI_ASYNC_IOV would a provider
        // look at a description again, and that is for calls with several buffers.
        let job = self.post((span, region, access), |endpoint, [start, memory, context]| unsafe {
            match verb {
                Verb::Read => call!(endpoint, fid_ep.rma.read(start, len, memory, to, base, key, context)),
                Verb::Write => {
                    let (near, far) =
                        (libc::iovec { iov_base: start, iov_len: len }, fi_rma_iov { addr: base, len, key });
                    let (msg_iov, desc, rma_iov) = (&raw const near, &raw const memory, &raw const far);
                    let message = fi_msg_rma {
                        msg_iov,
                        desc,
                        iov_count: 1,
                        addr: to,
                        rma_iov,
                        rma_iov_count: 1,
                        context,
                        data: 0,
                    };
                    call!(endpoint, fid_ep.rma.writemsg(&message, FI_COMPLETION | FI_DELIVERY_COMPLETE))
                }
                // Each fetches, since only the answer shows on every provider that it has been done.
                Verb::Atomic(integer, operation) => {
                    let ([kind, code], count) = (codes(integer, operation), len / integer.size());
                    let (table, operands) = (&*(*endpoint.fid.cast::<fid_ep>()).atomic, start.byte_add(len));
                    let (fid, m) = (endpoint.fid, memory);
                    if operation == Atomic::CompareAndSwap {
                        let old = operands.byte_add(len);
                        (table.compwrite)(
                            fid, operands, count, m, old, m, start, m, to, base, key, kind, code, context,
                        )
                    } else {
                        (table.readwrite)(
                            fid, operands, count, m, start, m, to, base, key, kind, code, context,
                        )
                    }
                }
            }
        })?;
        *job = queue.pop_front().map(|transfer| (peer, Job::Transfer(transfer)));
        Ok(())
    }

    /// Drives the provider, and hands over some completions. Says whether there were any.
    pub fn poll(&mut self, mut sink: impl FnMut(Completion<'_>)) -> bool {
        let mut entries = [const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; BATCH];
        let (queue, room) = (&self.domain.queue, entries.as_mut_ptr().cast());
        // SAFETY: the queue has this format, and fills as many entries as it returns. Later
        // releases have a longer error entry, for which the second is the room.
        unsafe {
            let count = call!(queue, fid_cq.ops.read(room, BATCH));
            if count == -FI_EAVAIL as isize {
                let mut room: [fi_cq_err_entry; 2] = zeroed();
                if call!(queue, fid_cq.ops.readerr(room.as_mut_ptr(), 0)) > 0 {
                    match room[0].err.abs() {
                        FI_EOVERRUN => sink(Completion::Broken(FI_EOVERRUN)),
                        code => self.complete(room[0].op_context, Err(code), &mut sink),
                    }
                }
                return true;
            }
            if count < 0 && ![FI_EAGAIN, FI_EINTR].contains(&(-count as Code)) {
                sink(Completion::Broken(-count as Code));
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
        // The failure of an injected packet has no context of ours. It leaves a gap, which its receiver notices.
        let Some((mut slot, job)) = self.posted.remove(&(context as usize)) else { return };
        slot.unmap(&self.domain);
        if let Some((peer, job)) = job {
            sink(Completion::Ended(peer, job, result.map(|_| &slot.packet[..])));
        } else {
            self.receives -= 1;
            // A stranger's packet may be too long.
            if let Some(packet) = result.ok().and_then(|len| slot.packet.get(..len)) {
                os::valgrind::define(Span { address: packet.as_ptr() as usize, len: packet.len() });
                sink(Completion::Packet(packet));
            }
        }
        self.free.push(slot);
    }
}
