//! What sockets and packets carry: records, each a kind and a length in four bytes, and then a body.

use serde::{Deserialize, Serialize};

pub const HEADER: usize = 4;
pub const FRAME_LIMIT: usize = 64 * 1024 + 256;
/// Fetched bytes travel in pieces, so that frames never wait behind a whole large message.
pub const PIECE_LIMIT: usize = 1024 * 1024;
const CONTROL_LIMIT: usize = 1024;

pub const FRAME: u32 = 1;
pub const PIECE: u32 = 2;
pub const CONTROL: u32 = 3;

/// Why a peer is lost whose bytes cannot be parsed.
pub const MALFORMED: &str = "it sent bytes that make no sense";

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    Frame(&'a [u8]),
    /// This many bytes of the oldest fetch follow. The caller takes them off the stream.
    Piece(usize),
    Control(Control),
}

/// What transports say to each other, on the socket.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Control {
    /// Comes first, with the name of the sender's host.
    Greeting(String),
    /// Asks for so many bytes of the memory that is exposed under a token. Requests are answered in order.
    Request(u32, usize),
    /// The sender waits for our kernel to acknowledge what it has sent.
    Hurry,
}

pub fn header(kind: u32, len: usize) -> [u8; HEADER] {
    (kind << 24 | len as u32).to_le_bytes()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data can be encoded")
}

/// Takes the first record off `input`, if all of it is there.
pub fn take<'a>(input: &mut &'a [u8]) -> Result<Option<Record<'a>>, &'static str> {
    let Some((&header, mut rest)) = input.split_first_chunk() else { return Ok(None) };
    let word = u32::from_le_bytes(header);
    let len = (word & 0xff_ffff) as usize;
    let decode = |body| postcard::from_bytes(body).map(Record::Control).map_err(|_| MALFORMED);
    let record = match (word >> 24, len) {
        (FRAME, 0..=FRAME_LIMIT) => rest.split_off(..len).map(Record::Frame),
        (PIECE, 1..=PIECE_LIMIT) => Some(Record::Piece(len)),
        (CONTROL, 0..=CONTROL_LIMIT) => rest.split_off(..len).map(decode).transpose()?,
        _ => return Err(MALFORMED),
    };
    Ok(record.inspect(|_| *input = rest))
}
