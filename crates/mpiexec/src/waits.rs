//! The reports of a host's waiting ranks stay with its clerk, and the root hears only what its judge asks.

use std::collections::HashMap;

use bootstrap::control::{Member, News, Report};
use judge::{Clerk, Process};

use crate::protocol::{HostId, Outbox, Up};

pub struct Waits {
    pub clerk: Clerk,
    /// This host's ranks that have reported.
    reporters: HashMap<Member, Process>,
}

impl Waits {
    pub fn new() -> Self {
        Self { clerk: Clerk::new(0), reporters: HashMap::new() }
    }

    /// Takes what is for the clerk of `here` out of the messages for the root.
    pub fn intercept(&mut self, here: HostId, outbox: &mut Outbox) {
        for up in std::mem::take(outbox) {
            match up {
                Up::News(member, News::Report(Report::Waiting(waiting))) => {
                    self.reporters.insert(member, waiting.process);
                    self.clerk.hear(*waiting);
                }
                Up::Reply(host, reply) if host != here => self.clerk.hear_child(host, reply),
                Up::Left(member) | Up::Ended(member, _) => {
                    self.reporters.remove(&member).inspect(|&process| self.clerk.forget(process));
                    outbox.push_back(up);
                }
                _ => outbox.push_back(up),
            }
        }
    }
}
