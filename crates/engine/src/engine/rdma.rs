//! Access to other processes' memory over a fabric, for windows.

use std::sync::Arc;

use os::Span;
use transport::network::rdma::{Action, Rdma, Remote};

use crate::ids::INTERNAL;
use crate::request::{Phase, Posting, Work};
use crate::{Engine, PeerId, RequestId};

/// Memory that peers can reach until this is dropped.
pub struct Registration {
    engine: Arc<Engine>,
    pub remote: Remote,
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.engine.with_fabric(|fabric| fabric.deregister(self.remote));
    }
}

impl Engine {
    fn with_fabric<T>(&self, action: impl FnOnce(&mut dyn Rdma) -> T) -> Option<T> {
        self.lanes.first.lock().links.network.as_mut()?.rdma().map(action)
    }

    /// The dialect of this process's fabric, if it has one with RDMA, and whether that has atomics.
    pub fn fabric(&self) -> Option<(String, bool)> {
        self.with_fabric(|fabric| (fabric.dialect().to_owned(), fabric.has_atomics()))
    }

    /// # Safety
    /// As for [`Rdma::register`].
    pub unsafe fn register(self: &Arc<Self>, memory: Span) -> Option<Registration> {
        // SAFETY: as the caller promises.
        let remote = self.with_fabric(|fabric| unsafe { fabric.register(memory) })??;
        Some(Registration { engine: self.clone(), remote })
    }

    /// A request that is done once the action is complete at both ends, and fails if the peer dies. `None` if the
    /// fabric cannot do it.
    ///
    /// # Safety
    /// The action's spans stay valid until the request is done.
    pub unsafe fn start_rdma(&self, peer: PeerId, remote: Remote, action: Action<'_>) -> Option<RequestId> {
        let mut state = self.lanes.first.lock();
        let (process, posting) =
            (state.peers.process(peer), Posting { peer, session: INTERNAL, ..Posting::default() });
        // News of its death reaches the network only if it is known.
        state.peers.entry(peer);
        let id = state.requests.start(Work::External, &posting).id();
        let fabric = state.links.network.as_mut().and_then(|network| network.rdma());
        // SAFETY: the request is held until `Fetched` or `Aborted`.
        if !fabric.is_some_and(|fabric| unsafe { fabric.start(process, id.0, remote, action) }) {
            state.requests.discard(id);
            return None;
        }
        (state.requests[id].phase, state.requests[id].holds) = (Phase::Moving, 1);
        state.settle_rdma(id);
        // A sleeper's descriptor does not report what waits to be posted.
        state.rouse_sleeper();
        Some(id)
    }

    /// The requests from [`Self::start_rdma`] that are not done with a peer's memory.
    pub fn rdma_under_way(&self, peer: PeerId) -> Vec<RequestId> {
        self.lanes.first.lock().requests.ids(|slot| slot.is_rdma() && slot.peer == peer)
    }
}
