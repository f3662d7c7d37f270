//! What every launcher process has: this host's agent, and the hosts that it reaches for the root.

use std::time::Instant;

use judge::Errand;

use crate::agent::Agent;
use crate::protocol::{Down, HostId, Order, Outbox, Up};
use crate::source::Source;
use crate::system::{Lookout, Watch};
use crate::tree::Branches;
use crate::waits::Waits;

pub struct Node {
    host: HostId,
    agent: Agent,
    lookout: Lookout,
    waits: Waits,
    pub branches: Branches,
    pub outbox: Outbox,
}

impl Node {
    pub fn new(host: HostId, secret: [u8; 32], branches: Branches) -> Self {
        Self {
            host,
            agent: Agent::new(host, secret),
            lookout: Lookout::new(),
            waits: Waits::new(),
            branches,
            outbox: Outbox::new(),
        }
    }

    pub fn deliver(&mut self, down: Down) {
        if matches!(down.order, Order::Start(_) | Order::Signal(_) | Order::SignalWorld(..)) {
            self.lookout.alert();
        }
        // Other hosts first, so that they start their ranks while this one does.
        self.branches.forward(&down);
        if down.host.is_none_or(|host| host == self.host) {
            match down.order {
                Order::Question(question) => self.waits.clerk.ask(question, Instant::now()),
                order => self.agent.obey(order, &mut self.outbox),
            }
        }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        self.agent.watch(watch);
        self.branches.watch(watch);
        watch.on_hangup(Source::Hangup);
        watch.until(Some(self.lookout.next_look));
        watch.until(self.waits.clerk.deadline());
    }

    pub fn serve(&mut self, source: Source) {
        match source {
            Source::Agent(source) => self.agent.serve(source, &mut self.outbox),
            Source::Branch(source) => self.branches.serve(source, &mut self.outbox),
            Source::Hangup => self.lookout.alert(),
            Source::Signals | Source::Status | Source::Patron | Source::Above => {}
        }
    }

    /// Does what is due, and writes what can be written.
    pub fn tick(&mut self) {
        if self.lookout.is_due() {
            self.agent.reap(&mut self.outbox);
            self.branches.reap();
        }
        self.agent.tick(&mut self.outbox);
        self.branches.tick(&mut self.outbox);
        self.waits.clerk.set_children(self.branches.heads());
        self.waits.intercept(self.host, &mut self.outbox);
        while let Some(errand) = self.waits.clerk.poll(Instant::now()) {
            match errand {
                Errand::Inquire(number) => {
                    self.agent.inquire(number);
                    let (host, pids) = self.agent.residents();
                    self.waits.clerk.house(host, pids);
                }
                Errand::Down(host, it) => {
                    self.branches.forward(&Down { host: Some(host), order: Order::Question(it) })
                }
                Errand::Up(reply) => self.outbox.push_back(Up::Reply(self.host, reply)),
            }
        }
    }
}
