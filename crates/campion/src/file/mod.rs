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

use crate::{Comm, Result, process};
use view::signed;

/// How to open a [`File`], in the manner of [`std::fs::OpenOptions`].
///
#[doc = with_path!()]
/// let file = File::options().write(true).create(true).open(&world, path)?;
/// file.write(0, b"text")?;
/// # Ok::<(), campion::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default)]
#[must_use]
pub struct Options {
    mode: io::Mode,
    hints: io::Hints,
}

impl Options {
    /// Allows reading.
    ///
    #[doc = with_path!()]
    /// let file = File::options().read(true).write(true).create(true).open(&world, path)?;
    /// assert_eq!(file.read(0, &mut [0u8; 4])?, 0);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn read(mut self, read: bool) -> Self {
        self.mode.read = read;
        self
    }

    /// Allows writing.
    ///
    #[doc = with_path!()]
    /// # File::create(&world, path)?.close()?;
    /// let file = File::options().read(true).write(false).open(&world, path)?;
    /// assert!(file.write(0, b"text").is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn write(mut self, write: bool) -> Self {
        self.mode.write = write;
        self
    }

    /// Starts both pointers at the end of the file.
    ///
    #[doc = with_path!()]
    /// std::fs::write(path, "old").unwrap();
    /// let file = File::options().write(true).append(true).open(&world, path)?;
    /// assert_eq!(file.position()?, 3);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn append(mut self, append: bool) -> Self {
        self.mode.append = append;
        self
    }

    /// Makes the file if it does not exist.
    ///
    #[doc = with_path!()]
    /// File::options().write(true).create(true).open(&world, path)?.close()?;
    /// assert!(path.exists());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn create(mut self, create: bool) -> Self {
        self.mode.create = create;
        self
    }

    /// Makes the file, and fails if it exists.
    ///
    #[doc = with_path!()]
    /// let options = File::options().write(true).create_new(true);
    /// options.open(&world, path)?.close()?;
    /// assert!(options.open(&world, path).is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn create_new(mut self, create_new: bool) -> Self {
        self.mode.exclusive = create_new;
        self
    }

    /// Has [`File::close`] remove the file.
    ///
    #[doc = with_path!()]
    /// File::options().write(true).create(true).delete_on_close(true).open(&world, path)?.close()?;
    /// assert!(!path.exists());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn delete_on_close(mut self, delete: bool) -> Self {
        self.mode.delete_on_close = delete;
        self
    }

    /// Gives one of MPI's hints, such as `cb_nodes`. An unknown one is ignored.
    ///
    #[doc = with_path!()]
    /// let file = File::options().write(true).create(true).hint("cb_nodes", "1").open(&world, path)?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn hint(mut self, key: &str, value: &str) -> Self {
        self.hints.set(key, value);
        self
    }

    /// Opens the file. Collective.
    ///
    #[doc = with_path!()]
    /// let error = File::options().read(true).open(&world, path).unwrap_err();
    /// assert!(matches!(error, campion::Error::Io { kind: std::io::ErrorKind::NotFound, .. }));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn open(self, comm: &Comm, path: impl AsRef<Path>) -> Result<File> {
        let mode = io::Mode { create: self.mode.create || self.mode.exclusive, ..self.mode };
        Ok(File { raw: io::File::open(comm.live()?, path.as_ref(), mode, self.hints)? })
    }
}

/// An open file. Offsets count the items of its [`View`], which are bytes until one is set.
///
/// All ranks make the collective calls, in one order. Dropping a file closes it on this rank alone, and
/// cannot report an error; [`close`](Self::close) does.
///
#[doc = with_path!()]
/// let file = File::create(&world, path)?;
/// file.write_all(8 * world.rank() as u64, &[0.5f64])?;
/// file.close()?;
/// # Ok::<(), campion::Error>(())
/// ```
pub struct File {
    raw: io::File,
}

impl File {
    /// Options with nothing allowed yet.
    ///
    #[doc = with_path!()]
    /// assert!(File::options().create(true).open(&world, path).is_err());
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn options() -> Options {
        Options::default()
    }

