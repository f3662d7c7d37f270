//! What every launcher process has: this host's agent, and the hosts that it reaches for the root.

use crate::agent::Agent;
use crate::protocol::{Down, HostId, Outbox};
use crate::source::Source;
use crate::system::Watch;
use crate::tree::Branches;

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
