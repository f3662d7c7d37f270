//! Checks that ranks agree on a collective, before any of its data moves.
//!
//! One sum over all ranks does that, and makes the collective wait for them all. Each rank adds a digest of its
//! call, adds one for each block that it sends, and takes one away for each that it expects. Only if the sums
//! do not come out do the ranks exchange what is needed to say why.

use bytemuck::{Pod, Zeroable};

use super::terms::{Block, List};
use super::*;

/// A statement's bytes, and those of a datatype's name.
const STATEMENT: usize = 1024;
const NAME: usize = 72;
/// What differs, for each line of a statement after the call.
const DIFFERENCES: [(Mistake, &str); 4] = [
    (Mistake::CollectiveCall, "collectives"),
    (Mistake::CollectiveRoot, "roots"),
    (Mistake::CollectiveOperation, "operations"),
    (Mistake::CollectiveSize, "receive counts"),
];

/// No form matches another.
#[derive(Clone, Copy, Hash, Debug)]
pub(super) enum Form {
    Blocking,
    NonBlocking,
    Persistent,
}

struct Comparison {
    /// The program's name for it, which depends on the language, and the name that is compared.
    call: &'static str,
    kind: (&'static str, Form),
    terms: Terms,
    /// `None` if the thread that runs this is still in the call.
    place: Option<Place>,
}

/// All the blocks that one rank has for another, or expects from it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Load {
    len: u64,
    sizes: u64,
    types: u64,
    name: [u64; NAME / 8],
}

/// A collective that first waits for all ranks: in a comparison, or else in a barrier.
struct Checked<C>(Option<(Comparison, Tags)>, C);

impl<C: Collective> Collective for Checked<C> {
    async fn run(&self, link: &Link<'_>) {
        match &self.0 {
            Some((comparison, tags)) => Box::pin(comparison.run(&Link::new(link.comm(), *tags, None))).await,
            None => Box::pin(Barrier.run(link)).await,
        }
        self.1.run(link).await;
    }

    fn operands(&self) -> Option<&Operands> {
        self.1.operands()
    }
}

impl Comm {
    /// Returns once all ranks have agreed, or one has left.
    #[cold]
    pub(super) fn check_in_call<C: Collective>(&self, call: &'static str, form: Form, operation: &C) {
        let comparison =
            Comparison { call, kind: (operation.kind(), form), terms: operation.terms(self), place: None };
        let _ = self.run_with(self.comparison_tags(), call, &comparison);
    }

    /// In check mode, ends the job unless all members are in the same collective `call` on a window or file.
    pub fn check_same_call(&self, call: &'static str) -> impl Future<Output = ()> + Send + use<> {
        let comparison = self.engine().is_checking().then(|| {
            let own = Comparison { call, kind: (call, Form::Blocking), terms: Terms::default(), place: None };
            Box::pin(self.future(self.comparison_tags(), own, |_, _| ()))
        });
        async move {
            let Some(comparison) = comparison else { return };
            comparison.await;
        }
    }

    /// Starts a collective that begins with the comparison.
    #[cold]
    pub(super) fn start_checked<C: Collective + 'static>(
        &self,
        call: &'static str,
        operation: C,
    ) -> RequestId {
        let (kind, terms) = ((operation.kind(), Form::NonBlocking), operation.terms(self));
        let comparison = Comparison { call, kind, terms, place: Some(Place::here()) };
        let checked = Checked(Some((comparison, self.comparison_tags())), operation);
        self.noted(call, self.start_with(self.next_tags(true), checked))
    }

    /// Starts a persistent collective, whose arguments have been compared.
    #[cold]
    pub(super) fn restart_checked(&self, tags: Tags, operation: impl Collective + 'static) -> RequestId {
        self.noted("MPI_Start on a collective", self.start_with(tags, Checked(None, operation)))
    }

    fn noted(&self, call: &'static str, id: RequestId) -> RequestId {
        let posted = Place::here();
        Checker::note_collective(&mut self.lane().lock(), id, call, posted);
        id
    }

    /// All forms are numbered together here, since the standard wants them in one order.
    fn comparison_tags(&self) -> Tags {
        let tag = COMPARISON_TAGS.start + self.count_comparison() % COMPARISON_TAGS.len() as u32;
        Tags { addressed: tag, local: tag }
    }
}

