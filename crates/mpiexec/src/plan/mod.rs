//! What to run and where, before anything is started.

pub mod allocation;
pub mod hostfile;
mod layout;
mod placement;
mod rankfile;
mod selection;
mod streams;

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use allocation::{Allocation, is_under_scheduler};
pub use layout::{Layout, Slots, Spread};
pub use placement::place;
pub use rankfile::Rankfile;
pub use selection::{Selection, is_relative};
pub use streams::{Shows, Streams};

use crate::binding::{Binding, Pinning};
use crate::reach::Reach;
use crate::{Result, refuse};

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 20;
/// The most ranks of one job on one host.
pub const MAX_RANKS_PER_HOST: u32 = 4096;

/// One program of a job, and how many ranks run it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    pub(crate) command: Vec<OsString>,
    pub(crate) ranks: Option<u32>,
    /// Whether it only serves the user's programs. It takes no slot, and no flag chooses its host.
    #[serde(skip)]
    pub(crate) is_aide: bool,
    pub(crate) environment: Vec<(OsString, OsString)>,
    pub(crate) folder: Option<PathBuf>,
    /// Folders to look in before `PATH`.
    pub(crate) search: Option<OsString>,
    /// Its own hosts, in place of the job's.
    #[serde(skip)]
    pub(crate) hosts: Vec<Slots>,
    /// Its own layout, in place of the job's.
    #[serde(skip)]
    pub(crate) layout: Option<Layout>,
    /// How many of its ranks in a row each host has, whichever way they were placed.
    #[serde(skip)]
    pub(crate) ranks_in_a_row: Option<u32>,
    pub(crate) binding: Binding,
    pub(crate) pinning: Pinning,
    /// Variables that it does not get. A name may end in `*`.
    pub(crate) withheld: Vec<String>,
    /// Whether other hosts give it only the variables that are named, and not the launcher's own.
    pub(crate) named_variables_only: bool,
}

impl Program {
    /// A program by path, or by a name to look for on `PATH`.
    pub fn new(program: impl Into<OsString>) -> Self {
        Self { command: vec![program.into()], ..Self::default() }
    }

    /// How many ranks run it. The default is one.
    pub fn ranks(mut self, ranks: u32) -> Self {
        self.ranks = Some(ranks);
        self
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.command.extend(arguments.into_iter().map(Into::into));
        self
    }

    /// Sets a variable, on top of this process's environment.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// The folder in which it starts.
    pub fn current_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }
}

/// A job to run on this host.
///
/// ```
/// use campion_mpiexec::{Launch, Program};
///
/// let outcome = Launch::new(Program::new("hostname").ranks(4)).run()?;
/// assert_eq!(outcome.status, 0);
/// # Ok::<(), campion_mpiexec::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Launch {
    pub(crate) programs: Vec<Program>,
    pub(crate) options: Options,
}

impl Launch {
    pub fn new(program: Program) -> Self {
        Self { programs: vec![program], options: Options::default() }
    }

    /// Adds a program, whose ranks follow those so far.
    pub fn and(mut self, program: Program) -> Self {
        self.programs.push(program);
        self
    }

    /// Lets the other ranks go on when one dies.
    pub fn survive(mut self, survive: bool) -> Self {
        self.options.survive = survive;
        self
    }

    /// Ends the job with status 124 if it takes longer.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.options.timeout = Some(limit);
        self
    }

    /// Gives this process's standard input to a rank, or to none. The default is rank 0.
    pub fn stdin(mut self, rank: Option<u32>) -> Self {
        self.options.stdin = Vec::from_iter(rank.map(|rank| rank..=rank));
        self
    }

    /// Writes a trace of the job to `file`, as `mpiexec --trace` does.
    #[cfg(feature = "commands")]
    pub fn trace(mut self, file: impl Into<PathBuf>) -> Self {
        self.options.wishes.trace = Some(file.into());
        self
    }
}

/// What holds for a whole job.
#[derive(Debug, Clone)]
pub struct Options {
    pub hosts: Vec<Slots>,
    pub selection: Selection,
    pub layout: Layout,
    /// Whether ranks that ask for no binding, as spawned ones never do, get a share of the cores.
    pub share_cores: bool,
    pub reach: Option<Reach>,
    /// Whether the root starts every agent itself, for hosts that cannot log in to each other.
    pub starts_all_hosts: bool,
    pub gpus_per_rank: Option<u16>,
    /// Put in front of the ranks' library path.
    pub libraries: Option<PathBuf>,
    pub streams: Streams,
    pub shows: Shows,
    /// Whether to show the map and start nothing.
    pub only_maps: bool,
    /// The ranks that read standard input.
    pub stdin: Vec<RangeInclusive<u32>>,
    pub survive: bool,
    pub is_for_doctor: bool,
    pub timeout: Option<Duration>,
    pub universe_size: Option<u32>,
    #[cfg(feature = "commands")]
    pub wishes: profile::Wishes,
    /// The rank that runs under a debugger, and the words that start that.
    pub debugged: Option<u32>,
    pub debugger: Vec<String>,
    pub mpir: Option<&'static crate::system::Mpir>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            hosts: Vec::new(),
            selection: Selection::default(),
            layout: Layout::default(),
            share_cores: settings::SHARE_CORES.is_on(),
            reach: None,
            starts_all_hosts: false,
            gpus_per_rank: None,
            libraries: None,
            streams: Streams::default(),
            shows: Shows::default(),
            only_maps: false,
            stdin: vec![0..=0],
            survive: settings::SURVIVE.is_on(),
            is_for_doctor: false,
            timeout: None,
            universe_size: None,
            #[cfg(feature = "commands")]
            wishes: profile::Wishes::default(),
            debugged: None,
            debugger: vec!["gdb".into(), "--args".into()],
            mpir: None,
        }
    }
}

/// Whether a variable has this name, or starts as one that ends in `*` does.
pub fn is_named(variable: &std::ffi::OsStr, name: &str) -> bool {
    name.strip_suffix('*')
        .map_or(variable == name, |start| variable.as_encoded_bytes().starts_with(start.as_bytes()))
}

/// A count of ranks or slots, as typed.
pub fn parse_count(text: &str) -> Result<u32> {
    match text.trim().parse() {
        Ok(count @ 1..=MAX_RANKS) => Ok(count),
        _ => refuse!("{text:?} is not a whole number from 1 to {MAX_RANKS}"),
    }
}
