//! The four ways of a message, and the table that chooses among them. It is fixed at start-up.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Eager, in the ring's own cells.
    Inline,
    /// Eager, through buffers of the transport.
    Buffered,
    /// Rendezvous; the sender packs frames while the receiver unpacks them.
    Pipelined,
    /// Rendezvous; the bytes go from buffer to buffer, by single copy or RDMA.
    Direct,
}

impl Way {
    pub const ALL: [Self; 4] = [Self::Inline, Self::Buffered, Self::Pipelined, Self::Direct];

    pub fn name(self) -> &'static str {
        ["inline", "buffered", "pipelined", "direct"][self as usize]
    }

    /// The one that the user has pinned.
    pub fn from_settings() -> Option<Self> {
        Self::ALL.into_iter().find(|way| way.name() == settings::WAY.text())
    }
}

/// Up to here a message is eager on any transport.
const LEAST_EAGER: usize = 16 << 10;
const HEADER_ROOM: usize = 64;

/// One transport's ways. Each field is the first length that its way no longer takes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Ways {
    pub inline: usize,
    pub buffered: usize,
    /// Applies while both ranks wait for the message, since frames need both.
    pipelined: usize,
    /// Whether a buffer of few runs may go directly.
    pub has_direct: bool,
}

impl Ways {
    /// From a process to itself. A message that finds its receive is copied directly all the same.
    pub const OWN: Self = Self { inline: 0, buffered: (64 << 10) + 1, pipelined: 0, has_direct: true };

    /// On an `oversubscribed` host a handshake costs context switches, and a pipeline has no second core.
    /// On Intel's processors a single copy that both ranks share soon beats it too.
    pub fn of_shared_memory(oversubscribed: bool, single_copy: bool) -> Self {
        let (inline, pipelined) = if os::cache::is_intel() { (128, 256 << 10) } else { (496, 16 << 20) };
        Self {
            inline: inline + 1,
            buffered: if oversubscribed { 128 << 10 } else { 64 << 10 } + 1,
            pipelined: if oversubscribed { 0 } else { pipelined + 1 },
            has_direct: single_copy,
        }
    }

    /// For a network whose frames have up to `frame_limit` bytes.
    pub fn of_network(frame_limit: usize) -> Self {
        Self {
            buffered: (frame_limit - HEADER_ROOM).max(LEAST_EAGER) + 1,
            has_direct: true,
            ..Self::default()
        }
    }

    /// The table with all that can go one way sent that way.
    pub fn pinned(self, way: Option<Way>) -> Self {
        match way {
            None => self,
            Some(Way::Inline) if self.inline > 0 => Self { inline: usize::MAX, buffered: usize::MAX, ..self },
            Some(Way::Inline | Way::Buffered) => Self { inline: 0, buffered: usize::MAX, ..self },
            Some(Way::Pipelined) => Self { inline: 0, buffered: 0, pipelined: 0, has_direct: false },
            Some(Way::Direct) => Self { inline: 0, buffered: 0, pipelined: 0, ..self },
        }
    }

    /// Whether a message does not wait for its receive.
    pub fn is_eager(&self, len: usize) -> bool {
        len < self.inline.max(self.buffered)
    }

    /// The way of any other, if both buffers allow direct access.
    pub fn rendezvous(&self, len: usize, do_both_wait: bool) -> Way {
        if !self.has_direct || (do_both_wait && len < self.pipelined) { Way::Pipelined } else { Way::Direct }
    }
}

impl fmt::Display for Ways {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut start, pipelined) = (0, if self.has_direct { self.pipelined } else { usize::MAX });
        for (way, end) in Way::ALL.into_iter().zip([self.inline, self.buffered, pipelined, usize::MAX]) {
            let (comma, name) = (if start == 0 { "" } else { ", " }, way.name());
            let condition = if way == Way::Pipelined { " if both ranks wait, else direct" } else { "" };
            match end {
                _ if end <= start => continue,
                usize::MAX => write!(out, "{comma}{name} from {start} B")?,
                _ => write!(out, "{comma}{name} to {} B{condition}", end - 1)?,
            }
            start = end;
        }
        Ok(())
    }
}
