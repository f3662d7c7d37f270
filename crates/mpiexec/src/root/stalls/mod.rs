//! Ranks that wait: the search for a deadlock, and the answer to `campion status`.
//!
//! A rank reports once it has waited a while, and says nothing when it goes on. So reports that seem to
//! show a deadlock only start an inquiry, and the verdict rests on the ranks that answer it unchanged.

mod graph;
mod report;
pub mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bootstrap::control::{LOCATE, Member, Patience, Prospect, Waiting};

use super::Root;
use crate::protocol::Order;
use graph::Graph;

/// Reports that come together are looked at together.
const BATCH: Duration = Duration::from_millis(20);
const BETWEEN_INQUIRIES: Duration = Duration::from_millis(300);
/// How long ranks get to find their source lines.
const LOCATING: Duration = Duration::from_millis(900);
/// A few ranks need far less, unless their hosts are overloaded; then the lines are worth the wait.
const LOCATING_FEW: (usize, Duration) = (16, Duration::from_secs(5));

struct Heard {
    waiting: Waiting,
    /// The inquiry that was the latest when the root first heard of this spell of waiting.
    first_heard: u32,
    /// Whether a warning has named this spell.
    is_warned_of: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Proven,
    /// Only a revocation by a rank that still runs could end it.
    Revocable,
    Suspected,
}

#[derive(Default)]
pub struct Stalls {
    heard: BTreeMap<Member, Heard>,
    inquiry: u32,
    asked: Option<Instant>,
    review: Option<Instant>,
    /// A verdict on some ranks that only lacks their source lines, and when to do without.
    finding: Option<(Verdict, Vec<Member>, Instant)>,
}

impl Stalls {
    pub fn hear(&mut self, member: Member, mut waiting: Waiting) {
        let earlier = self.heard.get(&member).filter(|it| it.waiting.spell == waiting.spell);
        let is_warned_of = earlier.is_some_and(|it| it.is_warned_of);
        // A thread that has since ended may have freed another rank, so all must be asked again.
        let unchanged = earlier.filter(|it| it.waiting.prospect == waiting.prospect);
        let first_heard = unchanged.map_or(self.inquiry, |it| it.first_heard);
        // Only the answer to an inquiry has the line. A verdict may still be waiting for other ranks' lines.
        let same_call = earlier.filter(|it| it.waiting.call == waiting.call);
        waiting.place = waiting.place.or_else(|| same_call?.waiting.place.clone());
        self.heard.insert(member, Heard { waiting, first_heard, is_warned_of });
        self.stir();
    }

    pub fn forget(&mut self, member: Member) {
        self.heard.remove(&member);
        if !self.heard.is_empty() {
            self.stir();
        }
    }

    fn stir(&mut self) {
        let soon = Instant::now() + BATCH;
        self.review = Some(self.review.map_or(soon, |at| at.min(soon)));
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.review
    }
}

impl Root {
    pub(super) fn review_stalls(&mut self, now: Instant) {
        if self.stalls.review.take_if(|at| *at <= now).is_none() || self.stopping {
            return;
        }
        if let Some((verdict, members, deadline)) = self.stalls.finding.take() {
            let is_located =
                |member| self.stalls.heard.get(member).is_none_or(|it| it.waiting.place.is_some());
            if now >= deadline || members.iter().all(is_located) {
                return self.pronounce(verdict, &members);
            }
            (self.stalls.review, self.stalls.finding) = (Some(deadline), Some((verdict, members, deadline)));
            return;
        }
        let inquiry = self.stalls.inquiry;
        if let Some((verdict, members)) =
            self.judge(|it| it.waiting.inquiry == inquiry && it.first_heard != inquiry)
        {
            self.inquire(LOCATE);
            let deadline = now + if members.len() <= LOCATING_FEW.0 { LOCATING_FEW.1 } else { LOCATING };
            (self.stalls.review, self.stalls.finding) = (Some(deadline), Some((verdict, members, deadline)));
        } else if self.judge(|it| it.waiting.inquiry == inquiry || it.first_heard == inquiry).is_some() {
            self.stalls.review = self.stalls.asked.map(|at| at + BETWEEN_INQUIRIES).filter(|&at| at > now);
            if self.stalls.review.is_none() {
                self.inquire(0);
            }
        }
    }

    fn inquire(&mut self, flags: u32) {
        self.stalls.inquiry = (self.stalls.inquiry | LOCATE).wrapping_add(1) | flags;
        self.stalls.asked = Some(Instant::now());
        self.order(None, Order::Inquire(self.stalls.inquiry));
    }

    fn graph<'a>(&'a self, keep: impl Fn(&Member, &Heard) -> bool) -> Graph<'a> {
        let kept = self.stalls.heard.iter().filter(|(member, heard)| keep(member, heard));
        Graph::new(&self.worlds, kept.map(|(&member, heard)| (member, &heard.waiting)).collect())
    }

    fn judge(&self, trust: impl Fn(&Heard) -> bool) -> Option<(Verdict, Vec<Member>)> {
        let graph = |keep: fn(&Waiting) -> bool| self.graph(|_, heard| trust(heard) && keep(&heard.waiting));
        let stuck = || graph(|it| it.prospect == Prospect::Nothing && it.patience >= Patience::Awhile);
        let proven = stuck().with_revokers().knot();
        if !proven.waits.is_empty() {
            return Some((Verdict::Proven, proven.waits.into_keys().collect()));
        }
        let suspected = graph(|it| it.prospect != Prospect::Open && it.patience == Patience::Long).knot();
        let tolerated =
            graph(|it| it.prospect == Prospect::Tolerated && it.patience >= Patience::Awhile).knot();
        let found = if suspected.is_everyone() { suspected } else { tolerated };
        let is_news = |graph: &Graph<'_>| graph.waits.keys().any(|it| !self.stalls.heard[it].is_warned_of);
        let asked = self.graph(|_, it| it.waiting.inquiry == self.stalls.inquiry);
        let revocable = stuck().knot().unless_about_to_be_proven(asked);
        let mut warnings = [(Verdict::Suspected, found), (Verdict::Revocable, revocable)].into_iter();
        let (verdict, graph) = warnings.find(|(_, graph)| is_news(graph))?;
        Some((verdict, graph.waits.into_keys().collect()))
    }

    fn pronounce(&mut self, verdict: Verdict, members: &[Member]) {
        let graph = self.graph(|member, _| members.binary_search(member).is_ok());
        let warning = match verdict {
            Verdict::Proven => {
                self.fail_worlds(members.iter().map(|member| member.world), 1, report::deadlock(&graph));
                return self.stalls.stir();
            }
            Verdict::Revocable => report::revocable(&graph),
            Verdict::Suspected => report::suspicion(&graph),
        };
        if !graph.waits.is_empty() {
            self.warn(warning);
        }
        for member in members {
            self.stalls.heard.entry(*member).and_modify(|heard| heard.is_warned_of = true);
        }
        self.stalls.stir();
    }
}
