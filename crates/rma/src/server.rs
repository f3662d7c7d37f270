//! The target's side of a window that is reached by requests. It serves them one by one, in each
//! origin's order, which is the order that accumulates must keep.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use datatype::{Buffer, Datatype, Primitive, Scratch};
use engine::{ANY, Class, Outcome, Result};

use crate::batch::records;
use crate::request::{self, HEADER, INLINE_LIMIT, Kind, RELEASED, REQUEST, Request, scratch_of};
use crate::window::{Flavour, Home};
use crate::{Access, LockKind};

struct Server {
    home: Arc<Home>,
    holders: BTreeMap<u32, LockKind>,
    waiting: VecDeque<(u32, LockKind, u32)>,
    /// Origins with a request out of range that they have not been told of.
    faulty: BTreeSet<u32>,
}

pub(crate) async fn serve(home: Arc<Home>) -> Outcome {
    let (comm, inbox) = (home.comm.clone(), Scratch::bytes(HEADER + INLINE_LIMIT));
    let mut server =
        Server { home, holders: BTreeMap::new(), waiting: VecDeque::new(), faulty: BTreeSet::new() };
    loop {
        let Ok(receive) = comm.irecv(&inbox.buffer(), ANY, REQUEST) else { break };
        let Outcome { status, error } = comm.engine().completion(receive).await;
        match error.map(|error| error.class()) {
            None => {}
            Some(Class::ProcFailed) if server.bury_the_dead() => continue,
            // Nobody is left to serve.
            Some(_) => break,
        }
        let bytes = inbox.buffer().truncated(status.len).to_vec();
        match Request::decode(&bytes) {
            Some(Request { kind: Kind::Stop, .. }) | None => break,
            // A request fails only when its origin has gone, and then nobody is left to tell.
            Some(request) => drop(server.handle(status.source, request, &bytes[HEADER..]).await),
        }
    }
    Outcome::EMPTY
}

impl Server {
    /// Releases the locks of ranks that have died, and says whether there were new ones.
    fn bury_the_dead(&mut self) -> bool {
        let comm = self.home.comm.clone();
        let news = comm.acknowledge_failed(0).size() < comm.acknowledge_failed(u32::MAX).size();
        for rank in comm.failed().peers().filter_map(|peer| comm.group().rank_of(peer)) {
            self.waiting.retain(|&(waiter, ..)| waiter != rank);
            self.unlock(rank);
        }
        news
    }

    async fn handle(&mut self, origin: u32, request: Request, inline: &[u8]) -> Result<()> {
        match request.kind {
            Kind::Flush => self.answer(origin, request.tag),
            Kind::LockShared | Kind::LockExclusive => {
                let kind =
                    if request.kind == Kind::LockShared { LockKind::Shared } else { LockKind::Exclusive };
                self.waiting.push_back((origin, kind, request.tag));
                self.grant();
            }
            Kind::Unlock => {
                self.answer(origin, request.tag);
                self.unlock(origin);
            }
            Kind::Enter => return self.let_in(origin, request.tag),
            Kind::Leaving => return self.let_go(origin).await,
            Kind::Retry | Kind::Stop => self.grant(),
            Kind::Batch => return self.batch(origin, request, inline).await,
            _ => return self.access(origin, request, inline).await,
        }
        Ok(())
    }

    fn answer(&mut self, origin: u32, tag: u32) {
        let _ =
            request::post_bytes(&self.home.comm, &[(!self.faulty.remove(&origin)).into()], origin, tag + 1);
    }

    fn let_in(&self, origin: u32, tag: u32) -> Result<()> {
        let Some(fabric) = &self.home.fabric else { return Ok(()) };
        let mut visits = fabric.visits.lock().unwrap();
        let is_open = !visits.is_leaving;
        visits.visitors.extend(is_open.then_some(origin));
        drop(visits);
        request::post_bytes(&self.home.comm, &[is_open.into()], origin, tag + 1)
    }

    async fn let_go(&self, host: u32) -> Result<()> {
        let (comm, engine) = (&self.home.comm, self.home.comm.engine());
        if !self.home.fabric.as_ref().is_some_and(|it| it.visits.lock().unwrap().departed.insert(host)) {
            return Ok(());
        }
        // A flush may be waiting for them too, and a request wakes only one waiter.
        let (peer, started) = (comm.group().peer(host), engine.rdma_under_way(comm.group().peer(host)));
        let are_over = || !engine.rdma_under_way(peer).iter().any(|id| started.contains(id));
        poll_fn(
            |context| {
                if are_over() { Poll::Ready(()) } else { (context.waker().wake_by_ref(), Poll::Pending).1 }
            },
        )
        .await;
        request::post_bytes(comm, &[], host, RELEASED)
    }

    fn unlock(&mut self, origin: u32) {
        self.holders.remove(&origin).into_iter().for_each(|kind| self.home.control(0).unlock(kind));
        self.grant();
    }

