//! The watch's thread. It passes its rank's notes to the host's steward, until it has to be the steward itself.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use judge::Waiting;
use node_table::State;
use rustix::event::{PollFd, PollFlags, poll};

use super::host::Host;
use super::inbox::{Inbox, Note, Notice, Task};
use super::mail::Mail;
use super::office::{Office, PATROL, SECOND_LOOK};
use crate::control::Channel;
use crate::foreign::steward::{Duty, Plea};
use crate::process;

/// How long a rank waits for the root to show its plea, and then for the launcher to end it.
pub const PLEADING: Duration = Duration::from_secs(2);
const ENDING: Duration = Duration::from_secs(1);
/// A new steward takes a moment to open its door, so only so many failures in a row are told.
const FAILED_LOOKS: u32 = 16;

/// Shows the cause if there is one, has the launcher end the job, and does not return.
pub type Abort = fn(i32, Option<&str>) -> !;

enum Role {
    /// Between two stewards.
    Seeker,
    /// With the steward's local rank.
    Ward(usize, Channel),
    Steward(Box<Office>),
}

pub struct Thread {
    host: Arc<Host>,
    inbox: Arc<Inbox>,
    abort: Abort,
    role: Role,
    /// When to see who the steward is, and how long before that the last look was.
    look: (Instant, Duration),
    failed_looks: u32,
    mail: Mail,
    /// These four are told again to each new steward.
    report: Option<Box<Waiting>>,
    is_over: bool,
    plea: Option<Plea>,
    flushes: Vec<Sender<()>>,
    is_leaving: bool,
    /// When this rank ends the job by itself, with which code, and whether it must say why.
    end: Option<(Instant, i32, bool)>,
}

impl Thread {
    pub fn new(host: Arc<Host>, inbox: Arc<Inbox>, abort: Abort) -> Self {
        let (mail, report, is_over, plea, flushes, is_leaving, end) = Default::default();
        let look = (Instant::now(), SECOND_LOOK);
        Self {
            host,
            inbox,
            abort,
            role: Role::Seeker,
            look,
            failed_looks: 0,
            mail,
            report,
            is_over,
            plea,
            flushes,
            is_leaving,
            end,
        }
    }

    pub fn run(mut self) {
        os::idle::ignore_this_thread();
        os::thread::prefer_short_slices();
        loop {
            let now = Instant::now();
            self.inbox.take().into_iter().for_each(|task| self.take(task, now));
            (self.look.0 <= now).then(|| self.find_steward(now));
            self.work(now);
            if let Some((_, code, must_say)) = self.end.filter(|&(due, ..)| due <= now) {
                (self.abort)(code, self.plea.as_ref().filter(|_| must_say).map(|plea| plea.cause.as_str()));
            } else if self.is_leaving && self.flushes.is_empty() && self.end.is_none() {
                return;
            }
            self.listen(now);
        }
    }

    fn take(&mut self, task: Task, now: Instant) {
        match task {
            Task::Tell(note) => self.tell(note, now),
            Task::Flush(done) => {
                // Once all have finalized, the steward's own flush will do.
                if !self.is_over || matches!(self.role, Role::Steward(_)) {
                    self.flushes.push(done);
                    self.tell(Note::Flush, now);
                }
            }
            Task::Leave(done) => {
                self.is_leaving = true;
                // Of two that leave at once, at least one sees the other's mark.
                let is_last = self.host.others().all(|local_rank| self.host.has_ended(local_rank));
                is_last.then(|| self.find_steward(now));
                if matches!(self.role, Role::Steward(_)) && !self.is_over {
                    self.take(Task::Flush(done), now);
                }
            }
            Task::Adopt(post) => self.mail.post = Some(post),
            Task::Mail(from, bytes) => self.mail.feed(from, &bytes),
            Task::Loss => {
                if let Role::Steward(office) = &mut self.role {
                    office.may_have_lost = true;
                }
            }
        }
    }

    fn tell(&mut self, note: Note, now: Instant) {
        match &note {
            Note::Waiting(waiting) => self.report = Some(waiting.clone()),
            Note::Over => self.is_over = true,
            Note::Plea(plea) => {
                self.end.get_or_insert((now + PLEADING, plea.code, true));
                self.plea.get_or_insert_with(|| plea.clone());
            }
            Note::Look | Note::Flush => {}
        }
        match &mut self.role {
            Role::Seeker => {}
            Role::Ward(_, channel) => _ = channel.send(&note, &[]),
            Role::Steward(office) => office.hear(note, now),
        }
    }

