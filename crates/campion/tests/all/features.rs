//! What a program builds for each choice of features.

use std::process::Command;

/// Those of the optional crates that are built.
fn built(flags: &[&str]) -> Vec<&'static str> {
    let tree = ["tree", "--offline", "--package=campion", "--edges=normal,build", "--prefix=none"];
    let output = Command::new(env!("CARGO")).args(tree).args(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listed = String::from_utf8(output.stdout).unwrap();
    let optional = [
        "campion-mpiexec",
        "campion-pool",
        "campion-profile",
        "indicatif",
        "ndarray",
        "num-complex",
        "serde_json",
    ];
    optional
        .into_iter()
        .filter(|name| listed.lines().any(|line| line.split(' ').next() == Some(name)))
        .collect()
}

#[test]
fn a_program_builds_only_what_it_asks_for() {
    assert_eq!(built(&["--no-default-features"]), [""; 0]);
    assert_eq!(built(&[]), ["campion-mpiexec"]);
    assert_eq!(built(&["--features=pool"]), ["campion-mpiexec", "campion-pool"]);
}
