//! The folder of results, and its log of the commands that have ended.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::list::Command;
use crate::{Error, Result, refuse};

const HEADING: &str = "number (format 1)\tresult\tseconds\thost\tout bytes\terr bytes\tcommand\n";
pub const DONE: &str = "done";
pub const STREAMS: [&str; 2] = ["out", "err"];

pub struct Entry<'a> {
    pub number: u64,
    pub result: &'a str,
    pub seconds: f64,
    pub host: &'a str,
    pub sizes: [u64; 2],
    pub text: &'a str,
}

impl<'a> Entry<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let fields = <[_; 7]>::try_from(Vec::from_iter(line.splitn(7, '\t')));
        let [number, result, seconds, host, out, err, text] = fields.ok()?;
        let (number, sizes) = (number.parse::<u32>().ok()?.into(), [out.parse().ok()?, err.parse().ok()?]);
        Some(Self { number, result, seconds: seconds.parse().ok()?, host, sizes, text })
    }

    /// After a power cut the log may be ahead of the files, and the user may have removed them.
    fn has_its_files(&self, folder: &Path) -> bool {
        let size = |stream| fs::metadata(output(folder, self.number, stream)).ok().map(|it| it.len());
        size(0) == Some(self.sizes[0]) && size(1).unwrap_or(0) == self.sizes[1]
    }
}

pub fn output(folder: &Path, number: u64, stream: usize) -> PathBuf {
    folder.join(format!("{number}.{}", STREAMS[stream]))
}

pub fn trouble(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error(format!("cannot write {}: {cause}; make room, or name another --results", path.display()))
    }
}

pub struct Log {
    file: File,
    path: PathBuf,
}

impl Log {
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join("log.tsv");
        let file =
            File::options().read(true).append(true).create(true).open(&path).map_err(trouble(&path))?;
        Ok(Self { file, path })
    }

    /// Keeps other runs out of the folder, and gives the commands that are not done, with their numbers.
    pub fn prepare(folder: &Path, commands: Vec<Command>, resumes: bool) -> Result<(File, Vec<Command>)> {
        let shown = folder.display();
        fs::create_dir_all(folder).map_err(trouble(folder))?;
        let has_files = fs::read_dir(folder).map_err(trouble(folder))?.next().is_some();
        if has_files && !folder.join("log.tsv").exists() {
            refuse!("{shown} has other files; name an empty or new folder with --results");
        }
        let lock_path = folder.join(".lock");
        let (mut log, lock) = (Self::open(folder)?, File::create(&lock_path).map_err(trouble(&lock_path))?);
        // Some cluster file systems have no locks.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            refuse!("another run is writing to {shown}; wait for it, or name another folder with --results");
        }
        let text = log.whole_lines().map_err(trouble(&log.path))?;
        let Some(lines) = text.strip_prefix(HEADING) else {
            refuse!("{} is no log that this release can read; name another --results", log.path.display());
        };
        if !lines.is_empty() && !resumes {
            refuse!("{shown} has results; add --resume to run what is not done, or name another --results");
        }
        let last_entries =
            HashMap::<_, _>::from_iter(lines.lines().filter_map(Entry::parse).map(|it| (it.number, it)));
        let (done, void): (Vec<&Entry>, Vec<&Entry>) =
            last_entries.values().filter(|it| it.result == DONE).partition(|it| it.has_its_files(folder));
        // Otherwise a rerun that is cut short could leave files of just those sizes, and pass for done.
        for entry in void {
            log.add(Entry { result: "has lost its files", ..*entry })?;
        }
        Ok((lock, pending(commands, done.into_iter())))
    }

    /// Cuts off a line that a kill has torn.
    fn whole_lines(&mut self) -> io::Result<String> {
        let mut bytes = Vec::new();
        self.file.read_to_end(&mut bytes)?;
        if HEADING.as_bytes().starts_with(&bytes) {
            return self.file.write_all(&HEADING.as_bytes()[bytes.len()..]).map(|()| HEADING.to_owned());
        } else if bytes.starts_with(HEADING.as_bytes()) {
            bytes.truncate(bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
            self.file.set_len(bytes.len() as u64)?;
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn add(
        &mut self,
        Entry { number, result, seconds, host, sizes: [out, err], text }: Entry,
    ) -> Result<()> {
        let line = format!("{number}\t{result}\t{seconds:.3}\t{host}\t{out}\t{err}\t{text}\n");
        self.file.write_all(line.as_bytes()).map_err(trouble(&self.path))
    }
}

/// Commands are known by their text, since the file may have been edited. None takes a done command's number.
fn pending<'a>(mut commands: Vec<Command>, done: impl Iterator<Item = &'a Entry<'a>>) -> Vec<Command> {
    let mut done = HashMap::<_, _>::from_iter(done.map(|it| (it.number, it.text)));
    let taken = HashSet::<_>::from_iter(done.keys().copied());
    let mut spare = taken.iter().chain(commands.last().map(|it| &it.line)).max().map_or(1, |last| last + 1)..;
    // Of equal commands, those that have stayed on their lines are the ones that were done.
    commands.retain(|it| done.get(&it.line) != Some(&&*it.text) || done.remove(&it.line).is_none());
    let mut moved = HashMap::<&str, usize>::new();
    done.into_values().for_each(|text| *moved.entry(text).or_default() += 1);
    commands.retain(|it| moved.get_mut(&*it.text).filter(|left| **left > 0).map(|left| *left -= 1).is_none());
    for (command, number) in commands.iter_mut().filter(|it| taken.contains(&it.line)).zip(&mut spare) {
        command.number = number;
    }
    commands
}
