//! Schedules that seeds seldom give, step by step.

use std::collections::VecDeque;

use super::program::LONG;
use super::world::{Letter, deliver, flush, who};
use crate::protocol::{Agent, Card, Ending, Greeting, Policy};
use crate::store::Store;
use crate::task::{Key, Name, NewTask, Who};

struct Scene {
    agents: Vec<Agent>,
    letters: VecDeque<(Who, Who, Letter)>,
}

impl Scene {
    /// The agents after the founders have yet to be admitted.
    fn new(founders: usize, agents: usize) -> Self {
        let policy = Policy { copies: 2, mortal: true, attempts: 3, keep_result: true, fifo: false };
        let founders: Vec<_> = (0..founders).map(who).collect();
        let start = |index| {
            let known = if index < founders.len() { &founders[..] } else { &[] };
            let mut agent = Agent::new(who(index), known, policy, Store::new(u64::MAX, None));
            agent.greet(Greeting { card: Some(Card::default()), ..Greeting::default() });
            agent
        };
        let mut scene = Self { agents: (0..agents).map(start).collect(), letters: VecDeque::new() };
        scene.settle();
        scene
    }

    /// Runs until all is quiet. The other letters are lost.
    fn settle_with(&mut self, arrives: impl Fn(Who, Who) -> bool) {
        loop {
            for (index, agent) in self.agents.iter_mut().enumerate() {
                let letters = flush(agent).0.into_iter().filter(|&(to, _)| arrives(who(index), to));
                self.letters.extend(letters.map(|(to, letter)| (who(index), to, letter)));
            }
            let Some((from, to, letter)) = self.letters.pop_front() else { return };
            deliver(&mut self.agents[to.rank as usize], from, &letter);
        }
    }

    fn settle(&mut self) {
        self.settle_with(|_, _| true);
    }

    fn push(&mut self, index: usize, id: u64, parent: Option<Key>) {
        let task = NewTask { id, priority: 0, payload: vec![0; LONG].into(), after: Vec::new() };
        self.agents[index].push(&task, Name::ROOT, parent, false);
    }
}

#[test]
fn a_joiner_that_only_a_dead_coordinator_knew_never_takes_over() {
    let mut scene = Scene::new(2, 3);
    scene.agents[0].admit(vec![(who(2), Card::default())]);
    scene.settle_with(|_, to| to != who(1));
    scene.agents[1..].iter_mut().for_each(|agent| agent.node.lose(who(0)));
    let among_the_living = |from, to| from != who(0) && to != who(0);
    scene.settle_with(among_the_living);
    assert!(scene.agents[1].node.ledger().is_some());
    scene.agents[2].node.lose(who(1));
    scene.agents[2].flush();
    assert!(scene.agents[2].node.is_orphaned());
}

/// An agent finishes the only task with a long result, and all leave before that has a copy. Gives how many
/// are still in the pool.
fn all_leave(runner: usize, has_child: bool, stops: bool) -> usize {
    let mut scene = Scene::new(4, 4);
    scene.push(runner, 1, None);
    scene.agents[runner].ask_for_task();
    scene.settle();
    let task = scene.agents[runner].next_task().unwrap();
    has_child.then(|| scene.push(runner, 2, Some(task.key)));
    scene.agents[runner].finish(task.key, &vec![0; LONG].into());
    stops.then(|| scene.agents[runner].stop(None));
    scene.agents.iter_mut().for_each(Agent::leave);
    scene.settle();
    let (left, staying): (Vec<_>, Vec<_>) = scene.agents.iter().partition(|agent| agent.is_leaving);
    assert!(left.iter().all(|agent| agent.node.ending() == Some(Ending::Retired) && agent.store.is_empty()));
    staying.len()
}

#[test]
fn the_last_agent_stays_only_for_a_task_that_can_run() {
    for runner in 0..4 {
        assert_eq!(all_leave(runner, false, false), 0);
        assert_eq!(all_leave(runner, true, false), 1);
        assert_eq!(all_leave(runner, false, true), 0);
        assert_eq!(all_leave(runner, true, true), 0);
    }
}
