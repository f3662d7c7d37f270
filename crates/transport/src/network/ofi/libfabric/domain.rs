//! Opening a reliable datagram endpoint with all that it needs, and naming peers and memory to it.

use std::ffi::c_int;
use std::mem::zeroed;
use std::os::fd::BorrowedFd;
use std::ptr::null_mut;

use os::Span;

use super::abi::*;
use super::library::{Limits, Offer};
use super::object::{Code, Handle, Object, Region, call, checked};
use crate::network::interface::random;
use crate::network::rdma::{RawKey, Remote};

/// `ucx` has the longest.
const NAME_LIMIT: usize = 1024;

pub struct Domain {
    pub(super) endpoint: Handle,
    pub(super) queue: Handle,
    addresses: Handle,
    pub(super) domain: Handle,
    fabric: Handle,
    wait: Option<c_int>,
    limits: Limits,
    pub name: Vec<u8>,
}

impl Domain {
    /// An error names the call that failed.
    pub(super) fn open(offer: &Offer) -> Result<Self, (&'static str, Code)> {
        let step = |name| move |code| (name, code);
        // SAFETY: the calls of fi_fabric(3), fi_domain(3), fi_av(3), fi_cq(3) and fi_endpoint(3),
        // each on an open object of its class, with attributes for which zero means the default.
        unsafe {
            let (info, limits, none) = (offer.info, offer.limits, null_mut());
            let fabric = Object::open(&[], |out| (offer.library.fabric)((*info).fabric_attr, out, none));
            let fabric = fabric.map_err(step("fi_fabric"))?;
            let open = |out| call!(fabric, fid_fabric.ops.domain(info, out, none));
            let domain = Object::open(&[&fabric], open).map_err(step("fi_domain"))?;

            let mut attributes = fi_av_attr { r#type: (*(*info).domain_attr).av_type, ..zeroed() };
            let open = |out| call!(domain, fid_domain.ops.av_open(&mut attributes, out, none));
            let addresses = Object::open(&[&domain], open).map_err(step("fi_av_open"))?;

            let open_queue = |wait_obj| {
                let wanted = &mut fi_cq_attr { size: 1024, format: FI_CQ_FORMAT_MSG, wait_obj, ..zeroed() };
                Object::open(&[&domain], |out| call!(domain, fid_domain.ops.cq_open(wanted, out, none)))
            };
            let waitable = open_queue(FI_WAIT_FD);
            let can_wait = waitable.is_ok();
            let queue = waitable.or_else(|_| open_queue(FI_WAIT_NONE)).map_err(step("fi_cq_open"))?;

            let open = |out| call!(domain, fid_domain.ops.endpoint(info, out, none));
            let endpoint = Object::open(&[&addresses, &queue], open).map_err(step("fi_endpoint"))?;
            endpoint.bind(&addresses, 0).map_err(step("fi_ep_bind"))?;
            endpoint.bind(&queue, FI_SEND | FI_RECV).map_err(step("fi_ep_bind"))?;
            endpoint.control(FI_ENABLE, none).map_err(step("fi_enable"))?;

            let (mut name, mut len, mut fd) = (vec![0; NAME_LIMIT], NAME_LIMIT, -1);
            let named = call!(endpoint, fid_ep.cm.getname(name.as_mut_ptr().cast(), &mut len));
            checked(named).map_err(step("fi_getname"))?;
            // Zeros at the end are put back on use.
            name.truncate(name[..len].iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
            let has_descriptor = can_wait && queue.control(FI_GETWAIT, (&raw mut fd).cast()).is_ok();
            let wait = (has_descriptor && fd >= 0).then_some(fd);
            Ok(Self { endpoint, queue, addresses, domain, fabric, wait, limits, name })
        }
    }

    /// Readable when there may be completions, if [`Self::may_sleep`] has just agreed.
    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        // SAFETY: the queue keeps it open.
        self.wait.map(|fd| unsafe { BorrowedFd::borrow_raw(fd) })
    }

    /// The handle for a peer's name.
    pub fn resolve(&self, name: &[u8]) -> Result<u64, Code> {
        // The provider reads as far as its format says, whatever the peer sent.
        let name = [name, &[0; NAME_LIMIT]].concat();
        let (name, mut handle) = (name.as_ptr().cast(), 0);
        // SAFETY: one name in, one handle out.
        let count = unsafe { call!(self.addresses, fid_av.ops.insert(name, 1, &mut handle, 0, null_mut())) };
        checked(count).and(if count == 1 { Ok(handle) } else { Err(FI_EINVAL) })
    }

    /// Takes a handle back.
    ///
    /// # Safety
    /// It is not used again. If an operation on it is under way, the provider is one that allows that.
    pub unsafe fn forget(&self, mut handle: u64) {
        // SAFETY: as the caller promises.
        unsafe { call!(self.addresses, fid_av.ops.remove(&mut handle, 1, 0)) };
    }

    /// Registers memory, unless it is for local use and the provider does not demand that.
    pub fn register(&self, span: Span, access: u64) -> Result<Option<Region>, Code> {
        let (Self { domain, limits, .. }, Span { address, len }) = (self, span);
        let is_for_peers = access & FI_REMOTE_READ != 0;
        if !is_for_peers && !limits.demands(FI_MR_LOCAL) {
            return Ok(None);
        }
        let attempt = |_| {
            // Where the key is ours to choose, it is one that a stranger cannot guess.
            let is_ours = (1..=8).contains(&limits.key_bytes) && !limits.demands(FI_MR_PROV_KEY);
            let key = if is_ours { u64::from_le_bytes(random()) >> (64 - 8 * limits.key_bytes) } else { 0 };
            // SAFETY: registering reads and writes nothing, and fails on memory that is not mapped.
            unsafe {
                let (start, none) = (address as Any, null_mut());
                let open = |out| call!(domain, fid_domain.mr.reg(start, len, access, 0, key, 0, out, none));
                Object::open(&[if limits.demands(FI_MR_ENDPOINT) { &self.endpoint } else { domain }], open)
            }
        };
        let object = (0..64).map(attempt).find(|it| !matches!(it, Err(FI_ENOKEY))).ok_or(FI_ENOKEY)??;
        if limits.demands(FI_MR_ENDPOINT) {
            object.bind(&self.endpoint, 0)?;
            // SAFETY: the command takes no argument.
            unsafe { object.control(FI_ENABLE, null_mut()) }?;
        }
        // SAFETY: it is a memory region.
        let key = unsafe { (*object.fid.cast::<fid_mr>()).key };
        let base = if limits.demands(FI_MR_VIRT_ADDR) { address as u64 } else { 0 };
        let raw_key = limits.demands(FI_MR_RAW).then(|| RawKey::of(&object)).transpose()?;
        let key = if raw_key.is_some() { 0 } else { key };
        let region = Region { object, span, access, remote: Remote { base, key, raw_key, len } };
        if key == FI_KEY_NOTAVAIL && is_for_peers { Err(FI_ENOKEY) } else { Ok(Some(region)) }
    }

    /// `None` if the provider cannot wake a sleeper.
    pub fn may_sleep(&self) -> Option<bool> {
        let (fabric, mut queue) = (self.fabric.fid, self.wait.map(|_| self.queue.fid)?);
        // SAFETY: fi_trywait on one queue that has a descriptor.
        let tried = unsafe {
            let try_wait = (*(*fabric.cast::<fid_fabric>()).ops).trywait?;
            checked(os::valgrind::sending(&[], || try_wait(fabric, &mut queue, 1)))
        };
        matches!(tried, Ok(()) | Err(FI_EAGAIN)).then_some(tried.is_ok())
    }
}
