//! Compiles each self-checking program in `tests/` and `examples/` against an installed tree, and
//! runs it as its `test:` lines say. `docs/contributing/testing.md` describes those lines.

mod directive;
mod program;
mod vm;

use libtest_mimic::{Arguments, Trial};
use program::{Program, Tree};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use vm::Role;

const FOLDERS: [&str; 7] = [
    "tests/c",
    "tests/fortran",
    "tests/python",
    "tests/scripts",
    "examples/c",
    "examples/fortran",
    "examples/python",
];

fn sources(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()) {
        match path.extension().and_then(|extension| extension.to_str()) {
            _ if path.is_dir() => sources(&path, found),
            Some("c" | "cpp" | "f" | "f90" | "sh") => found.push(path),
            Some("py") if folder.ends_with("python") => found.push(path),
            _ => {}
        }
    }
}

/// The tree that `TEST_PREFIX` names, or else a fresh one in the profile of the tests themselves.
fn tree(arguments: &Arguments) -> Tree {
    let root =
        Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap()).join("../..").canonicalize().unwrap();
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let prefix = std::env::var_os("TEST_PREFIX").map(PathBuf::from).unwrap_or_else(|| {
        let prefix = scratch.with_file_name("stage");
        if !arguments.list {
            let mut install = Command::new(env!("CARGO_BIN_EXE_xtask"));
            assert!(
                install
                    .arg("install")
                    .arg(&prefix)
                    .args(["dev", "mpich,standard,openmpi,fortran"])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        prefix
    });
    Tree { prefix: root.join(prefix), scratch: scratch.join("programs"), root }
}

/// Scripts compile or fetch as they go, so they stay out of a virtual machine.
fn is_chosen(path: &str, role: Role) -> bool {
    let words = std::env::var("TEST_ONLY").unwrap_or_default();
    (role == Role::Both || !(path.ends_with(".sh") || path.ends_with(".py")))
        && (words.trim().is_empty() || words.split_whitespace().any(|word| path.contains(word)))
}

fn main() {
    let (arguments, role) = (Arguments::from_args(), vm::role());
    let tree = Arc::new(tree(&arguments));
    let mut paths = Vec::new();
    FOLDERS.iter().for_each(|folder| sources(&tree.root.join(folder), &mut paths));
    paths.sort();

    let runs_once = match std::env::var("TEST_RUNS").as_deref() {
        Ok("one") => true,
        Ok("" | "all") | Err(_) => false,
        Ok(other) => panic!("RUNS is one or all, not {other:?}"),
    };
    let mut trials = Vec::new();
    for path in paths {
        let name = path.strip_prefix(&tree.root).unwrap().to_string_lossy().replacen("tests/", "", 1);
        if !is_chosen(&name, role) {
            continue;
        }
        let mut runs = match directive::read(&path) {
            Ok(runs) if runs_once && !runs.is_empty() => vec![directive::widest(&runs)],
            Ok(runs) => runs,
            Err(problem) => {
                trials.push(Trial::test(name, move || Err(problem.into())));
                continue;
            }
        };
        if let Some(abi) = std::env::var("TEST_ABI").ok().filter(|abi| !abi.is_empty()) {
            assert!(table::Abi::named(&abi).is_some(), "there is no ABI {abi:?}");
            runs.iter_mut().for_each(|run| run.abis = vec![abi.clone()]);
        }
        for abi in table::Abi::ALL.map(table::Abi::name) {
            let runs: Vec<_> =
                runs.iter().filter(|run| run.abis.iter().any(|it| it == abi)).cloned().collect();
            let program = Program { tree: tree.clone(), source: path.clone(), abi, role };
            if !runs.is_empty() {
                let is_left_out = !program.compiler().exists();
                let name = if abi == "mpich" { name.clone() } else { format!("{name} ({abi} ABI)") };
                trials
                    .push(Trial::test(name, move || Ok(program.test(&runs)?)).with_ignored_flag(is_left_out));
            }
        }
    }
    assert!(!trials.is_empty(), "no program has any of those words in its path");
    let conclusion = libtest_mimic::run(&arguments, trials);
    if role == Role::Compile && !conclusion.has_failed() {
        println!("Those are compiled, and now run in the virtual machine.");
        vm::run_there();
    }
    conclusion.exit();
}
