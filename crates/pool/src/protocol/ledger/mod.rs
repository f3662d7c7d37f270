//! The pool's record of agents, tasks and holders. Equal entries give equal ledgers.

mod copies;
mod ending;
mod members;
mod outcomes;
mod records;
mod schedule;
mod slow_start;
mod tasks;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::orders::{Card, Entry, Notice, Order, Request, Resumption};
use crate::ids::Ids;
use crate::task::{Body, Key, Outcome, Who};
use crate::{Progress, Summary};
use records::{Item, Member, Place, Slot, SlowStart, Standing, State};

/// The coordinator and its deputies.
pub const KEEPERS: usize = 3;

/// A sponsor, its ticket and its joiners.
type Application = (Slot, u64, Vec<(Who, Card)>);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    members: Vec<Member>,
    slots: BTreeMap<Who, Slot>,
    /// No agent before this slot is left.
    most_senior: usize,
    staying: usize,
    ungreeted: usize,
    hosts: BTreeSet<u64>,
    leavers: BTreeSet<Slot>,
    last_to_leave: Slot,
    released: usize,
    /// They wait until all agents have said how they are reached.
    applicants: Vec<Application>,

    items: BTreeMap<Key, Box<Item>>,
    /// How many of the items are tasks.
    open: usize,
    /// The tasks by id, from the first time that one is cancelled.
    by_id: Option<BTreeSet<(u64, Key)>>,
    queue: BTreeMap<Place, Key>,
    /// Counts the tasks that have been queued, to order those of one priority.
    arrivals: u64,
    /// Agents that wait for a task, by host; those of them that have reserved one; agents that could.
    waiting: BTreeSet<(u64, Slot)>,
    expectant: Vec<Slot>,
    unreserved: BTreeSet<Slot>,
    slow_start: Option<SlowStart>,
    /// The suspects that are running again, and whether one has had a second agent die.
    on_trial: BTreeSet<Key>,
    has_seen_a_killer: bool,

    /// Items whose copies need a look, those that lacked an agent with room, and those whose holder has died.
    changed: BTreeSet<Key>,
    starved: VecDeque<Key>,
    repairs: BTreeSet<Key>,
    /// Pushes that wait for room: the agent, and the task that they are in.
    blocked: BTreeSet<(Slot, Option<Key>)>,
    /// Where the search for a holder goes on, so that copies are spread evenly.
    next_holder: usize,
    /// Agents whose claims and owed outcomes need a look.
    to_review: BTreeSet<Slot>,

    /// Outcomes that have not been passed on, each with whether it is to be kept.
    news: VecDeque<(Outcome<Body>, bool)>,
    /// The outcomes that are kept: those with an empty result, the others, and the first of each id there.
    empty: Ids,
    kept: Vec<Outcome<Body>>,
    kept_by_id: BTreeMap<u64, usize>,
    /// The tasks that wait for results; and for each id the tasks that lack it, with the input's place.
    awaiting: BTreeSet<Key>,
    awaited: BTreeSet<(u64, Key, u32)>,
    /// Agents that get outcomes as they come, and agents that will want them by the end.
    listeners: BTreeSet<Slot>,
    late_listeners: BTreeSet<Slot>,

    resumption: Option<Arc<Resumption>>,
    /// With a journal, the ids of this run's tasks that were pushed outside any other.
    roots: Ids,
    summary: Summary,
    fault: Option<String>,
    tolerates_failures: bool,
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
        // The sender keeps its requests until it hears that they were taken.
        if requests.iter().any(|it| matches!(it, Request::Commit { parent: None, .. })) {
            let given = self.member(slot).orders_given();
            self.fresh.entry(slot).or_insert(given);
        }
    }

    fn take_request(&mut self, slot: Slot, request: &Request) {
        match *request {
            Request::Seen(count) => self.member_mut(slot).forget_orders(count),
            _ if self.ended && !matches!(request, Request::Admit { .. }) => {}
            Request::Resume(ref resumption, ref results) => self.resume(resumption, results),
            Request::Hello(ref greeting) => self.greet(slot, greeting),
            Request::Watch => self.member_mut(slot).watches = true,
            Request::Commit { ref tasks, ref parent, ticket } => self.stage(slot, tasks, parent, ticket),
            Request::StartMore => self.start_more(),
            Request::Next => self.start_waiting(slot),
            Request::GiveBack(key, ref blame) => self.give_back(slot, key, blame.clone()),
            Request::Holds(key) => self.add_holder(key, slot),
            Request::Missed { key, from } => self.miss(key, slot, from),
            Request::Refused { key, seen } => self.refuse(key, slot, seen),
            Request::Blocked { parent, seen } => {
                self.blocked.extend((seen >= self.member(slot).last_drop).then_some((slot, parent)));
            }
            Request::Unblocked(parent) => self.unblock(slot, parent),
            Request::Listen => self.listen(slot),
            Request::Collect(read) => self.member_mut(slot).collects = read == self.member(slot).deliveries,
            Request::Hold(holds) => self.member_mut(slot).holds_open = holds,
            Request::Cancel { id, ticket } => {
                let yes = self.cancel(id);
                self.order(slot, Order::Answer { ticket, yes });
            }
            Request::Stop(ref fault) => self.stop(fault.clone()),
            Request::Admit { ref joiners, ticket } => self.applicants.push((slot, ticket, joiners.clone())),
            Request::Leave => self.start_leaving(slot),
        }
    }

    /// Gives every order that the state calls for.
    fn settle(&mut self) {
        self.admit_applicants();
        self.keep_one_agent();
        loop {
            self.catch_up();
            self.dispatch();
            if !self.is_behind() && !self.unstick() && !self.wind_up() {
                break;
            }
        }
        self.release_leavers();
    }

    fn is_behind(&self) -> bool {
        !(self.changed.is_empty() && self.news.is_empty() && self.to_review.is_empty())
    }

    fn catch_up(&mut self) {
        while self.is_behind() {
            while let Some(key) = self.changed.pop_first() {
                self.tend(key);
            }
            while let Some((outcome, keep)) = self.news.pop_front() {
                self.pass_on(outcome, keep);
            }
            while let Some(slot) = self.to_review.pop_first() {
                self.changed.extend(&self.members[slot as usize].hands);
                self.deliver(slot);
            }
        }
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
        let members = (self.most_senior as Slot..).zip(&self.members[self.most_senior..]);
        members.filter(|(_, member)| member.standing != Standing::Gone)
    }

    fn slots_where(&self, condition: impl Fn(&Member) -> bool) -> Vec<Slot> {
        self.present().filter(|(_, member)| condition(member)).map(|(slot, _)| slot).collect()
    }

    /// The agents that have not gone, the most senior first.
    pub fn agents(&self) -> impl Iterator<Item = Who> {
        self.present().map(|(_, member)| member.who)
    }

    /// The slot of an agent that has not gone.
    pub fn slot_of(&self, who: Who) -> Option<Slot> {
        self.slots.get(&who).copied().filter(|&slot| self.member(slot).standing != Standing::Gone)
    }

    pub fn stays(&self, who: Who) -> bool {
        self.slot_of(who).is_some_and(|slot| self.member(slot).stays())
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
        let (mut running, mut staged) = (0, 0);
        for (_, member) in self.present() {
            running += member.hands.iter().filter(|key| self.is_running(**key)).count();
            for batch in &member.batches {
                running += usize::from(batch.parent.is_some());
                staged += batch.items.iter().filter(|key| !key.is_result()).count();
            }
        }
        let (queued, running) = ((self.open - staged - running) as u64, running as u64);
        Progress { queued, running, ..Progress::at_end(&self.summary, self.staying as u64) }
    }

    fn is_running(&self, key: Key) -> bool {
        matches!(self.items[&key].state, State::Running(_))
    }

    /// How many agents there have ever been.
    pub fn slots(&self) -> usize {
        self.members.len()
    }

    /// Why the pool neither ends nor goes on, if its programs are the cause.
    pub fn obstruction(&self) -> Option<String> {
        let staying = || self.members.iter().filter(|member| member.stays());
        if staying().any(|member| member.holds_open || !member.hands.is_empty()) {
            return None;
        }
        if self.open > self.awaiting.len() {
            let text = "a task pool has tasks, but all its agents wait for results; one must take them";
            return staying().all(|member| member.collects && member.wanted == 0).then(|| text.to_owned());
        }
        let mut laggards = staying().filter(|member| !member.waits());
        let (rank, others) = (laggards.next()?.who.rank, laggards.count());
        staying().any(Member::waits).then(|| {
            format!(
                "a task pool has no task left, but world rank {rank} and {others} more of its agents have \
                 not asked for one; it ends once each agent waits for a task or has left"
            )
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }
}
