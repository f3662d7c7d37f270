//! One world's ranks on this host, with the memory that they share.

mod admission;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering;
use std::time::Instant;

use bootstrap::control::{Channel, Member, News, Reply, Report, Request, Ticket, World};
use bootstrap::hardware::{Layout, Localities};
use node_table::{NodeTable, Release, State};
use rustix::process::{Pid, Signal, kill_process_group};
use rustix::thread::CpuSet;

use super::courier::Courier;
use super::decoy::Decoy;
use super::image;
use super::leftovers::Leftovers;
use super::rank::Rank;
use super::seats::{Seats, gpu_variables};
use super::streams::{Credit, Feeder, Tap};
use super::trouble::Trouble;
use crate::protocol::{Fate, HostId, Input, Outbox, Start, Stream, Up};
use crate::source::{RankSource, Source};
use crate::system::{Group, KillOnExit, Loan, Surroundings, Watch};

pub fn ranks_on(host: HostId, start: &Start) -> Vec<u32> {
    let place = start.hosts.iter().position(|&other| other == host);
    place.map(|place| start.world.placement.ranks_on(place as u32)).unwrap_or_default()
}

pub struct LocalWorld {
    /// First, so that dropping the world kills all ranks before it waits for any.
    _kill_on_exit: KillOnExit,
    /// The process group of the ranks and all that they start.
    group: Pid,
    world: World,
    node_table: NodeTable,
    node_table_file: OwnedFd,
    segment: os::SharedMemory,
    pub host_name: String,
    /// By local rank.
    ranks: Vec<Rank>,
    layout: Layout,
    journal_bytes: Option<u64>,
    /// `None` for an address that the root has been asked for.
    pub addresses: BTreeMap<u32, Option<Vec<u8>>>,
    leftovers: Leftovers,
    pub decoy: Decoy,
    /// When to say what the ranks' next program waits for.
    impatient_at: Option<Instant>,
    /// Callers that the job is being ended for. Hanging up would set off errors of their own.
    turned_away: Vec<Channel>,
    /// After the ranks, so that the debugger is gone when the terminal is taken back.
    loan: Option<Loan>,
}

impl LocalWorld {
    /// Starts `locals`, beside so many `others` of other worlds.
    pub fn start(
        start: Start,
        locals: &[u32],
        others: usize,
        agent: u64,
        feeder: &mut Feeder,
        outbox: &mut Outbox,
    ) -> Result<Self, Trouble> {
        let size = start.world.placement.size() as usize;
        let host = &start.host_names[start.world.placement.host_of(locals[0]) as usize];
        let seats = Seats::find(&start, locals, others, host)?;
        let Seats { topology, assignment, appnums } = &seats;
        let mut images = BTreeMap::new();
        for &appnum in appnums {
            if let Entry::Vacant(place) = images.entry(appnum) {
                place.insert(image::prepare(&start, &start.programs[appnum], host)?);
            }
        }
        let (node_table, node_table_file, segment) = create_memory(size, locals.len())?;
        let nothing = File::open("/dev/null")?;
        let decoy = Decoy::open()?;

        let mut ranks = Vec::with_capacity(locals.len());
        let mut loan = None;
        let mut leader: Option<(Pid, KillOnExit)> = None;
        for (local_rank, (&rank, &appnum)) in locals.iter().zip(appnums).enumerate() {
            let member = Member { world: start.number, rank };
            outbox.extend(start.reports_bindings.then(|| Up::Say(seats.describe(member, local_rank, host))));
            let readers = if let Input::Forwarded(ranks) = &start.input { &ranks[..] } else { &[] };
            let has_several = || readers.iter().cloned().flatten().nth(1).is_some();
            let is_fed = readers.iter().any(|it| it.contains(&rank));
            let fed = is_fed.then(|| feeder.open(has_several())).transpose()?;
            let input = match &fed {
                Some(pipe) => pipe.as_fd(),
                None if start.input == Input::Direct(rank) => rustix::stdio::stdin(),
                None => nothing.as_fd(),
            };
            let ((out, out_end), (err, err_end)) = (Tap::open(Stream::Out)?, Tap::open(Stream::Err)?);
            let lure = images[&appnum].needs_decoy.then_some(&decoy);
            let mut variables =
                image::rank_variables(Ticket { agent, member }, size, local_rank, locals.len());
            variables.extend(gpu_variables(&start, &start.programs[appnum], others + local_rank));
            variables.extend(lure.into_iter().flat_map(Decoy::variables));
            let (program, usual) = (&start.programs[appnum], &images[&appnum]);
            let debugger = start.debugger.as_ref().filter(|it| it.rank == rank);
            let debugged = debugger
                .map(|it| image::prepare_debugger(&start, program, &usual.path, it, host))
                .transpose()?;
            let has_terminal = debugger.is_some_and(|it| it.has_terminal);
            let (streams, group) = if has_terminal {
                loan = Some(Loan::prepare()?);
                ([input, rustix::stdio::stdout(), rustix::stdio::stderr()], Group::Foreground)
            } else {
                // No rank is reaped meanwhile, so the group lasts even if its leader has ended.
                let group = leader.as_ref().map_or(Group::New, |&(pid, _)| Group::Of(pid));
                ([input, out_end.as_fd(), err_end.as_fd()], group)
            };
            let child = (debugged.as_ref().unwrap_or(usual).image)
                .spawn(&Surroundings {
                    variables: &variables,
                    inherited: lure.map(Decoy::end),
                    streams,
                    group,
                    cpus: assignment.masks[local_rank].as_deref().map(cpu_set).as_ref(),
                })
                .map_err(|error| image::refused(program, host, &error))?;
            loan.iter_mut().filter(|_| has_terminal).for_each(|loan| loan.borrower = Some(child.pid));
            // Keys must not signal the other ranks.
            if leader.is_none() && (!has_terminal || locals.len() == 1) {
                leader = Some((child.pid, KillOnExit::to_group(child.pid)?));
            }
            ranks.push(Rank::new(member, appnum as u32, child, [out, err]));
            ranks[local_rank].is_debugged = debugger.is_some();
        }
        for program in ranks.chunk_by(|left, right| left.appnum == right.appnum) {
            let executable = images[&(program[0].appnum as usize)].path.clone().into();
            let pids = program.iter().map(|rank| (rank.member.rank, rank.pid.as_raw_pid())).collect();
            outbox.push_back(Up::Processes { world: start.number, executable, pids });
        }

        let (group, kill_on_exit) = leader.expect("a host is only given a world that has a rank there");
        let masks = assignment.masks.iter().map(|mask| &mask.as_ref().unwrap_or(&topology.cpus)[..]);
        let localities = Localities::find(locals.iter().copied().zip(masks));
        Ok(Self {
            _kill_on_exit: kill_on_exit,
            group,
            world: start.world,
            node_table,
            node_table_file,
            segment,
            host_name: host.clone(),
            ranks,
            layout: Layout { cores_each: assignment.cores_each, localities },
            journal_bytes: start.journal,
            addresses: BTreeMap::new(),
            leftovers: Leftovers::default(),
            decoy,
            impatient_at: None,
            turned_away: Vec::new(),
            loan,
        })
    }

