//! The life of a large job. Each step checks its result on every rank.

use engine::{Class, Comm, Group, PeerId, Resource};

use super::job::{Cost, Job, Process, RANKS_PER_HOST};

const CALL: &str = "a step";
const WELL: &str = "no rank has left";

/// Each step's name and cost.
pub fn live(size: u32) -> Vec<(&'static str, Cost)> {
    let (mut job, init) = Job::init(size);
    let mut costs = vec![("Init", init), ("Barrier", job.run(barrier))];
    costs.extend(super::deadlocks::live(&mut job));
    costs.extend([
        ("Dup", job.run(dup)),
        ("Split in rows", job.run(rows)),
        ("Split in columns", job.run(columns)),
        ("Split by host", job.run(hosts)),
        ("Split, reversed", job.run(reversed)),
        ("Join and merge", job.run(join_and_merge)),
        ("Agree", job.run(agree)),
        ("Revoke", job.run(revoke)),
    ]);
    victims(size).into_iter().for_each(|rank| job.kill(rank));
    costs.push(("Agree after deaths", job.run(agree_on_deaths)));
    costs.push(("Shrink after deaths", job.run(shrink)));
    costs.push(("Finalize", job.run(finalize)));
    costs
}

/// The root of the trees, one of its children, and three more.
fn victims(size: u32) -> [u32; 5] {
    [0, 2, size / 7, size / 2, size - 1]
}

/// Checks the size, and the members at the ends and around this rank.
fn check_group(comm: &Comm, size: u32, peer_of: impl Fn(u32) -> PeerId) {
    assert_eq!((comm.size(), peer_of(comm.rank())), (size, comm.engine().me()));
    for rank in [0, (comm.rank() + 1) % size, size - 1] {
        assert_eq!(comm.group().peer(rank), peer_of(rank));
    }
}

/// Shows that the members' messages reach each other.
fn check_sum(comm: &Comm) {
    let (mut sum, size) = ([comm.rank().into()], i64::from(comm.size()));
    comm.allreduce_values(CALL, &mut sum, datatype::Operator::Sum).expect(WELL);
    assert_eq!(sum[0], size * (size - 1) / 2);
}

fn barrier(process: Process) -> Option<Process> {
    process.world.barrier(CALL).expect(WELL);
    Some(process)
}

/// Every third rank has made another communicator first, so the ranks' ids for the duplicate differ.
fn dup(mut process: Process) -> Option<Process> {
    let (world, me) = (&process.world, process.world.rank());
    let _own =
        me.is_multiple_of(3).then(|| Comm::from_group(CALL, world.session(), &Group::range(me, 1), ""));
    let duplicate = world.dup(CALL).expect(WELL);
    check_group(&duplicate, world.size(), |rank| rank);
    process.comms.push(duplicate);
    Some(process)
}

fn split(process: &Process, colour: u64, key: u32) -> Comm {
    process.comms[0].split(CALL, Some(colour), key as i32).expect(WELL).expect("it has a colour")
}

fn rows(process: Process) -> Option<Process> {
    let (me, size) = (process.world.rank(), process.world.size());
    let (width, first) = (size.isqrt(), me - me % size.isqrt());
    check_group(&split(&process, (me / width).into(), me % width), width.min(size - first), |it| first + it);
    Some(process)
}

fn columns(process: Process) -> Option<Process> {
    let (me, size) = (process.world.rank(), process.world.size());
    let (width, first) = (size.isqrt(), me % size.isqrt());
    check_group(&split(&process, first.into(), me), (size - first).div_ceil(width), |it| first + it * width);
    Some(process)
}

fn hosts(process: Process) -> Option<Process> {
    let (me, size) = (process.world.rank(), process.world.size());
    let (colour, first) = (process.world.colour_of(Resource::MACHINE), me - me % RANKS_PER_HOST);
    let host = split(&process, colour.expect("a rank is on one host"), 0);
    check_group(&host, RANKS_PER_HOST.min(size - first), |rank| first + rank);
    Some(process)
}

fn reversed(process: Process) -> Option<Process> {
    let (me, size) = (process.world.rank(), process.world.size());
    check_group(&split(&process, 0, size - me), size, |rank| size - 1 - rank);
    Some(process)
}

/// The two halves become an intercommunicator, and then one group that starts in the middle.
fn join_and_merge(process: Process) -> Option<Process> {
    let (world, size, middle) = (&process.world, process.world.size(), process.world.size() / 2);
    let (halves, own) =
        ([Group::range(0, middle), Group::range(middle, size - middle)], world.rank() >= middle);
    let [ours, theirs] = [own, !own].map(|half| (&halves[usize::from(half)], 0));
    let joined = Comm::intercomm_from_groups(CALL, world.session(), ours, theirs, "").expect(WELL);
    check_group(&joined.merge(CALL, !own).expect(WELL), size, |rank| (rank + middle) % size);
    Some(process)
}

fn agree(process: Process) -> Option<Process> {
    let agreement = process.world.agree(CALL, !(1 << (process.world.rank() % 31)));
    assert!(agreement.flag == 1 << 31 && agreement.error.is_none(), "{agreement:?}");
    Some(process)
}

/// Only every fifth rank has not freed the duplicate, so the word must pass through those that have.
fn revoke(mut process: Process) -> Option<Process> {
    let me = process.world.rank();
    if let Some(comm) = process.comms.pop().filter(|_| me.is_multiple_of(5)) {
        (me == 0).then(|| comm.revoke());
        assert_eq!(comm.probe(0, 0).map_err(|error| error.class()).err(), Some(Class::Revoked));
    }
    Some(process)
}

fn agree_on_deaths(process: Process) -> Option<Process> {
    let (world, agreement) = (&process.world, process.world.agree(CALL, 5));
    assert_eq!((agreement.flag, agreement.error.map(|error| error.class())), (5, Some(Class::ProcFailed)));
    assert_eq!(world.failed().size() as usize, victims(world.size()).len());
    Some(process)
}

/// The cost includes a reduction on the result.
fn shrink(process: Process) -> Option<Process> {
    let (shrunk, dead) =
        (process.world.shrink(CALL).expect("shrinking never fails"), victims(process.world.size()));
    let survivor = |rank| dead.iter().fold(rank, |peer, &victim| peer + u32::from(victim <= peer));
    check_group(&shrunk, process.world.size() - dead.len() as u32, survivor);
    check_sum(&shrunk);
    Some(process)
}

fn finalize(process: Process) -> Option<Process> {
    process.world.session().finalize("MPI_Finalize");
    None
}
