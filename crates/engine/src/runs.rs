//! Sequences of numbers as runs of evenly spaced ones, so that a row, a column or a reversal takes three words.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Run {
    pub first: u32,
    pub stride: i32,
    pub count: u32,
}

impl Run {
    pub const fn range(first: u32, count: u32) -> Self {
        Self { first, stride: 1, count }
    }

    #[inline(always)]
    pub fn at(self, index: u32) -> u32 {
        self.first.wrapping_add(index.wrapping_mul(self.stride as u32))
    }

    pub fn last(self) -> u32 {
        self.at(self.count - 1)
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |index| self.at(index))
    }

    pub fn index_of(self, number: u32) -> Option<u32> {
        let distance = number.wrapping_sub(self.first) as i32;
        let index = if self.stride == 1 { distance } else { distance.checked_div(self.stride)? } as u32;
        (index < self.count && self.at(index) == number).then_some(index)
    }

    pub fn skip(self, count: u32) -> Self {
        Self { first: self.at(count), count: self.count - count, ..self }
    }

    pub fn reversed(self) -> Self {
        Self { first: self.last(), stride: self.stride.wrapping_neg(), ..self }
    }

    /// How many of the first numbers lie in `bounds`, as the very first does.
    pub fn count_within(self, bounds: std::ops::Range<u32>) -> u32 {
        let room = if self.stride > 0 { bounds.end - 1 - self.first } else { self.first - bounds.start };
        self.count.min(room / self.stride.unsigned_abs() + 1)
    }

    /// How many of the first numbers of `next` continue this run, and the run with so many more.
    pub fn continued_by(self, next: Self) -> (u32, impl Fn(u32) -> Self + use<>) {
        let stride = if self.count == 1 { next.first.wrapping_sub(self.first) as i32 } else { self.stride };
        let most = match (Self { stride, ..self }.at(self.count) == next.first, next.stride == stride) {
            (false, _) => 0,
            (true, false) => 1,
            (true, true) => next.count,
        };
        (most, move |more| Self { stride, count: self.count + more, ..self })
    }
}

/// Makes each run as long as it can be, so that a sequence has one form however it was pieced together.
pub fn joined(pieces: impl IntoIterator<Item = Run>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for mut piece in pieces.into_iter().filter(|piece| piece.count > 0) {
        if let Some(last) = runs.last_mut()
            && let (taken @ 1.., longer) = last.continued_by(piece)
        {
            (*last, piece) = (longer(taken), piece.skip(taken));
        }
        runs.extend((piece.count > 0).then_some(if piece.count == 1 {
            Run::range(piece.first, 1)
        } else {
            piece
        }));
    }
    runs
}
