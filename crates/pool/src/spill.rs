//! One file with no name for all that an agent spills, so that even a kill leaves nothing behind.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, FallocateFlags, access, fallocate};

pub struct Spill {
    folder: PathBuf,
    /// It is made for the first write.
    file: Option<File>,
    limit: u64,
    used: u64,
    /// The start and end of each free extent. The last has no end.
    gaps: BTreeMap<u64, u64>,
    pub written: u64,
    /// Why the last write or read failed, until a write succeeds.
    pub trouble: Option<io::Error>,
}

impl Spill {
    pub fn open(folder: &Path, limit: u64) -> io::Result<Self> {
        let folder = std::path::absolute(folder)?;
        access(folder.join("."), Access::WRITE_OK | Access::EXEC_OK)?;
        Ok(Self {
            folder,
            file: None,
            limit,
            used: 0,
            gaps: [(0, u64::MAX)].into(),
            written: 0,
            trouble: None,
        })
    }

    pub fn is_unlimited(&self) -> bool {
        self.limit == u64::MAX
    }

    pub fn has_room(&self, len: u64) -> bool {
        len <= self.limit - self.used
    }

    pub fn write(&mut self, bytes: &[u8]) -> Option<Range<u64>> {
        let len = Some(bytes.len() as u64).filter(|&len| self.has_room(len))?;
        if self.file.is_none() {
            self.file = tempfile::tempfile_in(&self.folder).map_err(|cause| self.trouble = Some(cause)).ok();
        }
        let file = self.file.as_ref()?;
        let (&start, &end) = self.gaps.iter().find(|&(start, end)| end - start >= len)?;
        self.gaps.remove(&start);
        self.gaps.extend((start + len < end).then_some((start + len, end)));
        self.used += len;
        self.trouble = os::valgrind::sending(&[], || file.write_all_at(bytes, start)).err();
        if self.trouble.is_some() {
            self.free(start..start + len);
            return None;
        }
        self.written += len;
        Some(start..start + len)
    }

    pub fn read(&mut self, extent: &Range<u64>) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (extent.end - extent.start) as usize];
        self.file
            .as_ref()?
            .read_exact_at(&mut bytes, extent.start)
            .map_err(|cause| self.trouble = Some(cause))
            .ok()?;
        Some(bytes)
    }

    pub fn free(&mut self, extent: Range<u64>) {
        self.used -= extent.end - extent.start;
        let before = self.gaps.range(..extent.start).next_back().filter(|&(_, &end)| end == extent.start);
        let start = before.map_or(extent.start, |(&start, _)| start);
        let end = self.gaps.remove(&extent.end).unwrap_or(extent.end);
        self.gaps.insert(start, end);
        let Some(file) = &self.file else { return };
        // The space goes back to other agents of the folder. Where it cannot, this one reuses it.
        let _ = if end == u64::MAX {
            file.set_len(start)
        } else {
            let hole = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(file, hole, start, end - start).map_err(io::Error::from)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extents_keep_their_bytes_and_the_file_shrinks_to_nothing() {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
        let mut spill = Spill::open(folder.path(), 100_000).unwrap();
        let mut live: Vec<(Range<u64>, Vec<u8>)> = Vec::new();
        for _ in 0..1000 {
            let bytes = vec![random.u8(1..); random.usize(1..20_000)];
            let fits = live.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() + bytes.len() <= 100_000;
            let extent = spill.write(&bytes);
            assert_eq!(extent.is_some(), fits);
            live.extend(extent.map(|extent| (extent, bytes)));
            if !fits || random.bool() {
                let (extent, bytes) = live.swap_remove(random.usize(..live.len()));
                assert_eq!(spill.read(&extent), Some(bytes));
                spill.free(extent);
            }
        }
        live.into_iter().for_each(|(extent, _)| spill.free(extent));
        assert_eq!(spill.file.unwrap().metadata().unwrap().len(), 0);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
