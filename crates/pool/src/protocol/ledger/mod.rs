//! The pool's record of agents, tasks and holders. Equal entries give equal ledgers.

mod copies;
mod members;
mod records;
mod schedule;
mod tasks;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::orders::{Card, Entry, Notice, Order, Request};
use crate::task::{Key, Who};
use crate::{Progress, Summary};
use records::{Doing, Member, Place, Slot, Standing, Task};

/// The coordinator and its deputies.
pub const KEEPERS: usize = 3;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    members: Vec<Member>,
    slots: BTreeMap<Who, Slot>,
    tasks: BTreeMap<Key, Task>,
    queue: BTreeMap<Place, Key>,
    /// Counts the tasks that have been queued, to order those of one priority.
    arrivals: u64,
    /// Agents that wait for a task, and agents that could fetch their next one.
    waiting: Vec<Slot>,
    unreserved: BTreeSet<Slot>,
    /// Tasks whose copies need a look, and those that lacked an agent with room.
    changed: BTreeSet<Key>,
    starved: VecDeque<Key>,
    /// Where the search for a holder goes on, so that copies are spread evenly.
    next_holder: usize,
    last_to_leave: Slot,
    /// Sponsors and their joiners, who wait until all agents have said how they are reached.
    applicants: Vec<(Slot, Vec<(Who, Card)>)>,
    summary: Summary,
    ended: bool,
    /// For each agent with new orders, the number of the first.
    fresh: BTreeMap<Slot, u64>,
}

impl Ledger {
    pub fn new(founders: &[Who]) -> Self {
        let mut ledger = Self::default();
        founders.iter().for_each(|&who| ledger.add_member(who, None));
        ledger
    }

    /// Takes in entries, and gives the messages that follow from them.
    pub fn apply(&mut self, entries: &[Entry]) -> Vec<(Who, Notice)> {
        let mut messages = Vec::new();
        for entry in entries {
            let (Entry::Requests { from: who, .. } | Entry::Gone(who)) = entry;
            let Some(slot) = self.slot_of(*who) else { continue };
            if let Entry::Requests { first, requests, .. } = entry {
                self.take_requests(slot, *first, requests);
            } else {
                self.remove_member(slot);
                messages.push((*who, Notice::Dismissed));
            }
        }
        self.settle();
        let fresh = std::mem::take(&mut self.fresh);
        messages.extend(fresh.into_iter().map(|(slot, first)| self.member(slot).orders_from(first)));
        messages
    }

    fn take_requests(&mut self, slot: Slot, first: u64, requests: &[Request]) {
        let Some(repeated) = self.member(slot).requests_taken.checked_sub(first) else { return };
        for request in requests.iter().skip(repeated as usize) {
            self.member_mut(slot).requests_taken += 1;
            self.take_request(slot, request);
        }
    }

    fn take_request(&mut self, slot: Slot, request: &Request) {
        match *request {
            Request::Seen(count) => self.member_mut(slot).forget_orders(count),
            Request::Hello(ref greeting) => self.greet(slot, greeting),
            Request::Watch => self.member_mut(slot).watches = true,
            Request::Commit { ref tasks, ref result } => self.stage(slot, tasks, result.clone()),
            Request::Next => self.start_waiting(slot),
            Request::GiveBack { blame } => self.give_back(slot, blame),
            Request::Holds(key) => self.add_holder(key, slot),
            Request::Missed { key, from } => self.miss(key, slot, from),
            Request::Refused { key, seen } => self.refuse(key, slot, seen),
            Request::Blocked { seen } => {
                let member = self.member_mut(slot);
                member.blocked = seen >= member.last_drop;
            }
            Request::Unblocked => self.make_room(slot),
            Request::Admit(ref joiners) => self.applicants.push((slot, joiners.clone())),
            Request::Leave => self.start_leaving(slot),
        }
    }

    /// Gives every order that the state calls for.
    fn settle(&mut self) {
        self.admit_applicants();
        self.keep_one_agent();
        loop {
            while let Some(key) = self.changed.pop_first() {
                self.tend(key);
            }
            self.dispatch();
            if self.changed.is_empty() && !self.unstick() {
                break;
            }
        }
        self.end_if_idle();
        self.release_leavers();
    }

    fn order(&mut self, slot: Slot, order: Order) {
        let member = &mut self.members[slot as usize];
        if member.standing != Standing::Gone {
            self.fresh.entry(slot).or_insert(member.orders_given());
            member.unconfirmed.push_back(order);
        }
    }

    fn member(&self, slot: Slot) -> &Member {
        &self.members[slot as usize]
    }

    fn member_mut(&mut self, slot: Slot) -> &mut Member {
        &mut self.members[slot as usize]
    }

    fn present(&self) -> impl Iterator<Item = (Slot, &Member)> {
        (0..).zip(&self.members).filter(|(_, member)| member.standing != Standing::Gone)
    }

    /// The agents that have not gone, the most senior first.
    pub fn agents(&self) -> impl Iterator<Item = Who> {
        self.present().map(|(_, member)| member.who)
    }

    /// The slot of an agent that has not gone.
    pub fn slot_of(&self, who: Who) -> Option<Slot> {
        self.slots.get(&who).copied().filter(|&slot| self.member(slot).standing != Standing::Gone)
    }

    /// All that an earlier coordinator may have failed to send.
    pub fn unconfirmed(&self) -> Vec<(Who, Notice)> {
        let message = |member: &Member| match member.standing {
            Standing::Gone => (member.who, Notice::Dismissed),
            _ => member.orders_from(member.orders_confirmed),
        };
        self.members.iter().map(message).collect()
    }

    pub fn watchers(&self) -> impl Iterator<Item = Who> {
        self.present().filter(|(_, member)| member.watches).map(|(_, member)| member.who)
    }

    pub fn progress(&self) -> Progress {
        let mut progress = Progress::at_end(&self.summary, 0);
        let mut staged = 0;
        for (_, member) in self.present() {
            progress.agents += u64::from(member.standing == Standing::Staying);
            progress.running += u64::from(matches!(member.doing, Doing::Running(_)));
            for batch in &member.batches {
                progress.running += u64::from(batch.parent.is_some());
                staged += batch.tasks.len() as u64;
            }
        }
        Progress { queued: self.tasks.len() as u64 - staged - progress.running, ..progress }
    }

    /// How many agents there have ever been.
    pub fn slots(&self) -> usize {
        self.members.len()
    }

    /// When only agents that have not asked for a task keep the others waiting, those agents.
    pub fn laggards(&self) -> Vec<Who> {
        let awaited = self.tasks.is_empty() && !self.waiting.is_empty();
        let lags = |member: &&Member| awaited && member.stays() && member.doing == Doing::OwnWork;
        self.members.iter().filter(lags).map(|member| member.who).collect()
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }
}
