//! The table of processes and the events by which parallel debuggers attach. The names are in `bin/mpir.c`.

use std::collections::HashSet;
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::null;

const SPAWNED: c_int = 1;
const ABORTING: c_int = 2;

#[repr(C)]
#[derive(Debug)]
pub struct Mpir {
    is_debugged: extern "C" fn() -> c_int,
    publish: extern "C" fn(*const Description, c_int),
    raise_event: extern "C" fn(c_int, *const c_char),
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Description {
    host: *const c_char,
    executable: *const c_char,
    pid: c_int,
}

/// By rank. A tool sees it once it is whole.
pub struct ProcessTable {
    mpir: &'static Mpir,
    ranks: Box<[Description]>,
    unknown: usize,
    /// Tools read a string that is shared only once.
    strings: HashSet<CString>,
}

impl ProcessTable {
    pub fn new(mpir: &'static Mpir, size: usize) -> Self {
        let ranks = vec![Description { host: null(), executable: null(), pid: 0 }; size].into();
        Self { mpir, ranks, unknown: size, strings: HashSet::new() }
    }

    fn share(&mut self, text: &[u8]) -> *const c_char {
        let text = CString::new(text).unwrap_or_default();
        self.strings.insert(text.clone());
        self.strings.get(&text).map_or(null(), |it| CStr::as_ptr(it))
    }

    pub fn set(&mut self, host: &str, executable: &[u8], pids: &[(u32, i32)]) {
        let (host, executable) = (self.share(host.as_bytes()), self.share(executable));
        for &(rank, pid) in pids {
            let earlier =
                std::mem::replace(&mut self.ranks[rank as usize], Description { host, executable, pid });
            self.unknown -= usize::from(earlier.pid == 0);
        }
        if self.unknown == 0 {
            (self.mpir.publish)(self.ranks.as_ptr(), self.ranks.len() as c_int);
        }
    }

    pub fn is_debugged(&self) -> bool {
        (self.mpir.is_debugged)() != 0
    }

    /// Returns once the tool lets this process go on.
    pub fn announce_start(&self) {
        (self.mpir.raise_event)(SPAWNED, null());
    }

    pub fn announce_abort(&mut self, cause: &str) {
        if self.is_debugged() {
            (self.mpir.raise_event)(ABORTING, self.share(cause.as_bytes()));
        }
    }
}

impl Drop for ProcessTable {
    fn drop(&mut self) {
        (self.mpir.publish)(null(), 0);
    }
}
