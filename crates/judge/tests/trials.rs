//! The judge and its clerks on a tree in memory, with ranks whose waits are given.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use campion_judge::{
    Act, Clerk, Errand, Judge, Operation, Partner, Patience, Process, Prospect, Ranks, Roll, Traffic, Waiting,
};
use fastrand::Rng;

const JOB: u64 = 7;

fn process(rank: u32) -> Process {
    Process { job: JOB, rank }
}

fn set(ranks: impl IntoIterator<Item = u32>) -> Ranks {
    ranks.into_iter().map(|rank| process(rank).span()).collect()
}

fn waits(rank: u32, wakers: impl IntoIterator<Item = u32>) -> Option<Waiting> {
    let wakers = set(wakers);
    let partner = |it: Process| Partner {
        rank: it.rank,
        world_rank: None,
        offset: Some(i64::from(it.rank) - i64::from(rank)),
    };
    Some(Waiting {
        process: process(rank),
        call: "MPI_Recv".to_owned(),
        operations: vec![Operation { peer: wakers.first().map(partner), ..Operation::plain("") }],
        wakers,
        prospect: Prospect::Nothing,
        patience: Patience::Awhile,
        remaining: u32::MAX,
        ..Waiting::default()
    })
}

struct Court {
    judge: Judge,
    clerks: Vec<Clerk>,
    parents: Vec<u32>,
    per_host: u32,
    /// What each rank answers, if it waits.
    ranks: Vec<Option<Waiting>>,
    /// A host that neither reads nor writes, and what waits for it.
    stopped: Option<u32>,
    held: Vec<Errand>,
    now: Instant,
    questions: u32,
    /// The longest message between hosts.
    longest: usize,
}

impl Court {
    /// Each subtree has hosts in a row.
    fn new(ranks: Vec<Option<Waiting>>, per_host: u32, fan_out: u32) -> Self {
        let hosts = (ranks.len() as u32).div_ceil(per_host);
        let (mut clerks, mut parents) =
            (Vec::from_iter((0..hosts).map(|_| Clerk::new(0))), vec![0; hosts as usize]);
        let mut subtrees = vec![(0, hosts)];
        while let Some((head, end)) = subtrees.pop() {
            let share = (end - head - 1).div_ceil(fan_out).max(1);
            let children = (head + 1..end).step_by(share as usize);
            children.clone().for_each(|child| parents[child as usize] = head);
            subtrees.extend(children.clone().map(|child| (child, end.min(child + share))));
            clerks[head as usize].set_children(children);
        }
        for waiting in ranks.iter().flatten() {
            clerks[(waiting.process.rank / per_host) as usize].hear(waiting.clone());
        }
        let (judge, now, held) = (Judge::new(0), Instant::now(), Vec::new());
        Self { judge, clerks, parents, per_host, ranks, stopped: None, held, now, questions: 0, longest: 0 }
    }

    fn run_errands(&mut self, mut due: VecDeque<u32>) {
        while let Some(host) = due.pop_front() {
            while let Some(errand) = self.clerks[host as usize].poll(self.now) {
                self.run_errand(host, errand, &mut due);
            }
        }
    }

    fn run_errand(&mut self, host: u32, errand: Errand, due: &mut VecDeque<u32>) {
        match errand {
            Errand::Inquire(inquiry) => {
                let locals =
                    self.ranks.iter().skip((host * self.per_host) as usize).take(self.per_host as usize);
                locals
                    .flatten()
                    .for_each(|it| self.clerks[host as usize].hear(Waiting { inquiry, ..it.clone() }));
            }
            Errand::Down(child, _) if Some(child) == self.stopped => self.held.push(errand),
            Errand::Down(child, question) => {
                self.longest = self.longest.max(postcard::to_allocvec(&question).unwrap().len());
                self.clerks[child as usize].ask(question, self.now);
                due.push_back(child);
            }
            Errand::Up(reply) if host == 0 => self.judge.hear(reply, self.now),
            Errand::Up(reply) => {
                let (parent, bytes) = (self.parents[host as usize], postcard::to_allocvec(&reply).unwrap());
                self.longest = self.longest.max(bytes.len());
                self.clerks[parent as usize].hear_child(host, postcard::from_bytes(&bytes).unwrap());
                due.push_back(parent);
            }
        }
    }

