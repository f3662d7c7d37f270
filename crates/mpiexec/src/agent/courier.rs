//! Takes the journals of ranks that have ended to the root, a piece at a time.

use std::collections::VecDeque;

use bootstrap::control::Member;
use journal::Journal;

use crate::protocol::{Observation, Outbox, Up};

const RECORDS_PER_PIECE: usize = 4096;

#[derive(Default)]
pub struct Courier {
    journals: VecDeque<(Member, Journal)>,
    /// How many records of the first have gone, once its contents have.
    sent: Option<usize>,
    /// Whether the root has yet to ask for the next piece.
    pub is_away: bool,
}

impl Courier {
    pub fn accept(&mut self, member: Member, journal: Journal, outbox: &mut Outbox) {
        self.journals.push_back((member, journal));
        outbox.push_back(Up::Observed(Observation::Coming(member)));
    }

    pub fn tick(&mut self, outbox: &mut Outbox) {
        let Some((member, journal)) = self.journals.front_mut().filter(|_| !self.is_away) else { return };
        let (bytes, is_last) = match self.sent {
            None => (journal.contents().to_bytes(), false),
            Some(sent) => {
                let records: Vec<_> = journal.records(sent).take(RECORDS_PER_PIECE).collect();
                (bytemuck::cast_slice(&records).to_vec(), records.len() < RECORDS_PER_PIECE)
            }
        };
        outbox.push_back(Up::Observed(Observation::Piece { member: *member, bytes, is_last }));
        self.is_away = true;
        self.sent = (!is_last).then(|| self.sent.map_or(0, |sent| sent + RECORDS_PER_PIECE));
        if is_last {
            self.journals.pop_front();
        }
    }
}
