//! The steward's work: it serves the host's ranks, `campion status` and the post.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use node_table::State;

use super::host::Host;
use super::inbox::{Note, Notice};
use super::mail::Mail;
use crate::control::desk::Desk;
use crate::control::{Channel, socket_address};
use crate::foreign::steward::{Duty, News, Steward};
use crate::{host_name, process};

/// A rank's socket tells of its end at once, unless a forked child holds it open.
pub const PATROL: Duration = Duration::from_secs(1);
/// The kernel may close a process's sockets before it drops its lock.
pub const SECOND_LOOK: Duration = Duration::from_millis(5);
/// How often the network is polled while letters wait to leave, and while no other thread attends to it.
const HURRIED: Duration = Duration::from_micros(500);
const UNATTENDED: Duration = Duration::from_millis(50);
/// How long a rank waits for its news to reach a neighbour, and one that may have gone.
pub const FLUSH_LIMIT: Duration = Duration::from_secs(2);
const RESTING_FLUSH_LIMIT: Duration = Duration::from_millis(150);

pub struct Office {
    host: Arc<Host>,
    steward: Steward,
    door: UnixListener,
    desk: Desk,
    /// Each with whether it waits for a flush.
    callers: Vec<(Channel, bool)>,
    /// What callers have been told, and later ones must be.
    notices: Vec<Notice>,
    /// When the last flush was asked for, if it is not done.
    flushing: Option<Instant>,
    /// When to look for deaths, and how long before that the last look was.
    patrol: (Instant, Duration),
    /// Whether the network may have lost a rank that the steward watches.
    pub may_have_lost: bool,
}

impl Office {
    pub fn open(host: Arc<Host>, now: Instant) -> io::Result<Self> {
        let door = UnixListener::bind_addr(&socket_address(host.door(host.local_rank))?)?;
        door.set_nonblocking(true)?;
        let mut steward = Steward::new(host.charter.clone(), host.node_table.inquiry());
        let marked = host.node_table.marked_since(0).into_iter().flatten();
        steward.learn(&News::of(marked.map(|rank| (rank, host.node_table.state(rank)))), now);
        let (desk, (callers, notices, flushing)) = (Desk::open(), Default::default());
        Ok(Self {
            host,
            steward,
            door,
            desk,
            callers,
            notices,
            flushing,
            patrol: (now, PATROL),
            may_have_lost: false,
        })
    }

    /// Takes the note of any local rank.
    pub fn hear(&mut self, note: Note, now: Instant) {
        match note {
            Note::Look => {}
            Note::Waiting(waiting) => self.steward.hear(*waiting),
            Note::Flush => self.flushing = Some(now),
            Note::Over => self.steward.learn(&News::over(), now),
            Note::Plea(plea) => self.steward.plead(plea),
        }
    }

