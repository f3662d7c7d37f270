//! Letters to and from other hosts' stewards, as a stream of bytes for each on the job's own network.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::Post;
use crate::control::frame::{Decoder, encode};
use crate::foreign::steward::Letter;

#[derive(Default)]
pub struct Mail {
    /// `None` until the network has started, and in a job that has none.
    pub post: Option<Arc<dyn Post>>,
    incoming: BTreeMap<u32, Decoder>,
    unsent: BTreeMap<u32, VecDeque<u8>>,
}

impl Mail {
    pub fn feed(&mut self, from: u32, bytes: &[u8]) {
        self.incoming.entry(from).or_default().feed(bytes);
    }

    pub fn take(&mut self) -> Option<(u32, Letter)> {
        self.incoming.iter_mut().find_map(|(&from, decoder)| Some((from, decoder.take().ok()??)))
    }

    pub fn queue(&mut self, to: u32, letter: &Letter) {
        self.unsent.entry(to).or_default().extend(encode(letter));
    }

    /// Says whether there was anything to send.
    pub fn send(&mut self) -> bool {
        let Some(post) = self.post.as_ref().filter(|_| !self.unsent.is_empty()) else { return false };
        self.unsent.retain(|&to, bytes| {
            let taken = post.send(to, bytes.make_contiguous());
            bytes.drain(..taken);
            !bytes.is_empty()
        });
        true
    }

    pub fn has_backlog(&self) -> bool {
        self.post.is_some() && !self.unsent.is_empty()
    }

    /// Whether all letters to a rank would outlive this process.
    pub fn is_drained(&self, to: u32) -> bool {
        self.post.as_ref().is_none_or(|post| !self.unsent.contains_key(&to) && post.is_drained(to))
    }

    pub fn abandon(&mut self, rank: u32) {
        self.unsent.remove(&rank);
        self.post.iter().for_each(|post| post.abandon(rank));
    }
}
