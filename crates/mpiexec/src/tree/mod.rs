//! The agents on other hosts. Each launcher process starts a few, and those start the rest.

mod branch;
mod codec;
pub mod link;

use std::collections::{BTreeMap, HashMap};

use crate::protocol::{Down, HostId, Outbox, Up};
use crate::reach::Reach;
use crate::source::{BranchSource, Source};
use crate::system::{Watch, allow_descriptors};
use branch::Branch;

pub use link::Route;

pub struct Branches {
    route: Route,
    secret: [u8; 32],
    /// By the host at their head.
    branches: BTreeMap<HostId, Branch>,
    head_of: HashMap<HostId, HostId>,
}

impl Branches {
    pub fn new(route: Route, secret: [u8; 32]) -> Self {
        Self { route, secret, branches: BTreeMap::new(), head_of: HashMap::new() }
    }

    /// Starts agents on more hosts.
    pub fn grow(&mut self, hosts: Vec<(HostId, String)>, outbox: &mut Outbox) {
        for share in hosts.chunks(hosts.len().div_ceil(self.route.fan_out).max(1)) {
            let head = share[0].0;
            self.head_of.extend(share.iter().map(|&(host, _)| (host, head)));
            // If there is no room, starting the branch fails and says so.
            let _ = allow_descriptors(128 + 3 * self.branches.len() as u64);
            match Branch::start(share, &self.route) {
                Ok(branch) => drop(self.branches.insert(head, branch)),
                Err(cause) => outbox.push_back(Up::Lost {
                    hosts: share.iter().map(|&(host, _)| host).collect(),
                    how: format!("cannot run {}: {cause}", self.route.reach.name()),
                    ever_reached: false,
                }),
            }
        }
    }

    /// Whether the remote command passes on the environment itself, fitted to each host.
    pub fn carries_environment(&self) -> bool {
        matches!(self.route.reach, Reach::Srun)
    }

    pub fn is_bare(&self) -> bool {
        self.branches.is_empty()
    }

    pub fn forward(&mut self, down: &Down) {
        let Some(host) = down.host else {
            return self.branches.values_mut().for_each(|branch| branch.send(down));
        };
        if let Some(branch) = self.head_of.get(&host).and_then(|head| self.branches.get_mut(head)) {
            branch.send(down);
        }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>) {
        self.branches.values().for_each(|branch| branch.watch(watch, &self.route));
    }

    pub fn serve(&mut self, source: BranchSource, outbox: &mut Outbox) {
        let (BranchSource::Link(head) | BranchSource::Command(head)) = source;
        match (self.branches.get_mut(&head), source) {
            (Some(branch), BranchSource::Link(_)) => branch.listen(&self.route, &self.secret, outbox),
            (Some(branch), BranchSource::Command(_)) => branch.reap(),
            (None, _) => {}
        }
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        self.branches.retain(|_, branch| branch.tick(&self.route, &self.secret, outbox));
    }
}
