//! The root's table of hosts.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::plan::{Allocation, Options, Program, Slots, is_relative};
use crate::protocol::HostId;
use crate::reach::Reach;
use crate::tree::Route;

/// The root's own host, whether or not it has ranks.
pub const HERE: HostId = 0;

/// How many hosts one launcher process starts itself.
const FAN_OUT: usize = 16;

pub struct Hosts {
    /// Where ranks go unless their program says otherwise.
    pub list: Vec<Slots>,
    /// The hosts that relative names stand for, and those of them that the list has taken.
    base: (Vec<Slots>, HashSet<String>),
    pub lost: HashSet<HostId>,
    names: Vec<String>,
    ids: HashMap<String, HostId>,
    allocation: Option<Allocation>,
    /// Where ranks for the root's own host go: to an agent of their own, if that host is in a step of Slurm.
    own: HostId,
}

impl Hosts {
    pub fn new(options: &Options) -> Result<Self> {
        let name = bootstrap::host_name();
        let allocation = Allocation::find()?;
        let allocated =
            allocation.as_ref().map_or_else(|| vec![Slots::uncounted(&name)], |found| found.hosts.clone());
        let given = if options.hosts.is_empty() { &allocated } else { &options.hosts };
        let mut named = HashSet::new();
        let list = options.selection.apply(given, &allocated, &mut named)?;
        let base =
            if given.iter().any(is_relative) { (allocated, named) } else { (given.clone(), HashSet::new()) };
        Ok(Self {
            list,
            base,
            lost: HashSet::new(),
            names: vec![name],
            ids: HashMap::new(),
            allocation,
            own: HERE,
        })
    }

    /// Settles the programs' own lists as the job's was.
    pub fn select(&self, programs: &mut [Program], options: &Options) -> Result<()> {
        let mut named = self.base.1.clone();
        for program in programs.iter_mut().filter(|it| !it.is_aide) {
            program.hosts = options.selection.apply(&program.hosts, &self.base.0, &mut named)?;
        }
        Ok(())
    }

    pub fn route(&self, options: &Options) -> Result<Route> {
        let schedulers = self
            .allocation
            .as_ref()
            .and_then(|found| found.reach.clone())
            .filter(|_| !settings::SSH.is_given());
        let reach =
            options.reach.clone().or(schedulers).map_or_else(|| Reach::shell(&settings::SSH.text()), Ok)?;
        // A host's death takes the hosts beneath it along, so a job that must survive has none.
        let fan_out = if options.survive || options.starts_all_hosts || matches!(reach, Reach::Starter(_)) {
            usize::MAX
        } else {
            FAN_OUT
        };
        let (patience, start_limit) =
            (settings::host_timeout(options.survive), settings::START_TIMEOUT.seconds());
        Ok(Route { reach, fan_out, patience, start_limit })
    }

    /// Adds all the hosts that a job is on or may spawn on, the root's own among them, unless that is the only one.
    /// On Slingshot, only the processes of one step are sure to reach each other.
    pub fn add_all(&mut self, placed: &[String], new: &mut Vec<(HostId, String)>) {
        // Those with ranks come first, so that no rank hangs in the tree beneath an idle host.
        let mut names: Vec<String> =
            placed.iter().chain(self.list.iter().map(|slots| &slots.host)).cloned().collect();
        names.dedup();
        if names.iter().all(|name| bootstrap::is_this_host(name)) {
            return;
        }
        let mut allocated = self.allocation.iter().flat_map(|found| &found.hosts).map(|slots| &slots.host);
        if let Some(name) = allocated.find(|name| bootstrap::is_this_host(name)).cloned()
            && names.iter().any(|name| bootstrap::is_this_host(name))
        {
            self.own = self.add(&name, new);
        }
        names.iter().for_each(|name| _ = self.id(name, new));
    }

    fn add(&mut self, name: &str, new: &mut Vec<(HostId, String)>) -> HostId {
        new.push((self.count(), name.to_owned()));
        self.names.push(name.to_owned());
        self.count() - 1
    }

    /// Finds a host, or adds it to `new`.
    pub fn id(&mut self, name: &str, new: &mut Vec<(HostId, String)>) -> HostId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = if bootstrap::is_this_host(name) { self.own } else { self.add(name, new) };
        self.ids.insert(name.to_owned(), id);
        id
    }

    pub fn count(&self) -> HostId {
        self.names.len() as HostId
    }

    pub fn full_name(&self, host: HostId) -> &str {
        &self.names[host as usize]
    }

    /// Without the user that it is reached as.
    pub fn name(&self, host: HostId) -> &str {
        self.names[host as usize].rsplit('@').next().unwrap_or_default()
    }
}
