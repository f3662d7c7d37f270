//! What each simulated agent's program does, one step of one thread at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

use crate::journal::Log;
use crate::protocol::{Agent, Blame, Pushed};
use crate::task::{Body, Fate, FileId, INLINE_LIMIT, Name, NewTask, Payload, Task};

/// Task `n` has the children `2n` and `2n + 1`. Some also have `SUMS + n`, which needs their results.
pub const ROOTS: Range<u64> = 4..8;
pub const SUMS: u64 = 1000;
pub const LONG: usize = INLINE_LIMIT + 8;

fn bytes(id: u64, len: usize) -> Payload {
    Arc::new(id.to_le_bytes().repeat(len / 8))
}

fn payload(id: u64) -> Payload {
    bytes(id, if id.is_multiple_of(5) { 8 } else { LONG })
}

fn result(id: u64) -> Payload {
    bytes(!id, [0, LONG, 8, LONG][id as usize % 4])
}

pub fn children(id: u64, limit: u64) -> Vec<u64> {
    let has_sum = !id.is_multiple_of(3) && 2 * id + 1 < limit;
    [2 * id, 2 * id + 1].into_iter().filter(|&id| id < limit).chain(has_sum.then_some(SUMS + id)).collect()
}

pub fn inputs(id: u64) -> Vec<u64> {
    id.checked_sub(SUMS).map_or(Vec::new(), |parent| vec![2 * parent, 2 * parent + 1])
}

/// What one run's programs are to do, and what they have done.
#[derive(Default)]
pub struct Story {
    pub limit: u64,
    /// Tasks that kill their agent, always fail, stop the pool, and are cancelled.
    pub poison: Option<u64>,
    pub failing: Option<u64>,
    pub answer: Option<u64>,
    pub unwanted: Option<u64>,
    pub leave_odds: u32,
    pub journals: bool,
    pub earlier_files: BTreeMap<FileId, Vec<u8>>,
    pub leavers: u32,
    pub gave_up: bool,
    pub was_cancelled: bool,
    pub stored_roots: BTreeSet<u64>,
    pub runs: BTreeMap<u64, u32>,
}

impl Story {
    fn read(&self, body: &Body) -> Payload {
        match body {
            Body::Inline(bytes) => bytes.clone(),
            Body::Filed(it) => {
                self.earlier_files[&it.file][it.offset as usize..][..it.len as usize].to_vec().into()
            }
            Body::Held { .. } => panic!("the agent has not fetched it"),
        }
    }
}

#[derive(Default)]
enum Awaits {
    #[default]
    Nothing,
    Room(Name),
    Stored(u64, u64),
    Cancelled(u64),
    Task,
}

#[derive(Default)]
pub struct Thread {
    awaits: Awaits,
    task: Option<Task<Body>>,
    pub to_push: Vec<u64>,
}

pub struct Program {
    pub agent: Agent,
    /// The first pushes the roots, and holds the pool open meanwhile if there is a second.
    pub threads: Vec<Thread>,
    pub holds: bool,
    /// It takes no task, and waits for outcomes instead.
    pub only_collects: bool,
    pub reads_early: bool,
    pub log: Option<(FileId, Log<Vec<u8>>)>,
    pub outcomes: Vec<(u64, Fate<()>)>,
    pub is_poisoned: bool,
}

impl Program {
    /// Says whether an outcome has been read, or the agent has something new to say.
    pub fn collect(&mut self, story: &Story, will_wait: bool) -> bool {
        let had_unsent = self.agent.node.has_unsent();
        let Some(outcome) = self.agent.next_outcome(will_wait) else {
            return had_unsent != self.agent.node.has_unsent();
        };
        let fate = match outcome.fate {
            Fate::Done(body) => {
                assert_eq!(story.read(&body), result(outcome.id));
                Fate::Done(())
            }
            Fate::Failed(reason) => Fate::Failed(reason),
            Fate::Lost => Fate::Lost,
            Fate::Cancelled => Fate::Cancelled,
        };
        self.outcomes.push((outcome.id, fate));
        true
    }