/// Reduces over the ranks of both groups. It gives `None` once the link has failed.
async fn combine<const N: usize>(
    link: &Link<'_>,
    operator: Operator,
    mut words: [u64; N],
) -> Option<[u64; N]> {
    let scratch = Scratch::new(2 * N, &Primitive::Uint64.into());
    let [ours, theirs] = [0, N].map(|first| scratch.elements().slice(first, N));
    ours.buffer().unpack(0, bytemuck::cast_slice(&words));
    let operands = Operands { input: ours.clone(), output: ours.clone(), op: operator.into() };
    coll::allreduce(link, &operands).await;
    if link.is_inter() {
        inter::swap(link, &ours.buffer(), &theirs.buffer()).await;
        coll::bcast(link, &theirs.buffer(), 0).await;
        operands.op.combine(&theirs, &ours, &ours);
    }
    ours.buffer().pack(0, bytemuck::cast_slice_mut(&mut words));
    (!link.has_failed()).then_some(words)
}

/// A number for each rank of both groups, given by whether it is in the addressed one.
fn number_of(comm: &Comm, is_addressed: bool, rank: usize) -> u64 {
    let side = comm.own_side() ^ usize::from(is_addressed && comm.local_side().is_some());
    (side as u64) << 32 | rank as u64
}

fn padded<const N: usize>(text: &str) -> [u64; N] {
    let (mut words, len) = ([0; N], text.len().min(8 * N));
    bytemuck::cast_slice_mut(&mut words)[..len].copy_from_slice(&text.as_bytes()[..len]);
    words
}

fn unpadded(words: &[u64]) -> String {
    String::from_utf8_lossy(bytemuck::cast_slice(words)).trim_end_matches('\0').to_owned()
}

impl Collective for Comparison {
    async fn run(&self, link: &Link<'_>) {
        let (comm, Terms { is_ragged, root, operation, shares, .. }) = (link.comm(), &self.terms);
        let own = digest((self.kind, is_ragged, root, operation, shares));
        let [sizes, types, untyped] = self.balance(comm);
        match combine(link, Operator::Sum, [1, own, sizes, types, untyped]).await {
            Some([ranks, calls, ..]) if calls != own.wrapping_mul(ranks) => {
                Box::pin(self.explain_calls(link)).await;
            }
            Some([_, _, 0, types, untyped]) if types == 0 || untyped > 0 => {}
            Some([_, _, sizes, ..]) => _ = Box::pin(self.explain_blocks(link, sizes != 0)).await,
            None => self.explain_failure(link),
        }
    }
}

impl Comparison {
    /// This rank's part of the sums of sizes and of types, and its count of blocks that have no type.
    fn balance(&self, comm: &Comm) -> [u64; 3] {
        let (me, peers) = (number_of(comm, false, comm.rank() as usize), number_of(comm, true, 0));
        let mut sums = [0u64; 3];
        for (blocks, sends) in [(&self.terms.sends, true), (&self.terms.receives, false)] {
            for &Block { peer, len, signature, .. } in blocks.iter().filter(|block| block.len > 0) {
                let ends = if sends { (me, peers + peer as u64) } else { (peers + peer as u64, me) };
                for (sum, value) in sums.iter_mut().zip([len as u64, signature.unwrap_or_default()]) {
                    let term = digest((ends, value));
                    *sum = if sends { sum.wrapping_add(term) } else { sum.wrapping_sub(term) };
                }
                sums[2] += u64::from(signature.is_none());
            }
        }
        sums
    }

    fn place(&self) -> Place {
        self.place.unwrap_or_else(Place::here)
    }

    /// The first rank that has found something reports it, and the others wait in case that ends the job.
    async fn conclude(&self, link: &Link<'_>, found: Option<(Mistake, String)>) -> Option<()> {
        let me = number_of(link.comm(), false, link.comm().rank() as usize);
        let [first] = combine(link, Operator::Min, [found.as_ref().map_or(u64::MAX, |_| me)]).await?;
        if let Some((mistake, text)) = found.filter(|_| first == me) {
            link.comm().engine().findings().report_at(self.place(), mistake, text);
        }
        combine(link, Operator::Min, [0]).await.map(drop)
    }

    /// A line for the call, and one for each term: what is compared, a tab, and words for it.
    fn statement(&self) -> String {
        let (Terms { is_ragged, root, operation, shares, .. }, Self { call, kind, .. }) = (&self.terms, self);
        let both = |words: Option<String>| words.map_or("\t".to_owned(), |it| format!("{it}\t with {it}"));
        let (root, operation) = (both(root.map(|it| format!("root {it}"))), both(operation.map(Into::into)));
        format!("{call}\n{kind:?} {is_ragged}\t\n{root}\n{operation}\n{shares}\t")
    }

