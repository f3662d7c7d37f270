//! Handles, and the tables that turn them into objects.

mod kind;
mod slots;

use crate::abi::{Handle, Kind};
use crate::errors::fail;
use crate::{Result, abi};
use slots::Slots;
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::Arc;

/// What a kind of handle stands for.
pub trait Object: Sized + Send + Sync + 'static {
    const KIND: Kind;

    fn table() -> &'static Table<Self>;

    /// Makes a predefined object, such as `"MPI_INT"`, when it is first used.
    fn predefined(_name: &'static str) -> Option<Self> {
        None
    }
}

/// The live objects of one kind.
pub struct Table<T>(Slots, PhantomData<Arc<T>>);

impl<T: Object> Table<T> {
    #[allow(clippy::new_without_default, reason = "a table is always a static")]
    pub const fn new() -> Self {
        Self(Slots::new(), PhantomData)
    }

    /// Every object that the user has made and not freed.
    pub fn all(&self) -> Vec<Ref<T>> {
        self.0.handles().into_iter().filter_map(Ref::existing).collect()
    }

    /// Undoes one hold on `handle`, even a predefined one, and gives the object if that was the last.
    pub fn release(&self, handle: Handle) -> Option<Arc<T>> {
        // SAFETY: the slot owned this count of the `Arc`, and has just given it up.
        self.0.release(handle).map(|object| unsafe { Arc::from_raw(object.cast()) })
    }
}

/// An object, borrowed for the length of one call: the standard forbids freeing it meanwhile.
/// To keep it for longer, use [`Self::share`] or [`Self::hold`].
pub struct Ref<T> {
    object: NonNull<T>,
    handle: Handle,
}

impl<T: Object> Ref<T> {
    /// Looks up the argument called `name`.
    #[inline]
    pub fn find(handle: Handle, name: &str) -> Result<Self> {
        match Self::existing(handle) {
            Some(found) => Ok(found),
            None => Self::find_predefined(handle, name).map(|object| Self { object, handle }),
        }
    }

    /// Looks up a handle without making a predefined object.
    #[inline(always)]
    pub fn existing(handle: Handle) -> Option<Self> {
        let object = T::table().0.get(handle)?;
        // SAFETY: a live slot holds a pointer from `Arc::into_raw`.
        Some(Self { object: unsafe { NonNull::new_unchecked(object.cast::<T>().cast_mut()) }, handle })
    }

    /// Its result fits two registers, which keeps the usual path off the stack too.
    #[cold]
    #[inline(never)]
    fn find_predefined(handle: Handle, name: &str) -> Result<NonNull<T>> {
        let known = abi::predefined_name(T::KIND, handle).filter(|_| handle != T::KIND.null());
        let object = known.and_then(T::predefined).ok_or_else(|| T::KIND.refuse(handle, name))?;
        Ok(Self::define(handle, object).object)
    }

    /// Puts `object` under a predefined handle, unless another thread was first.
    pub fn define(handle: Handle, object: impl Into<Arc<T>>) -> Self {
        let object = Arc::into_raw(object.into());
        if !T::table().0.define(handle, object.cast()) {
            // SAFETY: the table did not take the pointer.
            drop(unsafe { Arc::from_raw(object) });
        }
        Self::existing(handle).expect("it was just defined")
    }

    /// Gives `object` a new handle.
    pub fn new(object: impl Into<Arc<T>>) -> Result<Self> {
        let object = Arc::into_raw(object.into());
        let Some(handle) = T::table().0.insert(T::KIND, object.cast()) else {
            // SAFETY: the table did not take the pointer.
            drop(unsafe { Arc::from_raw(object) });
            fail!(NoMem, "all 16 million handles for a {} are in use; free some", T::KIND.describe().1);
        };
        Ok(Self::existing(handle).expect("it was just inserted"))
    }

    #[inline]
    pub fn handle(self) -> Handle {
        self.handle
    }

    /// Keeps the object alive, whatever becomes of its handle.
    #[inline]
    pub fn share(self) -> Arc<T> {
        // SAFETY: the pointer is from `Arc::into_raw`, and the table holds a count.
        unsafe {
            Arc::increment_strong_count(self.object.as_ptr());
            Arc::from_raw(self.object.as_ptr())
        }
    }

    /// The same handle once more: it stays valid until the user has freed it once more.
    pub fn retain(self) -> Handle {
        if !self.handle.is_predefined() {
            T::table().0.retain(self.handle);
        }
        self.handle
    }

    /// Keeps the object alive and its handle valid, for callbacks that are given the handle.
    pub fn hold(self) -> Held<T> {
        Held { object: self.share(), handle: self.retain() }
    }
}

impl<T> Clone for Ref<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ref<T> {}

impl<T> Deref for Ref<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the table keeps the object until its handle is freed, which is after this call.
        unsafe { self.object.as_ref() }
    }
}

/// An object whose handle stays valid for as long as this lives.
pub struct Held<T: Object> {
    object: Arc<T>,
    handle: Handle,
}

impl<T: Object> Held<T> {
    pub fn get(&self) -> Ref<T> {
        let object = NonNull::new(Arc::as_ptr(&self.object).cast_mut()).expect("an Arc is not null");
        Ref { object, handle: self.handle }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }
}

impl<T: Object> Clone for Held<T> {
    fn clone(&self) -> Self {
        self.get().hold()
    }
}

impl<T: Object> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T: Object> Drop for Held<T> {
    fn drop(&mut self) {
        if !self.handle.is_predefined() {
            T::table().release(self.handle);
        }
    }
}
