//! Starting a world, and keeping count of it.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::IsTerminal;
use std::ops::RangeInclusive;

use bootstrap::control::World;

use super::Root;
use super::hosts::HERE;
use super::roster::{Connections, Roster, Turn};
use crate::binding::{Binding, Target, ranges, usable_cores};
use crate::plan::{Program, Slots, is_under_scheduler, place};
use crate::protocol::{HostId, Input, Order, Start, Stream};
use crate::slurm::{self, GPU_LISTS, GpuBinding};
use crate::{Error, Result, refuse};

impl Root {
    pub(super) fn start_first_world(&mut self, mut programs: Vec<Program>) -> Result<()> {
        let given = programs.iter().flat_map(|program| &program.environment).map(|(name, _)| name.clone());
        for warning in settings::misspellings(std::env::vars_os().map(|(name, _)| name).chain(given)) {
            self.warn(warning);
        }
        // A job that fills only the first of its hosts may spawn on the others.
        if self.hosts.list.iter().any(|slots| slots.host != self.hosts.list[0].host) {
            let reachable = (settings::REMOTE_PEERS.name.into(), "1".into());
            programs.iter_mut().for_each(|program| program.environment.insert(0, reachable.clone()));
        }
        if std::io::stderr().is_terminal() {
            let terminal = (settings::TERMINAL.name.into(), "1".into());
            programs.iter_mut().for_each(|program| program.environment.insert(0, terminal.clone()));
        }
        if let Some(rank) = self.options.debugged {
            self.options.stdin = vec![rank..=rank];
            let warns = (settings::DEADLOCK.name.into(), "warn".into());
            let programs = programs.iter_mut().filter(|_| !settings::DEADLOCK.is_given());
            programs.for_each(|program| program.environment.insert(0, warns.clone()));
        }
        self.start_world(programs, None)
    }

    pub(super) fn start_world(
        &mut self,
        mut programs: Vec<Program>,
        parent_port: Option<String>,
    ) -> Result<()> {
        let spawned = parent_port.is_some();
        let taken = self.worlds.iter().filter(|world| !world.is_done()).map(|world| world.hosts.len()).sum();
        self.hosts.select(&mut programs, &self.options)?;
        let placed = place(&mut programs, &self.hosts.list, self.options.layout, taken)?;
        self.show_map(&programs, &placed);
        if self.options.only_maps {
            return Ok(());
        }
        let folder = std::env::current_dir();
        let folder = folder.map_err(|cause| Error(format!("cannot find the current folder: {cause}")))?;
        for program in &mut programs {
            program.folder = Some(program.folder.as_ref().map_or(folder.clone(), |own| folder.join(own)));
            if program.binding == Binding::default() && !self.options.share_cores {
                program.binding.to = Target::Nothing;
            }
        }
        let readers = if spawned { Vec::new() } else { self.options.stdin.clone() };
        if let Some(rank) =
            readers.iter().map(|ranks| *ranks.start()).find(|&rank| rank as usize >= placed.len())
        {
            let flag = if self.options.debugged.is_some() { "--debug-rank" } else { "-stdin" };
            refuse!("{flag} names rank {rank}, but the job has {} ranks", placed.len());
        }

        let (mut new, is_in_step) = (Vec::new(), self.node.branches.is_in_step());
        if is_in_step && !spawned {
            self.hosts.add_all(&placed, &mut new);
        }
        let by_rank: Vec<HostId> = placed.iter().map(|name| self.hosts.id(name, &mut new)).collect();
        if let Some(&host) = by_rank.iter().find(|host| self.hosts.lost.contains(host)) {
            refuse!("host {} has been lost; name another", self.hosts.name(host));
        }
        let (mut hosts, mut places) = (Vec::new(), HashMap::new());
        let place_of = |&host| {
            *places.entry(host).or_insert_with(|| {
                hosts.push(host);
                hosts.len() as u32 - 1
            })
        };
        let placement = by_rank.iter().map(place_of).collect();
        let world = World {
            id: u64::from_ne_bytes(bootstrap::random()?),
            universe_size: self.universe_size(taken, by_rank.len()),
            placement,
            survive: self.options.survive,
            parent_port,
        };
        let forward = programs.iter().any(|program| !program.named_variables_only)
            && !spawned
            && hosts != [HERE]
            && !self.node.branches.carries_environment();
        let debugger = if spawned { None } else { self.prepare_debuggers(&programs, &by_rank) };
        let on_terminal = debugger.as_ref().filter(|it| it.has_terminal).map(|it| Input::Direct(it.rank));
        let mut start = Start {
            number: self.worlds.len() as u32,
            world,
            programs,
            environment: std::env::vars_os()
                .filter(|(name, _)| forward && is_portable(name))
                .chain(slurm::task_variables().filter(|_| is_in_step))
                .collect(),
            gpus: self
                .options
                .gpus_per_rank
                .map(GpuBinding::Asked)
                .or_else(|| GpuBinding::find(|name| std::env::var(name).ok())),
            libraries: self.options.libraries.clone(),
            redirect: settings::REDIRECT.is_on(),
            input: on_terminal.unwrap_or_else(|| self.route_input(readers, &by_rank)),
            debugger,
            reports_bindings: self.options.shows.bindings,
            host_names: hosts.iter().map(|&host| self.hosts.name(host).to_owned()).collect(),
            hosts,
            journal: None,
        };
        let created = self.output.add_world(start.number, &start.world, &start.host_names);
        created.map_err(|cause| Error(format!("cannot write the job's output: {cause}")))?;
        #[cfg(feature = "commands")]
        self.observer.iter_mut().for_each(|observer| observer.add_world(&mut start));
        self.worlds.push(Roster {
            id: start.world.id,
            ended: vec![false; by_rank.len()],
            spawned,
            turn: Turn::default(),
            miscarried: None,
            hosts: by_rank,
            busy: start.hosts.iter().copied().collect(),
            addresses: HashMap::new(),
            askers: HashMap::new(),
            connections: Connections::default(),
        });
        self.node.branches.add_hosts(new, &mut self.node.outbox);
        self.order(None, Order::Start(Box::new(start)));
        Ok(())
    }

