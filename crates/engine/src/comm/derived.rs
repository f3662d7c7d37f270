//! Communicators that are made with no message: all members work out the same number for the context.

use super::{Comm, Reserved};
use crate::matching::Key;
use crate::members::{Members, ROOT};
use crate::{Group, Result, Session};

/// Spreads two numbers over one that is not zero.
fn mix(seed: u64, value: u64) -> u64 {
    let spread = |word: u64| (word ^ word >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    spread(spread(seed.wrapping_add(1)) ^ value).max(1)
}

impl Comm {
    /// A communicator that a group makes with no parent. All members give the same `key`, and groups that are made
    /// at the same time give different ones. Its messages are a little slower, so it serves best to make a lasting one.
    pub(crate) fn rendezvous(session: &Session, group: Group, key: u64) -> Result<Self> {
        let members = Members { derived: mix(0, key), addressed: group, ..Members::default() };
        let context = Reserved::derived(&session.engine.lanes.first, ROOT, members.derived)?;
        Ok(Self::new(session, context, members, None))
    }

    /// The same members with a matching context of their own. All call this in the same order as
    /// their collectives, but it sends nothing and waits for nobody.
    pub fn private(&self) -> Result<Self> {
        let local = self.0.local.as_ref().map(Self::private).transpose()?;
        self.derive(self.next_collective().into(), local)
    }

    /// A context for one pair of partitioned requests, which match in the order of their making. Neither end may
    /// have a wildcard.
    pub(crate) fn channel(&self, sends: bool, other: u32, tag: u32) -> Result<Self> {
        self.check_destination(other, tag)?;
        let mut counts = self.0.history.channels.lock().unwrap();
        let earlier = counts.get(&(sends, other, tag)).copied().unwrap_or(0);
        counts.insert((sends, other, tag)..(sends, other, tag + 1), earlier + 1);
        drop(counts);
        let ends = if sends { Key::new(self.rank(), other) } else { Key::new(other, self.rank()) };
        let channel = self.derive(mix(mix(mix(0, ends.0), tag.into()), earlier), self.0.local.clone())?;
        channel.0.members.partitioned.get_or_init(|| (self.0.members.clone(), tag));
        // Both ends of a pair within one process share the context, and the send may be freed first.
        if let Some(context) = self.lane().lock().contexts.get(channel.id().context) {
            context.reopens = sends && self.addressed().peer(other) == self.engine().me();
        }
        Ok(channel)
    }

    fn derive(&self, number: u64, local: Option<Self>) -> Result<Self> {
        let (this, parent) = (self.members(), self.0.history.parent.get().unwrap_or(self));
        let base = if parent.members().derived == 0 { parent.id().context } else { ROOT };
        let derived = mix(this.derived, number);
        let members = Members { derived, ..Members::new(this.addressed.clone(), this.remote.clone()) };
        let context = Reserved::derived(&self.0.context.lane, base, derived)?;
        let comm = Self::new(self.session(), context, members, local);
        comm.0.history.parent.get_or_init(|| parent.clone());
        Ok(comm)
    }

    /// A number that all members of an intracommunicator get alike, and that no other call gives.
    /// It is ordered as a collective, but sends nothing.
    pub fn unique_key(&self) -> u64 {
        let this = self.members();
        let seed = mix(mix(this.derived, this.id.lane.into()), self.next_collective().into());
        this.addressed.peers().zip(0..).fold(seed, |key, (peer, rank)| {
            let process = self.engine().process(peer);
            mix(mix(key, process.job), u64::from(process.rank) << 32 | u64::from(this.context_of(rank)))
        })
    }
}
