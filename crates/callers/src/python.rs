//! The Python frames of this thread, through public functions that CPython has had since 3.9. No layout is assumed.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::Duration;

use smallvec::SmallVec;

use crate::frame::{Frame, Owner};

const DEEPEST: usize = 16;
/// A thread that runs Python code hands the GIL over within 5 ms.
const PATIENCE: Duration = Duration::from_millis(200);
/// Files in such folders are libraries'.
const INSTALLED: [&str; 4] = ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];

/// The address of something of the interpreter's.
type Pointer = usize;

/// A code object, which is never freed, and a line of it.
pub type Line = (Pointer, u32);
pub type Lines = SmallVec<[Line; DEEPEST]>;

macro_rules! api {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api { $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)* }

        static API: LazyLock<Option<Api>> = LazyLock::new(|| Some(Api {
            // SAFETY: the function has this type.
            $($name: unsafe {
                let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).ok()?;
                std::mem::transmute::<NonNull<c_void>, unsafe extern "C" fn($($argument),*) $(-> $result)?>(
                    function(name)?,
                )
            },)*
        }));
    };
}

api! {
    Py_IsInitialized() -> c_int;
    Py_IncRef(Pointer);
    Py_DecRef(Pointer);
    PyErr_Fetch(&mut Pointer, &mut Pointer, &mut Pointer);
    PyErr_Restore(Pointer, Pointer, Pointer);
    PyFrame_GetCode(Pointer) -> Pointer;
    PyFrame_GetLineNumber(Pointer) -> c_int;
    PyGILState_Ensure() -> c_int;
    PyGILState_GetThisThreadState() -> Pointer;
    PyGILState_Release(c_int);
    PyObject_GetAttrString(Pointer, *const c_char) -> Pointer;
    PyThreadState_GetFrame(Pointer) -> Pointer;
    PyThreadState_GetInterpreter(Pointer) -> Pointer;
    PyUnicode_AsUTF8AndSize(Pointer, Option<&mut isize>) -> *const c_char;
    // Only these are outside the stable ABI.
    PyFrame_GetBack(Pointer) -> Pointer;
    PyGILState_Check() -> c_int;
    PyInterpreterState_ThreadHead(Pointer) -> Pointer;
    PyThreadState_Next(Pointer) -> Pointer;
}

type Switch = unsafe extern "C" fn() -> c_int;

/// Disables and enables the collector. Python 3.9 lacks them, and makes no object when its frames are read.
static COLLECTOR: LazyLock<Option<[Switch; 2]>> = LazyLock::new(|| {
    let functions = [function(c"PyGC_Disable")?, function(c"PyGC_Enable")?];
    // SAFETY: they have this type.
    Some(functions.map(|it| unsafe { std::mem::transmute::<NonNull<c_void>, Switch>(it) }))
});

fn function(name: &CStr) -> Option<NonNull<c_void>> {
    // SAFETY: the name is a C string.
    unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        // The program must not be told of a failure here.
        libc::dlerror();
        NonNull::new(found)
    }
}

/// The names of the code objects that have been seen, and their files. They can be read without the GIL.
static CODE: Mutex<BTreeMap<Pointer, (String, String)>> = Mutex::new(BTreeMap::new());

/// An address in the interpreter's own code.
pub fn interpreter() -> Option<usize> {
    API.as_ref().map(|api| api.Py_IsInitialized as usize)
}

/// From the innermost. It may take the GIL, which mpi4py lets go of before most calls.
#[inline]
pub fn lines() -> Lines {
    API.as_ref().and_then(Api::lines).unwrap_or_default()
}

/// For the copy of a process that has crashed. It hangs if another thread had the GIL.
pub fn lines_of_only_thread() -> Lines {
    // SAFETY: the state is this thread's own.
    let read = |api: &Api| api.own_thread().map(|it| unsafe { api.with_gil(|| api.read(it)) });
    API.as_ref().and_then(read).unwrap_or_default()
}

pub fn frame(&(code, line): &Line) -> Frame {
    let (function, path) = CODE.lock().unwrap().get(&code).cloned().unwrap_or_default();
    let is_installed = path.starts_with("<frozen") || INSTALLED.iter().any(|it| path.contains(it));
    let owner = if is_installed { Owner::Library } else { Owner::Program };
    Frame { function, source: Some((path.clone(), line)), module: path, owner }
}

impl Api {
    /// This thread's state, if the interpreter runs and knows it.
    fn own_thread(&self) -> Option<Pointer> {
        // SAFETY: neither needs the GIL.
        unsafe { ((self.Py_IsInitialized)() != 0).then(|| (self.PyGILState_GetThisThreadState)()) }
            .filter(|&it| it != 0)
    }

