//! How frames join the queue of records for a peer.

use super::queue::Queue;
use super::record::{self, FRAME, HEADER};

/// Frames are refused while this many bytes wait for one peer.
const QUEUE_LIMIT: usize = 256 * 1024;
/// The frames to a peer between two polls that go at once, so that a program that sends and then computes loses
/// nothing. Only a burst is gathered.
const AT_ONCE: u32 = 2;
/// Past this, one more system call costs little beside the copying.
const BATCH_LIMIT: usize = 16 * 1024;

#[derive(Default)]
pub struct Frames {
    /// The length of the frame just reserved.
    reserved: usize,
    /// A count of the polls, and the frames that may be batched since that one.
    burst: (u64, u32),
}

impl Frames {
    pub fn reserve<'a>(&mut self, queue: &'a mut Queue, len: usize) -> Option<&'a mut [u8]> {
        (queue.len() < QUEUE_LIMIT).then(|| self.reserved = len)?;
        let (header, frame) = queue.room(HEADER + len).split_at_mut(HEADER);
        header.copy_from_slice(&record::header(FRAME, len));
        Some(frame)
    }

    /// Gives the frame's length.
    pub fn commit(&self, queue: &mut Queue) -> u64 {
        queue.extend(HEADER + self.reserved);
        self.reserved as u64
    }

    /// Whether the latest frame may wait for others.
    pub fn is_in_burst(&mut self, queue: &Queue, polls: u64) -> bool {
        self.burst = (polls, if self.burst.0 == polls { self.burst.1.saturating_add(1) } else { 1 });
        self.burst.1 > AT_ONCE && queue.len() < BATCH_LIMIT
    }
}
