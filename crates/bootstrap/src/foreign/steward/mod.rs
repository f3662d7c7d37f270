//! What an agent would do for a host, as a state machine with no I/O and no clock.
//!
//! A host's *steward* is its first rank that has not ended. The stewards form a [`tree`]. They pass news of
//! departures along its edges, carry the judge's questions, and find out when a neighbour's host has gone.

mod letter;
mod news;
mod tree;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use judge::{Act, Clerk, Errand, Judge, Process, Ranks, Roll, Waiting};
use node_table::State;

use crate::Placement;
pub use letter::{Duty, Letter, Plea};
pub use news::News;
use news::member;

/// Many ranks depart together, so news waits this long after the last.
const BETWEEN_NEWS: Duration = Duration::from_millis(20);
/// How long the next steward of a host gets to say what became of the last.
const VERDICT_DELAY: Duration = Duration::from_millis(300);

/// On a fabric, a call to a process that has ended may simply go unanswered. So a new neighbour that is silent for
/// so long has ended, if no rank of its host had a session open.
const GREETING: Duration = Duration::from_secs(2);

/// What a steward must know of its job.
#[derive(Clone)]
pub struct Charter {
    pub job: u64,
    pub rank: u32,
    pub placement: Placement,
    pub survive: bool,
}

/// What a neighbour knows, from this steward or by its own account.
#[derive(Default)]
struct Link {
    known: News,
    /// `None` until it has had a first letter.
    resting: Option<Ranks>,
    has_said_over: bool,
    /// When to see whether it may have ended, while it has yet to speak.
    doubt: Option<Instant>,
}

pub struct Steward {
    charter: Charter,
    news: News,
    /// This host's ranks that have no session open, and whether those are all.
    resting: Ranks,
    is_at_rest: bool,
    links: BTreeMap<u32, Link>,
    parent: Option<u32>,
    must_rearrange: bool,
    /// When the neighbours were last told news, and whether there may be more.
    told: Option<Instant>,
    has_news: bool,
    /// For each host that is or has been a neighbour, the ranks that it last said were resting. It is `None` for
    /// the first neighbours until they speak, which they do before they rest.
    last_words: BTreeMap<u32, Option<Ranks>>,
    /// The ranks of a lost neighbour's host, which may have gone with it.
    probed: BTreeSet<u32>,
    /// Ranks that the network has lost: why, and when to give the verdict.
    lost: BTreeMap<u32, (String, Instant)>,
    clerk: Clerk,
    /// Only the root has one.
    judge: Option<Judge>,
    /// Those that wait for the job's status: children, and this rank for its host.
    askers: BTreeSet<u32>,
    plea: Option<Plea>,
    is_ending: bool,
    duties: VecDeque<Duty>,
}

impl Steward {
    /// `inquiry` is the last that this host's ranks have had.
    pub fn new(charter: Charter, inquiry: u32) -> Self {
        let Charter { rank, placement, .. } = &charter;
        let (parent, children) = tree::neighbours(placement.host_of(*rank), placement.hosts(), Some);
        let is_first = placement.local_rank_of(*rank) == 0;
        let hosts = parent.into_iter().chain(children).filter(|_| is_first);
        let last_words = hosts.map(|host| (host, None)).collect();
        let (news, resting, links, parent, told, probed, lost, judge, askers, plea, duties) =
            Default::default();
        Self {
            charter,
            news,
            resting,
            is_at_rest: false,
            links,
            parent,
            must_rearrange: true,
            told,
            has_news: false,
            last_words,
            probed,
            lost,
            clerk: Clerk::new(inquiry),
            judge,
            askers,
            plea,
            is_ending: false,
            duties,
        }
    }

    /// Takes this host's name, and its ranks with their process ids.
    pub fn house(&mut self, host: String, pids: impl Iterator<Item = (u32, u32)>) {
        let living = pids.filter(|&(rank, pid)| pid != 0 && !self.has_gone(rank));
        let pids = living.map(|(rank, pid)| (Process { job: self.charter.job, rank }, pid)).collect();
        self.clerk.house(host, pids);
    }

