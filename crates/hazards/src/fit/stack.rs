//! Finds the frame or the file that an address lies in, and through it the variable.

use std::ops::Range;

use callers::{Call, locate, walk};

use super::variables::{self, Variable};

/// The calling thread's stack.
fn bounds() -> Range<usize> {
    fn ask() -> Option<Range<usize>> {
        let (mut attributes, mut low, mut len) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once they are filled in.
        unsafe {
            (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then_some(())?;
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut len);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        Some(low.addr()..low.addr() + len)
    }
    thread_local!(static BOUNDS: Range<usize> = ask().unwrap_or_default());
    BOUNDS.with(Range::clone)
}

fn calls() -> Vec<Call> {
    let mut calls = Vec::new();
    walk(|call| calls.push(call));
    calls
}

/// The call that a frame is in, and the frame's bytes.
fn frame_at(calls: &[Call], address: usize) -> Option<(Call, Range<usize>)> {
    let mut frames = calls.windows(2).map(|pair| (pair[0], pair[0].stack..pair[1].stack));
    frames.find(|(_, bytes)| bytes.contains(&address))
}

/// Which of this thread's frames has an address.
#[derive(PartialEq)]
pub enum Holder {
    /// By its top, and by the file of its code, since an MPI call's frame takes the place of one that has returned.
    Frame(usize, String),
    /// The address lies below them all.
    Nobody,
}

pub fn holder_of(address: usize) -> Option<Holder> {
    let calls = bounds().contains(&address).then(calls)?;
    // A coroutine has a stack of its own.
    if address < calls.first().map(|call| call.stack).filter(|it| bounds().contains(it))? {
        return Some(Holder::Nobody);
    }
    let (call, bytes) = frame_at(&calls, address)?;
    Some(Holder::Frame(bytes.end, locate(call.address())?.path))
}

/// The variables that may have `address`.
pub fn variables_at(address: usize) -> Vec<Variable> {
    if bounds().contains(&address) {
        let frame = frame_at(&calls(), address);
        let search =
            |(call, bytes): (Call, _)| Some(variables::in_frame(&locate(call.address())?, &bytes, address));
        return frame.and_then(search).unwrap_or_default();
    }
    let Some(location) = locate(address) else { return Vec::new() };
    let callers = calls().into_iter().filter_map(|call| locate(call.address()));
    variables::in_file(&location, callers.filter(|it| it.path == location.path).map(|it| it.offset), address)
}
