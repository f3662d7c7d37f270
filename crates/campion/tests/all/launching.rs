use campion::{Comm, Error, Result};

#[campion::test]
#[should_panic(expected = "the job failed with exit status: 101")]
fn a_panic_on_one_rank_fails_the_test(world: &Comm) {
    assert_eq!(world.rank(), 0);
    // Only the end of the job ends this.
    std::thread::sleep(std::time::Duration::MAX);
}

#[campion::test]
#[should_panic(expected = "the job failed with exit status: 1")]
fn an_error_on_one_rank_fails_the_test(world: &Comm) -> Result<()> {
    world.send(0, 2 * world.rank(), 0)
}

#[campion::test(ranks = 1, timeout = 1)]
#[should_panic(expected = "the job failed with exit status: 124")]
fn a_test_that_hangs_is_ended(_world: &Comm) {
    std::thread::sleep(std::time::Duration::MAX);
}

#[campion::test]
#[should_panic(expected = "the job failed with exit status: 101")]
fn a_panic_in_a_reduction_cannot_be_caught(world: &Comm) {
    let reduce = || world.allreduce(1, |_, _| panic!("in the middle of a collective"));
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(reduce));
}

#[campion::test(ranks = 1)]
fn a_process_joins_once(_world: &Comm) {
    assert!(matches!(campion::init(), Err(Error::Invalid { .. })));
    assert!(matches!(campion::launch(2), Err(Error::Invalid { .. })));
}

#[test]
fn a_job_has_ranks() {
    assert_eq!(campion::launch(0).unwrap_err().to_string(), "a job cannot have 0 ranks");
}
