//! The messages between the workers and the collector.

use datatype::Buffer;
use engine::{Comm, Mode};
use serde::{Deserialize, Serialize};

use crate::Error;

/// The most output in one message.
pub const PIECE: usize = 64 << 10;

#[derive(Serialize, Deserialize)]
pub enum Message<'a> {
    /// About one attempt at the command in this place of the pending ones.
    Report {
        place: u64,
        attempt: u8,
        #[serde(borrow)]
        event: Event<'a>,
    },
    /// The collector's word that all is filed.
    Over,
}

#[derive(Serialize, Deserialize)]
pub enum Event<'a> {
    Output(usize, #[serde(with = "serde_bytes")] &'a [u8]),
    End { failure: Option<&'a str>, is_last: bool, seconds: f64, host: &'a str },
}

pub fn collector(world: &Comm) -> u32 {
    world.size() - 1
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("plain data can be encoded")
}

pub fn send(world: &Comm, rank: u32, message: &Message, mode: Mode) -> engine::Result<()> {
    let mut bytes = encode(message);
    // SAFETY: the bytes outlive the blocking call.
    world.send(&unsafe { Buffer::bytes(bytes.as_mut_ptr(), bytes.len()) }, rank, 0, mode)
}

pub fn receive<'a>(world: &Comm, rank: u32, room: &'a mut Vec<u8>) -> engine::Result<Message<'a>> {
    room.resize(2 * PIECE, 0);
    // SAFETY: the room is borrowed for the whole of the blocking call.
    let status =
        world.recv(&unsafe { Buffer::bytes(room.as_mut_ptr(), room.len()) }, rank, 0).into_result()?;
    Ok(postcard::from_bytes(&room[..status.len]).expect("all ranks are of one release"))
}

pub fn explain(cause: impl ToString) -> Error {
    Error(cause.to_string())
}

pub fn give_up(world: &Comm, cause: &Error) -> ! {
    world.engine().job().launcher.abort(1, &cause.0)
}
