//! Buffered sends. The attached buffer sets the budget, but the copies live on the heap, so a
//! budget is never lost to fragmentation.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use datatype::{Buffer, Scratch};

use crate::{Comm, Engine, Mode, RequestId, Result};

/// One attached buffer's sends.
pub struct SendBuffer {
    capacity: usize,
    /// Sends that were never flushed may still be reading their copies.
    state: Mutex<ManuallyDrop<Pending>>,
}

#[derive(Default)]
struct Pending {
    used: usize,
    sends: VecDeque<(RequestId, Scratch)>,
}

impl SendBuffer {
    /// `usize::MAX` is an automatic buffer, which grows as needed.
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// Copies the message and starts to send it.
    pub fn send(&self, comm: &Comm, buffer: &Buffer, dest: u32, tag: u32) -> Result<()> {
        comm.check_destination(dest, tag)?;
        let (engine, len, capacity) = (comm.engine(), buffer.len(), self.capacity);
        engine.progress();
        let Pending { used, sends } = &mut **self.state.lock().unwrap();
        // The oldest sends are forgotten once they are done, and the others only when room is short.
        while sends.front().is_some_and(|(id, _)| engine.take(*id).is_some()) {
            *used -= sends.pop_front().map_or(0, |(_, copy)| copy.buffer().len());
        }
        if len > capacity - *used {
            sends.retain(|(id, _)| engine.take(*id).is_none());
            *used = sends.iter().map(|(_, copy)| copy.buffer().len()).sum();
        }
        if let Some(free) = Some(capacity - *used).filter(|&free| free < len) {
            let room =
                format!("only {free} of the attached buffer's {capacity} are free; attach a larger one");
            return Err(error!(Buffer, "the message has {len} bytes, but {room}").on(comm.id()));
        }
        let copy = Scratch::bytes(len);
        *used += copy.buffer().copy_from(buffer);
        sends.push_back((comm.isend(&copy.buffer(), dest, tag, Mode::Standard)?, copy));
        Ok(())
    }

    /// A request that is done once every message buffered so far has left.
    pub fn flush(&self, engine: &Arc<Engine>) -> RequestId {
        let (sends, owner) = (std::mem::take(&mut **self.state.lock().unwrap()).sends, engine.clone());
        engine.spawn(async move { owner.join_all(Vec::from_iter(sends.iter().map(|send| send.0))).await })
    }
}
