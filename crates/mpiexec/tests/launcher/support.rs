use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// The sorted lines of a run that succeeded.
    #[track_caller]
    pub fn lines(&self) -> Vec<&str> {
        assert_eq!(self.status, 0, "{}", self.err);
        let mut lines: Vec<_> = self.out.lines().collect();
        lines.sort();
        lines
    }

    /// Checks that the first line is a warning that has the text, and takes it off.
    #[track_caller]
    pub fn warned(mut self, text: &str) -> Self {
        let (first, rest) = self.err.split_once('\n').unwrap_or_default();
        assert!(first.contains("warning") && first.contains(text), "{text:?} in {}", self.err);
        self.err = rest.to_owned();
        self
    }

    /// Checks for a failure with one line of explanation that has all the words.
    #[track_caller]
    pub fn failed(&self, status: i32, words: &[&str]) {
        assert_eq!((self.status, self.err.lines().count()), (status, 1), "{}", self.err);
        assert!(words.iter().all(|word| self.err.contains(word)), "{words:?} in {}", self.err);
    }
}

/// A shell in an empty folder, with `mpiexec`, `campion` and the example `rank` on its path.
fn shell(script: &str) -> Command {
    static SCRIPTS: AtomicU32 = AtomicU32::new(0);
    let name = format!("launcher/{}-{}", std::process::id(), SCRIPTS.fetch_add(1, Ordering::Relaxed));
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder).unwrap();
    let bin = Path::new(env!("CARGO_BIN_EXE_mpiexec")).parent().unwrap();
    assert!(
        bin.join("examples/rank").exists(),
        "run `cargo test` without --test, so that it builds examples"
    );
    let mut command = Command::new("bash");
    command.args(["-c", script]).current_dir(folder).stdin(Stdio::null()).env("MPIEXEC_TIMEOUT", "60");
    command.env("PATH", format!("{0}:{0}/examples:{1}", bin.display(), std::env::var("PATH").unwrap()));
    command
}

pub fn run(script: &str) -> Ran {
    ran(shell(script).output().unwrap())
}

fn ran(output: std::process::Output) -> Ran {
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ran { status: output.status.code().unwrap_or(-1), out, err }
}

/// A job whose processes have each printed their id.
pub struct Live {
    launcher: Child,
    pub pids: Vec<i32>,
}

impl Live {
    pub fn start(command: &str, processes: usize) -> Self {
        let mut shell = shell(&format!("exec {command}"));
        let mut launcher = shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(launcher.stdout.as_mut().unwrap()).lines().take(processes);
        let pids: Vec<i32> = lines.map(|line| line.unwrap().parse().unwrap()).collect();
        assert_eq!(pids.len(), processes);
        Self { launcher, pids }
    }

    pub fn id(&self) -> i32 {
        self.launcher.id() as i32
    }

    pub fn signal(&self, signal: Signal) {
        send(self.id(), signal);
    }

    /// Waits for the next line of standard error, and checks that it has the text.
    #[track_caller]
    pub fn says(&mut self, text: &str) {
        let (stderr, mut line, mut byte) = (self.launcher.stderr.as_mut().unwrap(), String::new(), [0]);
        while stderr.read(&mut byte).unwrap() == 1 && byte != *b"\n" {
            line.push(byte[0].into());
        }
        assert!(line.contains(text), "{text:?} in {line:?}");
    }

    /// Waits for the launcher, and checks that nothing outlives it.
    pub fn end(self) -> Ran {
        let ran = ran(self.launcher.wait_with_output().unwrap());
        self.pids.iter().for_each(|&pid| await_state(pid, "ZX"));
        ran
    }
}

pub fn send(pid: i32, signal: Signal) {
    kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
}

/// The fields of `/proc/PID/stat` from the state on. A process that is gone has state X.
pub fn stat(pid: i32) -> Vec<String> {
    let text = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or(") X".to_owned());
    text.rsplit_once(") ").unwrap().1.split(' ').map(str::to_owned).collect()
}

pub fn parent(pid: i32) -> i32 {
    stat(pid)[1].parse().unwrap()
}

pub fn await_state(pid: i32, states: &str) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !states.contains(&stat(pid)[0]) {
        assert!(Instant::now() < deadline, "process {pid} is in state {}, not {states}", stat(pid)[0]);
        std::thread::sleep(Duration::from_millis(5));
    }
}
