//! The processes of one rank: the child that the agent started and, if that is a wrapper, the
//! program beneath it that joined the job.

use std::time::{Duration, Instant};

use bootstrap::control::{Channel, Member};
use journal::Journal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, Signal, getpgid, kill_process, test_kill_process};

use super::streams::Tap;
use crate::protocol::{Ending, Stage};
use crate::source::{AgentSource, RankSource, Source};
use crate::system::{Child, Descendant, Exit, KillOnExit, Watch};

/// How long a wrapper has to pass on how its program died.
const WRAPPER_GRACE: Duration = Duration::from_millis(200);

struct Wrapped {
    process: Descendant,
    /// For a program that its wrapper has moved out of the job's process group.
    _kill_on_exit: Option<KillOnExit>,
}

pub struct Rank {
    pub member: Member,
    pub appnum: u32,
    pub taps: [Tap; 2],
    pub channel: Option<Channel>,
    pub journal: Option<Journal>,
    /// The wrapper's next program, which waits for the other ranks to end the last.
    pub next: Option<Channel>,
    /// Whether its fate has gone to the root.
    reported: bool,
    /// The process that has joined, or else the child.
    pub pid: Pid,
    /// Its debugger speaks for it, and may be kept open after the program has died.
    pub is_debugged: bool,
    /// Whether it has joined for the world's present program.
    joined: bool,
    ever_joined: bool,
    /// Whether the root has yet to hear that the wrapped program has ended well.
    has_departed: bool,
    child: Option<Child>,
    exit: Option<Exit>,
    wrapped: Option<Wrapped>,
    wrapped_ended: bool,
    /// When the wrapped program's death is reported without its wrapper's word on it.
    death_due: Option<Instant>,
}

impl Rank {
    pub fn new(member: Member, appnum: u32, child: Child, taps: [Tap; 2]) -> Self {
        let (channel, reported, joined, exit, wrapped, wrapped_ended, death_due) = Default::default();
        let pid = child.pid;
        Self {
            member,
            appnum,
            taps,
            channel,
            journal: None,
            next: None,
            ever_joined: false,
            has_departed: false,
            is_debugged: false,
            reported,
            pid,
            joined,
            child: Some(child),
            exit,
            wrapped,
            wrapped_ended,
            death_due,
        }
    }

    pub fn has_joined(&self) -> bool {
        self.joined
    }

    /// The process that the agent started, while it runs.
    pub fn child_pid(&self) -> Option<u32> {
        self.child.as_ref().map(|child| child.pid.as_raw_pid().cast_unsigned())
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some() || self.wrapped.is_some()
    }

    /// Whether the process that joined is still there. The kernel is asked, since a wrapper's next
    /// program can call before the event loop has come to the end of its last.
    pub fn is_held(&self) -> bool {
        let has_ended = self.wrapped_ended || self.wrapped.as_ref().is_some_and(|it| it.process.has_ended());
        self.joined && !has_ended && self.is_running()
    }

    pub fn has_gone(&self) -> bool {
        !self.is_running() || self.reported || self.death_due.is_some()
    }

    /// Whether a caller is the very process that joined.
    pub fn is_process(&self, caller: &Channel) -> bool {
        caller.peer() == Some(self.pid)
    }

    /// Whether the process that joined has since called exec, which closed its channel.
    pub fn has_become(&self, caller: &Channel) -> bool {
        let is_closed = |channel: &Channel| {
            poll(&mut [PollFd::new(channel, PollFlags::HUP)], Some(&Timespec::default())) == Ok(1)
        };
        self.is_process(caller) && self.channel.as_ref().is_none_or(is_closed)
    }

    /// Whether the wrapper has started a caller, and not the process that joined.
    pub fn runs_beside(&self, caller: &Channel) -> bool {
        let (Some(caller), Some(wrapper)) = (caller.peer(), self.child_pid()) else { return false };
        let joined = self.pid.as_raw_pid().cast_unsigned();
        let mut lineage = bootstrap::lineage(caller.as_raw_pid().cast_unsigned());
        lineage.find(|&pid| pid == joined || pid == wrapper).is_some_and(|pid| pid != joined)
    }

