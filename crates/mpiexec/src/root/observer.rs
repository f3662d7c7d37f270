//! What the root keeps for `--trace`, `--profile` and `--report`: the ranks' journals, and soundings of
//! the hosts' clocks.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use bootstrap::control::Member;
use profile::{Collector, Rank, Run, Soundings, Wishes};

use super::hosts::HERE;
use crate::plan::Program;
use crate::protocol::{HostId, Start};
use crate::{Error, Result};

pub(super) const QUESTIONS_PER_BURST: u32 = 24;
pub(super) const BETWEEN_BURSTS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct HostClock {
    pub(super) soundings: Soundings,
    /// The questions left in the burst that is under way.
    pub(super) left: u32,
}

pub struct Observer {
    pub(super) collector: Collector,
    pub(super) run: Run,
    /// The memory for each rank's events.
    room: u64,
    /// The place of each world's rank 0 among all ranks.
    firsts: Vec<usize>,
    /// Journals that are on their way, and from where.
    pub(super) coming: HashMap<Member, HostId>,
    /// Hosts that wait to be asked for their next piece.
    pub(super) carriers: Vec<HostId>,
    /// Only a trace needs these.
    pub(super) clocks: BTreeMap<HostId, HostClock>,
    pub(super) next_burst: Instant,
}

impl Observer {
    pub fn open(wishes: &Wishes, programs: &[Program]) -> Result<Option<Self>> {
        if *wishes == Wishes::default() {
            return Ok(None);
        }
        let commands: Vec<_> = programs.iter().map(|program| program.command.join(" ".as_ref())).collect();
        Ok(Some(Self {
            collector: Collector::open(wishes).map_err(Error)?,
            run: Run {
                command: commands.join(" : ".as_ref()).to_string_lossy().into_owned(),
                ..Run::default()
            },
            room: if wishes.trace.is_some() { settings::TRACE_MEMORY.number() } else { 0 },
            firsts: Vec::new(),
            coming: HashMap::new(),
            carriers: Vec::new(),
            clocks: BTreeMap::new(),
            next_burst: Instant::now(),
        }))
    }

    /// Has a world's ranks keep journals.
    pub fn add_world(&mut self, start: &mut Start) {
        start.journal = Some(self.room);
        self.firsts.push(self.run.ranks.len());
        self.run.worlds.insert(start.world.id, self.run.ranks.len());
        let world = start.number;
        self.run.ranks.extend((0..).zip(start.world.placement.iter()).map(|(rank, place)| Rank {
            name: Member { world, rank }.to_string(),
            short_name: short_name(world, rank),
            host: start.hosts[place as usize] as usize,
            death: None,
        }));
        for &host in start.hosts.iter().filter(|&&host| host != HERE && self.room > 0) {
            self.clocks.entry(host).or_default();
            self.next_burst = Instant::now();
        }
    }

    /// A world's ranks go on to a later program, which gets rows of its own.
    pub fn add_program(&mut self, world: u32, id: u64, earlier: u32, hosts: &[HostId]) {
        self.firsts[world as usize] = self.run.ranks.len();
        self.run.worlds.insert(id, self.run.ranks.len());
        let number = earlier + 1;
        self.run.ranks.extend((0..).zip(hosts).map(|(rank, &host)| Rank {
            name: format!("{} in program {number}", Member { world, rank }),
            short_name: format!("{}/{number}", short_name(world, rank)),
            host: host as usize,
            death: None,
        }));
    }

    pub fn awaits_journals_of(&self, world: u32) -> bool {
        self.coming.keys().any(|member| member.world == world)
    }

    pub(super) fn place_of(&self, member: Member) -> usize {
        self.firsts[member.world as usize] + member.rank as usize
    }

    pub fn note_end(&mut self, member: Member, death: Option<String>) {
        let place = self.place_of(member);
        self.run.ranks[place].death = death;
    }

    pub fn deadline(&self) -> Option<Instant> {
        if self.carriers.is_empty() {
            self.clocks.first_key_value().map(|_| self.next_burst)
        } else {
            Some(Instant::now())
        }
    }
}

fn short_name(world: u32, rank: u32) -> String {
    if world == 0 { rank.to_string() } else { format!("{world}.{rank}") }
}
