//! PMIx, whose wire protocol is private to its library. That is loaded only when it is needed.
//!
//! The layouts and numbers are those of the PMIx standard, unchanged since its version 2.

use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::store::{Identity, Store};
use crate::error::{Context, Error, Result};

const WILDCARD: u32 = u32::MAX - 1;
const GLOBAL_SCOPE: u8 = 3;
const BOOL: u16 = 1;
const STRING: u16 = 3;
const UINT32: u16 = 14;

#[repr(C)]
#[derive(Clone, Copy)]
struct Proc {
    namespace: [u8; 256],
    rank: u32,
}

#[repr(C)]
union Data {
    flag: bool,
    string: *const c_char,
    uint32: u32,
    widest: [usize; 3],
}

#[repr(C)]
struct Value {
    kind: u16,
    data: Data,
}

#[repr(C)]
struct Info {
    key: [u8; 512],
    flags: u32,
    value: Value,
}

struct Calls {
    init: unsafe extern "C" fn(*mut Proc, *const Info, usize) -> c_int,
    finalize: unsafe extern "C" fn(*const Info, usize) -> c_int,
    abort: unsafe extern "C" fn(c_int, *const c_char, *const Proc, usize) -> c_int,
    put: unsafe extern "C" fn(u8, *const c_char, *const Value) -> c_int,
    commit: unsafe extern "C" fn() -> c_int,
    fence: unsafe extern "C" fn(*const Proc, usize, *const Info, usize) -> c_int,
    get: unsafe extern "C" fn(*const Proc, *const c_char, *const Info, usize, *mut *mut Value) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

/// The launcher's own copy fits its server best, and may be on no search path.
fn library_name() -> String {
    let mapped_by = |pid| {
        let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).ok()?;
        let line = maps.lines().find(|line| line.contains("/libpmix.so"))?;
        Some(line[line.find('/')?..].to_owned()).filter(|path| std::path::Path::new(path).exists())
    };
    let given = Some(settings::PMIX_LIBRARY.text()).filter(|name| !name.is_empty());
    given
        .or_else(|| crate::process::ancestors().find_map(mapped_by))
        .unwrap_or_else(|| "libpmix.so.2".to_owned())
}

fn load() -> std::result::Result<Calls, libloading::Error> {
    // SAFETY: the types are those that the standard gives these names, and the library is never
    // unloaded. Its plug-ins look for its symbols in the global scope.
    unsafe {
        let library = Box::leak(Box::new(Library::open(Some(library_name()), RTLD_NOW | RTLD_GLOBAL)?));
        Ok(Calls {
            init: *library.get(b"PMIx_Init")?,
            finalize: *library.get(b"PMIx_Finalize")?,
            abort: *library.get(b"PMIx_Abort")?,
            put: *library.get(b"PMIx_Put")?,
            commit: *library.get(b"PMIx_Commit")?,
            fence: *library.get(b"PMIx_Fence")?,
            get: *library.get(b"PMIx_Get")?,
            error_string: *library.get(b"PMIx_Error_string")?,
        })
    }
}

struct Client {
    calls: Calls,
    me: Proc,
    is_connected: bool,
}

pub fn connect() -> Result<(Box<dyn Store>, Identity)> {
    let calls = load().context("the launcher needs libpmix, which CAMPION_PMIX_LIBRARY can name")?;
    let mut client = Client { calls, me: Proc { namespace: [0; 256], rank: 0 }, is_connected: false };
    client.init()?;
    let number = |rank, key| client.fetch(rank, key).ok()?.parse().ok();
    let size = number(WILDCARD, c"pmix.job.size").ok_or_else(|| Error("PMIx gave no job size".to_owned()))?;
    let identity = Identity {
        rank: client.me.rank,
        size,
        appnum: number(client.me.rank, c"pmix.appnum").unwrap_or(0),
        universe_size: number(WILDCARD, c"pmix.univ.size").unwrap_or(size),
    };
    Ok((Box::new(client), identity))
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).context("cannot pass a text to PMIx")
}

impl Client {
    fn init(&mut self) -> Result<()> {
        // The library's thread must not get the signals that the program blocks in order to wait for them.
        // SAFETY: the call fills in `me`.
        let init = || unsafe { (self.calls.init)(&mut self.me, null(), 0) };
        let status = os::thread::while_deaf(|| os::idle::ignoring_new_threads(init));
        self.is_connected = status == 0;
        self.check("PMIx_Init", status)
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the library returns a static string for any number.
        let cause = unsafe { CStr::from_ptr((self.calls.error_string)(status)) };
        Err(Error(format!("{call} failed: {}", cause.to_string_lossy())))
    }

    /// A string or a number, as text.
    fn fetch(&self, rank: u32, key: &CStr) -> Result<String> {
        let mut value = null_mut();
        // SAFETY: the pointers are valid for the call. On success the value and its string come
        // from `malloc` and are the caller's, and `kind` says which member is set.
        unsafe {
            self.check(
                "PMIx_Get",
                (self.calls.get)(&Proc { rank, ..self.me }, key.as_ptr(), null(), 0, &mut value),
            )?;
            let text = match value.as_ref() {
                Some(Value { kind: UINT32, data }) => data.uint32.to_string(),
                Some(Value { kind: STRING, data }) if !data.string.is_null() => {
                    let text = CStr::from_ptr(data.string).to_string_lossy().into_owned();
                    libc::free(data.string.cast_mut().cast());
                    text
                }
                _ => String::new(),
            };
            libc::free(value.cast());
            Ok(text)
        }
    }
}

impl Store for Client {
    fn put(&mut self, key: &str, value: &str) -> Result<()> {
        let (key, text) = (c_string(key)?, c_string(value)?);
        let value = Value { kind: STRING, data: Data { string: text.as_ptr() } };
        // SAFETY: the library copies the key and the value.
        self.check("PMIx_Put", unsafe { (self.calls.put)(GLOBAL_SCOPE, key.as_ptr(), &value) })
    }

    fn fence(&mut self) -> Result<()> {
        // One exchange now is cheaper than a request between hosts for each value.
        let mut collect =
            Info { key: [0; 512], flags: 0, value: Value { kind: BOOL, data: Data { flag: true } } };
        let key = b"pmix.collect";
        collect.key[..key.len()].copy_from_slice(key);
        // SAFETY: the call takes nothing.
        self.check("PMIx_Commit", unsafe { (self.calls.commit)() })?;
        // SAFETY: each list has the one element that it is said to have.
        self.check("PMIx_Fence", unsafe {
            (self.calls.fence)(&Proc { rank: WILDCARD, ..self.me }, 1, &collect, 1)
        })
    }

    fn get(&mut self, owner: u32, key: &str) -> Result<String> {
        self.fetch(owner, &c_string(key)?)
    }

    fn abort(&mut self, status: u8) {
        if self.is_connected || self.init().is_ok() {
            // SAFETY: the message is a C string, and no list of processes means all of them.
            unsafe { (self.calls.abort)(status.into(), c"MPI_Abort".as_ptr(), null(), 0) };
        }
    }

    fn finalize(&mut self) {
        if std::mem::take(&mut self.is_connected) {
            // SAFETY: the list is empty.
            unsafe { (self.calls.finalize)(null(), 0) };
        }
    }

    fn aborts_after_finalize(&self) -> bool {
        true
    }
}
