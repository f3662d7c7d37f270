//! What the root does for the judge, which looks for deadlocks and answers `campion status`.

use std::time::Instant;

use judge::{Act, Process, Roll};

use super::Root;
use super::hosts::HERE;
use super::roster::Roster;
use crate::protocol::Order;

impl Root {
    pub(super) fn review_stalls(&mut self) {
        while let Some(act) = self.judge.poll(Instant::now(), || self.worlds.iter().map(roll).collect()) {
            match act {
                Act::Ask(question) => self.order(Some(HERE), Order::Question(question)),
                Act::End(ranks, report) => {
                    let is_struck = |roster: &Roster| ranks.within(roster.id).next().is_some();
                    let struck = (0..).zip(&self.worlds).filter(|(_, roster)| is_struck(roster));
                    self.fail_worlds(Vec::from_iter(struck.map(|(world, _)| world)), 1, report);
                }
                Act::Warn(_) if self.stopping => {}
                Act::Warn(warning) => self.warn(warning),
                Act::Status(status) => self.desk.answer(&status),
            }
        }
    }
}

fn roll(roster: &Roster) -> Roll {
    let ended = (0..).zip(&roster.ended).filter(|(_, ended)| **ended);
    let ended = ended.map(|(rank, _)| Process { job: roster.id, rank }.span()).collect();
    Roll { job: roster.id, size: roster.ended.len() as u32, ended }
}
