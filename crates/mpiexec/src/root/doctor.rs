//! How the root treats the job of `campion doctor`: nothing that befalls one host may end or hold up the others.

use bootstrap::control::{Answer, Member, News};

use super::Root;
use super::verdict::Verdict;
use crate::protocol::{HostId, Order, Up};

impl Root {
    /// Gives back a message that is to be heard as in any job.
    pub(super) fn hear_for_doctor(&mut self, up: Up) -> Option<Up> {
        match &up {
            // The report shows where settings differ.
            &Up::Terms(member, _) => {
                self.order(Some(self.host_of(member)), Order::Answer(member, Answer::Yes))
            }
            Up::Trouble { message, .. } => self.output.say(message),
            &Up::Ended(member, ending) => {
                self.output.release(member);
                let host = self.hosts.name(self.host_of(member));
                Verdict::of(ending)
                    .death
                    .inspect(|how| self.output.say(&format!("the probe on {host} {how}")));
            }
            Up::Left(_) | Up::Contact { .. } => {}
            &Up::Done { host, .. } => return Some(up).inspect(|_| _ = self.retire(host)),
            Up::Lost { hosts, how, .. } => {
                for &host in hosts {
                    if self.retire(host) {
                        self.output.say(&format!("{}: {how}", self.hosts.name(host)));
                    }
                }
                return Some(up);
            }
            _ => return Some(up),
        }
        None
    }

    /// Empties the address of a host's probe, which only its few partners hear of. Says whether it was running.
    fn retire(&mut self, host: HostId) -> bool {
        let roster = &mut self.worlds[0];
        let ranks = (0..).zip(&roster.hosts).filter(|&(_, &it)| it == host).map(|(rank, _)| rank);
        let running: Vec<u32> =
            ranks.filter(|&rank| !std::mem::replace(&mut roster.ended[rank as usize], true)).collect();
        running.iter().for_each(|&rank| self.hear_rank(Member { world: 0, rank }, News::Address(Vec::new())));
        !running.is_empty()
    }
}
