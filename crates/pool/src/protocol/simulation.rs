//! Whole pools on seeded schedules, with delays, deaths, leavers, joiners and little room.
//! `POOL_SEEDS=from..to` chooses the seeds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::store::Store;
use crate::task::{Payload, Who};

enum Letter {
    Control(Vec<u8>),
    Payload(u32, Payload),
}

/// What a program waits for.
#[derive(Debug, PartialEq)]
enum Awaits {
    Nothing,
    Room,
    Stored(u64),
    Task,
    Admission(usize),
    Release,
}

struct Process {
    agent: Agent,
    awaits: Awaits,
    running: Option<u64>,
    to_push: Vec<u64>,
    dead: bool,
    unnoticed_deaths: Vec<Who>,
}

/// Task `n` has the children `2n` and `2n + 1`, and the first tasks are `ROOTS`.
const ROOTS: std::ops::Range<u64> = 4..8;

struct World {
    random: Rng,
    processes: Vec<Process>,
    wires: BTreeMap<(Who, Who), VecDeque<Letter>>,
    limit: u64,
    copies: u8,
    budget: u64,
    poison: Option<u64>,
    kills_left: u32,
    joins_left: u32,
    leave_odds: u32,
    deaths: u32,
    leavers: u32,
    poisoned: u32,
    gave_up: bool,
    stored_roots: BTreeSet<u64>,
    runs: BTreeMap<u64, u32>,
}

fn who(index: usize) -> Who {
    Who { job: 0, rank: index as u32 }
}

fn payload(id: u64) -> Payload {
    Arc::new(id.to_le_bytes().into())
}

