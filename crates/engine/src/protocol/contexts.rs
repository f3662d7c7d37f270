//! Matching contexts.
//!
//! An id has a generation, an index and, lowest, the bit that tells collective traffic from point-to-point.
//! Messages give a context's id if all members have the same, and otherwise a *name* that they have agreed on.
//! A derived context has neither: its messages give the parent's and a number that all members compute alike, so
//! making one costs no message.

use super::*;

const INDEX_BITS: u32 = 22;
const GENERATION: u32 = 2 << INDEX_BITS;
/// Set in every name, and in no id.
const NAME: u32 = 1 << 30;
/// So many freed communicators are remembered, to pass their revocation on.
const REMEMBERED: usize = 64;
pub const WORLD: u32 = 2;
pub const SELF: u32 = 4;

#[derive(Default)]
pub struct Queues {
    pub posted: Posted<RequestId>,
    pub unexpected: Unexpected<Message>,
}

#[derive(Default)]
pub struct Context {
    id: u32,
    /// Or 0, if it goes by its id.
    name: u32,
    pub queues: [Queues; 2],
    /// `None` until a communicator takes the context.
    pub members: Option<Arc<Members>>,
    /// No receive will be posted again, so messages that match none are refused.
    pub closed: bool,
    /// Another communicator may take it later, so its messages outlive its users.
    pub reopens: bool,
    pub agreements: Agreements,
    /// The parent on the wire and the number of a derived context, and how many communicators use it.
    origin: Option<(u32, u64)>,
    users: u32,
}

#[derive(Default)]
pub struct Contexts {
    all: Vec<Context>,
    free: Vec<u32>,
    derived: FxHashMap<(u32, u64), u32>,
    /// The id for each name, and the pair that was last looked up.
    names: FxHashMap<u32, u32>,
    last_named: (u32, u32),
    pub(super) freed: VecDeque<Arc<Members>>,
    /// Given up while receives were still posted.
    lingering: VecDeque<u32>,
}

#[inline]
fn index(id: u32) -> usize {
    (id % GENERATION / 2) as usize
}

/// One of the names that come of a seed.
pub fn name_from(seed: u64, turn: usize) -> u32 {
    let (first, step) = (seed as u32, (seed >> 32) as u32 | 1);
    NAME | first.wrapping_add(step.wrapping_mul(turn as u32)) << 1 & (NAME - 1)
}

impl Contexts {
    pub fn new() -> Self {
        let all = [ROOT, WORLD, SELF].map(|id| Context { id, users: 1, ..Context::default() }).into();
        Self { all, ..Self::default() }
    }

    pub fn get(&mut self, id: u32) -> Option<&mut Context> {
        self.all.get_mut(index(id)).filter(|context| context.id == id & !COLLECTIVE)
    }

    /// The context, if receives may still be posted on it.
    pub fn if_open(&mut self, id: u32) -> Option<&mut Context> {
        self.get(id).filter(|context| !context.closed)
    }

    pub fn peek(&self, id: u32) -> Option<&Context> {
        self.all.get(index(id)).filter(|context| context.id == id & !COLLECTIVE)
    }

    pub fn members(&self, id: u32) -> Option<&Arc<Members>> {
        self.peek(id)?.members.as_ref()
    }

    /// Whether its messages are the library's own.
    pub fn is_internal(&self, id: u32) -> bool {
        self.members(id).is_some_and(|members| members.internal.load(Ordering::Relaxed))
    }

    /// The program's tag, for the context of a partitioned transfer.
    pub fn partitioned_tag(&self, id: u32) -> Option<u32> {
        self.members(id)?.partitioned.get().map(|&(_, tag)| tag)
    }

    pub fn name(&self, id: u32) -> String {
        self.members(id).map_or("a freed communicator".to_owned(), |members| members.name())
    }

