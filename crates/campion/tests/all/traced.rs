//! A Rust program's calls, in a trace.

use std::time::Duration;

use mpiexec::{Launch, Program};

fn rank() -> campion::Result<()> {
    let world = campion::init()?;
    if world.rank() == 0 {
        world.send(7u32, 1, 0)?;
        world.ssend("text", 1, 1)?;
    } else {
        assert_eq!(world.recv::<u32>(0, 0)?.0, 7);
        assert_eq!(world.recv_vec::<u8>(0, 1)?.0, b"text");
    }
    world.barrier()
}

#[test]
fn calls_and_messages_are_recorded() {
    if bootstrap::is_launched() {
        return rank().unwrap();
    }
    let file = format!("{}/trace-{}.json", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    let quietly =
        ["-c", "exec \"$0\" --exact --nocapture traced::calls_and_messages_are_recorded >/dev/null"];
    let program = Program::new("sh").args(quietly).args([std::env::current_exe().unwrap()]).ranks(2);
    let job = Launch::new(program).stdin(None).timeout(Duration::from_secs(60)).trace(&file);
    assert_eq!(job.run().unwrap().status, 0);
    let trace = std::fs::read_to_string(&file).unwrap();
    std::fs::remove_file(file).unwrap();

    let count = |text: &str| trace.matches(text).count();
    let calls = ["MPI_Send", "MPI_Ssend", "MPI_Recv", "MPI_Mprobe", "MPI_Mrecv", "barrier"];
    assert_eq!(calls.map(|call| count(&format!(r#""name":"{call}""#))), [1, 1, 1, 1, 1, 2], "{trace}");
    assert_eq!(count(r#""name":"message","cat":"point-to-point""#), 4, "{trace}");
}
