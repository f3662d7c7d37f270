//! Two-phase collective access.
//!
//! In each round a window of the file is divided among the aggregators. Every rank tells each of them
//! which of its runs fall in that part, and they move the part with a few large calls. The next window
//! starts at the lowest offset that any rank still has, so empty stretches cost nothing.
//!
//! The bytes travel straight between the program's memory and their places in the aggregator's image of its part.

use std::ops::Range;

use datatype::{Buffer, Stride, Strides};
use engine::{Error, Result};
use os::Span;

use crate::access::Access;
use crate::pieces::{self, Coverage, Cutter, Piece};
use crate::team::{Team, lend};
use crate::{Choice, Direction};

/// Runs of at least this length are efficient as they are.
const LARGE_RUN: usize = 32 << 10;
/// The same for reading and for writing a local file, where a call costs little more than its copy.
const LARGE_LOCAL_RUN: [usize; 2] = [4 << 10, 16 << 10];
/// A local file gains nothing from large calls, so a part is small enough to stay in the core's cache, unless
/// that would leave each rank less than its share.
const LOCAL_PART: usize = 512 << 10;
const LOCAL_SHARE: usize = 32 << 10;
/// How many runs tell what a rank's are like.
const SAMPLE: usize = 64;
/// Aggregators' parts meet at multiples of this, so that they share no page.
const ALIGNMENT: usize = 4096;
const NOWHERE: usize = usize::MAX;

/// What all ranks have agreed on.
pub(crate) struct Plan {
    hull: Range<usize>,
    aggregators: usize,
    part: usize,
    /// A window starts at a multiple of this.
    alignment: usize,
}

impl Plan {
    /// `None` if each rank had better go on its own.
    pub async fn agree(team: &Team, access: &Access, stretch: &Range<usize>) -> Result<Option<Self>> {
        let Access { settings, direction, .. } = access;
        let (view, hints) = (&settings.view, &settings.hints);
        if settings.is_atomic || team.size() == 1 {
            return Ok(None);
        }
        let hull = view.hull(stretch);
        let (count, len) =
            view.runs(stretch).take(SAMPLE).fold((0, 0), |(n, len), run| (n + 1, len + run.len));
        let runs = stretch.len().div_ceil((len / count.max(1)).max(1));
        let choice = if hull.is_some() { hints.aggregate[*direction as usize] } else { Choice::Disable };
        let Range { start, end } = hull.unwrap_or_default();
        let own = [
            start,
            end,
            stretch.len(),
            runs,
            choice as usize,
            hints.buffer_size,
            hints.aggregators.unwrap_or(1),
            access.file.disk.is_local().into(),
        ];
        let all = team.allgather(own.map(|n| n as u64)).await?;
        let mut all: Vec<_> = all.into_iter().map(|row| row.map(|n| n as usize)).collect();

        // Hints should be the same on all ranks; should they differ, all still come to one plan.
        let [.., choice, buffer_size, aggregators, _] = all[0];
        let is_local = all.iter().all(|row| row[7] != 0);
        if all.iter().any(|row| row[4] == Choice::Disable as usize) {
            return Ok(None);
        }
        all.retain(|row| row[2] > 0);
        all.sort_unstable();
        let (Some(first), Some(end)) = (all.first(), all.iter().map(|row| row[1]).max()) else {
            return Ok(None);
        };
        let [len, runs] =
            [2, 3].map(|column| all.iter().fold(0usize, |sum, row| sum.saturating_add(row[column])));
        let interleaved = all.windows(2).any(|pair| pair[1][0] < pair[0][1]);
        let hull = first[0]..end;
        let large = if is_local { LARGE_LOCAL_RUN[*direction as usize] } else { LARGE_RUN };
        let unit = hints.striping.unit.map(|unit| unit as usize);
        // Hosts that write to one stripe take its lock from each other.
        let shares_stripes = *direction == Direction::Write && Some(len / runs) < unit;
        let is_small = len / runs < large && (interleaved || hull.len() <= buffer_size);
        let pays = all.len() > 1 && (is_small || shares_stripes);
        if !pays && choice != Choice::Enable as usize {
            return Ok(None);
        }
        let aggregators = aggregators.min(team.size());
        if let Some(unit) = unit {
            let factor = hints.striping.factor.map_or(1, usize::from);
            return Ok(Some(Self::by_stripes(hull, aggregators, buffer_size, unit, factor)));
        }
        let cached = if is_local { LOCAL_PART.max(team.size() * LOCAL_SHARE) } else { usize::MAX };
        let part =
            hull.len().div_ceil(aggregators).next_multiple_of(16 * ALIGNMENT).min(buffer_size).min(cached);
        Ok(Some(Self { hull, aggregators, part, alignment: ALIGNMENT.min(part) }))
    }