impl World {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut world = Self {
            processes: Vec::new(),
            wires: BTreeMap::new(),
            limit: random.u64(8..48),
            copies: random.u8(1..=2),
            budget: if random.u8(..4) == 0 { 8 * random.u64(2..8) } else { u64::MAX },
            poison: (random.u8(..6) == 0).then(|| random.u64(4..12)),
            kills_left: random.u32(..4),
            joins_left: random.u32(..3),
            leave_odds: if random.bool() { random.u32(3..40) } else { u32::MAX },
            deaths: 0,
            leavers: 0,
            poisoned: 0,
            gave_up: false,
            stored_roots: BTreeSet::new(),
            runs: BTreeMap::new(),
            random,
        };
        let founders: Vec<_> = (0..world.random.usize(1..8)).map(who).collect();
        founders.iter().for_each(|_| world.start(&founders));
        for root in ROOTS {
            world.processes[world.random.usize(..founders.len())].to_push.push(root);
        }
        world
    }

    fn start(&mut self, founders: &[Who]) {
        let greeting =
            Greeting { host: self.random.u64(..3), card: Some(Card::default()), wants_results: true };
        let (protection, store) =
            (Protection { copies: self.copies, rerun: true }, Store::new(self.budget, None));
        let dead = (0..self.processes.len()).filter(|&index| self.processes[index].dead);
        self.processes.push(Process {
            agent: Agent::new(who(self.processes.len()), founders, greeting, protection, store),
            awaits: Awaits::Nothing,
            running: None,
            to_push: Vec::new(),
            dead: false,
            unnoticed_deaths: dead.map(who).collect(),
        });
    }

    fn is_live(&self, index: usize) -> bool {
        !self.processes[index].dead && self.processes[index].agent.node.ending().is_none()
    }

    fn kill(&mut self, index: usize) {
        self.deaths += 1;
        self.processes[index].dead = true;
        self.processes.iter_mut().for_each(|process| process.unnoticed_deaths.push(who(index)));
        for (_, letters) in self.wires.iter_mut().filter(|((from, _), _)| *from == who(index)) {
            letters.truncate(self.random.usize(..=letters.len()));
        }
    }

    /// Takes one step of a program, and says whether it could.
    fn run_program(&mut self, index: usize) -> bool {
        let newcomer = self.processes.len();
        let Process { agent, awaits, running, to_push, .. } = &mut self.processes[index];
        match (&*awaits, agent.answer.take()) {
            (Awaits::Task, Some(Answer::Task(task))) => {
                assert_eq!(task.payload, payload(task.id));
                *self.runs.entry(task.id).or_default() += 1;
                (*awaits, *running) = (Awaits::Nothing, Some(task.id));
                to_push.extend([2 * task.id, 2 * task.id + 1].into_iter().filter(|&id| id < self.limit));
                if self.poison == Some(task.id) {
                    self.poisoned += 1;
                    self.kill(index);
                }
            }
            (&Awaits::Stored(id), Some(Answer::Stored(stored))) => {
                self.stored_roots.extend(stored.then_some(id));
                *awaits = Awaits::Nothing;
            }
            (&Awaits::Admission(joiner), Some(Answer::Admitted(admitted))) => {
                assert!(admitted, "{joiner} was refused by a pool that cannot have ended");
                *awaits = Awaits::Nothing;
            }
            (Awaits::Release, Some(Answer::Stay)) => *awaits = Awaits::Nothing,
            (Awaits::Room, Some(Answer::NoRoom)) => {
                agent.stop_pushing();
                agent.give_back(true);
                to_push.clear();
                (*awaits, *running, self.gave_up) = (Awaits::Nothing, None, true);
            }
            (_, Some(_)) => panic!("an answer came while the program awaits {awaits:?}"),
            (Awaits::Nothing, None) if self.random.u32(..self.leave_odds) == 0 => {
                agent.leave();
                to_push.clear();
                (*awaits, *running) = (Awaits::Release, None);
                self.leavers += 1;
            }
            (Awaits::Nothing, None) if self.joins_left > 0 && self.random.u8(..20) == 0 => {
                agent.admit(vec![(who(newcomer), Card::default())]);
                *awaits = Awaits::Admission(newcomer);
                self.joins_left -= 1;
                self.start(&[]);
            }
            (Awaits::Nothing | Awaits::Room, None) => return self.work(index),
            _ => return false,
        }
        true
    }

    fn work(&mut self, index: usize) -> bool {
        let Process { agent, awaits, running, to_push, .. } = &mut self.processes[index];
        if let Some(&id) = to_push.last() {
            *awaits = match agent.push(id, (id % 3) as i32, &payload(id)) {
                Pushed::Blocked => return std::mem::replace(awaits, Awaits::Room) != Awaits::Room,
                Pushed::Child => Awaits::Nothing,
                Pushed::Sent => Awaits::Stored(id),
            };
            to_push.pop();
        } else if let Some(id) = running.take() {
            agent.finish(payload(id).to_vec());
        } else {
            agent.ask_for_task();
            *awaits = Awaits::Task;
        }
        true
    }

    fn flush(&mut self, index: usize) -> bool {
        let agent = &mut self.processes[index].agent;
        let mut letters = Vec::new();
        while let Some((to, ticket, payload)) = agent.next_to_serve() {
            letters.push((to, Letter::Payload(ticket, payload)));
        }
        for effect in agent.flush() {
            if let Effect::Send(to, message) = effect {
                letters.push((to, Letter::Control(postcard::to_allocvec(&message).unwrap())));
            }
        }
        let sent = !letters.is_empty();
        letters
            .into_iter()
            .for_each(|(to, it)| self.wires.entry((who(index), to)).or_default().push_back(it));
        sent
    }

    fn deliver(&mut self, from: usize, to: usize) -> bool {
        let agent = &mut self.processes[to].agent;
        match self.wires.get_mut(&(who(from), who(to))).and_then(VecDeque::pop_front) {
            Some(Letter::Control(bytes)) => agent.receive(who(from), postcard::from_bytes(&bytes).unwrap()),
            Some(Letter::Payload(ticket, payload)) => agent.receive_payload(ticket, payload),
            None => return false,
        }
        true
    }

    fn act(&mut self, index: usize, action: usize) -> bool {
        match action {
            _ if !self.is_live(index) => false,
            0 => self.run_program(index),
            1 => self.flush(index),
            2 => {
                let process = &mut self.processes[index];
                process.unnoticed_deaths.pop().map(|who| process.agent.node.lose(who)).is_some()
            }
            from => self.deliver(from - 3, index),
        }
    }

    fn run(&mut self) {
        let (mut idle, kill_odds) = (0, self.random.u32(100..6000));
        for _ in 0..5_000_000 {
            let count = self.processes.len();
            let (index, action) = (self.random.usize(..count), self.random.usize(..count + 3));
            if self.kills_left > 0 && self.random.u32(..kill_odds) == 0 {
                self.kills_left -= 1;
                // Half of the kills go for whoever coordinates.
                let senior = (0..count).find(|&index| self.is_live(index)).filter(|_| self.random.bool());
                Some(senior.unwrap_or(index))
                    .filter(|&it| self.is_live(it))
                    .into_iter()
                    .for_each(|it| self.kill(it));
            }
            idle = if self.act(index, action) { 0 } else { idle + 1 };
            let mut all = (0..2 * count).flat_map(|index| (0..count + 3).map(move |it| (index % count, it)));
            if idle > 200 && !all.any(|(index, action)| self.act(index, action)) && !self.time_out() {
                return;
            }
        }
        panic!("the pool goes round in circles");
    }

    /// Ends one wait for a coordinator, as the clock would.
    fn time_out(&mut self) -> bool {
        let live: Vec<_> = (0..self.processes.len()).filter(|&index| self.is_live(index)).collect();
        let orphan = live.iter().find(|&&index| self.processes[index].agent.node.is_orphaned());
        assert!(orphan.is_some() || live.is_empty(), "agents {live:?} hang");
        assert!(orphan.is_none() || self.deaths > 0 || self.was_never_admitted(*orphan.unwrap()));
        orphan.map(|&index| self.processes[index].agent.node.stop_waiting()).is_some()
    }

    fn was_never_admitted(&self, index: usize) -> bool {
        self.processes.iter().any(|process| process.awaits == Awaits::Admission(index))
    }

    fn check(&self) {
        let survivors = || self.processes.iter().enumerate().filter(|(_, process)| !process.dead);
        for (index, process) in survivors() {
            match process.agent.node.ending() {
                Some(Ending::Retired) => assert!(process.agent.store.is_empty()),
                ending => {
                    assert_eq!(ending, Some(Ending::Orphaned));
                    let keepers_gone =
                        self.deaths + self.leavers.min(1) >= 3 || self.deaths as usize >= index;
                    assert!(keepers_gone || self.was_never_admitted(index), "the ledger was lost");
                }
            }
        }
        let mut summaries = survivors().filter_map(|(_, process)| process.agent.summary.as_deref());
        let Some(summary) = summaries.next() else { return };
        assert!(summaries.all(|other| other == summary));
        assert!(summary.results.iter().all(|(id, result)| *result == *payload(*id)));
        let done: Vec<_> = summary.results.iter().map(|&(id, _)| id).collect();
        assert_eq!(summary.done, done.len() as u64);
        let mut counted = [&done[..], &summary.lost, &summary.failed].concat();
        counted.sort_unstable();
        // A root whose pusher died in the call may count or not.
        let is_due = |id: &u64| match ROOTS.contains(id) {
            true => self.stored_roots.contains(id) || counted.contains(id),
            false => done.contains(&(id / 2)),
        };
        assert_eq!(counted, (ROOTS.start..self.limit).filter(is_due).collect::<Vec<_>>());
        assert!(self.poisoned <= 3);
        assert!(self.gave_up || summary.failed.iter().all(|_| self.deaths >= 3));
        if self.deaths == 0 && !self.gave_up && self.leavers == 0 {
            assert!(self.runs.values().all(|&runs| runs == 1));
        }
        let had_company = self.processes.len() - self.leavers.min(self.processes.len() as u32) as usize > 3;
        let doubled = self.copies == 2 && self.budget == u64::MAX && had_company;
        assert!(summary.lost.is_empty() || self.deaths > u32::from(doubled), "lost {:?}", summary.lost);
    }
}

#[test]
fn every_task_counts_once_on_every_schedule() {
    let seeds = std::env::var("POOL_SEEDS").unwrap_or_else(|_| "0..300".to_owned());
    let (from, to) = seeds.split_once("..").expect("POOL_SEEDS is from..to");
    for seed in from.parse::<u64>().unwrap()..to.parse().unwrap() {
        let outcome = std::panic::catch_unwind(|| {
            let mut world = World::new(seed);
            world.run();
            world.check();
        });
        assert!(outcome.is_ok(), "replay with POOL_SEEDS={seed}..{}", seed + 1);
    }
}