    /// More ranks than slots just work, so by default there is always room for one more.
    fn universe_size(&self, running: usize, size: usize) -> u32 {
        let slots =
            self.hosts.list.iter().map(|slots| self.options.layout.room(slots)).fold(0, u32::saturating_add);
        let room = || if slots > 1 { slots } else { usable_cores() as u32 };
        self.options.universe_size.unwrap_or_else(|| room().max((running + size + 1) as u32)).max(size as u32)
    }

    /// Ranks are outside the terminal's foreground group, so they cannot read it themselves.
    fn route_input(&mut self, readers: Vec<RangeInclusive<u32>>, hosts: &[HostId]) -> Input {
        let reading: Vec<_> =
            (0..).zip(hosts).filter(|(rank, _)| readers.iter().any(|it| it.contains(rank))).collect();
        if let [(rank, &HERE)] = reading[..]
            && !std::io::stdin().is_terminal()
        {
            return Input::Direct(rank);
        }
        self.keyboard.forward_to(reading.into_iter().map(|(_, &host)| host));
        Input::Forwarded(readers)
    }

    fn show_map(&mut self, programs: &[Program], placed: &[String]) {
        let mut text = String::new();
        for Slots { host, count, .. } in self.hosts.list.iter().filter(|_| self.options.shows.hosts) {
            text += &format!("{host}: slots={count}\n");
        }
        let mut ranks = placed.iter().enumerate();
        for program in programs.iter().filter(|_| self.options.shows.map || self.options.only_maps) {
            let mut hosts = HashMap::<_, Vec<_>>::new();
            let own = ranks.by_ref().take(program.ranks.unwrap_or_default() as usize);
            own.for_each(|(rank, host)| hosts.entry(host).or_default().push(rank));
            let mut hosts = Vec::from_iter(hosts);
            hosts.sort_by_key(|(_, ranks)| ranks[0]);
            for (host, ranks) in hosts {
                text += &format!("{host}: {} as rank {}\n", program.command[0].display(), ranges(ranks));
            }
        }
        self.output.console.push(Stream::Out, text.as_bytes());
    }
}

/// Whether a variable describes something else than one host or one login.
pub fn is_portable(name: &OsStr) -> bool {
    const NAMES: [&str; 7] =
        ["HOST", "HOSTNAME", "DISPLAY", "XDG_RUNTIME_DIR", "XDG_SESSION_ID", "KRB5CCNAME", "_"];
    const FAMILIES: [&str; 5] = ["SSH_", "SLURM_", "SLURMD_", "PMIX_", "SLINGSHOT_"];
    let is_local = |name: &str| {
        NAMES.contains(&name)
            || FAMILIES.iter().any(|family| name.starts_with(family))
            || (GPU_LISTS.contains(&name) && is_under_scheduler())
    };
    !name.to_str().is_some_and(is_local)
}