    /// A part is a stripe, or an even share of one that is over the limit. Given enough aggregators, each then keeps
    /// to one storage target.
    fn by_stripes(hull: Range<usize>, most: usize, limit: usize, unit: usize, factor: usize) -> Self {
        let aggregators = if most < factor { most } else { most - most % factor };
        let mut shares = (0..=unit.trailing_zeros()).map(|halvings| unit >> halvings);
        let part = shares.find(|&share| share <= limit).unwrap_or(limit);
        Self { hull, aggregators, part, alignment: aggregators * part }
    }

    /// Moves this rank's stretch, and says how many bytes. An aggregator's failure reaches all ranks.
    pub async fn run(&self, team: &Team, access: &Access, stretch: &Range<usize>) -> (usize, Result<()>) {
        let view = &access.settings.view;
        let strides = Cutter::new(view.strides(stretch));
        let mut rounds =
            Rounds { plan: self, team, access, strides, done: 0, image: Vec::new(), failure: None };
        let ended = async {
            let mut start = self.hull.start;
            while start != NOWHERE {
                start = rounds.round(start).await?;
            }
            let (offset, error) = rounds.failure.take().unzip();
            let first = team.allgather([offset.unwrap_or(NOWHERE) as u64]).await?.concat().into_iter().min();
            match first.map(|offset| offset as usize).filter(|offset| *offset != NOWHERE) {
                None => Ok((rounds.done, Ok(()))),
                Some(offset) => {
                    let len = rounds.done.min(view.len_before(stretch, offset));
                    Ok((len, team.agree(error.map_or(Ok(()), Err)).await))
                }
            }
        };
        ended.await.unwrap_or_else(|error| (0, Err(error)))
    }
}

struct Rounds<'a> {
    plan: &'a Plan,
    team: &'a Team,
    access: &'a Access,
    strides: Cutter<Strides>,
    /// The bytes of memory that have been moved.
    done: usize,
    /// This aggregator's part of the file.
    image: Vec<u8>,
    /// The first file offset at which this aggregator failed, and why.
    failure: Option<(usize, Error)>,
}

/// One round's runs, for each rank.
struct Lists {
    /// This rank's in that one's part, and where the part starts.
    own: Vec<Vec<Piece>>,
    origins: Vec<usize>,
    /// That rank's in this one's part.
    theirs: Vec<Vec<Piece>>,
}

