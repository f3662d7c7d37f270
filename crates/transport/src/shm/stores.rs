//! Chooses how a sender writes long frames, and how a receiver writes a buffer that no cache can hold.
//!
//! A plain store must first take its line from the reader's cache. Between cores that share no cache
//! that is three times slower than streaming the line to memory, and between neighbours it is faster.
//! Ranks move, and a virtual machine hides where they are, so the sender times both ways as it goes.
//! For a very large buffer, either way can be a quarter slower than the other, by the processor.

use std::time::Instant;

use super::segment::LAP;

/// A shorter frame is always written plainly.
const SHORTEST: usize = 4096;
/// One frame in so many is timed, except in a trial.
const TIMED: u32 = 8;
/// In each stretch of this many bytes, the slower way is tried for a little over a lap. For the lap itself,
/// lines are still where the old way left them, and times mislead.
const PERIOD: usize = 128 * LAP;
const TRIAL: std::ops::Range<usize> = 2 * LAP..3 * LAP + LAP / 16;

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    #[default]
    Plain,
    Streaming,
}

/// Streaming must win well, since the reader then has to go to memory, which the sender does not see.
pub(super) type FrameStores = Chooser<16>;
/// Plain stores must win by an eighth, since a short trial of them does not pay for writing its lines back.
pub type BufferStores = Chooser<7>;

/// The time of streaming counts for so many `EIGHTHS` of itself.
#[derive(Default)]
pub struct Chooser<const EIGHTHS: u64> {
    /// Nanoseconds for 4 KiB, for each way; zero until it has been tried.
    costs: [u32; 2],
    prefers_streaming: bool,
    last: Stores,
    /// Bytes written since the way changed, and since the period began.
    since_change: usize,
    in_period: usize,
    frames: u32,
}

impl<const EIGHTHS: u64> Chooser<EIGHTHS> {
    #[inline]
    pub fn write(&mut self, len: usize, fill: impl FnOnce(Stores)) {
        let (stores, is_timed) = if len < SHORTEST { (Stores::Plain, false) } else { self.next(len) };
        let start = is_timed.then(Instant::now);
        fill(stores);
        if let Some(start) = start {
            self.learn(stores, (start.elapsed().as_nanos() as usize * SHORTEST / len) as u32);
        }
    }

    fn streaming_wins(&self) -> bool {
        let [plain, streaming] = self.costs.map(u64::from);
        streaming != 0 && streaming * EIGHTHS < plain * 8
    }

    fn next(&mut self, len: usize) -> (Stores, bool) {
        let is_trial = TRIAL.contains(&self.in_period);
        if !is_trial {
            self.prefers_streaming = self.streaming_wins();
        }
        let stores = if self.prefers_streaming != is_trial { Stores::Streaming } else { Stores::Plain };
        if std::mem::replace(&mut self.last, stores) != stores {
            self.since_change = 0;
        }
        let is_timed = self.since_change >= LAP && (is_trial || self.frames.is_multiple_of(TIMED));
        self.since_change = self.since_change.saturating_add(len);
        (self.in_period, self.frames) = ((self.in_period + len) % PERIOD, self.frames.wrapping_add(1));
        (stores, is_timed)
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

    const FRAME: usize = 32 << 10;

    /// The percentage of frames that are streamed in the second of two periods. Plain stores have this cost,
    /// unless the frame a lap earlier was streamed.
    fn streamed<const N: u64>(chooser: &mut Chooser<N>, plain_cost: impl Fn(usize) -> u32) -> usize {
        let mut ways = vec![chooser.last; LAP / FRAME];
        for number in 0..2 * PERIOD / FRAME {
            let (stores, is_timed) = chooser.next(FRAME);
            let cost = match (stores, ways[number]) {
                (Stores::Streaming, _) => 550,
                (Stores::Plain, Stores::Streaming) => 1700,
                (Stores::Plain, Stores::Plain) => plain_cost(number),
            };
            is_timed.then(|| chooser.learn(stores, cost));
            ways.push(stores);
        }
        let last = ways.iter().rev().take(PERIOD / FRAME);
        last.filter(|&&stores| stores == Stores::Streaming).count() * 100 / (PERIOD / FRAME)
    }

    #[test]
    fn the_choice_follows_the_cores_and_not_an_interrupt_or_its_own_past() {
        let mut chooser = FrameStores::default();
        assert!(streamed(&mut chooser, |_| 400) <= 2);
        assert!(streamed(&mut chooser, |number| if number % 100 < 8 { 90_000 } else { 400 }) <= 2);
        assert!(streamed(&mut chooser, |_| 1700) >= 98);
        assert!(streamed(&mut chooser, |_| 400) <= 2);
    }

    #[test]
    fn a_near_tie_streams_a_buffer_and_not_a_frame() {
        assert!(streamed(&mut FrameStores::default(), |_| 530) <= 2);
        assert!(streamed(&mut BufferStores::default(), |_| 530) >= 98);
        assert!(streamed(&mut BufferStores::default(), |_| 440) <= 2);
    }
}
