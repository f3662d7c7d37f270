//! Chooses how a sender writes long frames.
//!
//! A plain store must first take its line from the reader's cache. Between cores that share no cache
//! that is three times slower than streaming the line to memory, and between neighbours it is faster.
//! Ranks move, and a virtual machine hides where they are, so the sender times both ways as it goes.

use std::time::Instant;

/// A shorter frame is always written plainly.
const SHORTEST: usize = 4096;
/// One frame in so many is timed, and one in so many is written the other way.
const TIMED: u32 = 8;
const TRIED: u32 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    Plain,
    Streaming,
}

#[derive(Default)]
pub(super) struct Chooser {
    /// Nanoseconds for 4 KiB, for each way; zero until it has been tried.
    costs: [u32; 2],
    frames: u32,
}

impl Chooser {
    #[inline]
    pub fn write(&mut self, frame: &mut [u8], fill: impl FnOnce(&mut [u8], Stores)) {
        let (stores, is_timed) = if frame.len() < SHORTEST { (Stores::Plain, false) } else { self.next() };
        let start = is_timed.then(Instant::now);
        fill(frame, stores);
        if let Some(start) = start {
            self.learn(stores, (start.elapsed().as_nanos() as usize * SHORTEST / frame.len()) as u32);
        }
    }

    fn next(&mut self) -> (Stores, bool) {
        self.frames = self.frames.wrapping_add(1);
        let [plain, streaming] = self.costs;
        // The reader then has to go to memory, which the sender does not see.
        let prefers_streaming = streaming != 0 && streaming.saturating_add(streaming / 2) < plain;
        let streams = prefers_streaming != self.frames.is_multiple_of(TRIED);
        (if streams { Stores::Streaming } else { Stores::Plain }, self.frames.is_multiple_of(TIMED))
    }

    /// A page fault or an interrupt can only lengthen a sample, so costs fall at once and rise slowly.
    fn learn(&mut self, stores: Stores, sample: u32) {
        let cost = &mut self.costs[stores as usize];
        *cost = if *cost == 0 { sample } else { sample.min(cost.saturating_add(*cost / 4 + 1)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a thousand frames that are streamed, where each way has this cost.
    fn streamed(chooser: &mut Chooser, cost: impl Fn(Stores, u32) -> u32) -> usize {
        let frame = |number| {
            let (stores, is_timed) = chooser.next();
            if is_timed {
                chooser.learn(stores, cost(stores, number));
            }
            stores
        };
        (0..1000).map(frame).filter(|&stores| stores == Stores::Streaming).count()
    }

    #[test]
    fn the_choice_follows_the_cores_and_not_an_interrupt() {
        let near = |stores, _| if stores == Stores::Plain { 400 } else { 550 };
        let far = |stores, _| if stores == Stores::Plain { 1700 } else { 550 };
        let interrupted = |stores, number| if number % 100 < 8 { 90_000 } else { near(stores, number) };
        let mut chooser = Chooser::default();
        assert!(streamed(&mut chooser, near) < 20);
        assert!(streamed(&mut chooser, interrupted) < 20);
        assert!(streamed(&mut chooser, far) > 900);
        assert!(streamed(&mut chooser, near) < 100);
    }
}
