//! Files that all ranks of a communicator read and write together.
//!
//! ```
//! use campion::file::{File, View};
//!
//! let world = campion::launch(2)?;
//! # let path = std::env::temp_dir().join(format!("campion-{}", world.allreduce(std::process::id(), campion::op::max)?));
//! let file = File::create(&world, &path)?;
//! // Each rank sees its own two columns of a table of 3 rows and 4 columns.
//! file.set_view(&View::subarray::<f64>(&[3, 4], &[3, 2], &[0, 2 * world.rank()])?)?;
//! file.write_all(0, &[world.rank() as f64; 6])?;
//! assert_eq!(file.size()?, 12 * 8);
//! file.close()?;
//! # if world.rank() == 0 { std::fs::remove_file(path).unwrap(); }
//! # Ok::<(), campion::Error>(())
//! ```
//!
//! Values are stored as they are sent: in the machine's byte order, and structs without their padding.

mod access;
mod view;

use std::fmt;
use std::io::SeekFrom;
use std::path::Path;

pub use access::At;
use io::Whence;
pub use view::View;

use crate::{Comm, Error, Result, process};

/// How to open a [`File`], in the manner of [`std::fs::OpenOptions`].
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct Options {
    mode: io::Mode,
    hints: io::Hints,
}

impl Options {
    /// Allows reading.
    pub fn read(mut self, read: bool) -> Self {
        self.mode.read = read;
        self
    }

    /// Allows writing.
    pub fn write(mut self, write: bool) -> Self {
        self.mode.write = write;
        self
    }

    /// Starts both pointers at the end of the file.
    pub fn append(mut self, append: bool) -> Self {
        self.mode.append = append;
        self
    }

    /// Makes the file if it does not exist.
    pub fn create(mut self, create: bool) -> Self {
        self.mode.create = create;
        self
    }

    /// Makes the file, and fails if it exists.
    pub fn create_new(mut self, create_new: bool) -> Self {
        self.mode.exclusive = create_new;
        self
    }

    /// Has [`File::close`] remove the file.
    pub fn delete_on_close(mut self, delete: bool) -> Self {
        self.mode.delete_on_close = delete;
        self
    }

    /// Gives one of MPI's hints, such as `cb_nodes`. An unknown one is ignored.
    pub fn hint(mut self, key: &str, value: &str) -> Self {
        self.hints.set(key, value);
        self
    }

    /// Opens the file. Collective.
    pub fn open(self, comm: &Comm, path: impl AsRef<Path>) -> Result<File> {
        let mode = io::Mode { create: self.mode.create || self.mode.exclusive, ..self.mode };
        Ok(File { raw: io::File::open(comm.live()?, path.as_ref(), mode, self.hints)? })
    }
}

/// An open file. Offsets count the items of its [`View`], which are bytes until one is set.
///
/// All ranks make the collective calls, in one order. Dropping a file closes it on this rank alone, and
/// cannot report an error; [`close`](Self::close) does.
pub struct File {
    raw: io::File,
}

impl File {
    /// Options with nothing allowed yet.
    pub fn options() -> Options {
        Options::default()
    }

    /// Opens a file for reading. Collective.
    pub fn open(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        Self::options().read(true).open(comm, path)
    }

    /// Opens an empty file for reading and writing; what it held is lost. Collective.
    pub fn create(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        let file = Self::options().read(true).write(true).create(true).open(comm, path)?;
        file.set_size(0).map(|()| file)
    }

    fn live(&self) -> Result<&io::File> {
        process::check_open().map(|()| &self.raw)
    }

    /// Closes the file once all ranks are done with it. Collective.
    pub fn close(self) -> Result<()> {
        Ok(self.live()?.close()?)
    }

    /// Sends all ranks' writes to the storage device. Collective.
    pub fn sync(&self) -> Result<()> {
        Ok(self.live()?.sync()?)
    }

    /// The whole file's size in bytes.
    pub fn size(&self) -> Result<u64> {
        Ok(self.raw.size()?)
    }

    /// Cuts or extends the file to `size` bytes. Collective.
    pub fn set_size(&self, size: u64) -> Result<()> {
        Ok(self.live()?.set_size(size)?)
    }

    /// Reserves room for the first `size` bytes. Collective.
    pub fn preallocate(&self, size: u64) -> Result<()> {
        Ok(self.live()?.preallocate(size)?)
    }

    /// Sets what this rank sees of the file, and puts both pointers at its start. Collective.
    pub fn set_view(&self, view: &View) -> Result<()> {
        Ok(self.live()?.set_view(view.for_file(self.raw.mode()), self.raw.hints())?)
    }

    /// Makes each access happen all at once, as far as the other ranks can tell. Collective.
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        Ok(self.live()?.set_atomic(atomic)?)
    }

    /// Where [`At::Own`] is.
    pub fn position(&self) -> Result<u64> {
        Ok(self.raw.position()?)
    }

    /// Where [`At::Shared`] is.
    pub fn shared_position(&self) -> Result<u64> {
        Ok(self.raw.shared_position()?)
    }

    /// Moves this rank's pointer.
    pub fn seek(&self, to: SeekFrom) -> Result<()> {
        let (offset, whence) = parts(to)?;
        Ok(self.raw.seek(offset, whence)?)
    }

    /// Moves the shared pointer. Collective.
    pub fn seek_shared(&self, to: SeekFrom) -> Result<()> {
        let (offset, whence) = parts(to)?;
        Ok(self.live()?.seek_shared(offset, whence)?)
    }
}

fn parts(to: SeekFrom) -> Result<(i64, Whence)> {
    Ok(match to {
        SeekFrom::Start(offset) => (signed(offset)?, Whence::Start),
        SeekFrom::Current(offset) => (offset, Whence::Current),
        SeekFrom::End(offset) => (offset, Whence::End),
    })
}

fn signed(offset: u64) -> Result<i64> {
    offset
        .try_into()
        .map_err(|_| Error::invalid(format!("offset {offset} lies beyond the largest possible file")))
}

impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("File").field(&self.raw.path()).finish()
    }
}
