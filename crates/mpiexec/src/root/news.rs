//! What the root does with each message from an agent.

use std::time::Instant;

use bootstrap::control::{Member, News, Question, Report};

use super::Root;
use super::roster::Roster;
use super::verdict::Verdict;
use crate::protocol::{Ending, Fate, HostId, OUTPUT_WINDOW, Order, Stage, Up};

impl Root {
    pub(super) fn hear(&mut self, up: Up) {
        let Some(up) = (if self.options.is_for_doctor { self.hear_for_doctor(up) } else { Some(up) }) else {
            return;
        };
        match up {
            Up::Output(member, stream, bytes) => {
                *self.owed.entry(self.host_of(member)).or_default() += bytes.len();
                self.output.add(member, stream, &bytes);
            }
            Up::InputTaken { host, wants_more } => self.keyboard.resume(host, wants_more),
            Up::Say(line) => self.output.say(&line),
            Up::News(member, news) => self.hear_rank(member, news),
            Up::Ask(member, question) => {
                if let Question::Connection { job, is_connected } = question {
                    self.note_connection(member, job, is_connected);
                }
                let host = self.host_of(member);
                let answer = self.answer(question, host);
                self.order(Some(host), Order::Answer(member, answer));
            }
            Up::Reply(_, reply) => self.judge.hear(reply, Instant::now()),
            Up::WantAddress(host, member) => {
                let world = &mut self.worlds[member.world as usize];
                match world.addresses.get(&member.rank).cloned() {
                    Some(address) => self.order(Some(host), Order::Address(member, address)),
                    None => world.askers.entry(member.rank).or_default().push(host),
                }
            }
            Up::Processes { world, executable, pids } => self.note_processes(world, &executable, &pids),
            Up::Terms(member, terms) => self.compare_terms(member, terms),
            Up::NextProgram { world, after } => {
                let roster = &mut self.worlds[world as usize];
                roster.turn.is_over_for_some |= roster.id == after;
            }
            Up::Left(member) => {
                self.worlds[member.world as usize].turn.left.insert(member.rank);
                self.mark(member, Fate::Exited);
            }
            Up::Ended(member, ending) => self.ended(member, ending),
            #[cfg(feature = "commands")]
            Up::Observed(observation) => self.observe(observation),
            #[cfg(not(feature = "commands"))]
            Up::Observed(_) => {}
            Up::Done { world, host } => {
                self.worlds[world as usize].busy.remove(&host);
                if self.worlds[world as usize].is_done() {
                    self.release_sleepers();
                }
            }
            Up::Trouble { world, status, message } => self.miscarry(world, status, message),
            Up::Signalled(host, signal) => self.hear_of_signal(host, signal),
            Up::Contact { host, is_missed, news } => {
                let label = if is_missed { "warning: " } else { "" };
                self.output.say(&format!("{label}host {} {news}", self.hosts.name(host)));
            }
            Up::Lost { hosts, how, ever_reached } => self.lost(&hosts, &how, ever_reached),
        }
    }

    pub(super) fn hear_rank(&mut self, member: Member, news: News) {
        match news {
            News::Address(address) => {
                let world = &mut self.worlds[member.world as usize];
                world.addresses.insert(member.rank, address.clone());
                for host in world.askers.remove(&member.rank).unwrap_or_default() {
                    self.order(Some(host), Order::Address(member, address.clone()));
                }
            }
            News::Finalizing => self.mark(member, Fate::Finalizing),
            News::AwaitsOtherJobs(awaits) => self.note_awaits_others(member, awaits),
            News::Finalized => self.mark(member, Fate::Finalized),
            News::Abort { code, message } => {
                self.output.release(member);
                let (status, cause) =
                    (bootstrap::exit_status(code), format!("{}: {message}", self.describe(member)));
                self.abort_in_grace(&cause);
                self.fail_worlds([member.world], status, cause);
            }
            News::Report(Report::Warning(text)) => self.warn(text),
            News::Report(Report::Finding(text)) => {
                self.output.say(&format!("check: {member}: {text}"));
                self.note_status(1);
            }
            News::Report(Report::Remark(text)) => self.remark(member, &text),
            News::Report(Report::Failure(text)) => {
                self.output.say(&text);
                self.note_status(1);
            }
            // The clerk of its host keeps it.
            News::Report(Report::Waiting(_)) => {}
        }
    }

