//! Reports name the program's own functions. Each test that fails on purpose is run again, for its words.

use std::hint::black_box;

use campion::Comm;

fn words_of(test: &str) -> String {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    let output = command.args([&format!("frames::{test}"), "--exact", "--nocapture"]).output().unwrap();
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[inline(never)]
fn await_nothing(world: &Comm) {
    black_box(world.recv_into(&mut 0, 1 - world.rank(), 0)).unwrap();
}

#[campion::test]
#[should_panic(expected = "the job failed with exit status: 1")]
fn deadlock(world: &Comm) {
    await_nothing(world);
}

#[inline(never)]
fn write_nowhere() {
    // SAFETY: none; the test is of the crash.
    unsafe { black_box(std::ptr::without_provenance_mut::<u64>(8)).write_volatile(1) };
}

#[campion::test(ranks = 1)]
#[should_panic(expected = "the job failed with exit status: 139")]
fn fault(_world: &Comm) {
    write_nowhere();
}

fn descend(depth: u64) -> u64 {
    if black_box(true) { black_box(descend(depth + 1)) + 1 } else { depth }
}

#[campion::test(ranks = 1)]
#[should_panic(expected = "the job failed with exit status: 134")]
fn overflow(_world: &Comm) {
    descend(0);
}

#[test]
fn reports_name_the_programs_functions_and_leave_rust_its_stack_guard() {
    let expected = [
        ("deadlock", "MPI_Recv in all::frames::await_nothing waits"),
        ("fault", "all::frames::write_nowhere in all"),
        ("overflow", "has overflowed its stack"),
    ];
    for (test, text) in expected {
        let words = words_of(test);
        assert!(words.contains(text), "{text:?} in {words}");
    }
}
