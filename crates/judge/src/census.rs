//! Where the ranks' processes are, for `campion status`.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::ranks::{Process, Ranks};

/// Of more processes, those that do not wait are kept first, since the others wait for them.
const MOST: usize = 256;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Census {
    /// By whether it waits: its host and its process id.
    pub entries: BTreeMap<(bool, Process), (String, u32)>,
    pub left_out: usize,
}

impl Census {
    pub fn add_host(&mut self, host: &str, pids: &[(Process, u32)], waiting: &Ranks) {
        let entry = |&(process, pid)| ((waiting.contains(process), process), (host.to_owned(), pid));
        self.merge(Self { entries: pids.iter().map(entry).collect(), left_out: 0 });
    }

    pub fn merge(&mut self, other: Self) {
        self.entries.extend(other.entries);
        self.left_out += other.left_out + self.entries.len().saturating_sub(MOST);
        self.entries = std::mem::take(&mut self.entries).into_iter().take(MOST).collect();
    }

    /// Each host with its processes, in the order of the `key` of its first.
    pub fn by_host<K: Ord>(&self, key: impl Fn(Process) -> K) -> Vec<(&str, Vec<(Process, u32)>)> {
        let all = self.entries.iter().map(|(&(_, process), (host, pid))| (host.as_str(), (process, *pid)));
        let hosts = all.sorted_by_key(|(_, (process, _))| key(*process)).into_group_map().into_iter();
        hosts.sorted_by_key(|(_, processes)| key(processes[0].0)).collect()
    }
}
