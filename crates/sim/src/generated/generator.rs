//! Makes a program, and follows it with the oracle: MPI's matching rule on two plain lists for each pair of ranks.
//!
//! Between one sender and one receiver, matching does not depend on timing. So a receive from any source
//! names a tag that only one rank sends, except in [`Op::Serve`]. A step blocks only on what earlier steps, or
//! the very next ones, have started.

use std::collections::BTreeMap;

use engine::ANY;
use fastrand::Rng;
use transport::ways::Ways;

use super::memory::Layout;
use super::script::{Message, Op, Receiving, Script, Sending, Step, Waiting};
use crate::collectives::{KINDS, Kind};

/// Tags below this are sent by all ranks. Each rank then has as many of its own.
const TAGS: u32 = 3;
/// From here on, a tag is used once.
const FRESH_TAGS: u32 = 1 << 20;
/// Lengths at which frames, buffers and pieces end. The tables of ways add theirs.
const LIMITS: [usize; 10] = [0, 8, 60, 500, 2 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10];
const LONG: [usize; 3] = [300_000, 1 << 20, 2 << 20];
const BLOCKING_RECEIVES: [Receiving; 8] = {
    use Receiving::*;
    [Blocking, Probed, PolledProbe, Matched, PolledMatch, PutBack, Cancelled, GivenBack]
};
const WAITS: [Waiting; 8] = {
    use Waiting::*;
    [Each, All, InOrder, Any, TestEach, TestAll, TestAny, Future]
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Pair {
    comm: usize,
    from: u32,
    to: u32,
}

/// The steps that are not matched yet, oldest first, with their tags.
#[derive(Default)]
struct Queues {
    sends: Vec<(usize, u32)>,
    receives: Vec<(usize, u32)>,
}

struct Generator {
    rng: Rng,
    steps: Vec<Step>,
    /// Each communicator's members, as ranks of the first; none once it is freed.
    comms: Vec<Vec<u32>>,
    queues: BTreeMap<Pair, Queues>,
    /// For each rank, the requests that it may wait for.
    matched: Vec<Vec<usize>>,
    limits: Vec<usize>,
    last_tag: u32,
}

/// A program for `size` ranks.
pub fn generate(seed: u64, size: u32) -> Script {
    let shared = [false, true].map(|oversubscribed| Ways::of_shared_memory(oversubscribed, true));
    let tables = shared.into_iter().chain(transport::network::ways().map(|(_, ways)| ways));
    let mut limits: Vec<_> = tables.flat_map(|it| [it.inline, it.buffered]).chain(LIMITS).collect();
    limits.sort_unstable();
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        steps: Vec::new(),
        comms: vec![(0..size).collect()],
        queues: BTreeMap::new(),
        matched: vec![Vec::new(); size as usize],
        limits,
        last_tag: FRESH_TAGS,
    };
    let mut pair = generator.pair();
    for _ in 0..generator.rng.u32(10..80) {
        if generator.comms[pair.comm].is_empty() || generator.rng.u32(..3) == 0 {
            pair = generator.pair();
        }
        generator.extend(pair);
    }
    generator.settle(|_| true);
    (0..size).for_each(|rank| generator.wait(rank, 1));
    Script { seed, steps: generator.steps }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn size(&self, comm: usize) -> u32 {
        self.comms[comm].len() as u32
    }

    fn pair(&mut self) -> Pair {
        let open: Vec<_> = (0..self.comms.len()).filter(|&comm| self.size(comm) > 0).collect();
        let comm = self.pick(&open);
        let (size, from) = (self.size(comm), self.rng.u32(..self.size(comm)));
        let distance = if size == 1 || self.rng.u32(..10) == 0 { 0 } else { self.rng.u32(1..size) };
        Pair { comm, from, to: (from + distance) % size }
    }

    fn push(&mut self, comm: usize, rank: u32, op: Op) -> usize {
        self.steps.push(Step { rank: self.comms[comm][rank as usize], comm, op });
        self.steps.len() - 1
    }

    fn extend(&mut self, pair: Pair) {
        let Pair { comm, from, to } = pair;
        let burst = if self.rng.u32(..6) == 0 { self.rng.u32(..24) } else { 1 };
        match self.rng.u32(..40) {
            0..11 => (0..burst).for_each(|_| self.any_send(pair)),
            11..22 => (0..burst).for_each(|_| self.any_receive(pair)),
            22..26 => {
                let rank = self.pick(&[from, to]);
                self.wait(self.comms[comm][rank as usize], 2);
            }
            26..28 => {
                let rank = self.pick(&[from, to]);
                self.push(comm, rank, Op::Compute);
            }
            28..31 if from != to => self.recall(pair),
            31..33 => self.serve(comm, to),
            33 => self.shift(comm, (to + self.size(comm) - from) % self.size(comm)),
            34..37 => {
                let kind = self.pick(&KINDS);
                let (count, is_blocking) = (self.pick(&[1, 3, 17, 200, 1100, 9000]), self.rng.bool());
                self.collective(comm, kind, count / (1 + self.size(comm) as usize / 4) + 1, to, is_blocking);
            }
            37 => self.dup(comm),
            38 => self.split(comm),
            _ if comm > 0 => {
                self.settle(|pair| pair.comm == comm);
                (0..self.size(comm)).for_each(|rank| _ = self.push(comm, rank, Op::Free));
                self.comms[comm].clear();
            }
            _ => self.dup(comm),
        }
    }
}

