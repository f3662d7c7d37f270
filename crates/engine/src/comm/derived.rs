//! Communicators that are made with no message: all members work out the same number for the context.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::OnceLock;

use super::{Comm, Reserved};
use crate::members::{Members, ROOT};
use crate::{Group, Result, Session};

/// A number that is not zero, and is the same on every rank, since all run one build of the library.
pub fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value).max(1)
}

impl Comm {
    /// A communicator that a group makes with no parent. All members give the same `key`, and groups that are made
    /// at the same time give different ones. Its messages are a little slower, so it serves best to make a lasting one.
    pub(crate) fn rendezvous(session: &Session, group: Group, key: impl Hash) -> Result<Self> {
        let key = digest(key);
        let members = Members { derived: key, key, addressed: group, ..Members::default() };
        let context = Reserved::derived(&session.engine.lanes.first, ROOT, members.derived)?;
        Ok(Self::new(session, context, members, None))
    }

    /// The same members with a matching context of their own. All call this in the same order as
    /// their collectives, but it sends nothing and waits for nobody.
    pub fn private(&self) -> Result<Self> {
        let local = self.0.local.as_ref().map(Self::private).transpose()?;
        self.derive(self.next_collective(), local, None)
    }

    /// A context for one pair of partitioned requests, which match in the order of their making. Neither end may
    /// have a wildcard.
    pub(crate) fn channel(&self, sends: bool, other: u32, tag: u32) -> Result<Self> {
        self.check_destination(other, tag)?;
        let mut counts = self.0.history.channels.lock().unwrap();
        let earlier = counts.get(&(sends, other, tag)).copied().unwrap_or(0);
        counts.insert((sends, other, tag)..(sends, other, tag + 1), earlier + 1);
        drop(counts);
        // Ranks would not tell the two directions apart, since both groups of an intercommunicator have the same ones.
        let [own, far] =
            [self.engine().me(), self.addressed().peer(other)].map(|it| self.engine().process(it));
        let ends = if sends { (own, far) } else { (far, own) };
        let channel = self.derive((ends, tag, earlier), self.0.local.clone(), Some(tag))?;
        // Both ends of a pair within one process share the context, and the send may be freed first.
        if let Some(context) = self.lane().lock().contexts.get(channel.id().context) {
            context.reopens = sends && own == far;
        }
        Ok(channel)
    }

    fn derive(&self, key: impl Hash, local: Option<Self>, partitioned_tag: Option<u32>) -> Result<Self> {
        let (this, parent) = (self.members(), self.0.history.parent.get().unwrap_or(self));
        let (base, addressed) = (this.wire_id(), this.addressed.clone());
        let derived = digest((this.derived, key));
        let partitioned =
            partitioned_tag.map_or_else(OnceLock::new, |tag| (self.0.members.clone(), tag).into());
        let (wire_id, key) = (base.into(), digest((this.key, derived)));
        let members = Members { addressed, wire_id, key, derived, partitioned, ..Members::default() };
        let context = Reserved::derived(&self.0.context.lane, base, derived)?;
        let comm = Self::new(self.session(), context, members, local);
        comm.0.history.parent.get_or_init(|| parent.clone());
        Ok(comm)
    }

    /// A number that all members get alike, and that no other call gives.
    /// It is ordered as a collective, but sends nothing.
    pub fn unique_key(&self) -> u64 {
        self.next_key(false)
    }

    pub(crate) fn next_key(&self, nonblocking: bool) -> u64 {
        digest((self.members().key, self.next_tag(nonblocking)))
    }
}
