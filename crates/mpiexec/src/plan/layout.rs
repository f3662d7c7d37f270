//! The slots of a host, and how ranks are spread over them.

/// How many ranks a host takes at its turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Spread {
    /// As many as it has slots.
    Slots,
    /// One, while it has a free slot.
    Cyclic,
    /// So many, while it has free slots.
    Span(u32),
    PerHost(u32),
    /// One for each time that it is listed.
    Lines,
}

/// How a program's ranks fill a list of hosts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Layout {
    pub spread: Spread,
    pub slots_per_rank: u32,
}

impl Default for Layout {
    fn default() -> Self {
        Self { spread: Spread::Slots, slots_per_rank: 1 }
    }
}

impl Layout {
    /// The ranks that an entry has room for.
    pub fn room(self, slots: &Slots) -> u32 {
        (slots.count / self.slots_per_rank).max(1)
    }
}

/// One entry of a host list.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Slots {
    pub host: String,
    /// Ranks that it takes at each turn. A relative name has 0 for those of the host that it stands for.
    pub count: u32,
    /// Otherwise the count is 1, where Open MPI's would be the host's cores.
    pub is_count_given: bool,
    /// Ranks that the host may take in all.
    pub limit: Option<u32>,
}

impl Slots {
    pub fn new(host: impl Into<String>, count: u32) -> Self {
        Self { host: host.into(), count, is_count_given: true, limit: None }
    }

    pub fn uncounted(host: impl Into<String>) -> Self {
        Self { is_count_given: false, ..Self::new(host, 1) }
    }
}
