//! A lane's transports.

use super::*;

pub struct Shm {
    pub endpoint: Endpoint,
    pub direct: Direct,
    /// The world ranks of this host.
    pub locals: Arc<[PeerId]>,
}

impl Shm {
    pub fn open(job: &Job, lane: usize, locals: Arc<[PeerId]>, ways: &Ways) -> std::io::Result<Self> {
        let (segment, me) =
            (Arc::new(Segment::map(job.segment.as_fd(), locals.len(), lane, LANES)?), job.local_rank());
        place_regions(job, &segment, &locals);
        let longest_inline = ways.inline.saturating_add(SHORT - 1);
        let endpoint = Endpoint::new(segment.clone(), job.node_table.clone(), me, longest_inline);
        Ok(Self {
            endpoint,
            direct: Direct::new(segment, job.node_table.clone(), me, ways.has_direct.then_some(job.id)),
            locals,
        })
    }
}

/// Puts each rank's region on its NUMA node. A rank may write to another's before that has opened the lane, so
/// each does it for all, with one call for each run of neighbours.
fn place_regions(job: &Job, segment: &Segment, locals: &[PeerId]) {
    let nodes: Vec<_> = locals.iter().map(|&rank| job.localities.node_to_ask_for(rank)).collect();
    let mut first = 0;
    for run in nodes.chunk_by(|one, next| one == next) {
        let Span { address, len } = segment.region(first);
        run[0]
            .into_iter()
            .for_each(|node| os::numa::prefer_node(Span { address, len: len * run.len() }, node));
        first += run.len();
    }
}

pub struct Links {
    pub shm: Option<Shm>,
    /// Only the first lane has one.
    pub network: Option<Box<dyn Network>>,
}

impl Outlet for Links {
    fn emit(
        &mut self,
        to: Route,
        cargo: Cargo,
        head: &[u8],
        (buffer, bytes): (&Buffer, Range<usize>),
    ) -> Option<usize> {
        let fill = |frame: &mut [u8]| {
            let (front, payload) = frame.split_at_mut(head.len());
            buffer.pack(bytes.start, payload);
            // Last, since it shares its line with the mark that the receiver polls.
            front.copy_from_slice(head);
        };
        let len = if let Route::Shm(local) = to {
            let haste = match cargo {
                Cargo::Eager(_) | Cargo::Notice => Haste::Calm,
                Cargo::Urgent => Haste::Urgent,
                Cargo::Data => Haste::Pipeline,
            };
            // Few enough bytes that the receiver starts early.
            let step = (buffer.len() / 2).next_multiple_of(4096).clamp(8 << 10, 32 << 10);
            self.shm.as_mut()?.endpoint.send(local.into(), head.len() + bytes.len().min(step), haste, fill)?
        } else {
            let (network, Route::Network(process)) = (self.network.as_mut()?, to) else { return None };
            let len = (head.len() + bytes.len()).min(network.frame_limit());
            fill(network.reserve(process, len)?);
            network.commit(process, cargo == Cargo::Eager(true));
            len
        };
        Some(len - head.len())
    }

    fn is_flushed(&self, to: Route) -> bool {
        matches!((to, &self.network), (Route::Network(process), Some(network)) if network.is_flushed(process))
    }
}
