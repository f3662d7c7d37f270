//! What a receive does with the bytes that it is handed.

use std::ptr::NonNull;

use coll::Sink;

use super::*;

#[derive(Clone, Copy)]
pub enum Intake {
    /// Stores them past the caches.
    Streaming,
    /// Stores only those that the sink does not take.
    Through(LentSink),
}

type Borrowed<'a> = NonNull<dyn FnMut(usize, &[u8]) -> bool + Send + 'a>;

#[derive(Clone, Copy)]
pub struct LentSink(Borrowed<'static>);

// SAFETY: the sink is `Send`, and is called only under its lane's lock.
unsafe impl Send for LentSink {}

impl Intake {
    /// # Safety
    /// The sink stays in place, and nothing else uses it, until the receive is done.
    pub unsafe fn through(sink: Sink<'_>) -> Self {
        // SAFETY: only the lifetime changes.
        let lent = unsafe { std::mem::transmute::<Borrowed<'_>, Borrowed<'static>>(NonNull::from(sink)) };
        Self::Through(LentSink(lent))
    }

    #[inline]
    pub fn feed(self, buffer: &Buffer, offset: usize, bytes: &[u8]) {
        match self {
            Self::Streaming => buffer.unpack_streaming(offset, bytes),
            // SAFETY: as promised to `through`.
            Self::Through(sink) if unsafe { &mut *sink.0.as_ptr() }(offset, bytes) => {}
            _ => buffer.unpack(offset, bytes),
        }
    }
}
