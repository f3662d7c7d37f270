//! Running the programs in a virtual machine that sees this one's files. They are compiled here, where
//! that is quick, and then this executable runs again over there.

use std::process::{Command, exit};
use std::time::Duration;

/// Set for the run in the machine.
const INSIDE: &str = "TEST_INSIDE_VM";
/// What that run needs of the environment.
const PASSED_ON: [&str; 6] =
    ["CARGO_MANIFEST_DIR", "TEST_ABI", "TEST_PREFIX", "TEST_NETWORK", "TEST_ONLY", "TEST_RUNS"];
/// Time limits are so many times as long there, since its processors may be emulated.
pub const SLOWDOWN: u64 = 3;
/// A program that takes this long there is named.
pub const NOTABLY_SLOW: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// There is no machine.
    Both,
    Compile,
    Run,
}

pub fn role() -> Role {
    match [INSIDE, "TEST_VM"].map(|name| std::env::var_os(name).is_some()) {
        [true, _] => Role::Run,
        [_, true] => Role::Compile,
        _ => Role::Both,
    }
}

/// Boots the machine once, and ends with its status.
pub fn run_there() -> ! {
    let words = shlex::split(&std::env::var("TEST_VM").unwrap()).unwrap_or_default();
    let (program, arguments) =
        words.split_first().expect("VM should be a command; see docs/contributing/testing.md");
    let variables = PASSED_ON.iter().filter_map(|name| Some(format!("{name}={}", std::env::var(name).ok()?)));
    let status = Command::new(program)
        .args(arguments)
        .args(["env", &format!("{INSIDE}=1")])
        .args(variables)
        .arg(std::env::current_exe().unwrap())
        .args(std::env::args_os().skip(1))
        .status();
    exit(status.unwrap_or_else(|cause| panic!("cannot run {program}: {cause}")).code().unwrap_or(1))
}