    /// The queues of a context that a communicator or a posted receive keeps alive.
    pub fn queues(&mut self, id: u32) -> &mut Queues {
        &mut self.all[index(id)].queues[(id & COLLECTIVE) as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Context)> {
        self.all.iter().map(|context| (context.id, context))
    }

    /// The contexts that end with a session. One that no communicator uses now is left alone if a
    /// group derived it: its messages are early ones, for the same group in a later session.
    pub fn of_session(&self, session: u32) -> Vec<u32> {
        let used =
            self.all.iter().filter(|it| it.users > 0 || it.origin.is_none_or(|(from, _)| from != ROOT));
        let has_session = |it: &&Context| it.members.as_ref().is_some_and(|it| it.session == session);
        used.filter(has_session).map(|it| it.id).collect()
    }

    pub fn open(&mut self) -> Result<u32> {
        self.lingering.pop_front().inspect(|&id| self.reclaim(id));
        let count = self.all.len();
        let has_room = count < 1 << INDEX_BITS || !self.free.is_empty();
        ensure!(has_room, Other, "{count} communicators are alive, which is the limit; free some");
        let id = self.free.pop().unwrap_or(2 * count as u32);
        self.all.resize_with(count.max(index(id) + 1), Context::default);
        self.all[index(id)] = Context { id, users: 1, ..Context::default() };
        Ok(id)
    }

    /// The local id for an incoming envelope, if its context is still there.
    #[inline(always)]
    pub fn resolve(&mut self, envelope: &Envelope) -> Option<u32> {
        if envelope.derived == 0 {
            return self.find(envelope.context);
        }
        let id = self.find_derived(envelope.context & !COLLECTIVE, envelope.derived).ok()?;
        Some(id | envelope.context & COLLECTIVE)
    }

    #[inline(always)]
    fn find(&mut self, wire_id: u32) -> Option<u32> {
        if self.get(wire_id).is_some() { Some(wire_id) } else { self.find_named(wire_id) }
    }

    #[inline(never)]
    fn find_named(&mut self, wire_id: u32) -> Option<u32> {
        let name = wire_id & !COLLECTIVE;
        if self.last_named.0 != name {
            self.last_named = (name, *self.names.get(&name)?);
        }
        self.get(self.last_named.1).map(|context| context.id | wire_id & COLLECTIVE)
    }

    /// Whether a message without a derived number is for a context that is alive.
    #[inline(always)]
    pub fn is_for(&self, wire_id: u32, id: u32) -> bool {
        wire_id == id || (wire_id & NAME != 0 && wire_id == self.all[index(id)].name | id & COLLECTIVE)
    }

    /// Has a name lead to a context, unless it is taken.
    pub fn claim_name(&mut self, name: u32, id: u32) -> bool {
        !self.names.contains_key(&name) && self.names.insert(name, id).is_none()
    }

    pub fn release_name(&mut self, name: u32) {
        self.names.remove(&name);
        self.last_named = (ROOT, ROOT);
    }

    /// Has a context go by its id, or keep a name that it has claimed for as long as it lives.
    pub(super) fn set_wire_id(&mut self, id: u32, wire_id: u32) {
        self.all[index(id)].name = if wire_id == id { 0 } else { wire_id };
    }

    /// How senders name a context that is alive.
    pub fn wire_name(&self, id: u32) -> Envelope {
        let Context { origin, name, .. } = self.all[index(id)];
        let (context, derived) = origin.unwrap_or((if name == 0 { id } else { name }, 0));
        Envelope { context: context | id & COLLECTIVE, derived, ..Envelope::default() }
    }

    #[inline(never)]
    fn find_derived(&mut self, parent: u32, number: u64) -> Result<u32> {
        if let Some(&id) = self.derived.get(&(parent, number)) {
            return Ok(id);
        }
        ensure!(
            self.find(parent).is_some_and(|parent| self.if_open(parent).is_some()),
            Comm,
            "the communicator is freed"
        );
        let id = self.open()?;
        self.all[index(id)] = Context { id, origin: Some((parent, number)), ..Context::default() };
        self.derived.insert((parent, number), id);
        Ok(id)
    }

    pub fn open_derived(&mut self, parent: u32, number: u64) -> Result<u32> {
        self.find_derived(parent, number).inspect(|&id| self.all[index(id)].users += 1)
    }

    /// Ends one communicator's use of a context. Says whether messages to it are now pointless:
    /// a group may derive the same context from the root again, and its messages may come early.
    pub fn leave(&mut self, id: u32) -> bool {
        let context = &mut self.all[index(id)];
        context.users -= 1;
        context.users == 0 && !context.reopens && context.origin.is_none_or(|(parent, _)| parent != ROOT)
    }

    /// Frees a context that nothing uses, now or when its receives are over.
    pub fn reclaim(&mut self, id: u32) {
        let Some(context) = self.get(id).filter(|context| context.users == 0) else { return };
        if context.queues.iter().any(|it| it.posted.len() > 0 || !it.unexpected.is_empty()) {
            return self.lingering.push_back(id);
        }
        let Context { origin, name, members, .. } =
            replace(context, Context { id: u32::MAX, ..Context::default() });
        self.release_name(name);
        self.freed.extend(members.filter(|it| it.derived == 0 && it.is_large()));
        (self.freed.len() > REMEMBERED).then(|| self.freed.pop_front());
        origin.and_then(|origin| self.derived.remove(&origin));
        self.free.push((id + GENERATION) % NAME);
    }
}
