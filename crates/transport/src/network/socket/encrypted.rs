//! The two directions of a connection that is not trusted. Each copies its bytes once, within the core's cache.

use encryption::{Decryptor, Encryptor, Forged, HEADER, OVERHEAD, RECORD_LIMIT};
use os::{Span, window};
use rustix::io::{Errno, Result};

use crate::network::queue::Queue;

pub struct Encrypting {
    encryptor: Encryptor,
    /// What the socket has yet to take of one record.
    unsent: Queue,
    /// How many plain bytes are in that record.
    held: usize,
}

impl Encrypting {
    pub fn new(encryptor: Encryptor) -> Self {
        Self { encryptor, unsent: Queue::default(), held: 0 }
    }

    /// Says how many plain bytes the socket has taken, in whole records. The next call must start with the rest, some
    /// of which are encrypted already.
    ///
    /// # Safety
    /// The spans are readable.
    pub unsafe fn send(&mut self, spans: &[Span], send: impl Fn(&[u8]) -> Result<usize>) -> Result<usize> {
        let (len, mut sent) = (spans.iter().map(|span| span.len).sum::<usize>(), 0);
        while sent < len {
            if self.unsent.is_empty() {
                // Records of one size leave no short one at the end.
                self.held = (len - sent).div_ceil((len - sent).div_ceil(RECORD_LIMIT));
                // SAFETY: as the caller promises.
                unsafe { self.encrypt(&window(spans, sent, self.held)) };
            }
            match send(&self.unsent) {
                Ok(taken) => self.unsent.consume(taken),
                Err(error) if sent == 0 => return Err(error),
                Err(_) => break,
            }
            if !self.unsent.is_empty() {
                break;
            }
            sent += self.held;
        }
        Ok(sent)
    }

    unsafe fn encrypt(&mut self, spans: &[Span]) {
        let (record, mut at) = (self.unsent.room(OVERHEAD + self.held), HEADER);
        for &Span { address, len } in spans {
            // SAFETY: the span is readable, and the slice is as long.
            unsafe { record[at..at + len].as_mut_ptr().copy_from_nonoverlapping(address as *const u8, len) };
            at += len;
        }
        self.encryptor.encrypt(record);
        self.unsent.extend(OVERHEAD + self.held);
    }
}

pub struct Decrypting {
    decryptor: Decryptor,
    /// Between reads, no more than the start of a record, so nothing waits here that the epoll set would not report.
    unread: Queue,
}

impl Decrypting {
    pub fn new(decryptor: Decryptor) -> Self {
        Self { decryptor, unread: Queue::default() }
    }

    /// Lets `receive` fill up to `room` bytes, and says how many it did.
    pub fn fill(&mut self, room: usize, receive: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<usize> {
        let len =
            receive(self.unread.room(room)).or_else(|it| (it == Errno::AGAIN).then_some(0).ok_or(it))?;
        self.unread.extend(len);
        // That gives back the buffer if it is empty.
        self.unread.consume(0);
        Ok(len)
    }

    /// Gives `take` the plain bytes of the next record, once they are proven. `None` if it has not all come.
    pub fn next<T>(&mut self, take: impl FnOnce(&[u8]) -> T) -> std::result::Result<Option<T>, Forged> {
        let Some(plain) = self.decryptor.decrypt(&mut self.unread)? else { return Ok(None) };
        let (len, taken) = (plain.len(), take(plain));
        self.unread.consume(OVERHEAD + len);
        Ok(Some(taken))
    }
}
