//! The agents of one run, the wires between them, and what befalls them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use fastrand::Rng;

use super::program::{LONG, Program, ROOTS, Story, Thread};
use crate::journal::Records;
use crate::protocol::{Agent, Card, Effect, Greeting, Policy};
use crate::store::Store;
use crate::task::{FileId, Payload, Who};

pub enum Letter {
    Control(Vec<u8>),
    Payload(u32, Payload),
}

pub fn who(index: usize) -> Who {
    Who { job: 0, rank: index as u32 }
}

/// Has an agent do all that it can, and gives what it sends and how often it complains.
pub fn flush(agent: &mut Agent) -> (Vec<(Who, Letter)>, u32) {
    let (mut letters, mut complaints) = (Vec::new(), 0);
    while let Some((to, ticket, payload)) = agent.next_to_serve() {
        letters.push((to, Letter::Payload(ticket, payload)));
    }
    for effect in agent.flush() {
        match effect {
            Effect::Send(to, message) => {
                letters.push((to, Letter::Control(postcard::to_allocvec(&message).unwrap())))
            }
            Effect::Complain(_) => complaints += 1,
            _ => {}
        }
    }
    (letters, complaints)
}

pub fn deliver(agent: &mut Agent, from: Who, letter: &Letter) {
    match letter {
        Letter::Control(bytes) => agent.receive(from, postcard::from_bytes(bytes).unwrap()),
        Letter::Payload(ticket, payload) => agent.receive_payload(*ticket, payload.clone()),
    }
}

pub struct Process {
    pub program: Program,
    pub dead: bool,
    unnoticed_deaths: Vec<Who>,
}

