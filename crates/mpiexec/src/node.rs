//! What every launcher process has: this host's agent, and the hosts that it reaches for the root.

use std::collections::VecDeque;

use crate::agent::{self, Agent};
use crate::protocol::{Down, HostId, Up};
use crate::system::Watch;
use crate::tree::{self, Branches};

/// What a turn of the event loop can find ready.
#[derive(Clone, Copy)]
pub enum Source {
    Signals,
    Status,
    Patron,
    /// The root's standard input, or another agent's link to its parent.
    Above,
    Agent(agent::Source),
    Branch(tree::Source),
}

/// Messages on their way to the root.
pub type Outbox = VecDeque<Up>;

pub struct Node {
    host: HostId,
    agent: Agent,
    pub branches: Branches,
    pub outbox: Outbox,
}

impl Node {
    pub fn new(host: HostId, secret: [u8; 32], branches: Branches) -> Self {
        Self { host, agent: Agent::new(host, secret), branches, outbox: Outbox::new() }
    }

    pub fn deliver(&mut self, down: Down) {
        // Other hosts first, so that they start their ranks while this one does.
        self.branches.forward(&down);
        if down.host.is_none_or(|host| host == self.host) {
            self.agent.obey(down.order, &mut self.outbox);
        }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        self.agent.watch(watch);
        self.branches.watch(watch);
    }

    pub fn serve(&mut self, source: Source) {
        match source {
            Source::Agent(source) => self.agent.serve(source, &mut self.outbox),
            Source::Branch(source) => self.branches.serve(source, &mut self.outbox),
            Source::Signals | Source::Status | Source::Patron | Source::Above => {}
        }
    }

    /// Does what is due, and writes what can be written.
    pub fn tick(&mut self) {
        self.agent.tick(&mut self.outbox);
        self.branches.tick(&mut self.outbox);
    }
}
