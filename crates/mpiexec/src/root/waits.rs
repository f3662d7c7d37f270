//! What the root has heard from ranks that wait, and what it makes of that so far.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bootstrap::control::{Member, Waiting};

/// Reports that come together are looked at together.
const BATCH: Duration = Duration::from_millis(20);

pub(super) const BETWEEN_INQUIRIES: Duration = Duration::from_millis(300);

pub(super) struct Heard {
    pub(super) waiting: Waiting,
    /// The inquiry that was the latest when the root first heard of this spell of waiting.
    pub(super) first_heard: u32,
    /// Whether a warning has named this spell.
    pub(super) is_warned_of: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Proven,
    /// Only a revocation by a rank that still runs could end it.
    Revocable,
    Suspected,
}

#[derive(Default)]
pub struct Stalls {
    pub(super) heard: BTreeMap<Member, Heard>,
    pub(super) inquiry: u32,
    pub(super) asked: Option<Instant>,
    pub(super) review: Option<Instant>,
    /// A verdict on some ranks that only lacks their source lines, and when to do without.
    pub(super) finding: Option<(Verdict, Vec<Member>, Instant)>,
}

impl Stalls {
    pub fn hear(&mut self, member: Member, mut waiting: Waiting) {
        let earlier = self.heard.get(&member).filter(|it| it.waiting.spell == waiting.spell);
        let is_warned_of = earlier.is_some_and(|it| it.is_warned_of);
        // A thread that has since ended may have freed another rank, so all must be asked again.
        let unchanged = earlier.filter(|it| it.waiting.prospect == waiting.prospect);
        let first_heard = unchanged.map_or(self.inquiry, |it| it.first_heard);
        // Only the answer to an inquiry has the line. A verdict may still be waiting for other ranks' lines.
        let same_call = earlier.filter(|it| it.waiting.call == waiting.call);
        waiting.place = waiting.place.or_else(|| same_call?.waiting.place.clone());
        self.heard.insert(member, Heard { waiting, first_heard, is_warned_of });
        self.stir();
    }

    pub fn forget(&mut self, member: Member) {
        self.heard.remove(&member);
        if !self.heard.is_empty() {
            self.stir();
        }
    }

    pub(super) fn stir(&mut self) {
        let soon = Instant::now() + BATCH;
        self.review = Some(self.review.map_or(soon, |at| at.min(soon)));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.review
    }
}