pub struct World {
    random: Rng,
    pub story: Story,
    pub policy: Policy,
    pub budget: u64,
    pub processes: Vec<Process>,
    pub founders: usize,
    wires: BTreeMap<(Who, Who), VecDeque<Letter>>,
    kills_left: u32,
    joins_left: u32,
    /// After so many steps the whole job is killed.
    lifetime: Option<u32>,
    pub deaths: u32,
    pub poisoned: u32,
    pub complaints: u32,
    /// For each joiner, its sponsor and the ticket of an answer that has not come.
    pub applications: BTreeMap<usize, (usize, u64)>,
    /// The tasks that the journal had as done when this run began.
    pub resumed: BTreeSet<u64>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let (limit, journals) = (random.u64(8..48), random.u8(..3) == 0);
        Self::launch(random, limit, journals.then(BTreeMap::new))
    }

    /// The next run, with what is left of the files: each may have lost a tail, or have a byte damaged.
    pub fn resume(mut self) -> Self {
        let mut files = self.story.earlier_files;
        files.extend(
            self.processes.into_iter().filter_map(|it| it.program.log).map(|(id, log)| (id, log.out)),
        );
        for bytes in files.values_mut().filter(|bytes| !bytes.is_empty()) {
            let place = self.random.usize(..bytes.len());
            match self.random.u8(..8) {
                0 | 1 => bytes.truncate(place),
                2 => bytes[place] ^= 1 << self.random.u8(..8),
                _ => {}
            }
        }
        Self::launch(self.random, self.story.limit, Some(files))
    }

    fn launch(mut random: Rng, limit: u64, files: Option<BTreeMap<FileId, Vec<u8>>>) -> Self {
        let mortal = random.u8(..4) != 0;
        let mut now_and_then = |odds: u8| (random.u8(..odds) == 0).then(|| random.u64(4..14));
        let (poison, failing) = (now_and_then(6).filter(|_| mortal), now_and_then(5));
        let (answer, unwanted) = (now_and_then(6), now_and_then(5));
        let leave_odds = if random.bool() { random.u32(3..60) } else { 0 };
        let (journals, earlier_files) = (files.is_some(), files.unwrap_or_default());
        let story = Story {
            limit,
            poison,
            failing,
            answer,
            unwanted,
            leave_odds,
            journals,
            earlier_files,
            ..Story::default()
        };
        let (copies, attempts, fifo) = (random.u8(1..=2), random.u8(1..=3), random.bool());
        let mut world = Self {
            policy: Policy { copies, mortal, attempts, keep_result: random.u8(..3) != 0, fifo },
            budget: if random.u8(..4) == 0 { LONG as u64 * random.u64(2..8) } else { u64::MAX },
            processes: Vec::new(),
            founders: random.usize(1..8),
            wires: BTreeMap::new(),
            kills_left: if mortal { random.u32(..4) } else { 0 },
            joins_left: if mortal { random.u32(..3) } else { 0 },
            lifetime: (journals && random.u8(..3) != 0).then(|| random.u32(..5000)),
            deaths: 0,
            poisoned: 0,
            complaints: 0,
            applications: BTreeMap::new(),
            resumed: BTreeSet::new(),
            story,
            random,
        };
        let founders: Vec<_> = (0..world.founders).map(who).collect();
        founders.iter().for_each(|_| world.start(&founders));
        for root in ROOTS {
            world.processes[world.random.usize(..founders.len())].program.threads[0].to_push.push(root);
        }
        world
    }

    fn start(&mut self, founders: &[Who]) {
        let index = self.processes.len();
        let mut agent = Agent::new(who(index), founders, self.policy, Store::new(self.budget, None));
        if index == 0 && self.story.journals {
            let (mut records, files) = (Records::default(), &self.story.earlier_files);
            files.iter().for_each(|(&id, bytes)| records.scan(id, &bytes[..], bytes.len() as u64).unwrap());
            let replay = records.replay();
            self.resumed = replay.done.iter().map(|&(id, _)| id).collect();
            agent.resume(files.keys().last().map_or(1, |file| file.run + 1), replay);
        }
        let (host, card, journals) = (self.random.u64(..3), Some(Card::default()), Some(self.story.journals));
        let first_starters = (index == 0 && self.random.bool()).then(|| self.random.usize(1..3));
        agent.greet(Greeting {
            host,
            card,
            first_starters,
            wants_results: true,
            tolerates_failures: false,
            journals,
        });
        let others_stay = !self.policy.mortal && self.story.leave_odds == 0;
        let only_collects = others_stay && index + 1 < founders.len() && self.random.bool();
        let holds = !only_collects && self.random.u8(..3) == 0;
        holds.then(|| agent.hold(true));
        let threads = (0..=usize::from(holds)).map(|_| Thread::default()).collect();
        let (reads_early, log, outcomes) = (!only_collects && self.random.bool(), None, Vec::new());
        let program =
            Program { agent, threads, holds, only_collects, reads_early, log, outcomes, is_poisoned: false };
        let unnoticed_deaths = (0..index).filter(|&it| self.processes[it].dead).map(who).collect();
        self.processes.push(Process { program, dead: false, unnoticed_deaths });
    }

    fn agent(&self, index: usize) -> &Agent {
        &self.processes[index].program.agent
    }

    fn is_live(&self, index: usize) -> bool {
        !self.processes[index].dead && self.agent(index).node.ending().is_none()
    }

    fn kill(&mut self, index: usize) {
        self.deaths += 1;
        self.processes[index].dead = true;
        self.processes.iter_mut().for_each(|process| process.unnoticed_deaths.push(who(index)));
        for (_, letters) in self.wires.iter_mut().filter(|((from, _), _)| *from == who(index)) {
            letters.truncate(self.random.usize(..=letters.len()));
        }
    }

    fn run_thread(&mut self, index: usize, thread: usize) -> bool {
        let newcomer = self.processes.len();
        let program = &mut self.processes[index].program;
        let has_moved = program.step(thread, &mut self.story, &mut self.random);
        self.applications.retain(|_, &mut (sponsor, ticket)| {
            sponsor != index || program.agent.answer(ticket) != Some(true)
        });
        if program.is_poisoned {
            self.poisoned += 1;
            self.kill(index);
        } else if has_moved && self.joins_left > 0 && !program.agent.is_leaving && self.random.u8(..20) == 0 {
            self.applications
                .insert(newcomer, (index, program.agent.admit(vec![(who(newcomer), Card::default())])));
            self.joins_left -= 1;
            self.start(&[]);
        }
        has_moved
    }

    const OWN_ACTIONS: usize = 6;

    fn act(&mut self, index: usize, action: usize) -> bool {
        if !self.is_live(index) {
            return false;
        }
        let Process { program, unnoticed_deaths, .. } = &mut self.processes[index];
        match action {
            0 | 1 => self.run_thread(index, action),
            2 => program.reads_early && program.collect(&self.story, false),
            3 => unnoticed_deaths.pop().map(|who| program.agent.node.lose(who)).is_some(),
            5 => {
                program.agent.holds_agents_back()
                    && !program.agent.node.has_unsent()
                    && (program.agent.start_more(), true).1
            }
            4 => {
                let (seen, unsent) = (program.agent.node.orders_seen(), program.agent.node.has_unsent());
                let (letters, complaints) = flush(&mut program.agent);
                let node = &program.agent.node;
                let has_moved =
                    !letters.is_empty() || (seen, unsent) != (node.orders_seen(), node.has_unsent());
                self.complaints += complaints;
                letters
                    .into_iter()
                    .for_each(|(to, it)| self.wires.entry((who(index), to)).or_default().push_back(it));
                has_moved
            }
            _ => {
                let from = who(action - Self::OWN_ACTIONS);
                let letter = self.wires.get_mut(&(from, who(index))).and_then(VecDeque::pop_front);
                letter.map(|letter| deliver(&mut program.agent, from, &letter)).is_some()
            }
        }
    }

    /// Says whether the pool has come to its end, and was not killed first.
    pub fn run(&mut self) -> bool {
        let (mut idle, kill_odds) = (0, self.random.u32(100..6000));
        for step in 0..5_000_000 {
            if self.lifetime == Some(step) {
                return false;
            }
            let (count, actions) = (self.processes.len(), self.processes.len() + Self::OWN_ACTIONS);
            let (index, action) = (self.random.usize(..count), self.random.usize(..actions));
            if self.kills_left > 0 && self.random.u32(..kill_odds) == 0 {
                self.kills_left -= 1;
                // Half of the kills go for whoever coordinates.
                let senior = (0..count).find(|&index| self.is_live(index)).filter(|_| self.random.bool());
                let victim = senior.unwrap_or(index);
                self.is_live(victim).then(|| self.kill(victim));
            }
            idle = if self.act(index, action) { 0 } else { idle + 1 };
            let mut all = (0..2 * count).flat_map(|index| (0..actions).map(move |it| (index % count, it)));
            if idle > 200 && !all.any(|(index, action)| self.act(index, action)) && !self.time_out() {
                self.processes.iter_mut().for_each(|it| while it.program.collect(&self.story, false) {});
                return true;
            }
        }
        panic!("the pool goes round in circles");
    }

    /// Ends one wait for a coordinator, as the clock would.
    fn time_out(&mut self) -> bool {
        let live: Vec<_> = (0..self.processes.len()).filter(|&index| self.is_live(index)).collect();
        let orphan = live.iter().find(|&&index| self.agent(index).node.is_orphaned());
        assert!(orphan.is_some() || live.is_empty(), "agents {live:?} hang");
        assert!(orphan.is_none_or(|orphan| self.deaths > 0 || self.applications.contains_key(orphan)));
        orphan.map(|&index| self.processes[index].program.agent.node.stop_waiting()).is_some()
    }
}
