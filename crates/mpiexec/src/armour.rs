//! A value as one word of text, for a command line or a line of output.

use bootstrap::control::frame::{self, Decoder};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub fn encode(message: &impl Serialize) -> String {
    hex::encode(frame::encode(message))
}

pub fn decode<T: DeserializeOwned>(text: &[u8]) -> Option<T> {
    let mut decoder = Decoder::default();
    decoder.feed(&hex::decode(text).ok()?);
    decoder.take().ok()?
}
