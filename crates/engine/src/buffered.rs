//! Buffered sends. The attached buffer sets the budget, but the copies live on the heap, so a
//! budget is never lost to fragmentation.

use std::collections::VecDeque;
use std::sync::Mutex;

use datatype::Buffer;

use crate::{Class, Comm, Engine, Error, Mode, RequestId, Result};

/// One attached buffer's sends.
pub struct SendBuffer {
    capacity: usize,
    state: Mutex<Pending>,
}

#[derive(Default)]
struct Pending {
    used: usize,
    sends: VecDeque<(RequestId, Vec<u8>)>,
}

impl Pending {
    /// Forgets the sends that are done: all of them, or only the oldest.
    fn reap(&mut self, engine: &Engine, thoroughly: bool) {
        while self.sends.front().is_some_and(|(id, _)| engine.take(*id).is_some()) {
            self.used -= self.sends.pop_front().map_or(0, |(_, bytes)| bytes.len());
        }
        if thoroughly {
            self.sends.retain(|(id, _)| engine.take(*id).is_none());
            self.used = self.sends.iter().map(|(_, bytes)| bytes.len()).sum();
        }
    }
}

impl SendBuffer {
    /// `usize::MAX` is an automatic buffer, which grows as needed.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// Copies the message and starts to send it.
    pub fn send(&self, comm: &Comm, buffer: &Buffer, dest: u32, tag: u32) -> Result<()> {
        comm.check_destination(dest, tag)?;
        let (engine, len) = (comm.engine(), buffer.len());
        engine.progress();
        let mut pending = self.state.lock().unwrap();
        let tight = len > self.capacity - pending.used;
        pending.reap(engine, tight);
        let free = self.capacity - pending.used;
        if len > free {
            let text = format!(
                "the message has {len} bytes, but only {free} of the attached buffer's {} are free; attach a larger one",
                self.capacity
            );
            return Err(Error::new(Class::Buffer, text).on(comm.id()));
        }
        let mut bytes = buffer.to_vec();
        // SAFETY: the bytes are kept, unmoved, until the request is done.
        let id = comm.isend(&unsafe { Buffer::bytes(bytes.as_mut_ptr(), len) }, dest, tag, Mode::Standard)?;
        pending.used += len;
        pending.sends.push_back((id, bytes));
        Ok(())
    }

    /// A request that is done once every message buffered so far has left.
    pub fn flush(&self, engine: &std::sync::Arc<Engine>) -> RequestId {
        let (sends, owner) = (std::mem::take(&mut *self.state.lock().unwrap()).sends, engine.clone());
        let (ids, copies): (Vec<_>, Vec<_>) = sends.into_iter().unzip();
        engine.spawn(async move {
            let outcome = owner.join_all(ids).await;
            drop(copies);
            outcome
        })
    }
}

impl Drop for SendBuffer {
    /// Sends that were never flushed may still be reading their copies.
    fn drop(&mut self) {
        self.state
            .get_mut()
            .into_iter()
            .for_each(|pending| pending.sends.drain(..).for_each(std::mem::forget));
    }
}
