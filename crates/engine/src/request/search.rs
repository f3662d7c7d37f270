//! Finding the request that is done among many, oldest first so that none starves.
//!
//! A long array is not scanned at every call. Each slot remembers where it was last seen, so a
//! completion can be checked against that one place; a scan only refreshes those hints.

use super::*;

/// Arrays up to this long are simply scanned.
const SHORT: usize = 16;

/// The state of one call's search in one lane. What it finds is an index, or `None` if no request is active.
#[derive(Clone, Copy)]
pub struct Search {
    /// `Requests::completions` and `Requests::unhinted` when the array was last scanned.
    scanned: Option<u64>,
    unhinted: u64,
    /// Looks left before a scan, in case a request was done before it had a hint.
    patience: usize,
    /// A bit for each lane that exists.
    open: u8,
}

impl Search {
    pub fn new(patience: usize, open: u8) -> Self {
        Self { scanned: None, unhinted: u64::MAX, patience, open }
    }

    #[inline]
    pub fn look(&mut self, requests: &mut Requests, set: &impl RequestSet) -> Option<Option<usize>> {
        if self.scanned == Some(requests.completions) {
            return None;
        }
        if set.count() > SHORT && requests.since_scan < set.count() {
            if let Some(index) = requests.next_recent(set) {
                requests.since_scan += 1;
                return Some(Some(index));
            }
            let calm = self.unhinted == u64::MAX || self.unhinted == requests.unhinted;
            self.unhinted = requests.unhinted;
            self.patience = self.patience.saturating_sub(1);
            if calm && self.scanned.is_some() {
                self.scanned = Some(requests.completions);
            }
            if calm && (self.patience > 0 || self.scanned.is_some()) {
                return None;
            }
        }
        (self.scanned, self.unhinted) = (Some(requests.completions), requests.unhinted);
        requests.scan(set, self.open)
    }
}

impl Requests {
    /// Makes the next search scan, unless it has.
    pub fn demand_scan(&mut self) {
        self.since_scan = usize::MAX;
    }

    fn next_recent(&mut self, set: &impl RequestSet) -> Option<usize> {
        while let Some(index) = self.sent_at.pop() {
            if index < set.count() && set.request(index) == Some(RequestId::SENT) {
                return Some(index);
            }
        }
        while let Some(id) = self.recent.pop_front() {
            let Some(index) = self.get(id).and_then(|slot| Some(slot.hint? as usize)) else { continue };
            if index < set.count() && set.request(index) == Some(id) {
                return Some(index);
            }
            self.unhinted += 1;
        }
        None
    }

    fn scan(&mut self, set: &impl RequestSet, open: u8) -> Option<Option<usize>> {
        let (mut active, mut oldest) = (false, None);
        let mut done: Vec<(u64, RequestId)> = Vec::new();
        self.sent_at.clear();
        for index in 0..set.count() {
            let Some(id) = set.request(index) else { continue };
            active = true;
            if !self.owns(id, open) {
                continue;
            } else if id == RequestId::SENT && set.count() > SHORT {
                self.sent_at.push(index);
                continue;
            } else if id == RequestId::SENT || self.get(id).is_none() {
                return Some(Some(index));
            }
            let (over, slot) = (self.is_over(id), &mut self[id]);
            if set.count() > SHORT {
                slot.hint = Some(index as u32);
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
            self.sent_at.reverse();
            oldest = oldest.or_else(|| Some((0, self.sent_at.pop()?)));
            // The hints of an array that has been emptied say nothing of the next one.
            self.since_scan = if active { 0 } else { usize::MAX };
        }
        oldest.map(|(_, index)| Some(index)).or((!active).then_some(None))
    }
}
