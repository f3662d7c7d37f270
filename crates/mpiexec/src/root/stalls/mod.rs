//! Ranks that wait: the search for a deadlock, and the answer to `campion status`.
//!
//! A rank reports once it has waited a while, and says nothing when it goes on. So reports that seem to
//! show a deadlock only start an inquiry, and the verdict rests on the ranks that answer it unchanged.

mod graph;
mod report;
pub mod status;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use bootstrap::control::{LOCATE, Member, Patience, Prospect, Waiting};

use super::Root;
use super::waits::{BETWEEN_INQUIRIES, Heard, Verdict};
use crate::protocol::Order;
use graph::Graph;

/// How long ranks get to find their source lines.
const LOCATING: Duration = Duration::from_millis(900);
/// A few ranks need far less, unless their hosts are overloaded; then the lines are worth the wait.
const LOCATING_FEW: (usize, Duration) = (16, Duration::from_secs(5));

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