/// Messages, and the oracle.
impl Generator {
    fn message(&mut self, Pair { from, to, .. }: Pair, tag: u32) -> Message {
        let limit = match self.rng.u32(..80) {
            0 => self.pick(&LONG),
            1..30 => self.limits[self.rng.usize(..self.limits.len())],
            _ => self.limits[self.rng.usize(..self.limits.len() / 2)],
        };
        let [sent_from, received_into] = [(); 2].map(|()| Layout(self.pick(&[1, 1, 1, 1, 2, 8, 9, 60])));
        Message {
            from,
            to,
            tag,
            len: limit.saturating_add_signed(self.pick(&[-65, -64, -63, -60, -2, -1, -1, 0, 0, 0, 1, 37])),
            salt: self.rng.u32(..) as usize,
            is_synchronous: self.rng.u32(..5) == 0,
            sent_from,
            received_into,
            slack: self.pick(&[0, 0, 1, 20_000]),
        }
    }

    fn tag(&mut self, from: u32) -> u32 {
        self.rng.u32(..TAGS) + self.pick(&[0, TAGS * (from + 1)])
    }

    /// The tag after it is free too.
    fn fresh_tag(&mut self) -> u32 {
        self.last_tag += 2;
        self.last_tag
    }

    fn queues(&mut self, pair: Pair) -> &mut Queues {
        self.queues.entry(pair).or_default()
    }

    fn allow_wait(&mut self, step: usize) {
        self.matched[self.steps[step].rank as usize].push(step);
    }

    fn join(&mut self, send: usize, receive: usize) {
        if let Ok([Step { op: Op::Send(message, _), .. }, Step { op: Op::Receive(_, expected, _), .. }]) =
            self.steps.get_disjoint_mut([send, receive])
        {
            *expected = Some(*message);
        }
        [send, receive].into_iter().for_each(|step| self.allow_wait(step));
    }

    fn any_send(&mut self, pair: Pair) {
        let tag = self.tag(pair.from);
        self.send(pair, tag);
    }

    fn any_receive(&mut self, pair: Pair) {
        let waiting: Vec<_> = self.queues(pair).sends.iter().map(|it| it.1).collect();
        let tag = match self.rng.u32(..4) {
            0 => ANY,
            1 | 2 if !waiting.is_empty() => self.pick(&waiting),
            _ => self.tag(pair.from),
        };
        self.receive(pair, tag);
    }

    fn send(&mut self, pair: Pair, tag: u32) {
        let found = self.queues(pair).receives.iter().position(|it| [tag, ANY].contains(&it.1));
        let manner = match self.rng.u32(..10) {
            0 => Sending::Buffered,
            1 => Sending::Freed,
            2 if pair.from != pair.to => Sending::Blocking,
            3..6 if found.is_some() => Sending::Blocking,
            _ => Sending::Started,
        };
        let message = self.message(pair, tag);
        let step = self.push(pair.comm, pair.from, Op::Send(message, manner));
        if let Some(place) = found {
            let (receive, _) = self.queues(pair).receives.remove(place);
            return self.join(step, receive);
        }
        self.queues(pair).sends.push((step, tag));
        while manner == Sending::Blocking && self.queues(pair).sends.contains(&(step, tag)) {
            self.receive(pair, tag);
        }
    }

    fn receive(&mut self, pair: Pair, tag: u32) {
        let found = self.queues(pair).sends.iter().position(|it| [it.1, ANY].contains(&tag));
        let blocks =
            if found.is_some() { self.rng.bool() } else { pair.from != pair.to && self.rng.u32(..5) == 0 };
        let manner = if blocks {
            self.pick(&BLOCKING_RECEIVES)
        } else if self.rng.u32(..6) == 0 {
            Receiving::Freed
        } else {
            Receiving::Started
        };
        let source = if (TAGS..ANY).contains(&tag) && self.rng.bool() { ANY } else { pair.from };
        let step = self.push(pair.comm, pair.to, Op::Receive((source, tag), None, manner));
        if let Some(place) = found {
            let (send, _) = self.queues(pair).sends.remove(place);
            return self.join(send, step);
        }
        self.queues(pair).receives.push((step, tag));
        while blocks && self.queues(pair).receives.contains(&(step, tag)) {
            self.send_for(pair, tag);
        }
    }

