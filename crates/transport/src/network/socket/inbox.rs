//! Reading from one peer's socket: records into a queue, and fetched bytes into the user's buffer.

use std::collections::VecDeque;

use os::{Span, Spans, window};
use rustix::{io::Errno, net::RecvFlags};

use super::calls::{Socket, receive};
use crate::ProcessId;
use crate::network::record::{self, Control, MALFORMED, Record};
use crate::network::{Event, Sink, descriptors::explain, queue::Queue};

const READ: usize = 128 * 1024;
/// How far to read while a piece may be next, since what is read of it must be copied again.
const LOOK_AHEAD: usize = 1024;
/// The most reads in a row, so that a flooding peer starves nobody.
const TURNS: usize = 4;

#[derive(Default)]
pub struct Inbox {
    /// Between reads, no more than the start of a record.
    unparsed: Queue,
    /// Each fetch's token, and what it has yet to fill.
    pub fetches: VecDeque<(u32, Spans)>,
    /// The bytes of the current piece that are still to come.
    piece: usize,
    /// What has been read for the transport itself.
    pub controls: Vec<Control>,
}

fn ending(error: Errno) -> String {
    match error {
        Errno::CONNRESET | Errno::PIPE => "its connection has closed".to_owned(),
        _ => format!("its host no longer answers ({})", explain(error)),
    }
}

impl Inbox {
    /// Says whether there was anything. An error is the reason why the stream has ended.
    ///
    /// # Safety
    /// The spans of the fetches are writable.
    pub unsafe fn read(&mut self, peer: ProcessId, socket: &mut Socket, sink: Sink) -> Result<bool, String> {
        if socket.decrypting.is_some() {
            // SAFETY: as the caller promises.
            return unsafe { self.read_encrypted(peer, socket, sink) };
        }
        for turn in 0..TURNS {
            // If the last read filled its room with no piece in sight, frames are streaming.
            let expects_piece = self.piece > 0 || (turn == 0 && !self.fetches.is_empty());
            let room = self.unparsed.room(if expects_piece { LOOK_AHEAD } else { READ });
            let offered = self.piece + room.len();
            let received = if self.piece == 0 {
                socket.receive(room, RecvFlags::empty())
            } else {
                let mut spans = window(&self.fetches[0].1, 0, self.piece);
                spans.push(Span { address: room.as_mut_ptr() as usize, len: room.len() });
                // SAFETY: the room is ours, and the rest is as the caller promises.
                unsafe { socket.receive_spans(&mut spans) }
            };
            let len = match received {
                Ok(len) => len,
                Err(Errno::AGAIN) => 0,
                Err(error) => return Err(ending(error)),
            };
            let direct = len.min(self.piece);
            self.advance(peer, direct, sink);
            self.unparsed.extend(len - direct);
            // SAFETY: as the caller promises.
            unsafe { self.parse_queue(peer, sink) }?;
            if len < offered {
                return Ok(turn + len > 0);
            }
        }
        Ok(true)
    }

    /// Only proven bytes reach the user's buffer, so they cannot go there straight from the socket.
    unsafe fn read_encrypted(
        &mut self,
        peer: ProcessId,
        socket: &mut Socket,
        sink: Sink,
    ) -> Result<bool, String> {
        let Socket { fd, host, context, decrypting: Some(stream), .. } = socket else { return Ok(false) };
        let forged = |cause| {
            // The peer sees only that the connection has closed, and may end the job before we do.
            context.warn(format!(
                "a connection from host {host} was closed, since {cause}; have the network checked"
            ));
            format!("its {cause}")
        };
        for turn in 0..TURNS {
            let len = stream.fill(READ, |room| receive(fd, room, RecvFlags::empty())).map_err(ending)?;
            // SAFETY: as the caller promises.
            while let Some(taken) = stream.next(|it| unsafe { self.take(peer, it, sink) }).map_err(forged)? {
                taken?;
            }
            if len < READ {
                return Ok(turn + len > 0);
            }
        }
        Ok(true)
    }

    /// Takes the next bytes of the stream, from where they lie unless they continue a record.
    unsafe fn take(&mut self, peer: ProcessId, mut input: &[u8], sink: Sink) -> Result<(), String> {
        // SAFETY: the spans of the fetches are writable.
        unsafe {
            self.store(peer, &mut input, sink);
            if self.unparsed.is_empty() {
                let left = self.parse(peer, input, sink)?;
                (left > 0).then(|| self.unparsed.push(&input[input.len() - left..]));
                return Ok(());
            }
            self.unparsed.push(input);
            self.parse_queue(peer, sink)
        }
    }

    unsafe fn parse_queue(&mut self, peer: ProcessId, sink: Sink) -> Result<(), String> {
        let mut unparsed = std::mem::take(&mut self.unparsed);
        // SAFETY: the spans of the fetches are writable.
        let left = unsafe { self.parse(peer, &unparsed, sink) }?;
        unparsed.consume(unparsed.len() - left);
        self.unparsed = unparsed;
        Ok(())
    }

    /// Says how many bytes are left over.
    unsafe fn parse(&mut self, peer: ProcessId, mut input: &[u8], sink: Sink) -> Result<usize, String> {
        while let Some(record) = record::take(&mut input)? {
            match record {
                Record::Frame(frame) => sink(Event::Frame(peer, frame)),
                Record::Control(control) => self.controls.push(control),
                Record::Piece(len) => {
                    let (_, spans) = self.fetches.front().ok_or(MALFORMED)?;
                    (len <= spans.iter().map(|span| span.len).sum()).then_some(()).ok_or(MALFORMED)?;
                    self.piece = len;
                    // SAFETY: the spans of the fetches are writable.
                    unsafe { self.store(peer, &mut input, sink) };
                }
            }
        }
        Ok(input.len())
    }

    /// Moves what `input` has of the current piece to its place.
    unsafe fn store(&mut self, peer: ProcessId, input: &mut &[u8], sink: Sink) {
        let (Some((_, spans)), stored) = (self.fetches.front(), self.piece.min(input.len())) else { return };
        for Span { address, len } in window(spans, 0, stored) {
            // SAFETY: the span is writable, and `input` is long enough.
            unsafe { (address as *mut u8).copy_from_nonoverlapping(input.as_ptr(), len) };
            *input = &input[len..];
        }
        self.advance(peer, stored, sink);
    }

    /// Notes that so many bytes of the current piece have been stored.
    fn advance(&mut self, peer: ProcessId, len: usize, sink: Sink) {
        let Some((token, spans)) = self.fetches.front_mut().filter(|_| len > 0) else { return };
        (self.piece, *spans) = (self.piece - len, window(spans, len, usize::MAX));
        if spans.is_empty() {
            sink(Event::Fetched(peer, *token));
            self.fetches.pop_front();
        }
    }
}