    /// Opens a file for reading. Collective.
    ///
    #[doc = with_path!()]
    /// std::fs::write(path, "text").unwrap();
    /// assert_eq!(File::open(&world, path)?.size()?, 4);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn open(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        Self::options().read(true).open(comm, path)
    }

    /// Opens an empty file for reading and writing; what it held is lost. Collective.
    ///
    #[doc = with_path!()]
    /// std::fs::write(path, "text").unwrap();
    /// assert_eq!(File::create(&world, path)?.size()?, 0);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn create(comm: &Comm, path: impl AsRef<Path>) -> Result<Self> {
        let file = Self::options().read(true).write(true).create(true).open(comm, path)?;
        file.set_size(0).map(|()| file)
    }

    fn live(&self) -> Result<&io::File> {
        process::check_open().map(|()| &self.raw)
    }

    /// Closes the file once all ranks are done with it. Collective.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"text")?;
    /// file.close()?;
    /// assert_eq!(std::fs::read(path).unwrap(), b"text");
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn close(self) -> Result<()> {
        Ok(self.live()?.close()?)
    }

    /// Sends all ranks' writes to the storage device. Collective.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"checkpoint")?;
    /// file.sync()?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn sync(&self) -> Result<()> {
        Ok(self.live()?.sync()?)
    }

    /// The whole file's size in bytes.
    ///
    #[doc = with_file!()]
    /// file.write(10, &[1u16, 2])?;
    /// assert_eq!(file.size()?, 14);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn size(&self) -> Result<u64> {
        Ok(self.raw.size()?)
    }

    /// Cuts or extends the file to `size` bytes. Collective.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"text")?;
    /// file.set_size(2)?;
    /// assert_eq!(file.size()?, 2);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn set_size(&self, size: u64) -> Result<()> {
        Ok(self.live()?.set_size(size)?)
    }

    /// Reserves room for the first `size` bytes. Collective.
    ///
    #[doc = with_file!()]
    /// file.preallocate(100)?;
    /// assert_eq!(file.size()?, 100);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn preallocate(&self, size: u64) -> Result<()> {
        Ok(self.live()?.preallocate(size)?)
    }

    /// Sets what this rank sees of the file, and puts both pointers at its start. Collective.
    ///
    #[doc = with_file!()]
    /// file.set_view(&View::of::<f64>())?;
    /// file.write(2, &[0.5])?;
    /// assert_eq!(file.size()?, 3 * 8);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn set_view(&self, view: &View) -> Result<()> {
        Ok(self.live()?.set_view(view.for_file(self.raw.mode()), self.raw.hints())?)
    }

    /// Makes each access happen all at once, as far as the other ranks can tell. Collective.
    ///
    #[doc = with_file!()]
    /// file.set_atomic(true)?;
    /// file.write(0, b"no rank reads half of this")?;
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn set_atomic(&self, atomic: bool) -> Result<()> {
        Ok(self.live()?.set_atomic(atomic)?)
    }

    /// Where [`At::Own`] is.
    ///
    #[doc = with_file!()]
    /// file.write(At::Own, b"text")?;
    /// assert_eq!(file.position()?, 4);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn position(&self) -> Result<u64> {
        Ok(self.raw.position()?)
    }

    /// Where [`At::Shared`] is.
    ///
    #[doc = with_file!()]
    /// file.write(At::Shared, b"text")?;
    /// assert_eq!((file.shared_position()?, file.position()?), (4, 0));
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn shared_position(&self) -> Result<u64> {
        Ok(self.raw.shared_position()?)
    }

    /// Moves this rank's pointer.
    ///
    #[doc = with_file!()]
    /// file.write(0, b"text")?;
    /// file.seek(SeekFrom::End(-1))?;
    /// assert_eq!(file.position()?, 3);
    /// # Ok::<(), campion::Error>(())
    /// ```
    pub fn seek(&self, to: SeekFrom) -> Result<()> {
        let (offset, whence) = parts(to)?;
        Ok(self.raw.seek(offset, whence)?)
    }

    /// Moves the shared pointer. Collective.
    ///
    #[doc = with_file!()]
    /// file.seek_shared(SeekFrom::Start(8))?;
    /// assert_eq!(file.shared_position()?, 8);
    /// # Ok::<(), campion::Error>(())
    /// ```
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

impl fmt::Debug for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("File").field(&self.raw.path()).finish()
    }
}
