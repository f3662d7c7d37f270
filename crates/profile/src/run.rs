//! What the launcher knows of a job that the ranks' journals do not say.

use std::collections::{HashMap, HashSet};

use journal::{Contents, Name, Process};

use crate::Soundings;

#[derive(Default)]
pub struct Run {
    pub command: String,
    /// What ended the job early.
    pub cause: Option<String>,
    /// Each host's name, and what is known of its clock.
    pub hosts: Vec<(String, Soundings)>,
    /// Of all worlds, one world after another.
    pub ranks: Vec<Rank>,
    /// By a world's id, the place of its rank 0.
    pub worlds: HashMap<u64, usize>,
}

pub struct Rank {
    /// Such as "rank 2 of spawned job 1", and "1.2" for an axis.
    pub name: String,
    pub short_name: String,
    pub host: usize,
    /// Such as "was killed by signal 9".
    pub death: Option<String>,
}

impl Run {
    /// `None` for a process of another launcher.
    pub(crate) fn place_of(&self, process: Process) -> Option<usize> {
        Some(self.worlds.get(&process.job)? + process.rank as usize).filter(|&place| place < self.ranks.len())
    }

    /// The place of the peer that a record names.
    pub(crate) fn peer(&self, contents: &Contents, number: u16) -> Option<usize> {
        self.place_of(contents.peers.get(usize::from(number).checked_sub(1)?)?.process())
    }

    pub(crate) fn host_name(&self, rank: usize) -> &str {
        &self.hosts[self.ranks[rank].host].0
    }

    pub(crate) fn host_count(&self) -> usize {
        self.ranks.iter().map(|rank| rank.host).collect::<HashSet<_>>().len()
    }
}

/// A journal's texts, by their numbers.
pub(crate) struct Names {
    pub calls: Texts,
    pub sites: Texts,
    pub comms: Texts,
}

pub(crate) struct Texts(Vec<String>);

impl Names {
    pub fn of(contents: &Contents) -> Self {
        let [calls, sites] =
            [&contents.names, &contents.sites].map(|it| Texts(it.iter().map(Name::text).collect()));
        Self { calls, sites, comms: Texts(contents.comms.iter().map(|comm| comm.name.text()).collect()) }
    }
}

impl Texts {
    pub fn get(&self, number: impl Into<u32>) -> Option<&str> {
        self.0.get((number.into() as usize).checked_sub(1)?).map(String::as_str)
    }
}
