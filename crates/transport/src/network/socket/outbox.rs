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
    /// The piece of the first transfer that is being written.
    piece: Option<Piece>,
}

struct Piece {
    /// How many of the queued bytes come before it.
    after: usize,
    left: usize,
    /// A shorter piece is cheaper to copy than to splice.
    is_whole: bool,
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
    pub unsafe fn write(&mut self, socket: &Socket, splicer: &mut Splicer) -> bool {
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
    unsafe fn write_once(&mut self, socket: &Socket, splicer: &mut Splicer) -> Result<bool> {
        let Some((_, spans)) = self.transfers.front_mut() else {
            let written = socket.send(&self.records, SendFlags::empty())?;
            self.consume(written);
            return Ok(self.records.is_empty());
        };
        let piece = self.piece.get_or_insert_with(|| {
            let left = PIECE_LIMIT.min(spans.iter().map(|span| span.len).sum());
            self.records.push(&header(PIECE, left));
            Piece { after: self.records.len(), left, is_whole: left == PIECE_LIMIT }
        });
        let (before, mut body) = (&self.records[..piece.after], window(spans, 0, piece.left));
        let (offered, written) = match piece.is_whole && splicer.is_free_for(socket) {
            true if !before.is_empty() => (before.len(), socket.send(before, SendFlags::MORE)?),
            // SAFETY: as the caller promises.
            true => (piece.left, unsafe { splicer.send(socket, &body) }?),
            false => {
                body.insert(0, Span { address: before.as_ptr() as usize, len: before.len() });
                // SAFETY: the records are ours, and the rest is as the caller promises.
                (before.len() + piece.left, unsafe { socket.send_spans(&body) }?)
            }
        };
        let of_records = written.min(piece.after);
        (piece.after, piece.left) = (piece.after - of_records, piece.left - (written - of_records));
        *spans = window(spans, written - of_records, usize::MAX);
        if spans.is_empty() {
            self.transfers.pop_front();
        }
        self.piece.take_if(|piece| piece.left == 0);
        self.consume(of_records);
        Ok(written == offered)
    }

    fn consume(&mut self, len: usize) {
        self.records.consume(len);
        self.owed = self.owed.saturating_sub(len);
    }
}
