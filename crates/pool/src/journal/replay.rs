//! From the files of earlier runs to the state that they have left.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use super::format::{self, CHILD, DONE, END, HEAD_LEN, HEADER_LEN, Head, ROOT, VERSION};
use crate::ids::Ids;
use crate::task::{Body, Extent, FileId, INLINE_LIMIT, Name};

pub struct Pending {
    pub id: u64,
    pub priority: i32,
    pub after: Vec<u64>,
    pub payload: Body,
    pub name: Name,
}

#[derive(Default)]
pub struct Replay {
    /// The ids of the tasks that were pushed outside any other.
    pub roots: Ids,
    /// Ids and results, parents first.
    pub done: Vec<(u64, Body)>,
    pub pending: Vec<Pending>,
}

/// Why a file was read only up to some byte.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    Damaged,
    Short,
}

struct Finish {
    /// The run and the attempt. If a death has made a task finish twice, the last is the one that counted.
    order: (u32, u16),
    children: Vec<(Name, u64)>,
    result: Body,
}

/// What the files hold, by each task's name and id.
#[derive(Default)]
pub struct Records {
    tasks: BTreeMap<(Name, u64), Pending>,
    finishes: BTreeMap<(Name, u64), Finish>,
    /// The ids of roots, in the order of their records.
    roots: Vec<u64>,
    pub flaws: Vec<(Flaw, FileId, u64)>,
}

impl Records {
    /// Reads a file of `len` bytes up to its first flaw.
    pub fn scan(&mut self, file: FileId, mut input: impl BufRead, len: u64) -> io::Result<()> {
        let mut offset = 0;
        let flaw = match self.read_records(file, &mut input, len, &mut offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Some(Flaw::Short),
            outcome => outcome?,
        };
        self.flaws.extend(flaw.map(|flaw| (flaw, file, offset)));
        Ok(())
    }

    fn read_records(
        &mut self,
        file: FileId,
        input: &mut impl BufRead,
        len: u64,
        offset: &mut u64,
    ) -> io::Result<Option<Flaw>> {
        match format::read_header(input)? {
            Some(VERSION) => *offset = HEADER_LEN,
            Some(version) => {
                return Err(io::Error::other(format!(
                    "it has version {version}, and this release reads version {VERSION}; use the release \
                     that wrote it"
                )));
            }
            None => return Ok(Some(Flaw::Damaged)),
        }
        let mut ids_of_children = BTreeMap::new();
        loop {
            let Some(head) = Head::read(input)? else { return Ok(Some(Flaw::Damaged)) };
            let start = (*offset + HEAD_LEN).saturating_add(head.count.saturating_mul(8));
            if start.saturating_add(head.len) > len {
                return Ok(Some(Flaw::Short));
            }
            let extent = Extent { file, offset: start, len: head.len };
            let Some((list, body)) = read_rest(input, &head, extent)? else { return Ok(Some(Flaw::Damaged)) };
            let Head { id, priority, .. } = head;
            match head.kind {
                ROOT | CHILD => {
                    let name = if head.kind == ROOT { Name::ROOT } else { Name { file, offset: *offset } };
                    self.tasks.insert((name, id), Pending { id, priority, after: list, payload: body, name });
                    ids_of_children.extend((head.kind == CHILD).then_some((*offset, id)));
                }
                DONE => {
                    let child = |offset| Some((Name { file, offset }, ids_of_children.remove(&offset)?));
                    let Some(children) = list.into_iter().map(child).collect() else {
                        return Ok(Some(Flaw::Damaged));
                    };
                    let finish = Finish { order: (file.run, head.attempt), children, result: body };
                    if self.finishes.get(&(head.name, id)).is_none_or(|known| known.order < finish.order) {
                        self.finishes.insert((head.name, id), finish);
                    }
                }
                END => return Ok(None),
                _ => return Ok(Some(Flaw::Damaged)),
            }
            // A root that is done needs no record of its own.
            self.roots.extend((head.kind != CHILD && head.name == Name::ROOT).then_some(id));
            *offset = start + head.len;
        }
    }

    /// Follows the finished tasks from the roots. What cannot be reached so belongs to a lost tail, or to an
    /// attempt that did not count.
    pub fn replay(mut self) -> Replay {
        let mut replay = Replay::default();
        let roots = self.roots.iter().filter(|&&id| replay.roots.insert(id));
        let mut reached: Vec<_> = roots.map(|&id| (Name::ROOT, id)).collect();
        reached.reverse();
        while let Some(task) = reached.pop() {
            let pending = self.tasks.remove(&task);
            if let Some(Finish { children, result, .. }) = self.finishes.remove(&task) {
                replay.done.push((task.1, result));
                reached.extend(children.into_iter().rev());
            } else {
                replay.pending.extend(pending);
            }
        }
        replay
    }
}

/// Gives a record's list and bytes, or nothing if they are damaged. Long bytes are left where they are.
fn read_rest(input: &mut impl BufRead, head: &Head, extent: Extent) -> io::Result<Option<(Vec<u64>, Body)>> {
    let mut hasher = crc32fast::Hasher::new();
    let mut read = |len: u64| {
        let mut bytes = vec![0; len as usize];
        input.read_exact(&mut bytes).map(|()| hasher.update(&bytes)).map(|()| bytes)
    };
    let list = read(8 * head.count)?.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    let is_short = head.len <= INLINE_LIMIT as u64;
    let body = if is_short { Body::Inline(read(head.len)?.into()) } else { Body::Filed(extent) };
    let mut left = if is_short { 0 } else { head.len };
    while left > 0 {
        let piece = input.fill_buf()?;
        let len = left.min(piece.len() as u64) as usize;
        if len == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        hasher.update(&piece[..len]);
        input.consume(len);
        left -= len as u64;
    }
    Ok(format::checks_out(head.checksum, hasher.finalize()).then_some((list, body)))
}
