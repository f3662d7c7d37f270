//! What the root does for debuggers: those in front of a rank, and parallel ones that hold this process.

use std::ffi::OsStr;
use std::path::Path;

use bootstrap::control::{Answer, Member};

use super::Root;
use super::hosts::HERE;
use super::roster::Debuggers;
use crate::plan::Program;
use crate::protocol::{Debugger, HostId, Order};
use crate::system::{ProcessTable, is_in_foreground};

/// As the name of a program, or a part of it between hyphens.
const NAMES: [&str; 4] = ["gdb", "lldb", "rocgdb", "cgdb"];

fn is_debugger(program: &Program) -> bool {
    let name = Path::new(&program.command[0]).file_name().and_then(OsStr::to_str);
    name.is_some_and(|name| name.split('-').any(|part| NAMES.contains(&part)))
}

impl Root {
    pub(super) fn prepare_debuggers(&mut self, programs: &[Program], hosts: &[HostId]) -> Option<Debugger> {
        self.debuggers.table = self.options.mpir.map(|mpir| ProcessTable::new(mpir, hosts.len()));
        let by_rank = programs
            .iter()
            .flat_map(|it| std::iter::repeat_n(is_debugger(it), it.ranks.unwrap_or(0) as usize));
        let ranks = (0..).zip(by_rank).filter(|&(rank, is)| is || self.options.debugged == Some(rank));
        self.debuggers.ranks = ranks.map(|(rank, _)| rank).collect();
        let (rank, command) = (self.options.debugged?, self.options.debugger.clone());
        Some(Debugger { rank, command, has_terminal: hosts[rank as usize] == HERE && is_in_foreground() })
    }

    fn is_running(&self, rank: u32) -> bool {
        let world = self.worlds.first();
        world.is_some_and(|it| !it.ended[rank as usize] && it.busy.contains(&it.hosts[rank as usize]))
    }

    /// Passes Ctrl-C to the debuggers alone, and says whether there are any.
    pub(super) fn interrupt_debuggers(&mut self) -> bool {
        let ranks = self.debuggers.ranks.iter().filter(|&&rank| self.is_running(rank) && is_in_foreground());
        let members: Vec<_> = ranks.map(|&rank| Member { world: 0, rank }).collect();
        members.iter().for_each(|&member| self.order(Some(self.host_of(member)), Order::Interrupt(member)));
        !members.is_empty()
    }

    /// Whether a job that has failed is left as it is, for the user to look at.
    pub(super) fn waits_for_debugger(&self) -> bool {
        let must_end = self.grace.is_running || self.give_up.is_some();
        !must_end && self.options.debugged.is_some_and(|rank| self.is_running(rank))
    }

    pub(super) fn note_processes(&mut self, world: u32, executable: &OsStr, pids: &[(u32, i32)]) {
        if let (0, Some(table), [(rank, _), ..]) = (world, &mut self.debuggers.table, pids) {
            table.set(
                self.hosts.name(self.worlds[0].hosts[*rank as usize]),
                executable.as_encoded_bytes(),
                pids,
            );
        }
    }

    /// Lets a rank go on in `MPI_Init`, unless a parallel debugger has yet to attach.
    pub(super) fn let_in(&mut self, member: Member) {
        let Debuggers { table, held, is_under_way, .. } = &mut self.debuggers;
        *is_under_way |= !table.as_ref().is_some_and(ProcessTable::is_debugged) && held.is_empty();
        if member.world == 0 && !*is_under_way {
            held.push(member);
        } else {
            self.order(Some(self.host_of(member)), Order::Answer(member, Answer::Yes));
        }
    }

    pub(super) fn release_held_ranks(&mut self) {
        let Debuggers { table: Some(table), held, is_under_way, .. } = &mut self.debuggers else { return };
        if !held.is_empty() && held.len() >= self.worlds[0].ended.iter().filter(|&&ended| !ended).count() {
            table.announce_start();
            *is_under_way = true;
            std::mem::take(held).into_iter().for_each(|member| self.let_in(member));
        }
    }
}
