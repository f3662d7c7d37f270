//! The records of an open stream: a kind and a length in four bytes, then a body.

use crate::network::cursor::Cursor;

pub const HEADER: usize = 4;
pub const FRAME_LIMIT: usize = 64 * 1024 + 256;
/// Fetched bytes travel in pieces, so that frames never wait behind a whole large message.
pub const PIECE_LIMIT: usize = 1024 * 1024;
pub const NOTE_LIMIT: usize = 1024;
const REQUEST: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Frame = 1,
    Request = 2,
    Piece = 3,
    Note = 4,
    Hurry = 5,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Frame(&'a [u8]),
    /// Asks for the first `len` bytes of exposed memory. Requests are answered in order.
    Request {
        token: u32,
        len: usize,
    },
    /// This many bytes of the oldest fetch follow. The caller takes them off the stream.
    Piece(usize),
    /// For the transport that is built on this one.
    Note(&'a [u8]),
    /// The peer waits for our kernel to acknowledge what it has sent.
    Hurry,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Malformed;

pub fn header(kind: Kind, len: usize) -> [u8; HEADER] {
    debug_assert!(len <= PIECE_LIMIT);
    ((kind as u32) << 24 | len as u32).to_le_bytes()
}

pub fn request(token: u32, len: usize) -> [u8; REQUEST] {
    let mut body = [0; REQUEST];
    body[..4].copy_from_slice(&token.to_le_bytes());
    body[4..].copy_from_slice(&(len as u64).to_le_bytes());
    body
}

/// The record at the start of some bytes and its size, or how many bytes would tell more.
enum Parsed<'a> {
    Whole(Record<'a>, usize),
    Needs(usize),
}

#[inline]
fn parse(bytes: &[u8]) -> Result<Parsed<'_>, Malformed> {
    let Some(&header) = bytes.first_chunk() else { return Ok(Parsed::Needs(HEADER)) };
    let word = u32::from_le_bytes(header);
    let len = (word & 0xff_ffff) as usize;
    let kind = match (word >> 24, len) {
        (1, 0..=FRAME_LIMIT) => Kind::Frame,
        (2, REQUEST) => Kind::Request,
        (3, 1..=PIECE_LIMIT) => return Ok(Parsed::Whole(Record::Piece(len), HEADER)),
        (4, 0..=NOTE_LIMIT) => Kind::Note,
        (5, 0) => return Ok(Parsed::Whole(Record::Hurry, HEADER)),
        _ => return Err(Malformed),
    };
    let Some(body) = bytes.get(HEADER..HEADER + len) else { return Ok(Parsed::Needs(HEADER + len)) };
    let record = match kind {
        Kind::Frame => Record::Frame(body),
        Kind::Note => Record::Note(body),
        _ => {
            let mut fields = Cursor(body);
            let token = fields.u32().ok_or(Malformed)?;
            Record::Request { token, len: fields.size().ok_or(Malformed)? }
        }
    };
    Ok(Parsed::Whole(record, HEADER + len))
}

/// Cuts a stream into records. It copies only a record that straddles two reads.
#[derive(Default)]
pub struct Decoder {
    partial: Vec<u8>,
    /// `partial` holds a record that has been handed out.
    spent: bool,
}

impl Decoder {
    /// Takes the next record off `input`; `None` once all of it has been taken.
    #[inline]
    pub fn next<'s, 'a: 's>(&'s mut self, input: &mut &'a [u8]) -> Result<Option<Record<'s>>, Malformed> {
        if std::mem::take(&mut self.spent) {
            self.partial = Vec::new();
        }
        if self.partial.is_empty() {
            if input.is_empty() {
                return Ok(None);
            }
            if let Parsed::Whole(record, size) = parse(input)? {
                *input = &input[size..];
                return Ok(Some(record));
            }
        }
        while let Parsed::Needs(size) = parse(&self.partial)? {
            if input.is_empty() {
                return Ok(None);
            }
            let missing = size - self.partial.len();
            let (taken, rest) = input.split_at(missing.min(input.len()));
            self.partial.reserve_exact(missing);
            self.partial.extend_from_slice(taken);
            *input = rest;
        }
        self.spent = true;
        match parse(&self.partial)? {
            Parsed::Whole(record, _) => Ok(Some(record)),
            Parsed::Needs(_) => Ok(None),
        }
    }
}
