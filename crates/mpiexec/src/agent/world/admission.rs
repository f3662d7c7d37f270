//! Which process gets to be a rank. A wrapper may run several MPI programs in turn: each is a job of its own,
//! on fresh memory, and starts once the last has ended on all ranks.

use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use bootstrap::control::{Channel, News, Reply, Report, Welcome};
use journal::Journal;
use node_table::State;

use super::{LocalWorld, create_memory};
use crate::agent::trouble::Trouble;
use crate::protocol::{Outbox, Up};

impl LocalWorld {
    /// Answers a process that claims to be `rank`.
    pub fn admit(&mut self, rank: u32, channel: Channel, secret: [u8; 32], outbox: &mut Outbox) {
        let refuse = |channel: Channel, reason| drop(channel.send(&Reply::Refused(reason), &[]));
        let Some(local_rank) = self.local_rank_of(rank) else {
            return refuse(channel, format!("rank {rank} does not run on this host"));
        };
        let local = &mut self.ranks[local_rank];
        let is_lone = self.world.placement.size() == 1;
        let is_held = local.is_held() && !local.has_become(&channel);
        // Where there is no other rank, a later program is as well off in a job of its own, unless it is traced.
        if local.has_joined() && is_lone && (is_held || self.journal_bytes.is_none()) {
            let _ = channel.send(&Reply::RankTaken, &[]);
        } else if is_held && local.is_process(&channel) {
            let reason = "another copy of Campion has joined the job in this process; build all of its parts for \
                          one ABI, and against one library";
            refuse(channel, reason.to_owned());
        } else if (is_held && local.runs_beside(&channel)) || (!is_held && local.next.is_some()) {
            let message = format!(
                "{} runs two MPI programs at once; run them in turn, or set CAMPION_ALONE=1 for one that is \
                 meant to be a job of one",
                local.member
            );
            outbox.push_back(Up::Trouble { world: local.member.world, status: 1, message });
            self.turned_away.push(channel);
        } else if is_held {
            let _ = channel.send(&Reply::RankTaken, &[]);
        } else if local.has_gone() {
            refuse(channel, format!("rank {rank} has already ended, and can run no further MPI program"));
        } else if local.has_joined() {
            local.next = Some(channel);
            outbox.push_back(Up::NextProgram { world: local.member.world, after: self.world.id });
            let patience = Duration::from_secs(settings::DEADLOCK_QUIET_SECONDS.number());
            self.impatient_at = self.impatient_at.or(Instant::now().checked_add(patience));
        } else {
            self.welcome(local_rank, channel, secret);
        }
    }

    /// Makes ready for the ranks' next program, and admits those that wait.
    pub fn renew(&mut self, id: u64, secret: [u8; 32], outbox: &mut Outbox) -> Result<(), Trouble> {
        let size = self.world.placement.size() as usize;
        let old = self.node_table.clone();
        (self.node_table, self.node_table_file, self.segment) = create_memory(size, self.ranks.len())?;
        for rank in (0..size as u32).filter(|&rank| old.state(rank) == State::Failed) {
            self.node_table.mark(rank, State::Failed);
        }
        (self.world.id, self.world.parent_port, self.impatient_at) = (id, None, None);
        self.addresses.clear();
        for local_rank in 0..self.ranks.len() {
            if let Some(channel) = self.ranks[local_rank].vacate() {
                self.admit(self.ranks[local_rank].member.rank, channel, secret, outbox);
            }
        }
        Ok(())
    }

    pub(super) fn explain_long_wait(&mut self, outbox: &mut Outbox) {
        if self.impatient_at.take_if(|at| *at <= Instant::now()).is_some() {
            let text = "some ranks wait in MPI_Init of their next program, until all have ended the last";
            let news = News::Report(Report::Warning(text.to_owned()));
            outbox.push_back(Up::News(self.ranks[0].member, news));
        }
    }

    fn welcome(&mut self, local_rank: usize, channel: Channel, secret: [u8; 32]) {
        let created = self.journal_bytes.map(|bytes| Journal::create(bytes as usize)).transpose();
        let (journal, journal_file) = match created {
            Ok(created) => created.unzip(),
            Err(cause) => {
                let reason = format!("cannot make room for the trace: {cause}; lower CAMPION_TRACE_MEMORY");
                return drop(channel.send(&Reply::Refused(reason), &[]));
            }
        };
        self.ranks[local_rank].journal = journal;
        let welcome = Welcome {
            world: self.world.clone(),
            host_name: self.host_name.clone(),
            secret,
            appnum: self.ranks[local_rank].appnum,
            layout: self.layout.clone(),
            traced: journal_file.is_some(),
        };
        let shared = [self.node_table_file.as_fd(), self.segment.as_fd()];
        let files: Vec<_> = shared.into_iter().chain(journal_file.as_ref().map(AsFd::as_fd)).collect();
        self.ranks[local_rank].join(channel, self.group, |channel| {
            // If this fails the process has died, which the agent will notice.
            let _ = channel.send(&Reply::Welcome(welcome), &files);
        });
    }
}
