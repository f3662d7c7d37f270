//! Which worlds are connected. Those fail together, and return from `MPI_Finalize` together.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Instant;

use bootstrap::control::Member;
use libc::{SIGKILL, SIGTERM};
use node_table::Release;

use super::roster::Roster;
use super::{CLEAN_UP, LAST_WORDS, Root};
use crate::protocol::Order;

impl Root {
    pub(super) fn note_connection(&mut self, member: Member, job: u64, is_connected: bool) {
        let connections = &mut self.worlds[member.world as usize].connections;
        let ranks = connections.jobs.entry(job).or_default();
        if is_connected {
            connections.has_met = true;
            ranks.insert(member.rank);
        } else if ranks.remove(&member.rank) && ranks.is_empty() {
            connections.jobs.remove(&job);
            self.release_sleepers();
        }
    }

    /// A rank has finalized or ended.
    pub(super) fn note_finalized(&mut self, member: Member) {
        let roster = &mut self.worlds[member.world as usize];
        if roster.connections.finalized.insert(member.rank) && roster.has_finalized() {
            self.release_sleepers();
        }
    }

    pub(super) fn note_awaits_others(&mut self, member: Member, awaits: bool) {
        let ranks = &mut self.worlds[member.world as usize].connections.awaiting_others;
        if awaits {
            ranks.insert(member.rank);
        } else if ranks.remove(&member.rank) && ranks.is_empty() {
            self.release_sleepers();
        }
    }

    pub(super) fn release_sleepers(&mut self) {
        for family in self.families() {
            let rosters = || family.iter().map(|&world| &self.worlds[world as usize]);
            if !rosters().all(Roster::has_finalized) {
                continue;
            }
            let waits = rosters().any(|it| !it.connections.awaiting_others.is_empty())
                && rosters().any(|it| self.has_outside_connection(it));
            let release = if waits { Release::FromOwnJobs } else { Release::FromAll };
            for world in family {
                let known = &mut self.worlds[world as usize].connections.release;
                if std::mem::replace(known, release.max(*known)) < release {
                    self.order(None, Order::Release { world, from_all: !waits });
                }
            }
        }
    }

    /// Whether it is connected to a job that this launcher did not start.
    pub(super) fn has_outside_connection(&self, roster: &Roster) -> bool {
        roster.connections.jobs.keys().any(|&job| self.worlds.iter().all(|world| world.id != job))
    }

    /// The worlds that still run, in groups that are connected directly or through each other.
    fn families(&self) -> Vec<Vec<u32>> {
        let running = || (0..).zip(&self.worlds).filter(|(_, roster)| !roster.is_done());
        let numbers: HashMap<u64, u32> = running().map(|(world, roster)| (roster.id, world)).collect();
        let mut neighbours: BTreeMap<u32, Vec<u32>> =
            running().map(|(world, _)| (world, Vec::new())).collect();
        for (world, roster) in running() {
            // A world that has finalized can no longer disconnect, so there the other's word counts.
            let holds = |&&other: &&u32| {
                !roster.has_finalized()
                    || self.worlds[other as usize].connections.jobs.contains_key(&roster.id)
            };
            for &other in roster.connections.jobs.keys().filter_map(|job| numbers.get(job)).filter(holds) {
                neighbours.entry(world).or_default().push(other);
                neighbours.entry(other).or_default().push(world);
            }
        }
        let mut families = Vec::new();
        while let Some((first, mut unseen)) = neighbours.pop_first() {
            let mut family = vec![first];
            while let Some(world) = unseen.pop() {
                if let Some(more) = neighbours.remove(&world) {
                    family.push(world);
                    unseen.extend(more);
                }
            }
            families.push(family);
        }
        families
    }

    pub(super) fn is_ending(&self, world: u32) -> bool {
        self.stopping || self.worlds[world as usize].connections.is_failing
    }

    /// Ends some worlds and all that are connected to them, and says why unless they are ending already.
    pub(super) fn fail_worlds(&mut self, worlds: impl IntoIterator<Item = u32>, status: u8, cause: String) {
        let struck: BTreeSet<_> = worlds.into_iter().filter(|&world| !self.is_ending(world)).collect();
        if struck.is_empty() {
            return;
        }
        let (failing, others): (Vec<_>, Vec<_>) =
            self.families().into_iter().partition(|family| family.iter().any(|world| struck.contains(world)));
        let goes_on = others.iter().flatten().any(|&world| !self.is_ending(world));
        if !goes_on && self.patron.is_none() {
            return self.fail(status, cause);
        }
        self.output.say(&cause);
        if goes_on {
            self.output.say("the jobs that are not connected to that one go on");
        }
        self.outcome.cause.get_or_insert_with(|| cause.clone());
        self.note_status(status);
        for world in failing.into_iter().flatten() {
            let Roster { connections, spawned, miscarried, .. } = &mut self.worlds[world as usize];
            if *spawned && !connections.has_met {
                miscarried.get_or_insert_with(|| cause.clone());
            }
            connections.is_failing = true;
            connections.next_signal.get_or_insert((Instant::now() + LAST_WORDS, SIGTERM));
        }
    }

    pub(super) fn signal_failing_worlds(&mut self, now: Instant) {
        for world in 0..self.worlds.len() as u32 {
            let next = &mut self.worlds[world as usize].connections.next_signal;
            if let Some((_, signal)) = next.take_if(|(at, _)| *at <= now) {
                *next = (signal != SIGKILL).then_some((now + CLEAN_UP, SIGKILL));
                self.order(None, Order::SignalWorld(world, signal));
            }
        }
    }

    pub(super) fn next_world_signal(&self) -> Option<Instant> {
        self.worlds.iter().filter_map(|world| Some(world.connections.next_signal?.0)).min()
    }
}
