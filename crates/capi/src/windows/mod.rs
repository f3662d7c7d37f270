//! Windows: the object behind `MPI_Win`, its life, and what a user keeps on it.

pub mod access;
mod checked;
pub mod epochs;

use crate::attributes::Attributes;
use crate::comm::Communicator;
use crate::fortran::Language;
use crate::group::Group;
use crate::handlers::{Errhandler, HandlerSlot};
use crate::info::Info;
use crate::names::Name;
use crate::prelude::*;
use crate::session::Session;
use os::Span;
use rma::{Flavour, Memory};
use std::ffi::CString;
use std::sync::Arc;

/// The hints that the standard defines, with their defaults. Only the last changes anything.
const HINTS: [(&str, &str); 7] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
];

pub struct Window {
    window: rma::Window,
    /// Only in check mode.
    checks: Option<Box<hazards::Window>>,
    pub(crate) handler: HandlerSlot,
    attributes: Attributes,
    name: Name,
    hints: Info,
    session: Arc<Session>,
    /// What the predefined attributes point at: the size, and the unit, flavour and model.
    size: isize,
    integers: [c_int; 3],
}

impl Object for Window {
    const KIND: Kind = Kind::Win;

    #[inline]
    fn table() -> &'static Table<Self> {
        static TABLE: Table<Window> = Table::new();
        &TABLE
    }
}

impl std::ops::Deref for Window {
    type Target = rma::Window;

    #[inline]
    fn deref(&self) -> &rma::Window {
        &self.window
    }
}

impl Window {
    fn take_hints(&self, info: Option<Ref<Info>>) {
        for (key, _) in HINTS {
            info.and_then(|info| info.get(key)).inspect(|value| self.hints.set(key, value));
        }
        self.hints.take_asserted_kinds(info);
    }

    /// Runs `work`, which completes the operations on one rank or on all. Check mode ends their loans first.
    #[inline]
    fn completing(
        &self,
        call: &'static str,
        rank: Option<u32>,
        work: impl FnOnce() -> engine::Result<()>,
    ) -> engine::Result<()> {
        let Some(checks) = &self.checks else { return work() };
        let ranks = rank.map_or(0..self.comm().size(), |rank| rank..rank.saturating_add(1));
        checks.end_loans(call, ranks.clone(), || self.flush_ranks(call, ranks, false)).and(work())
    }

    /// Tells check mode of a call that has succeeded.
    #[inline]
    fn tell(&self, note: impl FnOnce(&hazards::Window)) {
        self.checks.as_deref().map(note);
    }

    fn base(&self, rank: u32) -> Result<(Span, usize)> {
        let (memory, unit) = self.memory_of(rank)?;
        Ok((memory.unwrap_or_default(), unit))
    }
}

/// The window that a request's error is about.
pub(crate) fn handle_of(id: engine::CommId) -> Option<Handle> {
    Window::table().all().into_iter().find(|window| window.comm().id() == id).map(Ref::handle)
}

/// Takes this rank out of the live windows of a session that is ending.
pub(crate) fn withdraw_all(call: &'static str, session: &Session) {
    let own = Window::table().all().into_iter().filter(|window| window.session.id() == session.id());
    for window in own {
        let ranks = 0..window.comm().size();
        window.tell(|checks| {
            _ = checks.end_loans(call, ranks.clone(), || window.flush_ranks(call, ranks, false))
        });
        window.withdraw(call);
    }
}

fn checked_size(size: isize) -> Result<usize> {
    usize::try_from(size)
        .map_err(|_| Error::argument(Class::Size, "size", size as i64, "it cannot be negative"))
}

fn make(
    call: &'static str,
    memory: Memory,
    unit: i64,
    info: Option<Ref<Info>>,
    comm: Ref<Communicator>,
    win: Out,
) -> Result<Span> {
    if unit <= 0 {
        fail!(Disp, "disp_unit is {unit}; it must be positive");
    }
    // SAFETY: the C caller lends the memory until the window is freed, or MPI is finalized.
    let window = unsafe { rma::Window::new(call, &comm, memory, unit as usize) }?;
    let flavour = [
        ABI.MPI_WIN_FLAVOR_CREATE,
        ABI.MPI_WIN_FLAVOR_ALLOCATE,
        ABI.MPI_WIN_FLAVOR_SHARED,
        ABI.MPI_WIN_FLAVOR_DYNAMIC,
    ];
    let checks = crate::check::is_on().then(|| checked::watch(&window)).transpose()?;
    let made = Ref::new(Window {
        checks,
        size: window.memory_of(comm.rank())?.0.unwrap_or_default().len as isize,
        integers: [unit as c_int, flavour[window.flavour() as usize], ABI.MPI_WIN_UNIFIED],
        window,
        handler: HandlerSlot::predefined(ABI.MPI_ERRORS_ARE_FATAL),
        attributes: Attributes::default(),
        name: Name::default(),
        hints: Info::from_iter(HINTS.into_iter().chain([comm.session.memory_kinds()])),
        session: comm.session.clone(),
    })?;
    made.take_hints(info);
    win.set(made.handle());
    Ok(made.base(comm.rank())?.0)
}

pub fn MPI_Win_create(
    base: Address,
    size: isize,
    unit: i64,
    info: Option<Ref<Info>>,
    comm: Ref<Communicator>,
    win: Out,
) -> Result {
    let base = base.contiguous("base")?;
    if base == 0 && size > 0 {
        fail!(Arg, "base is a null pointer, but size is {size}");
    }
    checked::examine("MPI_Win_create", base, checked_size(size)?);
    make(
        "MPI_Win_create",
        Memory::Given(Span { address: base, len: checked_size(size)? }),
        unit,
        info,
        comm,
        win,
    )
    .map(drop)
}

