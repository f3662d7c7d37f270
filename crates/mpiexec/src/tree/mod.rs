//! The agents on other hosts. Each launcher process starts a few, and those start the rest.

mod branch;
mod codec;
pub mod door;
pub mod link;
mod step;

use std::collections::{BTreeMap, HashMap};

use crate::protocol::{Down, HostId, Order, Outbox, Up};
use crate::reach::Reach;
use crate::source::{BranchSource, Source};
use crate::system::{Watch, allow_descriptors};
use branch::Branch;
use step::Step;

pub use link::Route;

pub struct Branches {
    route: Route,
    secret: [u8; 32],
    /// By the host at their head.
    branches: BTreeMap<HostId, Branch>,
    head_of: HashMap<HostId, HostId>,
    steps: Vec<Step>,
}

impl Branches {
    pub fn new(route: Route, secret: [u8; 32]) -> Self {
        Self { route, secret, branches: BTreeMap::new(), head_of: HashMap::new(), steps: Vec::new() }
    }

    /// The root's way to start agents on more hosts.
    pub fn add_hosts(&mut self, hosts: Vec<(HostId, String)>, outbox: &mut Outbox) {
        if self.is_in_step() && !hosts.is_empty() {
            match Step::start(&hosts) {
                Ok(step) => self.steps.push(step),
                Err(cause) => return outbox.push_back(self.failure(&hosts, &cause)),
            }
        }
        self.grow(hosts, outbox);
    }

    fn failure(&self, hosts: &[(HostId, String)], cause: &std::io::Error) -> Up {
        let how = format!("cannot run {}: {cause}", self.route.reach.name());
        Up::Lost { hosts: hosts.iter().map(|&(host, _)| host).collect(), how, ever_reached: false }
    }

    /// Takes on more hosts, through a few of them.
    pub fn grow(&mut self, hosts: Vec<(HostId, String)>, outbox: &mut Outbox) {
        for share in hosts.chunks(hosts.len().div_ceil(self.route.fan_out).max(1)) {
            let head = share[0].0;
            self.head_of.extend(share.iter().map(|&(host, _)| (host, head)));
            // If there is no room, starting the branch fails and says so.
            let _ = allow_descriptors(128 + 3 * self.branches.len() as u64);
            match Branch::start(share, &self.route) {
                Ok(branch) => drop(self.branches.insert(head, branch)),
                Err(cause) => outbox.push_back(self.failure(share, &cause)),
            }
        }
    }

    /// Whether the remote command passes on the environment itself, fitted to each host.
    pub fn carries_environment(&self) -> bool {
        matches!(self.route.reach, Reach::Srun | Reach::Starter(_))
    }

    pub fn is_in_step(&self) -> bool {
        matches!(self.route.reach, Reach::Srun)
    }

    pub fn is_bare(&self) -> bool {
        self.branches.is_empty() && self.steps.is_empty()
    }

    pub fn heads(&self) -> impl Iterator<Item = HostId> {
        self.branches.keys().copied()
    }

    pub fn forward(&mut self, down: &Down) {
        if let Order::Finish = down.order {
            self.steps.iter_mut().for_each(Step::dismiss);
        }
        let Some(host) = down.host else {
            return self.branches.values_mut().for_each(|branch| branch.send(down));
        };
        let Some(&head) = self.head_of.get(&host) else { return };
        match (self.branches.get_mut(&head), &down.order) {
            (Some(branch), Order::Dial(door)) if host == head => branch.dial(door, &self.route),
            (Some(branch), _) => branch.send(down),
            (None, _) => {}
        }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        self.branches.values().for_each(|branch| branch.watch(watch, &self.route));
        self.steps.iter().enumerate().for_each(|(place, step)| step.watch(watch, place));
    }

    pub fn serve(&mut self, source: BranchSource, outbox: &mut Outbox) {
        match source {
            BranchSource::Link(head) => {
                if let Some(branch) = self.branches.get_mut(&head) {
                    branch.listen(&self.route, &self.secret, outbox);
                }
            }
            BranchSource::Step(place) => {
                self.steps[place].listen().iter().for_each(|down| self.forward(down))
            }
        }
    }

    /// Deals with the commands that have ended.
    pub fn reap(&mut self) {
        self.branches.values_mut().for_each(Branch::reap);
        let orders: Vec<_> = self.steps.iter_mut().flat_map(Step::reap).collect();
        orders.iter().for_each(|down| self.forward(down));
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        self.branches.retain(|_, branch| branch.tick(&self.route, &self.secret, outbox));
        self.steps.retain_mut(|step| step.tick(self.branches.is_empty()));
    }
}
