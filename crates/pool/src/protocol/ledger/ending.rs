//! How the pool ends: when nothing is left to do, which a stop brings about.

use std::sync::Arc;

use super::Ledger;
use super::records::{Member, Standing};
use crate::protocol::orders::Order;

impl Ledger {
    /// The tasks that are running may still finish, and count.
    pub(super) fn stop(&mut self, fault: Option<String>) {
        let is_news = !self.summary.stopped || (self.fault.is_none() && fault.is_some());
        if !is_news {
            return;
        }
        (self.summary.stopped, self.fault) = (true, fault);
        for slot in self.slots_where(|member| member.greeted) {
            self.order(slot, Order::Stopped(self.fault.clone()));
        }
        let pending: Vec<_> = self.items.keys().copied().filter(|&key| self.is_pending(key)).collect();
        pending.into_iter().for_each(|key| self.discard(key));
    }

    /// Takes a step towards the end if all agents are idle. Says whether anything has changed.
    pub(super) fn wind_up(&mut self) -> bool {
        let is_at_work = |member: &Member| {
            let holds_open = member.holds_open && !self.summary.stopped;
            member.stays() && (holds_open || !member.waits() || !member.owed.is_empty())
        };
        if self.ended || self.open > self.awaiting.len() || self.members.iter().any(is_at_work) {
            return false;
        }
        if self.open > 0 {
            self.fail_the_awaiting();
        } else if !self.late_listeners.is_empty() {
            self.wake_late_listeners();
        } else {
            self.end();
        }
        true
    }

    fn end(&mut self) {
        self.ended = true;
        (self.kept, self.kept_by_id, self.empty) = Default::default();
        while let Some((&result, _)) = self.items.first_key_value() {
            self.remove_item(result);
        }
        let mut summary = std::mem::take(&mut self.summary);
        let mut failures: Vec<_> = summary.failed.into_iter().zip(summary.reasons).collect();
        failures.sort();
        (summary.failed, summary.reasons) = failures.into_iter().unzip();
        summary.lost.sort_unstable();
        let summary = Arc::new(summary);
        // A program that never reads the summary must not take the work for done.
        let is_undone = summary.failed.len() + summary.lost.len() > 0 && !self.tolerates_failures;
        let speaker = self.present().find(|(_, it)| it.standing != Standing::Released).map(|(slot, _)| slot);
        if let Some(slot) = speaker.filter(|_| is_undone) {
            self.order(slot, Order::Complain(summary.clone()));
        }
        self.waiting.clear();
        for slot in self.slots_where(Member::stays) {
            self.set_standing(slot, Standing::Leaving);
            self.order(slot, Order::End(summary.clone()));
        }
    }
}
