//! A one-word pointer that is either static or counted.

use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

/// Set in the address when it came from an `Arc`.
const COUNTED: usize = 1;

/// Predefined types are static, so that copying them touches no reference count.
pub(crate) struct Shared<T>(NonNull<T>, PhantomData<Arc<T>>);

// SAFETY: it is a `&'static T` or an `Arc<T>`, which are `Send` and `Sync` under these bounds.
unsafe impl<T: Send + Sync> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub const fn fixed(value: &'static T) -> Self {
        const { assert!(align_of::<T>() > COUNTED) };
        // SAFETY: a reference is not null.
        Self(unsafe { NonNull::new_unchecked(std::ptr::from_ref(value).cast_mut()) }, PhantomData)
    }

    pub fn new(value: T) -> Self {
        const { assert!(align_of::<T>() > COUNTED) };
        let tagged = Arc::into_raw(Arc::new(value)).cast_mut().map_addr(|address| address | COUNTED);
        // SAFETY: the tag bit is set.
        Self(unsafe { NonNull::new_unchecked(tagged) }, PhantomData)
    }

    #[inline]
    pub fn is_counted(&self) -> bool {
        self.0.addr().get() & COUNTED != 0
    }

    #[inline]
    pub fn as_ptr(&self) -> *const T {
        self.0.as_ptr().map_addr(|address| address & !COUNTED)
    }

    #[inline(never)]
    fn release(&mut self) {
        // SAFETY: called once, from `drop`, for the count that this value owns.
        unsafe { Arc::decrement_strong_count(self.as_ptr()) }
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the target is static, or kept alive by this value's count.
        unsafe { &*self.as_ptr() }
    }
}

impl<T> Clone for Shared<T> {
    #[inline]
    fn clone(&self) -> Self {
        if self.is_counted() {
            // SAFETY: the pointer came from `Arc::into_raw`, and `self` keeps it alive.
            unsafe { Arc::increment_strong_count(self.as_ptr()) }
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for Shared<T> {
    #[inline]
    fn drop(&mut self) {
        if self.is_counted() {
            self.release();
        }
    }
}

/// Identity, not likeness.
impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}
