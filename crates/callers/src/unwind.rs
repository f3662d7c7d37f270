//! Walks this thread's stack with the system's unwinder. It allocates nothing.

use std::ffi::{c_int, c_void};

/// Frames beyond so many are left out.
pub const DEEPEST: usize = 96;

unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, is_interrupted: &mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

#[derive(Clone, Copy)]
pub struct Call {
    /// Where the function goes on.
    pub resumes_at: usize,
    /// Its stack pointer.
    pub stack: usize,
    /// It has been stopped by a signal, and not by a call.
    pub is_interrupted: bool,
}

impl Call {
    /// An address within the instruction that the function is at.
    pub fn address(self) -> usize {
        self.resumes_at - usize::from(!self.is_interrupted)
    }
}

/// Gives each frame to `visit`, from the innermost.
pub fn walk(mut visit: impl FnMut(Call)) {
    type Visit<'a> = &'a mut dyn FnMut(Call) -> bool;
    extern "C" fn step(context: *mut c_void, data: *mut c_void) -> c_int {
        let mut flag = 0;
        // SAFETY: the unwinder passes its context, and the closure below.
        let (resumes_at, stack, visit) = unsafe {
            (_Unwind_GetIPInfo(context, &mut flag), _Unwind_GetCFA(context), &mut *data.cast::<Visit<'_>>())
        };
        c_int::from(resumes_at == 0 || !visit(Call { resumes_at, stack, is_interrupted: flag != 0 }))
    }
    let mut depth = 0;
    let mut counted: Visit<'_> = &mut |call| {
        visit(call);
        depth += 1;
        depth < DEEPEST
    };
    // SAFETY: the callback takes this closure.
    unsafe { _Unwind_Backtrace(step, (&raw mut counted).cast()) };
}
