//! One reliable datagram endpoint, with its domain, address vector and completion queue.

use std::ffi::c_int;
use std::mem::{MaybeUninit, zeroed};
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

use os::Span;
use os::valgrind::sending;

use super::abi::*;
use super::library::{Limits, Offer};
use super::object::{Code, Object, checked};
use super::region::Region;
use super::strict::Strict;
use crate::network::interface::random;

pub const NAME_LIMIT: usize = 512;
const TRANSMIT_LIMIT: usize = 256;
const RECEIVE_LIMIT: usize = 64;
const BATCH: usize = 16;

#[derive(Clone, Copy)]
pub enum Access {
    Messages,
    ReadInto,
    ReadByPeer,
}

/// Local memory for one operation, and the provider's scratch space that names the operation.
pub struct Post<'a> {
    pub span: Span,
    pub region: Option<&'a Region>,
    pub context: *mut fi_context2,
}

pub struct Completion {
    /// Null for an injected packet, which is reported only if it fails.
    pub context: *mut fi_context2,
    /// The bytes received, or the error.
    pub result: Result<usize, Code>,
}

/// The fields are in the order in which they must close.
pub struct Endpoint {
    endpoint: Option<Object>,
    queue: Object,
    addresses: Object,
    domain: Object,
    fabric: Object,
    wait: Option<c_int>,
    strict: Option<Strict>,
    pub limits: Limits,
    pub name: Vec<u8>,
    pub offer: Offer,
}

impl Endpoint {
    pub fn open(offer: Offer, strict: bool, longest_packet: usize) -> Result<Self, String> {
        let (what, library) = (format!("{} on {}", offer.provider(), offer.domain()), offer.library);
        let mut limits = offer.limits();
        if strict {
            limits = Strict::tighten(limits).ok_or(format!("{what} cannot be made strict"))?;
        }
        if limits.has_unknown_demands()
            || limits.message < longest_packet
            || limits.transmits.min(limits.receives) == 0
        {
            return Err(format!("{what} has modes or limits that Campion cannot meet: {limits:x?}"));
        }
        limits.transmits = limits.transmits.min(TRANSMIT_LIMIT);
        limits.receives = limits.receives.min(RECEIVE_LIMIT);
        Self::assemble(offer, limits, strict)
            .map_err(|(step, code)| format!("{what} fails in {step}: {}", library.explain(code)))
    }

