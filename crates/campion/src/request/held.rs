//! Keeping a value whose memory the engine may be using.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::resume_unwind;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use crate::Result;

/// Where a task leaves its result, or its panic.
pub type Mailbox<T> = Arc<Mutex<Option<std::thread::Result<Result<T>>>>>;

/// Moving this asserts nothing about the memory that the value points to, as moving a `Box` or a `&mut` would.
pub enum Held<T> {
    Inline(Inline<T>),
    Boxed(Boxed<T>),
    Promised(Mailbox<T>),
}

pub struct Inline<T>(MaybeUninit<T>);

pub struct Boxed<T>(NonNull<T>);

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send> Send for Boxed<T> {}
// SAFETY: a shared reference gives no access to the value.
unsafe impl<T> Sync for Boxed<T> {}

impl<T> Held<T> {
    /// Takes a value, on the heap unless it is `indirect`, and lets `start` see it there.
    #[inline(always)]
    pub fn place<R>(value: T, indirect: bool, start: impl FnOnce(&mut T) -> R) -> (Self, R) {
        if indirect {
            let mut inline = Inline(MaybeUninit::new(value));
            // SAFETY: it was just initialised.
            let started = start(unsafe { inline.0.assume_init_mut() });
            (Self::Inline(inline), started)
        } else {
            let mut boxed = Boxed(NonNull::from(Box::leak(Box::new(value))));
            // SAFETY: nothing else points to it yet.
            let started = start(unsafe { boxed.0.as_mut() });
            (Self::Boxed(boxed), started)
        }
    }

    /// The value, once its operation has ended.
    #[inline(always)]
    pub fn into_value(self) -> Result<T> {
        match self {
            // SAFETY: it is initialised, and is not dropped again.
            Self::Inline(inline) => Ok(unsafe { ManuallyDrop::new(inline).0.assume_init_read() }),
            // SAFETY: it was leaked from a box, and is not dropped again.
            Self::Boxed(boxed) => Ok(*unsafe { Box::from_raw(ManuallyDrop::new(boxed).0.as_ptr()) }),
            Self::Promised(mailbox) => collect(mailbox),
        }
    }
}

#[inline(never)]
fn collect<T>(mailbox: Mailbox<T>) -> Result<T> {
    let result = mailbox.lock().unwrap().take().expect("a task leaves its result before it is done");
    result.unwrap_or_else(|panic| resume_unwind(panic))
}

impl<T> Drop for Inline<T> {
    fn drop(&mut self) {
        // SAFETY: it is initialised for as long as it lives.
        unsafe { self.0.assume_init_drop() }
    }
}

impl<T> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