    /// The next thing that the judge has to say, unless all falls quiet or a minute passes.
    fn outcome(&mut self) -> Option<Act> {
        let (size, end) = (self.ranks.len() as u32, self.now + Duration::from_secs(60));
        while self.now < end {
            self.run_errands((0..self.clerks.len() as u32).collect());
            match self.judge.poll(self.now, || vec![Roll { job: JOB, size, ended: Ranks::default() }]) {
                Some(Act::Ask(question)) => {
                    self.questions += 1;
                    self.clerks[0].ask(question, self.now);
                }
                Some(act) => return Some(act),
                None => {
                    self.now =
                        self.clerks.iter().filter_map(Clerk::deadline).chain(self.judge.deadline()).min()?
                }
            }
        }
        None
    }

    fn deadlock(&mut self) -> (Ranks, String) {
        match self.outcome() {
            Some(Act::End(ranks, report)) => (ranks, report),
            None => Default::default(),
            Some(other) => panic!("{other:?}"),
        }
    }
}

/// By the definition.
fn largest_closed_set(ranks: &[Option<Waiting>]) -> Ranks {
    let mut closed = Ranks::all();
    loop {
        let stuck =
            set(ranks.iter().flatten().filter(|it| closed.includes(&it.wakers)).map(|it| it.process.rank));
        if std::mem::replace(&mut closed, stuck) == closed {
            return closed;
        }
    }
}

#[test]
fn the_deadlock_is_the_largest_closed_set() {
    let mut kinds = [0; 3];
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let (size, reach, running) =
            (rng.u32(1..60), [2, 5, 60][rng.usize(..3)], [2, 3, 20, 200][rng.usize(..4)]);
        let wait = |rank| {
            let count = [1, 1, 1, 1, 2, 3][rng.usize(..6)];
            let wakers =
                Vec::from_iter((0..count).map(|_| (rank + 60 * size + rng.u32(..=2 * reach) - reach) % size));
            waits(rank, wakers).filter(|_| rng.u32(..running) > 0)
        };
        let ranks = Vec::from_iter((0..size).map(wait));
        let expected = largest_closed_set(&ranks);
        kinds[usize::from(!expected.is_empty()) + usize::from(expected.count() == size as usize)] += 1;
        assert_eq!(Court::new(ranks, rng.u32(1..6), rng.u32(2..5)).deadlock().0, expected, "seed {seed}");
    }
    assert!(kinds.iter().all(|&count| count > 10), "none, some and all were stuck in {kinds:?} jobs");
}

#[test]
fn a_rank_that_has_gone_on_is_not_counted() {
    for answer in [None, waits(1, [0]).map(|it| Waiting { spell: 1, patience: Patience::Briefly, ..it })] {
        let mut court = Court::new(vec![waits(0, [1]), waits(1, [0]), waits(2, [3]), waits(3, [2])], 1, 2);
        court.ranks[1] = answer;
        assert_eq!(court.deadlock().0, set(2..4));
    }
}

#[test]
fn a_spell_that_began_during_the_trial_proves_nothing_in_it() {
    let mut court = Court::new(vec![waits(0, [1]), waits(1, [0])], 1, 2);
    court.ranks[1].as_mut().unwrap().spell = 1;
    let start = court.now;
    assert_eq!(court.deadlock().0, set(0..2));
    assert!(court.now - start > Duration::from_millis(300), "it takes a second trial");
}

#[test]
fn a_frame_in_flight_is_no_deadlock() {
    let after = |received| {
        let counts = |rank: u32, sent, received| {
            let traffic = vec![Traffic { with: process(1 - rank), sent, received }];
            waits(rank, [1 - rank]).map(|it| Waiting { traffic, ..it })
        };
        Court::new(vec![counts(0, 0, 3), counts(1, 3, received)], 1, 2).deadlock().0
    };
    assert_eq!((after(u32::MAX), after(0)), (set([]), set(0..2)));
}

#[test]
fn a_revoker_that_waits_too_holds_back_the_warning_for_a_while() {
    let is_warned = |revoker_waits: bool, patience| {
        let revocable =
            |rank, waker| waits(rank, [waker]).map(|it| Waiting { revokers: set(0..3), patience, ..it });
        let mut court = Court::new(vec![revocable(0, 1), revocable(1, 0), None], 1, 2);
        court.ranks[2] =
            revocable(2, 0).filter(|_| revoker_waits).map(|it| Waiting { patience: Patience::Briefly, ..it });
        let is_warned =
            matches!(court.outcome(), Some(Act::Warn(text)) if text.contains("ranks 0-1 can only"));
        assert!(court.outcome().is_none(), "a warning is given once");
        is_warned
    };
    assert!(
        is_warned(false, Patience::Awhile)
            && !is_warned(true, Patience::Awhile)
            && is_warned(true, Patience::Long)
    );
}

