//! What the coordinator of a large pool spends on each task. `POOL_AGENTS` chooses the size.

use std::alloc::System;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cap::Cap;

use super::program::LONG;
use super::world::{Letter, deliver, flush, who};
use crate::protocol::{Agent, Greeting, Policy};
use crate::store::Store;
use crate::task::{Name, NewTask, Who};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

const TASKS_FOR_AN_AGENT: usize = 10;
const AGENTS_ON_A_HOST: usize = 100;
/// The letters that the coordinator finds at each turn.
const BATCH: usize = 64;

/// Agents that move in rounds. The coordinator takes no task.
struct Crowd {
    agents: Vec<Agent>,
    mail: Vec<Vec<(Who, Letter)>>,
    /// The coordinator's time and the growth of its heap, with the decoding and encoding of its messages.
    busy: Duration,
    heap: isize,
}

impl Crowd {
    fn turn(&mut self, index: usize, letters: &[(Who, Letter)]) -> bool {
        let (began, before) = (Instant::now(), HEAP.allocated());
        letters.iter().for_each(|(from, letter)| deliver(&mut self.agents[index], *from, letter));
        let (sent, _) = flush(&mut self.agents[index]);
        if index == 0 {
            self.busy += began.elapsed();
            let len =
                |(_, letter): &(_, _)| if let Letter::Control(bytes) = letter { bytes.capacity() } else { 0 };
            let outgoing = sent.iter().map(len).sum::<usize>() + sent.capacity() * size_of::<(Who, Letter)>();
            self.heap += HEAP.allocated() as isize - (before + outgoing) as isize;
        }
        let has_sent = !sent.is_empty();
        sent.into_iter().for_each(|(to, letter)| self.mail[to.rank as usize].push((who(index), letter)));
        has_sent
    }

    fn settle(&mut self, mut program: impl FnMut(&mut Agent)) {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for index in 0..self.agents.len() {
                for letters in std::mem::take(&mut self.mail[index]).chunks(BATCH) {
                    has_moved |= self.turn(index, letters);
                }
                program(&mut self.agents[index]);
                has_moved |= self.turn(index, &[]);
            }
        }
    }
}

fn measure(count: usize, len: usize, mortal: bool) {
    let founders: Vec<_> = (0..count).map(who).collect();
    let policy = Policy { copies: 1 + u8::from(mortal), mortal, attempts: 3, keep_result: true, fifo: false };
    let start = |index| {
        let mut agent = Agent::new(who(index), &founders, policy, Store::new(u64::MAX, None));
        agent.greet(Greeting { host: (index / AGENTS_ON_A_HOST) as u64, ..Greeting::default() });
        agent
    };
    let (agents, mail) = ((0..count).map(start).collect(), founders.iter().map(|_| Vec::new()).collect());
    let mut crowd = Crowd { agents, mail, busy: Duration::ZERO, heap: 0 };
    crowd.settle(|_| {});
    (crowd.busy, crowd.heap) = Default::default();
    let (tasks, payload) = ((count - 1) * TASKS_FOR_AN_AGENT, Arc::new(vec![0; len]));
    for id in 0..tasks {
        let task = NewTask { id: id as u64, payload: payload.clone(), ..NewTask::default() };
        crowd.agents[1 + id / TASKS_FOR_AN_AGENT].push(&task, Name::ROOT, None, false);
    }
    crowd.settle(|_| {});
    let queued = crowd.heap;
    crowd.agents[1..].iter_mut().for_each(Agent::ask_for_task);
    crowd.settle(|agent| {
        if let Some(task) = agent.next_task() {
            agent.finish(task.key, &Arc::default());
            agent.ask_for_task();
        }
    });
    let rate = tasks as f64 / crowd.busy.as_secs_f64();
    crowd.agents[0].ask_for_task();
    crowd.settle(|_| {});
    assert!(
        crowd.agents.iter().all(|agent| agent.summary.as_ref().is_some_and(|it| it.done == tasks as u64))
    );
    println!(
        "{count} agents, {tasks} tasks of {len} bytes, {}: the coordinator bears {rate:.0} tasks a second, and has \
         {} bytes for each that is queued",
        if mortal { "deputies and two copies" } else { "one copy" },
        queued / tasks as isize,
    );
}

#[test]
fn a_large_pool_counts_every_task() {
    let count =
        std::env::var("POOL_AGENTS").map_or(120, |count| count.parse().expect("POOL_AGENTS is a number"));
    for (len, mortal) in [(8, false), (8, true), (LONG, false), (LONG, true)] {
        measure(count, len, mortal);
    }
}
