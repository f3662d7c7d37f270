//! Files: opening, closing and the calls that move no data.

pub mod access;
pub mod datarep;
pub mod view;

use crate::comm::Communicator;
use crate::datatypes::definition::Original;
use crate::group::Group;
use crate::handlers::{Blame, Errhandler, HandlerSlot};
use crate::handles::Held;
use crate::info::Info;
use crate::prelude::*;
use crate::session::Session;
use datarep::Datarep;
use engine::Outcome;
use io::{Hints, Mode, Whence};
use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

/// What an `MPI_File` stands for.
pub struct File {
    pub(crate) file: io::File,
    /// As the program gave it.
    name: String,
    amode: c_int,
    session: Arc<Session>,
    handler: HandlerSlot,
    /// Those that the `io` crate has no use for.
    hints: Info,
    types: Mutex<Types>,
    split: Mutex<Option<Split>>,
}

impl Object for File {
    const KIND: Kind = Kind::File;

    fn table() -> &'static Table<Self> {
        static TABLE: Table<File> = Table::new();
        &TABLE
    }
}

/// The handler of `MPI_FILE_NULL`, which new files inherit.
static DEFAULT_HANDLER: LazyLock<HandlerSlot> =
    LazyLock::new(|| HandlerSlot::predefined(ABI.MPI_ERRORS_RETURN));

fn slot(file: &Option<Ref<File>>) -> &HandlerSlot {
    file.as_ref().map_or(&DEFAULT_HANDLER, |file| &file.handler)
}

/// A handle that is no open file has the default handler.
pub(crate) fn handler_of(file: Handle) -> Held<Errhandler> {
    slot(&Ref::existing(file)).current()
}

/// The file that a request's error is about.
pub(crate) fn handle_of(id: engine::CommId) -> Option<Handle> {
    File::table().all().into_iter().find(|file| file.file.comm().id() == id).map(Ref::handle)
}

pub fn MPI_File_get_errhandler(file: Option<Ref<File>>, errhandler: Out) -> Result {
    slot(&file).get(errhandler)
}

pub fn MPI_File_set_errhandler(file: Option<Ref<File>>, errhandler: Ref<Errhandler>) -> Result {
    slot(&file).set(Kind::File, errhandler)
}

fn path(name: &CString) -> &Path {
    OsStr::from_bytes(name.as_bytes()).as_ref()
}

/// Where several ways of access are named, the mode has none, which all ranks then refuse together.
fn mode(amode: c_int) -> Mode {
    let has = |flag: c_int| amode & flag != 0;
    let access = amode & (ABI.MPI_MODE_RDONLY | ABI.MPI_MODE_WRONLY | ABI.MPI_MODE_RDWR);
    Mode {
        read: access == ABI.MPI_MODE_RDONLY || access == ABI.MPI_MODE_RDWR,
        write: access == ABI.MPI_MODE_WRONLY || access == ABI.MPI_MODE_RDWR,
        create: has(ABI.MPI_MODE_CREATE),
        exclusive: has(ABI.MPI_MODE_EXCL),
        append: has(ABI.MPI_MODE_APPEND),
        sequential: has(ABI.MPI_MODE_SEQUENTIAL),
        delete_on_close: has(ABI.MPI_MODE_DELETE_ON_CLOSE),
    }
}

fn updated(mut hints: Hints, info: Option<Ref<Info>>) -> Hints {
    info.iter().flat_map(|info| info.pairs()).for_each(|(key, value)| hints.set(&key, &value));
    hints
}

fn not_negative(name: &str, value: i64) -> Result<u64> {
    u64::try_from(value).map_err(|_| Error::argument(Class::Arg, name, value, "it cannot be negative"))
}

pub fn MPI_File_open(
    comm: Lazy<Communicator>,
    filename: Text,
    amode: c_int,
    info: Lazy<Info>,
    fh: Out,
) -> Result {
    let open = || {
        fh.set(ABI.MPI_FILE_NULL);
        let (comm, info) = (comm.get()?, (info.handle != ABI.MPI_INFO_NULL).then(|| info.get()).transpose()?);
        let name = filename.bytes()?;
        let file = io::File::open(&comm.comm, path(&name), mode(amode), updated(Hints::default(), info))?;
        let (handler, session, (types, split)) =
            (DEFAULT_HANDLER.clone(), comm.session.clone(), Default::default());
        let hints = Info::from_iter([comm.session.memory_kinds()]);
        hints.take_asserted_kinds(info);
        fh.give(
            Ref::new(File {
                file,
                name: name.to_string_lossy().into_owned(),
                amode,
                session,
                handler,
                hints,
                types,
                split,
            })?
            .handle(),
        )
    };
    open().map_err(|error| error.on(Blame::Object(Kind::File, ABI.MPI_FILE_NULL)))
}

