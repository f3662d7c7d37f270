//! The tables and records of a journal. Both ends come from one release, and all hosts have one byte order.

use bytemuck::{Pod, Zeroable};

/// In place of the number of a name, a communicator or a peer. Real ones count from 1.
pub const NONE: u16 = 0;

/// Each struct lists its widest fields first, and the build fails if it has padding.
macro_rules! plain {
    ($($(#[$about:meta])* struct $name:ident { $($(#[$note:meta])* $field:ident: $kind:ty,)* })*) => {$(
        $(#[$about])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name { $($(#[$note])* pub $field: $kind,)* }

        const _: () = {
            const fn size<T: Pod>() -> usize { size_of::<T>() }
            assert!(size_of::<$name>() == 0 $(+ size::<$kind>())*);
        };
        // SAFETY: as asserted above, its fields are plain and fill it.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}
    )*};
}

plain! {
    /// Times are nanoseconds, on the host's [`now`](crate::now).
    struct Head {
        began: u64,
        /// The end of the last call, or of the process if it died.
        ended: u64,
        /// Time in which any thread was in a call, and since when one is now.
        busy: u64,
        busy_since: u64,
        /// Records written, those that were overwritten included.
        written: u64,
        /// A bit for each [`Limit`] that was passed.
        passed: u64,
        names: u32,
        sites: u32,
        comms: u32,
        totals: u32,
        peers: u32,
        /// The places in the table of open calls that have ever been used.
        calls: u32,
    }

    /// Text that is padded with zeros.
    struct Name {
        bytes: [u8; 128],
    }

    /// Some calls, added up.
    struct Sums {
        count: u64,
        time: u64,
        longest: u64,
        bytes_sent: u64,
        /// The bytes of windows that they have put, got or accumulated.
        bytes_accessed: u64,
    }

    /// All calls of one function from one site.
    struct Total {
        sums: Sums,
        name: u32,
        site: u32,
    }

    /// A communicator with its latest name, and all calls on it.
    struct Comm {
        /// The same on all its members.
        key: u64,
        sums: Sums,
        name: Name,
    }

    /// What was sent to a process, what was accessed of its windows, and how long it was waited for.
    struct Peer {
        job: u64,
        rank: u64,
        messages: u64,
        bytes: u64,
        accessed: u64,
        waited: u64,
    }

    /// A call that has not returned. The place is free while its record has no name.
    struct OpenCall {
        record: Record,
        /// When it began to wait for the record's `awaited`, or 0.
        waiting_since: u64,
    }

    /// A call, or one end of a message.
    struct Record {
        time: u64,
        /// A call's duration, or the number that both ends give a message.
        value: u64,
        /// A message's, or those that a call sent.
        bytes: u64,
        /// The bytes of windows that a call accessed.
        accessed: u64,
        /// The messages that were sent or matched during a call.
        messages: u32,
        /// How many fruitless tests in a row a call stands for.
        repeats: u32,
        /// 0 for the thread that joined the job.
        thread: u32,
        /// With `peer`, that of a call's last message.
        tag: u32,
        kind: u8,
        collective: u8,
        name: u16,
        comm: u16,
        peer: u16,
        site: u16,
        /// Whom a call waited for longest, and for how many microseconds.
        awaited: u16,
        waited: u32,
    }

    struct Tables {
        head: Head,
        calls: [OpenCall; 1024],
        names: [Name; 1024],
        sites: [Name; 4096],
        comms: [Comm; 2048],
        totals: [Total; 8192],
        peers: [Peer; 16384],
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Call,
    Sent,
    Matched,
}

/// What a journal has room for only so many of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Communicators,
    Calls,
    Peers,
    Streams,
    Sites,
}

impl Head {
    pub fn has_passed(&self, limit: Limit) -> bool {
        self.passed & 1 << limit as u8 != 0
    }

    pub(crate) fn pass(&mut self, limit: Limit) {
        self.passed |= 1 << limit as u8;
    }
}

/// A process of any job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Process {
    pub job: u64,
    pub rank: u32,
}

impl Record {
    pub fn is(&self, kind: Kind) -> bool {
        self.kind == kind as u8
    }
}

impl Sums {
    pub fn of(call: &Record) -> Self {
        let Record { value: time, bytes, accessed, .. } = *call;
        Self { count: 1, time, longest: time, bytes_sent: bytes, bytes_accessed: accessed }
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.time += other.time;
        self.longest = self.longest.max(other.longest);
        self.bytes_sent += other.bytes_sent;
        self.bytes_accessed += other.bytes_accessed;
    }
}

impl Peer {
    pub fn process(&self) -> Process {
        Process { job: self.job, rank: self.rank as u32 }
    }
}

impl Name {
    pub fn new(text: &str) -> Self {
        let mut name = Self::zeroed();
        name.bytes.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        name
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_end_matches('\0').to_owned()
    }
}
