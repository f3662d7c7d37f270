//! Keeping a value whose memory the engine may be using.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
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

/// Whoever lends its memory to the engine keeps it from being dereferenced meanwhile.
pub struct Boxed<T: ?Sized>(NonNull<T>);

// SAFETY: it owns its value, as a `Box` does.
unsafe impl<T: Send + ?Sized> Send for Boxed<T> {}
// SAFETY: as above.
unsafe impl<T: Sync + ?Sized> Sync for Boxed<T> {}

impl<T: ?Sized> Boxed<T> {
    #[inline]
    pub fn new(value: Box<T>) -> Self {
        Self(NonNull::from(Box::leak(value)))
    }

    pub fn as_ptr(&self) -> *mut T {
        self.0.as_ptr()
    }
}

impl<T: ?Sized> Deref for Boxed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: it owns the value, which is not lent out.
        unsafe { self.0.as_ref() }
    }
}

impl<T: ?Sized> DerefMut for Boxed<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { self.0.as_mut() }
    }
}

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
            let mut boxed = Boxed::new(Box::new(value));
            let started = start(&mut boxed);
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

impl<T: ?Sized> Drop for Boxed<T> {
    fn drop(&mut self) {
        // SAFETY: it was leaked from a box.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}
