//! Which MPI library a program would load by itself.
//!
//! The loader tries `DT_RPATH` before `LD_LIBRARY_PATH`, so a program that was built with one, as
//! conda's are, ignores Campion unless it is preloaded or the loader is steered. Preloading always would
//! put one ABI's symbols over the other's, and slow every process that a rank starts.

use std::collections::{BTreeSet, HashSet};
use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::abi::{DT_NEEDED, DT_RPATH, DT_RUNPATH};
use elf::endian::AnyEndian;

use crate::system::glibc_version;
use crate::{Result, refuse};

/// The libraries that Campion stands in for, by ABI. The first of each is what Python modules and plug-ins load.
const OURS: [&[&str]; 3] = [
    &["libmpi.so.12", "libmpich.so.12", "libmpifort.so.12", "libmpichfort.so.12"],
    &["libmpi_abi.so.1"],
    &[
        OPEN_MPI,
        "libmpi_cxx.so.40",
        "libmpi_mpifh.so.40",
        "libmpi_usempi_ignore_tkr.so.40",
        "libmpi_usempif08.so.40",
    ],
];
const OPEN_MPI: &str = "libmpi.so.40";
/// Parts of Open MPI that programs name without using them.
const STAND_INS: [&str; 3] = ["libopen-pal.so.40", "libopen-pal.so.80", "libopen-rte.so.40"];

fn abi_of(name: &str) -> Option<&'static [&'static str]> {
    OURS.into_iter().find(|libraries| libraries.contains(&name))
}

/// How far into a command the program may be.
const WORDS: usize = 12;

/// What an ELF file asks of the loader.
#[derive(Default)]
struct Needs {
    libraries: Vec<String>,
    rpath: Vec<PathBuf>,
    runpath: Vec<PathBuf>,
}

impl Needs {
    fn of(path: &Path) -> Option<Self> {
        let mut file = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
        let entries: Vec<_> = file.dynamic().ok()??.iter().collect();
        let section = *file.section_header_by_name(".dynstr").ok()??;
        let strings = file.section_data_as_strtab(&section).ok()?;
        let texts = |tag| {
            let tagged = entries.iter().filter(move |entry| entry.d_tag == tag);
            tagged.filter_map(|entry| strings.get(entry.d_val() as usize).ok())
        };
        let folder = |entry: &str| {
            let origin = path.canonicalize().ok()?.parent()?.to_str()?.to_owned();
            Path::new(&entry.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin)).canonicalize().ok()
        };
        let folders =
            |tag| texts(tag).flat_map(|list| list.split(':')).filter_map(folder).collect::<Vec<_>>();
        let runpath = folders(DT_RUNPATH);
        let rpath = if texts(DT_RUNPATH).next().is_none() { folders(DT_RPATH) } else { Vec::new() };
        Some(Self { libraries: texts(DT_NEEDED).map(str::to_owned).collect(), rpath, runpath })
    }
}

/// Whether a program itself names a library that Campion stands in for, so that nothing is hidden behind it.
pub fn is_mpi_program(path: &Path) -> bool {
    Needs::of(path).is_some_and(|needs| needs.libraries.iter().any(|name| abi_of(name).is_some()))
}

/// The entry for `LD_AUDIT` that steers the loader to the libraries in `ours`, where it can be used.
pub fn audit_module(ours: &Path) -> Option<PathBuf> {
    let entry = ours.join("campion/$PLATFORM/audit.so");
    // An older loader would slow every call between libraries, and any ignores a longer entry.
    let is_usable = glibc_version() >= Some((2, 35)) && entry.as_os_str().len() < 255;
    (is_usable && ours.join(format!("campion/{ARCH}/audit.so")).exists()).then_some(entry)
}

/// The words of a script's `#!` line.
fn interpreter(path: &Path) -> Option<Vec<OsString>> {
    let mut head = [0; 256];
    let len = File::open(path).ok()?.read(&mut head).ok()?;
    let line = head[..len].strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
    let words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    Some(words.map(|word| OsStr::from_bytes(word).to_owned()).collect())
}

/// Those of the libraries in `ours` that a command would otherwise get from elsewhere.
pub fn to_preload(
    command: &[OsString],
    find: impl Fn(&OsStr) -> Option<PathBuf>,
    ours: &Path,
) -> Result<Vec<PathBuf>> {
    let runnable = |word: &OsString| {
        let path =
            Some(word).filter(|word| !word.as_bytes().starts_with(b"-")).and_then(|word| find(word))?;
        (path.is_file() && rustix::fs::access(&path, rustix::fs::Access::EXEC_OK).is_ok()).then_some(path)
    };
    let mut pending: Vec<PathBuf> = command.iter().take(WORDS).filter_map(runnable).collect();
    let interpreters: Vec<_> = pending.iter().filter_map(|path| interpreter(path)).flatten().collect();
    pending.extend(interpreters.iter().filter_map(runnable));

    let (mut seen, mut needed, mut rpath) = (HashSet::new(), BTreeSet::new(), BTreeSet::new());
    while let Some(path) = pending.pop() {
        let needs = Needs::of(&path).unwrap_or_default();
        rpath.extend(needs.rpath);
        for name in needs.libraries.into_iter().filter(|name| seen.insert(name.clone())) {
            let path = path.components().collect::<PathBuf>();
            let path = path.display();
            if name == "libmpi.so.20" {
                refuse!("{path} was built for Open MPI 2 ({name}); rebuild it with Campion's mpicc");
            } else if let Some(abi) = abi_of(&name) {
                if abi[0] == OPEN_MPI && !ours.join(&name).exists() {
                    refuse!(
                        "{path} was built for Open MPI, and this Campion was installed without {name}; install it \
                         with the default ABIS, and with gfortran and g++ at hand"
                    );
                }
                needed.insert(abi);
            } else if !STAND_INS.contains(&name.as_str()) {
                let mut places = rpath.iter().chain(&needs.runpath).map(|folder| folder.join(&name));
                pending.extend(places.find(|place| place.is_file()));
            }
        }
    }
    let stand_ins = STAND_INS.into_iter().filter(|&name| seen.contains(name) && seen.contains(OPEN_MPI));
    let stand_ins = stand_ins.map(|name| ours.join("campion/stand-ins").join(name));
    let is_shadowed = |name: &&str| rpath.iter().any(|folder| folder != ours && folder.join(name).exists());
    if needed.is_empty() {
        needed.extend([OURS[0], OURS[2]].into_iter().find(|abi| is_shadowed(&abi[0])));
    }
    // A module may load another of the ABI's libraries later, and theirs work only on their own C library.
    let libraries = needed.into_iter().flatten().copied().filter(is_shadowed).map(|name| ours.join(name));
    Ok(libraries.chain(stand_ins).filter(|path| path.exists()).collect())
}
