//! Works out what a wait depends on, and who could end it.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::Itertools;
use judge::{Operation, Process, Prospect, Ranks, Traffic, Waiting};

use super::detector::Detector;
use super::words::{self, Need};
use crate::goal::{Goal, Wait};
use crate::lane::LaneState;
use crate::members::Members;
use crate::protocol::is_agreement;
use crate::request::{Phase, Posting, Slot, Work};
use crate::runs::Run;
use crate::{ANY, PeerId, ProcessId, RequestId};

const OPERATIONS_SHOWN: usize = 3;

impl Detector {
    /// With no `wait`, the program is testing, and any of its requests may be the one. `has_tests` says that it
    /// has tested since anything happened, and `is_shown` that a user will read the words.
    pub(super) fn account(&self, wait: Option<&Wait<'_>>, has_tests: bool, is_shown: bool) -> Waiting {
        let (goal, job) = (wait.map(|wait| wait.goal), &self.lanes.job);
        let (ids, partitions) = (goal.map(|goal| goal.requests()), self.partitions.lock().unwrap());
        let is_polling = self.lanes.each().any(|lane| lane.tasks.polling() > 0);
        let is_testing = is_polling && has_tests;
        let mut is_open = Arc::strong_count(&self.outsiders) > 1 || (is_polling && !is_testing);
        let (mut named, mut watched) = (Vec::new(), Vec::new());
        let (mut wakers, mut revokers) = (Ranks::default(), Ranks::default());
        for lane in self.lanes.each() {
            let (state, tasks, lane) = (lane.visit(), &lane.tasks, lane.index);
            let need = |slot: &Slot| Need { lane, work: slot.work, id: slot.id(), posting: slot.posting };
            let probe = |&posting: &_| Need { lane, work: Work::Receive, id: RequestId::SENT, posting };
            let pending = || state.requests.iter().filter(|slot| slot.phase < Phase::Done);
            let given = ids.iter().flatten().filter_map(|&id| state.requests.pending(id));
            let awaited = given.chain(ids.is_none().then(pending).into_iter().flatten());
            named.extend(awaited.filter(|slot| !slot.is_task()).map(need));
            if let Some(Wait { goal: Goal::Probe(posting) | Goal::Memory(posting, _), lanes, .. }) = wait {
                named.extend((lanes >> lane & 1 != 0).then(|| probe(posting)));
            }
            // Whatever wakes a future can make this rank send, and so counts for those that wait for it. An
            // operation that tests in a loop may be waiting for any request.
            let is_watched = |it: &&Slot| it.work != Work::External && (is_testing || it.waker.is_some());
            watched.extend(pending().filter(is_watched).map(need).chain(state.probes().iter().map(probe)));
            is_open |= pending().any(|it| it.phase >= Phase::Moving) || tasks.any_runnable();
            let needs = named.iter().chain(&watched).filter(|need| need.lane == lane);
            let postings = needs.filter(|it| it.work != Work::External).map(|it| it.posting).collect_vec();
            wakers.add(&wakers_of(&state, &postings));
            revokers.add(&revokers_of(&state, &postings));
        }
        let (steps, transfers): (Vec<Need>, _) = named.iter().partition(|need| need.work == Work::External);
        let is_generalized = steps.iter().any(|step| !partitions.contains_key(&step.id));
        let threads_matter = !steps.is_empty() || matches!(goal, Some(Goal::Woken));
        let threads_matter = threads_matter || self.lanes.allow_threads.load(Ordering::Relaxed);
        let has_other_threads = LazyCell::new(|| threads_matter && !os::idle::others_are_idle());
        let shown = if named.is_empty() { watched } else { [steps, transfers].concat() };
        let prospect = match wait {
            _ if is_open || (shown.is_empty() && wait.is_some() && !is_testing) => Prospect::Open,
            None if is_generalized => Prospect::Open,
            _ if wait.is_none() || is_testing => Prospect::Testing,
            _ if *has_other_threads && is_generalized => Prospect::Open,
            _ if *has_other_threads => Prospect::OtherThreads,
            _ if settings::DEADLOCK.text() == "end" => Prospect::Nothing,
            _ => Prospect::Tolerated,
        };
        let describe = |need: &Need| {
            let mut state = self.lanes.get(need.lane).visit();
            let context = partitions.get(&need.id).map_or(need.posting.context, |it| it.to.context);
            let plain = state.contexts.members(context).filter(|_| !is_shown).map(|it| it.plain_name());
            let comm = plain.unwrap_or_else(|| state.contexts.name(context));
            let operation = match goal {
                Some(Goal::Memory(..)) => Operation::plain(format!("any rank to let go of {comm}")),
                _ => words::operation(&state, need, &comm, partitions.get(&need.id)),
            };
            (operation, words::note(&mut state, need))
        };
        let (operations, notes): (_, BTreeSet<_>) = shown.iter().take(OPERATIONS_SHOWN).map(describe).unzip();
        let state = self.lanes.first.visit();
        let traffic = state.peers.iter().map(|(id, peer)| Traffic {
            with: process(&state, id),
            sent: peer.frames_sent,
            received: peer.frames_received,
        });
        let departed = processes(&state, state.peers.departed_spans());
        Waiting {
            process: process(&state, job.rank),
            call: wait.map_or("a loop of tests", |wait| wait.call).to_owned(),
            operations,
            more: shown.len().saturating_sub(OPERATIONS_SHOWN),
            wakers,
            revokers,
            prospect,
            traffic: traffic.filter(|it| it.sent | it.received != 0).collect(),
            notes: notes.into_iter().flatten().collect(),
            remaining: Ranks::of(job.id, 0..job.size).without(&departed).count() as u32,
            ..Waiting::default()
        }
    }
}

