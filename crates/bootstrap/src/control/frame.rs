//! Messages in a stream of bytes: a 32-bit length, then the value in postcard's encoding.

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The largest message: room for a command line, an environment and a million ranks.
pub const LIMIT: usize = 64 << 20;

const HEAD: usize = size_of::<u32>();

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut bytes = postcard::to_extend(message, vec![0; HEAD]).expect("control messages have known lengths");
    let len = (bytes.len() - HEAD) as u32;
    bytes[..HEAD].copy_from_slice(&len.to_le_bytes());
    bytes
}

/// Gathers bytes as they arrive, and gives back whole messages.
#[derive(Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    start: usize,
}

impl Decoder {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.bytes.drain(..std::mem::take(&mut self.start));
        self.bytes.extend_from_slice(bytes);
    }

    pub fn take<T: DeserializeOwned>(&mut self) -> io::Result<Option<T>> {
        let Some((head, rest)) = self.bytes[self.start..].split_first_chunk() else { return Ok(None) };
        let len = u32::from_le_bytes(*head) as usize;
        if len > LIMIT {
            return Err(io::Error::other(format!("a control message of {len} bytes is over the limit")));
        }
        let Some(body) = rest.get(..len) else { return Ok(None) };
        self.start += HEAD + len;
        let garbled = |cause| io::Error::other(format!("a control message is garbled: {cause}"));
        postcard::from_bytes(body).map(Some).map_err(garbled)
    }
}
