//! Loading libfabric, and asking it for a provider.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM, sockaddr_in, sockaddr_in6};
use libloading::os::unix as dl;

use super::abi::*;
use super::object::{Object, call};
use crate::network::rdma::RAW_KEY_LIMIT;

const OLDEST: u32 = 1 << 16 | 9;
/// The version whose rules this code follows. From it on, EFA reads by RDMA unasked.
const WRITTEN_FOR: u32 = 1 << 16 | 18;

/// `FI_ASYNC_IOV` binds only calls with several buffers, which are never made.
const MODES: u64 = FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
/// What `FI_MR_BASIC` stands for.
const BASIC_MEMORY_MODES: c_int = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
const MEMORY_MODES: c_int = BASIC_MEMORY_MODES | FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_RAW;

/// These ask nothing of host memory. `opx` gives them whatever the hints say.
const IDLE_MEMORY_MODES: c_int = FI_MR_SCALABLE | FI_MR_HMEM;

/// Options of an endpoint, which older headers lack.
const FI_OPT_MAX_MSG_SIZE: c_int = 12;
const FI_OPT_MAX_RMA_SIZE: c_int = 14;
const FI_OPT_INJECT_MSG_SIZE: c_int = 16;

/// What a provider may demand of memory.
#[derive(Clone, Copy)]
pub enum Memory {
    Any,
    /// That it be registered only for peers.
    RemoteOnly,
    /// It must use virtual addresses and keys of its own, needed or not.
    Basic,
}

type Text = *const c_char;

/// The functions that libfabric exports. All others are reached through its objects.
#[derive(Clone, Copy)]
pub struct Library {
    version: u32,
    getinfo: unsafe extern "C" fn(u32, Text, Text, u64, *const fi_info, *mut *mut fi_info) -> c_int,
    dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub(super) fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut Fid, Any) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> Text,
}