fn process(state: &LaneState, peer: PeerId) -> Process {
    let ProcessId { job, rank } = state.peers.process(peer);
    Process { job, rank }
}

/// Only the peers of this job are numbered as their ranks are.
fn processes(state: &LaneState, peers: impl Iterator<Item = Range<PeerId>>) -> Ranks {
    let (job, size, mut all) = (state.job.id, state.job.size, Ranks::default());
    for span in peers {
        all.insert(Process { job, rank: span.start }..Process { job, rank: span.end.min(size) });
        (span.start.max(size)..span.end).for_each(|peer| all.insert(process(state, peer).span()));
    }
    all
}

/// The members that have not departed.
fn remaining(state: &LaneState, members: &Members) -> Ranks {
    let spans = |run: Run| {
        let (least, len) = (run.first.min(run.last()), if run.stride.abs() == 1 { run.count } else { 1 });
        let step = run.stride.unsigned_abs();
        (0..run.count / len).map(move |index| least + index * step..least + index * step + len)
    };
    let all = members.sides().flat_map(|side| side.addressed.runs()).flat_map(spans);
    let gone = state.peers.departed_spans().filter(|it| state.departure(it.start, members.session).is_some());
    processes(state, all).without(&processes(state, gone))
}

fn wakers_of(state: &LaneState, needs: &[Posting]) -> Ranks {
    let named = needs.iter().filter(|it| it.peer != ANY && state.departure(it.peer, it.session).is_none());
    let mut wakers = processes(state, named.map(|it| it.peer..it.peer + 1));
    let wildcards = needs.iter().filter(|it| it.peer == ANY).map(|it| it.context).unique();
    let comms = wildcards.filter_map(|context| state.contexts.members(context));
    comms.for_each(|members| wakers.add(&remaining(state, members)));
    wakers
}

/// A revocation is a way out only if the job outlives the error. It ends no agreement.
fn revokers_of(state: &LaneState, needs: &[Posting]) -> Ranks {
    let contexts = needs.iter().filter(|it| !is_agreement(it.key.tag())).map(|it| it.context);
    let comms = contexts.filter_map(|context| state.contexts.members(context));
    let revocable = comms.filter(|it| state.job.survive || it.returns_errors());
    let ids: BTreeSet<_> = revocable.map(|it| it.owner().id).collect();
    // A wait may be on an intercommunicator's own side, which the other side can revoke too.
    let all = state.contexts.iter().filter_map(|(_, context)| context.members.as_deref());
    let whole = all.filter(|it| it.sides().any(|side| ids.contains(&side.id)));
    whole.flat_map(|members| Vec::from(remaining(state, members))).collect()
}
