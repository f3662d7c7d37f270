//! The ranks' journals, in a nameless temporary file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use journal::{Contents, Record};

pub struct Spool {
    file: File,
    end: u64,
    /// For each rank, the offset and length of each piece.
    pieces: BTreeMap<usize, Vec<(u64, usize)>>,
    /// Why it takes no more.
    pub failure: Option<String>,
}

fn refusal(cause: io::Error) -> String {
    let folder = std::env::temp_dir();
    format!("cannot keep the ranks' records in {folder:?}: {cause}; set TMPDIR to a folder that has room")
}

impl Spool {
    pub fn new() -> Result<Self, String> {
        Ok(Self {
            file: tempfile::tempfile().map_err(refusal)?,
            end: 0,
            pieces: BTreeMap::new(),
            failure: None,
        })
    }

    pub fn add(&mut self, rank: usize, piece: &[u8]) {
        if self.failure.is_none() {
            self.failure = self.file.write_all_at(piece, self.end).map_err(refusal).err();
        }
        if self.failure.is_none() {
            self.pieces.entry(rank).or_default().push((self.end, piece.len()));
            self.end += piece.len() as u64;
        }
    }

    fn read(&self, &(offset, len): &(u64, usize)) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    /// The ranks that have left a journal, in order.
    pub fn journals(&self) -> impl Iterator<Item = (usize, Contents)> {
        let contents = |pieces: &[_]| Contents::read(&self.read(pieces.first()?).ok()?);
        self.pieces.iter().filter_map(move |(&rank, pieces)| Some((rank, contents(pieces)?)))
    }

    pub fn record_count(&self, rank: usize) -> usize {
        self.pieces[&rank][1..].iter().map(|(_, len)| len / size_of::<Record>()).sum()
    }

    pub fn each_record(
        &self,
        rank: usize,
        mut visit: impl FnMut(Record) -> io::Result<()>,
    ) -> io::Result<()> {
        self.pieces[&rank][1..].iter().try_for_each(|piece| {
            let bytes = self.read(piece)?;
            bytes.chunks_exact(size_of::<Record>()).map(bytemuck::pod_read_unaligned).try_for_each(&mut visit)
        })
    }
}
