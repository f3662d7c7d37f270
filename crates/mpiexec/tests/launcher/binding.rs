//! Binding, as far as two processors show it. Larger machines are in the unit tests.

use crate::support::run;

/// What `rank cpus` says of each rank when the launcher has two processors, as `a` and `b`.
fn on_two(command: &str) -> String {
    let [a, b, ..] = bootstrap::cpu_list()[..] else { panic!("this test needs two processors") };
    let ran = run(&format!("taskset -c {a},{b} {command} rank cpus"));
    let masks = [(format!("[{a}]"), "a"), (format!("[{b}]"), "b"), (format!("[{a}, {b}]"), "ab")];
    let name =
        |line: &&str| masks.iter().fold(line[2..].to_owned(), |line, (mask, name)| line.replace(mask, name));
    ran.lines().iter().map(name).collect::<Vec<_>>().join(", ")
}

#[test]
fn ranks_of_one_program_get_their_own_cores_if_they_fit() {
    assert_eq!(on_two("mpiexec -n 1"), "ab own");
    assert_eq!(on_two("mpiexec -n 2"), "a own, b own");
    assert_eq!(on_two("mpiexec -n 3"), "ab shared, ab shared, ab shared");
    assert_eq!(on_two("mpiexec -x A=1 rank cpus : -x A=2"), "a own, b own");
    assert_eq!(on_two("mpiexec rank sleep=0 cpus :"), "ab own, ab own");
    assert_eq!(on_two("mpiexec rank cpus : -env OMP_NUM_THREADS 2"), "ab own, ab own");
}

#[test]
fn flags_bind_and_unbind() {
    assert_eq!(on_two("mpiexec -n 2 --bind-to none"), "ab own, ab own");
    assert_eq!(on_two("env CAMPION_SHARE_CORES=0 mpiexec -n 2"), "ab own, ab own");
    assert_eq!(on_two("env CAMPION_SHARE_CORES=0 mpiexec -n 2 --map-by core"), "a own, b own");
    assert_eq!(on_two("mpiexec -n 3 --map-by hwthread"), "a shared, b shared, a shared");
    assert_eq!(on_two("mpiexec -n 2 --map-by core --bind-to none"), "ab own, ab own");
    assert_eq!(on_two("mpiexec --bind-to hwthread rank cpus : --bind-to none"), "a own, ab own");
}

#[test]
fn only_the_processors_of_the_launcher_are_used() {
    let last = *bootstrap::cpu_list().last().unwrap();
    for flags in ["", "-map-by socket -bind-to core", "-map-by slot:PE=2"] {
        let ran = run(&format!("taskset -c {last} mpiexec -n 2 {flags} rank cpus"));
        assert_eq!(ran.lines(), [0, 1].map(|rank| format!("{rank} [{last}] shared")));
    }
}
