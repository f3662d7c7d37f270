//! A value whose length its receiver cannot know. It goes as a head, which says how long the rest is, and is as a
//! rule all of it.

use datatype::Scratch;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

const HEAD: usize = 256;
const LENGTH: usize = size_of::<usize>();

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Head,
    Rest,
}

pub struct Letter {
    pub head: Scratch,
    pub rest: Option<Scratch>,
}

fn holding(bytes: &[u8]) -> Scratch {
    let scratch = Scratch::bytes(bytes.len());
    scratch.buffer().unpack(0, bytes);
    scratch
}

impl Letter {
    pub fn of(value: &impl Serialize) -> Self {
        let mut bytes = postcard::to_extend(value, vec![0; LENGTH]).expect("numbers can be encoded");
        let rest = bytes.split_off(bytes.len().min(HEAD));
        bytes[..LENGTH].copy_from_slice(&rest.len().to_ne_bytes());
        Self { head: holding(&bytes), rest: (!rest.is_empty()).then(|| holding(&rest)) }
    }
}

/// `receive` fills the room that it is given, and gives its bytes. A head that stays unfilled reads as zeros.
pub async fn read<T: DeserializeOwned, F: Future<Output = Result<Vec<u8>>>>(
    receive: impl Fn(Part, Scratch) -> F,
) -> Result<T> {
    let mut bytes = receive(Part::Head, holding(&[0; HEAD])).await?;
    if let rest @ 1.. = bytemuck::pod_read_unaligned::<usize>(&bytes[..LENGTH]) {
        bytes.extend(receive(Part::Rest, Scratch::bytes(rest)).await?);
    }
    postcard::from_bytes(&bytes[LENGTH..]).map_err(Error::other)
}