    /// Takes each local rank's state, and whether it has a session open.
    pub fn observe(&mut self, locals: impl Iterator<Item = (u32, State, bool)> + Clone, now: Instant) {
        let rests = |&(_, state, in_session): &_| state < State::Finalized && !{ in_session };
        let resting = locals.clone().filter(rests).map(|(rank, ..)| member(rank).span()).collect();
        self.has_news |= std::mem::replace(&mut self.resting, resting) != self.resting;
        let is_at_rest = locals.clone().all(|(_, state, in_session)| !in_session || state >= State::Exited);
        self.must_rearrange |= std::mem::replace(&mut self.is_at_rest, is_at_rest) != is_at_rest;
        self.learn(&News::of(locals.map(|(rank, state, _)| (rank, state))), now);
    }

    pub fn learn(&mut self, news: &News, now: Instant) {
        let fresh = news.without(&self.news);
        if fresh.is_empty() {
            return;
        }
        self.news.add(&fresh);
        self.has_news = true;
        self.duties.extend(fresh.is_over.then_some(Duty::Over));
        // In a job that a death ends, its mark would only set off errors of their own.
        let marks = fresh.marks(self.charter.placement.size()).into_iter();
        let marks = marks.filter(|(_, state)| self.charter.survive || *state != State::Failed);
        self.duties.extend(marks.map(|(ranks, state)| Duty::Mark(ranks, state)));
        if fresh.gone().next().is_some() {
            self.must_rearrange = true;
            let locals = self.charter.placement.neighbours_of(self.charter.rank).into_iter();
            let ended = locals.filter(|&rank| fresh.has_reached(rank, State::Exited));
            ended.for_each(|rank| self.clerk.forget(Process { job: self.charter.job, rank }));
            self.judge.iter_mut().for_each(|judge| judge.note_end(now));
        }
    }

    /// For a rank that has died, as `account` tells.
    pub fn note_death(&mut self, rank: u32, account: Option<String>, now: Instant) {
        self.duties.extend(account.filter(|_| !self.is_ending).map(|cause| match self.charter.survive {
            true => Duty::Say(format!("{cause}; the others go on")),
            false => Duty::Plead(Plea { code: 1, cause }),
        }));
        self.learn(&News::of([(rank, State::Failed)]), now);
    }

    pub fn has_gone(&self, rank: u32) -> bool {
        self.news.has_reached(rank, State::Exited)
    }

    /// With nothing left to watch over, it seeks no new neighbours.
    fn is_dormant(&self) -> bool {
        self.is_at_rest && self.news.have_all_finalized(self.charter.placement.size())
    }

    /// Takes a local rank's report.
    pub fn hear(&mut self, waiting: Waiting) {
        self.clerk.hear(waiting);
    }

    /// For `campion status` on this host, if the asker is this rank.
    pub fn want_status(&mut self, asker: u32) {
        self.askers.insert(asker);
        if self.is_dormant() {
            return self.give_status("\n  all ranks have finalized".to_owned());
        }
        self.judge.iter_mut().for_each(Judge::want_status);
        self.send_up(Letter::WantStatus);
    }

    fn give_status(&mut self, status: String) {
        for asker in std::mem::take(&mut self.askers) {
            match asker == self.charter.rank {
                true => self.duties.push_back(Duty::Status(status.clone())),
                false => self.send(asker, Letter::Status(status.clone())),
            }
        }
    }

    pub fn plead(&mut self, plea: Plea) {
        if self.plea.is_none() {
            self.plea = Some(plea);
            self.pass_plea();
        }
    }

    fn pass_plea(&mut self) {
        let Some(plea) = self.plea.clone().filter(|_| !self.is_ending) else { return };
        if self.judge.is_some() {
            self.end(plea.code);
            self.duties.push_back(Duty::Abort(plea));
        } else {
            self.send_up(Letter::Plea(plea));
        }
    }

    fn end(&mut self, code: i32) {
        if !std::mem::replace(&mut self.is_ending, true) {
            self.duties.extend(self.links.keys().map(|&rank| Duty::Send(rank, Letter::End(code))));
            self.duties.push_back(Duty::Ending(code));
        }
    }