    pub fn running(&self) -> usize {
        self.ranks.iter().filter(|rank| rank.is_running()).count()
    }

    /// The rank whose first process is in a lineage.
    pub fn member_among(&self, lineage: &[u32]) -> Option<Member> {
        let is_among = |rank: &&Rank| rank.child_pid().is_some_and(|pid| lineage.contains(&pid));
        self.ranks.iter().find(is_among).map(|rank| rank.member)
    }

    fn local_rank_of(&self, rank: u32) -> Option<usize> {
        self.ranks.binary_search_by_key(&rank, |local| local.member.rank).ok()
    }

    fn in_session(&self, local_rank: usize) -> bool {
        self.node_table.local_ranks()[local_rank].in_session.load(Ordering::Acquire)
    }

    pub fn mark(&self, ranks: std::ops::Range<u32>, fate: Fate) {
        let state = match fate {
            Fate::Finalizing => State::Finalizing,
            Fate::Finalized => State::Finalized,
            Fate::Exited => State::Exited,
            Fate::Failed => State::Failed,
        };
        self.node_table.mark_all(ranks, state);
    }

    pub fn release(&self, from_all: bool) {
        self.node_table.set_release(if from_all { Release::FromAll } else { Release::FromOwnJobs });
    }

    pub fn inquire(&self, number: u32) {
        self.node_table.inquire(number);
    }

    pub fn pids(&self) -> impl Iterator<Item = (judge::Process, u32)> {
        let process = |rank: &Rank| judge::Process { job: self.world.id, rank: rank.member.rank };
        let living = self.ranks.iter().filter(|rank| !rank.has_gone());
        living.map(move |rank| (process(rank), rank.pid.as_raw_pid().cast_unsigned()))
    }

    pub fn interrupt(&self, rank: u32) {
        self.local_rank_of(rank).inspect(|&local_rank| self.ranks[local_rank].interrupt_child());
    }

    pub fn signal(&mut self, signal: Signal) {
        self.leftovers.note_signal(signal);
        // With every rank reaped, the group's number could be somebody else's by now.
        if self.running() > 0 {
            let _ = kill_process_group(self.group, signal);
        }
        self.ranks.iter().for_each(|rank| rank.signal_strays(signal, self.group));
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>, take_output: bool) {
        self.ranks.iter().for_each(|rank| rank.watch(watch, take_output));
        watch.until(self.leftovers.next_look());
        watch.until(self.impatient_at);
    }

    pub fn serve(
        &mut self,
        rank: u32,
        source: RankSource,
        host: HostId,
        credit: &mut Credit,
        outbox: &mut Outbox,
    ) {
        let Some(local_rank) = self.local_rank_of(rank) else { return };
        let member = self.ranks[local_rank].member;
        if let RankSource::Output(stream) = source {
            return self.ranks[local_rank].taps[stream as usize].drain(member, credit, outbox);
        }
        // What a process said comes before its end.
        while let Some(request) = self.next_request(local_rank) {
            self.answer(local_rank, request, host, credit, outbox);
        }
        let in_session = self.in_session(local_rank);
        match source {
            RankSource::Child => self.ranks[local_rank].reap_child(),
            RankSource::Wrapped => self.ranks[local_rank].lose_wrapped(in_session),
            RankSource::Requests | RankSource::Output(_) => {}
        }
    }

