//! What is still to be written to one peer's socket: records, and the memory that it has asked for.

use std::collections::VecDeque;

use os::{Span, Spans, window};
use rustix::io::{Errno, Result};
use rustix::net::{SendFlags, Shutdown, shutdown};

use super::{calls::Socket, splice::Splicer};
use crate::network::queue::Queue;
use crate::network::record::{CONTROL, Control, PIECE, PIECE_LIMIT, encode, header};

/// The most writes in a row, so that one peer's transfer does not keep the lock.
const TURNS: usize = 4;

#[derive(Default)]
pub struct Outbox {
    pub records: Queue,
    /// How many of the queued bytes lead up to the end of the last frame.
    pub owed: usize,
    /// For each request, its token and what is still to be written.
    pub transfers: VecDeque<(u32, Spans)>,
    /// What is left of the piece that is being written, which is of the first transfer.
    piece: usize,
    /// How many of the queued bytes come before it.
    ahead: usize,
    /// A piece that is less than whole is cheaper to copy than to splice.
    is_whole: bool,
}

fn span_of(bytes: &[u8]) -> Span {
    Span { address: bytes.as_ptr() as usize, len: bytes.len() }
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.transfers.is_empty()
    }

    pub fn push(&mut self, control: &Control) {
        let body = encode(control);
        self.records.push(&[&header(CONTROL, body.len())[..], &body].concat());
    }

    /// Writes a bounded share, and says whether anything moved.
    ///
    /// # Safety
    /// The spans of the transfers are readable, and stay unchanged until the peer has them or is given up.
    pub unsafe fn write(&mut self, socket: &mut Socket, splicer: &mut Splicer) -> bool {
        let mut turns = 0;
        while turns < TURNS && !self.is_empty() {
            // SAFETY: as the caller promises.
            match unsafe { self.write_once(socket, splicer) } {
                Ok(true) => turns += 1,
                Ok(false) => return true,
                Err(Errno::AGAIN | Errno::NOBUFS | Errno::NOMEM) => break,
                // The end is reported when reading gets there, after the peer's last frames.
                Err(_) => return shutdown(&socket.fd, Shutdown::Both).is_ok(),
            }
        }
        turns > 0
    }

    /// Says whether the socket took all that it was offered.
    unsafe fn write_once(&mut self, socket: &mut Socket, splicer: &mut Splicer) -> Result<bool> {
        let is_plain = socket.encrypting.is_none();
        let Some((_, spans)) = self.transfers.front_mut() else {
            let written = match is_plain {
                true => socket.send(&self.records, SendFlags::empty())?,
                // SAFETY: the records are ours.
                false => unsafe { socket.send_spans(&[span_of(&self.records)]) }?,
            };
            self.consume(written);
            return Ok(self.records.is_empty());
        };
        if self.piece == 0 {
            self.piece = PIECE_LIMIT.min(spans.iter().map(|span| span.len).sum());
            self.records.push(&header(PIECE, self.piece));
            (self.ahead, self.is_whole) = (self.records.len(), self.piece == PIECE_LIMIT);
        }
        let (before, mut body) = (&self.records[..self.ahead], window(spans, 0, self.piece));
        let (offered, written) = match is_plain && self.is_whole && splicer.is_free_for(socket) {
            true if !before.is_empty() => (before.len(), socket.send(before, SendFlags::MORE)?),
            // SAFETY: as the caller promises.
            true => (self.piece, unsafe { splicer.send(socket, &body) }?),
            false => {
                body.insert(0, span_of(before));
                // SAFETY: the records are ours, and the rest is as the caller promises.
                (before.len() + self.piece, unsafe { socket.send_spans(&body) }?)
            }
        };
        let (of_records, of_piece) = (written.min(before.len()), written.saturating_sub(before.len()));
        (self.piece, *spans) = (self.piece - of_piece, window(spans, of_piece, usize::MAX));
        if spans.is_empty() {
            self.transfers.pop_front();
        }
        self.consume(of_records);
        Ok(written == offered)
    }

    fn consume(&mut self, len: usize) {
        self.records.consume(len);
        (self.owed, self.ahead) = (self.owed.saturating_sub(len), self.ahead.saturating_sub(len));
    }
}