pub fn MPI_Win_allocate(
    size: isize,
    unit: i64,
    info: Option<Ref<Info>>,
    comm: Ref<Communicator>,
    baseptr: Out,
    win: Out,
) -> Result {
    let memory = Memory::Allocate { len: checked_size(size)?, alignment: Info::alignment(info) };
    baseptr.give(make("MPI_Win_allocate", memory, unit, info, comm, win)?.address)
}

pub fn MPI_Win_allocate_shared(
    size: isize,
    unit: i64,
    info: Option<Ref<Info>>,
    comm: Ref<Communicator>,
    baseptr: Out,
    win: Out,
) -> Result {
    let packed = info.and_then(|info| info.flag("alloc_shared_noncontig")) != Some(true);
    let memory = Memory::Shared { len: checked_size(size)?, alignment: Info::alignment(info), packed };
    baseptr.give(make("MPI_Win_allocate_shared", memory, unit, info, comm, win)?.address)
}

pub fn MPI_Win_create_dynamic(info: Option<Ref<Info>>, comm: Ref<Communicator>, win: Out) -> Result {
    make("MPI_Win_create_dynamic", Memory::Dynamic, 1, info, comm, win).map(drop)
}

pub fn MPI_Win_attach(win: Ref<Window>, base: Address, size: isize) -> Result {
    let base = base.contiguous("base")?;
    checked::examine("MPI_Win_attach", base, checked_size(size)?);
    win.tell(|checks| checks.attach(&(base..base.saturating_add(size as usize))));
    // SAFETY: the C caller lends the memory until it is detached.
    Ok(unsafe { win.attach(Span { address: base, len: checked_size(size)? }) }?)
}

pub fn MPI_Win_detach(win: Ref<Window>, base: usize) -> Result {
    Ok(win.detach(base)?)
}

pub fn MPI_Win_shared_query(
    win: Ref<Window>,
    rank: c_int,
    size: Out,
    disp_unit: Out,
    baseptr: Out,
) -> Result {
    if win.flavour() == Flavour::Dynamic {
        fail!(RmaFlavor, "win is a dynamic window, which has no memory of its own");
    }
    let (memory, unit) =
        win.base(if rank == ABI.MPI_PROC_NULL { win.first_with_memory().unwrap_or(0) } else { rank as u32 })?;
    win.tell(hazards::Window::store_afar);
    size.set(memory.len);
    disp_unit.set(unit);
    baseptr.give(memory.address)
}

pub fn MPI_Win_free(win: Out) -> Result {
    let found = Ref::<Window>::to_free(win, "win")?;
    const CALL: &str = "MPI_Win_free";
    found.tell(|checks| checks.check_last(CALL));
    found.attributes.clear(found.handle())?;
    if let Some(checks) = &found.checks {
        found.check_idle()?;
        found.meet(CALL).is_ok().then(|| checks.review(CALL, found.comm(), None));
    }
    found.window.free(CALL)?;
    found.free(win);
    Ok(())
}

pub fn MPI_Win_get_group(win: Ref<Window>, group: Out) -> Result {
    Group::give(win.comm().group().clone(), Some(win.session.clone()), group)
}

pub fn MPI_Win_set_info(win: Ref<Window>, info: Option<Ref<Info>>) -> Result {
    win.take_hints(info);
    Ok(())
}

pub fn MPI_Win_get_info(win: Ref<Window>, info_used: Out) -> Result {
    win.hints.give(info_used)
}

pub fn MPI_Win_get_attr(win: Ref<Window>, keyval: c_int, value: Out, flag: Out) -> Result {
    let integer = [ABI.MPI_WIN_DISP_UNIT, ABI.MPI_WIN_CREATE_FLAVOR, ABI.MPI_WIN_MODEL]
        .iter()
        .position(|&key| key == keyval);
    // C is given the address of a number, and Fortran the number.
    let (address, number) = match integer {
        Some(place) => (std::ptr::from_ref(&win.integers[place]) as usize, win.integers[place] as usize),
        None if keyval == ABI.MPI_WIN_SIZE => (std::ptr::from_ref(&win.size) as usize, win.size as usize),
        None if keyval == ABI.MPI_WIN_BASE => [win.base(win.comm().rank())?.0.address; 2].into(),
        None => return win.attributes.get(win, keyval, value, flag),
    };
    value.set(if Language::of_caller() == Language::C { address } else { number });
    flag.give(true)
}

pub fn MPI_Win_set_attr(win: Ref<Window>, keyval: c_int, value: usize) -> Result {
    win.attributes.set(win, keyval, value)
}

pub fn MPI_Win_delete_attr(win: Ref<Window>, keyval: c_int) -> Result {
    win.attributes.delete(win, keyval)
}

pub fn MPI_Win_get_name(win: Option<Ref<Window>>, name: OutText, resultlen: Out) -> Result {
    match win {
        Some(win) => win.name.get(name, resultlen),
        None => Name::new("MPI_WIN_NULL").get(name, resultlen),
    }
}

pub fn MPI_Win_set_name(win: Ref<Window>, name: CString) -> Result {
    win.name.set(name)?;
    win.comm().set_name(&format!("the window {}", win.name.text()));
    Ok(())
}

pub fn MPI_Win_get_errhandler(win: Ref<Window>, errhandler: Out) -> Result {
    win.handler.get(errhandler)
}

pub fn MPI_Win_set_errhandler(win: Ref<Window>, errhandler: Ref<Errhandler>) -> Result {
    win.handler.set(Kind::Win, errhandler)
}