    pub fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let callers = self.callers.iter().map(|(channel, _)| channel.as_fd());
        callers.chain([&self.door].into_iter().chain(&self.desk.listener).map(AsFd::as_fd)).collect()
    }

    /// Says for each of [`Self::sources`] whether it is readable.
    pub fn listen(&mut self, readable: &[bool], now: Instant) {
        let mut readable = readable.iter();
        for (mut channel, mut awaits_flush) in std::mem::take(&mut self.callers) {
            let mut is_open = true;
            if readable.next() == Some(&true) {
                while let Some(note) = channel.try_receive().inspect_err(|_| is_open = false).ok().flatten() {
                    awaits_flush |= matches!(note, Note::Flush);
                    self.hear(note, now);
                }
            }
            match is_open {
                true => self.callers.push((channel, awaits_flush)),
                false => self.patrol = (self.patrol.0.min(now + SECOND_LOOK), SECOND_LOOK),
            }
        }
        if readable.next() == Some(&true) {
            match self.door.accept().and_then(|(stream, _)| Channel::new(stream)) {
                Ok(channel) => {
                    self.notices.iter().for_each(|notice| _ = channel.send(notice, &[]));
                    self.callers.push((channel, false));
                }
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::PermissionDenied) => {
                }
                // With no descriptor to spare, the caller stays in the queue.
                Err(_) => std::thread::sleep(UNATTENDED),
            }
        }
        if readable.next() == Some(&true) && self.desk.admit() {
            self.steward.want_status(self.host.charter.rank);
        }
    }

    fn look_for_deaths(&mut self, now: Instant) {
        for local_rank in self.host.others() {
            let (host, rank) = (&self.host, self.host.locals[local_rank]);
            if self.steward.has_gone(rank)
                || host.node_table.state(rank) >= State::Exited
                || !host.has_ended(local_rank)
            {
                continue;
            } else if host.in_session(local_rank) {
                let (name, pid) = (host_name(), host.pid(local_rank));
                let account = format!("rank {rank} on {name} (pid {pid}) ended without calling MPI_Finalize");
                self.steward.note_death(rank, Some(account), now);
            } else {
                host.node_table.mark(rank, State::Exited);
            }
        }
        let pause = PATROL.min(2 * self.patrol.1);
        self.patrol = (now + pause, pause);
    }

    /// Does what is due, and gives the duties that are this rank's own.
    pub fn work(&mut self, mail: &mut Mail, now: Instant) -> Vec<Duty> {
        (self.patrol.0 <= now).then(|| self.look_for_deaths(now));
        let host = &*self.host;
        let locals = host.locals.iter().enumerate();
        self.steward
            .observe(locals.map(|(at, &rank)| (rank, host.node_table.state(rank), host.in_session(at))), now);
        if let Some(post) = mail.post.as_ref().filter(|_| self.flushing.is_some() || !self.is_attended()) {
            post.poll();
        }
        while let Some((from, letter)) = mail.take() {
            (from < host.charter.placement.size()).then(|| self.steward.read(from, letter, now));
        }
        self.flushing.is_some().then(|| self.steward.hurry());
        let mut own = Vec::new();
        while let Some(duty) = self.steward.poll(now) {
            match duty {
                Duty::Send(rank, letter) => mail.queue(rank, &letter),
                Duty::Drop(rank) => mail.abandon(rank),
                Duty::Mark(ranks, state) => self.host.node_table.mark_all(ranks, state),
                Duty::Inquire(number) => {
                    self.host.node_table.inquire(number);
                    let pids =
                        self.host.locals.iter().enumerate().map(|(at, &rank)| (rank, self.host.pid(at)));
                    self.steward.house(host_name(), pids);
                }
                Duty::Say(text) => process::say(&text),
                Duty::Status(status) => self.desk.answer(&status),
                Duty::Over => self.announce(Notice::Over),
                Duty::Ending(code) => {
                    self.announce(Notice::Ending(code));
                    own.push(duty);
                }
                Duty::Plead(_) | Duty::Abort(_) => own.push(duty),
            }
        }
        if mail.send() | std::mem::take(&mut self.may_have_lost) {
            let loss = |rank| Some((rank, mail.post.as_ref()?.loss(rank)?));
            for (rank, reason) in Vec::from_iter(self.steward.watched().filter_map(loss)) {
                self.steward.lose(rank, reason, now);
            }
        }
        self.finish_flush(mail, now);
        own
    }

    fn announce(&mut self, notice: Notice) {
        self.notices.push(notice);
        self.callers.iter().for_each(|(channel, _)| _ = channel.send(&notice, &[]));
    }

    fn finish_flush(&mut self, mail: &Mail, now: Instant) {
        let Some(since) = self.flushing else { return };
        let limit = |rank| if self.steward.rests(rank) { RESTING_FLUSH_LIMIT } else { FLUSH_LIMIT };
        // Each is asked, since that is what has it acknowledge.
        if self.steward.audience().filter(|&rank| now < since + limit(rank) && !mail.is_drained(rank)).count()
            == 0
        {
            self.flushing = None;
            for (channel, awaits_flush) in &mut self.callers {
                std::mem::take(awaits_flush).then(|| channel.send(&Notice::Flushed, &[]));
            }
        }
    }

    pub fn is_flushing(&self) -> bool {
        self.flushing.is_some()
    }

    /// Whether the helper thread reads the network while the program does not.
    fn is_attended(&self) -> bool {
        self.host.is_only_host()
            || (settings::HELPER_THREAD.is_on() && self.host.in_session(self.host.local_rank))
    }

    pub fn deadline(&self, mail: &Mail, now: Instant) -> Instant {
        let is_unattended = !self.is_attended() && self.steward.watched().next().is_some();
        let polls = [(self.flushing.is_some(), HURRIED), (is_unattended || mail.has_backlog(), UNATTENDED)];
        let polls = polls.into_iter().filter_map(|(is_due, pause)| is_due.then_some(now + pause));
        polls.chain(self.steward.deadline()).fold(self.patrol.0, Instant::min)
    }
}