    /// Takes another steward's letter.
    pub fn read(&mut self, from: u32, letter: Letter, now: Instant) {
        match letter {
            Letter::News { news, resting } => {
                self.last_words.insert(self.charter.placement.host_of(from), Some(resting));
                self.learn(&news, now);
                self.rearrange(now);
                if let Some(link) = self.links.get_mut(&from) {
                    link.known.add(&news);
                    (link.has_said_over, link.doubt) = (link.has_said_over || news.is_over, None);
                }
            }
            Letter::Question(question) if Some(from) == self.parent => self.clerk.ask(question, now),
            Letter::Probe | Letter::Question(_) => {}
            Letter::Reply(reply) => self.clerk.hear_child(from, reply),
            Letter::WantStatus => self.want_status(from),
            Letter::Status(status) => self.give_status(status),
            Letter::Plea(plea) => self.plead(plea),
            Letter::End(code) => self.end(code),
        }
    }

    fn send(&mut self, rank: u32, letter: Letter) {
        self.duties.extend(self.links.contains_key(&rank).then_some(Duty::Send(rank, letter)));
    }

    fn send_up(&mut self, letter: Letter) {
        self.parent.into_iter().for_each(|parent| self.send(parent, letter.clone()));
    }

    /// The ranks whose loss must be told by [`Self::lose`].
    pub fn watched(&self) -> impl Iterator<Item = u32> {
        self.links.keys().chain(&self.probed).copied().filter(|rank| !self.lost.contains_key(rank))
    }

    pub fn lose(&mut self, rank: u32, reason: String, now: Instant) {
        self.lost.entry(rank).or_insert((reason, now + VERDICT_DELAY));
    }

    /// Decides what became of a lost rank for which its own host has not spoken.
    fn give_verdict(&mut self, rank: u32, reason: &str, now: Instant) {
        let host = self.charter.placement.host_of(rank);
        let has_died = match self.last_words.get(&host) {
            Some(Some(_)) => true,
            // A host at rest is slow to answer calls, and so is not waited for long.
            Some(None) => !self.is_at_rest,
            // It may have left together with the neighbours that it told. Those that know better end the job,
            // unless that is to survive.
            None => self.charter.survive,
        };
        let is_first = !self.probed.contains(&rank);
        if has_died && !self.rests(rank) {
            let account = || format!("rank {} has lost rank {rank}: {reason}", self.charter.rank);
            self.note_death(rank, (is_first || !self.charter.survive).then(account), now);
        } else {
            self.learn(&News::of([(rank, State::Exited)]), now);
        }
        // Tried one by one, the ranks of a cut-off host would each take as long.
        for other in self.charter.placement.ranks_on(host) {
            if !self.is_dormant() && !self.has_gone(other) && self.probed.insert(other) {
                self.duties.push_back(Duty::Send(other, Letter::Probe));
            }
        }
    }

    /// Whether another host's rank may end at any time with no further word.
    pub fn rests(&self, rank: u32) -> bool {
        let resting = self.last_words.get(&self.charter.placement.host_of(rank)).into_iter().flatten().next();
        self.news.is_over
            || self.news.has_reached(rank, State::Finalized)
            || resting.is_some_and(|resting| resting.contains(member(rank)))
    }

    fn doubt(&mut self, rank: u32, now: Instant) {
        self.links.entry(rank).and_modify(|link| link.doubt = Some(now + GREETING));
        let ranks = self.charter.placement.neighbours_of(rank);
        if ranks.iter().all(|&rank| self.rests(rank)) {
            self.learn(&News::of(ranks.into_iter().map(|rank| (rank, State::Exited))), now);
        }
    }

    /// Fits the links to the ranks that have gone.
    fn rearrange(&mut self, now: Instant) {
        if !std::mem::take(&mut self.must_rearrange) {
            return;
        }
        let watched = BTreeSet::from_iter(self.links.keys().chain(&self.probed).copied());
        for rank in Vec::from_iter(watched.into_iter().filter(|&rank| self.has_gone(rank))) {
            _ = (self.links.remove(&rank), self.probed.remove(&rank), self.lost.remove(&rank));
            self.duties.push_back(Duty::Drop(rank));
        }
        if self.is_dormant() {
            return;
        }
        let Charter { rank, placement, .. } = &self.charter;
        let steward = |host| placement.ranks_on(host).into_iter().find(|&rank| !self.has_gone(rank));
        let (parent, children) = tree::neighbours(placement.host_of(*rank), placement.hosts(), steward);
        if parent.is_none() {
            self.judge.get_or_insert_with(|| Judge::new(*rank));
        }
        // The first neighbours may be slow to start.
        let (count, doubt) = (self.links.len(), self.news.gone().next().map(|_| now + GREETING));
        for &rank in parent.iter().chain(&children) {
            self.links.entry(rank).or_insert_with(|| Link { doubt, ..Link::default() });
        }
        (self.links.len() > count).then(|| self.tell_news());
        self.clerk.set_children(children.into_iter());
        let former = std::mem::replace(&mut self.parent, parent);
        (former.is_some() && former != parent).then(|| self.clerk.introduce());
        if former != parent || parent.is_none() {
            self.askers.first().copied().inspect(|&asker| self.want_status(asker));
            self.pass_plea();
        }
    }

