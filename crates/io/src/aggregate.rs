//! Two-phase collective access.
//!
//! In each round a window of the file is divided among the aggregators. Every rank tells each of them
//! which of its runs fall in that part, and they move the part with a few large calls. The next window
//! starts at the lowest offset that any rank still has, so empty stretches cost nothing.

use std::ops::Range;

use datatype::{Buffer, Runs};
use engine::{Error, Result};
use os::Span;

use crate::access::Access;
use crate::pieces::{self, Coverage, Pieces};
use crate::team::{Team, lend};
use crate::{Choice, Direction};

/// Runs of at least this length are efficient as they are.
const LARGE_RUN: usize = 32 << 10;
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
        ];
        let all = team.allgather(own.map(|n| n as u64)).await?;
        let mut all: Vec<_> = all.into_iter().map(|row| row.map(|n| n as usize)).collect();

        // Hints should be the same on all ranks; should they differ, all still come to one plan.
        let [.., choice, buffer_size, aggregators] = all[0];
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
        let pays = all.len() > 1 && len / runs < LARGE_RUN && (interleaved || hull.len() <= buffer_size);
        if !pays && choice != Choice::Enable as usize {
            return Ok(None);
        }
        let aggregators = aggregators.min(team.size());
        let part = hull.len().div_ceil(aggregators).next_multiple_of(16 * ALIGNMENT).min(buffer_size);
        Ok(Some(Self { hull, aggregators, part }))
    }

    /// Moves this rank's stretch, and says how many bytes. An aggregator's failure reaches all ranks.
    pub async fn run(&self, team: &Team, access: &Access, stretch: &Range<usize>) -> (usize, Result<()>) {
        let view = &access.settings.view;
        let mut runs = view.runs(stretch);
        let next = runs.next();
        let mut rounds =
            Rounds { plan: self, team, access, runs, next, done: 0, image: Vec::new(), failure: None };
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
    runs: Runs,
    /// What is left of the run that is being divided.
    next: Option<Span>,
    /// The bytes of memory that have been moved.
    done: usize,
    /// This aggregator's part of the file.
    image: Vec<u8>,
    /// The first file offset at which this aggregator failed, and why.
    failure: Option<(usize, Error)>,
}

impl Rounds<'_> {
    /// Moves the window that holds `start`, and gives the next offset that any rank has.
    async fn round(&mut self, start: usize) -> Result<usize> {
        let (team, &Plan { aggregators, part, .. }) = (self.team, self.plan);
        let start = start - start % ALIGNMENT.min(part);
        let (mut lists, mut origin): (Vec<Pieces>, _) =
            ((0..team.size()).map(|_| Pieces::default()).collect(), 0);
        for index in 0..aggregators {
            // Spread out, so that they fall on different hosts.
            let rank = index * team.size() / aggregators;
            lists[rank] = self.take(start + index * part);
            if rank == team.rank() {
                origin = start + index * part;
            }
        }
        let next = self.next.map_or(NOWHERE, |run| run.address);
        let headers: Vec<_> = lists.iter().map(|list| [list.encoded().len(), list.len, next]).collect();
        let headers = team.alltoall(headers).await?;
        match self.access.direction {
            Direction::Write => self.write(&lists, &headers, origin).await?,
            Direction::Read => self.read(&lists, &headers, origin).await?,
        }
        Ok(headers.iter().map(|header| header[2]).min().unwrap_or(NOWHERE))
    }

    /// This rank's runs in the part at `origin`.
    fn take(&mut self, origin: usize) -> Pieces {
        let (mut pieces, end) = (Pieces::default(), origin + self.plan.part);
        while let Some(run) = self.next.filter(|run| run.address < end) {
            let len = run.len.min(end - run.address);
            pieces.push(run.address - origin, len);
            self.next = if len < run.len {
                Some(Span { address: end, len: run.len - len })
            } else {
                self.runs.next()
            };
        }
        pieces
    }

    async fn write(&mut self, lists: &[Pieces], headers: &[[usize; 3]], origin: usize) -> Result<()> {
        let with_data = |list: &Pieces| {
            let mut message = vec![0; list.encoded().len() + list.len];
            let (head, data) = message.split_at_mut(list.encoded().len());
            head.copy_from_slice(list.encoded());
            self.access.staged.bytes.pack(self.done, data);
            self.done += list.len;
            message
        };
        let outgoing: Vec<_> = lists.iter().map(with_data).collect();
        let lens = headers.iter().map(|[list, data, _]| list + data).collect();
        let messages = self.team.exchange(outgoing, lens).await?;
        let incoming = || messages.iter().zip(headers).map(|(message, header)| message.split_at(header[0]));

        let end = pieces::hull(incoming().map(|(list, _)| list)).end;
        self.image.resize(end.max(self.image.len()), 0);
        let mut coverage = Coverage::new(end);
        for (list, mut data) in incoming() {
            pieces::runs(list).for_each(|run| {
                self.image[run.clone()]
                    .copy_from_slice(data.split_off(..run.len()).expect("each run has data"));
                coverage.mark(run);
            });
        }
        if self.failure.is_none() {
            self.store(&coverage, origin);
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
        let moved =
            lend(&mut self.image[..len], |memory: &Buffer| self.access.batcher().transfer(runs(), memory));
        if let Err(cause) = moved.result {
            let offset = runs().flat_map(|run| run.address..run.address + run.len).nth(moved.len);
            self.failure = Some((offset.unwrap_or(origin), self.access.failure(cause)));
        }
    }

    async fn read(&mut self, lists: &[Pieces], headers: &[[usize; 3]], origin: usize) -> Result<()> {
        let outgoing = lists.iter().map(|list| list.encoded().to_vec()).collect();
        let lens = headers.iter().map(|header| header[0]).collect();
        let wanted = self.team.exchange(outgoing, lens).await?;
        let hull = pieces::hull(wanted.iter().map(|list| &list[..]));
        self.image.resize(hull.end.max(self.image.len()), 0);
        let moved = self.access.file.disk.read(&mut self.image[hull.clone()], origin + hull.start);
        let valid = hull.start + moved.len;
        if let Err(cause) = moved.result {
            self.failure.get_or_insert((origin + valid, self.access.failure(cause)));
        }

        // A reply ends with the number of its bytes that the file had.
        const COUNT: usize = size_of::<usize>();
        let reply_len = |len: usize| if len == 0 { 0 } else { len + COUNT };
        let reply = |(list, header): (&Vec<u8>, &[usize; 3])| {
            let mut reply = Vec::with_capacity(reply_len(header[1]));
            pieces::runs(list)
                .for_each(|run| reply.extend(&self.image[run.start.min(valid)..run.end.min(valid)]));
            let found = reply.len();
            if header[1] > 0 {
                reply.resize(header[1], 0);
                reply.extend(found.to_ne_bytes());
            }
            reply
        };
        let replies = wanted.iter().zip(headers).map(reply).collect();
        let lens = lists.iter().map(|list| reply_len(list.len)).collect();
        for reply in self.team.exchange(replies, lens).await? {
            let Some((data, found)) = reply.split_last_chunk::<COUNT>() else { continue };
            let data = &data[..usize::from_ne_bytes(*found)];
            self.access.staged.bytes.unpack(self.done, data);
            self.done += data.len();
        }
        Ok(())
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
