//! gfortran's run-time library, if the program has loaded it.

use std::ffi::{CStr, CString, c_int, c_void};
use std::mem::transmute;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::mpsc;
use std::time::Duration;

/// A unit stays locked during a statement on it, which may be the very one that has led here.
const PATIENCE: Duration = Duration::from_secs(3);

/// The arguments of an `INQUIRE` statement, as `libgfortran.so.5` takes them.
#[repr(C)]
struct Inquiry {
    given: u32,
    before: [u32; 15],
    number: *mut i32,
    between: [usize; 4],
    file: *const u8,
    file_len: usize,
    after: [usize; 64],
}

const NUMBER_AND_FILE: u32 = 1 << 9 | 1 << 14;

struct Runtime {
    inquire: unsafe extern "C" fn(&mut Inquiry),
    flush: unsafe extern "C" fn(unit: Option<&i32>),
}

impl Runtime {
    fn of(library: &CStr) -> Option<Self> {
        // SAFETY: the library is loaded already, and its functions have these types.
        unsafe {
            let handle = NonNull::new(libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD))?;
            let find = |name: &CStr| libc::dlsym(handle.as_ptr(), name.as_ptr());
            Some(Self {
                inquire: transmute::<*mut c_void, Option<_>>(find(c"_gfortran_st_inquire"))?,
                flush: transmute::<*mut c_void, Option<_>>(find(c"_gfortran_flush_i4"))?,
            })
        }
    }

    fn unit_of(&self, path: &Path) -> Option<i32> {
        let (path, mut unit) = (path.as_os_str().as_encoded_bytes(), -1);
        let mut inquiry = Inquiry {
            given: NUMBER_AND_FILE,
            before: [0; _],
            number: &raw mut unit,
            between: [0; _],
            file: path.as_ptr(),
            file_len: path.len(),
            after: [0; _],
        };
        // SAFETY: the two arguments that are given outlive the call.
        unsafe { (self.inquire)(&mut inquiry) };
        (unit != -1).then_some(unit)
    }

    /// Flushing all units leaves out those from `NEWUNIT=`, so the open files are asked after first.
    fn flush_units(&self) {
        let open = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let files =
            open.filter(|it| !matches!(it.file_name().to_str(), Some("0" | "1" | "2"))).map(|it| it.path());
        for unit in files.filter(|path| path.is_file()).filter_map(|path| self.unit_of(&path)) {
            // SAFETY: the unit is open.
            unsafe { (self.flush)(Some(&unit)) };
        }
        // SAFETY: no unit means all units.
        unsafe { (self.flush)(None) };
    }
}

/// It may have been loaded privately, and Python's wheels bring copies of it under other names.
fn libraries() -> Vec<CString> {
    unsafe extern "C" fn note(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object with a name, and the vector below.
        let (path, found) =
            unsafe { (CStr::from_ptr((*object).dlpi_name), &mut *found.cast::<Vec<CString>>()) };
        if path.to_string_lossy().contains("/libgfortran") {
            found.push(path.into());
        }
        0
    }
    let mut found = Vec::new();
    // SAFETY: the callback takes this vector.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut found).cast()) };
    found
}

/// Writes out what Fortran's units have buffered, for a process that is about to end without its exit handlers.
pub fn flush_units() {
    for runtime in libraries().iter().filter_map(|library| Runtime::of(library)) {
        let (done, waited) = mpsc::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            runtime.flush_units();
            done.send(())
        });
        let _ = waited.recv_timeout(PATIENCE);
    }
}
