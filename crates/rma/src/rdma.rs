//! The origin's side of operations that go over a fabric, with no part for their target.

use datatype::{Buffer, Category, Operator, Primitive, Representation};
use engine::rdma::{Action, Atomic, Integer};
use engine::{Class, Error, RequestId, Result};
use os::{Span, Spans};

use crate::bookkeeping::Transfer;
use crate::request::{Kind, RELEASED, scratch_of};
use crate::visitors::Fabric;
use crate::window::Window;
use crate::{Access, Target};

/// A put or a get with more runs on either side is quicker packed, by request.
const MOST_RUNS: usize = 8;

/// Only these go to a fabric's atomics. MPI keeps accumulates atomic only among those on one predefined datatype.
fn integer_of(primitive: Primitive) -> Option<Integer> {
    matches!(primitive.category(), Category::CInteger | Category::Integer).then_some(())?;
    match primitive.representation() {
        Representation::I32 => Some(Integer::I32),
        Representation::U32 => Some(Integer::U32),
        Representation::I64 => Some(Integer::I64),
        Representation::U64 => Some(Integer::U64),
        _ => None,
    }
}

fn atomic_of(access: Access<'_>) -> Atomic {
    let Access::Accumulate { operator, .. } = access else { return Atomic::CompareAndSwap };
    match operator {
        Operator::Min => Atomic::Min,
        Operator::Max => Atomic::Max,
        Operator::Sum => Atomic::Sum,
        Operator::Prod => Atomic::Prod,
        Operator::Lor => Atomic::Lor,
        Operator::Land => Atomic::Land,
        Operator::Bor => Atomic::Bor,
        Operator::Band => Atomic::Band,
        Operator::Lxor => Atomic::Lxor,
        Operator::Bxor => Atomic::Bxor,
        Operator::Replace => Atomic::Write,
        Operator::NoOp => Atomic::Read,
        Operator::Minloc | Operator::Maxloc => unreachable!("they take no integers"),
    }
}

fn spans_of(buffer: &Buffer) -> Spans {
    buffer.runs(0, buffer.len()).collect()
}

/// Gives `work` the share of an access that starts at an offset in its buffers. Past its data, it only fetches.
fn with_share<T>(access: Access<'_>, offset: usize, len: usize, work: impl FnOnce(Access<'_>) -> T) -> T {
    let share = |buffer: &Buffer| buffer.part(offset..offset + len);
    let (data, result) =
        (access.data().filter(|it| offset < it.len()).map(share), access.result().map(share));
    let (nothing, result) = (Buffer::empty(), result.as_ref());
    work(match (access, &data) {
        (Access::Put(_), Some(data)) => Access::Put(data),
        (Access::Get(_), _) => Access::Get(result.unwrap_or(&nothing)),
        (Access::Accumulate { operator, .. }, Some(data)) => Access::Accumulate { operator, data, result },
        (Access::Accumulate { .. }, None) => {
            Access::Accumulate { operator: Operator::NoOp, data: &nothing, result }
        }
        _ => access,
    })
}

impl Window {
    /// The integer, if the window leaves all such accesses to the fabric's atomics.
    #[inline]
    pub(crate) fn fabric_integer(&self, access: Access<'_>, target: &Target<'_>) -> Option<Integer> {
        self.home.fabric.as_ref().filter(|it| it.has_atomics && access.is_atomic())?;
        integer_of(target.datatype.primitive()?)
    }

    /// Whether an access that is not gathered is a put or a get for RDMA.
    pub(crate) fn suits_rdma(&self, access: Access<'_>, rank: u32, memory: &Buffer) -> bool {
        let (Access::Put(local) | Access::Get(local), Some(_)) = (access, &self.home.fabric) else {
            return false;
        };
        let is_far = !self.comm().engine().is_local(self.comm().group().peer(rank));
        is_far && [local, memory].iter().all(|it| it.spans(MOST_RUNS).is_some())
    }

