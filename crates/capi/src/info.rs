//! Info objects: lists of keys and values. Other objects keep their hints in one too.

use crate::lock;
use crate::prelude::*;
use crate::process::{WORLD_LEVEL, engine};
use std::sync::Mutex;

/// The kinds of memory that every object supports, as a key and its value.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");
/// The kinds that a program promises to keep to on one communicator, window or file.
const ASSERTED_KINDS: &str = "mpi_assert_memory_alloc_kinds";
const SUPPORTED_KINDS: [&str; 5] =
    ["mpi", "system", "mpi:alloc_mem", "mpi:win_allocate", "mpi:win_allocate_shared"];

fn kinds_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|kind| !kind.is_empty())
}

fn is_supported(kind: &str) -> bool {
    SUPPORTED_KINDS.iter().any(|it| it.eq_ignore_ascii_case(kind))
}

/// The kinds of memory that a session supports, given its hints. Each is spelt as it was asked for.
pub fn memory_kinds(info: Option<Ref<Info>>) -> String {
    let asked = info.and_then(|info| info.get(MEMORY_KINDS.0));
    let asked = asked.unwrap_or_else(|| settings::MEMORY_ALLOC_KINDS.text());
    let mut kinds: Vec<_> = kinds_in(MEMORY_KINDS.1).collect();
    for kind in kinds_in(&asked).filter(|kind| is_supported(kind)) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    kinds.join(",")
}

/// Keys with their values, in the order in which the keys were first set.
#[derive(Default)]
pub struct Info(Mutex<Vec<(String, String)>>);

impl Object for Info {
    const KIND: Kind = Kind::Info;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<Info> = Table::new();
        &TABLE
    }

    fn predefined(_name: &str) -> Option<Self> {
        Some(Self::of_environment(None)).inspect(describe)
    }
}

impl Info {
    pub fn get(&self, key: &str) -> Option<String> {
        lock(&self.0).iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    /// A hint that is `true` or `false`, in any letter case and with any spaces around it.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_ascii_lowercase().parse().ok()
    }

    /// The least alignment that is asked of allocated memory. One that is no power of two is ignored.
    pub fn alignment(info: Option<Ref<Self>>) -> usize {
        let asked = info.and_then(|info| info.get("mpi_minimum_memory_alignment")?.trim().parse().ok());
        asked.filter(|asked: &usize| asked.is_power_of_two()).unwrap_or(1)
    }

    /// A key that is too long for the ABI is left out, since no program could read it.
    pub fn set(&self, key: &str, value: impl ToString) {
        let mut pairs = lock(&self.0);
        match pairs.iter_mut().find(|(known, _)| known == key) {
            Some(pair) => pair.1 = value.to_string(),
            None if key.len() > longest_key() => {}
            None => pairs.push((key.to_owned(), value.to_string())),
        }
    }

    pub fn pairs(&self) -> Vec<(String, String)> {
        lock(&self.0).clone()
    }

    /// Takes the promise about kinds of memory from `hints`, unless it names one that is not supported.
    pub fn take_asserted_kinds(&self, hints: Option<Ref<Info>>) {
        let asserted = hints.and_then(|hints| hints.get(ASSERTED_KINDS));
        asserted.filter(|it| kinds_in(it).all(is_supported)).inspect(|it| self.set(ASSERTED_KINDS, it));
    }

    /// Gives the user a copy, as `MPI_*_get_info` does.
    pub fn give(&self, info: Out) -> Result {
        info.give(Ref::new(self.clone())?.handle())
    }

    /// What `MPI_INFO_ENV` holds, for the given command line or else the process's own.
    fn of_environment(command_line: Option<Vec<String>>) -> Self {
        let own = || std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let info = Self::default();
        if let [command, arguments @ ..] = &command_line.unwrap_or_else(own)[..] {
            info.set("command", command);
            info.set("argv", arguments.join(" "));
        }
        info.set("host", bootstrap::host_name());
        info.set("mpi_initial_errhandler", settings::INITIAL_ERRHANDLER.text());
        info.set(MEMORY_KINDS.0, settings::MEMORY_ALLOC_KINDS.text());
        info.set("arch", std::env::consts::ARCH);
        if let Ok(folder) = std::env::current_dir() {
            info.set("wdir", folder.display());
        }
        lock(&info.0).retain(|(_, value)| !value.is_empty() && value.len() < ABI.MPI_MAX_INFO_VAL as usize);
        info
    }
}