    fn lines(&'static self) -> Option<Lines> {
        let thread = self.own_thread()?;
        // SAFETY: none of these needs the GIL, and the state is this thread's own.
        unsafe {
            let first = (self.PyInterpreterState_ThreadHead)((self.PyThreadState_GetInterpreter)(thread));
            if (first == thread && (self.PyThreadState_Next)(thread) == 0) || (self.PyGILState_Check)() != 0 {
                return Some(self.with_gil(|| self.read(thread)));
            }
            self.read_aside(thread)
        }
    }

    /// Another thread may hold the GIL in an MPI call that depends on this one. So a third waits for it, and
    /// this one does only for a while.
    ///
    /// # Safety
    /// `thread` is the state of the calling thread.
    unsafe fn read_aside(&'static self, thread: Pointer) -> Option<Lines> {
        static IS_STUCK: AtomicBool = AtomicBool::new(false);
        (!IS_STUCK.load(Ordering::Relaxed)).then_some(())?;
        let (is_wanted, (answer, answers)) = (Arc::new(Mutex::new(true)), mpsc::channel());
        let shared = is_wanted.clone();
        let reader = move || {
            let read = || {
                let is_wanted = shared.lock().unwrap();
                IS_STUCK.store(false, Ordering::Relaxed);
                // SAFETY: the asker does not return while its lock is held.
                is_wanted.then(|| _ = answer.send(unsafe { self.read(thread) }))
            };
            // SAFETY: the asker has seen that the interpreter runs.
            unsafe { self.with_gil(read) };
        };
        os::thread::spawn_deaf("campion-python", reader).ok()?;
        answers.recv_timeout(PATIENCE).ok().or_else(|| {
            let mut is_wanted = is_wanted.lock().unwrap();
            *is_wanted = false;
            answers.try_recv().inspect_err(|_| IS_STUCK.store(true, Ordering::Relaxed)).ok()
        })
    }

    /// No finalizer runs meanwhile, since it might call MPI, and an exception that is on its way is kept.
    ///
    /// # Safety
    /// The interpreter runs.
    unsafe fn with_gil<T>(&self, action: impl FnOnce() -> T) -> T {
        let (mut kind, mut value, mut traceback) = (0, 0, 0);
        // SAFETY: all but the first call are made with the GIL.
        unsafe {
            let gil = (self.PyGILState_Ensure)();
            let paused = COLLECTOR.filter(|[disable, _]| disable() != 0);
            (self.PyErr_Fetch)(&mut kind, &mut value, &mut traceback);
            let result = action();
            (self.PyErr_Restore)(kind, value, traceback);
            paused.inspect(|[_, enable]| _ = enable());
            (self.PyGILState_Release)(gil);
            result
        }
    }

    /// # Safety
    /// The GIL is held, and `thread` is the state of a thread that stays in its call.
    unsafe fn read(&self, thread: Pointer) -> Lines {
        let mut lines = Lines::new();
        // SAFETY: each frame and code object is a new reference, which is given back after its last use.
        unsafe {
            let mut frame = (self.PyThreadState_GetFrame)(thread);
            while frame != 0 {
                let code = (self.PyFrame_GetCode)(frame);
                CODE.lock().unwrap().entry(code).or_insert_with(|| {
                    (self.Py_IncRef)(code);
                    (self.text(code, c"co_name"), self.text(code, c"co_filename"))
                });
                lines.push((code, (self.PyFrame_GetLineNumber)(frame).max(0) as u32));
                let caller = if lines.len() < DEEPEST { (self.PyFrame_GetBack)(frame) } else { 0 };
                (self.Py_DecRef)(code);
                (self.Py_DecRef)(std::mem::replace(&mut frame, caller));
            }
        }
        lines
    }

    /// # Safety
    /// The GIL is held, and `object` is alive.
    unsafe fn text(&self, object: Pointer, attribute: &CStr) -> String {
        // SAFETY: the bytes last as long as the string.
        unsafe {
            let string = (self.PyObject_GetAttrString)(object, attribute.as_ptr());
            let bytes = (string != 0).then(|| (self.PyUnicode_AsUTF8AndSize)(string, None));
            let text = bytes.filter(|it| !it.is_null()).map(|it| CStr::from_ptr(it).to_string_lossy().into());
            (self.Py_DecRef)(string);
            text.unwrap_or_default()
        }
    }
}
