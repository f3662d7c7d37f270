//! Users' memory, as the provider and the peers reach it: buffers of messages, and windows.

use std::sync::Arc;

use os::{Span, Spans, window};

use super::libfabric::{
    Endpoint, Local, READ_BY_PEER, READ_INTO, Region, Transfer, Verb, WRITE_BY_PEER, WRITE_FROM,
};
use super::table::Fabric;
use crate::ProcessId;
use crate::network::Event;
use crate::network::rdma::{Action, Atomic, Integer, Rdma, Remote};

/// Up to here, copying bytes to a packet costs less than registering them.
const STAGING_LIMIT: usize = 4096;

impl Fabric {
    /// Registers memory for one use, so that no registration outlives the mapping that it was made for.
    /// Providers for which that is costly keep a cache of their own, and watch for changes to the address space.
    pub(super) fn regions(&self, spans: &[Span], access: u64) -> Option<Vec<Region>> {
        let Endpoint { offer, domain, .. } = self.endpoint.as_ref().filter(|_| self.may_use_rdma())?;
        let regions = spans.iter().filter_map(|&span| domain.register(span, access).transpose());
        let remedy = "so its bytes are copied; check `ulimit -l`";
        let warn =
            |reason| self.context.warn(format!("libfabric cannot register a buffer ({reason}), {remedy}"));
        regions.collect::<Result<_, _>>().map_err(|code| warn(offer.library.explain(code))).ok()
    }

    /// Transfers straight from or to `spans`, cut wherever a span ends on either side. `None` if the spans cannot
    /// be registered, or the remote memory is too short.
    pub(super) fn cut(
        &self,
        token: u32,
        verb: Verb,
        remotes: &[Remote],
        spans: &[Span],
    ) -> Option<Vec<Transfer>> {
        let (most, spans) = (self.endpoint.as_ref()?.offer.limits.message, window(spans, 0, usize::MAX));
        let regions = self.regions(&spans, if verb == Verb::Read { READ_INTO } else { WRITE_FROM })?;
        let (mut transfers, mut remotes, mut far) = (Vec::new(), remotes.iter(), Remote::default());
        let mut regions = regions.into_iter().map(Arc::new);
        for (mut near, region) in spans.iter().map(|&near| (near, regions.next())) {
            while near.len > 0 {
                far = if far.len > 0 { far } else { *remotes.next().filter(|it| it.len > 0)? };
                let len = near.len.min(far.len).min(most);
                let local = Local::Direct(Span { len, ..near }, region.clone());
                transfers.push(Transfer { token, verb, remote: Remote { len, ..far }, local });
                near = Span { address: near.address + len, len: near.len - len };
                (far.base, far.len) = (far.base.checked_add(len as u64)?, far.len - len);
            }
        }
        Some(transfers)
    }

    /// Has the transfers of one token posted in their turn.
    pub(super) fn enqueue(&mut self, peer: ProcessId, token: u32, transfers: Vec<Transfer>) {
        let index = self.entry(peer);
        let channel = &mut self.channels[index];
        if channel.is_lost() {
            self.context.report(Event::Aborted(token));
        } else if transfers.is_empty() {
            self.context.report(Event::Fetched(peer, token));
        } else {
            channel.unfinished.insert(token, transfers.len());
            channel.unposted.extend(transfers);
            self.post(index);
        }
    }

    /// # Safety
    /// The spans of a put are readable.
    unsafe fn plan(&self, token: u32, remote: Remote, action: Action<'_>) -> Option<Vec<Transfer>> {
        let staged = |verb, remote, operands, results| Transfer {
            token,
            verb,
            remote,
            local: Local::Staged { operands, results },
        };
        match action {
            Action::Get(spans) if remote.len > STAGING_LIMIT => self.cut(token, Verb::Read, &[remote], spans),
            Action::Put(spans) if remote.len > STAGING_LIMIT => {
                self.cut(token, Verb::Write, &[remote], spans)
            }
            Action::Get(spans) => Some(vec![staged(Verb::Read, remote, Vec::new(), spans.into())]),
            Action::Put(spans) => {
                // SAFETY: as the caller promises.
                let bytes =
                    |it: &Span| unsafe { std::slice::from_raw_parts(it.address as *const u8, it.len) };
                let operands = spans.iter().map(bytes).collect::<Vec<_>>().concat();
                Some(vec![staged(Verb::Write, remote, operands, Spans::new())])
            }
            Action::Atomic { integer, operation, operands, results } => {
                let most = self.endpoint.as_ref()?.atomic_limit(integer, operation)?;
                let step = most.saturating_mul(integer.size()).min(STAGING_LIMIT);
                let piece = |start: usize| {
                    let len = step.min(remote.len - start);
                    let ours =
                        if operands.len() == remote.len { &operands[start..][..len] } else { operands };
                    let far = Remote { base: remote.base + start as u64, len, ..remote };
                    staged(Verb::Atomic(integer, operation), far, ours.to_vec(), window(results, start, len))
                };
                Some((0..remote.len).step_by(step).map(piece).collect())
            }
        }
    }
}

impl Rdma for Fabric {
    fn dialect(&self) -> &str {
        &self.card.dialect
    }

    fn has_atomics(&self) -> bool {
        let needed = [Atomic::Read, Atomic::Write, Atomic::Sum, Atomic::CompareAndSwap];
        let mut all = itertools::iproduct!(Integer::ALL, needed);
        self.endpoint
            .as_ref()
            .is_some_and(|it| all.all(|(integer, op)| it.atomic_limit(integer, op).is_some()))
    }

    unsafe fn register(&mut self, memory: Span) -> Option<Remote> {
        let region = self.regions(&[memory], READ_BY_PEER | WRITE_BY_PEER)?.pop()?;
        let remote = region.remote;
        self.windows.push(region);
        Some(remote)
    }

    fn deregister(&mut self, memory: Remote) {
        self.windows.iter().rposition(|it| it.remote == memory).map(|at| self.windows.swap_remove(at));
    }

    unsafe fn start(&mut self, peer: ProcessId, token: u32, remote: Remote, action: Action<'_>) -> bool {
        // SAFETY: as the caller promises.
        let Some(transfers) = (unsafe { self.plan(token, remote, action) }) else { return false };
        match action {
            Action::Get(_) => self.traffic.rdma_get_bytes += remote.len as u64,
            Action::Put(_) => self.traffic.rdma_put_bytes += remote.len as u64,
            Action::Atomic { integer, .. } => self.traffic.atomics += (remote.len / integer.size()) as u64,
        }
        self.enqueue(peer, token, transfers);
        true
    }
}