#[test]
fn a_silent_host_hides_only_its_own_ranks_and_only_while_it_is_silent() {
    let mut court = Court::new(Vec::from_iter((0..6).map(|rank| waits(rank, [rank ^ 1]))), 2, 2);
    court.stopped = Some(1);
    assert_eq!(court.deadlock().0, set([0, 1, 4, 5]));
    court.stopped = None;
    for errand in std::mem::take(&mut court.held) {
        court.run_errand(0, errand, &mut VecDeque::new());
    }
    assert_eq!(court.deadlock().0, set(0..6));
}

#[test]
fn ranks_in_the_same_state_share_a_line() {
    let report = |waker: fn(u32) -> u32| {
        Court::new(Vec::from_iter((0..512).map(|rank| waits(rank, [waker(rank)]))), 4, 8).deadlock().1
    };
    let head = "deadlock: ranks 0-511 can only be woken by each other\n  ";
    assert_eq!(
        report(|rank| (rank + 1) % 512).strip_prefix(head).unwrap(),
        "ranks 0-510: MPI_Recv waits for its own rank +1\n  rank 511: MPI_Recv waits for its own rank -511\n  \
         cycle: 0 -> 1 -> 2 -> 3 -> 4 -> 5 -> ... -> 511 -> 0"
    );
    assert_eq!(
        report(|rank| if rank == 300 { 400 } else { 300 }).strip_prefix(head).unwrap(),
        "ranks 0-299, 301-511: MPI_Recv waits for rank 300\n  rank 300: MPI_Recv waits for rank 400\n  \
         cycle: 300 -> 400 -> 300"
    );
    assert_eq!(
        report(|rank| rank & rank.wrapping_sub(1)).strip_prefix(head).unwrap(),
        "ranks 0-511: MPI_Recv waits for another rank\n  cycle: 0 -> 0"
    );
}

#[test]
fn status_shows_those_that_wait_and_the_others() {
    let mut court = Court::new(vec![waits(0, [2]), waits(1, [2]), None, None], 1, 2);
    assert!(court.outcome().is_none());
    court.judge.want_status();
    let Some(Act::Status(text)) = court.outcome() else { panic!("no status") };
    assert_eq!(text, "\n  ranks 2-3: not waiting in MPI\n  ranks 0-1: MPI_Recv waits for rank 2");
}

#[test]
fn status_of_a_large_job_keeps_the_process_that_the_others_wait_for() {
    let mut court =
        Court::new((0..1024).map(|rank| waits(rank, [1001]).filter(|_| rank != 1001)).collect(), 4, 8);
    for (host, clerk) in (0..).zip(&mut court.clerks) {
        clerk.house(
            format!("n{host}"),
            (4 * host..4 * host + 4).map(|rank| (process(rank), 5000 + rank)).collect(),
        );
    }
    assert!(court.outcome().is_none());
    court.judge.want_status();
    let Some(Act::Status(text)) = court.outcome() else { panic!("no status") };
    assert!(text.contains("\n  on n1: rank 4 is pid 5004, rank 5 is pid 5005, rank 6 is"), "{text}");
    assert!(
        text.ends_with("\n  on n250: rank 1001 is pid 6001\n  768 more processes are not shown"),
        "{text}"
    );
}

/// All wait, directly or not, for one rank that computes, but for the last two, which are deadlocked.
#[test]
fn a_healthy_job_takes_few_questions_and_short_answers() {
    const SIZE: u32 = 1024;
    const LATE: u32 = 700;
    type Wakers = fn(u32) -> Vec<u32>;
    let patterns: [(&str, Wakers); 6] = [
        ("chain", |rank| vec![(rank + 1) % SIZE]),
        ("halo", |rank| vec![(rank + 1) % SIZE, (rank + SIZE - 1) % SIZE]),
        ("star", |_| vec![LATE]),
        ("tree", |rank| vec![if rank == 0 { LATE } else { rank & (rank - 1) }]),
        ("doubling", |rank| vec![rank ^ 1 << (rank ^ LATE).max(1).ilog2()]),
        ("dissemination", |rank| {
            vec![(rank + SIZE - (1 << ((rank + SIZE - LATE) % SIZE).max(1).ilog2())) % SIZE]
        }),
    ];
    for (name, wakers) in patterns {
        let healthy = (0..SIZE).map(|rank| waits(rank, wakers(rank)).filter(|_| rank != LATE));
        let stuck = [waits(SIZE, [SIZE + 1]), waits(SIZE + 1, [SIZE])];
        let mut court = Court::new(healthy.chain(stuck).collect(), 4, 8);
        assert_eq!(court.deadlock().0, set(SIZE..SIZE + 2), "{name}");
        println!("{name}: {} questions, {} bytes", court.questions, court.longest);
        assert!(court.questions < 16 && court.longest < 4096, "{name}");
    }
}