    fn tell_news(&mut self) {
        self.has_news = false;
        for (&rank, link) in &mut self.links {
            let (news, resting) = (self.news.without(&link.known), self.resting.clone());
            if link.resting.replace(resting.clone()).as_ref() != Some(&resting) || !news.is_empty() {
                link.known.add(&news);
                self.duties.push_back(Duty::Send(rank, Letter::News { news, resting }));
            }
        }
    }

    /// Has all news told at the next poll.
    pub fn hurry(&mut self) {
        self.told = None;
    }

    /// The neighbours that could take the end of a rank of this host for a death, until its news has reached them.
    pub fn audience(&self) -> impl Iterator<Item = u32> {
        self.links
            .iter()
            .filter(|(rank, link)| !link.has_said_over && !self.lost.contains_key(rank))
            .map(|it| *it.0)
    }

    /// When [`Self::poll`] must be called, if nothing comes before.
    pub fn deadline(&self) -> Option<Instant> {
        let news = self.told.filter(|_| self.has_news).map(|told| told + BETWEEN_NEWS);
        let timers = [news, self.clerk.deadline(), self.judge.as_ref().and_then(Judge::deadline)];
        timers
            .into_iter()
            .chain(self.links.values().map(|link| link.doubt))
            .flatten()
            .chain(self.lost.values().map(|(_, due)| *due))
            .min()
    }

    pub fn poll(&mut self, now: Instant) -> Option<Duty> {
        while self.duties.is_empty() && self.step(now) {}
        self.duties.pop_front()
    }

    /// Says whether there was anything to do.
    fn step(&mut self, now: Instant) -> bool {
        let Charter { job, ref placement, .. } = self.charter;
        let span = |ranks: std::ops::Range<u32>| {
            Process { job, rank: ranks.start }..Process { job, rank: ranks.end }
        };
        let rolls =
            || vec![Roll { job, size: placement.size(), ended: self.news.gone().map(span).collect() }];
        if self.must_rearrange {
            self.rearrange(now);
        } else if let Some(&rank) = self.lost.iter().find(|(_, (_, due))| *due <= now).map(|it| it.0) {
            self.lost.remove(&rank).inspect(|(reason, _)| self.give_verdict(rank, reason, now));
        } else if let Some((&rank, _)) =
            self.links.iter().find(|(_, link)| link.doubt.is_some_and(|due| due <= now))
        {
            self.doubt(rank, now);
        } else if self.has_news && self.told.is_none_or(|told| told + BETWEEN_NEWS <= now) {
            self.told = Some(now);
            self.tell_news();
        } else if let Some(errand) = self.clerk.poll(now) {
            match (errand, &mut self.judge) {
                (Errand::Inquire(number), _) => self.duties.push_back(Duty::Inquire(number)),
                (Errand::Down(child, question), _) => self.send(child, Letter::Question(question)),
                (Errand::Up(reply), Some(judge)) => judge.hear(reply, now),
                (Errand::Up(reply), None) => self.send_up(Letter::Reply(reply)),
            }
        } else if let Some(act) = self.judge.as_mut().and_then(|judge| judge.poll(now, rolls)) {
            match act {
                Act::Ask(question) => self.clerk.ask(question, now),
                Act::End(_, cause) => self.plead(Plea { code: 1, cause }),
                Act::Warn(warning) => self.duties.push_back(Duty::Say(format!("warning: {warning}"))),
                Act::Status(status) => self.give_status(status),
            }
        } else {
            return false;
        }
        true
    }
}