    fn find_steward(&mut self, now: Instant) {
        let pause = if matches!(self.role, Role::Seeker) { PATROL.min(2 * self.look.1) } else { PATROL };
        self.look = (now + pause, pause);
        let role = match (&self.role, self.host.steward()) {
            // In a job that is being ended, a new steward would only name a second cause.
            _ if matches!(self.end, Some((_, _, false))) => return,
            (Role::Steward(_), _) => return,
            (Role::Ward(known, _), steward) if Some(*known) == steward => return,
            (_, Some(steward)) => Channel::connect(self.host.door(steward)).map(|it| Role::Ward(steward, it)),
            (_, None) => Office::open(self.host.clone(), now).map(|office| Role::Steward(office.into())),
        };
        self.failed_looks = if role.is_ok() { 0 } else { self.failed_looks.saturating_add(1) };
        if let (Err(cause), FAILED_LOOKS) = (&role, self.failed_looks) {
            let rank = self.host.charter.rank;
            process::say(&format!(
                "warning: rank {rank} cannot keep watch ({cause}), so a deadlock or a death may go unreported; \
                 if descriptors are short, raise `ulimit -n`"
            ));
        }
        self.role = role.unwrap_or(Role::Seeker);
        let flush = (!self.flushes.is_empty()).then_some(Note::Flush);
        let (report, plea) = (self.report.take().map(Note::Waiting), self.plea.take().map(Note::Plea));
        let notes = [self.is_over.then_some(Note::Over), report, plea, flush];
        notes.into_iter().flatten().for_each(|note| self.tell(note, now));
    }

    fn work(&mut self, now: Instant) {
        if self.host.node_table.state(self.host.charter.rank) == State::Failed {
            process::say(&format!("rank {} ends, since the others have given it up", self.host.charter.rank));
            process::exit(1);
        }
        while let Role::Steward(office) = &mut self.role {
            let duties = office.work(&mut self.mail, now);
            (!office.is_flushing()).then(|| self.flushes.clear());
            if duties.is_empty() {
                return;
            }
            for duty in duties {
                match duty {
                    Duty::Plead(plea) => self.tell(Note::Plea(plea), now),
                    Duty::Ending(code) => self.note(Notice::Ending(code), now),
                    Duty::Abort(Plea { code, cause }) => (self.abort)(code, Some(&cause)),
                    _ => {}
                }
            }
        }
    }

    fn note(&mut self, notice: Notice, now: Instant) {
        match notice {
            Notice::Flushed => self.flushes.clear(),
            Notice::Over => self.is_over = true,
            Notice::Ending(code) => self.end = Some((now + ENDING, code, false)),
        }
    }

    /// Sleeps until there is something to do, and takes what sockets have brought.
    fn listen(&mut self, now: Instant) {
        let (sources, due) = match &self.role {
            Role::Seeker => (Vec::new(), self.look.0),
            Role::Ward(_, channel) => (vec![channel.as_fd()], self.look.0),
            Role::Steward(office) => (office.sources(), office.deadline(&self.mail, now)),
        };
        let sources = sources.into_iter().chain([self.inbox.bell.as_fd()]);
        let mut set = Vec::from_iter(sources.map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN)));
        let limit = self.end.map_or(due, |(end, ..)| end.min(due)).saturating_duration_since(Instant::now());
        _ = poll(&mut set, limit.try_into().ok().as_ref());
        set.pop();
        let (readable, now) = (Vec::from_iter(set.iter().map(|it| !it.revents().is_empty())), Instant::now());
        while let (Role::Ward(_, channel), [true]) = (&mut self.role, &readable[..]) {
            match channel.try_receive() {
                Ok(Some(notice)) => self.note(notice, now),
                Ok(None) => break,
                Err(_) => (self.role, self.look) = (Role::Seeker, (now, SECOND_LOOK / 2)),
            }
        }
        if let Role::Steward(office) = &mut self.role {
            office.listen(&readable, now);
        }
    }
}