impl Clone for Info {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.pairs()))
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Info {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let info = Self::default();
        pairs.into_iter().for_each(|(key, value)| info.set(key.as_ref(), value));
        info
    }
}

/// `MPI_MAX_INFO_KEY` counts the terminator, except in MPICH's ABI.
fn longest_key() -> usize {
    ABI.MPI_MAX_INFO_KEY as usize - usize::from(ABI.family != Family::Mpich)
}

fn checked(key: &str) -> Result<&str> {
    if key.is_empty() || key.len() > longest_key() {
        fail!(InfoKey, "key has {} bytes; it needs from 1 to {}", key.len(), longest_key());
    }
    Ok(key)
}

fn capacity(name: &str, len: c_int) -> Result<c_int> {
    if len < 0 {
        Err(Error::argument(Class::Arg, name, len.into(), "it cannot be negative"))
    } else {
        Ok(len)
    }
}

pub fn MPI_Info_create(info: Out) -> Result {
    Info::default().give(info)
}

pub fn MPI_Info_create_env(argc: usize, argv: Strings, info: Out) -> Result {
    let given =
        (argc > 0 && !argv.is_null()).then(|| (0..argc).map(|index| argv.at(index)?.read()).collect());
    Info::of_environment(given.transpose()?).give(info)
}

pub fn MPI_Info_dup(info: Ref<Info>, newinfo: Out) -> Result {
    info.give(newinfo)
}

pub fn MPI_Info_free(info: Out) -> Result {
    Ref::<Info>::to_free(info, "info")?.free(info);
    Ok(())
}

pub fn MPI_Info_set(info: Ref<Info>, key: String, value: String) -> Result {
    if value.len() > ABI.MPI_MAX_INFO_VAL as usize {
        fail!(InfoValue, "value has {} bytes; the most is {}", value.len(), ABI.MPI_MAX_INFO_VAL);
    }
    info.set(checked(&key)?, value);
    Ok(())
}

pub fn MPI_Info_delete(info: Ref<Info>, key: String) -> Result {
    checked(&key)?;
    let mut pairs = lock(&info.0);
    let Some(at) = pairs.iter().position(|(known, _)| *known == key) else {
        fail!(InfoNokey, "key is {key:?}, which the info object does not have");
    };
    pairs.remove(at);
    Ok(())
}

pub fn MPI_Info_get_string(info: Ref<Info>, key: String, buflen: Out, value: OutText, flag: Out) -> Result {
    capacity("buflen", buflen.get())?;
    let found = info.get(checked(&key)?);
    flag.set(found.is_some());
    found.map_or(Ok(()), |found| value.set_sized(found, buflen))
}

pub fn MPI_Info_get(info: Ref<Info>, key: String, valuelen: c_int, value: OutText, flag: Out) -> Result {
    let capacity = capacity("valuelen", valuelen)?.saturating_add(1);
    flag.give(info.get(checked(&key)?).map(|found| value.set(found, capacity)).transpose()?.is_some())
}

pub fn MPI_Info_get_valuelen(info: Ref<Info>, key: String, valuelen: Out, flag: Out) -> Result {
    flag.give(info.get(checked(&key)?).map(|found| valuelen.set(found.len())).is_some())
}

pub fn MPI_Info_get_nkeys(info: Ref<Info>, nkeys: Out) -> Result {
    nkeys.give(lock(&info.0).len())
}

pub fn MPI_Info_get_nthkey(info: Ref<Info>, n: c_int, key: OutText) -> Result {
    let pairs = lock(&info.0);
    let Some((found, _)) = pairs.get(n as usize) else {
        fail!(Arg, "n is {n}, but the info object has {} keys", pairs.len());
    };
    key.set(found, longest_key() as c_int + 1).map(drop)
}

/// Adds what is known of the job to what `MPI_INFO_ENV` holds.
pub(crate) fn describe(info: &Info) {
    if let Ok(engine) = engine() {
        info.set("maxprocs", engine.job().size);
    }
    WORLD_LEVEL.get().inspect(|level| info.set("thread_level", level.name()));
}
