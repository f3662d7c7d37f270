//! Reading from one peer: records into a shared buffer, fetched bytes into the user's.

use std::collections::VecDeque;

use os::{Span, Spans, window};
use rustix::io::Errno;

use super::socket::{Socket, explain};
use super::wire::{Decoder, Malformed, Record};

/// How far to read while a piece may be next, since what is read of it must be copied again.
const LOOK_AHEAD: usize = 1024;

struct Fetch {
    token: u32,
    /// What is still to be filled.
    spans: Spans,
    missing: usize,
}

pub enum Arrival<'a> {
    Record(Record<'a>),
    Fetched(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Read {
    Nothing,
    /// All that there was.
    All,
    /// As much as there was room for.
    Some,
}

#[derive(Default)]
pub struct Inbox {
    decoder: Decoder,
    fetches: VecDeque<Fetch>,
    /// The bytes of the current piece that are still on the stream.
    piece: usize,
    /// The last read brought only records, and filled its room.
    is_in_burst: bool,
}

impl Inbox {
    /// # Safety
    /// The spans, `len` bytes in all, stay writable until the fetch arrives or `self` is dropped.
    pub unsafe fn expect(&mut self, token: u32, spans: &[Span], len: usize) {
        self.fetches.push_back(Fetch { token, spans: window(spans, 0, len), missing: len });
    }

    /// One system call. An error is the reason why the stream has ended.
    #[inline]
    pub fn read(
        &mut self,
        socket: &Socket,
        buffer: &mut [u8],
        sink: &mut impl FnMut(Arrival<'_>) -> Result<(), String>,
    ) -> Result<Read, String> {
        let room =
            if self.fetches.is_empty() || self.is_in_burst { buffer } else { &mut buffer[..LOOK_AHEAD] };
        let offered = self.piece + room.len();
        let received = match self.fetches.front().filter(|_| self.piece > 0) {
            None => socket.receive(room),
            Some(fetch) => {
                let mut spans = window(&fetch.spans, 0, self.piece);
                spans.push(Span { address: room.as_mut_ptr() as usize, len: room.len() });
                // SAFETY: the room is ours, and the caller of `expect` keeps the rest writable.
                unsafe { socket.receive_spans(&mut spans) }
            }
        };
        let len = match received {
            Err(Errno::AGAIN) => return Ok(Read::Nothing),
            Ok(0) | Err(Errno::CONNRESET | Errno::PIPE) => return Err("its connection has closed".to_owned()),
            Err(error) => return Err(format!("its host no longer answers ({})", explain(error))),
            Ok(len) => len,
        };
        self.is_in_burst = len == offered;
        let direct = len.min(self.piece);
        if direct > 0 {
            self.filled(direct, sink)?;
        }
        self.decode(&room[..len - direct], sink)?;
        Ok(if len == offered { Read::Some } else { Read::All })
    }

    #[inline]
    fn decode(
        &mut self,
        mut input: &[u8],
        sink: &mut impl FnMut(Arrival<'_>) -> Result<(), String>,
    ) -> Result<(), String> {
        let malformed = |Malformed| "it sent bytes that make no sense".to_owned();
        while !input.is_empty() {
            if self.piece > 0 {
                let len = self.piece.min(input.len());
                for span in window(&self.fetches[0].spans, 0, len) {
                    // SAFETY: the caller of `expect` keeps the span writable, and `input` is long enough.
                    unsafe { (span.address as *mut u8).copy_from_nonoverlapping(input.as_ptr(), span.len) };
                    input = &input[span.len..];
                }
                self.filled(len, sink)?;
                continue;
            }
            match self.decoder.next(&mut input).map_err(malformed)? {
                Some(Record::Piece(len))
                    if self.fetches.front().is_some_and(|fetch| len <= fetch.missing) =>
                {
                    (self.piece, self.is_in_burst) = (len, false);
                }
                Some(Record::Piece(_)) => return Err(malformed(Malformed)),
                Some(record) => sink(Arrival::Record(record))?,
                None => {}
            }
        }
        Ok(())
    }

    fn filled(
        &mut self,
        len: usize,
        sink: &mut impl FnMut(Arrival<'_>) -> Result<(), String>,
    ) -> Result<(), String> {
        let fetch = &mut self.fetches[0];
        self.is_in_burst = false;
        self.piece -= len;
        fetch.missing -= len;
        fetch.spans = window(&fetch.spans, len, usize::MAX);
        match self.fetches.front().filter(|fetch| fetch.missing == 0).map(|fetch| fetch.token) {
            Some(token) => {
                self.fetches.pop_front();
                sink(Arrival::Fetched(token))
            }
            None => Ok(()),
        }
    }
}
