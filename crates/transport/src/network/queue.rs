//! Bytes that wait to be sent or parsed. An empty queue has no buffer, so an idle peer costs little.

use std::cell::RefCell;

const SPARE_LIMIT: usize = 4;

thread_local! {
    /// Buffers that no queue is using. The last is likely to be in this core's cache.
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Does nothing in a thread that is exiting.
fn with_spares(action: impl FnOnce(&mut Vec<Vec<u8>>)) {
    _ = SPARES.try_with(|spares| action(&mut spares.borrow_mut()));
}

#[derive(Default)]
pub struct Queue {
    buffer: Vec<u8>,
    head: usize,
    tail: usize,
}

impl std::ops::Deref for Queue {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.buffer[self.head..self.tail]
    }
}

impl std::ops::DerefMut for Queue {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.head..self.tail]
    }
}

impl Queue {
    /// Room past the end, which [`Self::extend`] then adds to the queue.
    pub fn room(&mut self, len: usize) -> &mut [u8] {
        if self.buffer.is_empty() {
            with_spares(|spares| self.buffer = spares.pop().unwrap_or_default());
        }
        if self.tail + len > self.buffer.len() {
            self.buffer.copy_within(self.head..self.tail, 0);
            (self.head, self.tail) = (0, self.len());
            // As much stays free as is held, so that moving bytes to the front costs no more than adding them.
            self.buffer.resize(self.buffer.len().max(2 * self.tail + len), 0);
        }
        &mut self.buffer[self.tail..self.tail + len]
    }

    pub fn extend(&mut self, len: usize) {
        self.tail += len;
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.extend(bytes.len());
    }

    pub fn consume(&mut self, len: usize) {
        self.head += len;
        if self.is_empty() {
            let buffer = Some(std::mem::take(self).buffer).filter(|buffer| !buffer.is_empty());
            with_spares(|spares| spares.extend(buffer.filter(|_| spares.len() < SPARE_LIMIT)));
        }
    }
}