    /// Deals with the processes that have ended.
    pub fn reap(&mut self, host: HostId, credit: &mut Credit, outbox: &mut Outbox) {
        for local_rank in 0..self.ranks.len() {
            let rank = &self.ranks[local_rank];
            let number = rank.member.rank;
            rank.ended_processes().for_each(|source| self.serve(number, source, host, credit, outbox));
        }
        self.loan.take_if(|_| !self.ranks.iter().any(|rank| rank.is_debugged && rank.child_pid().is_some()));
        self.loan.iter().for_each(Loan::undo_suspension);
    }

    fn next_request(&mut self, local_rank: usize) -> Option<Request> {
        let channel = &mut self.ranks[local_rank].channel;
        channel.as_mut()?.try_receive().unwrap_or_else(|_| {
            *channel = None;
            None
        })
    }

    fn answer(
        &mut self,
        local_rank: usize,
        request: Request,
        host: HostId,
        credit: &mut Credit,
        outbox: &mut Outbox,
    ) {
        let local = &mut self.ranks[local_rank];
        let member = local.member;
        let reply = match request {
            Request::Tell(news) => {
                match &news {
                    News::Address(address) => drop(self.addresses.insert(member.rank, Some(address.clone()))),
                    // The root may print these, after what the rank printed before.
                    _ => local.taps.iter_mut().for_each(|tap| tap.drain(member, credit, outbox)),
                }
                return outbox.push_back(Up::News(member, news));
            }
            Request::AddressOf(rank) => {
                let known = self.addresses.entry(rank).or_insert_with(|| {
                    outbox.push_back(Up::WantAddress(host, Member { rank, ..member }));
                    None
                });
                Reply::Address(known.clone())
            }
            Request::Ask(question) => return outbox.push_back(Up::Ask(member, question)),
            Request::Agree(terms) => {
                let (pid, world) = (local.pid.as_raw_pid(), member.world);
                if let Ok(path) = std::fs::read_link(format!("/proc/{pid}/exe")) {
                    outbox.push_back(Up::Processes {
                        world,
                        executable: path.into(),
                        pids: vec![(member.rank, pid)],
                    });
                }
                return outbox.push_back(Up::Terms(member, terms));
            }
            Request::Join { .. } | Request::Ticket => {
                Reply::Refused("this process has joined already".to_owned())
            }
        };
        self.reply(member.rank, &reply);
    }

    pub fn reply(&self, rank: u32, reply: &Reply) {
        if let Some(channel) =
            self.local_rank_of(rank).and_then(|local_rank| self.ranks[local_rank].channel.as_ref())
        {
            let _ = channel.send(reply, &[]);
        }
    }

    /// Reports ranks that have ended, and says whether the world is done with this host.
    pub fn tick(&mut self, credit: &mut Credit, courier: &mut Courier, outbox: &mut Outbox) -> bool {
        for local_rank in 0..self.ranks.len() {
            let in_session = self.in_session(local_rank);
            let rank = &mut self.ranks[local_rank];
            rank.notice_exec(in_session);
            let ending = rank.take_ending(in_session);
            if ending.is_some() {
                rank.taps.iter_mut().for_each(|tap| tap.drain(rank.member, credit, outbox));
            }
            let has_left = !rank.is_held();
            if let Some(mut journal) = rank.journal.take_if(|_| has_left) {
                if in_session {
                    journal.cut_short();
                }
                courier.accept(rank.member, journal, outbox);
            }
            // After the journal, for which the next program waits.
            outbox.extend(rank.take_departure().then_some(Up::Left(rank.member)));
            outbox.extend(ending.map(|ending| Up::Ended(rank.member, ending)));
        }
        self.explain_long_wait(outbox);
        if self.running() > 0 {
            return false;
        }
        let has_output = self.ranks.iter().flat_map(|rank| &rank.taps).any(|tap| tap.pipe.is_some());
        let warn =
            |text| outbox.push_back(Up::News(self.ranks[0].member, News::Report(Report::Warning(text))));
        let is_done = self.leftovers.are_done(self.group, has_output, warn);
        for rank in self.ranks.iter_mut().filter(|_| is_done) {
            rank.taps.iter_mut().for_each(|tap| tap.drain(rank.member, credit, outbox));
        }
        is_done
    }
}

fn cpu_set(cpus: &[usize]) -> CpuSet {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu));
    set
}

/// What a host's ranks share while they run one program: the node table, its file, and the transport's
/// segment.
fn create_memory(size: usize, locals: usize) -> Result<(NodeTable, OwnedFd, os::SharedMemory), Trouble> {
    let id = u64::from_ne_bytes(bootstrap::random()?);
    let (node_table, file) = NodeTable::create(id, size as u32, locals as u32)?;
    Ok((node_table, file, bootstrap::create_segment(locals)?))
}