    /// Each rank compares its call with that of the first.
    async fn explain_calls(&self, link: &Link<'_>) -> Option<()> {
        let (comm, own) = (link.comm(), self.statement());
        let is_first = number_of(comm, false, comm.rank() as usize) == 0;
        let told = if is_first { format!("{own}\n{}", self.place()) } else { String::new() };
        let first = unpadded(&combine::<{ STATEMENT / 8 }>(link, Operator::Sum, padded(&told)).await?);
        let found = difference(&first, &own).map(|((mistake, what), theirs, ours)| {
            let (name, place) = (comm.members().name(), first.rsplit('\n').next().unwrap_or_default());
            let group = if comm.own_side() == 1 { " of the other group" } else { "" };
            let ours = format!("rank {} calls {ours}{}", comm.rank(), self.place());
            let calls = format!("rank 0{group} calls {theirs}{place}, but {ours}");
            (mistake, format!("ranks give different {what} on {name}: {calls}"))
        });
        self.conclude(link, found).await
    }

    /// Each rank tells each other what it has for it.
    async fn explain_blocks(&self, link: &Link<'_>, is_size: bool) -> Option<()> {
        let (comm, Self { call, terms, .. }) = (link.comm(), self);
        let (mut sent, expected) = (loads(comm, &terms.sends), loads(comm, &terms.receives));
        let mut came = vec![Load::zeroed(); sent.len()];
        // SAFETY: both lists outlive the exchange.
        let blocks = |loads| Blocks::Regular { all: unsafe { bytes_of(loads) }, each: size_of::<Load>() };
        Alltoall { data: Some(blocks(&mut sent[..])), into: blocks(&mut came[..]) }.run(link).await;
        let (mistake, what) =
            if is_size { (Mistake::CollectiveSize, "sizes") } else { (Mistake::CollectiveType, "datatypes") };
        let key = |load: &Load| if is_size { load.sizes } else { load.types };
        let words = |it: &Load| if is_size { format!("{} bytes", it.len) } else { unpadded(&it.name) };
        let found = (0..came.len()).find(|&peer| key(&came[peer]) != key(&expected[peer])).map(|peer| {
            let (rank, theirs, ours) = (comm.rank(), words(&came[peer]), words(&expected[peer]));
            let peer = format!("rank {peer}{}", if link.is_inter() { " of the other group" } else { "" });
            let call = format!("{call}{}", self.place());
            let calls = match terms.is_common {
                true => format!("rank {rank} calls {call} with {ours}, but {peer} gives {theirs}"),
                false => format!("{peer} sends {theirs}, but rank {rank} expects {ours} in {call}"),
            };
            (mistake, format!("ranks give different {what} on {}: {calls}", comm.members().name()))
        });
        self.conclude(link, found).await
    }

    /// The collective then runs as it would without check mode, and may well succeed.
    fn explain_failure(&self, link: &Link<'_>) {
        if let Some(error) = link.error().filter(|error| error.class() == Class::ProcFinalized) {
            let (call, name) = (self.call, link.comm().members().name());
            let who = error.rank().map_or("a rank".to_owned(), |rank| format!("rank {rank}"));
            let place = self.place();
            let text = format!("{call}{place} is not called by {who} of {name}, which has finalized");
            link.comm().engine().findings().report_at(place, Mistake::CollectiveMissing, text);
        }
    }
}

fn loads(comm: &Comm, blocks: &List) -> Vec<Load> {
    let mut loads = vec![Load::zeroed(); comm.addressed().size() as usize];
    for block in blocks.iter().filter(|block| block.len > 0) {
        let load = &mut loads[block.peer];
        load.len += block.len as u64;
        load.sizes = load.sizes.wrapping_add(digest(block.len));
        load.types = load.types.wrapping_add(digest(block.signature));
        load.name = padded(&block.datatype.as_ref().map(name_of).unwrap_or_default());
    }
    loads
}

/// What differs first, and each side's words for it.
fn difference(left: &str, right: &str) -> Option<((Mistake, &'static str), String, String)> {
    let mut pairs = left.split('\n').zip(right.split('\n'));
    let calls = pairs.next()?;
    pairs.zip(DIFFERENCES).find_map(|((left, right), what)| {
        let (left, right) = (left.split_once('\t')?, right.split_once('\t')?);
        (left.0 != right.0)
            .then(|| (what, format!("{}{}", calls.0, left.1), format!("{}{}", calls.1, right.1)))
    })
}
