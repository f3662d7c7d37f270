//! The bytes of one file. They must never change within a version.

use std::io::{self, Read, Write};

use crate::task::{FileId, Name, NewTask, Task};

const MAGIC: &[u8; 8] = b"CAMPPOOL";
pub const VERSION: u32 = 1;
pub const HEADER_LEN: u64 = 16;
pub const HEAD_LEN: u64 = 56;
/// Shorter records are put together for one write.
const GATHERED: usize = 4096;

pub const ROOT: u16 = 1;
pub const CHILD: u16 = 2;
pub const DONE: u16 = 3;
pub const END: u16 = 4;

/// A fuzzer could not guess checksums.
pub fn checks_out(stored: u32, computed: u32) -> bool {
    cfg!(fuzzing) || stored == computed
}

/// What precedes a record's list of numbers and its bytes.
#[derive(Default)]
pub struct Head {
    pub checksum: u32,
    pub kind: u16,
    pub attempt: u16,
    pub priority: i32,
    pub id: u64,
    pub name: Name,
    pub count: u64,
    pub len: u64,
}

/// Takes the next field off the front.
fn field<const N: usize>(bytes: &mut &[u8]) -> [u8; N] {
    let (field, rest) = bytes.split_first_chunk().expect("the fields fill their array exactly");
    *bytes = rest;
    *field
}

/// Reads bytes that end with the checksum of the others.
fn read_checked<const N: usize>(file: &mut impl Read) -> io::Result<Option<[u8; N]>> {
    let mut bytes = [0; N];
    file.read_exact(&mut bytes)?;
    let (fields, mut checksum) = bytes.split_at(N - 4);
    Ok(checks_out(u32::from_le_bytes(field(&mut checksum)), crc32fast::hash(fields)).then_some(bytes))
}

fn with_checksum(fields: &[&[u8]]) -> Vec<u8> {
    let mut bytes = fields.concat();
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

pub fn header(version: u32) -> Vec<u8> {
    with_checksum(&[MAGIC, &version.to_le_bytes()])
}

/// Gives the version, or nothing if the header is damaged.
pub fn read_header(file: &mut impl Read) -> io::Result<Option<u32>> {
    let header = read_checked::<{ HEADER_LEN as usize }>(file)?;
    Ok(header.and_then(|it| Some(u32::from_le_bytes(field(&mut it.strip_prefix(MAGIC)?)))))
}

impl Head {
    fn encode(&self) -> Vec<u8> {
        with_checksum(&[
            &self.kind.to_le_bytes(),
            &self.attempt.to_le_bytes(),
            &self.priority.to_le_bytes(),
            &self.id.to_le_bytes(),
            &self.name.file.run.to_le_bytes(),
            &self.name.file.slot.to_le_bytes(),
            &self.name.offset.to_le_bytes(),
            &self.count.to_le_bytes(),
            &self.len.to_le_bytes(),
            &self.checksum.to_le_bytes(),
        ])
    }

    /// Gives nothing if it is damaged.
    pub fn read(file: &mut impl Read) -> io::Result<Option<Self>> {
        let Some(bytes) = read_checked::<{ HEAD_LEN as usize }>(file)? else { return Ok(None) };
        let bytes = &mut &bytes[..];
        Ok(Some(Self {
            kind: u16::from_le_bytes(field(bytes)),
            attempt: u16::from_le_bytes(field(bytes)),
            priority: i32::from_le_bytes(field(bytes)),
            id: u64::from_le_bytes(field(bytes)),
            name: Name {
                file: FileId {
                    run: u32::from_le_bytes(field(bytes)),
                    slot: u32::from_le_bytes(field(bytes)),
                },
                offset: u64::from_le_bytes(field(bytes)),
            },
            count: u64::from_le_bytes(field(bytes)),
            len: u64::from_le_bytes(field(bytes)),
            checksum: u32::from_le_bytes(field(bytes)),
        }))
    }
}

/// A file that is being written. After an error, nothing more may be.
pub struct Log<W> {
    pub out: W,
    file: FileId,
    len: u64,
}

impl<W: Write> Log<W> {
    pub fn begin(mut out: W, file: FileId) -> io::Result<Self> {
        out.write_all(&header(VERSION)).map(|()| Self { out, file, len: HEADER_LEN })
    }

    /// Gives the task's name.
    pub fn add(&mut self, task: &NewTask, is_child: bool) -> io::Result<Name> {
        let name = if is_child { Name { file: self.file, offset: self.len } } else { Name::ROOT };
        let kind = if is_child { CHILD } else { ROOT };
        let head = Head { kind, id: task.id, priority: task.priority, ..Head::default() };
        self.append(head, &task.after, &task.payload).map(|()| name)
    }

    pub fn finish<B>(&mut self, task: &Task<B>, children: &[Name], result: &[u8]) -> io::Result<()> {
        let (id, name, attempt) = (task.id, task.name, task.attempt.into());
        let offsets: Vec<_> = children.iter().map(|child| child.offset).collect();
        self.append(Head { kind: DONE, id, name, attempt, ..Head::default() }, &offsets, result)
    }

    pub fn end(&mut self) -> io::Result<()> {
        self.append(Head { kind: END, ..Head::default() }, &[], &[])
    }

    fn append(&mut self, head: Head, list: &[u64], bytes: &[u8]) -> io::Result<()> {
        let numbers: Vec<_> = list.iter().flat_map(|number| number.to_le_bytes()).collect();
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(&numbers);
        hasher.update(bytes);
        let head =
            Head { checksum: hasher.finalize(), count: list.len() as u64, len: bytes.len() as u64, ..head };
        let (first, rest) = bytes.split_at(if bytes.len() < GATHERED { bytes.len() } else { 0 });
        let front = [&head.encode(), &numbers, first].concat();
        self.len += (front.len() + rest.len()) as u64;
        os::valgrind::sending(&[], || self.out.write_all(&front).and_then(|()| self.out.write_all(rest)))
    }
}