    /// Takes one step of a thread, and says whether it could.
    pub fn step(&mut self, index: usize, story: &mut Story, random: &mut Rng) -> bool {
        if story.journals && self.log.is_none() {
            let Some((resumption, slot)) = &self.agent.resumption else {
                return self.agent.is_stopped && !self.agent.is_leaving && (self.agent.leave(), true).1;
            };
            let file = FileId { run: resumption.run, slot: *slot };
            self.log = Some((file, Log::begin(Vec::new(), file).unwrap()));
        }
        let (agent, Some(thread)) = (&mut self.agent, self.threads.get_mut(index)) else { return false };
        match thread.awaits {
            Awaits::Task => {
                let Some(task) = agent.next_task() else { return false };
                assert_eq!(story.read(&task.payload), payload(task.id));
                let given = task.inputs.iter().map(|(id, body)| (*id, story.read(body)));
                assert!(given.eq(inputs(task.id).into_iter().map(|id| (id, result(id)))));
                *story.runs.entry(task.id).or_default() += 1;
                self.is_poisoned = story.poison == Some(task.id);
                *thread = Thread {
                    awaits: Awaits::Nothing,
                    to_push: children(task.id, story.limit),
                    task: Some(task),
                };
            }
            Awaits::Stored(ticket, id) => {
                let Some(stored) = agent.answer(ticket) else { return false };
                story.stored_roots.extend(stored.then_some(id));
                thread.awaits = Awaits::Nothing;
            }
            Awaits::Cancelled(ticket) => {
                let Some(cancelled) = agent.answer(ticket) else { return false };
                story.was_cancelled |= cancelled;
                thread.awaits = Awaits::Nothing;
            }
            Awaits::Room(name) => return self.push(index, name, story, random),
            Awaits::Nothing if agent.is_leaving => return false,
            Awaits::Nothing if story.leave_odds > 0 && random.u32(..story.leave_odds) == 0 => {
                agent.leave();
                story.leavers += 1;
            }
            Awaits::Nothing => return self.work(index, story, random),
        }
        true
    }

    fn work(&mut self, index: usize, story: &mut Story, random: &mut Rng) -> bool {
        let (agent, thread, log) = (&mut self.agent, &mut self.threads[index], self.log.as_mut());
        if let Some(&id) = thread.to_push.last() {
            if thread.task.is_none() && agent.resumption.as_ref().is_some_and(|(it, _)| it.roots.contains(id))
            {
                story.stored_roots.extend(thread.to_push.pop());
                return true;
            }
            let name =
                log.filter(|_| thread.task.is_some()).map(|(_, log)| log.add(&new_task(id), true).unwrap());
            self.push(index, name.unwrap_or(Name::ROOT), story, random);
        } else if let Some(task) = thread.task.take() {
            let Some(children) = agent.children_of(task.key) else { return true };
            if story.failing == Some(task.id) {
                agent.give_back(task.key, Some(Blame { reason: "it fails".to_owned(), may_retry: true }));
                return true;
            } else if story.answer == Some(task.id) {
                agent.stop(None);
            }
            log.into_iter().for_each(|(_, log)| log.finish(&task, &children, &result(task.id)).unwrap());
            agent.finish(task.key, &result(task.id));
        } else if index == 0 && std::mem::take(&mut self.holds) {
            agent.hold(false);
        } else if let Some(id) =
            story.unwanted.filter(|_| index == 0 && !self.only_collects && random.u8(..4) == 0)
        {
            thread.awaits = Awaits::Cancelled(agent.cancel(id));
        } else if self.only_collects {
            return self.collect(story, true);
        } else {
            agent.ask_for_task();
            thread.awaits = Awaits::Task;
        }
        true
    }

    fn push(&mut self, index: usize, name: Name, story: &mut Story, random: &mut Rng) -> bool {
        let (agent, thread) = (&mut self.agent, &mut self.threads[index]);
        let (task, parent) =
            (new_task(*thread.to_push.last().unwrap()), thread.task.as_ref().map(|it| it.key));
        let had_unsent = agent.node.has_unsent();
        thread.awaits = match agent.push(&task, name, parent, random.bool()) {
            Pushed::Blocked => {
                thread.awaits = Awaits::Room(name);
                return had_unsent != agent.node.has_unsent();
            }
            Pushed::Accepted(ticket) => {
                if let (None, Some((_, log))) = (parent, &mut self.log) {
                    log.add(&task, false).unwrap();
                }
                thread.to_push.pop();
                ticket.map_or(Awaits::Nothing, |ticket| Awaits::Stored(ticket, task.id))
            }
            refusal => {
                let blame = Blame { reason: "there is no room".to_owned(), may_retry: true };
                parent.into_iter().for_each(|key| agent.give_back(key, Some(blame.clone())));
                story.gave_up |= refusal == Pushed::NoRoom;
                *thread = Thread::default();
                Awaits::Nothing
            }
        };
        true
    }
}

fn new_task(id: u64) -> NewTask {
    NewTask { id, priority: (id % 3) as i32, payload: payload(id), after: inputs(id) }
}
