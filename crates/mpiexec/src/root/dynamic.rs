//! The root's part in dynamic processes: spawning, and the table of published names.

use std::collections::hash_map::Entry;

use bootstrap::control::{Answer, Commission, Question, Spawn};

use super::Root;
use super::hosts::HERE;
use super::roster::Roster;
use super::worlds::is_portable;
use crate::plan::{Program, Slots, hostfile};
use crate::protocol::{HostId, Order};
use crate::{Result, refuse};

impl Root {
    pub(super) fn start_serving(&mut self) {
        // The patron stands for world 0.
        self.worlds.push(Roster::default());
        // Its first question may have been read along with its terms.
        self.hear_patron();
    }

    pub(super) fn hear_patron(&mut self) {
        while let Some(mut patron) = self.patron.take() {
            match patron.channel.try_receive() {
                Ok(None) => return self.patron = Some(patron),
                Ok(Some(Commission::Ask(question))) => {
                    drop(patron.channel.send(&self.answer(question, HERE), &[]))
                }
                Ok(Some(Commission::SessionsOpen(open))) => patron.in_session = open,
                Ok(Some(Commission::Terms { .. })) => {}
                Err(_) if patron.in_session => {
                    let depends = |it: &Roster| !it.connections.has_met || self.has_outside_connection(it);
                    let orphans = (0..).zip(&self.worlds).filter(|(_, it)| !it.is_done() && depends(it));
                    let orphans: Vec<_> = orphans.map(|(world, _)| world).collect();
                    let cause = "ending the spawned jobs, since their parent has died".to_owned();
                    return self.fail_worlds(orphans, 1, cause);
                }
                Err(_) => return,
            }
            self.patron = Some(patron);
        }
    }

    pub(super) fn answer(&mut self, question: Question, asker: HostId) -> Answer {
        match question {
            Question::Spawn(spawn) => {
                self.spawn(spawn, asker).map_or_else(|error| Answer::Refused(error.0), Answer::World)
            }
            Question::IsStarting { world } => match self.worlds.get(world as usize) {
                Some(roster) if roster.miscarried.is_none() && !roster.is_done() => Answer::Yes,
                found => {
                    let reason = found.and_then(|roster| roster.miscarried.clone());
                    Answer::Refused(reason.unwrap_or_else(|| "it ended without calling MPI_Init".to_owned()))
                }
            },
            Question::Connection { .. } | Question::Echo => Answer::Yes,
            Question::Publish { service, port } => match self.names.entry(service) {
                Entry::Occupied(known) => Answer::taken(known.key()),
                Entry::Vacant(place) => {
                    place.insert(port);
                    Answer::Yes
                }
            },
            Question::Unpublish { service, port } => match self.names.entry(service) {
                Entry::Occupied(known) if *known.get() == port => {
                    known.remove();
                    Answer::Yes
                }
                Entry::Occupied(known) => Answer::other_port(known.key()),
                Entry::Vacant(place) => Answer::unpublished(place.key()),
            },
            Question::Lookup { service } => {
                self.names.get(&service).cloned().map(Answer::Port).unwrap_or_else(|| {
                    let advice =
                        format!("for separate jobs to share names, set {}", settings::NAME_FOLDER.name);
                    Answer::Refused(format!("no port is published as {service:?}; {advice}"))
                })
            }
        }
    }

    fn spawn(&mut self, Spawn { offspring, environment, port, remote }: Spawn, asker: HostId) -> Result<u32> {
        if self.stopping {
            refuse!("the job is ending");
        }
        if offspring.is_empty() || offspring.iter().any(|child| child.command.is_empty()) {
            refuse!("there is no program to spawn");
        }
        let mut programs = Vec::new();
        for child in offspring {
            let hosts = match (&child.hosts, &child.hostfile) {
                _ if !remote => vec![Slots::new(self.hosts.full_name(asker), 1)],
                (Some(list), _) => hostfile::parse_list(list)?,
                (None, Some(file)) => hostfile::read(file)?,
                (None, None) => Vec::new(),
            };
            let inherited = environment.iter().filter(|(name, _)| is_portable(name)).cloned();
            let reachable = remote.then(|| (settings::REMOTE_PEERS.name.into(), "1".into()));
            programs.push(Program {
                command: child.command,
                ranks: Some(child.ranks),
                environment: inherited.chain(reachable).chain(child.environment).collect(),
                folder: Some(child.folder),
                search: child.search,
                hosts,
                ..Program::default()
            });
        }
        self.start_world(programs, Some(port))?;
        Ok(self.worlds.len() as u32 - 1)
    }

    /// Gives up a spawned world that cannot meet its parent, who gets the error. For the first
    /// world, ends the job.
    pub(super) fn miscarry(&mut self, world: u32, status: u8, reason: String) {
        match self.worlds.get_mut(world as usize).filter(|roster| roster.spawned) {
            Some(roster) => {
                roster.miscarried.get_or_insert(reason);
                self.order(None, Order::SignalWorld(world, libc::SIGKILL));
            }
            None => self.fail(status, reason),
        }
    }
}