    fn assemble(offer: Offer, limits: Limits, strict: bool) -> Result<Self, (&'static str, Code)> {
        let step = |name| move |code| (name, code);
        // SAFETY: the calls of fi_fabric(3), fi_domain(3), fi_av(3), fi_cq(3) and fi_endpoint(3),
        // each on an open object of its class, with attributes for which zero means the default.
        unsafe {
            let (info, none) = (offer.info, null_mut());
            if strict {
                (*(*info).tx_attr).size = limits.transmits;
                (*(*info).rx_attr).size = limits.receives;
            }
            let fabric = Object::open(|out| (offer.library.fabric)((*info).fabric_attr, out, none));
            let fabric = fabric.map_err(step("fi_fabric"))?;
            let domain =
                Object::open(|out| ((*fabric.class::<fid_fabric>().ops).domain)(fabric.0, info, out, none));
            let domain = domain.map_err(step("fi_domain"))?;
            let opens = &*domain.class::<fid_domain>().ops;

            let mut attributes = fi_av_attr { r#type: (*(*info).domain_attr).av_type, ..zeroed() };
            let addresses = Object::open(|out| (opens.av_open)(domain.0, &mut attributes, out, none));
            let addresses = addresses.map_err(step("fi_av_open"))?;

            let open_queue = |wait_obj| {
                let size = (2 * (limits.transmits + limits.receives)).max(1024);
                let mut attributes = fi_cq_attr { size, format: FI_CQ_FORMAT_MSG, wait_obj, ..zeroed() };
                Object::open(|out| (opens.cq_open)(domain.0, &mut attributes, out, none))
            };
            let (queue, can_wait) = match open_queue(FI_WAIT_FD) {
                Ok(queue) => (queue, true),
                Err(_) => (open_queue(FI_WAIT_NONE).map_err(step("fi_cq_open"))?, false),
            };

            let endpoint = Object::open(|out| (opens.endpoint)(domain.0, info, out, none));
            let endpoint = endpoint.map_err(step("fi_endpoint"))?;
            endpoint.bind(&addresses, 0).map_err(step("fi_ep_bind"))?;
            endpoint.bind(&queue, FI_SEND | FI_RECV).map_err(step("fi_ep_bind"))?;
            endpoint.control(FI_ENABLE, none).map_err(step("fi_enable"))?;

            let (mut name, mut len) = (vec![0; NAME_LIMIT], NAME_LIMIT);
            let getname = (*endpoint.class::<fid_ep>().cm).getname;
            checked(getname(endpoint.0, name.as_mut_ptr().cast(), &mut len)).map_err(step("fi_getname"))?;
            name.truncate(len);

            let mut fd: c_int = -1;
            let wait = (can_wait && queue.control(FI_GETWAIT, (&raw mut fd).cast()).is_ok() && fd >= 0)
                .then_some(fd);
            let (endpoint, strict) = (Some(endpoint), strict.then(Strict::default));
            Ok(Self { endpoint, queue, addresses, domain, fabric, wait, strict, limits, name, offer })
        }
    }

    pub fn explain(&self, code: Code) -> String {
        self.offer.library.explain(code)
    }

    /// Ends all operations, so that their buffers and regions can go.
    pub fn shut(&mut self) {
        self.endpoint = None;
    }

    /// Whether regions belong to the endpoint, and must go before it.
    pub fn owns_regions(&self) -> bool {
        self.limits.demands(FI_MR_ENDPOINT)
    }

    #[inline]
    fn endpoint(&self) -> Result<(Fid, &fid_ep), Code> {
        // SAFETY: it is an endpoint.
        self.endpoint.as_ref().map(|open| (open.0, unsafe { open.class() })).ok_or(FI_EINVAL)
    }

    /// The handle for a peer's name.
    pub fn resolve(&mut self, name: &[u8]) -> Result<u64, Code> {
        // The provider reads as far as its format says, whatever the peer sent.
        let mut padded = name.to_vec();
        padded.resize(NAME_LIMIT + 1, 0);
        let (addresses, mut handle) = (&self.addresses, 0);
        // SAFETY: one name in, one handle out.
        let count = unsafe {
            let insert = (*addresses.class::<fid_av>().ops).insert;
            insert(addresses.0, padded.as_ptr().cast(), 1, &mut handle, 0, null_mut())
        };
        checked(count).and(if count == 1 { Ok(handle) } else { Err(FI_EINVAL) })
    }

    /// Registers memory for local use, if the provider demands that.
    pub fn register_local(&mut self, span: Span, access: Access) -> Result<Option<Region>, Code> {
        self.limits.demands(FI_MR_LOCAL).then(|| self.register(span, access)).transpose()
    }

    pub fn register(&mut self, span: Span, access: Access) -> Result<Region, Code> {
        let access = match access {
            Access::Messages => FI_SEND | FI_RECV,
            Access::ReadInto => FI_READ,
            Access::ReadByPeer => FI_REMOTE_READ,
        };
        let mut attempts = 0..64;
        let object = loop {
            // Where the key is ours to choose, it is one that a stranger cannot guess.
            let key = match self.limits.key_bytes {
                bytes if bytes == 0 || self.limits.demands(FI_MR_PROV_KEY) => 0,
                bytes => u64::from_le_bytes(random()) >> (64 - 8 * bytes),
            };
            // SAFETY: registering reads and writes nothing, and fails on memory that is not mapped.
            let opened = unsafe {
                let (register, start) = ((*self.domain.class::<fid_domain>().mr).reg, span.address as Any);
                Object::open(|out| {
                    register(self.domain.0, start, span.len, access, 0, key, 0, out, null_mut())
                })
            };
            if !matches!(opened, Err(FI_ENOKEY)) || attempts.next().is_none() {
                break opened?;
            }
        };
        if let Some(endpoint) = self.endpoint.as_ref().filter(|_| self.owns_regions()) {
            object.bind(endpoint, 0)?;
            // SAFETY: the command takes no argument.
            unsafe { object.control(FI_ENABLE, null_mut()) }?;
        }
        // SAFETY: it is a memory region.
        let key = unsafe { object.class::<fid_mr>() }.key;
        if key == FI_KEY_NOTAVAIL && access == FI_REMOTE_READ {
            return Err(FI_ENOKEY);
        }
        let base = if self.limits.demands(FI_MR_VIRT_ADDR) { span.address as u64 } else { 0 };
        Ok(Region { object, span, access, base, key })
    }

    /// The descriptor for a post that may go ahead.
    #[inline]
    fn admit(&mut self, post: &Post<'_>, access: u64) -> Result<Any, Code> {
        if let Some(strict) = &mut self.strict {
            Strict::check_registered(post.span, post.region, access)?;
            strict.admit(post.span.len, self.limits.message)?;
        }
        // SAFETY: it is a memory region.
        Ok(post.region.map_or(null_mut(), |region| unsafe { region.object.class::<fid_mr>() }.mem_desc))
    }

    #[inline]
    pub fn inject(&mut self, packet: &[u8], to: u64) -> Result<(), Code> {
        if let Some(strict) = &mut self.strict {
            strict.admit(packet.len(), self.limits.inject)?;
        }
        let (fid, endpoint) = self.endpoint()?;
        // SAFETY: the provider has done with the packet when it returns.
        checked(sending(&[], || unsafe {
            ((*endpoint.msg).inject)(fid, packet.as_ptr().cast(), packet.len(), to)
        }))
    }

    /// # Safety
    /// For this and the next two: the post's memory, region and context are left alone until it
    /// completes or the endpoint is shut.
    pub unsafe fn send(&mut self, post: Post<'_>, to: u64) -> Result<(), Code> {
        let descriptor = self.admit(&post, FI_SEND)?;
        let ((fid, endpoint), Span { address, len }) = (self.endpoint()?, post.span);
        // SAFETY: as the caller promises.
        checked(sending(&[], || unsafe {
            ((*endpoint.msg).send)(fid, address as Any, len, descriptor, to, post.context.cast())
        }))
    }

    pub unsafe fn receive(&mut self, post: Post<'_>) -> Result<(), Code> {
        let descriptor = self.admit(&post, FI_RECV)?;
        let ((fid, endpoint), Span { address, len }) = (self.endpoint()?, post.span);
        // SAFETY: as the caller promises.
        checked(unsafe {
            ((*endpoint.msg).recv)(fid, address as Any, len, descriptor, FI_ADDR_UNSPEC, post.context.cast())
        })
    }

    pub unsafe fn read(&mut self, post: Post<'_>, from: u64, source: u64, key: u64) -> Result<(), Code> {
        let descriptor = self.admit(&post, FI_READ)?;
        let ((fid, endpoint), Span { address, len }) = (self.endpoint()?, post.span);
        // SAFETY: as the caller promises.
        checked(unsafe {
            ((*endpoint.rma).read)(
                fid,
                address as Any,
                len,
                descriptor,
                from,
                source,
                key,
                post.context.cast(),
            )
        })
    }

    /// Drives the provider, and hands over some completions. Says whether there were any.
    #[inline]
    pub fn reap(&mut self, mut sink: impl FnMut(Completion)) -> bool {
        let mut entries = [const { MaybeUninit::<fi_cq_msg_entry>::uninit() }; BATCH];
        // SAFETY: the queue has this format, and fills as many entries as it returns. Later
        // releases have a longer error entry, for which the second is the room.
        unsafe {
            let queue = &*self.queue.class::<fid_cq>().ops;
            // A provider in software does its sending here.
            let count = sending(&[], || (queue.read)(self.queue.0, entries.as_mut_ptr().cast(), BATCH));
            if count == -FI_EAVAIL as isize {
                let mut room: [fi_cq_err_entry; 2] = zeroed();
                if (queue.readerr)(self.queue.0, room.as_mut_ptr(), 0) > 0 {
                    sink(Completion { context: room[0].op_context.cast(), result: Err(room[0].err.abs()) });
                }
                return true;
            }
            let entries = &mut entries[..count.max(0) as usize];
            if self.strict.is_some() {
                // No provider promises the order of completions.
                entries.reverse();
            }
            for entry in entries.iter().map(|entry| entry.assume_init_ref()) {
                sink(Completion { context: entry.op_context.cast(), result: Ok(entry.len) });
            }
            count > 0
        }
    }

    /// Readable when there may be completions, if [`Self::may_sleep`] has just agreed.
    pub fn wait_descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the queue keeps it open.
        self.wait.map(|fd| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// `None` if the provider cannot wake a sleeper.
    pub fn may_sleep(&mut self) -> Option<bool> {
        let mut queue = self.wait.map(|_| self.queue.0)?;
        // SAFETY: fi_trywait on one queue that has a descriptor.
        match checked(unsafe {
            (*self.fabric.class::<fid_fabric>().ops).trywait?(self.fabric.0, &mut queue, 1)
        }) {
            Ok(()) => Some(true),
            Err(FI_EAGAIN) => Some(false),
            Err(_) => None,
        }
    }
}
