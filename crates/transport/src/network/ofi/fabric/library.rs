//! Loading libfabric, and asking it for a provider.

use std::ffi::{CStr, CString, c_char, c_int};
use std::net::IpAddr;
use std::ptr::{null, null_mut};

use libloading::os::unix as dl;

use super::abi::*;

const OLDEST: u32 = 1 << 16 | 9;
/// The version whose rules this code follows. From it on, EFA reads by RDMA unasked.
const WRITTEN_FOR: u32 = 1 << 16 | 18;

pub const MODES: u64 = FI_CONTEXT | FI_CONTEXT2;
/// What `FI_MR_BASIC` stands for.
const BASIC_MEMORY_MODES: c_int = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
const MEMORY_MODES: c_int = BASIC_MEMORY_MODES | FI_MR_LOCAL | FI_MR_ENDPOINT;

type GetInfo =
    unsafe extern "C" fn(u32, *const c_char, *const c_char, u64, *const fi_info, *mut *mut fi_info) -> c_int;

/// The functions that libfabric exports. All others are reached through its objects.
#[derive(Clone, Copy)]
pub struct Library {
    version: u32,
    getinfo: GetInfo,
    dupinfo: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    freeinfo: unsafe extern "C" fn(*mut fi_info),
    pub(super) fabric: unsafe extern "C" fn(*mut fi_fabric_attr, *mut Fid, Any) -> c_int,
    strerror: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// One way in which a provider can serve.
pub struct Offer {
    pub(super) library: Library,
    pub(super) info: *mut fi_info,
}

/// Runs `load` and puts back the signal handlers, which the PSM libraries take over as they load.
fn keeping_signals<T>(load: impl FnOnce() -> T) -> T {
    use libc::{SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM};
    // SAFETY: each action is read from the kernel and handed back unchanged.
    unsafe {
        let saved = [SIGABRT, SIGBUS, SIGILL, SIGINT, SIGSEGV, SIGTERM].map(|signal| {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            (signal, action)
        });
        let loaded = load();
        for (signal, action) in saved {
            libc::sigaction(signal, &action, null_mut());
        }
        loaded
    }
}

/// # Safety
/// `text` is null or a C string.
unsafe fn text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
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
        let remedy =
            format!("install libfabric 1.9 or later, or give its path in {}", settings::OFI_LIBRARY.name);
        let library = keeping_signals(load)
            .map_err(|error: libloading::Error| format!("libfabric cannot be loaded ({error}); {remedy}"))?;
        if library.version < OLDEST {
            return Err(format!("libfabric {} is too old; {remedy}", library.version()));
        }
        Ok(library)
    }

    pub fn version(&self) -> String {
        format!("{}.{}", self.version >> 16, self.version & 0xffff)
    }

    pub fn explain(&self, error: c_int) -> String {
        // SAFETY: `fi_strerror` takes any number, and gives a static string.
        unsafe { text((self.strerror)(error.abs())) }
    }

    /// What a provider offers of reliable datagrams with RDMA reads, in libfabric's order.
    /// With `basic_memory` it must use virtual addresses and keys of its own, needed or not.
    pub fn offers(&self, provider: &str, basic_memory: bool) -> Vec<Offer> {
        let Ok(provider) = CString::new(provider) else { return Vec::new() };
        // SAFETY: `fi_dupinfo(NULL)` gives zeroed hints with all their attributes, and
        // `fi_freeinfo` frees the name that `strdup` made. The list is libfabric's own.
        keeping_signals(|| unsafe {
            let Some(hints) = (self.dupinfo)(null()).as_mut() else { return Vec::new() };
            hints.caps = FI_MSG | FI_SEND | FI_RECV | FI_RMA | FI_READ | FI_REMOTE_READ;
            hints.mode = MODES;
            (*hints.ep_attr).r#type = FI_EP_RDM;
            (*hints.fabric_attr).prov_name = libc::strdup(provider.as_ptr());
            let domain = &mut *hints.domain_attr;
            domain.threading = FI_THREAD_DOMAIN;
            domain.data_progress = FI_PROGRESS_MANUAL;
            domain.resource_mgmt = FI_RM_ENABLED;
            domain.mr_mode = if basic_memory { FI_MR_BASIC } else { MEMORY_MODES };

            let (mut list, mut offers) = (null_mut(), Vec::new());
            if (self.getinfo)(self.version.min(WRITTEN_FOR), null(), null(), 0, hints, &mut list) == 0 {
                while !list.is_null() {
                    offers.push(Offer { library: *self, info: list });
                    list = std::mem::replace(&mut (*list).next, null_mut());
                }
            }
            (self.freeinfo)(hints);
            offers
        })
    }
}

/// What a provider demands and allows.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub inject: usize,
    pub message: usize,
    /// Sends and reads under way.
    pub transmits: usize,
    pub receives: usize,
    pub(super) key_bytes: usize,
    pub(super) modes: u64,
    pub(super) memory_modes: c_int,
}

impl Limits {
    pub(super) fn demands(&self, memory_mode: c_int) -> bool {
        self.memory_modes & memory_mode != 0
    }

    pub(super) fn has_unknown_demands(&self) -> bool {
        self.modes & !MODES != 0 || self.memory_modes & !MEMORY_MODES != 0 || self.key_bytes > 8
    }
}

impl Offer {
    /// Such as `verbs;ofi_rxm`.
    pub fn provider(&self) -> String {
        // SAFETY: libfabric fills in all attributes of an offer.
        unsafe { text((*(*self.info).fabric_attr).prov_name) }
    }

    /// The device, such as `mlx5_0`.
    pub fn domain(&self) -> String {
        // SAFETY: as above.
        unsafe { text((*(*self.info).domain_attr).name) }
    }

    /// Endpoints can talk if this is the same for both.
    pub fn dialect(&self) -> String {
        // SAFETY: as above.
        let (format, endpoint) = unsafe { ((*self.info).addr_format, &*(*self.info).ep_attr) };
        format!(
            "{} (protocol {}.{}, address format {format})",
            self.provider(),
            endpoint.protocol,
            endpoint.protocol_version
        )
    }

    pub fn ip(&self) -> Option<IpAddr> {
        // SAFETY: the address is null, or in the format named.
        unsafe {
            let fi_info { addr_format, src_addr, .. } = *self.info;
            match addr_format {
                _ if src_addr.is_null() => None,
                FI_SOCKADDR_IN => {
                    Some((*src_addr.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
                }
                FI_SOCKADDR_IN6 => Some((*src_addr.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into()),
                _ => None,
            }
        }
    }

    pub fn limits(&self) -> Limits {
        // SAFETY: libfabric fills in all attributes of an offer.
        unsafe {
            let info = &*self.info;
            let (transmit, receive, domain) = (&*info.tx_attr, &*info.rx_attr, &*info.domain_attr);
            Limits {
                inject: transmit.inject_size,
                message: (*info.ep_attr).max_msg_size,
                transmits: transmit.size,
                receives: receive.size,
                key_bytes: domain.mr_key_size,
                modes: info.mode | transmit.mode | receive.mode,
                memory_modes: match domain.mr_mode {
                    modes if modes & FI_MR_BASIC != 0 => modes & !FI_MR_BASIC | BASIC_MEMORY_MODES,
                    modes => modes,
                },
            }
        }
    }
}

impl Drop for Offer {
    fn drop(&mut self) {
        // SAFETY: it came from `fi_getinfo`, and has been cut from its list.
        unsafe { (self.library.freeinfo)(self.info) }
    }
}
