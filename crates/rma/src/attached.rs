//! A dynamic window's memory: attaching it, and checking that an access stays within it.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use datatype::Datatype;
use engine::{Class, Error, Result};
use os::{Span, valgrind};

use crate::Target;
use crate::bookkeeping::Found;
use crate::regions::{self, Regions};
use crate::window::{Flavour, Home, Part, Reach, Window};

/// The most regions of one other rank that are remembered.
const MOST_FOUND: usize = 1024;

/// Whether every byte of some items lies in a region. The gaps between them need not.
fn is_covered<E>(
    address: usize,
    count: usize,
    datatype: &Datatype,
    mut find: impl FnMut(usize) -> Result<Option<Range<usize>>, E>,
) -> Result<bool, E> {
    let hull = datatype.footprint(count).and_then(|bytes| {
        Some(address.checked_add_signed(bytes.start)?..address.checked_add_signed(bytes.end)?)
    });
    let Some(hull) = hull else { return Ok(false) };
    let Some(mut region) = find(hull.start)? else { return Ok(false) };
    if hull.end <= region.end {
        return Ok(true);
    }
    for run in datatype.runs(address, 0, count * datatype.size()) {
        let mut reached = run.address;
        while reached < run.address + run.len {
            if !region.contains(&reached) {
                let Some(next) = find(reached)? else { return Ok(false) };
                region = next;
            }
            reached = region.end;
        }
    }
    Ok(true)
}

impl Home {
    /// Whether this rank has attached all of some items.
    pub fn has_attached(&self, address: usize, count: usize, datatype: &Datatype) -> bool {
        let regions = self.attached.lock().unwrap();
        is_covered(address, count, datatype, |address| Ok::<_, ()>(regions.find(address))) == Ok(true)
    }

    /// Changes the regions while no other process searches them.
    fn change_regions(&self, is_detaching: bool, change: impl FnOnce(&mut Regions) -> bool) -> Result<bool> {
        if self.flavour != Flavour::Dynamic {
            let text = "memory is attached only to a window from MPI_Win_create_dynamic";
            return Err(Error::new(Class::RmaFlavor, text));
        }
        self.empty_own_inbox()?;
        let (mut regions, control) = (self.attached.lock().unwrap(), self.control(self.comm.rank()));
        let work = || {
            let is_done = change(&mut regions);
            control
                .directory
                .iter()
                .zip(regions.directory())
                .for_each(|(word, value)| word.store(value, Relaxed));
            control.detachments.fetch_add(is_detaching.into(), Relaxed);
            Ok(is_done)
        };
        control.atomically(|| self.check_alive(), work)
    }
}

#[cold]
pub(crate) fn unattached(rank: u32) -> Error {
    let text = format!(
        "an operation reaches outside the memory that rank {rank} has attached to the window; check its target_disp and target_count"
    );
    Error::new(Class::RmaRange, text)
}

impl Window {
    /// # Safety
    /// The memory stays valid, for other ranks to read and write, until it is detached.
    pub unsafe fn attach(&self, memory: Span) -> Result<()> {
        let new = memory.address..memory.address.saturating_add(memory.len);
        if !self.home.change_regions(false, |regions| regions.insert(new.clone()))? {
            let text = format!("{new:#x?} overlaps memory that is attached already");
            return Err(Error::new(Class::RmaAttach, text));
        }
        if !self.home.by_requests {
            valgrind::define(memory);
        }
        Ok(())
    }

    pub fn detach(&self, address: usize) -> Result<()> {
        if !self.home.change_regions(true, |regions| regions.remove(address))? {
            return Err(Error::new(
                Class::RmaAttach,
                format!("base is {address:#x}, where nothing is attached"),
            ));
        }
        Ok(())
    }

    /// Fails unless the target is attached. A rank that is reached by requests checks that itself.
    #[inline(never)]
    pub(crate) fn check_attached(&self, part: &Part, target: &Target<'_>) -> Result<()> {
        let &Target { rank, displacement, count, datatype } = target;
        let address = displacement as usize;
        let is_attached = match part.reach {
            Reach::Requests => true,
            Reach::Mapped => self.home.has_attached(address, count, datatype),
            Reach::Process(pid) => {
                is_covered(address, count, datatype, |at| self.find_region(part, rank, pid, at))?
            }
        };
        if is_attached { Ok(()) } else { Err(unattached(rank)) }
    }

    fn find_region(&self, part: &Part, rank: u32, pid: u32, address: usize) -> Result<Option<Range<usize>>> {
        let (control, mut found) = (self.home.control(rank), part.found.lock().unwrap());
        if found.detachments == control.detachments.load(Relaxed)
            && let Some(region) = found.regions.find(address)
        {
            return Ok(Some(region));
        }
        let search = || {
            let region =
                regions::find_in(pid, control.directory.each_ref().map(|word| word.load(Relaxed)), address)?;
            let detachments = control.detachments.load(Relaxed);
            if found.detachments != detachments || found.count == MOST_FOUND {
                *found = Found { detachments, ..Found::default() };
            }
            found.count += usize::from(region.clone().is_some_and(|region| found.regions.insert(region)));
            Ok(region)
        };
        control.atomically(|| self.home.check_alive(), || self.home.visit(rank, search))
    }
}