    fn grant(&mut self) {
        while let Some(&(origin, kind, tag)) = self.waiting.front()
            && self.home.control(0).try_lock(kind)
        {
            self.waiting.pop_front();
            self.holders.insert(origin, kind);
            self.answer(origin, tag);
        }
    }

    async fn receive(&self, into: &Buffer, origin: u32, tag: u32) -> Result<()> {
        let comm = &self.home.comm;
        comm.engine().completion(comm.irecv(into, origin, tag)?).await.into_result().map(drop)
    }

    /// The target's memory, unless it is outside what a dynamic window has attached.
    fn locate(&self, request: &Request, datatype: &Datatype) -> Option<Buffer> {
        // SAFETY: the origin has checked the range of any other flavour, and this one is checked now.
        let target = unsafe { Buffer::new(request.address as *mut u8, request.count, datatype) };
        let is_attached = || self.home.has_attached(request.address, request.count, datatype);
        (self.home.flavour != Flavour::Dynamic || is_attached()).then_some(target)
    }

    async fn batch(&mut self, origin: u32, request: Request, inline: &[u8]) -> Result<()> {
        let mut received = vec![0; if request.is_inline() { 0 } else { request.data }];
        if !request.is_inline() {
            // SAFETY: the receive ends before the vector is touched again.
            let into = unsafe { Buffer::bytes(received.as_mut_ptr(), received.len()) };
            self.receive(&into, origin, request.tag).await?;
        }
        let (home, mut fetched, mut fetches, mut is_refused) = (&self.home, Vec::new(), false, false);
        for record in records(if request.is_inline() { inline } else { &received }) {
            let (address, len) = (record.target.address, record.target.len);
            fetches |= record.effect.fetches;
            is_refused |=
                home.flavour == Flavour::Dynamic && !home.has_attached(address, len, &Primitive::Byte.into());
        }
        // A batch with a fault is refused as a whole.
        if !is_refused {
            let all = records(if request.is_inline() { inline } else { &received });
            let apply = || -> Result<()> {
                // SAFETY: the origin has checked the range of any other flavour, and this one has been checked now.
                all.for_each(|record| unsafe { record.apply(record.target.address, &mut fetched) });
                Ok(())
            };
            home.control(0).atomically(|| Ok(()), apply)?;
        }
        if fetches {
            return request::post_bytes(&home.comm, &fetched, origin, request.tag + 1);
        }
        self.faulty.extend(is_refused.then_some(origin));
        Ok(())
    }

    async fn access(&mut self, origin: u32, request: Request, inline: &[u8]) -> Result<()> {
        let (description, data) = if request.is_inline() {
            (inline[..request.description].to_vec(), Some(scratch_of(&inline[request.description..])))
        } else {
            let description = Scratch::bytes(request.description);
            self.receive(&description.buffer(), origin, request.tag).await?;
            (description.buffer().to_vec(), None)
        };
        let mut rest = &description[..];
        let datatype = Datatype::decode(&mut rest).ok();
        let target = datatype.as_ref().and_then(|datatype| self.locate(&request, datatype));
        let data = match (data, &target) {
            (Some(data), _) => data,
            // A large put lands where it belongs.
            (None, Some(target)) if request.kind == Kind::Put => {
                return self.receive(target, origin, request.tag).await;
            }
            (None, _) => {
                let data = Scratch::bytes(request.data);
                self.receive(&data.buffer(), origin, request.tag).await?;
                data
            }
        };
        let (home, replies) = (self.home.clone(), !matches!(request.kind, Kind::Put | Kind::Accumulate));
        let Some(target) = target else {
            // An empty reply is a refusal.
            if replies {
                return request::post_bytes(&home.comm, &[], origin, request.tag + 1);
            }
            self.faulty.insert(origin);
            return Ok(());
        };
        if request.kind == Kind::Get {
            return request::post(&home.comm, &target, home.clone(), origin, request.tag + 1);
        }
        let (old, compare) = (Scratch::bytes(if replies { target.len() } else { 0 }), scratch_of(rest));
        let (data, compare, result) = (&data.buffer(), &compare.buffer(), &old.buffer());
        let access = match request.kind {
            Kind::CompareAndSwap => Access::CompareAndSwap { data, compare, result },
            _ => Access::Accumulate { operator: request.operator, data, result: replies.then_some(result) },
        };
        let primitive = datatype.and_then(|datatype| datatype.primitive()).unwrap_or(Primitive::Byte);
        let apply = || -> Result<()> {
            access.apply(primitive, &target);
            Ok(())
        };
        home.control(0).atomically(|| Ok(()), apply)?;
        if replies {
            request::post(&home.comm, &result.clone(), old, origin, request.tag + 1)
        } else {
            Ok(())
        }
    }
}
