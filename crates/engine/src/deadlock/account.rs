//! Works out what a wait depends on, and who could end it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::Ordering;

use bootstrap::control::{Operation, Prospect, Traffic, Waiting};

use super::detector::Detector;
use super::words::{self, Need};
use crate::goal::{Goal, Wait};
use crate::ids::PeerId;
use crate::lane::LaneState;
use crate::members::Members;
use crate::protocol::{Posting, is_agreement};
use crate::request::{Phase, Slot, Work};
use crate::status::ANY;

const OPERATIONS_SHOWN: usize = 3;

/// Words for the first few of some needs.
#[derive(Default)]
struct Listing {
    count: usize,
    operations: Vec<Operation>,
    notes: BTreeSet<String>,
}

impl Listing {
    fn add(&mut self, state: &mut LaneState, needs: &[Need]) {
        for need in needs.iter().take(OPERATIONS_SHOWN.saturating_sub(self.count)) {
            self.operations.push(words::operation(state, need));
            self.notes.extend(words::note(state, need));
        }
        self.count += needs.len();
    }
}

impl Detector {
    /// With no `wait`, the program is testing, and any of its requests may be the one. `has_tests` says that it
    /// has tested since anything happened.
    pub(super) fn account(&self, wait: Option<&Wait<'_>>, has_tests: bool) -> Waiting {
        let (goal, job) = (wait.map(|wait| wait.goal), &self.lanes.job);
        let (ids, partitions) = (goal.map(|goal| goal.requests()), self.partitions.lock().unwrap());
        let is_polling = self.lanes.each().any(|lane| lane.tasks.polling() > 0);
        let is_testing = is_polling && has_tests;
        let mut is_open = self.outsiders.load(Ordering::Relaxed) > 0 || (is_polling && !is_testing);
        let (mut own, mut futures, mut steps, mut is_generalized) =
            (Listing::default(), Listing::default(), Vec::new(), false);
        let (mut wakers, mut revokers) = (BTreeSet::new(), BTreeSet::new());
        for lane in self.lanes.each() {
            let mut state = lane.visit();
            let pending = || state.requests.iter().filter(|slot| slot.phase < Phase::Done);
            let awaited: Vec<&Slot> = match &ids {
                Some(ids) => ids.iter().filter_map(|&id| state.requests.pending(id)).collect(),
                None => pending().collect(),
            };
            let mut named: Vec<_> = awaited.iter().copied().filter_map(Need::of).collect();
            if let Some(Wait { goal: Goal::Probe(posting) | Goal::Memory(posting, _), lanes, .. }) = wait {
                named.extend((lanes >> lane.index & 1 != 0).then(|| Need::message(posting)));
            }
            for slot in awaited.into_iter().filter(|it| it.work == Work::External && !it.is_task()) {
                is_generalized |= !partitions.contains_key(&slot.id());
                steps.push(words::own_step(&state, partitions.get(&slot.id())));
            }
            // Whatever wakes a future can make this rank send, and so counts for those that wait for it. An
            // operation that tests in a loop may be waiting for any request.
            let watched = pending().filter(|it| is_testing || it.waker.is_some()).filter_map(Need::of);
            let watched: Vec<_> = watched.chain(state.probes().iter().map(Need::message)).collect();
            is_open |= pending().any(|it| it.phase >= Phase::Moving) || lane.tasks.any_runnable();
            let needs: Vec<_> = named.iter().chain(&watched).map(|need| need.posting).collect();
            wakers.extend(wakers_of(&state, &needs));
            revokers.extend(revokers_of(&state, &needs));
            own.add(&mut state, &named);
            futures.add(&mut state, &watched);
            if let (Some(Goal::Memory(posting, _)), false) = (goal, named.is_empty()) {
                own.operations = vec![Operation::plain(format!(
                    "any rank to let go of {}",
                    state.contexts.name(posting.context)
                ))];
            }
        }
        let shown = if own.count + steps.len() == 0 { futures } else { own };
        let count = shown.count + steps.len();
        let threads_matter = self.lanes.allow_threads.load(Ordering::Relaxed)
            || !steps.is_empty()
            || matches!(goal, Some(Goal::Woken));
        let prospect = match goal {
            _ if is_open || (count == 0 && wait.is_some() && !is_testing) => Prospect::Open,
            None if is_generalized => Prospect::Open,
            None => Prospect::Testing,
            _ if is_testing => Prospect::Testing,
            _ if threads_matter && !os::idle::others_are_idle() => {
                if is_generalized {
                    Prospect::Open
                } else {
                    Prospect::OtherThreads
                }
            }
            _ if settings::DEADLOCK.text() == "end" => Prospect::Nothing,
            _ => Prospect::Tolerated,
        };
        let state = self.lanes.first.visit();
        let traffic = state.peers.iter().filter(|(_, it)| it.frames_sent | it.frames_received != 0).map(
            |(id, peer)| {
                let process = state.peers.process(id);
                Traffic {
                    job: process.job,
                    rank: process.rank,
                    sent: peer.frames_sent,
                    received: peer.frames_received,
                }
            },
        );
        Waiting {
            call: wait.map_or("a loop of tests", |wait| wait.call).to_owned(),
            operations: steps.into_iter().chain(shown.operations).take(OPERATIONS_SHOWN).collect(),
            more: count.saturating_sub(OPERATIONS_SHOWN),
            wakers: spans(&state, wakers),
            revokers: spans(&state, revokers),
            prospect,
            traffic: traffic.collect(),
            notes: shown.notes.into_iter().collect(),
            remaining: job.size - state.peers.departed().filter(|&peer| peer < job.size).count() as u32,
            ..Waiting::default()
        }
    }
}

