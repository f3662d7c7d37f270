//! What is still to be written to one peer: records, and the memory that it has asked for.

use std::collections::VecDeque;

use os::{Span, Spans, window};
use rustix::io::Result;
use smallvec::SmallVec;

use super::conduit::{Conduit, Lender};
use super::socket::Socket;
use super::wire::{HEADER, Kind, PIECE_LIMIT, header};
use crate::network::queue::{Queue, Spares};
use crate::process::SPAN_LIMIT;

/// Frames are refused while this many bytes wait.
const QUEUE_LIMIT: usize = 256 * 1024;

/// A shorter piece is cheaper to copy than to lend.
const WORTH_LENDING: usize = PIECE_LIMIT;

/// What all the outboxes of a process share.
#[derive(Default)]
pub struct Stock {
    pub spares: Spares,
    pub lender: Lender,
}

/// The answer to one request.
struct Transfer {
    token: u32,
    /// What no piece has taken yet.
    spans: Spans,
}

#[derive(Default)]
pub struct Outbox {
    records: Queue,
    /// How many of the queued bytes lead up to the end of the last frame.
    owed: usize,
    transfers: VecDeque<Transfer>,
    /// The rest of the piece that is being written, and its transfer's token.
    piece: Spans,
    piece_token: u32,
    /// How many of the queued bytes come before that piece.
    before_piece: usize,
    /// Borrowed for the piece, if that is not copied.
    conduit: Option<Conduit>,
}

fn span(bytes: &[u8]) -> Span {
    Span { address: bytes.as_ptr() as usize, len: bytes.len() }
}

impl Outbox {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && !self.is_in_piece() && self.transfers.is_empty()
    }

    /// The bytes that must be written before all frames are on their way.
    #[inline]
    pub fn owed(&self) -> usize {
        self.owed
    }

    #[inline]
    pub fn reserve(&mut self, len: usize, spares: &mut Spares) -> Option<&mut [u8]> {
        if self.records.len() >= QUEUE_LIMIT {
            return None;
        }
        let (start, body) = self.records.room(HEADER + len, spares).split_at_mut(HEADER);
        start.copy_from_slice(&header(Kind::Frame, len));
        Some(body)
    }

    #[inline]
    pub fn commit(&mut self, len: usize) {
        self.records.extend(HEADER + len);
        self.owed = self.records.len();
    }

    pub fn push(&mut self, kind: Kind, body: &[u8], spares: &mut Spares) {
        self.records.push(&header(kind, body.len()), spares);
        self.records.push(body, spares);
    }

    /// # Safety
    /// The spans stay readable until [`Self::uses`] says no or the outbox is cleared, and unchanged until
    /// the peer has them.
    pub unsafe fn answer(&mut self, token: u32, spans: Spans) {
        self.transfers.push_back(Transfer { token, spans });
    }

    /// Whether a transfer has yet to be all written.
    pub fn uses(&self, token: u32) -> bool {
        self.is_in_piece() && self.piece_token == token || self.transfers.iter().any(|it| it.token == token)
    }

    #[inline]
    fn is_in_piece(&self) -> bool {
        !self.piece.is_empty() || self.conduit.is_some()
    }

    /// Forgets all that is still to be written.
    pub fn clear(&mut self, stock: &mut Stock) {
        stock.lender.take_back(std::mem::take(self).conduit);
    }

    /// Writes once, and says whether the socket took all that it was offered.
    #[inline]
    pub fn write(&mut self, socket: &Socket, stock: &mut Stock) -> Result<bool> {
        if !self.is_in_piece() && !self.start_piece(stock) {
            let written = socket.send(self.records.bytes())?;
            self.consume(written, &mut stock.spares);
            return Ok(self.records.is_empty());
        }
        if self.conduit.is_some() {
            self.lend_piece(socket, stock)
        } else {
            self.copy_piece(socket, &mut stock.spares)
        }
    }

    fn lend_piece(&mut self, socket: &Socket, stock: &mut Stock) -> Result<bool> {
        if self.before_piece > 0 {
            let written = socket.send_start(&self.records.bytes()[..self.before_piece])?;
            self.consume(written, &mut stock.spares);
            self.before_piece -= written;
        }
        let Some(conduit) = self.conduit.as_mut().filter(|_| self.before_piece == 0) else {
            return Ok(false);
        };
        if conduit.held == 0 {
            // SAFETY: the caller of `answer` leaves the piece alone until the peer has it.
            let Ok(lent) = (unsafe { conduit.fill(&self.piece) }) else {
                // The kernel does not lend such memory, or none. From here on pieces are copied.
                self.conduit = None;
                return Ok(true);
            };
            self.piece = window(&self.piece, lent, usize::MAX);
        }
        conduit.pour(socket, !self.piece.is_empty())?;
        let took_all = conduit.held == 0;
        if took_all && self.piece.is_empty() {
            stock.lender.take_back(self.conduit.take());
        }
        Ok(took_all)
    }

    fn copy_piece(&mut self, socket: &Socket, spares: &mut Spares) -> Result<bool> {
        let (before, after) = self.records.bytes().split_at(self.before_piece);
        let mut spans = SmallVec::<[Span; SPAN_LIMIT + 2]>::new();
        spans.push(span(before));
        spans.extend_from_slice(&self.piece);
        spans.push(span(after));
        // SAFETY: the records are ours, and the caller of `answer` keeps the piece readable.
        let written = unsafe { socket.send_spans(&spans) }?;

        let piece_len: usize = self.piece.iter().map(|span| span.len).sum();
        let of_before = written.min(self.before_piece);
        let of_piece = (written - of_before).min(piece_len);
        self.before_piece -= of_before;
        self.piece = window(&self.piece, of_piece, usize::MAX);
        self.consume(written - of_piece, spares);
        Ok(self.piece.is_empty() && self.records.is_empty())
    }

    #[inline]
    fn start_piece(&mut self, stock: &mut Stock) -> bool {
        let Some(transfer) = self.transfers.front_mut() else { return false };
        self.piece = window(&transfer.spans, 0, PIECE_LIMIT);
        self.piece_token = transfer.token;
        transfer.spans = window(&transfer.spans, PIECE_LIMIT, usize::MAX);
        if transfer.spans.is_empty() {
            self.transfers.pop_front();
        }
        let len = self.piece.iter().map(|span| span.len).sum();
        self.records.push(&header(Kind::Piece, len), &mut stock.spares);
        if len >= WORTH_LENDING {
            self.conduit = stock.lender.lend();
        }
        self.before_piece = self.records.len();
        true
    }

    #[inline]
    fn consume(&mut self, len: usize, spares: &mut Spares) {
        self.records.consume(len, spares);
        self.owed = self.owed.saturating_sub(len);
    }
}
