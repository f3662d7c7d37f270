//! Bytes that wait to be sent to one peer.

/// A queue keeps a buffer of this size while it is empty. Larger ones are shared among peers.
const KEPT: usize = 2048;
const SPARE_LIMIT: usize = 8;

/// Large buffers that no queue is using.
#[derive(Default)]
pub struct Spares(Vec<Vec<u8>>);

#[derive(Default)]
pub struct Queue {
    buffer: Vec<u8>,
    head: usize,
    tail: usize,
}

impl Queue {
    #[inline]
    pub fn len(&self) -> usize {
        self.tail - self.head
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.head == self.tail
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.head..self.tail]
    }

    /// Room past the end, which [`Self::extend`] then adds to the queue.
    #[inline]
    pub fn room(&mut self, len: usize, spares: &mut Spares) -> &mut [u8] {
        if self.tail + len > self.buffer.len() {
            self.make_room(len, spares);
        }
        &mut self.buffer[self.tail..self.tail + len]
    }

    #[inline]
    pub fn extend(&mut self, len: usize) {
        self.tail += len;
    }

    pub fn push(&mut self, bytes: &[u8], spares: &mut Spares) {
        self.room(bytes.len(), spares).copy_from_slice(bytes);
        self.extend(bytes.len());
    }

    #[inline]
    pub fn consume(&mut self, len: usize, spares: &mut Spares) {
        self.head += len;
        if self.is_empty() {
            (self.head, self.tail) = (0, 0);
            if self.buffer.len() > KEPT {
                let buffer = std::mem::take(&mut self.buffer);
                if spares.0.len() < SPARE_LIMIT {
                    spares.0.push(buffer);
                }
            }
        }
    }

    fn make_room(&mut self, len: usize, spares: &mut Spares) {
        let (held, needed) = (self.len(), self.len() + len);
        if needed > KEPT
            && self.buffer.len() <= KEPT
            && let Some(mut spare) = spares.0.pop()
        {
            spare[..held].copy_from_slice(self.bytes());
            self.buffer = spare;
        } else {
            self.buffer.copy_within(self.head..self.tail, 0);
        }
        (self.head, self.tail) = (0, held);
        // Half stays free, so that moving bytes to the front costs no more than adding them.
        if needed + held > self.buffer.len() {
            self.buffer.resize((needed + held).next_power_of_two().max(256), 0);
        }
    }
}

/// Decides which frames wait for others. The first few to a peer between two polls go at once,
/// so a program that sends and then computes loses nothing; only a burst is gathered.
#[derive(Default)]
pub struct Batcher {
    round: u64,
    sent: u32,
}

impl Batcher {
    const AT_ONCE: u32 = 2;
    /// Past this, one more system call costs little beside the copying.
    const BYTES: usize = 16 * 1024;

    /// Whether the latest frame of the `queued` bytes may wait. `round` counts the polls.
    #[inline]
    pub fn holds(&mut self, round: u64, queued: usize) -> bool {
        if self.round != round {
            *self = Self { round, sent: 0 };
        }
        self.sent = self.sent.saturating_add(1);
        self.sent > Self::AT_ONCE && queued < Self::BYTES
    }
}