/// Processes, as spans of ranks of jobs.
fn spans(state: &LaneState, peers: BTreeSet<PeerId>) -> Vec<(u64, Range<u32>)> {
    let mut spans: Vec<(u64, Range<u32>)> = Vec::new();
    for process in peers.into_iter().map(|peer| state.peers.process(peer)) {
        match spans.last_mut() {
            Some((job, ranks)) if *job == process.job && ranks.end == process.rank => ranks.end += 1,
            _ => spans.push((process.job, process.rank..process.rank + 1)),
        }
    }
    spans
}

/// The members that have not departed.
fn remaining<'a>(state: &'a LaneState, members: &'a Members) -> impl Iterator<Item = PeerId> {
    members
        .sides()
        .flat_map(|side| side.addressed.peers())
        .filter(|&it| state.departure(it, members.session).is_none())
}

fn wakers_of(state: &LaneState, needs: &[Posting]) -> Vec<PeerId> {
    let named = needs.iter().filter(|it| it.peer != ANY && state.departure(it.peer, it.session).is_none());
    let wildcards: BTreeSet<_> = needs.iter().filter(|it| it.peer == ANY).map(|it| it.context).collect();
    let comms = wildcards.into_iter().filter_map(|context| state.contexts.members(context));
    named.map(|it| it.peer).chain(comms.flat_map(|members| remaining(state, members))).collect()
}

/// A revocation is a way out only if the job outlives the error. It ends no agreement.
fn revokers_of(state: &LaneState, needs: &[Posting]) -> Vec<PeerId> {
    let comms = needs
        .iter()
        .filter(|it| !is_agreement(it.key.tag()))
        .filter_map(|it| state.contexts.members(it.context));
    let ids: BTreeSet<_> =
        comms.filter(|it| state.job.survive || it.returns_errors()).map(|it| it.owner().id).collect();
    // A wait may be on an intercommunicator's own side, which the other side can revoke too.
    let all = state.contexts.iter().filter_map(|(_, context)| context.members.as_deref());
    all.filter(|it| it.sides().any(|side| ids.contains(&side.id)))
        .flat_map(|it| remaining(state, it))
        .collect()
}
