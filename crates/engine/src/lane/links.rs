//! A lane's transports.

use super::*;

/// A shorter message is copied even if it lies on the stage.
const WORTH_STAGING: usize = 4096;

pub struct Shm {
    pub endpoint: Endpoint,
    pub direct: Direct,
    /// The world ranks of this host.
    pub locals: Arc<[PeerId]>,
}

impl Shm {
    pub fn open(job: &Job, lane: usize, locals: Arc<[PeerId]>, ways: &Ways) -> std::io::Result<Self> {
        let segment = Arc::new(Segment::map(job.segment.as_fd(), locals.len(), lane, LANES)?);
        place_regions(job, &segment, &locals);
        let (me, longest_inline) = (job.local_rank(), ways.inline.saturating_add(SHORT - 1));
        let endpoint = Endpoint::new(segment.clone(), job.node_table.clone(), me, longest_inline);
        let direct = Direct::new(segment, job.node_table.clone(), me, ways.has_direct.then_some(job.id));
        Ok(Self { endpoint, direct, locals })
    }

    /// Whether a message's receiver is to read it from this rank's stage.
    #[inline(always)]
    pub fn sends_in_place(&self, buffer: &Buffer) -> bool {
        buffer.len() > WORTH_STAGING && self.direct.is_on_stage(buffer.contiguous())
    }
}

/// Puts each rank's region on its NUMA node. A rank may write to another's before that has opened the lane, so
/// each does it for all, with one call for each run of neighbours.
fn place_regions(job: &Job, segment: &Segment, locals: &[PeerId]) {
    let nodes: Vec<_> = locals.iter().map(|&rank| job.localities.node_to_ask_for(rank)).collect();
    let mut first = 0;
    for run in nodes.chunk_by(|one, next| one == next) {
        let Span { address, len } = segment.region(first);
        run[0].inspect(|&node| os::numa::prefer_node(Span { address, len: len * run.len() }, node));
        first += run.len();
    }
}

pub struct Links {
    pub shm: Option<Shm>,
    /// Only the first lane has one.
    pub network: Option<Box<dyn Network>>,
}

impl Outlet for Links {
    fn emit(&mut self, to: Route, haste: Haste, head: &[u8], (buffer, bytes): Payload<'_>) -> Option<usize> {
        let fill = |frame: &mut [u8]| {
            let (front, payload) = frame.split_at_mut(head.len());
            buffer.pack(bytes.start, payload);
            // Last, since it shares its line with the mark that the receiver polls.
            front.copy_from_slice(head);
        };
        let len = if let Route::Shm(local) = to {
            // Few enough bytes that the receiver starts early.
            let step = (buffer.len() / 2).next_multiple_of(4096).clamp(8 << 10, 32 << 10);
            self.shm.as_mut()?.endpoint.send(local.into(), head.len() + bytes.len().min(step), haste, fill)?
        } else {
            let (network, Route::Network(process)) = (self.network.as_mut()?, to) else { return None };
            let len = (head.len() + bytes.len()).min(network.frame_limit());
            fill(network.reserve(process, len)?);
            network.commit(process, haste == Haste::Burst);
            len
        };
        Some(len - head.len())
    }

    fn is_flushed(&self, to: Route) -> bool {
        matches!((to, &self.network), (Route::Network(process), Some(network)) if network.is_flushed(process))
    }
}
