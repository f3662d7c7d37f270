//! A file that the user has named. It keeps what it holds until there is something to put there.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub struct Target {
    flag: &'static str,
    path: PathBuf,
    file: File,
}

/// As after `mpiexec --trace ./program argument`.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let is_read = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    is_read && (start == *b"\x7fELF" || start.starts_with(b"#!"))
}

impl Target {
    pub fn open(flag: &'static str, path: &Path) -> Result<Self, String> {
        if is_program(path) {
            return Err(format!("{flag}: {path:?} is a program; name the file to write after {flag}"));
        }
        match File::options().write(true).create(true).truncate(false).open(path) {
            Ok(file) => Ok(Self { flag, path: path.to_owned(), file }),
            Err(cause) => Err(format!("{flag}: cannot write {path:?}: {cause}; name another file")),
        }
    }

    /// `None` for a pipe or a device.
    fn identity(&self) -> Option<(u64, u64)> {
        self.file.metadata().ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()))
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        self.identity().is_some() && self.identity() == other.identity()
    }

    pub fn write<T>(self, fill: impl FnOnce(&mut dyn Write) -> io::Result<T>) -> Result<T, String> {
        let mut out = BufWriter::with_capacity(1 << 18, &self.file);
        let emptied = self.identity().map_or(Ok(()), |_| self.file.set_len(0));
        let written = emptied.and_then(|()| fill(&mut out)).and_then(|value| out.flush().map(|()| value));
        written.map_err(|cause| format!("{}: cannot write {:?}: {cause}", self.flag, self.path))
    }
}