/// Runs `load` and puts back the signal handlers, which the PSM and UCX libraries take over as they load.
fn keeping_signals<T>(load: impl FnOnce() -> T) -> T {
    // SAFETY: each action is read from the kernel and handed back unchanged.
    unsafe {
        let saved = [SIGABRT, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            (signal, action)
        });
        let loaded = load();
        saved.iter().for_each(|(signal, action)| _ = libc::sigaction(*signal, action, null_mut()));
        loaded
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text(text: Text) -> String {
    // SAFETY: as the caller promises.
    if text.is_null() { String::new() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy().into() }
}

impl Library {
    /// Loads the library for good: providers leave threads and exit handlers behind.
    pub fn load(name: &str) -> Result<Self, String> {
        // SAFETY: the symbols have these types in every release, and the library is never unloaded.
        let load = || unsafe {
            let library = dl::Library::open(Some(name), dl::RTLD_NOW | dl::RTLD_LOCAL)?;
            let library = std::mem::ManuallyDrop::new(library);
            Ok(Self {
                version: library.get::<unsafe extern "C" fn() -> u32>(b"fi_version\0")?(),
                getinfo: *library.get(b"fi_getinfo\0")?,
                dupinfo: *library.get(b"fi_dupinfo\0")?,
                freeinfo: *library.get(b"fi_freeinfo\0")?,
                fabric: *library.get(b"fi_fabric\0")?,
                strerror: *library.get(b"fi_strerror\0")?,
            })
        };
        let setting = settings::OFI_LIBRARY.name;
        let remedy = format!("install libfabric 1.9 or later, or give its path in {setting}");
        match keeping_signals::<Result<_, libloading::Error>>(load) {
            Err(error) => Err(format!("libfabric cannot be loaded ({error}); {remedy}")),
            Ok(it) if it.version < OLDEST => Err(format!("libfabric {} is too old; {remedy}", it.version())),
            Ok(library) => Ok(library),
        }
    }

    pub fn version(&self) -> String {
        format!("{}.{}", self.version >> 16, self.version & 0xffff)
    }

    pub fn is_at_least(&self, major: u32, minor: u32) -> bool {
        self.version >= major << 16 | minor
    }

    pub fn explain(&self, error: c_int) -> String {
        // SAFETY: `fi_strerror` takes any number, and gives a static string.
        unsafe { text((self.strerror)(error.abs())) }
    }

    /// What a provider offers of reliable datagrams with RDMA, and perhaps atomics, in libfabric's order.
    pub fn offers(&self, provider: &str, memory: Memory, atomics: bool) -> Vec<Offer> {
        let Ok(provider) = CString::new(provider) else { return Vec::new() };
        // SAFETY: `fi_dupinfo(NULL)` gives zeroed hints with all their attributes, and
        // `fi_freeinfo` frees the name that `strdup` made. The list is libfabric's own.
        keeping_signals(|| unsafe {
            let Some(hints) = (self.dupinfo)(null()).as_mut() else { return Vec::new() };
            hints.caps =
                FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ | FI_WRITE | FI_REMOTE_WRITE;
            hints.caps |= if atomics { FI_ATOMIC } else { 0 };
            hints.mode = MODES;
            (*hints.ep_attr).r#type = FI_EP_RDM;
            (*hints.fabric_attr).prov_name = libc::strdup(provider.as_ptr());
            let domain = &mut *hints.domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.data_progress = FI_PROGRESS_MANUAL;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode = match memory {
                Memory::Any => MEMORY_MODES,
                Memory::RemoteOnly => MEMORY_MODES & !FI_MR_LOCAL,
                Memory::Basic => FI_MR_BASIC,
            };

            let (mut list, mut offers) = (null_mut(), Vec::new());
            let error = (self.getinfo)(self.version.min(WRITTEN_FOR), null(), null(), 0, hints, &mut list);
            while error == 0 && !list.is_null() {
                offers.push(Offer::new(*self, list, atomics));
                list = std::mem::replace(&mut (*list).next, null_mut());
            }
            (self.freeinfo)(hints);
            offers
        })
    }
}

/// One way in which a provider can serve.
pub struct Offer {
    pub library: Library,
    pub(super) info: *mut fi_info,
    /// Such as `verbs;ofi_rxm`.
    pub provider: String,
    pub fabric: String,
    pub domain: String,
    /// With the device, such as `verbs;ofi_rxm on mlx5_0`.
    pub description: String,
    /// Endpoints can talk if this is the same for both.
    pub dialect: String,
    pub ip: Option<std::net::IpAddr>,
    pub limits: Limits,
}

// SAFETY: `info` is plain memory that only this value refers to.
unsafe impl Send for Offer {}

impl Offer {
    /// # Safety
    /// `info` is from `fi_getinfo`, and is cut from its list before this is dropped.
    unsafe fn new(library: Library, info: *mut fi_info, has_atomics: bool) -> Self {
        // SAFETY: libfabric fills in all attributes of an offer, and its address is null or in the format named.
        unsafe {
            let fi_info { addr_format, src_addr: address, mode, .. } = *info;
            let (transmit, receive, domain) = (&*(*info).tx_attr, &*(*info).rx_attr, &*(*info).domain_attr);
            let fi_ep_attr { protocol, protocol_version: version, max_msg_size, .. } = *(*info).ep_attr;
            let provider = text((*(*info).fabric_attr).prov_name);
            let (fabric, device) = (text((*(*info).fabric_attr).name), text(domain.name));
            let description = format!("{provider} on {device}");
            let dialect = format!("{provider} (protocol {protocol}.{version}, address format {addr_format})");
            let ip = match addr_format {
                _ if address.is_null() => None,
                FI_SOCKADDR_IN => Some((*address.cast::<sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into()),
                FI_SOCKADDR_IN6 => Some((*address.cast::<sockaddr_in6>()).sin6_addr.s6_addr.into()),
                _ => None,
            };
            let implied = if domain.mr_mode & FI_MR_BASIC != 0 { BASIC_MEMORY_MODES } else { 0 };
            let limits = Limits {
                inject: transmit.inject_size,
                message: max_msg_size,
                packet: max_msg_size,
                transmits: transmit.size.min(256),
                receives: receive.size.min(64),
                has_atomics,
                key_bytes: domain.mr_key_size,
                modes: mode | transmit.mode | receive.mode,
                memory_modes: domain.mr_mode & !(FI_MR_BASIC | IDLE_MEMORY_MODES) | implied,
            };
            Self { library, info, provider, fabric, domain: device, description, dialect, ip, limits }
        }
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        // SAFETY: as the caller of `new` promises.
        unsafe { (self.library.freeinfo)(self.info) }
    }
}

/// What a provider demands and allows.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub(super) inject: usize,
    /// The longest RDMA transfer.
    pub message: usize,
    /// The longest send.
    pub(super) packet: usize,
    /// Sends and reads under way.
    pub transmits: usize,
    pub(super) receives: usize,
    pub(super) has_atomics: bool,
    pub(super) key_bytes: usize,
    pub(super) modes: u64,
    pub(super) memory_modes: c_int,
}

impl Limits {
    /// An offer gives the largest size of any operation. Only an endpoint tells that of each, if they differ.
    pub(super) fn narrow(&mut self, endpoint: &Object) {
        for (option, limit) in [
            (FI_OPT_MAX_MSG_SIZE, &mut self.packet),
            (FI_OPT_MAX_RMA_SIZE, &mut self.message),
            (FI_OPT_INJECT_MSG_SIZE, &mut self.inject),
        ] {
            let (mut value, mut len) = (usize::MAX, size_of::<usize>());
            let room = (&raw mut value).cast();
            // SAFETY: each of these options is a `size_t`, and a provider refuses one that it does not know.
            if unsafe { call!(endpoint, fid_ep.ops.getopt(FI_OPT_ENDPOINT, option, room, &mut len)) } == 0 {
                *limit = value.min(*limit);
            }
        }
    }

    pub(super) fn demands(&self, memory_mode: c_int) -> bool {
        self.memory_modes & memory_mode != 0
    }

    pub(super) fn has_unknown_demands(&self) -> bool {
        let key_limit = if self.demands(FI_MR_RAW) { RAW_KEY_LIMIT } else { 8 };
        self.modes & !MODES != 0 || self.memory_modes & !MEMORY_MODES != 0 || self.key_bytes > key_limit
    }
}
