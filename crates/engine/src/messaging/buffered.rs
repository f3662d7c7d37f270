//! Buffered sends. The attached buffer sets the budget, but the copies live on the heap, so a
//! budget is never lost to fragmentation.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use datatype::{Buffer, Datatype, Primitive, Scratch};

use crate::request::flag;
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
        if engine.is_checking() {
            let pending = send_checked(comm, buffer, dest, tag);
            *used += pending.as_ref().map_or(0, |_| len);
            sends.extend(pending);
            return Ok(());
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

/// The copy has a datatype, so check mode has it wait for its receive, or hear that there is none. One that would
/// otherwise have left at once takes no room meanwhile, and is not given back.
#[cold]
fn send_checked(comm: &Comm, buffer: &Buffer, dest: u32, tag: u32) -> Option<(RequestId, Scratch)> {
    let primitive = buffer.datatype().and_then(Datatype::primitive).unwrap_or(Primitive::Byte);
    let copy = Scratch::new(buffer.len() / primitive.size(), &primitive.into());
    copy.buffer().copy_from(buffer);
    let (_call, sending) = (comm.traced("MPI_Bsend"), comm.sending(0, dest, tag, flag::COPIED));
    let id = comm.lane().start_send(sending, &copy.elements().typed_buffer(), None);
    let is_eager = comm.lane().lock().peers.entry(sending.peer).ways.is_eager(buffer.len());
    if !is_eager {
        return Some((id, copy));
    }
    comm.engine().detach_with(id, copy);
    None
}