impl Rounds<'_> {
    /// Moves the window that holds `start`, and gives the next offset that any rank has.
    async fn round(&mut self, start: usize) -> Result<usize> {
        let (team, &Plan { aggregators, part, alignment, .. }) = (self.team, self.plan);
        let start = start - start % alignment;
        let (mut own, mut origins) = (vec![Vec::new(); team.size()], vec![0; team.size()]);
        for index in 0..aggregators {
            // Spread out, so that they fall on different hosts.
            let (rank, origin) = (index * team.size() / aggregators, start + index * part);
            let strides = std::iter::from_fn(|| self.strides.next_before(origin + part));
            (own[rank], origins[rank]) = (strides.map(|it| pieces::encode(it, origin)).collect(), origin);
        }
        let next = self.strides.peek().map_or(NOWHERE, |stride| stride.address);
        let headers = team.alltoall(own.iter().map(|list| [list.len(), next]).collect()).await?;
        let theirs = team.exchange(&mut own, headers.iter().map(|header| header[0])).await?;
        let lists = Lists { own, origins, theirs };
        self.image.resize(pieces::hull(&lists.theirs).end.max(self.image.len()), 0);
        let goes_on = match self.access.direction {
            Direction::Write => self.write(&lists).await.map(|()| true)?,
            Direction::Read => self.read(&lists).await?,
        };
        Ok(headers.iter().map(|header| header[1]).min().filter(|_| goes_on).unwrap_or(NOWHERE))
    }

    /// For each rank, the program's bytes and the image's runs that lie before the file offset `end`.
    ///
    /// # Safety
    /// The image is not otherwise used while its buffers are.
    unsafe fn buffers(&mut self, lists: &Lists, end: usize) -> (Vec<Buffer>, Vec<Buffer>) {
        let before = |list, origin| pieces::before(pieces::decode(list), end.saturating_sub(origin));
        let take = |(list, &origin)| {
            let start = self.done;
            self.done += before(list, origin).map(|stride| stride.bytes()).sum::<usize>();
            self.access.staged.bytes.part(start..self.done)
        };
        let memory = lists.own.iter().map(Vec::as_slice).zip(&lists.origins).map(take).collect();
        let (image, origin) = (self.image.as_mut_ptr(), lists.origins[self.team.rank()]);
        // SAFETY: the image reaches to the end of the lists' hull.
        (
            memory,
            lists.theirs.iter().map(|list| unsafe { pieces::within(image, before(list, origin)) }).collect(),
        )
    }

    async fn write(&mut self, lists: &Lists) -> Result<()> {
        // SAFETY: the transfer ends before the image is stored.
        let (memory, image) = unsafe { self.buffers(lists, NOWHERE) };
        self.team.transfer(memory, image).await?;
        if self.failure.is_none() {
            self.store(&Coverage::of(&lists.theirs), lists.origins[self.team.rank()]);
        }
        Ok(())
    }

    fn store(&mut self, coverage: &Coverage, origin: usize) {
        let mut len = 0;
        for run in coverage.runs() {
            if run.start != len {
                self.image.copy_within(run.clone(), len);
            }
            len += run.len();
        }
        let runs = || coverage.runs().map(|run| Span { address: origin + run.start, len: run.len() });
        let moved = lend(&mut self.image[..len], |memory: &Buffer| {
            self.access.batcher().transfer(runs().map(Stride::one), memory)
        });
        if let Err(cause) = moved.result {
            let offset = runs().flat_map(|run| run.address..run.address + run.len).nth(moved.len);
            self.failure = Some((offset.unwrap_or(origin), self.access.failure(cause)));
        }
    }

    /// Says whether the file had all that was wanted.
    async fn read(&mut self, lists: &Lists) -> Result<bool> {
        let (hull, origin) = (pieces::hull(&lists.theirs), lists.origins[self.team.rank()]);
        let moved = self.access.file.disk.read(&mut self.image[hull.clone()], origin + hull.start);
        let reached = if moved.len < hull.len() { origin + hull.start + moved.len } else { NOWHERE };
        self.failure = moved.result.err().map(|cause| (reached, self.access.failure(cause)));
        let end = self.team.allgather([reached as u64]).await?.concat().into_iter().fold(u64::MAX, u64::min)
            as usize;
        // SAFETY: the transfer ends before the next read.
        let (memory, image) = unsafe { self.buffers(lists, end) };
        self.team.transfer(image, memory).await.map(|()| end == NOWHERE)
    }
}

impl Access {
    pub(crate) async fn together(
        &self,
        team: &Team,
        stretch: Option<Range<usize>>,
    ) -> Result<(usize, Result<()>)> {
        let stretch = match stretch {
            Some(stretch) => stretch,
            None => self.place_in_order(team).await?,
        };
        Ok(match Plan::agree(team, self, &stretch).await? {
            Some(plan) => plan.run(team, self, &stretch).await,
            None => self.alone(&stretch),
        })
    }
}
