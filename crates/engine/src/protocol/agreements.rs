//! The tags of agreements, which outlast a revocation, and are refused once their agreement is over.

use super::*;

/// Agreements use the highest collective tags, one for each step.
pub const FIRST_AGREEMENT: u32 = 0xe000_0000;
/// The tags just below are those by which check mode compares the ranks' collectives.
pub const COMPARISON_TAGS: Range<u32> = 0xd000_0000..FIRST_AGREEMENT;
pub const STEPS: u32 = 4;
const NUMBERS: u32 = 1 << 26;

pub fn is_agreement(tag: u32) -> bool {
    (FIRST_AGREEMENT..ANY).contains(&tag)
}

pub fn number_of(tag: u32) -> u32 {
    (tag - FIRST_AGREEMENT) / STEPS
}

/// The agreements that have begun on one context.
#[derive(Default)]
pub struct Agreements {
    next: u32,
    pub open: FxHashSet<u32>,
}

impl Agreements {
    pub fn begin(&mut self) -> u32 {
        let number = self.next;
        self.next = (number + 1) % NUMBERS;
        self.open.insert(number);
        number
    }

    pub fn is_over(&self, tag: u32) -> bool {
        let number = number_of(tag);
        (1..NUMBERS / 2).contains(&(self.next.wrapping_sub(number) % NUMBERS)) && !self.open.contains(&number)
    }
}
