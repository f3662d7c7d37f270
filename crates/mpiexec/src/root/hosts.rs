//! The root's table of hosts.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::plan::{Allocation, Options, Slots};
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
    pub lost: HashSet<HostId>,
    names: Vec<String>,
    ids: HashMap<String, HostId>,
    in_slurm: bool,
}

impl Hosts {
    pub fn new(options: &Options) -> Result<Self> {
        let name = bootstrap::host_name();
        let allocation = Allocation::find()?;
        let in_slurm = allocation.as_ref().is_some_and(Allocation::is_slurm);
        let given = Some(options.hosts.clone()).filter(|hosts| !hosts.is_empty());
        let list =
            given.or(allocation.map(|found| found.hosts)).unwrap_or_else(|| vec![Slots::new(&name, 1)]);
        Ok(Self { list, lost: HashSet::new(), names: vec![name], ids: HashMap::new(), in_slurm })
    }

    pub fn route(&self, options: &Options) -> Result<Route> {
        let reach = match &options.reach {
            Some(reach) => reach.clone(),
            None if self.in_slurm && settings::SSH.text() == settings::SSH.default => Reach::Srun,
            None => Reach::shell(&settings::SSH.text())?,
        };
        // A host's death takes the hosts beneath it along, so a job that must survive has none.
        let fan_out = if options.survive { usize::MAX } else { FAN_OUT };
        let (patience, start_limit) =
            (settings::host_timeout(options.survive), settings::START_TIMEOUT.seconds());
        Ok(Route { reach, fan_out, patience, start_limit })
    }

    /// Finds a host, or adds it to `new`.
    pub fn id(&mut self, name: &str, new: &mut Vec<(HostId, String)>) -> HostId {
        if let Some(&id) = self.ids.get(name) {
            return id;
        }
        let id = if bootstrap::is_this_host(name) { HERE } else { self.names.len() as HostId };
        if id != HERE {
            self.names.push(name.to_owned());
            new.push((id, name.to_owned()));
        }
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