    /// An exec ends a program too, once all that it said has been read.
    pub fn notice_exec(&mut self, in_session: bool) {
        let is_replaced =
            self.channel.is_none() && self.next.as_ref().is_some_and(|next| self.is_process(next));
        if is_replaced && !self.wrapped_ended {
            self.lose_wrapped(in_session);
        }
    }

    pub fn take_departure(&mut self) -> bool {
        std::mem::take(&mut self.has_departed)
    }

    /// Frees the rank for the next program, and gives that if it waits.
    pub fn vacate(&mut self) -> Option<Channel> {
        (self.joined, self.wrapped_ended, self.channel) = (false, false, None);
        self.next.take()
    }

    /// Starts to watch the caller and only then welcomes it: once welcomed it can end, and be reaped
    /// by its wrapper, at any moment.
    pub fn join(&mut self, channel: Channel, group: Pid, welcome: impl FnOnce(&Channel)) {
        let child = self.child.as_ref().map_or(self.pid, |child| child.pid);
        let pid = channel.peer().unwrap_or(child);
        if pid != child {
            let strayed = getpgid(Some(pid)).is_ok_and(|own| own != group);
            let kill_on_exit = strayed.then(|| KillOnExit::to_process(pid).ok()).flatten();
            match Descendant::find(pid) {
                Ok(process) => self.wrapped = Some(Wrapped { process, _kill_on_exit: kill_on_exit }),
                // It was killed while it waited for the welcome.
                Err(_) if test_kill_process(pid) == Err(Errno::SRCH) => self.lose_wrapped(true),
                Err(_) => {}
            }
        }
        welcome(&channel);
        (self.pid, self.joined, self.ever_joined, self.channel) = (pid, true, true, Some(channel));
    }

    pub fn interrupt_child(&self) {
        self.child.iter().for_each(|child| _ = kill_process(child.pid, Signal::INT));
    }

    /// Signals those of its processes that a signal to `group` misses.
    pub fn signal_strays(&self, signal: Signal, group: Pid) {
        let child = self.child.as_ref().map(|child| child.pid);
        for pid in child.into_iter().chain(self.wrapped.as_ref().map(|_| self.pid)) {
            if getpgid(Some(pid)).is_ok_and(|own| own != group) {
                let _ = kill_process(pid, signal);
            }
        }
    }

    pub fn watch<'a>(&'a self, watch: &mut Watch<'a, Source>, take_output: bool) {
        let source = |source| AgentSource::Rank(self.member, source);
        for tap in self.taps.iter().filter(|_| take_output) {
            if let Some(pipe) = &tap.pipe {
                watch.readable(pipe, source(RankSource::Output(tap.stream)));
            }
        }
        if let Some(channel) = &self.channel {
            watch.readable(channel, source(RankSource::Requests));
        }
        watch.until(self.death_due.filter(|_| !self.reported && !self.is_debugged));
    }

    pub fn ended_processes(&self) -> impl Iterator<Item = RankSource> + use<> {
        // The child first: if it has outlived the program, both are then seen to have ended.
        let child = self.child.as_ref().is_some_and(Child::has_ended);
        let wrapped = self.wrapped.as_ref().is_some_and(|it| it.process.has_ended());
        wrapped.then_some(RankSource::Wrapped).into_iter().chain(child.then_some(RankSource::Child))
    }

    pub fn reap_child(&mut self) {
        self.exit = self.child.take().map(Child::wait).or(self.exit);
    }

    pub fn lose_wrapped(&mut self, in_session: bool) {
        (self.wrapped, self.wrapped_ended, self.has_departed) = (None, true, !in_session);
        self.death_due = in_session.then(|| Instant::now() + WRAPPER_GRACE);
    }

    /// How the rank ended, once that is known and if the root has not heard yet.
    pub fn take_ending(&mut self, in_session: bool) -> Option<Ending> {
        let stage = match (self.ever_joined, in_session) {
            (false, _) => Stage::NeverJoined,
            (true, true) => Stage::InSession,
            (true, false) => Stage::Finalized,
        };
        let exit = match self.exit {
            _ if self.reported => return None,
            Some(exit) if self.wrapped.is_none() => exit,
            _ if self.is_debugged => return None,
            _ if self.death_due.is_some_and(|due| due <= Instant::now()) => Exit::Unseen,
            _ => return None,
        };
        self.reported = true;
        Some(Ending { pid: self.pid.as_raw_pid(), exit, stage })
    }
}
