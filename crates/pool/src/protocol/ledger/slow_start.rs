//! Where a host has more agents than cores, they start by degrees.
//!
//! An agent's first tasks cost it fresh memory and cold caches, and gain nothing while the cores are busy. So
//! at each tick that finds tasks waiting, one more starts. If no task has ended since the last tick, the tasks
//! are long, and twice as many agents run.

use super::Ledger;
use super::records::{Slot, SlowStart};

impl Ledger {
    pub(super) fn start_slowly(&mut self, allowed: usize) {
        let done_at_last_tick = self.summary.done;
        self.slow_start = Some(SlowStart { allowed, done_at_last_tick, ..SlowStart::default() });
    }

    /// Lists an agent that wants a task as waiting, unless it is held back.
    pub(super) fn let_in(&mut self, slot: Slot) {
        let member = &mut self.members[slot as usize];
        if let Some(start) = self.slow_start.as_mut().filter(|_| !member.has_started) {
            if start.started >= start.allowed {
                start.held_back.insert(slot);
                return;
            }
            start.started += 1;
        }
        member.has_started = true;
        self.waiting.insert((member.host, slot));
    }

    /// Whether the coordinator should tick.
    pub fn holds_agents_back(&self) -> bool {
        self.slow_start.as_ref().is_some_and(|start| !start.held_back.is_empty()) && !self.queue.is_empty()
    }

    pub(super) fn start_more(&mut self) {
        let Some(start) = &mut self.slow_start else { return };
        let has_ended =
            std::mem::replace(&mut start.done_at_last_tick, self.summary.done) != self.summary.done;
        start.allowed = start.started + if has_ended { 1 } else { start.started };
        let more = (start.started..start.allowed).map_while(|_| start.held_back.pop_last());
        more.collect::<Vec<_>>().into_iter().for_each(|slot| self.let_in(slot));
    }
}
