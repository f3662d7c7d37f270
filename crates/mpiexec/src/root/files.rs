//! Ranks' output that goes to files. Several ranks may share one, so only whole lines are written.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use bootstrap::control::Member;

use crate::protocol::Stream;

/// Files that stay open. A job may have more than a process can.
const MOST_OPEN: usize = 48;
/// A longer line is written in pieces.
const LONGEST: usize = 4 << 20;

struct Sink {
    path: PathBuf,
    unwritten: Vec<u8>,
    is_in_mid_line: bool,
}

#[derive(Default)]
pub struct Files {
    sinks: HashMap<(Member, Stream), Sink>,
    made: HashSet<PathBuf>,
    open: HashMap<PathBuf, File>,
    /// The first failure that has not been reported.
    pub error: Option<io::Error>,
}

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |cause| io::Error::other(format!("{}: {cause}", path.display()))
}

impl Files {
    /// Makes the file, and the folders above it, or empties it.
    pub fn create(&mut self, writer: (Member, Stream), path: PathBuf) -> io::Result<()> {
        if self.made.insert(path.clone()) {
            path.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| File::create(&path))
                .map_err(naming(&path))?;
        }
        self.sinks.insert(writer, Sink { path, unwritten: Vec::new(), is_in_mid_line: false });
        Ok(())
    }

    /// Says whether the writer has a file.
    pub fn add(&mut self, writer: (Member, Stream), label: impl FnOnce() -> String, bytes: &[u8]) -> bool {
        let Some(sink) = self.sinks.get_mut(&writer) else { return false };
        let (label, mut whole) = (label(), 0);
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if !std::mem::replace(&mut sink.is_in_mid_line, !line.ends_with(b"\n")) {
                sink.unwritten.extend_from_slice(label.as_bytes());
            }
            sink.unwritten.extend_from_slice(line);
            if !sink.is_in_mid_line || sink.unwritten.len() > LONGEST {
                whole = sink.unwritten.len();
            }
        }
        self.write(writer, whole);
        true
    }

    /// Writes an unfinished line too.
    pub fn release(&mut self, writer: (Member, Stream)) {
        self.write(writer, usize::MAX);
    }

    pub fn finish(&mut self) {
        self.sinks.keys().copied().collect::<Vec<_>>().into_iter().for_each(|writer| self.release(writer));
    }

    fn write(&mut self, writer: (Member, Stream), len: usize) {
        let Some(Sink { path, unwritten, .. }) = self.sinks.get_mut(&writer) else { return };
        let bytes: Vec<u8> = unwritten.drain(..len.min(unwritten.len())).collect();
        if bytes.is_empty() {
            return;
        }
        let file = self.open.remove(path).map_or_else(|| File::options().append(true).open(&path), Ok);
        if self.open.len() >= MOST_OPEN {
            self.open.clear();
        }
        match file.and_then(|mut file| file.write_all(&bytes).map(|()| file)) {
            Ok(file) => drop(self.open.insert(path.clone(), file)),
            Err(cause) => self.error = self.error.take().or(Some(naming(path)(cause))),
        }
    }
}
