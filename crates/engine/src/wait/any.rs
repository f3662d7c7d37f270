//! Finding the request that is done among many, oldest first so that none starves.
//!
//! A long array is not scanned at every call. Each slot remembers where it was last seen, so a
//! completion can be checked against that one place; a scan only refreshes those hints.

use super::{Goal, Wait};
use crate::protocol::Core;
use crate::protocol::slots::Slots;
use crate::{Class, Engine, RequestId, RequestSet};

/// Arrays up to this long are simply scanned.
const SHORT: usize = 16;

/// The state of one call's search. What it finds is an index, or `None` if no request is active.
struct Search {
    /// `Slots::completions` and `Slots::unhinted` when the array was last scanned.
    scanned: Option<u64>,
    unhinted: u64,
    /// Looks left before a scan, in case a request was done before it had a hint.
    patience: usize,
}

impl Search {
    fn new(patience: usize) -> Self {
        Self { scanned: None, unhinted: u64::MAX, patience }
    }

    #[inline]
    fn look(&mut self, slots: &mut Slots, set: &impl RequestSet) -> Option<Option<usize>> {
        if self.scanned == Some(slots.completions) {
            return None;
        }
        if set.count() > SHORT && slots.since_scan < set.count() {
            if let Some(index) = slots.next_recent(set) {
                slots.since_scan += 1;
                return Some(Some(index));
            }
            let calm = self.unhinted == u64::MAX || self.unhinted == slots.unhinted;
            self.unhinted = slots.unhinted;
            self.patience = self.patience.saturating_sub(1);
            if calm && self.scanned.is_some() {
                self.scanned = Some(slots.completions);
            }
            if calm && (self.patience > 0 || self.scanned.is_some()) {
                return None;
            }
        }
        (self.scanned, self.unhinted) = (Some(slots.completions), slots.unhinted);
        slots.scan(set)
    }
}

impl Slots {
    pub(super) fn demand_scan(&mut self) {
        self.since_scan = usize::MAX;
    }

    fn next_recent(&mut self, set: &impl RequestSet) -> Option<usize> {
        while let Some(id) = self.recent.pop_front() {
            let Some(index) = self.get(id).map(|slot| slot.hint as usize) else { continue };
            if !self.is_over(id) {
            } else if index < set.count() && set.request(index) == Some(id) {
                return Some(index);
            } else {
                self.unhinted += 1;
            }
        }
        None
    }

    fn scan(&mut self, set: &impl RequestSet) -> Option<Option<usize>> {
        let (mut active, mut oldest) = (false, None);
        let mut done: Vec<(u64, RequestId)> = Vec::new();
        for index in 0..set.count() {
            let Some(id) = set.request(index) else { continue };
            active = true;
            let over = self.is_over(id);
            let Some(slot) = self.get(id).filter(|_| id != RequestId::SENT) else { return Some(Some(index)) };
            if set.count() > SHORT {
                slot.hint = index as u32;
                done.extend(over.then_some((slot.order, id)));
            }
            if over && oldest.is_none_or(|(order, _)| slot.order < order) {
                oldest = Some((slot.order, index));
            }
        }
        if set.count() > SHORT {
            done.sort_unstable_by_key(|&(order, _)| order);
            // Another thread's array may have had entries here; it will scan again.
            self.unhinted += u64::from(!self.recent.is_empty());
            self.recent = done.into_iter().skip(1).map(|(_, id)| id).collect();
            // The hints of an array that has been emptied say nothing of the next one.
            self.since_scan = if active { 0 } else { usize::MAX };
        }
        oldest.map(|(_, index)| Some(index)).or((!active).then_some(None))
    }
}

impl Core {
    fn interrupted(&self, set: &impl RequestSet) -> Option<usize> {
        let is_held_up = |id| self.interruption(id, Class::ProcFailedPending).is_some();
        let count = if self.damage.dead.is_empty() { 0 } else { set.count() };
        (0..count).find(|&index| set.request(index).is_some_and(is_held_up))
    }
}

impl Engine {
    /// Waits until a request is done and gives its index, or `None` if none is active. It takes nothing.
    /// The request may instead be pending, with an [`Self::interruption`].
    pub fn await_any(&self, call: &'static str, set: &impl RequestSet) -> Option<usize> {
        let mut search = Search::new(if self.job().crowded { 2 } else { (set.count() / 16).min(100) });
        let look = |core: &mut Core| search.look(&mut core.slots, set);
        let found = self.wait_until(&Wait { call, goal: Goal::Any(set) }, look);
        found.unwrap_or_else(|_| {
            self.lock().interrupted(set).or_else(|| (0..set.count()).find(|&at| set.request(at).is_some()))
        })
    }

    /// As `await_any`, but `None` at once if all are still pending.
    pub fn test_any(&self, set: &impl RequestSet) -> Option<Option<usize>> {
        self.test_requests(Goal::Any(set), |core| {
            Search::new(0).look(&mut core.slots, set).or_else(|| core.interrupted(set).map(Some))
        })
    }
}
