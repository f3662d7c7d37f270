//! The usual stuck jobs. The engines say what they wait for, and the stewards' letters cross the wires.
//!
//! The time is made up, since no wait sleeps here. The rounds are those until the root has its report.

use std::time::{Duration, Instant};

use bootstrap::control::frame::encode;
use bootstrap::foreign::steward::{Charter, Duty, Steward};
use datatype::Buffer;
use engine::collective::Barrier;
use engine::{Comm, RequestId};
use judge::Waiting;

use super::job::{Cost, Job, Process, RANKS_PER_HOST};

const ROUND: Duration = Duration::from_micros(100);
const CALL: &str = "MPI_Wait";

/// Each step's name and cost. The ranks are freed again after each.
pub fn live(job: &mut Job) -> [(&'static str, Cost); 3] {
    let (last, odd) = (job.size() - 1, odd_one(job.size()));
    let others = format!("ranks 0-{}, {}-{last}: {CALL} waits for", odd - 1, odd + 1);
    let ring = format!("ranks 0-{last}: {CALL} waits for a message from its own rank +1");
    let (of_odd, of_all) = (
        format!("rank {odd}: {CALL} waits for a message from rank 0"),
        format!("{others} a message from rank {odd}"),
    );
    [
        ("Deadlock in a barrier", stick(job, enter_barrier, leave_barrier, &[&of_odd, "to take part"])),
        ("Deadlock in a ring", stick(job, await_next, give_up, &[&ring, "cycle: 0 -> 1 -> 2 ->"])),
        ("Deadlock on one rank", stick(job, await_odd_one, give_up, &[&of_odd, &of_all])),
    ]
}

type Step = fn(Process) -> Option<Process>;

fn stick(job: &mut Job, enter: Step, leave: Step, phrases: &[&str]) -> Cost {
    job.run(enter);
    let (report, cost) = judge(job);
    let head = format!("deadlock: ranks 0-{} can only be woken by each other", job.size() - 1);
    assert!(report.starts_with(&head) && phrases.iter().all(|it| report.contains(it)), "{report}");
    job.run(leave);
    cost
}

fn odd_one(size: u32) -> u32 {
    size / 3
}

fn awaiting(mut process: Process, start: impl Fn(&Comm, u32) -> RequestId) -> Option<Process> {
    process.awaited = Some(start(&process.world, odd_one(process.world.size())));
    Some(process)
}

fn receive(world: &Comm, from: u32) -> RequestId {
    world.irecv(&Buffer::empty(), from, 0).expect("no rank has left")
}

fn enter_barrier(process: Process) -> Option<Process> {
    awaiting(process, |world, odd| if world.rank() == odd { receive(world, 0) } else { world.start(Barrier) })
}

fn await_next(process: Process) -> Option<Process> {
    awaiting(process, |world, _| receive(world, (world.rank() + 1) % world.size()))
}

fn await_odd_one(process: Process) -> Option<Process> {
    awaiting(process, |world, odd| receive(world, if world.rank() == odd { 0 } else { odd }))
}

fn give_up(process: Process) -> Option<Process> {
    process.awaited.inspect(|&request| process.world.engine().cancel(request));
    finish(process)
}

fn leave_barrier(process: Process) -> Option<Process> {
    if process.world.rank() != odd_one(process.world.size()) {
        return finish(process);
    }
    finish(awaiting(give_up(process)?, |world, _| world.start(Barrier))?)
}

fn finish(mut process: Process) -> Option<Process> {
    let outcome = process.world.engine().wait(CALL, process.awaited.take()?);
    assert!(outcome.error.is_none(), "no rank has left");
    Some(process)
}

/// Runs each host's steward until the root ends the job, and gives its report.
fn judge(job: &Job) -> (String, Cost) {
    let (firsts, mut now) = ((0..job.size()).step_by(RANKS_PER_HOST as usize), Instant::now());
    let mut stewards = Vec::from_iter(firsts.clone().map(|rank| appoint(job, rank)));
    let (mut report, mut rounds) = (None, 0);
    for round in 0.. {
        let mut wires = job.wires.lock().unwrap();
        (wires.now, now) = (wires.now + 1, now + ROUND);
        if wires.in_flight > 0 {
            rounds += u64::from(report.is_none());
        } else if report.is_some() {
            break;
        } else if round > 0 {
            now = now.max(stewards.iter().filter_map(Steward::deadline).min().expect("no deadlock is found"));
        }
        let has_mail = Vec::from_iter(firsts.clone().map(|rank| round == 0 || wires.has_arrivals(rank)));
        drop(wires);
        for ((rank, steward), has_mail) in firsts.clone().zip(&mut stewards).zip(has_mail) {
            if has_mail || steward.deadline().is_some_and(|deadline| deadline <= now) {
                report = report.or(serve(job, rank, steward, now));
            }
        }
    }
    firsts.for_each(|rank| *job.ranks[rank as usize].launcher.mail.lock().unwrap() = Default::default());
    drop(stewards);
    (report.unwrap_or_default(), job.take_cost(rounds))
}

fn appoint(job: &Job, rank: u32) -> Steward {
    let own = &job.ranks[rank as usize];
    let facts = own.engine.as_ref().expect("no rank has left").job();
    let charter =
        || Charter { job: facts.id, rank, placement: facts.placement.clone(), survive: facts.survive };
    let mut steward = own.account.pay_for(|| Steward::new(charter(), 0));
    own.launcher.mail.lock().unwrap().post = own.launcher.post.get().and_then(std::sync::Weak::upgrade);
    own.account.pay_for(|| hear_ranks(job, rank, &mut steward, 0));
    steward
}

/// The steward pays for its host's reports, and their bytes count as if they crossed a wire.
fn hear_ranks(job: &Job, first: u32, steward: &mut Steward, inquiry: u32) {
    for rank in job.ranks[first as usize..].iter().take(RANKS_PER_HOST as usize) {
        let Some(Process { world, awaited: Some(request), .. }) = &rank.process else { continue };
        let waiting = Waiting { inquiry, ..world.engine().report_of_wait(CALL, *request) };
        job.wires.lock().unwrap().bytes[first as usize] += encode(&waiting).len() as u64;
        steward.hear(waiting);
    }
}

/// Gives the report, if this steward ends the job.
fn serve(job: &Job, rank: u32, steward: &mut Steward, now: Instant) -> Option<String> {
    let (own, mut report) = (&job.ranks[rank as usize], None);
    own.account.pay_for(|| {
        own.engine.iter().for_each(|engine| while engine.progress() {});
        let mut mail = own.launcher.mail.lock().unwrap();
        while let Some((from, letter)) = mail.take() {
            steward.read(from, letter, now);
        }
        while let Some(duty) = steward.poll(now) {
            match duty {
                Duty::Send(to, letter) => mail.queue(to, &letter),
                Duty::Inquire(number) => hear_ranks(job, rank, steward, number),
                Duty::Abort(plea) => report = Some(plea.cause),
                Duty::Ending(_) => {}
                other => panic!("rank {rank} is to do {other:?}"),
            }
        }
        mail.send();
    });
    report
}
