//! Each simulated rank, and each of its threads, has a stack of its own, so that it can block while all share one thread.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, Yielder};

thread_local!(static RUNNING: Cell<*const Yielder<(), ()>> = const { Cell::new(std::ptr::null()) });

/// One that is dropped before its end, as when another has panicked, is leaked: peers may still use its buffers.
pub struct Strand<T, S: Stack + 'static = DefaultStack>(Option<ManuallyDrop<Coroutine<(), (), T, S>>>);

impl<T: 'static> Strand<T> {
    pub fn new(body: impl FnOnce() -> T + 'static) -> Self {
        Self::on(DefaultStack::default(), body)
    }
}

impl<T: 'static, S: Stack> Strand<T, S> {
    pub fn on(stack: S, body: impl FnOnce() -> T + 'static) -> Self {
        Self(Some(ManuallyDrop::new(Coroutine::with_stack(stack, |yielder: &Yielder<(), ()>, ()| {
            RUNNING.set(yielder);
            body()
        }))))
    }

    pub fn has_ended(&self) -> bool {
        self.0.is_none()
    }

    /// Runs until the next [`pass`], or gives the body's value.
    pub fn turn(&mut self) -> Option<T> {
        let (outer, step) = (RUNNING.get(), self.0.as_mut()?.resume(()));
        RUNNING.set(outer);
        step.as_return().inspect(|_| drop(self.0.take().map(ManuallyDrop::into_inner)))
    }
}

/// Ends the turn of the rank or thread that runs.
pub fn pass() {
    // SAFETY: the pointer is set only while its coroutine runs, on whose stack the yielder lies.
    if let Some(yielder) = unsafe { RUNNING.get().as_ref() } {
        yielder.suspend(());
        RUNNING.set(yielder);
    }
}