    /// In a large job every rank has much the same to say, so only the first few of a kind are shown.
    fn remark(&mut self, member: Member, text: &str) {
        const MOST_OF_A_KIND: usize = 10;
        let count = self.remarks.entry(text.rsplit(' ').next().unwrap_or_default().to_owned()).or_default();
        *count += 1;
        (*count <= MOST_OF_A_KIND).then(|| self.output.say(&format!("check: {member}: {text}")));
    }

    pub(super) fn give_credit(&mut self) {
        if !self.output.console.is_full() {
            for (host, bytes) in
                self.owed.extract_if(|_, bytes| *bytes >= OUTPUT_WINDOW / 4).collect::<Vec<_>>()
            {
                self.order(Some(host), Order::Credit(bytes));
            }
        }
    }

    pub(super) fn host_of(&self, member: Member) -> HostId {
        self.worlds[member.world as usize].hosts[member.rank as usize]
    }

    fn describe(&self, member: Member) -> String {
        format!("{member} on {}", self.hosts.name(self.host_of(member)))
    }

    /// Once the job is ending, news of departures would only set off errors of their own. But ranks that
    /// clean up and finalize must not sleep until they are killed.
    pub(super) fn mark(&mut self, member: Member, fate: Fate) {
        if !self.is_ending(member.world) || self.matters_in_grace(fate) {
            self.marks.add(member, fate);
        }
        if fate != Fate::Finalizing {
            self.note_finalized(member);
        }
        if matches!(fate, Fate::Exited | Fate::Failed) {
            self.note_awaits_others(member, false);
        }
    }

    fn ended(&mut self, member: Member, ending: Ending) {
        self.worlds[member.world as usize].ended[member.rank as usize] = true;
        self.judge.note_end(Instant::now());
        #[cfg(feature = "commands")]
        self.observer.iter_mut().for_each(|observer| observer.note_end(member, Verdict::of(ending).death));
        self.output.release(member);
        if self.options.shows.exits {
            self.output.say(&ending.exit.describe(&self.describe(member)));
        }
        let Roster { spawned, miscarried, .. } = &self.worlds[member.world as usize];
        let Verdict { status, fate, death } = Verdict::of(ending);
        if miscarried.is_some() {
            return;
        }
        if self.is_ending(member.world) {
            return self.mark(member, fate);
        }
        if *spawned && ending.stage == Stage::NeverJoined {
            let reason =
                format!("{} {} before MPI_Init", self.describe(member), death.as_deref().unwrap_or("exited"));
            return self.miscarry(member.world, status, reason);
        }
        match death.map(|how| format!("{} (pid {}) {how}", self.describe(member), ending.pid)) {
            Some(death) => self.died(vec![member.world], status, death),
            None => {
                self.any_ended_well = true;
                self.note_status(status);
            }
        }
        self.mark(member, fate);
    }

    fn died(&mut self, worlds: Vec<u32>, status: u8, account: String) {
        if self.options.survive && !self.stopping {
            self.first_death.get_or_insert(status);
            self.output.say(&format!("{account}; the others go on"));
        } else {
            self.fail_worlds(worlds, status, account);
        }
    }

    fn lost(&mut self, hosts: &[HostId], how: &str, ever_reached: bool) {
        self.hosts.lost.extend(hosts);
        hosts.iter().for_each(|&host| self.keyboard.resume(host, false));
        let mut victims = Vec::new();
        for (world, roster) in (0..).zip(&mut self.worlds) {
            for (rank, (host, ended)) in (0..).zip(roster.hosts.iter().zip(&mut roster.ended)) {
                if self.hosts.lost.contains(host)
                    && roster.busy.contains(host)
                    && !std::mem::replace(ended, true)
                {
                    victims.push(Member { world, rank });
                }
            }
            roster.busy.retain(|host| !self.hosts.lost.contains(host));
        }
        let name = self.hosts.name(hosts[0]);
        let ranks = match victims[..] {
            [] => return,
            _ if !ever_reached => {
                let reason = format!("cannot start ranks on host {name}: {how}");
                victims.dedup_by_key(|member| member.world);
                return victims.iter().for_each(|member| self.miscarry(member.world, 1, reason.clone()));
            }
            [only] => only.to_string(),
            [first, ..] => format!("{first} and {} more", victims.len() - 1),
        };
        self.died(
            victims.iter().map(|member| member.world).collect(),
            1,
            format!("lost host {name}, with {ranks}: {how}"),
        );
        victims.into_iter().for_each(|member| self.mark(member, Fate::Failed));
    }
}
