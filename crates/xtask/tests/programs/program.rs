//! Compiles and runs one program.

use crate::directive::Run;
use crate::vm::{NOTABLY_SLOW, Role, SLOWDOWN};
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

pub struct Tree {
    pub root: PathBuf,
    pub prefix: PathBuf,
    pub scratch: PathBuf,
}

pub struct Program {
    pub tree: Arc<Tree>,
    pub source: PathBuf,
    pub abi: &'static str,
    pub role: Role,
}

/// The status of a run that `timeout` has ended.
const KILLED: i32 = 128 + 9;

/// The status of a job that `mpiexec` has ended on SIGTERM.
const TERMINATED: i32 = 128 + 15;

/// Runs a command to its end, and gives its status and all of its output. Given `last_words`, it
/// sends SIGTERM once the output has them all.
fn finish(command: &mut Command, log: &Path, last_words: Option<&[String]>) -> (i32, String) {
    use std::os::unix::process::ExitStatusExt;
    // A file, since a pipe would be held open by any process that is left behind.
    let file = File::create(log).unwrap();
    let output = || String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
    let mut child =
        command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
    while let Some(texts) = last_words
        && child.try_wait().unwrap().is_none()
    {
        if texts.iter().all(|text| output().contains(text)) {
            kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
            break;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let status = child.wait().unwrap();
    (status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(), output())
}

/// `address`, `thread` or `valgrind`. Each makes a program fail if it finds anything.
fn sanitizer() -> Option<String> {
    std::env::var("TEST_SANITIZER").ok().filter(|name| !name.is_empty())
}

impl Program {
    fn language(&self) -> &str {
        self.source.extension().unwrap().to_str().unwrap()
    }

    fn is_script(&self) -> bool {
        matches!(self.language(), "sh" | "py")
    }

    /// Has the command run a Python that has mpi4py on this ABI, NumPy, and the tree's package.
    fn add_python(&self, command: &mut Command) {
        let fetch = |name| {
            let mut fetch = Command::new(self.tree.root.join("scripts/fetch"));
            let output = fetch.arg(name).stderr(Stdio::inherit()).output().unwrap();
            assert!(output.status.success(), "cannot fetch {name}");
            PathBuf::from(String::from_utf8(output.stdout).unwrap().trim())
        };
        let (lib, abi) = (self.tree.prefix.join("lib"), table::Abi::named(self.abi).unwrap());
        command
            .arg(fetch("mpi4py").join("bin/python"))
            .env("PYTHONPATH", std::env::join_paths([lib.join("python"), fetch("cloudpickle")]).unwrap())
            .env("MPI4PY_LIBMPI", lib.join(abi.soname()))
            .env("OPENBLAS_NUM_THREADS", "1");
    }

    pub fn compiler(&self) -> PathBuf {
        let name = match self.language() {
            "cpp" => "mpicxx",
            "f" | "f90" => "mpifort",
            _ if self.source.starts_with(self.tree.root.join("tests/fortran")) => "mpifort",
            _ => "mpicc",
        };
        let suffix = match self.abi {
            "mpich" => "",
            "standard" => "_abi",
            _ => "_openmpi",
        };
        self.tree.prefix.join("bin").join(format!("{name}{suffix}"))
    }

    pub fn test(&self, runs: &[Run]) -> Result<(), String> {
        let place = Path::new(self.abi).join(self.source.strip_prefix(&self.tree.root).unwrap());
        let compiled = self.tree.scratch.join(&place);
        // A virtual machine may not be able to write to this one's files.
        let folder = match self.role {
            Role::Run => std::env::temp_dir().join("campion-programs").join(&place),
            _ => compiled.clone(),
        };
        if folder.exists() {
            fs::remove_dir_all(&folder).unwrap();
        }
        fs::create_dir_all(&folder).unwrap();
        let name = self.source.file_stem().unwrap();
        let program = if self.is_script() { self.source.clone() } else { folder.join(name) };
        if self.role == Role::Run {
            fs::copy(compiled.join(name), &program).unwrap();
        } else if !self.is_script() {
            self.compile(runs, &program, &folder)?;
        }
        let start = std::time::Instant::now();
        for run in runs.iter().filter(|_| self.role != Role::Compile) {
            let outcome = run.ranks.iter().try_for_each(|ranks| self.run(&program, run, ranks, &folder));
            // At once, since the machine's time may run out before the summary.
            outcome.inspect_err(|problem| _ = (self.role == Role::Run).then(|| println!("{problem}")))?;
        }
        if self.role == Role::Run && start.elapsed() >= NOTABLY_SLOW {
            println!("{} took {} s", place.display(), start.elapsed().as_secs());
        }
        Ok(())
    }

    fn compile(&self, runs: &[Run], program: &Path, folder: &Path) -> Result<(), String> {
        let mut command = Command::new(self.compiler());
        command
            .current_dir(folder)
            .args(["-Wall", "-g", "-pthread", "-I"])
            .arg(self.tree.root.join("tests/c"));
        command
            .arg(&self.source)
            .arg("-o")
            .arg(program)
            .arg("-lm")
            .args(runs.iter().flat_map(|run| &run.cflags))
            .args(sanitizer().filter(|name| name != "valgrind").map(|name| format!("-fsanitize={name}")));
        match finish(&mut command, &folder.join("output.log"), None) {
            (0, _) => Ok(()),
            (_, output) => Err(format!("it does not compile:\n{output}")),
        }
    }

    fn run(&self, program: &Path, run: &Run, ranks: &str, folder: &Path) -> Result<(), String> {
        let bin = self.tree.prefix.join("bin");
        let limit = run.timeout.parse::<u64>().unwrap() * if self.role == Role::Run { SLOWDOWN } else { 1 };
        let mut command = Command::new("timeout");
        command.args(["--signal=KILL", &limit.to_string()]);
        if self.language() == "sh" {
            command.args(["bash", "-euo", "pipefail"]);
        } else if ranks != "alone" {
            command.arg(bin.join("mpiexec")).args(&run.flags).args(["-n", ranks]);
        }
        if self.language() == "py" {
            self.add_python(&mut command);
        }
        if sanitizer().is_some_and(|name| name == "valgrind") {
            command.args([
                "valgrind",
                "-q",
                "--leak-check=full",
                "--read-inline-info=no",
                "--error-exitcode=97",
            ]);
        }
        command.arg(program).args(&run.args).current_dir(folder).envs(run.env.iter().cloned());
        command.env("PATH", format!("{}:{}", bin.display(), std::env::var("PATH").unwrap()));
        command
            .env("PREFIX", &self.tree.prefix)
            .env("ROOT", &self.tree.root)
            .env("ABI", self.abi)
            .env_remove("LD_LIBRARY_PATH");

        let start = std::time::Instant::now();
        let last_words = (run.status == "endless").then_some(&run.expect[..]);
        let (status, output) = finish(&mut command, &folder.join("output.log"), last_words);
        let is_as_wanted = match &*run.status {
            "nonzero" => status != 0,
            "endless" => status == TERMINATED,
            number => number == status.to_string(),
        };
        let problem = if status == KILLED && start.elapsed().as_secs() >= limit {
            format!("it did not end within {limit} seconds")
        } else if !is_as_wanted {
            format!("its status is {status}, not {}", run.status)
        } else if let Some(text) = run.expect.iter().find(|text| !output.contains(*text)) {
            format!("its output lacks {text:?}")
        } else if let Some(text) = run.reject.iter().find(|text| output.contains(*text)) {
            format!("its output has {text:?}")
        } else {
            return Ok(());
        };
        Err(format!(
            "with ranks={ranks} {:?} {:?} {:?}: {problem}\n{}\n{output}",
            run.flags,
            run.env,
            run.args,
            program.display()
        ))
    }
}
