//! The operations that move data, and the checks that all of them share.

use std::sync::atomic::Ordering::Relaxed;

use datatype::{Buffer, Primitive};
use engine::{Class, Error, RequestId, Result};

use crate::direct;
use crate::gather::Occasion;
use crate::operation::{Access, Target};
use crate::window::{Flavour, Part, Reach, Window};

impl Window {
    /// Starts an operation, which the next flush or the end of the epoch completes. With
    /// `requested`, the request that is returned is done when the origin's buffers are free.
    #[inline]
    pub fn access(
        &self,
        call: &'static str,
        access: Access<'_>,
        target: Target<'_>,
        requested: bool,
    ) -> Result<RequestId> {
        let request = self.start_access(call, access, target, requested)?;
        if self.is_watched {
            self.show_access(call, access, &target);
        }
        Ok(request)
    }

    /// For tracing.
    #[cold]
    fn show_access(&self, call: &'static str, access: Access<'_>, target: &Target<'_>) {
        let whole = target.count * target.datatype.size();
        let sent = access.data().filter(|_| access.result().is_none());
        self.comm().trace_access(call, target.rank, sent.map_or(whole, Buffer::len));
    }

    #[inline(always)]
    fn start_access(
        &self,
        call: &'static str,
        access: Access<'_>,
        target: Target<'_>,
        requested: bool,
    ) -> Result<RequestId> {
        let part = self.part(target.rank)?;
        let len = target.count * target.datatype.size();
        let (sent, room) = (access.data().map_or(0, Buffer::len), access.result().map_or(len, Buffer::len));
        if sent > len || room < len {
            return Err(self.refusal(part, target.rank, mismatch(if sent > len { sent } else { room }, len)));
        }
        if len == 0 {
            return self.check_epoch(part, target.rank).map(|()| RequestId::SENT);
        }
        let address = self.locate(part, &target).map_err(|error| self.refusal(part, target.rank, error))?;
        // Last, since after a fence it opens the epoch.
        self.check_epoch(part, target.rank)?;

        // SAFETY: the target lies in the window. For another process it only serves to list runs.
        let memory = unsafe { Buffer::new(address as *mut u8, target.count, target.datatype) };
        if let integer @ Some(_) = self.fabric_integer(access, &target) {
            return self.start_on_fabric(call, (access, requested), (&target, integer), &memory);
        }
        if part.reach != Reach::Mapped {
            if self.try_gather(call, (access, requested), (part, &target), &memory)? {
                return Ok(RequestId::SENT);
            }
            // Accumulates on one target keep their order.
            self.dispatch(call, target.rank..target.rank + 1, Occasion::Flush)?;
            match part.reach {
                Reach::Process(pid) => self.home.empty_inbox_of(target.rank, pid)?,
                _ if self.suits_rdma(access, target.rank, &memory) => {
                    return self.start_on_fabric(call, (access, requested), (&target, None), &memory);
                }
                _ => return self.send_access(call, access, &target, address, requested),
            }
        }
        let (control, primitive) =
            (self.home.control(target.rank), target.datatype.primitive().unwrap_or(Primitive::Byte));
        let work = || match part.reach {
            Reach::Process(pid) => {
                self.home.visit(target.rank, || direct::apply(access, primitive, pid, &memory))
            }
            _ if control.is_withdrawn() => Err(self.home.gone(target.rank)),
            _ => {
                access.apply(primitive, &memory);
                if self.is_under_valgrind && target.rank != self.comm().rank() {
                    define(&memory);
                }
                Ok(())
            }
        };
        let work = || work().map(|()| RequestId::SENT);
        if self.comm().engine().job().survive && self.home.has_died(target.rank) {
            return Err(self.home.gone(target.rank));
        }
        if access.is_atomic() {
            return control.atomically(|| self.home.check_alive(), work);
        }
        self.unfenced.store(true, Relaxed);
        work()
    }

    /// A quick try at the commonest atomic: adds to an integer of 4 or 8 bytes in mapped memory, and
    /// returns the old value. It does nothing unless all is in order.
    #[inline(always)]
    pub fn try_fetch_add(&self, rank: u32, displacement: isize, size: usize, addend: u64) -> Option<u64> {
        let part = self
            .parts
            .get(rank as usize)
            .filter(|part| part.reach == Reach::Mapped && self.is_open(part) && (size == 4 || size == 8))?;
        let start = usize::try_from(displacement).ok()?.checked_mul(part.unit)?;
        if start.checked_add(size)? > part.memory.len || self.is_watched {
            return None;
        }
        let address = part.memory.address + start;
        // SAFETY: the word lies in the window, and other accumulates are kept out.
        self.home.control(rank).try_atomically(|| unsafe {
            let (wide, narrow) = (address as *mut u64, address as *mut u32);
            let old = if size == 8 { wide.read_unaligned() } else { narrow.read_unaligned().into() };
            let new = old.wrapping_add(addend);
            if size == 8 {
                wide.write_unaligned(new)
            } else {
                narrow.write_unaligned(new as u32)
            };
            old
        })
    }

    /// The address of the target's first item.
    #[inline]
    fn locate(&self, part: &Part, target: &Target<'_>) -> Result<usize> {
        if self.flavour() == Flavour::Dynamic {
            return self.check_attached(part, target).map(|()| target.displacement as usize);
        }
        let inside = || {
            let (start, bytes) = (
                target.displacement.checked_mul(part.unit as isize)?,
                target.datatype.footprint(target.count)?,
            );
            let fits = start >= 0
                && start.checked_add(bytes.start)? >= 0
                && start.checked_add(bytes.end)? as usize <= part.memory.len;
            fits.then(|| part.memory.address.wrapping_add_signed(start))
        };
        inside().ok_or_else(|| outside(part, target))
    }
}

/// Memcheck would take what this process has stored for what another stores there later.
#[cold]
fn define(memory: &Buffer) {
    memory.runs(0, memory.len()).for_each(os::valgrind::define);
}

#[cold]
fn mismatch(origin: usize, target: usize) -> Error {
    let text = format!("the origin's count and datatype give {origin} bytes, and the target's {target}");
    Error::new(Class::Truncate, text)
}

#[cold]
fn outside(part: &Part, &Target { rank, displacement, count, .. }: &Target<'_>) -> Error {
    let (len, unit) = (part.memory.len, part.unit);
    let text = format!(
        "target_disp is {displacement} and target_count {count}, which reaches outside the {len} bytes that rank {rank} has in the window, in units of {unit}"
    );
    Error::new(if displacement < 0 { Class::Disp } else { Class::RmaRange }, text)
}