pub fn MPI_File_close(fh: Out) -> Result {
    let file = Ref::<File>::to_free(fh, "fh")?;
    let (closed, handler) = (file.file.close(), file.handler.current());
    file.free(fh);
    closed.map_err(|error| Error::from(error).on(Blame::Handler(Kind::File, handler)))
}

pub fn MPI_File_delete(filename: CString, _info: Option<Ref<Info>>) -> Result {
    Ok(io::delete(path(&filename))?)
}

pub fn MPI_File_set_size(fh: Ref<File>, size: i64) -> Result {
    Ok(fh.file.set_size(size as u64)?)
}

pub fn MPI_File_preallocate(fh: Ref<File>, size: i64) -> Result {
    Ok(fh.file.preallocate(size as u64)?)
}

pub fn MPI_File_get_size(fh: Ref<File>, size: Out) -> Result {
    size.give(fh.file.size()?)
}

pub fn MPI_File_get_group(fh: Ref<File>, group: Out) -> Result {
    Group::give(fh.file.comm().group().clone(), Some(fh.session.clone()), group)
}

pub fn MPI_File_get_amode(fh: Ref<File>, amode: Out) -> Result {
    amode.give(fh.amode)
}

pub fn MPI_File_set_info(fh: Ref<File>, info: Option<Ref<Info>>) -> Result {
    fh.hints.take_asserted_kinds(info);
    Ok(fh.file.set_hints(updated(fh.file.hints(), info))?)
}

pub fn MPI_File_get_info(fh: Ref<File>, info_used: Out) -> Result {
    let info: Info = fh.file.hints().pairs().into_iter().collect();
    fh.hints.pairs().into_iter().for_each(|(key, value)| info.set(&key, value));
    if fh.name.len() < ABI.MPI_MAX_INFO_VAL as usize {
        info.set("filename", &fh.name);
    }
    info.give(info_used)
}

pub fn MPI_File_set_atomicity(fh: Ref<File>, flag: bool) -> Result {
    Ok(fh.file.set_atomic(flag)?)
}

pub fn MPI_File_get_atomicity(fh: Ref<File>, flag: Out) -> Result {
    flag.give(fh.file.is_atomic())
}

pub fn MPI_File_sync(fh: Ref<File>) -> Result {
    Ok(fh.file.sync()?)
}

fn whence_of(whence: c_int) -> Result<Whence> {
    match whence {
        _ if whence == ABI.MPI_SEEK_SET => Ok(Whence::Start),
        _ if whence == ABI.MPI_SEEK_CUR => Ok(Whence::Current),
        _ if whence == ABI.MPI_SEEK_END => Ok(Whence::End),
        _ => fail!(Arg, "whence is {whence}; it must be MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END"),
    }
}

pub fn MPI_File_seek(fh: Ref<File>, offset: i64, whence: c_int) -> Result {
    Ok(fh.file.seek(offset, whence_of(whence)?)?)
}

pub fn MPI_File_seek_shared(fh: Ref<File>, offset: i64, whence: c_int) -> Result {
    Ok(fh.file.seek_shared(offset, whence_of(whence)?)?)
}

pub fn MPI_File_get_position(fh: Ref<File>, offset: Out) -> Result {
    offset.give(fh.file.position()?)
}

pub fn MPI_File_get_position_shared(fh: Ref<File>, offset: Out) -> Result {
    offset.give(fh.file.shared_position()?)
}

/// A split collective access. It is done when it begins, and its end reports it.
struct Split {
    begun_by: &'static str,
    outcome: Outcome,
}

/// A view's types and representation, as the user gave them.
struct Types {
    etype: Original,
    filetype: Original,
    pub datarep: Datarep,
}

impl Default for Types {
    fn default() -> Self {
        let byte = Original::Predefined(ABI.MPI_BYTE);
        Self { etype: byte.clone(), filetype: byte, datarep: Datarep::Native }
    }
}
