//! How a file is opened, and the hints that tune it.

use engine::Result;

use crate::error::fail;
use crate::lustre::Striping;

/// The standard's access mode.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    pub read: bool,
    pub write: bool,
    pub create: bool,
    /// The file must not exist yet.
    pub exclusive: bool,
    /// The pointers start at the end.
    pub append: bool,
    /// Only the shared pointer will be used.
    pub sequential: bool,
    pub delete_on_close: bool,
}

impl Mode {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self { read: false, write: false, .. } => {
                fail!(Amode, "amode needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR")
            }
            Self { write: false, .. } if self.create || self.exclusive => {
                fail!(Amode, "amode cannot have MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL")
            }
            Self { read: true, write: true, sequential: true, .. } => {
                fail!(Amode, "amode cannot have MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL")
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn bits(self) -> u64 {
        let flags = [
            self.read,
            self.write,
            self.create,
            self.exclusive,
            self.append,
            self.sequential,
            self.delete_on_close,
        ];
        flags.into_iter().fold(0, |bits, flag| bits << 1 | u64::from(flag))
    }
}

/// Whether an optimisation is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Automatic,
    Enable,
    Disable,
}

impl Choice {
    pub(crate) const ALL: [Self; 3] = [Self::Automatic, Self::Enable, Self::Disable];

    fn name(self) -> &'static str {
        ["automatic", "enable", "disable"][self as usize]
    }

    fn parse(text: &str) -> Option<Self> {
        match text {
            "true" => Some(Self::Enable),
            "false" => Some(Self::Disable),
            _ => Self::ALL.into_iter().find(|choice| choice.name() == text),
        }
    }
}

/// Hints, under the names that the standard and ROMIO give them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Hints {
    /// The most that one aggregator moves in one round.
    pub(crate) buffer_size: usize,
    /// How many ranks aggregate; the default is set when the file is opened.
    pub(crate) aggregators: Option<usize>,
    /// For reading and for writing.
    pub(crate) aggregate: [Choice; 2],
    pub(crate) sieve: [Choice; 2],
    pub(crate) permissions: u32,
    /// What a new file is to have, and once the file is open, what it has.
    pub(crate) striping: Striping,
}

impl Default for Hints {
    fn default() -> Self {
        let automatic = [Choice::Automatic; 2];
        Self {
            buffer_size: 4 << 20,
            aggregators: None,
            aggregate: automatic,
            sieve: automatic,
            permissions: 0o666,
            striping: Striping::default(),
        }
    }
}

impl Hints {
    /// Takes one hint. As the standard allows, one that is unknown or makes no sense is ignored.
    pub fn set(&mut self, key: &str, value: &str) {
        let value = value.trim().to_ascii_lowercase();
        match (key, value.parse::<usize>(), Choice::parse(&value)) {
            ("cb_buffer_size", Ok(size @ 1..), _) => self.buffer_size = size.min(1 << 30),
            ("cb_nodes", Ok(count @ 1..), _) => self.aggregators = Some(count),
            ("collective_buffering", _, Some(choice)) => self.aggregate = [choice; 2],
            ("romio_cb_read", _, Some(choice)) => self.aggregate[0] = choice,
            ("romio_cb_write", _, Some(choice)) => self.aggregate[1] = choice,
            ("romio_ds_read", _, Some(choice)) => self.sieve[0] = choice,
            ("romio_ds_write", _, Some(choice)) => self.sieve[1] = choice,
            ("file_perm", ..) => {
                self.permissions = u32::from_str_radix(&value, 8).unwrap_or(self.permissions)
            }
            _ => value.parse().into_iter().for_each(|number| self.striping.take(key, number)),
        }
    }

    /// The hints that are in use.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let mut pairs = vec![
            ("cb_buffer_size", self.buffer_size.to_string()),
            ("romio_cb_read", self.aggregate[0].name().into()),
            ("romio_cb_write", self.aggregate[1].name().into()),
            ("romio_ds_read", self.sieve[0].name().into()),
            ("romio_ds_write", self.sieve[1].name().into()),
        ];
        pairs.extend(self.aggregators.map(|count| ("cb_nodes", count.to_string())));
        pairs.extend(self.striping.pairs());
        pairs
    }
}