    /// Starts an access over the fabric, run by run of its target, which is `memory`.
    #[inline(never)]
    pub(crate) fn start_on_fabric(
        &self,
        call: &'static str,
        (access, requested): (Access<'_>, bool),
        (target, integer): (&Target<'_>, Option<Integer>),
        memory: &Buffer,
    ) -> Result<RequestId> {
        let rank = target.rank;
        let (part, sent) = (self.prepare(call, rank)?, access.data().map_or(0, Buffer::len));
        let fetched = if access.result().is_some() { memory.len() - sent } else { 0 };
        let (mut transfers, mut offset, mut has_sent_requests) = (Vec::new(), 0, false);
        let started = memory.runs(0, sent).chain(memory.runs(sent, fetched)).try_for_each(|run| {
            offset += run.len;
            with_share(access, offset - run.len, run.len, |share| {
                // No adapter takes an integer that is out of line, so all ranks leave such a one to the server.
                let is_aligned = integer.is_none_or(|it| run.address.is_multiple_of(it.size()));
                let id = if is_aligned { self.start_run(call, share, integer, rank, run)? } else { None };
                transfers.extend(id.map(|id| Transfer { id, is_reply: false }));
                let primitive =
                    target.datatype.primitive().filter(|_| integer.is_some()).unwrap_or(Primitive::Byte);
                match (id, integer) {
                    (Some(_), _) => Ok(()),
                    (None, Some(integer)) if is_aligned => {
                        self.swap_each(call, share, (primitive, integer), rank, run)
                    }
                    (None, _) => {
                        has_sent_requests = true;
                        let (count, datatype) =
                            (run.len / integer.map_or(1, Integer::size), &primitive.into());
                        self.send_access(
                            call,
                            share,
                            &Target { count, datatype, ..*target },
                            run.address,
                            false,
                        )
                        .map(drop)
                    }
                }
            })
        });
        let mut outstanding = part.outstanding.lock().unwrap();
        outstanding.unconfirmed += 1;
        let is_own_request = requested && started.is_ok() && !has_sent_requests;
        let request = self.track(&mut outstanding, rank, transfers, is_own_request);
        drop(outstanding);
        started?;
        (requested && has_sent_requests).then(|| self.complete(call, rank..rank + 1, false)).transpose()?;
        Ok(request)
    }

    fn fabric(&self) -> &Fabric {
        self.home.fabric.as_ref().expect("the window is on a fabric")
    }

    /// `None` if the fabric cannot do it.
    fn start_run(
        &self,
        call: &'static str,
        access: Access<'_>,
        integer: Option<Integer>,
        rank: u32,
        run: Span,
    ) -> Result<Option<RequestId>> {
        let (comm, fabric) = (self.comm(), self.fabric());
        let mut visits = fabric.visits.lock().unwrap();
        if rank != comm.rank() && !visits.hosts.contains(&rank) && !visits.departed.contains(&rank) {
            drop(visits);
            // A refusal means that the rank has taken its part back.
            let explain =
                |error: Error| if error.class() == Class::RmaRange { self.home.gone(rank) } else { error };
            self.hear(call, self.ask(rank, Kind::Enter)?).map_err(explain)?;
            visits = fabric.visits.lock().unwrap();
            visits.hosts.insert(rank);
        }
        if visits.departed.contains(&rank) {
            return Err(self.home.gone(rank));
        }
        let results = access.result().map(spans_of).unwrap_or_default();
        let (source, mut operands): (Spans, Vec<u8>);
        let action = match (access, integer) {
            (Access::Put(data), _) => {
                source = spans_of(data);
                Action::Put(&source)
            }
            (_, None) => Action::Get(&results),
            (_, Some(integer)) => {
                operands = access.data().map(Buffer::to_vec).unwrap_or_default();
                if let Access::CompareAndSwap { compare, .. } = access {
                    operands.extend(compare.to_vec());
                }
                Action::Atomic {
                    integer,
                    operation: atomic_of(access),
                    operands: &operands,
                    results: &results,
                }
            }
        };
        let remote = fabric.remote(rank, run.address - self.parts[rank as usize].memory.address, run.len);
        // SAFETY: the buffers are lent until a flush, which waits for the request. The lock is still held, so that
        // the request is waited for too if its target leaves.
        Ok(unsafe { comm.engine().start_rdma(comm.group().peer(rank), remote, action) })
    }

    /// Does an accumulate that the fabric lacks, by swapping each integer until no other has come between.
    fn swap_each(
        &self,
        call: &'static str,
        access: Access<'_>,
        (primitive, integer): (Primitive, Integer),
        rank: u32,
        run: Span,
    ) -> Result<()> {
        let (size, found) = (integer.size(), scratch_of(&[0; 8][..integer.size()]));
        for offset in (0..run.len).step_by(size) {
            loop {
                let [old, new] = [(); 2].map(|()| scratch_of(&found.buffer().to_vec()));
                with_share(access, offset, size, |share| share.apply(primitive, &new.buffer()));
                let swap = Access::CompareAndSwap {
                    data: &new.buffer(),
                    compare: &old.buffer(),
                    result: &found.buffer(),
                };
                let id = self.start_run(
                    call,
                    swap,
                    Some(integer),
                    rank,
                    Span { address: run.address + offset, len: size },
                )?;
                let id = id.ok_or_else(|| self.home.gone(rank))?;
                self.conclude(rank, self.comm().engine().wait_owned(call, id).error)?;
                if found.buffer().to_vec() == old.buffer().to_vec() {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes this rank's part off the fabric. Unless all leave `together`, its visitors must let go first.
    pub(crate) fn leave_fabric(&self, call: &'static str, together: bool) {
        let Some(fabric) = &self.home.fabric else { return };
        let mut visits = fabric.visits.lock().unwrap();
        visits.is_leaving = true;
        let hosts = Vec::from_iter(visits.hosts.difference(&visits.departed).copied());
        let visitors = std::mem::take(&mut visits.visitors);
        visits.departed.extend(&hosts);
        drop(visits);
        if !together {
            // Each fails only if the other has gone, and so has let go.
            hosts.iter().for_each(|&host| drop(self.signal(&[host], RELEASED)));
            visitors.iter().for_each(|&visitor| drop(self.tell(visitor, Kind::Leaving)));
            let receives = visitors.iter().flat_map(|&visitor| self.listen(&[visitor], RELEASED)).flatten();
            drop(self.await_signals(call, receives.collect()));
        }
        let registration = fabric.visits.lock().unwrap().registration.take();
        drop(registration);
    }
}