    fn send_for(&mut self, pair: Pair, tag: u32) {
        if tag == ANY { self.any_send(pair) } else { self.send(pair, tag) }
    }

    /// Sends until no receive is left that could take a message with a fresh tag.
    fn meet_wildcards(&mut self, pair: Pair) {
        while let Some(&(_, tag)) = self.queues(pair).receives.iter().find(|it| it.1 == ANY) {
            self.send_for(pair, tag);
        }
    }

    /// Matches all that is left between some pairs.
    fn settle(&mut self, is_meant: impl Fn(&Pair) -> bool) {
        for pair in self.queues.keys().copied().filter(is_meant).collect::<Vec<_>>() {
            while let Some(&(_, tag)) = self.queues(pair).receives.last() {
                self.send_for(pair, tag);
            }
            while let Some(&(_, tag)) = self.queues(pair).sends.last() {
                let tag = self.pick(&[tag, tag, ANY]);
                self.receive(pair, tag);
            }
        }
    }

    /// For one in so many of a rank's matched requests.
    fn wait(&mut self, rank: u32, one_in: u32) {
        let mut requests: Vec<_> =
            self.matched[rank as usize].extract_if(.., |_| self.rng.u32(..one_in) == 0).collect();
        self.rng.shuffle(&mut requests);
        let manner = self.pick(&WAITS);
        self.push(0, rank, Op::Wait(requests, manner));
    }
}

/// Steps that several ranks take together.
impl Generator {
    fn recall(&mut self, pair: Pair) {
        self.meet_wildcards(pair);
        let (tag, tests, is_posted) = (self.fresh_tag(), self.pick(&[0, 0, 1, 3, 20]), self.rng.bool());
        let mut message = Message { is_synchronous: self.rng.bool(), ..self.message(pair, tag) };
        // More often than others, it takes several frames.
        message.len += self.pick(&[0, 15_000]);
        self.push(pair.comm, pair.from, Op::Recall { message, tests, is_posted });
        self.push(pair.comm, pair.to, Op::AwaitRecall { message, is_posted });
    }

    fn serve(&mut self, comm: usize, to: u32) {
        self.settle(|pair| pair.comm == comm && pair.to == to);
        let (tag, takes_any_tag, mut messages) = (self.fresh_tag(), self.rng.bool(), Vec::new());
        for _ in 0..self.rng.u32(2..16) {
            let from = self.rng.u32(..self.size(comm));
            let own_tag = if takes_any_tag { self.tag(from) } else { tag };
            let message = self.message(Pair { comm, from, to }, own_tag);
            let manner =
                if from != to && self.rng.u32(..3) == 0 { Sending::Blocking } else { Sending::Started };
            let step = self.push(comm, from, Op::Send(message, manner));
            self.allow_wait(step);
            messages.push(message);
        }
        let manner = if self.rng.u32(..3) == 0 { Receiving::Started } else { self.pick(&BLOCKING_RECEIVES) };
        self.push(comm, to, Op::Serve(if takes_any_tag { ANY } else { tag }, messages, manner));
        if takes_any_tag {
            // The server would take later messages too.
            self.collective(comm, Kind::Barrier, 0, 0, true);
        }
    }

    fn shift(&mut self, comm: usize, distance: u32) {
        let (size, tag) = (self.size(comm), self.fresh_tag());
        let pairs = (0..size).map(|from| Pair { comm, from, to: (from + distance) % size });
        pairs.clone().for_each(|pair| self.meet_wildcards(pair));
        let messages: Vec<_> = pairs.map(|pair| self.message(pair, tag)).collect();
        for message in &messages {
            self.push(comm, message.to, Op::SendReceive(messages[message.to as usize], *message));
        }
    }

    fn collective(&mut self, comm: usize, kind: Kind, count: usize, root: u32, is_blocking: bool) {
        for rank in 0..self.size(comm) {
            let step =
                self.push(comm, rank, Op::Collective { kind, count, root: root as usize, is_blocking });
            self.allow_wait(step);
        }
    }

    fn dup(&mut self, comm: usize) {
        let (new, is_blocking) = (self.comms.len(), self.rng.u32(..4) > 0);
        (0..self.size(comm)).for_each(|rank| _ = self.push(comm, rank, Op::Dup { new, is_blocking }));
        self.comms.push(self.comms[comm].clone());
    }

    fn split(&mut self, comm: usize) {
        let (first, mut parts) = (self.comms.len(), [Vec::new(), Vec::new()]);
        for rank in 0..self.size(comm) {
            let (colour, key) = (usize::from(self.rng.u32(..4) == 0), self.rng.i32(-1..2));
            self.push(comm, rank, Op::Split { new: first + colour, colour: colour as u64, key });
            parts[colour].push((key, self.comms[comm][rank as usize]));
        }
        for mut part in parts {
            part.sort_by_key(|&(key, _)| key);
            self.comms.push(part.into_iter().map(|(_, rank)| rank).collect());
        }
    }
}
