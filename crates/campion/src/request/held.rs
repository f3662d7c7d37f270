//! Keeping a value whose memory the engine may be using.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::panic::resume_unwind;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};

use crate::{RecvBuf, Result, SendBuf};

/// Where a task leaves its result, or its panic.
pub type Mailbox<T> = Arc<Mutex<Option<std::thread::Result<Result<T>>>>>;

/// Moving this asserts nothing about the memory that the value points to, as moving a `Box` or a `&mut` would.
pub enum Held<T> {
    Inline(Inline<T>),
    Boxed(Boxed<T>),
    /// The function makes the value valid before it is moved.
    Mended(Boxed<T>, fn(&mut T)),
    Promised(Mailbox<T>),
}

/// How a value is to be held.
pub enum Keep<T> {
    /// Its bytes stay where they are when it is moved.
    Indirect,
    Boxed,
    Mended(fn(&mut T)),
}

impl<T> Keep<T> {
    /// For a value that has a `B` to be read.
    #[inline(always)]
    pub fn reading<B: SendBuf>() -> Self {
        if B::INDIRECT { Self::Indirect } else { Self::Boxed }
    }

    /// For a value that has a `B` to be filled.
    #[inline(always)]
    pub fn filling<B: RecvBuf>(mend: fn(&mut T)) -> Self {
        if B::HAS_BOOLS { Self::Mended(mend) } else { Self::reading::<B>() }
    }
}

impl<B: RecvBuf> Keep<B> {
    #[inline(always)]
    pub fn filled() -> Self {
        Self::filling::<B>(B::mend)
    }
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

impl<T> Boxed<T> {
    #[inline(always)]
    fn into_value(self) -> T {
        // SAFETY: it was leaked from a box, and is not dropped again.
        *unsafe { Box::from_raw(ManuallyDrop::new(self).0.as_ptr()) }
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
    /// Takes a value, on the heap unless it is indirect, and lets `start` see it there.
    #[inline(always)]
    pub fn place<R>(value: T, keep: Keep<T>, start: impl FnOnce(&mut T) -> R) -> (Self, R) {
        if let Keep::Indirect = keep {
            let mut inline = Inline(MaybeUninit::new(value));
            // SAFETY: it was just initialised.
            let started = start(unsafe { inline.0.assume_init_mut() });
            (Self::Inline(inline), started)
        } else {
            let mut boxed = Boxed::new(Box::new(value));
            let started = start(&mut boxed);
            (
                if let Keep::Mended(mend) = keep { Self::Mended(boxed, mend) } else { Self::Boxed(boxed) },
                started,
            )
        }
    }

    /// The value, once its operation has ended.
    #[inline(always)]
    pub fn into_value(self) -> Result<T> {
        match self {
            // SAFETY: it is initialised, and is not dropped again.
            Self::Inline(inline) => Ok(unsafe { ManuallyDrop::new(inline).0.assume_init_read() }),
            Self::Boxed(boxed) => Ok(boxed.into_value()),
            Self::Mended(mut boxed, mend) => {
                mend(&mut boxed);
                Ok(boxed.into_value())
            }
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
